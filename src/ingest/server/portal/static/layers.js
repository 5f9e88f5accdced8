// Orders and spaces the slots in each layer of a graph. A slot holds a box, or is a lane for edges.
//
// A slot's `before` and `after` tie it to the layers beside it. Each tie has the other `slot`,
// the `offset` from that one's top, and its `own`.
const SWEEPS = 8, BETWEEN_BOXES = 16, BESIDE_LANE = 12, LANE_WEIGHT = 4;

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const number = (layer) => layer.forEach((slot, at) => (slot.at = at));
/** Where an end of an edge comes in its layer's order. */
const placeOf = (slot, offset) => slot.at + offset / (slot.height + 1);

/** Calls `adjust` with each layer and its side that was just adjusted, to the right or to the left. */
function sweep(layers, round, adjust) {
  if (round % 2) layers.toReversed().forEach((layer) => adjust(layer, "after"));
  else layers.forEach((layer) => adjust(layer, "before"));
}

function crossings(layer) {
  const ties = layer.flatMap((slot) => slot.after.map((tie) => [placeOf(slot, tie.own), placeOf(tie.slot, tie.offset)]));
  let count = 0;
  for (const [left, right] of ties) {
    for (const [otherLeft, otherRight] of ties) count += left < otherLeft && right > otherRight;
  }
  return count;
}

/** Sorts each layer by where its slots' neighbours are, and keeps the order with the fewest crossings. */
export function orderLayers(layers) {
  layers.forEach(number);
  let best, fewest = Infinity;
  for (let round = 0; round < SWEEPS; round++) {
    sweep(layers, round, (layer, side) => {
      // A slot with no neighbour on this side keeps its place.
      const tied = layer.filter((slot) => slot[side].length), places = tied.map((slot) => slot.at);
      for (const slot of tied) slot.pull = sum(slot[side].map((tie) => placeOf(tie.slot, tie.offset))) / slot[side].length;
      tied.sort((a, b) => a.pull - b.pull || Boolean(a.isLast) - Boolean(b.isLast));
      tied.forEach((slot, at) => (layer[places[at]] = slot));
      number(layer);
    });
    const count = sum(layers.map(crossings));
    if (count <= fewest) [best, fewest] = [layers.map((layer) => [...layer]), count];
  }
  layers.splice(0, layers.length, ...best);
}

/** Gives each slot a `y` that keeps its edges as level as the order allows. */
export function spaceLayers(layers) {
  for (const slot of layers.flat()) slot.y = 0;
  for (const layer of layers) settle(layer, () => []);
  for (let round = 0; round < 3 * SWEEPS; round++) {
    sweep(layers, round, (layer) => settle(layer, (slot) => [...slot.before, ...slot.after]));
  }
}

/** Moves a layer's slots towards their neighbours. Slots that would overlap move as one run. */
function settle(layer, tiesOf) {
  const runs = [], top = (run) => run.pull / run.weight;
  let packed = 0;
  layer.forEach((slot, at) => {
    const above = layer[at - 1];
    if (above) packed += above.height + (above.box && slot.box ? BETWEEN_BOXES : BESIDE_LANE);
    slot.packed = packed;
    const wishes = tiesOf(slot).map((tie) => [tie.slot.y + tie.offset - tie.own, slot.box || tie.slot.box ? 1 : LANE_WEIGHT]);
    if (!wishes.length) wishes.push([slot.y, 1]);
    const run = { slots: [slot], pull: sum(wishes.map(([y, weight]) => (y - packed) * weight)), weight: sum(wishes.map(([, weight]) => weight)) };
    while (runs.length && top(runs.at(-1)) > top(run)) {
      const last = runs.pop();
      Object.assign(run, { slots: [...last.slots, ...run.slots], pull: last.pull + run.pull, weight: last.weight + run.weight });
    }
    runs.push(run);
  });
  for (const run of runs) {
    for (const slot of run.slots) slot.y = top(run) + slot.packed;
  }
}
