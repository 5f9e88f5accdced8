// Keeps the lineage graph in step with the page's address, which holds all that it shows.
import { drawPicture } from "./picture.js";
import { Viewport } from "./viewport.js";

const frame = document.querySelector("#graph"), canvas = frame.querySelector(".canvas");
const note = document.querySelector("#graph-note"), filter = document.querySelector("#graph-filter");
const viewport = new Viewport(frame, canvas);
const TYPING_PAUSE = 200;
let boxes = new Map(), request, typing;

/** Draws what the address says. Returns false if that failed, or a later request took over. */
async function load() {
  request?.abort();
  const { signal } = (request = new AbortController());
  const query = new URLSearchParams(location.search);
  query.set("urn", frame.dataset.urn);
  frame.ariaBusy = true;
  const html = await fetch(`/entity/graph?${query}`, { signal })
    .then((reply) => (reply.ok && !reply.redirected ? reply.text() : null))
    .catch(() => null);
  if (signal.aborted) return false;
  frame.ariaBusy = false;
  if (!html) {
    note.textContent = "The graph could not be loaded. Reload the page.";
    return false;
  }
  const parts = document.createRange().createContextualFragment(html);
  note.replaceChildren(parts.querySelector(".legend"));
  canvas.replaceChildren(parts.querySelector(".nodes"));
  boxes = drawPicture(canvas.firstChild);
  return true;
}

function openOnSubject() {
  const all = [...boxes.values()];
  viewport.open(all, all.find((box) => box.element.matches(".found")) ?? all[0]);
}

/** Notes the pan and the zoom in the history, for Back and reload. */
function rememberPosition() {
  if (boxes.size && frame.ariaBusy !== "true") history.replaceState(viewport.position, "");
}

async function restore() {
  const position = history.state;
  filter.value = new URLSearchParams(location.search).get("find") ?? "";
  if (!(await load())) return;
  if (position?.width === frame.clientWidth) viewport.position = position;
  else openOnSubject();
}

/** Opens, closes or unfolds a node's neighbours. The node stays where it is. */
async function follow({ address, of, direction }) {
  rememberPosition();
  history.pushState(null, "", address);
  const before = boxes;
  if (!(await load())) return;
  const [was, now] = [before.get(of), boxes.get(of)];
  if (!now) return openOnSubject();
  viewport.move((was.x - now.x) * viewport.scale, (was.y - now.y) * viewport.scale);
  const distance = (box) => Math.hypot(box.x - now.x, box.y - now.y);
  const [nearest] = [...boxes.values()].filter((box) => !before.has(box.key)).sort((a, b) => distance(a) - distance(b));
  (now.element.querySelector(`.hop.${direction}`) ?? now.element.querySelector("a")).focus({ preventScroll: true });
  if (nearest) viewport.reveal(nearest);
  rememberPosition();
}

async function find() {
  const address = new URL(location);
  if (filter.value) address.searchParams.set("find", filter.value);
  else address.searchParams.delete("find");
  history.replaceState(null, "", address);
  if (await load()) openOnSubject();
}

viewport.onSettled = rememberPosition;
addEventListener("popstate", restore);
canvas.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-address]");
  if (button && frame.ariaBusy !== "true") follow(button.dataset);
});
canvas.addEventListener("focusin", ({ target }) => {
  if (target.matches(":focus-visible")) viewport.reveal(boxes.get(target.closest("[data-key]").dataset.key));
});
filter.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(find, TYPING_PAUSE);
});
for (const button of document.querySelectorAll("[data-zoom]")) {
  button.addEventListener("click", () => {
    if (button.dataset.zoom !== "fit") viewport.zoom(Number(button.dataset.zoom));
    else if (boxes.size) viewport.fit([...boxes.values()]);
  });
}
await restore();
