"""Which of a writer's earlier entities a run speaks for.

One recipe may read several systems in turn, through a variable. A run knows nothing of the systems
that it did not read, so it must not withdraw what they listed.
"""

import shlex
import sqlite3

from sqlalchemy import Connection, select

from ingest.api.provenance import Provenance, system_in
from ingest.api.run import Run
from ingest.catalog.bulk import chunks
from ingest.catalog.tables import listing, live_runs

UNKNOWN_SCOPE = "unknown"
"""What commands call the scope of an entity that format 0001 listed."""

_OTHER_SCOPES = "UPDATE listing SET elsewhere = 1 WHERE coalesce(scope <> ?, listed OR noted)"
_OVERLAPS = """
    SELECT scope, count(*), count(said.urn) FROM listing LEFT JOIN said USING (urn)
    WHERE (listed OR noted) AND scope IS NOT ? GROUP BY scope
"""
_IN_LISTED_CONTAINERS = """
    WITH RECURSIVE inside (urn) AS (
        SELECT urn FROM listing JOIN said USING (urn) WHERE parent IS NULL
        UNION SELECT listing.urn FROM listing JOIN inside ON listing.parent = inside.urn
    )
    UPDATE listing SET elsewhere = 0 WHERE scope IS NULL AND urn IN inside
"""
_WITHOUT_CONTAINERS = """
    UPDATE listing SET elsewhere = 0
    WHERE scope IS NULL AND parent IS NULL AND urn NOT LIKE 'urn:li:container:%'
"""
_LEFT_OVER = """
    SELECT urn FROM listing
    WHERE elsewhere AND listed AND (scope IS NULL OR NOT ?) AND urn NOT IN (SELECT urn FROM said)
"""
_LEFT_ELSEWHERE = """
    SELECT scope, count(*), max(urn) FROM listing
    WHERE elsewhere AND (listed OR noted) AND urn NOT IN (SELECT urn FROM said) GROUP BY scope
"""


def mark_other_scopes(db: sqlite3.Connection, provenance: Provenance) -> None:
    """Set `elsewhere` on the rows of a stage's `listing` that the run does not speak for."""
    if provenance.is_stateful and not provenance.varies:
        return
    db.execute(_OTHER_SCOPES, (provenance.scope,))
    for scope, held, held_again in db.execute(_OVERLAPS, (provenance.scope,)).fetchall():
        is_mostly_here = 2 * held_again > held
        if scope is None:
            _claim_unknown(db, provenance, is_mostly_here)
        elif is_mostly_here and _may_have_moved(scope, provenance):
            db.execute("UPDATE listing SET elsewhere = 0 WHERE scope = ?", (scope,))


def release_to_others(connection: Connection, db: sqlite3.Connection, run: Run) -> list[str]:
    """Return the entities of a bygone scope that another writer looks after now.

    They leave the stage's `listing`, so that the run withdraws them and no guard counts them.
    """
    left_over = db.execute(_LEFT_OVER, (run.provenance.varies,)).fetchall()
    others = select(live_runs.c.writer).where(live_runs.c.writer != run.writer)
    known = select(listing.c.urn).where(listing.c.writer.in_(others), listing.c.scope.is_not(None))
    known = known.where(~listing.c.noted | listing.c.listed).distinct()
    released = [
        urn
        for chunk in chunks(urn for (urn,) in left_over)
        for urn in connection.scalars(known.where(listing.c.urn.in_(chunk)))
    ]
    db.executemany("DELETE FROM listing WHERE urn = ?", ((urn,) for urn in released))
    return released


def warn_of_other_scopes(db: sqlite3.Connection, run: Run) -> None:
    """A recipe that cannot vary will not read those systems again, so their entities go stale."""
    for scope, count, example in () if run.provenance.varies else db.execute(_LEFT_ELSEWHERE):
        words = ["ingest", "pipeline", "retire", run.writer, "--system", scope or UNKNOWN_SCOPE]
        run.warnings.add(
            "What the pipeline listed from another system, or under other URNs, is kept",
            f"{count:,} entities, such as {example}. To withdraw them: {shlex.join(words)}",
        )


def _may_have_moved(scope: str, provenance: Provenance) -> bool:
    """Servers that a variable names in turn are shards, however alike their tables are."""
    return not provenance.varies or system_in(scope) == system_in(provenance.scope)


def _claim_unknown(db: sqlite3.Connection, provenance: Provenance, is_mostly_here: bool) -> None:
    """Format 0001 recorded no scopes, so there an entity's outermost container stands for one."""
    if provenance.is_stateful:
        db.execute("UPDATE listing SET elsewhere = 0 WHERE scope IS NULL")
        return
    db.execute("CREATE INDEX listing_by_parent ON listing (parent)")
    db.execute(_IN_LISTED_CONTAINERS)
    if is_mostly_here or not provenance.varies:
        db.execute(_WITHOUT_CONTAINERS)
