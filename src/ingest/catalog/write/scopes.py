"""Which of a writer's earlier entities a run speaks for.

One recipe may read several systems in turn, through a variable. A run knows nothing of the systems
that it did not read, so it must not withdraw what they listed.
"""

import shlex
from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, func, select

from ingest.api.provenance import Provenance, system_in
from ingest.api.run import Run
from ingest.catalog.replay.statement import decode_statement
from ingest.catalog.store.bulk import chunks, fetch_for
from ingest.catalog.store.run_record import UNKNOWN_SCOPE, decode_provenance
from ingest.catalog.store.runs import now
from ingest.catalog.store.tables import listing, live_runs, statement
from ingest.catalog.write.stage import Stage
from ingest.io.times import DAY

LONG_IDLE = 7 * DAY
"""A system that has not been read for so long is probably out of use."""

# It steps from scope to scope in the index, and so reads two runs of each.
_RUNS_BY_SCOPE = """
    , scopes (name, scope) AS (
        SELECT column1, (SELECT min(scope) FROM run WHERE writer = column1 AND scope IS NOT NULL)
        FROM given
        UNION ALL
        SELECT name, (SELECT min(scope) FROM run WHERE writer = name AND scope > s.scope)
        FROM scopes s WHERE scope IS NOT NULL
    )
    SELECT s.scope, (
        SELECT seq FROM run WHERE writer = name AND scope = s.scope AND live ORDER BY seq LIMIT 1
    ), seq, ended_at, provenance FROM scopes s CROSS JOIN LATERAL run newest WHERE seq = (
        SELECT seq FROM run WHERE writer = name AND scope = s.scope AND live
        ORDER BY seq DESC LIMIT 1
    )
"""
_OTHER_SCOPES = "UPDATE listing SET elsewhere = 1 WHERE coalesce(scope <> ?, listed OR noted)"
_OVERLAPS = """
    SELECT scope, 2 * count(staged.urn) > count(*), max(listed)
    FROM listing LEFT JOIN staged USING (urn)
    WHERE (listed OR noted) AND scope IS NOT ? GROUP BY scope
"""
_MISSING = """
    SELECT urn FROM listing WHERE listed AND NOT elsewhere AND urn NOT IN (SELECT urn FROM staged)
"""
# Format 0001 recorded no scopes. An entity of that time is this run's if the last run that named it
# named mostly what this one does, and this one lists its outermost container, if it has any.
_CLAIM_UNKNOWN = """
    WITH RECURSIVE inside (urn) AS (
        SELECT urn FROM listing WHERE parent IS NULL
            AND (urn IN (SELECT urn FROM staged) OR urn NOT LIKE 'urn:li:container:%')
        UNION SELECT listing.urn FROM listing JOIN inside ON listing.parent = inside.urn
    ), last_named AS (
        SELECT urn, max(last) AS seq FROM span JOIN listing USING (urn)
        WHERE scope IS NULL AND urn NOT IN (SELECT urn FROM staged) GROUP BY urn
    ), alike AS (
        SELECT seq FROM (SELECT DISTINCT seq FROM last_named)
        JOIN span ON seq BETWEEN since AND last LEFT JOIN staged USING (urn)
        GROUP BY seq HAVING 2 * count(staged.urn) >= count(*)
    )
    UPDATE listing SET elsewhere = 0 WHERE scope IS NULL AND (
        urn IN (SELECT urn FROM staged)
        OR (urn IN inside AND urn IN (SELECT urn FROM last_named WHERE seq IN alike))
    )
"""
_LEFT_OVER = """
    SELECT urn, iif(scope IS NULL AND parent NOT IN (SELECT urn FROM staged), parent, NULL)
    FROM listing
    WHERE elsewhere AND listed AND (scope IS NULL OR NOT ?) AND urn NOT IN (SELECT urn FROM staged)
"""
_LEFT_ELSEWHERE = """
    SELECT scope, count(*), max(urn) FROM listing
    WHERE elsewhere AND (listed OR noted) AND urn NOT IN (SELECT urn FROM staged) GROUP BY scope
"""


class ScopeRuns(NamedTuple):
    """Holds the first and the last of a writer's live runs with one scope."""

    first: int
    last: int
    ended_at: int
    provenance: Provenance


def runs_by_scope(connection: Connection, writer: str) -> dict[str, ScopeRuns]:
    """Return the writer's first and last live run under each scope."""
    rows = fetch_for(connection, _RUNS_BY_SCOPE, [(writer,)])
    return {row[0]: ScopeRuns(row[1], row[2], row[3], decode_provenance(row[4])) for row in rows}


def held_scopes(connection: Connection, writer: str) -> dict[str, Provenance]:
    """Return the scopes under which the writer has entities, each with its last provenance."""
    held = (
        select(listing.c.scope).filter_by(writer=writer).where(listing.c.listed | listing.c.noted)
    )
    scopes = set(connection.scalars(held.distinct()))
    known = runs_by_scope(connection, writer)
    return {scope: each.provenance for scope, each in known.items() if scope in scopes}


class Scopes:
    """Marks, in the `listing` table of a run's stage, what the run does not speak for."""

    def __init__(self, connection: Connection, stage: Stage, run: Run) -> None:
        self._connection, self._db, self._run = connection, stage.db, run
        self._warnings = stage.findings.warnings
        self._runs = runs_by_scope(connection, run.writer)
        self._alike: set[str] = set()
        """Other scopes that hold mostly what this run does, and are not known to have moved."""

    def mark_others(self) -> None:
        """Set `elsewhere` on the rows that the run does not speak for."""
        mine, db = self._run.provenance, self._db
        if mine.is_stateful and not mine.varies:
            return
        db.execute(_OTHER_SCOPES, (mine.scope,))
        others = set(self._runs) - {mine.scope}
        for scope, is_mostly_here, lists in db.execute(_OVERLAPS, (mine.scope,)).fetchall():
            if scope is None:
                self._claim_unknown()
            elif self._takes_place_of(scope, is_mostly_here, lists):
                db.execute("UPDATE listing SET elsewhere = 0 WHERE scope = ?", (scope,))
                others.discard(scope)
            elif is_mostly_here:
                self._alike.add(scope)
        if mine.varies:
            shared = ((urn,) for urn in list(self._listed_by(others)))
            db.executemany("UPDATE listing SET elsewhere = 1 WHERE urn = ?", shared)

    def release_to_other_writers(self) -> list[str]:
        """Return the entities of a bygone scope that another writer looks after now.

        They leave the stage's `listing`, so that the run withdraws them and no guard counts them.
        """
        writer = self._run.writer
        left_over = dict(self._db.execute(_LEFT_OVER, (self._run.provenance.varies,)))
        released = self._listed_by_writers(live_runs.c.writer != writer, [*left_over])
        # Recipes that format 0001 took for one writer go on as `NAME~2` and so on. What lies in a
        # container that such a writer lists is its own to list, or has been dropped.
        is_sibling = (live_runs.c.writer > f"{writer}~") & (live_runs.c.writer < f"{writer}~:")
        taken = self._listed_by_writers(is_sibling, [*filter(None, {*left_over.values()})])
        released |= {urn for urn, parent in left_over.items() if parent in taken}
        self._db.executemany("DELETE FROM listing WHERE urn = ?", ((urn,) for urn in released))
        return sorted(released)

    def warn_of_others(self) -> None:
        """Name the scopes that will probably not be read again, since their entities go stale."""
        run = self._run
        for scope, count, example in self._db.execute(_LEFT_ELSEWHERE):
            if run.provenance.varies and not (scope in self._alike and self._is_idle(scope)):
                continue
            words = ["ingest", "pipeline", "retire", run.writer, "--system", scope or UNKNOWN_SCOPE]
            self._warnings.add(
                "What the pipeline listed from another system, or under other URNs, is kept",
                f"{count:,} in all, such as {example}. To withdraw them: {shlex.join(words)}",
            )

    def _takes_place_of(self, scope: str, is_mostly_here: bool, lists: bool) -> bool:
        mine = self._run.provenance
        if not mine.varies:
            return is_mostly_here or not lists
        # Servers that a variable names in turn are shards, however alike their tables are. Two
        # sheets may well annotate the same tables.
        is_same_system = lists and system_in(scope) == system_in(mine.scope)
        return is_mostly_here and (is_same_system or scope in mine.moved_from)

    def _is_idle(self, scope: str) -> bool:
        theirs, ours = self._runs.get(scope), self._runs.get(self._run.provenance.scope)
        return not (theirs and ours and theirs.last > ours.first)

    def _is_another_in_use(self, scope: str) -> bool:
        mine = self._run.provenance
        if system_in(scope) == system_in(mine.scope) or scope in mine.moved_from:
            return False
        theirs, ours = self._runs[scope], self._runs.get(mine.scope)
        return not ours or theirs.last > ours.last or now() - theirs.ended_at <= LONG_IDLE

    def _listed_by(self, scopes: set[str]) -> Iterator[str]:
        """Yield the entities that this run lacks, and that the last run on another system had."""
        seqs = [self._runs[scope].last for scope in scopes if self._is_another_in_use(scope)]
        own = select(statement).filter_by(writer=self._run.writer)
        for chunk in chunks(urn for (urn,) in self._db.execute(_MISSING)) if seqs else ():
            for row in self._connection.execute(own.where(statement.c.urn.in_(chunk))):
                is_in_last_run = any(row.since <= seq < (row.until or seq + 1) for seq in seqs)
                if is_in_last_run and decode_statement(row.json).lists:
                    yield row.urn

    def _listed_by_writers(self, which: ColumnElement[bool], urns: list[str]) -> set[str]:
        writers = select(live_runs.c.writer).where(which)
        known = select(listing.c.urn).where(
            listing.c.writer.in_(writers),
            listing.c.scope.is_not(None),
            ~listing.c.noted | listing.c.listed,
        )
        queries = (known.where(listing.c.urn.in_(chunk)) for chunk in chunks(urns))
        return {urn for query in queries for urn in self._connection.scalars(query)}

    def _claim_unknown(self) -> None:
        db = self._db
        if self._run.provenance.is_stateful:
            db.execute("UPDATE listing SET elsewhere = 0 WHERE scope IS NULL")
            return
        db.execute("CREATE TABLE span (urn TEXT, since INT, last INT)")
        db.execute("CREATE INDEX listing_by_parent ON listing (parent)")
        last = func.coalesce(statement.c.until - 1, 2**31 - 1)
        # Later runs protect these entities, which is not to name them.
        names = ~statement.c.json.contains('"spared":true')
        spans = select(statement.c.urn, statement.c.since, last).where(names)
        rows = self._connection.execute(spans.filter_by(writer=self._run.writer))
        db.executemany("INSERT INTO span VALUES (?, ?, ?)", map(tuple, rows))
        db.execute(_CLAIM_UNKNOWN)
