"""Retention, and really erasing what was hard-deleted: the one step that cannot be undone."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Any

import msgspec
from pyroaring import BitMap
from sqlalchemy import Column, Connection, delete, func, select, union, update

from ingest.api.errors import ConfigError
from ingest.catalog.access.activity import forget_views
from ingest.catalog.curate.manual_run import ManualRun
from ingest.catalog.curate.prune_moves import MovePruner
from ingest.catalog.feed.pruning import FeedPruner
from ingest.catalog.index.current import decode_digests
from ingest.catalog.read.timeline import number_at
from ingest.catalog.replay.deleted import named_since_delete, without_references
from ingest.catalog.replay.history import Past
from ingest.catalog.replay.pruning import (
    after_hard_delete,
    compacted,
    from_run,
    is_dead,
    lasting_state,
    scrubbed,
)
from ingest.catalog.replay.statement import Deletion, LiveRuns, Span, decode_statement
from ingest.catalog.store import runs, tables
from ingest.catalog.store.bodies import Bodies, canonical
from ingest.catalog.store.bulk import chunks, delete_rows, insert_rows, update_rows
from ingest.catalog.store.live import SWITCH_KINDS, Timeline
from ingest.catalog.store.past import load_deletions, load_pasts
from ingest.catalog.store.series import follow_point
from ingest.catalog.store.succession import of_pipeline
from ingest.catalog.store.tables import edge, entity, listing, point, run, statement, version
from ingest.catalog.write import uploads
from ingest.catalog.write.apply import REFOLD_CHUNK
from ingest.catalog.write.refold import load_purges, with_hidden_references
from ingest.io.scratch import scratch_database

_SCHEMA = "CREATE TABLE stored (digest TEXT PRIMARY KEY) WITHOUT ROWID"


class Pruned(msgspec.Struct):
    """Counts what a prune has removed."""

    runs: int = 0
    """Those that can no longer be rolled back or restored."""
    versions: int = 0
    series_values: int = 0
    erased: int = 0
    """Hard-deleted entities."""
    run_id: str | None = None
    readers: list[str] = []
    """The named readers of the change feed that have not read all that it erases."""


def prune(connection: Connection, person: str, history: int | None, series: int | None) -> Pruned:
    """Remove the history from before `history`, and time-series values from before `series`."""
    if max(history or 0, series or 0) > runs.now():
        raise ConfigError("A time to prune up to cannot be in the future.")
    return _Pruner(connection, person, history, series).carry_out()


class _Pruner:
    """Carries out one prune."""

    def __init__(
        self, connection: Connection, person: str, history: int | None, series: int | None
    ) -> None:
        self._connection, self._series = connection, series
        self._act = ManualRun(connection, person, "prune")
        self._bodies = Bodies(connection)
        self._timeline, self._purges = Timeline(connection), load_purges(connection)
        self._baseline = runs.baseline_of(connection)
        if history is not None and history > self._baseline.time:
            self._baseline = runs.Baseline(runs.seq_at(connection, history), history)
        self._all_runs = _all_runs(connection)
        """As if none were rolled back, since a restore may bring any of them back."""
        self._then = {writer: self._runs_at_baseline(writer) for writer in self._all_runs}
        switches = select(tables.switch.c.target, tables.switch.c.seq).order_by("seq")
        self._last_switched: dict[int, int] = {
            r.target: r.seq for r in connection.execute(switches)
        }
        self._still_named: set[str] = set()
        self._result = Pruned()
        self._all_gone = {*self._purges}
        self._feed = FeedPruner(connection, self._baseline, self._all_gone)
        self._moved = MovePruner(
            connection, self._bodies, self._purges, self._baseline.seq, self._then, self._all_runs
        )

    def carry_out(self) -> Pruned:
        connection, result = self._connection, self._result
        everything = union(*(select(table.c.urn) for table in (statement, version, point)))
        rewritten, thinned = {*with_hidden_references(connection)}, list[str]()
        for urns in chunks(connection.scalars(everything).all(), REFOLD_CHUNK):
            pasts = load_pasts(connection, urns)
            still_named = {
                urn: self._prune_statements(urn, past, rewritten) for urn, past in pasts.items()
            }
            self._prune_versions(pasts, still_named)
            thinned += self._prune_points(urns)
        erased = self._all_gone - self._still_named
        unmoved, still_moved = self._moved.forget(erased - self._moved.in_use)
        final = self._forget_deletes(erased, still_moved)
        self._act.apply(sorted(rewritten | unmoved), thinned, alters=0)
        self._seal_runs(final)
        result.erased = len(erased)
        scrub_reports(connection, self._all_gone)
        summary = f"Prune of {result.runs:,} runs and {result.erased:,} hard-deleted entities"
        result.run_id = self._act.record(summary, sealed=True).run_id
        result.readers = self._feed.finish()
        ended = tables.upload.c.result.is_not(None)
        uploads.discard(connection, ended | (tables.upload.c.expires_at < runs.now()))
        drop_unused(connection)
        return result

    def _runs_at_baseline(self, writer: str) -> LiveRuns:
        """Return the writer's live runs up to the baseline, which can no longer change."""
        later = self._timeline[writer].all - BitMap(range(self._baseline.seq + 1))
        return self._timeline.switched(writer, later, live=False)

    def _final(self, deletions: Sequence[Deletion]) -> list[Deletion]:
        return [d for d in deletions if d.kind != "soft" and d.seq in self._timeline[d.writer].all]

    def _hard_delete(self, deletions: Sequence[Deletion]) -> int:
        return max((d.seq for d in self._final(deletions) if d.kind == "hard"), default=0)

    def _prune_statements(self, urn: str, past: Past, rewritten: set[str]) -> set[str]:
        """Erase and compact an entity's statements. Return the hard-deleted ones still named."""
        bodies, moved = self._bodies, self._moved
        if is_moved := moved.concern(urn, past):
            still_named, spans = moved.still_named(urn), moved.erased(urn, past)
        else:
            still_named, spans = self._erased(past)
        self._still_named |= still_named
        if spans != past.spans:
            rewritten.add(urn)
        if self._baseline.seq:
            own = partial(lasting_state, urn, runs=self._then, bodies=bodies, purges=self._purges)
            lasting = moved.lasting(urn, past) if is_moved else own
            spans = compacted(past._replace(spans=spans), self._baseline.seq, self._then, lasting)
        if spans != past.spans:
            old, new = _rows(urn, past.spans), _rows(urn, spans)
            delete_rows(self._connection, statement, [row[:3] for row in old - new])
            insert_rows(self._connection, statement, new - old)
        bodies.keep(d for own in spans.values() for span in own for d in span.statement.digests())
        bodies.release()
        return still_named

    def _erased(self, past: Past) -> tuple[set[str], dict[str, list[Span]]]:
        """Return the hard-deleted entities that one still names, and its spans without the rest."""
        bodies, purges, spans = self._bodies, self._purges, dict(past.spans)
        if seq := self._hard_delete(past.deletions):
            spans = after_hard_delete(past, seq, self._all_runs)
        if not purges:
            return set(), spans
        still_named = named_since_delete(spans, self._all_runs, purges, bodies)
        gone = self._all_gone - still_named if still_named else self._all_gone
        return still_named, {
            writer: [s._replace(statement=scrubbed(s.statement, gone, bodies)) for s in own]
            for writer, own in spans.items()
        }

    def _prune_versions(self, pasts: dict[str, Past], still_named: dict[str, set[str]]) -> None:
        baseline = self._baseline.seq
        rows: dict[str, list[Any]] = defaultdict(list)
        query = select(version).where(version.c.urn.in_(pasts)).order_by(*version.primary_key)
        for row in self._connection.execute(query):
            rows[row.urn].append(row)
        for urn, stored in rows.items():
            erased_to = self._hard_delete(pasts[urn].deletions)
            if urn in self._purges:
                # While its delete was rolled back, it had versions again.
                erased_to = self._last_switched.get(erased_to, erased_to)
            kept = [row for row in stored if row.seq > erased_to]
            # An annotation may have been all that the entity had, before and after.
            kept = kept or [row for row in stored[-1:] if row.aspects != "{}"]
            # Of an old name of what is erased, only the version that is left with the name stays.
            cut = self._moved.erased_before(urn, pasts[urn].deletions, self._act.seq)
            kept = kept[max(sum(row.seq < cut for row in kept) - 1, 0) :]
            old = [row for row in kept if row.seq <= baseline]
            kept = kept[max(len(old) - 1, 0) :]
            numbers = {row.seq: row.number for row in kept}
            if len(old) > 1:
                numbers[old[-1].seq] = number_at(self._connection, urn, old[-1].seq, self._bodies)
            gone = self._all_gone - still_named[urn] if still_named[urn] else self._all_gone
            new = [
                (*r[:2], self._without(r.aspects, gone), r.removed, numbers[r.seq]) for r in kept
            ]
            if new != [*map(tuple, stored)]:
                self._connection.execute(delete(version).filter_by(urn=urn))
                insert_rows(self._connection, version, new)
                self._feed.see_versions(urn, stored, new, max(erased_to, cut - 1))
                self._result.versions += len(stored) - len(new)

    def _without(self, text: str, gone: set[str]) -> str:
        if not gone:
            return text
        aspects = without_references(decode_digests(text), gone, self._bodies)
        self._bodies.keep(aspects.values())
        self._bodies.release()
        return canonical(aspects).decode()

    def _prune_points(self, urns: Sequence[str]) -> set[str]:
        """Delete these entities' needless points. Return those that lost values through age."""
        moves = self._moved.moves
        deletions = load_deletions(self._connection, moves.later_names(urns))
        cuts = {urn: self._final(found) for urn, found in deletions.items()}
        dropped, moved, aged = [], [], set()
        for row in self._connection.execute(select(point).where(point.c.urn.in_(urns))).all():
            since: int | None = row.since
            bearer, reaching = follow_point(moves, cuts, row.urn, row.since)
            if covering := [d.seq for d in reaching if d.covers(row.aspect, row.time)]:
                since = from_run(row.since, row.until, max(covering), self._all_runs[row.writer])
            if is_dead(row.since, row.until, self._then[row.writer], self._baseline.seq):
                since = None
            if self._series is not None and row.time < self._series:
                since = None
                aged.add(bearer)
            if since and bearer != row.urn:
                self._moved.in_use.add(bearer)
            if since != row.since:
                dropped.append(row[:6])
                moved += [(*row[:5], since, *row[6:])] if since else []
        delete_rows(self._connection, point, dropped)
        insert_rows(self._connection, point, moved)
        self._result.series_values += len(dropped) - len(moved)
        return aged

    def _forget_deletes(self, erased: set[str], moved: set[str]) -> set[int]:
        """Drop the records of deletes that are spent, and return the runs that are now final.

        A hard delete stays on record only if its entity is back, a later run has referred to it, or
        a move still needs its name. `moved` has those names.
        """
        connection, forgotten, final = self._connection, [], set[int]()
        forget_views(connection, erased)
        erased = erased - moved
        urns = connection.scalars(select(tables.deletion.c.urn).distinct()).all()
        for urn, deletions in load_deletions(connection, urns).items():
            made_final, hard = self._final(deletions), self._hard_delete(deletions)
            final.update(cut.seq for cut in made_final)
            for cut in deletions:
                is_live = cut.seq in self._timeline[cut.writer].all
                if cut in made_final and cut.kind == "hard" and urn in moved:
                    continue
                is_spent = cut in made_final and (cut.kind == "series" or urn in erased)
                if is_spent or cut.seq < hard or (cut.seq <= self._baseline.seq and not is_live):
                    forgotten.append((urn, cut.seq))
        delete_rows(connection, tables.deletion, forgotten)
        delete_rows(connection, tables.purge, [(urn,) for urn in erased])
        return final

    def _seal_runs(self, final: set[int]) -> None:
        connection, baseline = self._connection, self._baseline.seq
        unsealed = run.c.kind.not_in(SWITCH_KINDS) & ~run.c.sealed
        for which in (run.c.seq <= baseline, *map(run.c.seq.in_, chunks(final))):
            sealed = connection.execute(update(run).where(unsealed, which).values(sealed=True))
            self._result.runs += sealed.rowcount
        if not baseline:
            return
        old = run.c.seq <= baseline
        with_state = select(func.max(run.c.seq)).where(old, run.c.live, run.c.state.is_not(None))
        with_state = with_state.group_by(run.c.writer)
        needed = {*connection.scalars(with_state)}
        # A rename hands on the state of its time, even if the old name has been used again since.
        for rename in connection.execute(select(run).where(old, run.c.kind == "rename")).all():
            before = of_pipeline(rename.former_writer), run.c.seq < rename.seq
            needed.update(connection.scalars(with_state.where(*before)))
        outdated = run.c.seq.not_in(needed)
        saved = old & (run.c.kind == "run")
        connection.execute(update(run).where(saved, outdated).values(state=None))
        connection.execute(update(run).where(old).values(sealed=True, report=None))
        connection.execute(delete(tables.baseline))
        insert_rows(connection, tables.baseline, [self._baseline])


def _all_runs(connection: Connection) -> dict[str, LiveRuns]:
    found: dict[str, LiveRuns] = defaultdict(lambda: LiveRuns(BitMap(), BitMap()))
    published = run.c.seq.is_not(None), run.c.kind.not_in(SWITCH_KINDS)
    for writer, seq in connection.execute(select(run.c.writer, run.c.seq).where(*published)):
        found[writer].all.add(seq)
    return found


def _rows(urn: str, spans: dict[str, list[Span]]) -> set[tuple[Any, ...]]:
    return {
        (urn, writer, since, until, canonical(each).decode())
        for writer, own in spans.items()
        for since, until, each in own
    }


def drop_unused(connection: Connection) -> None:
    """Delete the checkpoints, and the entities, listings and bodies that nothing uses."""
    # They may hold what is erased, and the next write of each entity makes another.
    connection.execute(delete(tables.checkpoint))
    referred_to = select(edge.c.source).where(edge.c.target == entity.c.id).exists()
    blank = entity.c.label.is_(None) & (entity.c.uses == 0)
    connection.execute(delete(entity).where(blank, ~referred_to))
    is_named = (
        select(statement.c.urn).filter_by(urn=listing.c.urn, writer=listing.c.writer).exists()
    )
    # Under a new name, it has the ages of what a log saw under an old one.
    has_moved_in = listing.c.urn.in_(select(tables.move.c.new))
    connection.execute(delete(listing).where(~is_named, ~has_moved_in))
    with closing(scratch_database(_SCHEMA)) as db:
        stored = ((digest,) for digest in _streamed(connection, tables.body.c.digest))
        db.executemany("INSERT INTO stored VALUES (?)", stored)
        db.executemany("DELETE FROM stored WHERE digest = ?", ((d,) for d in _used(connection)))
        delete_rows(connection, tables.body, db.execute("SELECT digest FROM stored"))


def scrub_reports(connection: Connection, erased: set[str]) -> None:
    """Take the erased entities out of the runs' reports."""
    rows = []
    reports = select(run.c.number, run.c.kind, run.c.report).where(run.c.report.is_not(None))
    for number, kind, text in connection.execute(reports).all() if erased else ():
        report = msgspec.json.decode(text)
        left = _without(report, erased)
        if report.get("urn") in erased:
            left |= {"urn": None, "summary": f"{kind.capitalize()} of an entity that is erased"}
        if left != report:
            rows.append((canonical(left).decode(), number))
    update_rows(connection, run, "report", rows)


def _without(value: Any, erased: set[str]) -> Any:
    """Return part of a report without the erased URNs, and the problems that start with one."""
    if isinstance(value, dict):
        return {key: _without(child, erased) for key, child in value.items()}
    if not isinstance(value, list):
        return value
    others = (
        v for v in value if not isinstance(v, str) or erased.isdisjoint([v, v.split(": ")[0]])
    )
    return [_without(item, erased) for item in others]


def _used(connection: Connection) -> Iterator[str]:
    for text in _streamed(connection, statement.c.json):
        yield from decode_statement(text).digests()
    for text in _streamed(connection, version.c.aspects):
        yield from decode_digests(text).values()
    yield from _streamed(connection, point.c.digest)


def _streamed(connection: Connection, column: Column[str]) -> Iterator[str]:
    return iter(connection.scalars(select(column).execution_options(yield_per=2000)))
