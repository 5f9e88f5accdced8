"""Finds the columns whose names begin with half-typed words."""

from collections.abc import Iterator, Sequence
from itertools import chain

from sqlalchemy import Connection

from ingest.catalog.index.current import Current
from ingest.catalog.index.words import joined, words_in
from ingest.catalog.read.assets import members_of
from ingest.catalog.read.cards import Card, bodies_of, card_of
from ingest.catalog.read.reasons import columns_of, count_begun
from ingest.catalog.store.bulk import chunks
from ingest.catalog.store.model_store import types_of

_ASSETS_AT_ONCE = 10


class Completion(Card, kw_only=True):
    """Names an entity, or one of its columns, that typed words may be the start of."""

    column: str | None = None


def column_completions(
    connection: Connection, rows: Sequence[Current], text: str
) -> Iterator[Completion]:
    """Yield the best column of each of these datasets that has one.

    A column has one of the words, and the others are its own or its dataset's.
    """
    types, words, whole = types_of(connection), words_in(text), joined(text)
    for some in chunks(rows, _ASSETS_AT_ONCE):
        assets = members_of(connection, some)
        bodies = bodies_of(connection, chain(*assets.values()), ["schemaMetadata"])
        for row in some:
            card = card_of(row, types)
            wanted = [word for word in words if not count_begun([word], card.name)] or words
            paths = (path for path, _ in columns_of(bodies[m.urn] for m in assets[row.urn]))
            fitting = [
                path
                for path in paths
                if count_begun(wanted, path) == len(wanted) or path.lower().startswith(whole)
            ]
            if fitting:
                yield card.extended(Completion, column=min(fitting, key=len))
