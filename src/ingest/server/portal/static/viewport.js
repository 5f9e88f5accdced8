// Pans and zooms a canvas inside a frame, by mouse, touch and keyboard.
const MARGIN = 16, BUTTON = 40, STEP = 60, SMALLEST = 0.1, LARGEST = 2, SETTLING = 150;
// Where fingers are used, nothing opens smaller than it was designed.
const READABLE = matchMedia("(pointer: coarse), (max-width: 40rem)").matches ? 1 : 0.86;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** The rectangle around some boxes and the buttons at their sides. */
function around(boxes) {
  const left = Math.min(...boxes.map((box) => box.x)) - BUTTON, top = Math.min(...boxes.map((box) => box.y));
  const right = Math.max(...boxes.map((box) => box.x + box.width)) + BUTTON;
  return { x: left, y: top, width: right - left, height: Math.max(...boxes.map((box) => box.y + box.height)) - top };
}

export class Viewport {
  x = 0;
  y = 0;
  scale = 1;
  /** Called when it has stopped moving. */
  onSettled = () => {};
  #frame;
  #canvas;
  #settling;

  constructor(frame, canvas) {
    this.#frame = frame;
    this.#canvas = canvas;
    this.#listenToPointers();
    this.#listenToWheelAndKeys();
  }

  get position() {
    return { x: this.x, y: this.y, scale: this.scale, width: this.#frame.clientWidth };
  }

  set position({ x, y, scale }) {
    Object.assign(this, { x, y, scale });
    this.move(0, 0);
  }

  move(x, y) {
    this.x += x;
    this.y += y;
    this.#canvas.style.transform = `translate(${this.x}px, ${this.y}px) scale(${this.scale})`;
    clearTimeout(this.#settling);
    this.#settling = setTimeout(this.onSettled, SETTLING);
  }

  zoom(factor, x = this.#frame.clientWidth / 2, y = this.#frame.clientHeight / 2) {
    const ratio = clamp(this.scale * factor, SMALLEST, LARGEST) / this.scale;
    this.scale *= ratio;
    this.move((this.x - x) * (ratio - 1), (this.y - y) * (ratio - 1));
  }

  /** Pans as little as it takes to show a box. */
  reveal(box) {
    const { x, y, width, height } = around([box]);
    const shift = (at, size, room) => Math.max(MARGIN - at, 0) || Math.min(room - MARGIN - at - size * this.scale, 0);
    this.move(
      shift(this.x + x * this.scale, width, this.#frame.clientWidth),
      shift(this.y + y * this.scale, height, this.#frame.clientHeight),
    );
  }

  /** Shows all of the boxes. */
  fit(boxes) {
    this.open(boxes, boxes[0], SMALLEST);
  }

  /** Shows all of the boxes if they stay readable, and else as many as fit around the subject. */
  open(boxes, subject, smallest = READABLE) {
    const all = around(boxes), { clientWidth, clientHeight } = this.#frame;
    const scale = clamp(Math.min((clientWidth - 2 * MARGIN) / all.width, (clientHeight - 2 * MARGIN) / all.height), smallest, 1);
    const offset = (at, size, room) => {
      const first = MARGIN - all[at] * scale, last = room - MARGIN - (all[at] + all[size]) * scale;
      const centred = room / 2 - (subject[at] + subject[size] / 2) * scale;
      return Math.round(last >= first ? (first + last) / 2 : clamp(centred, last, first));
    };
    this.position = { x: offset("x", "width", clientWidth), y: offset("y", "height", clientHeight), scale };
    this.reveal(subject);
  }

  #listenToPointers() {
    const frame = this.#frame, pointers = new Map();
    const apart = (one, two) => Math.hypot(one.clientX - two.clientX, one.clientY - two.clientY);
    let travelled = 0;
    frame.addEventListener("pointerdown", (event) => {
      if (event.button === 0) pointers.set(event.pointerId, event);
      travelled = 0;
    });
    addEventListener("pointermove", (event) => {
      const last = pointers.get(event.pointerId);
      if (!last) return;
      const other = [...pointers.values()].find((each) => each !== last);
      if (other) this.zoom(apart(event, other) / (apart(last, other) || 1));
      else this.move(event.clientX - last.clientX, event.clientY - last.clientY);
      travelled += apart(event, last);
      pointers.set(event.pointerId, event);
      frame.classList.add("dragging");
    });
    for (const type of ["pointerup", "pointercancel"]) {
      addEventListener(type, (event) => {
        pointers.delete(event.pointerId);
        frame.classList.remove("dragging");
      });
    }
    // A drag that ends on a link is no click.
    frame.addEventListener("click", (event) => {
      if (travelled < 5 || !event.detail) return this.onSettled();
      event.preventDefault();
      event.stopPropagation();
    }, true);
  }

  #listenToWheelAndKeys() {
    this.#frame.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      const { left, top } = this.#frame.getBoundingClientRect();
      this.zoom(Math.exp(-clamp(event.deltaY, -30, 30) / 150), event.clientX - left, event.clientY - top);
    }, { passive: false });
    this.#frame.addEventListener("keydown", (event) => {
      const pan = { ArrowLeft: [STEP, 0], ArrowRight: [-STEP, 0], ArrowUp: [0, STEP], ArrowDown: [0, -STEP] }[event.key];
      const factor = { "+": 1.25, "=": 1.25, "-": 0.8 }[event.key];
      if ((!pan && !factor) || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      if (pan) this.move(...pan);
      else this.zoom(factor);
    });
  }
}
