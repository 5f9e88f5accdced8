// Offers people and groups while an @mention is typed in a comment.
const PAUSE_MS = 90;
const BEING_TYPED = /(?<![\p{L}\p{N}_@/.+=\\-])@([\p{L}\p{N}_.@+-]{0,100})$/u;

function span(text, className = "") {
  return Object.assign(document.createElement("span"), { textContent: text, className });
}

function isInCode(before) {
  const runs = before.match(/`+|^~~~+/gm) ?? [];
  return runs.reduce((open, run) => (open ? (run === open ? "" : open) : run), "") !== "";
}

function offerMentions(box, number) {
  const list = Object.assign(document.createElement("ul"), { id: `mentions-${number}`, role: "listbox", hidden: true });
  let chosen = 0, timer, request;
  list.setAttribute("aria-label", "People and groups");
  box.setAttribute("aria-controls", list.id);
  box.after(list);

  function typed() {
    const before = box.value.slice(0, box.selectionStart);
    return isInCode(before) ? null : BEING_TYPED.exec(before);
  }

  function choose(place) {
    chosen = place;
    [...list.children].forEach((item, at) => item.setAttribute("aria-selected", at === chosen));
    box.setAttribute("aria-activedescendant", list.children[chosen]?.id ?? "");
  }

  function insert(handle) {
    const found = typed();
    if (found) box.setRangeText(`${handle} `, found.index, box.selectionStart, "end");
    box.dispatchEvent(new Event("input", { bubbles: true }));
  }

  function show(offers) {
    list.replaceChildren(...offers.map(({ handle, name, is_group }, at) => {
      const item = Object.assign(document.createElement("li"), { id: `${list.id}-${at}`, role: "option" });
      const about = [handle.includes(name) ? "" : name, is_group ? "Group" : ""];
      item.append(span(handle), span(about.filter(Boolean).join(" · "), "muted"));
      item.addEventListener("click", () => insert(handle));
      return item;
    }));
    list.hidden = !offers.length || document.activeElement !== box;
    choose(0);
  }

  box.addEventListener("input", () => {
    clearTimeout(timer);
    request?.abort();
    const found = typed();
    if (!found) return show([]);
    timer = setTimeout(async () => {
      request = new AbortController();
      try {
        const reply = await fetch(`/mentions?${new URLSearchParams({ q: found[1] })}`, { signal: request.signal });
        if (reply.ok) show(await reply.json());
      } catch {
        // Typing has moved on, or the server is away. A name can be typed out all the same.
      }
    }, PAUSE_MS);
  });
  list.addEventListener("mousedown", (event) => event.preventDefault());
  box.addEventListener("blur", () => show([]));
  box.addEventListener("keydown", (event) => {
    if (list.hidden || event.isComposing) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) choose((chosen + step + list.children.length) % list.children.length);
    else if (event.key === "Escape") show([]);
    else if (event.key === "Enter" || event.key === "Tab") list.children[chosen].click();
    else return;
    event.preventDefault();
    event.stopPropagation();
  });
}

document.querySelectorAll("[data-mentions]").forEach(offerMentions);
