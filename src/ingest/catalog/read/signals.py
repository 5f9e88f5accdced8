"""Reads the rows and the last update of many assets at once, for a list of them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import msgspec
from sqlalchemy import Connection

from ingest.catalog.index.current import Current, by_id
from ingest.catalog.index.entries import DOWNSTREAM
from ingest.catalog.index.graph import edges_at
from ingest.catalog.index.postings import ids_of
from ingest.catalog.read.figures import RowCount, last_update, newest_values, row_count
from ingest.catalog.store.bodies import load_texts
from ingest.catalog.store.live import Timeline
from ingest.catalog.store.series import Stored, newest_points
from ingest.model.urn import entity_type_of

_T = TypeVar("_T")
_WINDOWS = {"datasetProfile": 1, "operation": 5, "runStatus": 6}
"""How many of the newest values are read ahead. They nearly always have the answer."""


class Figures(NamedTuple):
    rows: RowCount | None = None
    last_updated: str | None = None


def figures_of(
    connection: Connection, assets: Mapping[str, Sequence[Current]]
) -> dict[str, Figures]:
    """Return the figures of those datasets that have any. Each is given with its members."""
    assets = {urn: members for urn, members in assets.items() if entity_type_of(urn) == "dataset"}
    rows = [*chain(*assets.values())]
    writers = _writing_jobs(connection, rows)
    newest = _Newest(connection, [row.urn for row in rows], [*chain(*writers.values())])
    has_instances, figures = bool(ids_of(connection, "type", "dataProcessInstance")), {}
    for urn, members in assets.items():
        urns = [member.urn for member in members]
        jobs = [job for member in members for job in writers.get(member.id, ())]
        if not (jobs or has_instances) and newest.holders.isdisjoint(urns):
            continue
        figures[urn] = Figures(
            newest.answer(partial(row_count, connection, urns)),
            newest.answer(partial(last_update, connection, urns, jobs)),
        )
    return figures


def _writing_jobs(connection: Connection, rows: Sequence[Current]) -> dict[int, list[str]]:
    edges = [*edges_at(connection, "target", [row.id for row in rows], DOWNSTREAM)]
    sources, jobs = by_id(connection, {edge.source for edge in edges}), defaultdict(list)
    for edge in edges:
        source = sources[edge.source]
        if entity_type_of(source.urn) == "dataJob" and not source.removed:
            jobs[edge.target].append(source.urn)
    return jobs


class _Newest:
    """Holds the last few values of some entities' series."""

    def __init__(self, connection: Connection, datasets: list[str], jobs: list[str]) -> None:
        self._stored: dict[tuple[str, str], list[Stored]] = {}
        timeline = Timeline(connection)
        for aspect, count in _WINDOWS.items() if datasets else ():
            urns = datasets + jobs if aspect == "runStatus" else datasets
            for urn, points in newest_points(connection, urns, timeline, [aspect], count).items():
                self._stored[urn, aspect] = [stored for _, stored in reversed(points)]
        self.holders = {urn for urn, _ in self._stored}
        """The entities that have any."""
        digests = (d for stored in chain(*self._stored.values()) for d in stored.digests)
        self._texts = load_texts(connection, digests)
        self._ran_out = False

    def answer(self, ask: Callable[[Any], _T | None]) -> _T | None:
        """Answer from these values, or from the whole series if that takes older ones."""
        self._ran_out = False
        found = ask(self._values)
        return ask(newest_values) if found is None and self._ran_out else found

    def _values(self, _: Connection, urn: str, aspect: str, kind: type[_T]) -> Iterator[_T]:
        values = self._stored.get((urn, aspect), ())
        for stored in values:
            with suppress(msgspec.ValidationError):
                yield msgspec.convert(stored.body(self._texts), kind, strict=False)
        self._ran_out |= len(values) == _WINDOWS[aspect]
