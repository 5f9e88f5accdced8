"""Records a log's traced statements, and every time that one ran."""

import hashlib
from binascii import b2a_base64
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import TypeVar
from weakref import WeakKeyDictionary

import msgspec

from ingest.api.context import Context
from ingest.api.work_unit import WorkUnit
from ingest.io.times import DAY
from ingest.lineage.effects import Destination
from ingest.lineage.engine import Engine
from ingest.lineage.log.config import LogConfig
from ingest.lineage.log.executions import Connections, Execution
from ingest.lineage.log.ledger import Ledger
from ingest.lineage.log.rollbacks import Rollbacks
from ingest.lineage.log.units import LogUnits
from ingest.lineage.results import Lineage
from ingest.lineage.secrets.masking import mask_secrets
from ingest.lineage.tables import defaults_of
from ingest.lineage.text import Statements, tidy
from ingest.lineage.tracer import TraceRequest
from ingest.lineage.transient.folding import Candidates, Folded, fold, judged
from ingest.lineage.transient.lifetimes import Lifetimes, Step, tables_in
from ingest.lineage.transient.renames import real_renames
from ingest.model.naming import Namer
from ingest.model.observation import UNDATED
from ingest.model.urn import dataset_name, make_urn
from ingest.model.usage import EVENT_ID_LENGTH

MAX_QUERY_LENGTH = 100_000
_EVENT_ID_BYTES = EVENT_ID_LENGTH * 3 // 4
_E = TypeVar("_E", bound=Execution)
Script = tuple[_E, Statements, Destination | None, int]
"""An execution, its statements, the table that takes the last one's rows, and its time."""


class Recorder:
    """Registers each distinct query once, reports what cannot be traced, and counts executions."""

    def __init__(
        self,
        engine: Engine,
        namer: Namer,
        config: LogConfig,
        ctx: Context,
        wants: Callable[[str], bool],
        denies: Callable[[str], bool],
        omit: Collection[str],
    ) -> None:
        self.engine, self._namer, self._config, self._ctx = engine, namer, config, ctx
        self._wants, self._omit, self._denies = wants, omit, denies
        self._ledger, self.connections = Ledger(), Connections()
        self._newest = UNDATED
        self._window, self._bucket = config.usage.window, config.usage.bucket
        self._counts_user = lru_cache(10_000)(config.usage.user_email_pattern.allows)
        self._variants: WeakKeyDictionary[Lineage, dict[object, int | None]] = WeakKeyDictionary()
        self._reported: set[bytes] = set()
        self._candidates, self.rollbacks = Candidates(), Rollbacks()

    def close(self) -> None:
        self._ledger.close()

    def prefetch(self, scripts: Iterable[Script[_E]]) -> Iterator[Script[_E]]:
        """Yield the scripts, while workers trace the statements of the next ones."""
        return self.engine.prefetch(scripts, self._requests)

    def _requests(self, script: Script[_E]) -> Iterator[TraceRequest]:
        execution, statements, into, _ = script
        defaults = defaults_of(execution.database, execution.schema)
        for number, (sql, shape) in enumerate(statements, 1):
            own = into if number == len(statements) else None
            request = TraceRequest(sql, shape, defaults, own)
            if self.engine.reserve_prefetch(request):
                yield request

    def register(
        self,
        lineage: Lineage,
        sql: str,
        shape: str,
        execution: Execution,
        key: object = None,
        instead: Callable[[], Lineage] | None = None,
    ) -> int | None:
        """Return the number of this variant of a query, or None if it touches no wanted table.

        `instead` gives the lineage to store, and is called once for each `key`. With no SQL, it is
        a write that is no query.
        """
        if lineage.renames:
            self.rollbacks.note_renames(lineage.renames, execution)
        if (variants := self._variants.get(lineage)) is None:
            variants = self._variants[lineage] = {}
        if key not in variants:
            stored = instead() if instead else lineage
            variants[key] = self._add_variant(stored, sql, shape, execution)
        return variants[key]

    def add_event(self, variant: int, identity: str, execution: Execution, time: int) -> None:
        """Record an execution, oldest first. Equal identities are one event in any run."""
        self._newest = max(self._newest, time)
        counts = execution.time != UNDATED and time in self._window
        if counts and (user := execution.user):
            counts = self._counts_user(execution.login or user.split(":", 3)[-1])
        digest = hashlib.sha256(identity.encode()).digest()
        id = b2a_base64(digest[:_EVENT_ID_BYTES], newline=False).decode()
        bucket = time - time % self._bucket if counts else None
        self._ledger.add_event(id, variant, time, bucket, execution)

    def units(self, newest: int = UNDATED) -> Iterator[WorkUnit]:
        config, newest = self._config, max(newest, self._newest)
        lifetime = config.lineage_lifetime_days * DAY
        self._ctx._note_log(newest, lifetime)
        if urns := self._candidates.urns:
            steps = self._ledger.steps_on(urns)
            lifetimes = judged(steps(), urns, self.engine.tables.is_listed)
            self._fold_transient_tables(steps(), lifetimes)
            yield from self._renames(lifetimes)
        self._ledger.seal()
        yield from LogUnits(self._ledger, self._namer, config.usage, self._omit, newest - lifetime)

    def _add_variant(
        self, lineage: Lineage, sql: str, shape: str, execution: Execution
    ) -> int | None:
        # Not the connection's defaults, which depend on where a log starts.
        masked, defaults = tidy(shape), (execution.database, execution.schema)
        parts = self._namer.urn_of(""), *defaults, " ".join(masked.split())
        identity = hashlib.sha256("\0".join(map(str, parts)).encode()).digest()
        wanted = self._wanted(lineage)
        is_relevant = bool(wanted.reads or wanted.writes)
        # What there is to say of a rename depends on what comes of the table.
        is_reported = identity in self._reported or bool(lineage.renames)
        is_wanted = not is_reported and (is_relevant or not lineage.writes)
        if is_wanted and self._report(lineage, execution.place):
            self._reported.add(identity)
        self._candidates.add(lineage)
        # A table that is not wanted may yet become one that is.
        if not (is_relevant or self._candidates.may_concern(lineage)):
            return None
        text = mask_secrets(masked if self._config.mask_literals else sql.strip())
        if len(text) > MAX_QUERY_LENGTH:
            text = f"{text[:MAX_QUERY_LENGTH]}..."
        query = make_urn("query", identity.hex()) if sql else ""
        if query and any(map(self._denies, tables_in(lineage))):
            query, text = identity.hex(), ""
        variant = self._ledger.add_variant(query, text, wanted)
        self._ledger.keep_traced(variant, execution.place, lineage)
        return variant

    def _wanted(self, lineage: Lineage) -> Lineage:
        reads = {urn: columns for urn, columns in lineage.reads.items() if self._wants(urn)}
        writes = [write for write in lineage.writes if self._wants(write.table)]
        return replace(lineage, reads=reads, writes=writes)

    def _renames(self, lifetimes: Lifetimes) -> Iterator[WorkUnit]:
        """Yield a unit for each renamed table. Any sink but the catalog would find it empty."""
        if self._ctx.run.target != "catalog":
            return
        for old, new in real_renames(lifetimes):
            is_wanted = all(self._wants(urn) and not self._denies(urn) for urn in (old, new))
            if is_wanted and self.rollbacks.urns.isdisjoint((old, new)):
                yield WorkUnit(new, annotates=True, renamed_from=old)

    def _fold_transient_tables(self, steps: Iterable[Step], lifetimes: Lifetimes) -> None:
        """Give each execution that names a transient table to a variant that does not."""
        ledger = self._ledger
        variants: dict[bytes, int] = {}
        moves = []
        for step, folded in fold(steps, lifetimes):
            query, text, place = ledger.source_of(step.number)
            key = hashlib.sha256(msgspec.json.encode((query, folded))).digest()
            if key not in variants:
                variants[key] = self._add_folded(query, text, place, folded)
            moves.append((variants[key], step.number))
        ledger.move_events(moves)

    def _add_folded(self, query: str, text: str, place: str, folded: Folded) -> int:
        lineage = self._wanted(folded.lineage)
        if lineage.renames and lineage.writes:
            has_edges = any(write.upstreams for write in lineage.writes)
            self._report(lineage if has_edges else replace(lineage, untraced=[]), place)
        if folded.unseen and any(write.operation != "DROP" for write in lineage.writes):
            self._ctx.warn(
                "A staging table was filled before the log starts; let logs overlap",
                f"{place}: {', '.join(map(dataset_name, folded.unseen))}",
            )
        if query and any(map(self._denies, tables_in(folded.lineage))):
            query, text = query.rpartition(":")[2], ""
        variant = self._ledger.add_variant(query, text, lineage, folded.score)
        for urn, score in folded.retracted.items():
            if self._wants(urn):
                self._ledger.add_retraction(variant, urn, score)
        return variant

    def _report(self, lineage: Lineage, place: str) -> bool:
        if lineage.problem:
            self._ctx.warn("A statement is skipped", f"{place}: {lineage.problem}")
        if lineage.untraced:
            advice = "; ingest their tables' schemas first" if lineage.lacks_schemas else ""
            self._ctx.warn(
                f"Some columns cannot be traced for certain{advice}",
                f"{place}: {', '.join(lineage.untraced)}",
            )
        if lineage.incomplete_names:
            self._ctx.warn(
                "A table's name is incomplete, so its URN may be wrong; "
                "set default_db and default_schema",
                f"{place}: {', '.join(lineage.incomplete_names)}",
            )
        return bool(lineage.problem or lineage.untraced or lineage.incomplete_names)
