// Measures the nodes that the server sent, has them laid out, and draws the arrows between them.
import { layOut } from "./layout.js";

const SVG = "http://www.w3.org/2000/svg", TIP = 8;

function shape(tag, attributes, ...children) {
  const made = document.createElementNS(SVG, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** How far below the top of its node the middle of a row is. */
const middleOf = (row) => row.offsetTop + row.offsetHeight / 2 + 1;

/** Where an arrow meets a box: at a column's row, at the row of other uses, or at the head. */
function port(box, column, isUse) {
  const rows = [...box.element.querySelectorAll(".port")];
  const row = rows.find((each) => (column ? each.dataset.column === column : isUse && each.matches(".use")));
  return { box, row, offset: row ? middleOf(row) : box.middle };
}

function edgesOf(holder, boxes) {
  const edges = JSON.parse(holder.dataset.arrows).map((arrow) => ({
    from: port(boxes.get(arrow.source), arrow.source_column),
    to: port(boxes.get(arrow.target), arrow.target_column, arrow.kind === "use"),
    kind: arrow.kind,
  }));
  for (const { dataset } of holder.querySelectorAll(".fold")) {
    const ends = [port(boxes.get(dataset.of)), port(boxes.get(dataset.key))];
    const [from, to] = dataset.direction === "upstream" ? ends.reverse() : ends;
    edges.push({ from, to, kind: "folded" });
  }
  return edges;
}

/** Puts a box's + or − on its topmost arrow on that side, or else beside its head. */
function placeButtons(box, edges) {
  box.buttons = {};
  for (const button of box.element.querySelectorAll(".hop")) {
    const { direction } = button.dataset;
    const ends = edges.map((edge) => (direction === "upstream" ? edge.to : edge.from)).filter((end) => end.box === box);
    box.buttons[direction] = ends.length ? Math.min(...ends.map((end) => end.offset)) : box.middle;
    button.style.top = `${box.buttons[direction] - 1}px`;
  }
}

/** A path that is level at each of its points. Where it turns back, it makes a loop. */
function curve(points) {
  return points.map(({ x, y, turn }, at) => {
    if (!at) return `M${x} ${y}`;
    const last = points[at - 1], middle = (last.x + x) / 2;
    return `C${turn ? last.x + turn : middle} ${last.y} ${turn ? x + turn : middle} ${y} ${x} ${y}`;
  }).join("");
}

function arrowElement({ to, points, kind }) {
  const end = points.at(-1);
  // The tip stops short of a button that would cover it.
  const button = to.offset === to.box.buttons.upstream && to.box.element.querySelector(".hop.upstream span");
  const x = button ? end.x + button.parentNode.offsetLeft + button.offsetLeft : end.x;
  const line = curve([...points.slice(0, -1), { ...end, x: x - TIP }]);
  const tip = `M${x} ${end.y}l${-TIP} ${-TIP / 2}v${TIP}z`;
  return shape("g", { class: kind }, shape("path", { class: "line", d: line }), shape("path", { class: "tip", d: tip }));
}

/** Lights the arrows at the node or the row that is pointed at. */
function lightOnHover(holder, edges, arrows) {
  const light = (target) => {
    const part = target?.closest(".port, .node");
    const isAt = (end) => end.row === part || end.box.element === part;
    edges.forEach(({ from, to }, at) => arrows[at].classList.toggle("lit", Boolean(part) && (isAt(from) || isAt(to))));
  };
  for (const type of ["pointerover", "focusin"]) holder.addEventListener(type, ({ target }) => light(target));
  for (const type of ["pointerleave", "focusout"]) holder.addEventListener(type, () => light(null));
}

/** Arranges the nodes in `holder`, and returns their boxes by key, the subject's first. */
export function drawPicture(holder) {
  const boxes = new Map([...holder.children].map((element) => {
    const { key } = element.dataset, head = element.querySelector(".head");
    const size = { width: element.offsetWidth, height: element.offsetHeight };
    return [key, { key, element, ...size, middle: head ? middleOf(head) : size.height / 2, isLast: !head }];
  }));
  const edges = edgesOf(holder, boxes);
  layOut([...boxes.values()], edges);
  for (const box of boxes.values()) placeButtons(box, edges);
  const arrows = edges.map(arrowElement);
  for (const { element, x, y } of boxes.values()) Object.assign(element.style, { left: `${x}px`, top: `${y}px` });
  // The Tab key follows the picture, from left to right.
  const inOrder = [...boxes.values()].sort((a, b) => a.x - b.x || a.y - b.y);
  holder.replaceChildren(shape("svg", { class: "edges", "aria-hidden": true }, ...arrows), ...inOrder.map((box) => box.element));
  lightOnHover(holder, edges, arrows);
  return boxes;
}
