// Autocomplete: in the search box, and for owners, tags, terms and domains.
const PAUSE_MS = 90;

function onTyping(input, urlFor, show) {
  let timer, request;
  input.addEventListener("input", () => {
    clearTimeout(timer);
    request?.abort();
    timer = setTimeout(async () => {
      request = new AbortController();
      try {
        const reply = await fetch(urlFor(input.value), { signal: request.signal });
        if (reply.ok) show(await reply.json());
      } catch {
        // Typing has moved on, or the server is away. The form works all the same.
      }
    }, PAUSE_MS);
  });
}

function span(text, className = "") {
  return Object.assign(document.createElement("span"), { textContent: text, className });
}

function completeSearch(input, list) {
  let chosen = -1;

  function choose(place) {
    chosen = place;
    [...list.children].forEach((item, at) => item.setAttribute("aria-selected", at === chosen));
    input.setAttribute("aria-activedescendant", list.children[chosen]?.id ?? "");
  }

  function show(cards) {
    list.replaceChildren(...cards.map((card, at) => {
      const item = Object.assign(document.createElement("li"), { id: `completion-${at}`, role: "option" });
      item.append(span(card.name), span(card.kind, "muted"));
      item.addEventListener("click", () => location.assign(card.link));
      return item;
    }));
    list.hidden = !cards.length || document.activeElement !== input;
    input.setAttribute("aria-expanded", !list.hidden);
    choose(-1);
  }

  onTyping(input, (q) => `/completions?${new URLSearchParams({ q })}`, show);
  list.addEventListener("mousedown", (event) => event.preventDefault());
  input.addEventListener("blur", () => show([]));
  input.addEventListener("keydown", (event) => {
    if (list.hidden) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const places = list.children.length + 1;
    if (step) choose(((chosen + 1 + step + places) % places) - 1);
    else if (event.key === "Escape") show([]);
    else if (event.key === "Enter" && chosen >= 0) list.children[chosen].click();
    else return;
    event.preventDefault();
  });
}

const box = document.querySelector("#q");
if (box) completeSearch(box, document.querySelector("#completions"));

for (const input of document.querySelectorAll("[data-suggest]")) {
  onTyping(
    input,
    (q) => `/entity/suggestions?${new URLSearchParams({ kind: input.dataset.suggest, q })}`,
    (titles) => input.list.replaceChildren(...Object.entries(titles).map(([name, title]) => new Option(title, name))),
  );
}
