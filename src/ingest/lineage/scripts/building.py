"""Applies each traced statement to the tables, and tells the engine what their columns now are."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace

from ingest.lineage.dialects import POSTGRESES
from ingest.lineage.engine import Engine
from ingest.lineage.results import ColumnEdge, Write
from ingest.lineage.routines.code import NOTHING, Code
from ingest.lineage.routines.step import Step
from ingest.lineage.scripts.column_types import parsed_type
from ingest.lineage.scripts.ddl import Creation, DdlReader, column_named
from ingest.lineage.scripts.ordering import Statement
from ingest.lineage.scripts.results import DefinedColumn, DefinedTable, ProblemKind, ScriptProblem
from ingest.lineage.scripts.schema import Schema
from ingest.lineage.tables import Defaults, Path
from ingest.lineage.values import TableState
from ingest.model.urn import dataset_name

_DROP_OF_MANY = r"drop (\w+) (?:if exists )?(.*?)(?: cascade| restrict)?"
_CAST = r"(?:try_|safe_)?cast ?(\([^()]*\))"


class Builder:
    """Builds a `Schema`. `own` has the URNs of the tables that are made, with the scripts that do.

    What is known of those from elsewhere is out of date, and is hidden from the engine. For the
    `unsure` ones it is the other way round.
    """

    def __init__(
        self, engine: Engine, own: Mapping[str, set[str]], unsure: Collection[str]
    ) -> None:
        self._tables, self._language = engine.tables, engine.language
        self._ddl, self._own, self._unsure = DdlReader(engine.language), own, unsure
        self.schema = Schema(bound=engine.dialect in (*POSTGRESES, "sqlite"))
        self.problems: list[ScriptProblem] = []
        for urn in own:
            self._publish(urn)

    def urn(self, name: Path, defaults: Defaults) -> str:
        return self._tables.lookup_permanent(name, defaults).urn

    def apply(self, step: Step, statement: Statement, defaults: Defaults) -> None:
        code, lineage, script = self._language.code(step.sql), step.lineage, statement.script.name
        cascades = self._language.dialect in POSTGRESES and code.has(r"\bcascade\b")
        creation, touched = self._ddl.creation(code), {write.table for write in lineage.writes}
        if lineage.renames:
            self.schema.rename(dict(lineage.renames), script)
            touched.update(urn for pair in lineage.renames for urn in pair)
        elif statement.script.is_migration and code.starts("drop schema|drop database"):
            kind, listed = code.match(_DROP_OF_MANY) or (code, NOTHING)
            for urn in sorted(touched := self._tables_in(kind, listed, defaults)):
                self.schema.drop(urn, script, cascades=cascades)
        elif creation and not creation.is_temporary:
            if urn := self.urn(creation.name, defaults):
                self._create(urn, creation, step, statement, defaults)
                touched.add(urn)
        elif (name := self._ddl.altered_table(code)) and (urn := self.urn(name, defaults)):
            if lineage.writes or lineage.problem or not code.starts("alter"):
                self._alter(urn, code, statement, cascades=cascades)
                touched.add(urn)
            self._fill([write for write in lineage.writes if write.upstreams], script)
        else:
            for write in lineage.writes:
                self._write(write, code, statement, cascades=cascades)
        for urn in touched:
            self._publish(urn)

    def _write(self, write: Write, code: Code, statement: Statement, *, cascades: bool) -> None:
        script, old = statement.script, self.schema.tables.get(write.table)
        if write.operation == "DROP":
            self._drop(write.table, statement, cascades=cascades)
        elif write.operation == "CREATE" and not (statement.is_bare_query and old and old.kind):
            is_view = statement.is_bare_query and script.is_view
            table = DefinedTable(write.table, "view" if is_view else "table", definition=code.text)
            table.is_bare_query = statement.is_bare_query
            self._from_query(table, write._replace(kind="VIEW") if is_view else write)
            self._put(table, statement)
        elif write.operation == "ALTER" and old and old.kind:
            self._follow_engine(self.schema.table(write.table, script.name))
        else:
            self._fill([write], script.name)

    def _drop(self, urn: str, statement: Statement, *, cascades: bool) -> None:
        script, makers = statement.script, self._own.get(urn)
        if script.is_migration or not makers or script.name in makers:
            self.schema.drop(urn, script.name, cascades=cascades)
        else:
            # It may as well be a script that clears the database before the others are run.
            detail = f"it drops {dataset_name(urn)}, and has no number that says when"
            self._note("opaque", statement, detail)

    def _note(self, kind: ProblemKind, statement: Statement, detail: str) -> None:
        place = statement.script.name, statement.line
        self.problems.append(ScriptProblem(kind, *place, detail, statement.sql))

    def _tables_in(self, kind: Code, listed: Code, defaults: Defaults) -> set[str]:
        """Return the URNs of the tables in some schemas or databases."""
        is_outermost = kind.key == "database" and self._tables.namer.rule.parts == 3
        inside = ("x", "x") if is_outermost else ("x",)
        urns = (self.urn((*self._language.spelt(n), *inside), defaults) for n in listed.items())
        starts = tuple(urn.rpartition(",")[0][: 1 - 2 * len(inside)] for urn in urns if urn)
        return {urn for urn in self.schema.tables if urn.startswith(starts)}

    def _fill(self, writes: list[Write], script: str) -> None:
        for write in writes:
            if write.upstreams:
                self.schema.table(write.table, script).writes.append(write)

    def _create(
        self, urn: str, creation: Creation, step: Step, statement: Statement, defaults: Defaults
    ) -> None:
        old, table = self.schema.tables.get(urn), replace(creation.table, urn=urn)
        others = [write for write in step.lineage.writes if write.table != urn]
        self._fill(others, statement.script.name)
        if creation.is_partition or (creation.if_missing and old and old.kind):
            return
        write = next((write for write in step.lineage.writes if write.table == urn), None)
        if creation.has_query:
            self._from_query(table, write)
        else:
            models = [self._columns_of(self.urn(name, defaults)) for name in creation.models]
            inherited = [replace(column) for columns, _ in models for column in columns]
            names = {column.name for column in inherited}
            table.columns = inherited + [c for c in table.columns if c.name not in names]
            table.all_columns = bool(table.columns) and all(whole for _, whole in models)
            table.writes = [write] if write else []
        if old and old.kind == table.kind == "view":
            table.description = table.description or old.description
        self._put(table, statement)

    def _put(self, table: DefinedTable, statement: Statement) -> None:
        old, script = self.schema.tables.get(table.urn), statement.script
        table.scripts = [script.name]
        if old and not (old.kind and (script.is_migration or old.scripts[0] == script.name)):
            # No order tells which of them is run last, so each may be what feeds it.
            table.scripts += (name for name in old.scripts if name != script.name)
            table.writes = old.writes + table.writes
            if old.kind and not old.is_bare_query:
                detail = f"{dataset_name(table.urn)} is made by {old.scripts[0]} too"
                self._note("conflict", statement, detail)
        elif old and not all(write.supersedes for write in table.writes):
            table.writes = old.writes + table.writes
        self.schema.create(table)

    def _from_query(self, table: DefinedTable, write: Write | None) -> None:
        """Give a table the columns that the engine has found, with the types that are certain."""
        found, listed = self._tables.current(table.urn), replace(table)
        edges: dict[str, list[ColumnEdge]] = {}
        for edge in write.columns if write else ():
            edges.setdefault(edge.column, []).append(edge)
        table.writes = [write] if write else []
        table.all_columns = bool(found and found.complete)
        table.columns = []
        for name in found.columns if found and found.complete else edges:
            column = column_named(listed, name) or DefinedColumn(name)
            if not column.type and name in edges:
                types = {self._type_of(edge.upstreams, edge.expression) for edge in edges[name]}
                column.type = types.pop() if len(types) == 1 else ""
            table.columns.append(replace(column, name=name))

    def _type_of(self, origins: tuple[tuple[str, str], ...], expression: str | None) -> str:
        if expression is None:
            if any(urn in self._unsure for urn, _ in origins):
                return ""
            tables = ((self.schema.tables.get(urn), name) for urn, name in origins)
            columns = [table and column_named(table, name) for table, name in tables]
            types = {column.type if column else "" for column in columns}
            text = types.pop() if len(types) == 1 else ""
            return re.sub(r"(?i)^(small|big|)serial$", r"\1int", text)
        cast = self._language.code(expression).match(_CAST)
        typed = cast and cast[0].inner.match(r".*\bas (.+)")
        return typed[0].text if typed and parsed_type(typed[0].text, self._language.dialect) else ""

    def _columns_of(self, urn: str) -> tuple[list[DefinedColumn], bool]:
        """Return a table's columns, and whether those are all."""
        if (table := self.schema.tables.get(urn)) and (table.kind or table.all_columns):
            return table.columns, table.all_columns
        known = None if urn in self._own else self._tables.listed(urn)
        return [*map(DefinedColumn, known.columns if known else ())], bool(known and known.complete)

    def _alter(self, urn: str, code: Code, statement: Statement, *, cascades: bool) -> None:
        table = self.schema.table(urn, statement.script.name)
        table.columns, table.all_columns = self._columns_of(urn)
        done = self._ddl.alter(table, code)
        table.all_columns &= done.is_understood
        if names := {**dict.fromkeys(done.dropped), **done.renamed}:
            self.schema.change_columns(urn, names, cascades=cascades)
        if done.takes_a_column and not table.all_columns:
            detail = f"it takes a column from {dataset_name(urn)}, whose columns are unknown"
            self._note("opaque", statement, detail)

    def _follow_engine(self, table: DefinedTable) -> None:
        """Take over a change that only the engine can read, as `sp_rename` of a column."""
        found = self._tables.current(table.urn)
        if not (found and found.complete and len(found.columns) == len(table.columns)):
            table.all_columns = False
            return
        pairs = [*zip(table.columns, found.columns, strict=True)]
        names = {column.name: name for column, name in pairs if column.name != name}
        table.columns = [replace(column, name=name) for column, name in pairs]
        table.primary_key = [names.get(key, key) for key in table.primary_key]
        self.schema.change_columns(table.urn, names, cascades=False)

    def _publish(self, urn: str) -> None:
        table, now = self.schema.tables.get(urn), self._tables.current(urn)
        if urn in self._unsure and self._tables.is_listed(urn):
            self._tables.remember(urn, None)
        elif (table and (table.kind or table.all_columns)) or urn in self._own:
            names = tuple(column.name for column in table.columns) if table else ()
            complete, known = bool(table and table.all_columns), self._tables.listed(urn)
            if not now or (now.columns, now.complete) != (names, complete):
                nested = known.nested if known else {}
                self._tables.remember(urn, TableState(urn, names, complete, nested))
