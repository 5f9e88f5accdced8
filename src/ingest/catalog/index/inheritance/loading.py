"""Loads assets' columns, the edges into them and their marks, for many entities at a time."""

from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from operator import attrgetter

from pyroaring import BitMap
from sqlalchemy import Connection

from ingest.catalog.index.assets.members import grouped, load_siblings
from ingest.catalog.index.current import Current, by_id, by_urn
from ingest.catalog.index.entries import DOWNSTREAM, UPSTREAM
from ingest.catalog.index.graph import End
from ingest.catalog.index.inheritance.bodies import (
    INPUT_FIELDS,
    LINEAGE,
    NOTES,
    SCHEMA,
    Field,
    Flows,
    fields_in,
    flows_in,
    labels_in,
    stops_in,
)
from ingest.catalog.index.inheritance.marks import (
    DESCRIPTION,
    NO_MARKS,
    Marks,
    column_key,
    load_marks,
)
from ingest.catalog.index.postings import ids_of
from ingest.catalog.store.bodies import Bodies, canonical, load_texts
from ingest.catalog.store.bulk import fetch_among
from ingest.classification.caution import marks_sensitive_data
from ingest.model import Json
from ingest.model.field_paths import simple_path
from ingest.model.links import READS_COLUMNS, WRITES_COLUMNS, column_of
from ingest.model.propagation import PROPAGATION, STOPS, Mode, mode_of

LABELS = ("globalTags", "glossaryTerms")
CONSUMES_FIELD = "ConsumesField"
_MAX_REMEMBERED = 2000
_REFERRING_COLUMNS = f"""
    SELECT source FROM edge WHERE aspect IN ('{SCHEMA}', '{NOTES}', '{STOPS}', '{INPUT_FIELDS}')
    AND source
"""


class Asset:
    """Holds the columns of a table and its siblings as one set, with what is said of each.

    A soft-deleted entity is an asset of its own, without columns.
    """

    def __init__(self, members: list[Current]) -> None:
        self.members = members
        """The one that stands for the asset comes first."""
        self.urn, self.is_deleted = members[0].urn, members[0].removed
        self.field_entities: list[Current] = []
        """The live `schemaField` entities of its columns."""
        self.names: dict[str, str] = {}
        """The columns of its schemas, by key."""
        self.clashes: list[str] = []
        self.labels: dict[str, set[str]] = {}
        self.stops: dict[str, set[str]] = {}
        self.descriptions: dict[str, str] = {}
        self.unlisted: dict[str, str] = {}
        """If it has no schema, the columns that have notes."""

    @cached_property
    def nested(self) -> list[str]:
        """The keys of the columns that are fields of others."""
        return [key for key in self.names if "." in key]

    def key(self, name: str) -> str:
        """Return the key of the column with this name."""
        return column_key(name, self.clashes)

    def read(self, texts: Mapping[int, Mapping[str, str]]) -> None:
        """Take in the JSON of its entities' aspects. People's notes win, and then the table's."""
        own = [texts[row.id] for row in self.members]
        schemas = [each[SCHEMA] for each in own if SCHEMA in each]
        for text in schemas:
            self._list(text)
        if self.clashes:
            # The keys have changed meanwhile.
            self.names, self.labels, self.descriptions = {}, {}, {}
            for text in schemas:
                self._list(text)
        for name, entries in ((NOTES, fields_in), (STOPS, stops_in)):
            for field in (f for each in own[::-1] if name in each for f in entries(each[name])):
                self._note(field, field.labels())
        for row in self.field_entities:
            labels = [urn for text in texts[row.id].values() for urn in labels_in(text)]
            self._note(Field(column_of(row.urn).name), labels)

    def _list(self, schema: str) -> None:
        """Add a schema's columns. The spellings and descriptions of earlier ones stay."""
        fields = fields_in(schema)
        names = [field.fieldPath for field in fields]
        if "[version=" in schema:
            names = [*map(simple_path, names)]
        keys = [*map(self.key if self.clashes else str.lower, names)]
        listed = dict(zip(keys, names, strict=True))
        if len(listed) < len(names):
            lost = (key for key, name in zip(keys, names, strict=True) if listed[key] != name)
            self.clashes = sorted({*self.clashes, *lost})
        self.names = self.names | listed | self.names if self.names else listed
        for key, field in zip(keys, fields, strict=True):
            if (text := field.description) and key not in self.descriptions and not text.isspace():
                self.descriptions[key] = text
            if field.globalTags or field.glossaryTerms:
                self.labels.setdefault(key, set()).update(field.labels())

    def _note(self, field: Field, labels: list[str]) -> None:
        key = self.key(name := simple_path(field.fieldPath))
        if stops := field.stoppedTags + field.stoppedTerms:
            self.stops.setdefault(key, set()).update(stops)
        if not self.names:
            self.unlisted[key] = name
        elif key not in self.names:
            return
        if labels:
            self.labels.setdefault(key, set()).update(labels)
        if field.description and not field.description.isspace():
            self.descriptions[key] = field.description


class Loader:
    """Loads what inheritance reads, and remembers it until `trim`."""

    def __init__(self, connection: Connection, bodies: Bodies | None = None) -> None:
        self.connection, self._bodies = connection, bodies or Bodies(connection)
        self.rows: dict[int, Current] = {}
        self.ids: dict[str, int] = {}
        self.marks: dict[int, Marks] = {}
        self.assets: dict[int, Asset] = {}
        self._stated: dict[int, dict[str, Flows]] = {}
        self._modes: dict[str, Mode] = {}
        self._sensitive: dict[str, bool] = {}

    def trim(self) -> None:
        """Forget what has been loaded if that is much, so that memory stays flat."""
        if len(self.rows) > _MAX_REMEMBERED:
            for cache in (self.rows, self.ids, self.marks, self.assets, self._stated):
                cache.clear()

    def learn(self, ids: Iterable[int] = (), urns: Iterable[str] = ()) -> None:
        """Load the rows of these entities."""
        numbered = by_id(self.connection, {id for id in ids if id not in self.rows})
        named = by_urn(self.connection, {urn for urn in urns if urn not in self.ids})
        for row in (*numbered.values(), *named.values()):
            self.rows[row.id], self.ids[row.urn] = row, row.id

    def learn_marks(self, ids: Iterable[int]) -> None:
        """Load the stored marks of these entities."""
        unknown = {id for id in ids if id not in self.marks}
        self.marks |= dict.fromkeys(unknown, NO_MARKS) | load_marks(self.connection, unknown)

    def marks_of(self, urn: str) -> Marks:
        """Return an entity's stored marks."""
        if self.ids.get(urn) not in self.marks:
            self.learn(urns=[urn])
            self.learn_marks([self.ids[urn]] if urn in self.ids else [])
        return self.marks[self.ids[urn]] if urn in self.ids else NO_MARKS

    def mode(self, label: str) -> Mode:
        """Return how far a tag or a term travels."""
        if label not in self._modes:
            self._modes[label] = mode_of(label, self._aspect(label, PROPAGATION))
        return self._modes[label]

    def is_sensitive(self, label: str) -> bool:
        """Return whether a tag or a term marks personal or secret data, by its setting or name."""
        if label not in self._sensitive:
            self._sensitive[label] = marks_sensitive_data(self._aspect, label)
        return self._sensitive[label]

    def _aspect(self, urn: str, name: str) -> Json | None:
        row = by_urn(self.connection, [urn]).get(urn)
        digest = row.digests.get(name) if row else None
        return self._bodies.get(digest) if digest else None

    def sensitive(self, marks: Marks) -> dict[str, list[str]]:
        """Return the columns that have sensitive tags or terms, by name, each with those."""
        found: dict[str, list[str]] = {}
        for key, own in marks.columns.items():
            if labels := [n for n in own if n != DESCRIPTION and self.is_sensitive(n)]:
                found[marks.name(key)] = sorted(labels)
        return found

    def load_assets(self, ids: Collection[int] | BitMap) -> list[Asset]:
        """Return the assets that these entities belong to, each once."""
        new = self._group({id for id in ids if id not in self.assets})
        live = [asset for asset in new if not asset.is_deleted]
        members = [row for asset in live for row in asset.members]
        texts = self.texts(members, (SCHEMA, NOTES, STOPS))
        if self.field_entities:
            parts = self._field_entities_of(row.id for row in members)
            self.learn(part for part, _ in parts)
            for row, whole in sorted((self.rows[part], whole) for part, whole in parts):
                self.assets[whole].field_entities += [] if row.removed else [row]
            texts |= self.texts((self.rows[part] for part, _ in parts), LABELS)
        for asset in live:
            asset.read(texts)
        return [*dict.fromkeys(self.assets[id] for id in ids if id in self.assets)]

    def flows_into(self, assets: Collection[Asset]) -> dict[Asset, Flows]:
        """Return the column edges that end in each asset and that a live entity states."""
        ids = [row.id for asset in assets if not asset.is_deleted for row in asset.members]
        stating = {*self.edges("target", ids, DOWNSTREAM, WRITES_COLUMNS.name)}
        stating.update((id, id) for id in ids if '"inputFields"' in self.rows[id].aspects)
        self.learn(id for id, _ in stating)
        unread = {self.rows[id] for id, _ in stating if id not in self._stated}
        for id, texts in self.texts(unread, LINEAGE).items():
            self._stated[id] = {} if self.rows[id].removed else flows_in(self.rows[id].urn, texts)
        found: dict[Asset, Flows] = {asset: {} for asset in assets}
        for id, target in stating:
            into = found[self.assets[target]]
            for source, flows in self._stated[id].get(self.rows[target].urn, {}).items():
                into[source] = into[source] + flows if source in into else flows
        return found

    def texts(self, rows: Iterable[Current], names: Collection[str]) -> dict[int, dict[str, str]]:
        """Return the JSON of these aspects of each entity."""
        wanted = {row.id: {n: d for n, d in row.digests.items() if n in names} for row in rows}
        digests = {digest for own in wanted.values() for digest in own.values()}
        texts = load_texts(self.connection, digests)
        # A run's bodies may still be staged.
        texts |= {d: canonical(self._bodies.get(d)).decode() for d in digests - texts.keys()}
        return {id: {name: texts[d] for name, d in own.items()} for id, own in wanted.items()}

    def edges(
        self, end: End, ids: Iterable[int], flow: int, relationship: str
    ) -> list[tuple[int, int]]:
        """Return the sources and targets of one relationship's edges with this end among `ids`."""
        # Without statistics, PostgreSQL would scan the whole index of targets for the flow.
        way = "flow + 0" if end == "source" else "flow"
        query = f"SELECT source, target FROM edge WHERE {way} = {flow} AND relationship = ?"
        return fetch_among(self.connection, f"{query} AND {end}", ids, relationship)

    def written_by(self, ids: Iterable[int]) -> BitMap:
        """Return the entities at which the column edges that these state end."""
        return BitMap(to for _, to in self.edges("source", ids, DOWNSTREAM, WRITES_COLUMNS.name))

    def fed_by(self, ids: BitMap) -> BitMap:
        """Return the entities into which columns of these may flow."""
        stating = BitMap(id for id, _ in self.edges("target", ids, UPSTREAM, READS_COLUMNS.name))
        charts = BitMap(id for id, _ in self.edges("target", ids, UPSTREAM, CONSUMES_FIELD))
        return charts | self.written_by(stating)

    def markable(self, ids: BitMap) -> BitMap:
        """Return those of these entities whose columns may have marks, their siblings' aside.

        A mark takes a label or a stop on a column, or an edge into one. Each of those is a
        reference, so the index tells without a schema being read.
        """
        fed = BitMap(to for _, to in self.edges("target", ids, DOWNSTREAM, WRITES_COLUMNS.name))
        rest = ids - fed
        referring = BitMap(id for (id,) in fetch_among(self.connection, _REFERRING_COLUMNS, rest))
        parts = self._field_entities_of(rest) if rest and self.field_entities else []
        return fed | referring | BitMap(whole for _, whole in parts)

    def holders_of(self, ids: BitMap) -> BitMap:
        """Return the datasets of those of these entities that are columns."""
        parts = self.edges("source", ids & self.field_entities, 0, "IsPartOf")
        return BitMap(whole for _, whole in parts)

    @cached_property
    def field_entities(self) -> BitMap:
        """The ids of all `schemaField` entities."""
        return ids_of(self.connection, "type", "schemaField")

    def _field_entities_of(self, ids: Iterable[int]) -> list[tuple[int, int]]:
        """Return the `schemaField` entities of these datasets, each with its dataset."""
        parts = self.edges("target", ids, 0, "IsPartOf")
        return [(part, whole) for part, whole in parts if part in self.field_entities]

    def _group(self, ids: Collection[int]) -> list[Asset]:
        """Make the empty assets of these entities, and of all that their siblings lead to."""
        siblings = load_siblings(self.connection, ids)
        self.learn([*ids, *siblings])
        linked = [self.rows[id] for id in siblings if id not in self.assets]
        live = (row for row in linked if row.exists and not row.removed)
        groups = [*grouped(live, siblings)]
        group_of = {row.id: group for group in groups for row in group}
        # Readers may name a table that only its dbt node describes.
        for row in sorted((row for row in linked if not row.exists), key=attrgetter("urn")):
            if near := [group_of[id] for id in siblings[row.id] if id in group_of]:
                min(near, key=lambda group: group[0].urn).append(row)
        placed = {row.id for group in groups for row in group}
        alone = {*ids, *(row.id for row in linked)} - placed
        groups += ([self.rows[id]] for id in alone if id in self.rows)
        made = [Asset(group) for group in groups]
        self.assets |= {row.id: asset for asset in made for row in asset.members}
        return made
