"""Turning a staged run into catalog state, inside one transaction."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec
from sqlalchemy import Connection, Table, select

from ingest.api.errors import IngestError
from ingest.api.plugins import Describe
from ingest.api.run import Outcome, Receipt, Run
from ingest.catalog.index.graph import references_to
from ingest.catalog.index.writer import indexed_series
from ingest.catalog.read.renamed_changes import breakages_with_renames
from ingest.catalog.replay.diff import EntityChange
from ingest.catalog.replay.statement import decode_statement
from ingest.catalog.store import tables
from ingest.catalog.store.bodies import canonical, save_bodies
from ingest.catalog.store.bulk import chunks, insert_rows, update_rows
from ingest.catalog.store.database import QUEUE_SECONDS, Database
from ingest.catalog.store.model_store import types_of
from ingest.catalog.store.moves import load_moves
from ingest.catalog.store.runs import confirm_lock, end_run, next_seq
from ingest.catalog.write.apply import Batch, Refolded, Update, apply, to_replay_if_repeated
from ingest.catalog.write.overlaps import Collisions, suggest_renames
from ingest.catalog.write.publish_warnings import warn_of_effects
from ingest.catalog.write.refold import EVERY_CHANGE
from ingest.catalog.write.renamed_profiles import protect_renamed_profiles
from ingest.catalog.write.renames import RenameFinder
from ingest.catalog.write.renames_report import RenamesReport
from ingest.catalog.write.scopes import Scopes
from ingest.catalog.write.stage import Stage
from ingest.catalog.write.stale import FILTERED_BUT_KEPT, find_absent, refuse_suspicious_drop

_POINT = "urn, aspect, time, key, digest, tally"
_NEW_STATEMENTS = """
    SELECT urn, json FROM staged s
    WHERE NOT EXISTS (SELECT 1 FROM previous p WHERE p.urn = s.urn AND p.json = s.json)
"""
_ENDED_STATEMENTS = """
    SELECT urn, since FROM previous p
    WHERE NOT EXISTS (SELECT 1 FROM staged s WHERE s.urn = p.urn AND s.json = p.json)
"""
_NEW_POINTS = f"SELECT {_POINT} FROM point EXCEPT SELECT {_POINT} FROM previous_point"
_ENDED_POINTS = f"""
    SELECT urn, aspect, time, key, since FROM previous_point
    WHERE ({_POINT}) NOT IN (SELECT {_POINT} FROM point)
"""
_PROTECT = """
    INSERT INTO staged VALUES (?, '{"spared":true}', 0, 1)
    ON CONFLICT DO UPDATE SET json = json_set(json, '$.spared', json('true'))
"""
_TAKE_BACK = """INSERT OR IGNORE INTO staged VALUES (?, '{"retires":true}', 0, 0)"""
# The run may have said something of it too.
_REFOLD = "INSERT INTO staged VALUES (?, NULL, 0, 0) ON CONFLICT DO UPDATE SET idempotent = 0"
_REFOLD_IF_NAMED = "UPDATE staged SET idempotent = 0 WHERE urn = ?"
# Repeating what the writer's last live run said changes nothing, patches and deletes aside.
_TO_REFOLD = """
    SELECT urn FROM staged s WHERE NOT idempotent OR NOT EXISTS (
        SELECT 1 FROM previous p WHERE p.urn = s.urn AND p.json = s.json AND p.since <= ?
    )
"""
_CHANGED_SERIES = f"""
    SELECT DISTINCT urn, aspect FROM (
        SELECT {_POINT} FROM point EXCEPT SELECT {_POINT} FROM previous_point WHERE since <= ?
    )
"""


@contextmanager
def publishing(database: Database, model: str, *, writes: bool) -> Iterator[Connection]:
    """Open the transaction that ends a run, whose units were checked against the stamp `model`."""
    with database.writing(QUEUE_SECONDS) if writes else database.reading() as connection:
        if model != types_of(connection).stamp:
            raise IngestError("The catalog's model was changed during the run. Run it again.")
        yield connection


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
        confirm_lock(connection, run.id, run.writer)
    seq = next_seq(connection)
    outcome, changes = _Publication(connection, stage, run, seq).carry_out()
    broken = breakages_with_renames(connection, changes, outcome.gone) if run.is_plan else []
    receipt = Receipt(run.id, outcome, changes, msgspec.to_builtins(broken))
    state = stage.findings.state_to_save(run.stateful.ignore_new_state)
    disable_cancellation()
    if not run.dry_run:
        end_run(
            connection,
            run.id,
            describe(receipt),
            seq=seq,
            live=True,
            sweeps=run.stateful.removes,
            newest_event=stage.findings.newest_event,
            lifetime=stage.findings.lifetime,
            state=None if state is None else canonical(state).decode(),
        )
    return receipt


class _Publication:
    """Compares a staged run with its writer's last one, stores the difference, and applies it.

    In a dry run it only reads, so it needs no write transaction.
    """

    def __init__(self, connection: Connection, stage: Stage, run: Run, seq: int) -> None:
        self._connection, self._stage, self._run, self._seq = connection, stage, run, seq
        self._outcome = Outcome()
        self._renames = RenameFinder(connection, load_moves(connection), run.writer, seq)

    def carry_out(self) -> tuple[Outcome, list[EntityChange]]:
        """Return the counts, and for a plan also the changes with their events."""
        connection, stage, run, outcome = self._connection, self._stage, self._run, self._outcome
        self._fetch("previous", tables.statement, "urn, since, json")
        self._fetch("previous_point", tables.point, f"{_POINT}, since")
        if run.lists:
            suggest_renames(connection, stage, run)
            Collisions(connection, stage, run).leave_out()
        outcome.unchanged = stage.units
        withdrawn = self._withdraw_absent() if run.lists or run.stateful.enabled else []
        self._renames.add_logged_in(stage)
        protect_renamed_profiles(connection, stage, self._renames.moves())
        (outcome.series_values,) = self._staged(f"SELECT count(*) FROM ({_NEW_POINTS})").fetchone()
        if not run.dry_run:
            self._save_claims()

        with Batch(connection, stage.bodies, dry_run=run.dry_run) as batch:
            before, log = batch.timeline[run.writer], stage.findings
            last_run = before.all.max() if before.all else 0
            deleted = self._deleted_since(last_run)
            stage.db.executemany(_REFOLD, ((urn,) for urn in withdrawn))
            # Stale removal may find silent what the writer's runs without it have left behind.
            compared = before.sweeping if run.stateful.removes else before.all
            again = to_replay_if_repeated(batch, deleted, compared.max() if compared else 0)
            if again is None:
                stage.db.execute("UPDATE staged SET idempotent = 0")
            stage.db.executemany(_REFOLD_IF_NAMED, ((urn,) for urn in again or ()))
            update = Update(
                self._seq,
                run.writer,
                before.followed_by(self._seq, run.stateful.removes, log.newest_event, log.lifetime),
                (urn for (urn,) in self._staged(_TO_REFOLD, last_run)),
                self._newly_used(last_run, batch.moves.earlier_names(deleted)),
                stage.statements,
                moves=self._renames.moves(),
            )
            report = RenamesReport(connection, stage, update.moves, batch.bodies)
            applied = apply(
                batch,
                update,
                detailed=EVERY_CHANGE if run.is_plan else 0,
                only_counts=not run.is_plan,
                inspect=partial(self._inspect, report),
            )
        report.warn()
        outcome.renames = report.changes.listed()
        for verb, count in (dict(applied.counts) | report.changes.counts()).items():
            setattr(outcome, verb, count)
        return outcome, [*report.changes.retell(applied.changes)]

    def _inspect(self, report: RenamesReport, entity: Refolded) -> None:
        report.see(entity.urn, entity.change, entity.state)
        writer = self._run.writer
        if (spans := entity.past.spans[writer]) and spans[-1].since == self._seq:
            warn_of_effects(self._stage.findings, writer, entity.urn, spans[-1], entity.state)
            if entity.change:
                self._outcome.unchanged -= 1

    def _deleted_since(self, seq: int) -> set[str]:
        deletion = tables.deletion.c
        return set(self._connection.scalars(select(deletion.urn).where(deletion.seq > seq)))

    def _newly_used(self, last_run: int, deleted: set[str]) -> list[str]:
        indexed = indexed_series()
        fresh = {urn for urn, name in self._staged(_CHANGED_SERIES, last_run) if name in indexed}
        counted = self._staged("SELECT DISTINCT urn FROM point") if deleted else ()
        return sorted(fresh.union(urn for (urn,) in counted if urn in deleted))

    def _staged(self, query: str, *parameters: object) -> Any:
        return self._stage.db.execute(query, parameters)

    def _fetch(self, target: str, table: Table, names: str) -> None:
        """Copy the writer's present rows of a table into the stage."""
        columns = [table.c[name] for name in names.split(", ")]
        query = select(*columns).where(table.c.writer == self._run.writer)
        if "until" in table.c:
            query = query.where(table.c.until.is_(None))
        self._stage.db.executemany(
            f"INSERT INTO {target} ({names}) VALUES ({', '.join('?' * len(columns))})",
            map(tuple, self._connection.execute(query)),
        )

    def _withdraw_absent(self) -> list[str]:
        """Decide, once and for all, what this run withdraws, and return those entities."""
        run, outcome, sweeps = self._run, self._outcome, self._run.stateful.removes
        self._fetch(
            "listing", tables.listing, "urn, parent, listed, noted, scope, system_id, column_ids"
        )
        scopes = Scopes(self._connection, self._stage, run)
        scopes.mark_others()
        released = scopes.release_to_other_writers() if sweeps else []
        absent = find_absent(self._stage)
        outcome.kept = absent.unreadable + absent.filtered
        self._renames.add_listed(self._stage, absent.gone if sweeps else [])
        if not sweeps:
            outcome.gone = absent.gone
            return []
        missing = [urn for urn in absent.gone if urn not in self._renames.renamed]
        unnoted = self._renames.not_restated(self._stage, absent.unnoted)
        refuse_suspicious_drop(self._stage, run, replace(absent, gone=missing, unnoted=unnoted))
        scopes.warn_of_others()
        for urn in absent.filtered:
            self._stage.findings.warnings.add(FILTERED_BUT_KEPT, urn)
        self._stage.db.executemany(_PROTECT, ((urn,) for urn in absent.protected))
        # The text of a logged query would go on showing a denied table's columns.
        references = references_to(self._connection, absent.denied)
        queries = ((each.source,) for each in references if each.aspect == "querySubjects")
        self._stage.db.executemany(_TAKE_BACK, queries)
        return absent.gone + absent.unnoted + released

    def _save_claims(self) -> None:
        connection, writer, seq = self._connection, self._run.writer, self._seq
        for table, ended in ((tables.statement, _ENDED_STATEMENTS), (tables.point, _ENDED_POINTS)):
            rows = ((seq, *key, writer, since) for *key, since in self._staged(ended))
            update_rows(connection, table, "until", rows)
        # The bodies of a repeated statement are there already.
        for chunk in chunks(self._staged(_NEW_STATEMENTS)):
            statements = [(urn, writer, seq, None, text) for urn, text in chunk]
            insert_rows(connection, tables.statement, statements)
            self._save_bodies(d for _, text in chunk for d in decode_statement(text).digests())
        for chunk in chunks(self._staged(_NEW_POINTS)):
            points = [(*key, writer, seq, None, d, bool(tally)) for *key, d, tally in chunk]
            insert_rows(connection, tables.point, points)
            self._save_bodies(row[-2] for row in chunk)

    def _save_bodies(self, digests: Iterable[str]) -> None:
        for chunk in chunks(dict.fromkeys(digests)):
            save_bodies(self._connection, self._stage.bodies(chunk).items())
