"""Derives each table's joins from the keys, tests, definitions and queries that state them.

An entity that states joins has a row of them, so that exactly those can be taken back. Each table
has a row of its joins, with who states them. Whether a table and its columns are still there, and
which asset it is part of, is left to the reader.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import msgspec
from pyroaring import BitMap
from sqlalchemy import Connection

from ingest.catalog.index.current import Current, by_id, by_urn
from ingest.catalog.index.derived import Derivation, load_derived, save_derived
from ingest.catalog.index.entries import Term, storable
from ingest.catalog.index.postings import ids_of, union
from ingest.catalog.store.bodies import Bodies, canonical
from ingest.catalog.store.bulk import chunks
from ingest.model import Json
from ingest.model.joins import ASPECTS_WITH_JOINS, TableJoin, stated_joins
from ingest.model.links import Column, column_of
from ingest.model.registry import values_at
from ingest.model.urn import platform_of

JOINS, STATED = "joins", "stated joins"
"""The kinds of the derived rows: of a table, and of an entity that states joins."""
MAY_STATE_JOINS = "~joins"
"""Counts as a changed aspect of an entity whose joins may have changed."""
EVIDENCE = ("foreign key", "dbt test", "explore", "view", "model", "job", "query")
FOREIGN_KEY, TEST, EXPLORE, VIEW, MODEL, JOB, QUERY = EVIDENCE
LOGGED_WRITE = "logged write"
"""Evidence from an edge that a log gave, which repeats that of the query if that is kept."""

_SCHEMA, _ASSERTION = "schemaMetadata", "assertionInfo"
JOIN_ASPECTS = frozenset([_SCHEMA, _ASSERTION, *ASPECTS_WITH_JOINS])
_TEST_KIND = "~relationship test"
Keys = tuple[tuple[str, str], ...]


class Joined(NamedTuple):
    """Holds one join of a table."""

    partner: int
    keys: Keys
    stated_by: dict[str, list[int]]
    """The ids of the entities that state it, by the kind of evidence."""


class _Stated(msgspec.Struct, omit_defaults=True):
    joins: list[tuple[int, int, Keys, str]] = []
    """Each has two tables' ids, their keys and the kind of evidence."""
    test: str = ""
    """The relationship test of which it is one end."""

    @property
    def terms(self) -> frozenset[Term]:
        return frozenset([(_TEST_KIND, self.test, MAY_STATE_JOINS)] if self.test else [])


class _End(NamedTuple):
    """Holds one end of a relationship test. dbt's source has an assertion for each table."""

    test: str
    column: Column
    own_target: str
    """The column that it refers to, if that is in the same table."""


decode_joined = msgspec.json.Decoder(list[Joined]).decode
_decode_stated = msgspec.json.Decoder(_Stated).decode


def may_state_joins(aspect: str, body: Any) -> bool:
    """Return whether the body of one of `JOIN_ASPECTS` bears on any join."""
    if aspect == _SCHEMA:
        return bool(body.get("foreignKeys"))
    if aspect == _ASSERTION:
        return _end_of(body) is not None
    return any(stated_joins(aspect, body))


def update_joins(derivation: Derivation) -> None:
    """Bring the tables' joins into line with the entities that have changed."""
    connection, bodies = derivation.connection, derivation.bodies
    if not (touched := derivation.changed.among(MAY_STATE_JOINS)):
        return
    changes, tests = _Changes(connection), set[str]()
    for ids in chunks(touched):
        rows = [*by_id(connection, ids).values()]
        bodies.fetch(d for row in rows for n, d in row.digests.items() if n in JOIN_ASPECTS)
        ends = {row.id: end.test for row in rows if (end := _test_end(row, bodies))}
        joins = {row.id: [*_own_joins(row, bodies)] for row in rows}
        for id, (before, after) in changes.restate(joins, ends).items():
            derivation.postings.move(id, before.terms, after.terms)
            tests.update(filter(None, (before.test, after.test)))
    derivation.postings.flush()
    for some in chunks(sorted(tests)):
        members = {test: ids_of(connection, _TEST_KIND, test) for test in some}
        assertions = by_id(connection, union(members.values()))
        joins = {id: [] for id in assertions}
        for group in filter(None, members.values()):
            joins[group.min()] = [*_tested(_test_end(assertions[id], bodies) for id in group)]
        changes.restate(joins, {id: test for test in some for id in members[test]})
    changes.save()


class _Changes:
    """Stores what entities state now, and gathers what that changes for each table."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._steps: dict[int, list[tuple[int, Keys, str, int, bool]]] = defaultdict(list)

    def restate(
        self, joins: Mapping[int, list[tuple[TableJoin, str]]], tests: Mapping[int, str]
    ) -> dict[int, tuple[_Stated, _Stated]]:
        """Replace these entities' joins and tests. Return each one's state before and after."""
        urns = {urn for found in joins.values() for join, _ in found for urn in join[:2]}
        ids = {urn: row.id for urn, row in by_urn(self._connection, urns).items()}
        stored, states, texts = load_derived(self._connection, STATED, joins), {}, {}
        for id, found in joins.items():
            known = (each for each in found if each[0].left in ids and each[0].right in ids)
            new = {(ids[join.left], ids[join.right], join.keys, kind) for join, kind in known}
            before = _decode_stated(stored.get(id, "{}"))
            after = _Stated(sorted(new), tests.get(id, ""))
            states[id] = before, after
            if before != after:
                texts[id] = canonical(after).decode() if after != _Stated() else None
            for each in new.symmetric_difference(before.joins):
                left, right, keys, kind = each
                self._steps[left].append((right, keys, kind, id, each in new))
                if left != right:
                    self._steps[right].append((left, mirrored(keys), kind, id, each in new))
        save_derived(self._connection, STATED, texts)
        return states

    def save(self) -> None:
        for tables in chunks(self._steps):
            stored = load_derived(self._connection, JOINS, tables)
            texts = {id: self._applied(id, stored.get(id, "[]")) for id in tables}
            save_derived(self._connection, JOINS, texts)

    def _applied(self, table: int, text: str) -> str | None:
        stating: dict[tuple[int, Keys], dict[str, BitMap]]
        stating = defaultdict(lambda: defaultdict(BitMap))
        for partner, keys, stated_by in decode_joined(text):
            stating[partner, keys].update({kind: BitMap(ids) for kind, ids in stated_by.items()})
        for partner, keys, kind, id, is_stated in self._steps[table]:
            ids = stating[partner, keys][kind]
            (ids.add if is_stated else ids.discard)(id)
        joins = [
            Joined(*join, left)
            for join in sorted(stating)
            if (left := {kind: [*ids] for kind, ids in stating[join].items() if ids})
        ]
        return canonical(joins).decode() if joins else None


def mirrored(keys: Keys) -> Keys:
    """Return a join's keys as its other table sees them."""
    return (*sorted((theirs, own) for own, theirs in keys),)


def _own_joins(row: Current, bodies: Bodies) -> Iterator[tuple[TableJoin, str]]:
    """Yield the joins that an entity states by itself, each with the kind of evidence."""
    digests = {} if row.removed else row.digests
    if _SCHEMA in digests:
        for key in bodies.get(digests[_SCHEMA]).get("foreignKeys", ()):
            own, theirs = (
                [column_of(urn).name for urn in key.get(side, ())]
                for side in ("sourceFields", "foreignFields")
            )
            if own and len(own) == len(theirs) and all(own + theirs):
                pairs = zip(own, theirs, strict=True)
                yield TableJoin.of(row.urn, key["foreignDataset"], pairs), FOREIGN_KEY
    for name in digests.keys() & ASPECTS_WITH_JOINS:
        for join, edge in stated_joins(name, bodies.get(digests[name])):
            yield TableJoin.of(*join), _evidence(row, name, edge, bodies)


def _evidence(row: Current, aspect: str, edge: Json, bodies: Bodies) -> str:
    if aspect != "upstreamLineage":
        return QUERY if aspect == "queryProperties" else JOB
    if platform_of(row.urn) == "dbt":
        return MODEL
    if edge.get("type") != "VIEW":
        return LOGGED_WRITE if "query" in edge else JOB
    subtypes = bodies.get(digest) if (digest := row.digests.get("subTypes")) else {}
    return EXPLORE if "Explore" in subtypes.get("typeNames", ()) else VIEW


def _test_end(row: Current, bodies: Bodies) -> _End | None:
    digest = None if row.removed else row.digests.get(_ASSERTION)
    end = _end_of(bodies.get(digest)) if digest else None
    if not end:
        return None
    # Projects and environments may have tests of one name.
    instance = row.digests.get("dataPlatformInstance", "")
    return end._replace(test=storable(f"{instance} {end.column.urn.rpartition(',')[2]} {end.test}"))


def _end_of(info: Json) -> _End | None:
    test = info.get("customAssertion") or info.get("datasetAssertion") or {}
    arguments, facts = test.get("nativeParameters"), info.get("customProperties") or {}
    if not isinstance(arguments, dict) or not {"to", "field"} <= arguments.keys():
        return None
    fields = [*values_at(test, "field"), *values_at(test, "fields")]
    if not fields or "dbt_unique_id" not in facts or facts.get("enabled") == "false":
        return None
    to, model = (_unquoted(arguments.get(name, "")) for name in ("to", "model"))
    own_target = _unquoted(arguments["field"]) if to and to in model else ""
    return _End(facts["dbt_unique_id"], column_of(str(fields[0])), own_target)


def _unquoted(argument: object) -> str:
    return "".join(each for each in str(argument) if each not in "'\"`").replace(", ", ",").strip()


def _tested(ends: Iterable[_End | None]) -> Iterator[tuple[TableJoin, str]]:
    """Yield the join that a relationship test stands for, if both of its ends are there."""
    match [*filter(None, ends)]:
        case [one, other]:
            keys = [(one.column.name, other.column.name)]
            yield TableJoin.of(one.column.urn, other.column.urn, keys), TEST
        case [only] if only.own_target:
            table, name = only.column
            yield TableJoin.of(table, table, [(name, only.own_target)]), TEST
