// Lays a graph out in layers from left to right. It touches no page.
//
// An edge that skips a layer gets a lane of its own there, so it never passes behind a box.
// One that closes a cycle leaves on the right, turns under its box, and runs back.
import { orderLayers, spaceLayers } from "./layers.js";

const GAP = 68, UNDER = 14, TURN = 24;

/** Gives each box `x` and `y`, and each edge its `points`. The first box is the subject. */
export function layOut(boxes, edges) {
  const slots = new Map(boxes.map((box) => [box, { box, height: box.height, isLast: box.isLast, before: [], after: [] }]));
  const ranks = rank(boxes, edges), lanes = new Map();
  for (const [box, slot] of slots) slot.rank = ranks.get(box);
  const routes = edges.map((edge) => route(edge, slots, lanes));
  const byRank = Map.groupBy([...slots.values(), ...lanes.values()], (slot) => slot.rank);
  const layers = [...byRank].sort(([a], [b]) => a - b).map(([, layer]) => layer);
  orderLayers(layers);
  spaceLayers(layers);

  const { width } = boxes[0], left = (slot) => slot.rank * (width + GAP);
  for (const [box, slot] of slots) Object.assign(box, { x: left(slot), y: Math.round(slot.y) });
  edges.forEach((edge, at) => {
    const { stops, isBack } = routes[at], { from, to } = edge;
    const level = (isBack ? stops : stops.slice(1, -1)).flatMap(({ slot, offset }) => (
      [left(slot), left(slot) + width].map((x) => ({ x, y: Math.round(slot.y) + offset }))
    ));
    const start = { x: from.box.x + width, y: from.box.y + from.offset }, end = { x: to.box.x, y: to.box.y + to.offset };
    if (isBack) {
      level.reverse()[0].turn = TURN;
      end.turn = -TURN;
    }
    edge.points = [start, ...level, end];
  });
}

/** Returns each box's layer, such that all edges but those that close a cycle run to the right. */
function rank(boxes, edges) {
  const onward = Map.groupBy(edges, (edge) => edge.from.box), seen = new Set(), finished = [];
  const targets = (box) => (onward.get(box) ?? []).map((edge) => edge.to.box);
  const visit = (box) => {
    if (seen.has(box)) return;
    seen.add(box);
    targets(box).forEach(visit);
    finished.push(box);
  };
  visit(boxes[0]);
  const downstream = new Set(seen);
  boxes.toReversed().forEach(visit);

  const turns = new Map(finished.map((box, at) => [box, at]));
  const forward = (box) => targets(box).filter((target) => turns.get(target) < turns.get(box));
  const ranks = new Map(boxes.map((box) => [box, 0]));
  for (const box of finished.toReversed().filter((each) => downstream.has(each))) {
    for (const target of forward(box)) ranks.set(target, Math.max(ranks.get(target), ranks.get(box) + 1));
  }
  for (const box of finished.filter((each) => !downstream.has(each))) {
    ranks.set(box, Math.min(0, ...forward(box).map((target) => ranks.get(target))) - 1);
  }
  return ranks;
}

/** Returns an edge's stops from left to right, one in each layer, and ties each to the next. */
function route({ from, to, kind }, slots, lanes) {
  const [source, target] = [slots.get(from.box), slots.get(to.box)];
  const isBack = source.rank >= target.rank;
  const under = (slot) => ({ slot, offset: (slot.height += UNDER) });
  if (source === target) return { stops: [under(source)], isBack };
  const first = isBack ? under(target) : { slot: source, offset: from.offset };
  const last = isBack ? under(source) : { slot: target, offset: to.offset };
  const stops = [first];
  for (let layer = first.slot.rank + 1; layer < last.slot.rank; layer++) {
    // Edges of one kind from one row share their lanes.
    const name = [first.slot.box.key, first.offset, kind, layer].join();
    if (!lanes.has(name)) lanes.set(name, { rank: layer, height: 0, before: [], after: [] });
    stops.push({ slot: lanes.get(name), offset: 0 });
  }
  stops.push(last);
  stops.slice(1).forEach((stop, at) => tie(stops[at], stop));
  return { stops, isBack };
}

function tie(left, right) {
  const isTied = right.slot.before.some((each) => each.slot === left.slot && each.offset === left.offset && each.own === right.offset);
  if (isTied) return;
  left.slot.after.push({ ...right, own: left.offset });
  right.slot.before.push({ ...left, own: right.offset });
}
