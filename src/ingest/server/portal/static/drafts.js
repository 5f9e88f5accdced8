// Keeps what is typed into any form, in this tab, until the form has been saved or cancelled.
// A draft is kept with `shown`, the fingerprint of the text that it began from. The browser's own
// restoring would put an old draft beside a new fingerprint, and overwrite a colleague's text.
const SENT = "sent-draft";
const TYPED = "textarea, select, input:not([type=hidden], [type=password], [type=checkbox], [type=radio])";
const fieldsOf = (form) => [...form.querySelectorAll(TYPED)].filter((field) => field.name);
const shownOf = (form) => form.querySelector("[name=shown]");
const forms = [...document.querySelectorAll("form[method=post]:not([action^='/sign-'])")];

const sent = sessionStorage.getItem(SENT);
sessionStorage.removeItem(SENT);
const [arrival] = performance.getEntriesByType("navigation");
// A form that is saved leads on to a page, and one that fails is answered in place.
if (sent && arrival?.type === "navigate" && arrival.redirectCount) sessionStorage.removeItem(sent);

function keyOf(form) {
  if (form.matches("[data-again]")) return sent;
  const about = [...form.querySelectorAll("[type=hidden]:not([name=csrf], [name=shown])")];
  return JSON.stringify([form.getAttribute("action"), ...about.map((field) => [field.name, field.value])]);
}

const unsent = new Set();

for (const form of forms) {
  const key = keyOf(form), fields = fieldsOf(form), shown = shownOf(form);
  if (!key || !(fields.length || form.matches("[data-again]"))) continue;
  const fresh = fields.map((field) => field.value), freshShown = shown?.value;
  form.setAttribute("autocomplete", "off");

  function keep() {
    const earlier = JSON.parse(sessionStorage.getItem(key))?.values;
    const values = { ...earlier, ...Object.fromEntries(fields.map((field) => [field.name, field.value])) };
    sessionStorage.setItem(key, JSON.stringify({ values, shown: shown?.value }));
  }

  function restore() {
    const draft = JSON.parse(sessionStorage.getItem(key));
    fields.forEach((field, at) => (field.value = draft?.values[field.name] ?? fresh[at]));
    if (shown) shown.value = draft?.shown ?? freshShown;
    if (!draft) return;
    for (let at = form.closest("details"); at; at = at.parentElement.closest("details")) at.open = true;
  }

  function forget() {
    unsent.delete(form);
    sessionStorage.removeItem(key);
  }

  form.addEventListener("input", () => {
    if (!form.matches("[data-again]") && fields.every((field, at) => field.value === fresh[at])) return forget();
    if (form.querySelector("textarea")) unsent.add(form);
    keep();
  });
  form.addEventListener("submit", () => sessionStorage.setItem(SENT, key));
  form.addEventListener("reset", () => {
    forget();
    if (shown) shown.value = freshShown;
  });
  form.querySelector("[data-forget]")?.addEventListener("click", forget);
  if (!form.matches("[data-again]")) {
    restore();
    addEventListener("pageshow", ({ persisted }) => persisted && restore());
  }
}

// The draft will be on its page, so signing in needs no second tab.
if (sent && sessionStorage.getItem(sent)) document.querySelector("[data-to-draft]")?.removeAttribute("target");

// Drafts end with the tab, so it is not closed without a question. A link or a form loses nothing.
let isLeavingByPage = false;
addEventListener("click", ({ target }) => (isLeavingByPage = Boolean(target.closest("a[href^='/'], a[href^='?']"))));
addEventListener("input", () => (isLeavingByPage = false));
addEventListener("submit", ({ target }) => {
  isLeavingByPage = true;
  if (target.matches("[action='/sign-out']")) sessionStorage.clear();
});
addEventListener("beforeunload", (event) => {
  if (unsent.size && !isLeavingByPage) event.preventDefault();
});
