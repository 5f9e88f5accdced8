"""Says where changes need approval: on what has one of the chosen domains or tags."""

from collections.abc import Collection, Iterable
from functools import cached_property

from pyroaring import BitMap
from sqlalchemy import Connection

from ingest.api.errors import ConfigError, did_you_mean
from ingest.catalog.index.current import Current, by_id, by_urn
from ingest.catalog.index.entries import short_name
from ingest.catalog.index.graph import edges_at
from ingest.catalog.index.inheritance.marks import column_key, load_marks, outwards
from ingest.catalog.index.postings import ids_of, sets_starting
from ingest.catalog.read.assets import members_of
from ingest.catalog.read.cards import bodies_of
from ingest.catalog.read.names import find_label
from ingest.catalog.read.old_names import present_column, present_urn
from ingest.model.field_paths import simple_path
from ingest.model.links import column_of
from ingest.model.registry import values_at

ANY_COLUMN = "*"
"""Stands for a column in a change that bears on all: of an asset's owners, its name or its life."""

_OWN_LABELS = {"globalTags": "globalTags.tags.tag", "domains": "domains.domains"}


def labels_named(connection: Connection, kind: str, names: Collection[str]) -> list[str]:
    """Return the URNs of these tags or domains, in any case. Raise if one is not in the catalog."""
    if not names:
        return []
    defined = by_id(connection, ids_of(connection, "type", kind)).values()
    titles = {urn: short_name(urn) for urn in sets_starting(connection, kind)}
    titles |= {row.urn: row.label or short_name(row.urn) for row in defined}
    found = set[str]()
    for name in map(str.strip, names):
        is_urn = name.lower().startswith("urn:")
        urn = name if is_urn else find_label(connection, name, kind) or ""
        wanted = present_urn(connection, urn).lower() if urn else ""
        if not (spellings := {each for each in titles if each.lower() == wanted}):
            hint = did_you_mean(name, titles if is_urn else titles.values())
            raise ConfigError(
                f"`approval.{kind}s` names `{name}`, but the catalog has no such {kind}, so it "
                f"would protect nothing.{hint or ' Correct it, or first put it on an asset.'}"
            )
        found |= spellings
    return sorted(found)


def requires_approval(
    connection: Connection, labels: Collection[str], urn: str, column: str | None = None
) -> bool:
    """Return whether these domains and tags require approval of a change to an entity or column."""
    urn, named = column_of(present_urn(connection, urn))
    column = named or (column and present_column(connection, urn, column))
    return Protection(connection, labels).label_on(urn, column or "") is not None


class Protection:
    """Finds what some domains and tags protect, in one state of the catalog."""

    def __init__(self, connection: Connection, labels: Collection[str]) -> None:
        self._connection = connection
        self.labels = {*labels, *(present_urn(connection, urn) for urn in labels)}
        """With their present names, and the domains within them."""
        self._label_ids = BitMap(row.id for row in by_urn(connection, self.labels).values())
        parents, domains = self._label_ids, ids_of(connection, "type", "domain")
        while parents:
            edges = edges_at(connection, "target", parents, 0, relationship="IsPartOf")
            parents = (BitMap(edge.source for edge in edges) & domains) - self._label_ids
            self._label_ids |= parents
        self.labels.update(row.urn for row in by_id(connection, self._label_ids).values())
        self._found: dict[str, tuple[dict[str, str], list[str]]] = {}

    @cached_property
    def ids(self) -> BitMap:
        """The labels themselves, and the entities that have one, on a column or as a whole."""
        having = (ids_of(self._connection, kind, *self.labels) for kind in ("tag", "domain"))
        return self._label_ids.union(*having)

    def among(self, urns: Collection[str]) -> set[str]:
        """Return those of these entities whose assets are protected, in whole or in part."""
        rows = by_urn(self._connection, urns).values()
        assets = members_of(self._connection, rows)
        return {urn for urn, members in assets.items() if any(r.id in self.ids for r in members)}

    def label_on(self, urn: str, column: str = "") -> str | None:
        """Return a label that protects an entity, or this column of it."""
        places, clashes = self._places(urn)
        if column == ANY_COLUMN:
            return next(iter(places.values()), None)
        keys = ["", *outwards(column_key(simple_path(column), clashes))]
        return next((places[key] for key in keys if key in places), None)

    def columns(self, urn: str) -> Iterable[str]:
        """Return the entity's protected columns. The empty name is for the asset as a whole."""
        return self._places(urn)[0].keys()

    def _places(self, urn: str) -> tuple[dict[str, str], list[str]]:
        if urn not in self._found:
            row = by_urn(self._connection, [urn]).get(urn)
            self._found[urn] = self._load(row) if row else ({}, [])
        return self._found[urn]

    def _load(self, row: Current) -> tuple[dict[str, str], list[str]]:
        members = members_of(self._connection, [row])[row.urn]
        own = [row.urn]
        for aspects in bodies_of(self._connection, members, _OWN_LABELS).values():
            own += (urn for path in _OWN_LABELS.values() for urn in values_at(aspects, path))
        labelled: dict[str, Collection[str]] = {"": own}
        clashes: list[str] = []
        for marks in load_marks(self._connection, [each.id for each in members]).values():
            labelled |= marks.columns
            clashes = marks.clashes
        found = {key: self.labels.intersection(urns) for key, urns in labelled.items()}
        return {key: min(urns) for key, urns in found.items() if urns}, clashes
