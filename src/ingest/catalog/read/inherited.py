"""Reads the tags, terms and descriptions that columns have, with the way that each came."""

from collections.abc import Iterable
from functools import partial
from typing import Literal

import msgspec

from ingest.catalog.index.current import Current
from ingest.catalog.index.entries import short_name
from ingest.catalog.index.inheritance.loading import Loader
from ingest.catalog.index.inheritance.marks import DESCRIPTION, Mark, Marks
from ingest.catalog.read.view import present_aspect
from ingest.classification.caution import marks_sensitive_data
from ingest.model.propagation import label_kind

_MAX_REMEMBERED = 2000


class ColumnName(msgspec.Struct, frozen=True, gc=False):
    dataset: str
    """The URN of a dataset, a chart or a dashboard."""
    column: str


class ColumnMark(msgspec.Struct, gc=False):
    """Holds a column's tag or term, or the description that it inherits."""

    kind: Literal["tag", "term", "description"]
    value: str
    """A label's URN, or the text."""
    name: str
    """What a label is called."""
    sensitive: bool
    inherited: bool
    origin: ColumnName
    path: list[ColumnName]
    """From the origin to this column."""


class MarkReader:
    """Turns stored marks into `ColumnMark`s."""

    def __init__(self, loader: Loader) -> None:
        self._loader = loader
        self._rows: dict[str, Current] = {}
        self._sensitive: dict[str, bool] = {}
        self._paths: dict[tuple[str, str, str], list[ColumnName]] = {}

    def fetch_paths(self, marks: Iterable[Marks]) -> None:
        """Load what lies upstream of these a hop at a time, and not an entity at a time."""
        loader = self._loader
        while sources := {
            mark.source
            for each in marks
            for column in each.columns.values()
            for mark in column.values()
            if mark.hops > 1 and loader.ids.get(mark.source) not in loader.marks
        }:
            loader.learn(urns=sources)
            loader.learn_marks(ids := [loader.ids[urn] for urn in sources])
            marks = [loader.marks[id] for id in ids]

    def at(self, marks: Marks, column: str) -> list[ColumnMark]:
        """Return a column's description if it inherits one, and then its labels.

        A deleted label is left out, unless it is sensitive: the data is still what it was.
        """
        here, found = ColumnName(marks.asset, column), []
        for label, mark in marks.at(column).items():
            if label != DESCRIPTION:
                if self.is_deleted(label) and not self.is_sensitive(label):
                    continue
                path = self._path(here, label, mark)
                about = self.name(label), self.is_sensitive(label), mark.hops > 0
                found.append(ColumnMark(label_kind(label), label, *about, path[0], path))
            elif mark.text:
                path = self._path(here, label, mark)
                found.append(ColumnMark("description", mark.text, "", False, True, path[0], path))
        return found

    def name(self, label: str) -> str:
        """Return what a tag or a term is called. A deleted one's name says so."""
        name = self._row(label).label or short_name(label)
        return f"{name} (deleted)" if self.is_deleted(label) else name

    def is_deleted(self, label: str) -> bool:
        """Return whether a tag or a term is soft-deleted."""
        return self._row(label).removed

    def _row(self, label: str) -> Current:
        if label not in self._rows:
            self._loader.learn(urns=[label])
            row = self._loader.rows.get(self._loader.ids.get(label, 0))
            self._rows[label] = row or Current(0, label)
        return self._rows[label]

    def is_sensitive(self, label: str) -> bool:
        """Return whether a tag or a term marks personal or secret data, as profiling judges it."""
        if label not in self._sensitive:
            find_aspect = partial(present_aspect, self._loader.connection)
            self._sensitive[label] = marks_sensitive_data(find_aspect, label)
        return self._sensitive[label]

    def _path(self, here: ColumnName, label: str, mark: Mark) -> list[ColumnName]:
        if mark.hops < 2:
            return [ColumnName(mark.origin, mark.origin_column), here] if mark.hops else [here]
        key = mark.source, mark.source_column, label
        if key not in self._paths:
            if len(self._paths) > _MAX_REMEMBERED:
                self._paths.clear()
            self._paths[key] = self._path_before(label, mark)
        return [*self._paths[key], here]

    def _path_before(self, label: str, mark: Mark) -> list[ColumnName]:
        """Return the way from an inherited mark's origin to the column that it last came from."""
        path = []
        for _ in range(mark.hops - 1):
            path.append(ColumnName(mark.source, mark.source_column))
            mark = self._loader.marks_of(mark.source).at(mark.source_column)[label]
        return [ColumnName(mark.origin, mark.origin_column), *reversed(path)]
