"""Makes one problem of all the breaking changes that a run has published."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, Row, func, select

from ingest.catalog.index.current import decode_digests
from ingest.catalog.index.entries import PARTITION, short_name, storable
from ingest.catalog.index.postings import sets_of
from ingest.catalog.problems.problem import Problem
from ingest.catalog.problems.reach import Reach
from ingest.catalog.read.impact import Breakage, breakage_text, column_breakages, usage_text
from ingest.catalog.read.past_index import PastIndex
from ingest.catalog.read.recent_use import recent_use
from ingest.catalog.read.renamed_in_run import states_at
from ingest.catalog.replay.diff import Event, Snapshot, events_between
from ingest.catalog.replay.facts import Facts, facts_in
from ingest.catalog.replay.rename_diff import SCHEMA, Renames
from ingest.catalog.store.bodies import Bodies
from ingest.catalog.store.bulk import chunks, fetch_among
from ingest.catalog.store.model_store import types_of
from ingest.catalog.store.renamed import moves_at
from ingest.catalog.store.runs import baseline_of, iso_time, seqs_of
from ingest.catalog.store.tables import run, switch, version
from ingest.io.times import DAY
from ingest.model.links import Column
from ingest.model.urn import entity_type_of

KINDS = ("run", "push")
"""The runs whose changes count. A person who deletes a table has seen what that hits."""
MAX_NAMED = 20
MAX_COLUMNS = 2000
"""Past this many changed columns, a run's further schemas are not compared."""

_MAX_USAGE = 50
_MENDED_WITHIN = 30 * DAY
_CHANGED = """
    SELECT v.seq, v.urn, old.aspects, v.aspects, v.removed, old.removed FROM version v
    JOIN version old ON old.urn = v.urn
        AND old.seq = (SELECT max(seq) FROM version WHERE urn = v.urn AND seq < v.seq)
    WHERE v.seq
"""


def broken_at(connection: Connection, seqs: Sequence[int]) -> dict[int, list[Breakage]]:
    """Return the breaking changes of those runs at these places that have any."""
    types, start = types_of(connection), baseline_of(connection).seq
    removed: dict[int, list[str]] = {}
    reshaped: dict[int, list[tuple[str, str, str | None]]] = {}
    rows = fetch_among(connection, _CHANGED, (seq for seq in seqs if seq > start))
    for seq, urn, earlier, text, is_removed, was_removed in sorted(rows):
        before, after = decode_digests(earlier), decode_digests(text)
        if was_removed or not before:
            continue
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


def broken_by(connection: Connection, run_id: str) -> list[Breakage]:
    """Return the breaking changes of a run, or of all the requests of a push."""
    found = (broken_at(connection, seqs) for seqs in chunks(seqs_of(connection, run_id)))
    return [each for some in found for broken in some.values() for each in broken]


def still_broken(connection: Connection, broken: list[Breakage], seq: int) -> list[Breakage]:
    """Leave out the changes that had been taken back after the run at `seq`."""
    bodies, states, left = Bodies(connection), dict[str, Snapshot](), []
    for urns in chunks({each.urn for each in broken}):
        states |= states_at(connection, urns, seq)
    present = {urn: s.aspects for urn, s in states.items() if s.aspects and not s.removed}
    bodies.fetch(aspects[SCHEMA] for aspects in present.values() if SCHEMA in aspects)
    columns = {
        urn: {f.column: v for f, v in _columns(bodies, urn, aspects.get(SCHEMA)).items()}
        for urn, aspects in present.items()
    }
    for each in broken:
        now = columns.get(each.urn, {})
        if each.change == "removed":
            is_back = each.urn in present
        elif each.change == "column retyped":
            is_back = each.column in now and now[each.column or ""] == each.before
        else:
            is_back = each.column in now if each.column else bool(now)
        if not is_back:
            left.append(each)
    return left


def not_broken_again(broken: list[Breakage], seen: set[tuple[str, str | None]]) -> list[Breakage]:
    """Leave out the tables and columns that newer runs have broken, and add these to `seen`."""
    own = [each for each in broken if (each.urn, each.column) not in seen]
    seen.update((each.urn, each.column) for each in broken)
    return own


def mended_by(connection: Connection, row: Row[Any]) -> Iterator[tuple[Row[Any], list[Breakage]]]:
    """Yield the recent runs of whose breaking changes this one has taken back the last."""
    changed = []
    for _, urn, earlier, text, is_removed, was_removed in fetch_among(
        connection, _CHANGED, [row.seq]
    ):
        before, after = decode_digests(earlier), decode_digests(text)
        if not is_removed and (
            was_removed or not before or before.get(SCHEMA) != after.get(SCHEMA)
        ):
            changed.append(urn)
    recent = run.c.seq < row.seq, run.c.ended_at >= row.ended_at - _MENDED_WITHIN
    suspects = select(run.c.seq, run.c.id).join(version, version.c.seq == run.c.seq)
    suspects = suspects.where(*recent, run.c.kind.in_(KINDS)).distinct()
    ids = {
        seq: id
        for urns in chunks(changed)
        for seq, id in connection.execute(suspects.where(version.c.urn.in_(urns)))
    }
    seen = set[tuple[str, str | None]]()
    for id in dict.fromkeys(ids[seq] for seq in sorted(ids, reverse=True)):
        broken = broken_by(connection, id)
        was_broken = still_broken(connection, not_broken_again(broken, seen), row.seq - 1)
        if was_broken and not still_broken(connection, was_broken, row.seq):
            yield first_to_break(connection, id), broken


def first_to_break(connection: Connection, run_id: str) -> Row[Any]:
    """Return a run that has broken something, or the first request of a push that has."""
    found = (broken_at(connection, seqs) for seqs in chunks(seqs_of(connection, run_id)))
    return connection.execute(select(run).filter_by(seq=min(next(filter(None, found))))).one()


def touched_by(connection: Connection, run_id: str) -> list[str]:
    """Return the entities that a run's breaking changes are made to, and all that they hit."""
    if not (broken := broken_by(connection, run_id)):
        return []
    reach = Reach(PastIndex(connection, first_to_break(connection, run_id).seq - 1))
    unused = Problem(id="", kind="breaking change", title="", since="")
    return [*(each.urn for each in broken), *_add_hits(reach, unused, broken)]


def is_first_to_break(connection: Connection, row: Row[Any]) -> bool:
    """Return whether no earlier request of the same push has broken anything."""
    earlier = [seq for seq in seqs_of(connection, row.id) if seq < row.seq] if row.continues else []
    return not any(broken_at(connection, some) for some in chunks(reversed(earlier), 50))


def breaking_problem(
    connection: Connection,
    row: Row[Any],
    broken: list[Breakage],
    as_of: int,
    most_followed: int | None = None,
) -> Problem:
    """Return the problem of a run's breaking changes, by the lineage as it was before `row`.

    Its id is the one that it had after the run at `as_of`, since a restore gives it another.
    """
    restores = select(func.max(switch.c.seq)).filter_by(target=row.seq, live=True)
    restored = connection.scalar(restores.where(switch.c.seq <= as_of))
    reach = Reach(PastIndex(connection, row.seq - 1), most_followed)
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


def _add_hits(reach: Reach, problem: Problem, broken: list[Breakage]) -> list[str]:
    walker, removed = reach.walker, {each.urn for each in broken if each.change == "removed"}
    walker.learn(each.urn for each in broken)
    # A table stays when dbt stops naming it, and those that read it directly are not hit.
    for urn in [each.urn for each in broken if not each.column]:
        if walker.only_names_its_table(urn):
            walker.set_apart(urn)
    origins = [Column(each.urn, each.column or "") for each in broken]
    hit = reach.add_hits(problem, origins, spared=removed)
    places = (Column(urn, o.name) for o in origins[:_MAX_USAGE] for urn in walker.members(o.urn))
    if usage := recent_use(reach.index.connection, places, walker.rows):
        problem.details.append(f"Recently read by {usage_text(usage, reach.types)}.")
    elif not (problem.hit_count or problem.more_hits):
        problem.severity = "warning"
    return hit
