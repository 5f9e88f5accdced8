"""What the parts of the index share that follow from several entities, and not from one."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from pyroaring import BitMap
from sqlalchemy import Connection

from ingest.catalog.index.postings import PostingWriter, union
from ingest.catalog.store.bodies import Bodies
from ingest.catalog.store.bulk import delete_rows, fetch_among, insert_rows
from ingest.catalog.store.tables import derived

COLUMN_DESCRIPTIONS = "~column descriptions"
"""Counts as a changed aspect where the descriptions in the notes on columns have changed."""


class Changed:
    """Collects the ids of the entities that have changed, by the aspect that did."""

    def __init__(self) -> None:
        self.aspects: dict[str, BitMap] = defaultdict(BitMap)
        """Under `KEY` are those that have come, gone, or been soft-deleted or brought back."""
        self.unlinked: dict[str, BitMap] = defaultdict(BitMap)
        """The entities that such an aspect has stopped referring to."""
        self.remarked = BitMap()
        """The entities whose marks inheritance has rewritten."""
        self.may_be_sensitive = BitMap()
        """Those of them that had a sensitive column after a rewrite."""
        self.sensitive_before: dict[int, dict[str, list[str]]] = {}
        """For those that had any before the first rewrite, those columns with their labels."""

    def among(self, *names: str) -> BitMap:
        """Return the entities of which any of these aspects has changed."""
        return union(self.aspects[name] for name in names if name in self.aspects)


class Derivation:
    """Gives one kind of derived state what it needs to update itself.

    The entities, edges and postings are up to date by then. So is every kind that precedes it.
    """

    def __init__(
        self, connection: Connection, bodies: Bodies, postings: PostingWriter, changed: Changed
    ) -> None:
        self.connection, self.bodies = connection, bodies
        self.postings, self.changed = postings, changed


def load_derived(connection: Connection, kind: str, ids: Iterable[int]) -> dict[int, str]:
    """Return the JSON that is derived for those of these entities that have any."""
    query = "SELECT entity, json FROM derived WHERE kind = ? AND entity"
    return dict(fetch_among(connection, query, ids, kind))


def having_derived(connection: Connection, kind: str, ids: Iterable[int]) -> BitMap:
    """Return those of these entities for which something of this kind is derived."""
    query = "SELECT entity FROM derived WHERE kind = ? AND entity"
    return BitMap(id for (id,) in fetch_among(connection, query, ids, kind))


def save_derived(connection: Connection, kind: str, texts: Mapping[int, str | None]) -> None:
    """Store the JSON that is derived for each of these entities. None means that nothing is."""
    rows = ((kind, id, text) for id, text in texts.items() if text is not None)
    insert_rows(connection, derived, rows, "replace")
    delete_rows(connection, derived, ((kind, id) for id, text in texts.items() if text is None))
