"""Turning a log's observations into plain aspects, for transformers and for other sinks."""

import copy
from collections import defaultdict
from collections.abc import Callable

from ingest.api.work_unit import WorkUnit
from ingest.catalog.replay.merge import History, merge
from ingest.model import Json
from ingest.model.builtin import BUILT_IN_TYPES
from ingest.model.observation import united
from ingest.model.record import Record
from ingest.model.usage import usage_of


def spell_out(unit: WorkUnit) -> None:
    """Replace the evidence with the aspects and series that it amounts to."""
    seen: dict[str, list[Json]] = defaultdict(list)
    for observation in unit._observed:
        if observation.body:
            seen[observation.aspect].append(observation.body)
    for name, bodies in seen.items():
        aspect = BUILT_IN_TYPES.aspect(name)
        histories: list[History] = [[(0, united(aspect, bodies))], [(1, unit.aspects.get(name))]]
        unit.aspects[name] = merge(aspect, histories)
    unit.series = [*unit.series, *(Record(t.aspect, usage_of([t])) for t in unit._tallies)]
    unit._observed, unit._tallies = [], []


def transformed_in_place_of_evidence(
    unit: WorkUnit, transform: Callable[[WorkUnit], WorkUnit | None]
) -> WorkUnit | None:
    """Transformers see plain metadata. Whatever they leave alone goes back to being evidence."""
    shown = copy.deepcopy(unit)
    spell_out(shown)
    result = transform(copy.deepcopy(shown))
    if result is None:
        return None
    for name in {observation.aspect for observation in unit._observed}:
        if result.aspects.get(name) == shown.aspects.get(name):
            result._observed += [seen for seen in unit._observed if seen.aspect == name]
            result.aspects.pop(name, None)
            result.aspects |= {name: unit.aspects[name]} if name in unit.aspects else {}
    for tally, value in zip(unit._tallies, shown.series[len(unit.series) :], strict=True):
        if value in result.series:
            result.series.remove(value)
            result._tallies.append(tally)
    return result
