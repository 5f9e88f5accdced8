"""Makes one problem of all the breaking changes that a run has published."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, Row, func, select

from ingest.catalog.index.current import by_urn, decode_digests
from ingest.catalog.index.entries import PARTITION, short_name, storable
from ingest.catalog.index.postings import sets_of
from ingest.catalog.problems.problem import Problem
from ingest.catalog.problems.reach import Reach
from ingest.catalog.read.impact import Breakage, breakage_text, column_breakages, usage_text
from ingest.catalog.read.past_index import PastIndex
from ingest.catalog.read.recent_use import recent_use
from ingest.catalog.replay.diff import Event, events_between
from ingest.catalog.replay.facts import Facts, facts_in
from ingest.catalog.replay.rename_diff import SCHEMA, Renames
from ingest.catalog.store.bodies import Bodies
from ingest.catalog.store.bulk import chunks, fetch_among
from ingest.catalog.store.model_store import types_of
from ingest.catalog.store.renamed import moves_at
from ingest.catalog.store.runs import baseline_of, iso_time, seqs_of
from ingest.catalog.store.tables import switch
from ingest.model.links import Column
from ingest.model.urn import entity_type_of

KINDS = ("run", "push")
"""The runs whose changes count. A person who deletes a table has seen what that hits."""
MAX_NAMED = 20
MAX_COLUMNS = 2000
"""Past this many changed columns, a run's further schemas are not compared."""

_MAX_USAGE = 50
_REPLACED = """
    SELECT v.seq, v.urn, old.aspects, v.aspects, v.removed FROM version v
    JOIN version old ON old.urn = v.urn
        AND old.seq = (SELECT max(seq) FROM version WHERE urn = v.urn AND seq < v.seq)
    WHERE NOT old.removed AND old.aspects <> '{}' AND v.seq
"""


def broken_at(connection: Connection, seqs: Sequence[int]) -> dict[int, list[Breakage]]:
    """Return the breaking changes of those runs at these places that have any."""
    types, start = types_of(connection), baseline_of(connection).seq
    removed: dict[int, list[str]] = {}
    reshaped: dict[int, list[tuple[str, str, str | None]]] = {}
    rows = fetch_among(connection, _REPLACED, (seq for seq in seqs if seq > start))
    for seq, urn, earlier, text, is_removed in sorted(rows):
        before, after = decode_digests(earlier), decode_digests(text)
        if is_removed or not after:
            if types.entity(entity_type_of(urn)).asset:
                removed.setdefault(seq, []).append(urn)
        elif SCHEMA in before and before[SCHEMA] != after.get(SCHEMA):
            reshaped.setdefault(seq, []).append((urn, before[SCHEMA], after.get(SCHEMA)))
    found = {}
    for seq in sorted({*removed, *reshaped}):
        broken = [*_removals(connection, removed.get(seq, []))]
        if broken := broken + _of_columns(connection, reshaped.get(seq, [])):
            found[seq] = _with_new_names(broken, Renames(moves_at(connection, [seq])))
    return found


def _removals(connection: Connection, urns: list[str]) -> Iterator[Breakage]:
    names = {urn: storable(short_name(urn).lower()) for urn in urns}
    # A table that has become a partition of another is still there.
    folded = sets_of(connection, PARTITION, {*names.values()})
    return (Breakage(urn=urn, change="removed") for urn in urns if names[urn] not in folded)


def _of_columns(
    connection: Connection, schemas: list[tuple[str, str, str | None]]
) -> list[Breakage]:
    bodies, found = Bodies(connection), list[Breakage]()
    for some in chunks(schemas):
        bodies.fetch(digest for _, *digests in some for digest in digests if digest)
        for urn, before, after in some:
            found += _between(bodies, urn, before, after)
            if len(found) >= MAX_COLUMNS:
                return found
    return found


def _between(bodies: Bodies, urn: str, before: str, after: str | None) -> list[Breakage]:
    """Return what breaks between two schemas, given by their digests."""
    old, new = _columns(bodies, urn, before), _columns(bodies, urn, after)
    events: list[Event] = [*events_between(urn, SCHEMA, old, new)]
    return column_breakages(urn, events, lambda: {fact.column for fact in old})


def _columns(bodies: Bodies, urn: str, digest: str | None) -> Facts:
    fields = bodies.get(digest).get("fields", []) if digest else []
    typed = [{k: f[k] for k in ("fieldPath", "nativeDataType", "type") if k in f} for f in fields]
    facts = facts_in(bodies.types.aspect(SCHEMA), {"fields": typed}, urn)
    return {fact: value for fact, value in facts.items() if fact.kind == "column"}


def _with_new_names(broken: list[Breakage], renames: Renames) -> list[Breakage]:
    for each in broken if renames else ():
        place = Column(each.urn, each.column or "")
        if (new := renames.follow(place)) != place:
            each.renamed_to = new.name or new.urn
    return broken


def still_broken(connection: Connection, broken: list[Breakage]) -> list[Breakage]:
    """Leave out the changes that a later run has taken back."""
    rows, bodies, left = by_urn(connection, {b.urn for b in broken}), Bodies(connection), []
    for each in broken:
        row = rows.get(each.urn)
        if row and row.exists and not row.removed:
            if each.change == "removed":
                continue
            now = {
                f.column: v for f, v in _columns(bodies, row.urn, row.digests.get(SCHEMA)).items()
            }
            is_back = each.column in now if each.column else bool(now)
            if is_back and (
                each.change != "column retyped" or now[each.column or ""] == each.before
            ):
                continue
        left.append(each)
    return left


def is_first_to_break(connection: Connection, row: Row[Any]) -> bool:
    """Return whether no earlier request of the same push has broken anything."""
    earlier = [seq for seq in seqs_of(connection, row.id) if seq < row.seq] if row.continues else []
    return not any(broken_at(connection, some) for some in chunks(reversed(earlier), 50))


def breaking_problem(
    connection: Connection, row: Row[Any], broken: list[Breakage], as_of: int
) -> Problem:
    """Return the problem of a run's breaking changes, by the lineage as it was before `row`.

    Its id is the one that it had after the run at `as_of`, since a restore gives it another.
    """
    restores = select(func.max(switch.c.seq)).filter_by(target=row.seq, live=True)
    restored = connection.scalar(restores.where(switch.c.seq <= as_of))
    reach = Reach(PastIndex(connection, row.seq - 1))
    texts = [breakage_text(each, reach.types) for each in broken[:MAX_NAMED]]
    is_cut = sum(each.change != "removed" for each in broken) >= MAX_COLUMNS
    count = f"{len(broken):,}{' or more' * is_cut} breaking changes"
    problem = Problem(
        id=f"breaking:{row.id}{f':{restored}' if restored else ''}",
        kind="breaking change",
        title=texts[0] if len(broken) == 1 else f"The pipeline {row.writer} published {count}",
        details=texts if len(broken) > 1 else [],
        since=iso_time(row.ended_at),
        urn=broken[0].urn if len({each.urn for each in broken}) == 1 else None,
        pipeline=row.writer,
        run_id=row.id,
    )
    if len(broken) > MAX_NAMED:
        problem.details.append(f"... and {len(broken) - MAX_NAMED:,} more")
    _add_hits(reach, problem, broken)
    return problem


def _add_hits(reach: Reach, problem: Problem, broken: list[Breakage]) -> None:
    walker, removed = reach.walker, {each.urn for each in broken if each.change == "removed"}
    walker.learn(each.urn for each in broken)
    # A table stays when dbt stops naming it, and those that read it directly are not hit.
    for urn in [each.urn for each in broken if not each.column]:
        if walker.only_names_its_table(urn):
            walker.set_apart(urn)
    origins = [Column(each.urn, each.column or "") for each in broken]
    reach.add_hits(problem, origins, spared=removed)
    places = (Column(urn, o.name) for o in origins[:_MAX_USAGE] for urn in walker.members(o.urn))
    if usage := recent_use(reach.index.connection, places, walker.rows):
        problem.details.append(f"Recently read by {usage_text(usage, reach.types)}.")
    elif not problem.hit_count:
        problem.severity = "warning"
