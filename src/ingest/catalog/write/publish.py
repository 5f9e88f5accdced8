"""Turning a staged run into catalog state, inside one transaction."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any

import msgspec
from sqlalchemy import Connection, select

from ingest.api.plugins import Describe
from ingest.api.run import Outcome, Receipt, Run
from ingest.catalog.read.impact import breakages
from ingest.catalog.replay.diff import EntityChange
from ingest.catalog.replay.statement import Past, Span, decode_statement
from ingest.catalog.store import tables
from ingest.catalog.store.bodies import Bodies, canonical, save_bodies
from ingest.catalog.store.bulk import chunks, insert_rows, update_rows
from ingest.catalog.store.live import Timeline
from ingest.catalog.store.past import load_pasts
from ingest.catalog.store.runs import confirm_hold, end_run, next_seq
from ingest.catalog.store.series import usage_aspects
from ingest.catalog.write.collisions import Collisions
from ingest.catalog.write.predecessors import suggest_renames
from ingest.catalog.write.publish_warnings import warn_of_effects
from ingest.catalog.write.refold import (
    EVERY_CHANGE,
    REFOLD_CHUNK,
    Refolder,
    with_withheld_references,
)
from ingest.catalog.write.scopes import Scopes
from ingest.catalog.write.stage import Stage
from ingest.catalog.write.stale import FILTERED_BUT_KEPT, find_absent, refuse_suspicious_drop

_POINT = "urn, aspect, time, key, digest, tally"
_NEW_STATEMENTS = """
    SELECT urn, json FROM said s
    WHERE NOT EXISTS (SELECT 1 FROM previous p WHERE p.urn = s.urn AND p.json = s.json)
"""
_ENDED_STATEMENTS = """
    SELECT urn, since FROM previous p
    WHERE NOT EXISTS (SELECT 1 FROM said s WHERE s.urn = p.urn AND s.json = p.json)
"""
_NEW_POINTS = f"SELECT {_POINT} FROM point EXCEPT SELECT {_POINT} FROM previous_point"
_ENDED_POINTS = f"""
    SELECT urn, aspect, time, key, since FROM previous_point
    WHERE ({_POINT}) NOT IN (SELECT {_POINT} FROM point)
"""
_SPARE = """
    INSERT INTO said VALUES (?, '{"spared":true}', 0, 1)
    ON CONFLICT DO UPDATE SET json = json_set(json, '$.spared', json('true'))
"""
# The run may have said something of it too.
_REVISIT = "INSERT INTO said VALUES (?, NULL, 0, 0) ON CONFLICT DO UPDATE SET settles = 0"
_UNSETTLE = "UPDATE said SET settles = 0 WHERE urn = ?"
# Repeating what the writer's last live run said changes nothing, patches and deletes aside.
_UNSETTLED = """
    SELECT urn FROM said s WHERE NOT settles OR NOT EXISTS (
        SELECT 1 FROM previous p WHERE p.urn = s.urn AND p.json = s.json AND p.since <= ?
    )
"""
_UNSETTLED_POINTS = f"""
    SELECT DISTINCT urn, aspect FROM (
        SELECT {_POINT} FROM point EXCEPT SELECT {_POINT} FROM previous_point WHERE since <= ?
    )
"""


def publish(
    connection: Connection,
    stage: Stage,
    run: Run,
    describe: Describe,
    disable_cancellation: Callable[[], None] = lambda: None,
) -> Receipt:
    """Store a staged run, recompute the entities that it affects and mark it live.

    A run that is no dry run must have been started.
    """
    if not run.dry_run:
        confirm_hold(connection, run.id, run.writer)
    publication = Publication(connection, stage, run, detailed=run.is_plan)
    outcome = publication.carry_out()
    broken = breakages(connection, publication.changes, outcome.gone) if run.is_plan else []
    receipt = Receipt(run.id, outcome, publication.changes, msgspec.to_builtins(broken))
    state = stage.findings.state_to_save(run.stateful.ignore_new_state)
    disable_cancellation()
    if not run.dry_run:
        end_run(
            connection,
            run.id,
            describe(receipt),
            seq=publication.seq,
            live=True,
            sweeps=publication.sweeps,
            newest_event=stage.findings.newest_event,
            lifetime=stage.findings.lifetime,
            state=None if state is None else canonical(state).decode(),
        )
    return receipt


class Publication:
    """In a dry run this only reads, so it needs no write transaction."""

    def __init__(
        self, connection: Connection, stage: Stage, run: Run, *, detailed: bool = False
    ) -> None:
        self._connection = connection
        self._stage = stage
        self._run = run
        self._detailed = detailed
        self._timeline = Timeline(connection)
        self.seq = next_seq(connection)
        self.sweeps = run.stateful.removes
        self.changes: list[EntityChange] = []
        """Kept, with their events, only if `detailed`."""
        self._refolder = Refolder(
            connection,
            self.seq,
            self._timeline,
            Bodies(connection, stage.body_text),
            save=not run.dry_run,
            detailed=EVERY_CHANGE * detailed,
        )
        self._refolder.load = self._pasts

    def carry_out(self) -> Outcome:
        self._fetch_previous()
        if self._run.lists:
            suggest_renames(self._connection, self._stage, self._run)
            Collisions(self._connection, self._stage, self._run, self._timeline).leave_out()
        outcome = Outcome(unchanged=self._stage.units)
        withdrawn = self._settle_absent(outcome)
        (outcome.series_values,) = self._staged(f"SELECT count(*) FROM ({_NEW_POINTS})").fetchone()
        if not self._run.dry_run:
            self._save_claims()

        before = self._timeline[self._run.writer]
        after = before.followed_by(
            self.seq, self.sweeps, self._stage.findings.newest_event, self._stage.findings.lifetime
        )
        self._timeline[self._run.writer] = after
        last_run = before.all[-1] if before.all else 0
        deleted, reached = self._deleted_since(last_run), self._end_purges()
        unsettled = chain(withdrawn, reached, self._crossing(before.horizon, after.horizon))
        self._stage.db.executemany(_REVISIT, ((urn,) for urn in unsettled))
        repeated = chain(deleted, with_withheld_references(self._connection))
        self._stage.db.executemany(_UNSETTLE, ((urn,) for urn in repeated))
        for chunk in chunks((urn for (urn,) in self._staged(_UNSETTLED, last_run)), REFOLD_CHUNK):
            outcome.unchanged -= self._refold(chunk, outcome)
        self._refolder.count_uses(self._newly_used(last_run, deleted))
        self._refolder.finish()
        return outcome

    def _deleted_since(self, seq: int) -> set[str]:
        deletion = tables.deletion.c
        return set(self._connection.scalars(select(deletion.urn).where(deletion.seq > seq)))

    def _end_purges(self) -> Iterable[str]:
        said = (self._stage.statements(chunk) for chunk in chunks(self._refolder.purges))
        return self._refolder.settle_purges([urn for statements in said for urn in statements])

    def _newly_used(self, last_run: int, deleted: set[str]) -> list[str]:
        usage = usage_aspects()
        fresh = {urn for urn, name in self._staged(_UNSETTLED_POINTS, last_run) if name in usage}
        counted = self._staged("SELECT DISTINCT urn FROM point") if deleted else ()
        return sorted(fresh.union(urn for (urn,) in counted if urn in deleted))

    def _staged(self, query: str, *parameters: object) -> Any:
        return self._stage.db.execute(query, parameters)

    def _fetch_previous(self) -> None:
        writer = self._run.writer
        for target, table, names in (
            ("previous", tables.statement, "urn, since, json"),
            ("previous_point", tables.point, f"{_POINT}, since"),
            ("listing", tables.listing, "urn, parent, listed, noted, scope"),
        ):
            columns = [table.c[name] for name in names.split(", ")]
            query = select(*columns).where(table.c.writer == writer)
            if "until" in table.c:
                query = query.where(table.c.until.is_(None))
            self._stage.db.executemany(
                f"INSERT INTO {target} ({names}) VALUES ({', '.join('?' * len(columns))})",
                map(tuple, self._connection.execute(query)),
            )

    def _settle_absent(self, outcome: Outcome) -> list[str]:
        """Decide, once and for all, what this run withdraws."""
        run = self._run
        if not run.lists and not run.stateful.enabled:
            return []
        scopes = Scopes(self._connection, self._stage, run)
        scopes.mark_others()
        released = scopes.release_to_other_writers() if self.sweeps else []
        absent = find_absent(self._stage)
        outcome.kept = absent.unreadable + absent.filtered
        if not self.sweeps:
            outcome.gone = absent.gone
            return []
        refuse_suspicious_drop(self._stage, run, absent)
        scopes.warn_of_others()
        for urn in absent.filtered:
            self._stage.findings.warnings.add(FILTERED_BUT_KEPT, urn)
        self._stage.db.executemany(_SPARE, ((urn,) for urn in absent.shielded))
        return absent.gone + absent.unnoted + released

    def _crossing(self, before: int, after: int) -> Iterable[str]:
        """Entities with observations that may expire, or come back, as the horizon moves."""
        if after == before:
            return ()
        table = tables.listing if after > before else tables.statement
        query = select(table.c.urn).distinct().where(table.c.writer == self._run.writer)
        if after > before:
            query = query.where(table.c.oldest < after)
        return self._connection.scalars(query)

    def _save_claims(self) -> None:
        connection, writer, seq = self._connection, self._run.writer, self.seq
        for table, ended in ((tables.statement, _ENDED_STATEMENTS), (tables.point, _ENDED_POINTS)):
            rows = ((seq, *key, writer, since) for *key, since in self._staged(ended))
            update_rows(connection, table, "until", rows)
        # The bodies of a repeated statement are there already.
        for chunk in chunks(self._staged(_NEW_STATEMENTS)):
            said = [(urn, writer, seq, None, text) for urn, text in chunk]
            insert_rows(connection, tables.statement, said)
            self._save_bodies(d for _, text in chunk for d in decode_statement(text).digests())
        for chunk in chunks(self._staged(_NEW_POINTS)):
            points = [(*key, writer, seq, None, d, bool(tally)) for *key, d, tally in chunk]
            insert_rows(connection, tables.point, points)
            self._save_bodies(row[-2] for row in chunk)

    def _save_bodies(self, digests: Iterable[str]) -> None:
        for chunk in chunks(dict.fromkeys(digests)):
            query = f"SELECT digest, json FROM body WHERE digest IN ({','.join('?' * len(chunk))})"
            save_bodies(self._connection, self._staged(query, *chunk))

    def _pasts(self, urns: Sequence[str]) -> dict[str, Past]:
        """With this run put in by hand, since a dry run has not stored it."""
        writer, said = self._run.writer, self._stage.statements(urns)
        pasts = load_pasts(self._connection, urns)
        for urn, (spans, _) in pasts.items():
            earlier = [span for span in spans[writer] if span.since < self.seq]
            spans[writer] = [span._replace(until=span.until or self.seq) for span in earlier]
            if urn in said:
                spans[writer].append(Span(self.seq, None, decode_statement(said[urn])))
        return pasts

    def _refold(self, urns: Sequence[str], outcome: Outcome) -> int:
        """Work out these entities' new state, and return how many of the run's own changed."""
        writer, states, own = self._run.writer, {}, set[str]()
        pasts = self._pasts(urns)
        self._refolder.expect(
            past for past in pasts.values() if sum(map(len, past.spans.values())) > 1
        )
        for urn, past in pasts.items():
            states[urn] = self._refolder.fold(urn, past)
            if past.spans[writer] and (span := past.spans[writer][-1]).since == self.seq:
                warn_of_effects(self._stage.findings, writer, urn, span, states[urn])
                own.add(urn)
        changes = self._refolder.refold(states, writer)
        for change in changes:
            setattr(outcome, change.verb, getattr(outcome, change.verb) + 1)
        self.changes += changes if self._detailed else ()
        return sum(change.urn in own for change in changes)
