"""Finds columns by their words, tags and terms, the inherited ones included."""

from collections.abc import Callable, Collection, Iterator
from itertools import islice

import msgspec
from pyroaring import BitMap
from sqlalchemy import Connection

from ingest.api.errors import ConfigError
from ingest.catalog.index.entries import DELETED, INHERITED, LIVE, STATE
from ingest.catalog.index.inheritance.loading import Asset, Loader
from ingest.catalog.index.inheritance.marks import Marks
from ingest.catalog.index.postings import ids_of, union
from ingest.catalog.index.words import joined, words_in
from ingest.catalog.read.cards import card_of
from ingest.catalog.read.filters import REFERENCE_FACETS, Filters, filtered, with_narrower_terms
from ingest.catalog.read.inherited import ColumnMark, MarkReader
from ingest.catalog.read.names import referred_to
from ingest.catalog.read.search import matching_text
from ingest.catalog.read.sensitive_labels import sensitive_labels
from ingest.catalog.read.untraced import untraced_readers
from ingest.catalog.store.bulk import chunks, fetch_among
from ingest.catalog.store.model_store import types_of

_LABEL_FILTERS = ("tag", "term")
_SHORTEST_PLURAL = 4
_ENTITIES_AT_A_TIME = 200


class FoundColumn(msgspec.Struct, gc=False):
    """Describes a column that a search has found."""

    dataset: str
    """The URN of a dataset, or of a chart or a dashboard that shows the column."""
    column: str
    name: str
    """What the dataset is called."""
    platform: str | None
    description: str | None
    tags: list[str]
    terms: list[str]
    sensitive: bool
    marks: list[ColumnMark]
    """Its tags and terms, and its description if that is inherited, each with its path."""
    untraced_readers: list[str]
    """If it has tags or terms, the dataset's readers that may have it without a column edge."""


class FoundColumns(msgspec.Struct):
    columns: list[FoundColumn]
    next: str | None = None
    """If there are more, the `after` that gives them."""


def find_columns(
    connection: Connection,
    text: str = "",
    filters: Filters | None = None,
    *,
    sensitive: bool = False,
    after: str | None = None,
    limit: int | None = None,
) -> FoundColumns:
    """Return the columns that match, by their dataset's URN and then in the schema's order.

    The filters `tag` and `term` are tests of the column, and the others of its dataset.
    """
    number, _, start = (after or "0 ").partition(" ")
    if not (number.isascii() and number.isdigit() and len(number) < 10):
        raise ConfigError("`after` should be the `next` of an earlier reply.")
    search = _Search(connection, text, filters or {}, sensitive)
    found = search.columns(start, int(number), limit)
    page = [*islice(found, None if limit is None else limit + 1)]
    if limit is None or len(page) <= limit:
        return FoundColumns([column for _, _, column in page])
    urn, place, _ = page.pop()
    return FoundColumns([column for _, _, column in page], f"{place} {urn}")


class _Search:
    def __init__(
        self, connection: Connection, text: str, filters: Filters, sensitive: bool
    ) -> None:
        self._connection, self._types = connection, types_of(connection)
        self._loader = Loader(connection)
        self._reader = MarkReader(self._loader)
        self._words = words_in(text)
        passing = filtered(connection, filters)
        self._wanted = [self._named(kind, filters) for kind in _LABEL_FILTERS if kind in filters]
        """A column needs one label of each set."""
        if sensitive:
            self._wanted.append({*sensitive_labels(connection)})
        sets = [ids for name, ids in passing.items() if name not in _LABEL_FILTERS]
        sets += map(self._having, self._wanted)
        if not self._wanted:
            sets.append(ids_of(connection, STATE, LIVE) & ids_of(connection, "type", "dataset"))
        among = BitMap.intersection(*sets) - ids_of(connection, STATE, DELETED)
        self._among = matching_text(connection, text, among, said=False)

    def columns(
        self, start: str, skipped: int, limit: int | None
    ) -> Iterator[tuple[str, int, FoundColumn]]:
        """Yield each column from a place on, after its own place: an entity and a number."""
        loader = self._loader
        named = fetch_among(self._connection, "SELECT urn, id FROM entity WHERE id", self._among)
        ordered = (id for urn, id in sorted(named) if urn >= start)
        for ids in chunks(ordered, min(_ENTITIES_AT_A_TIME, (limit or _ENTITIES_AT_A_TIME) + 1)):
            loader.trim()
            loader.load_assets(ids)
            ids = [id for id in ids if id == self._first_match(loader.assets[id])]
            loader.learn_marks(ids)
            self._reader.fetch_paths([loader.marks[id] for id in ids])
            readers = untraced_readers(
                loader, [loader.assets[id] for id in ids if loader.marks[id]]
            )
            for id in ids:
                asset, urn = loader.assets[id], loader.rows[id].urn
                own = self._columns_of(asset, loader.marks[id], readers.get(asset, []))
                for place, column in islice(enumerate(own), skipped if urn == start else 0, None):
                    yield urn, place, column

    def _first_match(self, asset: Asset) -> int:
        return next(row.id for row in asset.members if row.id in self._among)

    def _columns_of(self, asset: Asset, marks: Marks, readers: list[str]) -> Iterator[FoundColumn]:
        names = asset.names or asset.unlisted | {key: marks.name(key) for key in marks.columns}
        card, is_deleted = card_of(asset.members[0], self._types), self._reader.is_deleted
        if self._wanted:
            wanted = {key for key, own in marks.columns.items() if self._has_wanted(own)}
            names = {key: names[key] for key in filter(wanted.__contains__, names)}
        for key, name in names.items():
            own = self._reader.at(marks, name)
            live = [m for m in own if m.kind != "description" and not is_deleted(m.value)]
            tags = [mark.value for mark in live if mark.kind == "tag"]
            terms = [mark.value for mark in live if mark.kind == "term"]
            text = asset.descriptions.get(key)
            if own and own[0].kind == "description":
                text = own[0].value
            if self._words and not self._matches(
                [name, text or "", *(m.name for m in own)], card.name
            ):
                continue
            yield FoundColumn(
                asset.urn,
                name,
                card.name,
                card.platform,
                description=text,
                tags=tags,
                terms=terms,
                sensitive=any(mark.sensitive for mark in own),
                marks=own,
                untraced_readers=readers if tags or terms else [],
            )

    def _has_wanted(self, own: Collection[str]) -> bool:
        return not any(labels.isdisjoint(own) for labels in self._wanted)

    def _matches(self, texts: list[str], dataset: str) -> bool:
        """Return whether the column has one of the words, and it or its dataset has each."""
        in_column, in_dataset = _finder(texts), _finder([dataset])
        missing = [word for word in self._words if not in_column(word)]
        return len(missing) < len(self._words) and all(map(in_dataset, missing))

    def _named(self, kind: str, filters: Filters) -> set[str]:
        types = REFERENCE_FACETS[kind]
        urns = {referred_to(self._connection, name, *types) for name in filters[kind]}
        return with_narrower_terms(self._connection, urns) if kind == "term" else urns

    def _having(self, labels: set[str]) -> BitMap:
        """Return the entities of which a column has any of these labels."""
        query = "SELECT ids FROM posting WHERE kind IN ('tag', 'term') AND origin = ? AND value"
        rows = fetch_among(self._connection, query, labels, INHERITED)
        return union(BitMap.deserialize(ids) for (ids,) in rows)


def _finder(texts: list[str]) -> Callable[[str], bool]:
    """Return a test of whether a word, or its singular, begins a word of these texts."""
    spaced = f" {joined(texts[0])} {' '.join(words_in(' '.join(texts)))}"
    return lambda word: f" {word.removesuffix('s' * (len(word) >= _SHORTEST_PLURAL))}" in spaced
