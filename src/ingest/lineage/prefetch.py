"""Traces statements on the executor's workers before their turn.

What a statement means depends on those before it, so a worker is given the tables as they are now.
Its answer is used only if, when the statement's turn comes, they are still the same.
"""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

from ingest.api.errors import IngestError
from ingest.api.executor import Executor
from ingest.lineage.tables import Connection, Located, Lookups, Path, Tables
from ingest.lineage.tracer import Options, StatementTracer, TraceRequest, TraceResult
from ingest.lineage.values import TableState

_T = TypeVar("_T")
_REQUESTS_IN_A_TASK, _ITEMS_IN_A_BATCH = 40, 500
_PART = r"""(?:"[^"]++"|`[^`]++`|\[[^\]]++\]|\w[\w$-]*+)"""
_NAME = rf"{_PART}(?:\.{_PART})*+"
_LISTED = re.compile(rf"\s*+({_NAME})(?:(?:\s++as)?+\s++\w++)?+\s*+(,?)", re.IGNORECASE)
_BEFORE_A_NAME = re.compile(r"\b(?:from|join|into|update|using|table|view|exists)\s", re.IGNORECASE)
_PARTS = re.compile(_PART)


class _Answer(NamedTuple):
    traced: TraceResult
    """Without its lookups, since tables are the same only within one process."""
    names: tuple[Path, ...]
    assumptions: list[object]


_Asked = list[tuple[TraceRequest, dict[Path, Located]]]


class Prefetcher:
    """Sends batches of statements to workers, and holds their answers until they are needed."""

    def __init__(self, tracer: StatementTracer, tables: Tables, executor: Executor) -> None:
        self._tracer, self._tables, self._executor = tracer, tables, executor
        self._answers: dict[object, _Answer] = {}

    def prefetch(
        self, items: Iterable[_T], ask: Callable[[_T], Iterable[TraceRequest]]
    ) -> Iterator[_T]:
        """Yield the items, each once the statements that `ask` gives for it are traced."""
        under_way: deque[tuple[list[_T], Callable[[], dict[object, _Answer]]]] = deque()
        batch, asked = list[_T](), _Asked()
        for item in items:
            if not (batch or under_way or self._executor.width):
                yield item
                continue
            batch.append(item)
            asked += ((request, self._tables_for(request)) for request in ask(item))
            if len(asked) >= _REQUESTS_IN_A_TASK or len(batch) >= _ITEMS_IN_A_BATCH:
                under_way.append((batch, self._submit(asked)))
                batch, asked = [], []
                while len(under_way) > self._executor.width:
                    yield from self._answered(*under_way.popleft())
        under_way.append((batch, self._submit(asked)))
        while under_way:
            yield from self._answered(*under_way.popleft())

    def answer(self, request: TraceRequest, connection: Connection) -> TraceResult | None:
        found = self._answers.pop(_key(request), None) if self._answers else None
        if found is None or connection.variables:
            return None
        lookups = {name: self._tables.lookup(name, connection) for name in found.names}
        holds = _assumptions(request, lookups, self._tables) == found.assumptions
        return replace(found.traced, lookups=lookups) if holds else None

    def _submit(self, asked: _Asked) -> Callable[[], dict[object, _Answer]]:
        task = partial(_answer_all, self._tracer.options)
        return self._executor.submit(task, asked, dict) if asked else dict

    def _answered(self, batch: list[_T], wait: Callable[[], dict[object, _Answer]]) -> list[_T]:
        self._answers = wait()
        return batch

    def _tables_for(self, request: TraceRequest) -> dict[Path, Located]:
        """Guess from the text which tables it names. A wrong guess costs only time."""
        names = [*map(self._path, _names_in(request.shape))]
        located = {}
        for name in [*names, request.into.name] if request.into else names:
            with suppress(ValueError, LookupError, IngestError):
                table = self._tables.lookup_permanent(name, request.defaults)
                if table.content is None:
                    located[name] = table, self._tables.locate(name, request.defaults)[1]
        return located

    def _path(self, name: str) -> Path:
        spelt, parts = self._tracer.rule.identifier, list[str]()
        for part in _PARTS.findall(name):
            if part[0] not in '"`[':
                parts.append(spelt(part, quoted=False))
            else:
                inner = part[1:-1].split(".") if part[0] == "`" else [part[1:-1]]
                parts += (spelt(each, quoted=True) for each in inner)
        return tuple(parts)


def _names_in(shape: str) -> Iterator[str]:
    for keyword in _BEFORE_A_NAME.finditer(shape):
        position = keyword.end()
        while listed := _LISTED.match(shape, position):
            yield listed[1]
            position = listed.end()
            if not listed[2]:
                break


def _key(request: TraceRequest) -> object:
    defines = request.defines and request.defines.table.urn
    return request.sql, request.defaults, request.into, defines


def _assumptions(request: TraceRequest, lookups: Lookups, tables: Tables) -> list[object]:
    """Return all that an answer depends on besides its key, such as which names share a table."""
    involved = [*lookups.values()]
    assumptions: list[object] = [tables.locate(name, request.defaults)[1] for name in lookups]
    if defines := request.defines:
        involved += defines.table, *defines.stand_ins.values()
        assumptions += defines.by_position, *defines.stand_ins
    places: dict[TableState, int] = {}
    for table in involved:
        facts = table.urn, table.columns, table.complete, [*table.nested.items()], table.plain
        assumptions.append((*facts, table.content is None, places.setdefault(table, len(places))))
    return assumptions


def _answer_all(options: Options, asked: _Asked) -> dict[object, _Answer]:
    tracer, answers = StatementTracer(options), {}
    for request, located in asked:
        tables = tracer.new_tables(lambda _: None)
        tables.given = located
        traced = tracer.trace(request, tables, Connection(request.defaults))
        if _is_self_contained(traced):
            assumptions = _assumptions(request, traced.lookups, tables)
            answer = _Answer(replace(traced, lookups={}), (*traced.lookups,), assumptions)
            answers[_key(request)] = answer
    return answers


def _is_self_contained(traced: TraceResult) -> bool:
    """Return whether a worker's answer holds in the run's own process.

    A temporary table refers to other tables, and the run has more stack than a worker.
    """
    tables = [*traced.lookups.values(), *filter(None, traced.changes.shared.values())]
    has_temporary = traced.changes.temporary or any(t.content is not None for t in tables)
    return not (has_temporary or traced.ran_out_of_stack)
