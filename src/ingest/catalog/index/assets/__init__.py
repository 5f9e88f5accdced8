"""Assets: a table and the dbt node that builds it, as one thing.

The first member represents an asset, and is posted under the others' terms. Each member's derived
row lists the terms that it was given, so that exactly those can be taken back.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache

import msgspec
from pyroaring import BitMap
from sqlalchemy import Connection

from ingest.catalog.index.assets.members import SIBLINGS, grouped, is_dbt_node, load_siblings
from ingest.catalog.index.current import Current, by_id
from ingest.catalog.index.derived import Derivation, load_derived, save_derived
from ingest.catalog.index.entries import (
    DELETED,
    KEY,
    KIND,
    LIVE,
    PARTITION,
    SHARED,
    STATE,
    Term,
    aspect_entries,
    key_entries,
    kind_terms,
    notes_on_present_columns,
    storable,
)
from ingest.catalog.index.naming import SUBTYPES, kind_in_words, split_name, stated_kind
from ingest.catalog.index.postings import ids_of
from ingest.catalog.store.bodies import Bodies, canonical
from ingest.catalog.store.bulk import chunks, update_rows
from ingest.catalog.store.tables import entity
from ingest.model.registry import values_at
from ingest.model.urn import entity_type_of, platform_of

ASSET = "asset"
"""The kind of the derived rows."""
REPRESENTED, HAS_SIBLING = "represented", "has sibling"
"""States: another member stands for it; and it names a sibling or is named as one, live or not."""
PLACE = "place by name"
"""The folders in the dotted name of a member that has no container, such as `dbt/shop/main/`."""

_NOTES, _SCHEMA = "editableSchemaMetadata", "schemaMetadata"
_UNSHARED = {(STATE, LIVE), (STATE, DELETED), ("type", "dataset")}
_MATERIALIZATION = "customProperties.materialization"
_BUILT_AS = {
    "view": "View",
    "materialized_view": "Materialized View",
    "dynamic_table": "Dynamic Table",
    **dict.fromkeys(("table", "incremental", "seed", "snapshot"), "Table"),
}
_ASSETS_AT_ONCE = 100
_Pair = tuple[str, str]
"""A term's kind and value."""


class Membership(msgspec.Struct, omit_defaults=True):
    """Holds what is derived for one entity."""

    members: list[int] = []
    """Of its asset, the representative first. Empty if it is alone."""
    terms: dict[str, list[str]] = {}
    """Those that it is posted under with the origin `SHARED`, by kind."""

    @property
    def posted(self) -> frozenset[Term]:
        return frozenset((k, value, SHARED) for k, values in self.terms.items() for value in values)


class _Members(msgspec.Struct):
    members: list[int] = []


_decode_membership = msgspec.json.Decoder(Membership).decode
_decode_members = msgspec.json.Decoder(_Members).decode


def load_members(connection: Connection, ids: Iterable[int]) -> dict[int, list[int]]:
    """Return the members of each entity's asset, for those that are not alone in theirs."""
    stored = load_derived(connection, ASSET, ids).items()
    return {id: members for id, text in stored if (members := _decode_members(text).members)}


def update_assets(derivation: Derivation) -> None:
    """Bring the assets into line with the entities that have changed."""
    connection, changed = derivation.connection, derivation.changed
    if nodes := ids_of(connection, "platform", "dbt", said=True):
        nodes &= ids_of(connection, "type", "dataset")
    touched = changed.among(*changed.aspects) & (nodes | ids_of(connection, STATE, HAS_SIBLING))
    touched |= changed.among(SIBLINGS) | changed.unlinked.get(SIBLINGS, BitMap())
    # A node that has gone has left its platform's set, but its place is still posted.
    if gone := changed.among(KEY) - ids_of(connection, STATE, LIVE):
        touched.update(load_derived(connection, ASSET, gone))
    if not touched:
        return
    siblings = load_siblings(connection, touched)
    rows = by_id(connection, touched | BitMap(siblings))
    live = {id: row for id, row in rows.items() if _is_live_dataset(row)}
    groups = [*grouped(live.values(), siblings), *([rows[id]] for id in rows.keys() - live.keys())]
    terms_of = _SaidTerms(derivation.bodies)
    for some in chunks(groups, _ASSETS_AT_ONCE):
        derivation.bodies.fetch(d for group in some for r in group[1:] for d in r.digests.values())
        states = {}
        for group in some:
            ids = [row.id for row in group] if len(group) > 1 else []
            for id, terms in _derived_terms(group, terms_of):
                if id in siblings:
                    terms.add((STATE, HAS_SIBLING))
                states[id] = Membership(ids, _by_kind(terms))
        _save(derivation, states)
        _settle_kinds(derivation, some)


def _settle_kinds(derivation: Derivation, groups: Iterable[list[Current]]) -> None:
    """Call a table a view if its dbt node is built as one, and no source says what it is."""
    changes = []
    for row, members in ((row, group) for group in groups for row in group):
        if not row.exists or SUBTYPES in row.digests or is_dbt_node(row.urn):
            continue
        digests = (n.digests.get("datasetProperties") for n in members if is_dbt_node(n.urn))
        bodies = map(derivation.bodies.get, filter(None, digests))
        built = (how for body in bodies for how in values_at(body, _MATERIALIZATION))
        kind = kind_in_words(row.urn, next(filter(None, map(_BUILT_AS.get, built)), None))
        if kind != row.kind:
            derivation.postings.move(row.id, kind_terms(row.kind), kind_terms(kind))
            changes.append((kind, row.id))
    update_rows(derivation.connection, entity, "kind", changes)


def _is_live_dataset(row: Current) -> bool:
    return row.exists and not row.removed and entity_type_of(row.urn) == "dataset"


def _derived_terms(
    group: list[Current], terms_of: Callable[[Current], set[_Pair]]
) -> Iterator[tuple[int, set[_Pair]]]:
    """Yield each member's id, with the terms that it has on account of the group."""
    first, *others = group
    shared = set[_Pair]().union(*map(terms_of, others))
    if others or (is_dbt_node(first.urn) and _is_live_dataset(first)):
        shared.update(
            (PLACE, place_by_name(row)) for row in group if "container" not in row.digests
        )
    yield first.id, shared
    yield from ((row.id, {(STATE, REPRESENTED)}) for row in others)


def place_by_name(row: Current) -> str:
    """Return a dataset's platform and the folders in its dotted name, as a path."""
    steps = [platform_of(row.urn) or "", *split_name(row.urn, row.label or "")[0].split(".")]
    return storable("".join(f"{step.replace('/', '%2F')}/" for step in steps if step))


def _by_kind(terms: Iterable[_Pair]) -> dict[str, list[str]]:
    values = defaultdict(list)
    for kind, value in sorted(terms):
        values[kind].append(value)
    return values


class _SaidTerms:
    """Gives the terms that a member has by itself and shares with its asset."""

    def __init__(self, bodies: Bodies) -> None:
        self._bodies, self._types = bodies, bodies.types
        self._of_aspect = lru_cache(maxsize=256)(self._read)

    def __call__(self, row: Current) -> set[_Pair]:
        digests, body = row.digests, self._bodies.get
        title = self._types.title_of(digests, lambda name: body(digests[name]))
        terms = {*key_entries(row.urn, title, False, self._types).terms}
        if _NOTES in digests and _SCHEMA in digests:
            notes = notes_on_present_columns(body(digests.pop(_NOTES)), body(digests[_SCHEMA]))
            terms |= aspect_entries(self._types.aspects[_NOTES], notes).terms
        # Lineage has no terms, and is the largest part of a node.
        for name in digests.keys() & self._types.aspects.keys() - {"upstreamLineage"}:
            terms |= self._of_aspect(name, digests[name])
        terms.add((KIND, stated_kind(row.urn, digests, body), KEY))
        return {(kind, value) for kind, value, _ in terms if kind != PARTITION} - _UNSHARED

    def _read(self, name: str, digest: str) -> frozenset[Term]:
        return aspect_entries(self._types.aspects[name], self._bodies.get(digest)).terms


def _save(derivation: Derivation, states: Mapping[int, Membership]) -> None:
    stored, texts = load_derived(derivation.connection, ASSET, states), {}
    for id, state in states.items():
        text = canonical(state).decode() if state.members or state.terms else None
        if text != stored.get(id):
            before = _decode_membership(stored.get(id, "{}"))
            derivation.postings.move(id, before.posted, state.posted)
            texts[id] = text
    save_derived(derivation.connection, ASSET, texts)
