// Small comforts. Every page but the graph works without them.
const all = (selector) => document.querySelectorAll(selector);

const local = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
for (const time of all("time")) {
  const moment = new Date(time.dateTime);
  if (Number.isNaN(+moment)) continue;
  time.title = time.textContent;
  time.textContent = local.format(moment);
}

if (matchMedia("(max-width: 56rem)").matches) {
  for (const folding of all("[data-folds]")) folding.open = false;
}
const tab = document.querySelector(".tabs [aria-current]");
if (tab) tab.parentElement.scrollLeft = tab.offsetLeft - innerWidth / 2;

function close(details) {
  details.open = false;
  details.querySelector("summary").focus();
}

for (const editor of all(".editor")) {
  editor.addEventListener("reset", () => close(editor));
  editor.querySelector("summary").addEventListener("click", () => {
    requestAnimationFrame(() => editor.open && editor.querySelector("input:not([type=hidden]), textarea").focus());
  });
}

// A double click would raise two incidents.
for (const form of all("form[method=post]")) {
  let sentAt = -Infinity;
  form.addEventListener("submit", (event) => {
    if (event.timeStamp - sentAt < 2000) event.preventDefault();
    else sentAt = event.timeStamp;
  });
}

addEventListener("click", ({ target }) => {
  for (const menu of all(".menu[open]")) menu.open = menu.contains(target);
});

addEventListener("keydown", (event) => {
  const open = event.target.closest(".editor[open], .menu[open]");
  if (event.key === "Escape" && open) close(open);
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form?.requestSubmit();
  if (event.key === "/" && !event.target.closest("input, textarea, select")) {
    event.preventDefault();
    document.querySelector("#q")?.focus();
  }
});
