"""Writes SQL for a view's table and fields, traces it, and notes the tables that it reads."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ingest import dataset_name
from ingest.lineage import ResultColumn, Rows, TableJoin, TableSchema
from ingest.sources.looker.lookml.connections import Warehouse
from ingest.sources.looker.lookml.constants import UNKNOWN
from ingest.sources.looker.lookml.models import Model, offered
from ingest.sources.looker.lookml.parameters import in_query
from ingest.sources.looker.lookml.references import (
    OWN_ALIAS,
    REFERENCES,
    References,
    explicit_references,
)
from ingest.sources.looker.lookml.syntax import Block
from ingest.sources.looker.lookml.templates import MAX_RENDERINGS, Rendered, Templates
from ingest.sources.looker.lookml.views import View, Warn

_MODEL_TRAINING = re.compile(
    r"\s*create\s+(?:or\s+replace\s+)?model\b.*?\bas\s*(?=\(*\s*(?:select|with)\b)",
    re.IGNORECASE | re.DOTALL,
)
_NO_EDGE = {
    "unknown": "A table's name has a part with no value, so it gives no edge",
    "incomplete": "A table's name is incomplete; set `default_db` and `default_schema`",
    "invalid": "A table's name is not a valid one, so it gives no edge",
}
_PRINTS = re.compile(r"\{\{|\{%-?\s*parameter\b")
_CHOOSES_A_TABLE = re.compile(
    r"\b(from|join)\s*\{%|\{%-?\s*(if|elsif|else|when|unless)\b[^%]*+%\}[^{]*\b(from|join)\b",
    re.IGNORECASE,
)
_BRANCHES = re.compile(r"\{%-?\s*(if|unless|case|for)\b")
_MORE_OF_A_WITH = re.compile(r"\s*,")


class DerivedSql(NamedTuple):
    """Holds a derived table's SQL."""

    sql: str
    is_script: bool = False


class Named(NamedTuple):
    """Holds what follows FROM: a table, a subquery or an UNNEST."""

    sql: str
    assumed: bool = False
    """It is the view's name, and nothing shows that the view is used as a table."""


class Joined(NamedTuple):
    """Holds a join that is written out, and the alias that it gives the view."""

    sql: str
    alias: str


Definition = DerivedSql | Named | Joined | Block
"""The block is an `explore_source`."""


def definitions(view: View, model: Model) -> list[Definition]:
    """Return what `${TABLE}` stands for: several, if explores put the view on different tables."""
    found: list[Definition] = []
    own, needs_default = _own(view.block), False
    for use in model.uses_of_view.get(view.name, ()):
        values = use.block.values
        if "sql" in values:
            found += [Joined(values["sql"], use.alias)] * bool(values["sql"] and not own)
        elif values.get("sql_table_name"):
            found.append(Named(values["sql_table_name"]))
        else:
            needs_default = True
    is_abstract = view.block.values.get("extension") == "required"
    if own is None and not view.unread and not view.block.one("derived_table"):
        if needs_default or view.name in model.read_as_tables:
            own = Named(view.name)
        elif not is_abstract and view.name not in model.uses_of_view:
            own = Named(view.name, assumed=True)
    return [*dict.fromkeys([*filter(None, [own]), *found])]


def _own(view: Block) -> Definition | None:
    derived = view.one("derived_table")
    if not derived:
        return Named(name) if (name := view.values.get("sql_table_name")) else None
    if process := derived.one("create_process"):
        return DerivedSql("\n;\n".join(process.lists.get("sql_step", ())), is_script=True)
    if sql := derived.values.get("sql_create"):
        # A model's columns are not those that it was trained on, but its tables are.
        training = _MODEL_TRAINING.match(sql)
        query = training and f"SELECT NULL AS model FROM ({sql[training.end() :].rstrip('; ')}\n) t"
        return DerivedSql(query or sql, is_script=not training)
    return DerivedSql(sql) if (sql := derived.values.get("sql")) else derived.one("explore_source")


@dataclass
class ModelContext:
    """Holds what the views of one model are traced with."""

    model: Model
    warehouse: Warehouse
    templates: Templates
    warn: Warn
    reads_derived_sql: bool
    looker_tables: set[TableSchema] = field(default_factory=set)
    """Those that stand for views and explores."""


class FromClause(NamedTuple):
    """Holds what follows the table of references in a FROM clause, and the view's alias in it."""

    clause: str
    alias: str = OWN_ALIAS


NO_TABLE = FromClause(f"CROSS JOIN (SELECT NULL AS {UNKNOWN}) AS {OWN_ALIAS}")


class ViewQueries:
    """Renders and traces the SQL of one view."""

    def __init__(
        self, view: View, context: ModelContext, table_of: Callable[[View], TableSchema]
    ) -> None:
        self.view, self.context, self._warehouse = view, context, context.warehouse
        self.references = References(view, context.model, context.warehouse, table_of, self.missing)
        self.upstreams: set[str] = set()
        self.failed = False
        """Its SQL, or a file that it needs, cannot be read."""
        self.is_partial = False
        """Some of its SQL is not traced, so it may use any column of its upstreams."""
        self.dependencies: set[tuple[TableSchema, str, str]] = set()
        """As in `Rows.dependencies`."""
        self.joins: set[TableJoin] = set()
        """Those in its SQL, of tables and of the stand-ins for other views."""
        self._unset: dict[str, None] = {}

    def values(
        self, texts: list[str], source: FromClause, *, for_other: bool = False
    ) -> list[ResultColumn]:
        """Trace expressions in one query, which is halved until those that fail are known.

        With `for_other` they are another view's, so their columns do not count as used by this one.
        """
        if not texts:
            return []
        items = (self.references.as_sql(text, source.alias) for text in texts)
        rows = self.select([f"(\n{item}\n) AS v{n}" for n, item in enumerate(items)], source)
        if not rows.problem and len(rows.columns) == len(texts):
            if not for_other:
                self.note_reads(rows)
            return rows.columns
        if half := len(texts) // 2:
            return self.values(texts[:half], source) + self.values(texts[half:], source)
        parts = [part for part in explicit_references(texts[0]) if part != texts[0]]
        origins = [origin for value in self.values(parts, source) for origin in value.origins]
        return [ResultColumn("", origins, doubtful=True)]

    def select(self, items: list[str], source: FromClause) -> Rows:
        sql = f"SELECT {', '.join(items)} FROM {REFERENCES}\n{source.clause}"
        return self._warehouse.rows(sql, self.references.given())

    def note_reads(self, rows: Rows) -> None:
        self.dependencies.update(rows.dependencies)
        tables = {}
        for table in rows.upstreams:
            if table.urn != REFERENCES and (urn := self.urn_of(table)):
                self.upstreams.add(urn)
                tables[table.urn] = urn

        def known(table: str, column: str) -> tuple[str, str] | None:
            is_known = table in tables and UNKNOWN not in column.lower()
            return (tables[table], column) if is_known else None

        self.joins.update(filter(None, (join.followed(known) for join in rows.joins)))

    def urn_of(self, table: TableSchema) -> str | None:
        """Return a table's URN, or None with a warning if its name is in doubt."""
        if table in self.context.looker_tables:
            return table.urn
        if not self._warehouse.is_mapped:
            return None
        if doubt := self._warehouse.doubt_about(table):
            name = re.sub(UNKNOWN, "?", dataset_name(table.urn), flags=re.IGNORECASE)
            unset = f"; set {', '.join(self._unset)}" * (doubt == "unknown" and bool(self._unset))
            self.warn(_NO_EDGE[doubt], name + unset)
            return None
        return self._warehouse.urn_of(table)

    def render(
        self, sql: str, field_name: str | None = None, *, is_name: bool = False
    ) -> list[str]:
        """Return each form of a template. `is_name` says that all of it is a table's name."""
        # In a field only printed names combine, since its references count in every branch.
        combine = not field_name or len(_PRINTS.findall(sql)) > 1
        rendered = self.context.templates.render(sql, self.references.choices, combine=combine)
        for name in rendered.constants:
            if name in self.context.templates.recipe_constants:
                cure = f"{name} is blank or refers to itself, in the recipe or an override_constant"
            else:
                cure = f"add to the recipe: lookml_constants: {{{name}: VALUE}}"
                self._unset[f"lookml_constants.{name}"] = None
            message = "A constant is undefined or blank, so the names with it give no edge"
            self.context.warn(message, cure)
        self.is_partial |= self._is_partial(sql, rendered)
        if rendered.problem:
            detail = ": ".join(filter(None, [field_name, rendered.problem]))
            self.warn("Liquid cannot be rendered", detail)
        if field_name:
            return rendered.forms
        unset = [f"liquid_variables.{name}" for name in rendered.variables]
        self._unset |= dict.fromkeys(unset)
        if unset and (_CHOOSES_A_TABLE.search(f"from {sql}" if is_name else sql)):
            self.warn("A table may depend on a variable that is taken as nil", ", ".join(unset))
        if rendered.cut_short:
            self.warn(f"Only {MAX_RENDERINGS} of a template's forms are traced")
        return rendered.forms

    def _is_partial(self, sql: str, rendered: Rendered) -> bool:
        """Return whether Looker may run SQL that is in none of the forms."""
        if rendered.problem or rendered.cut_short or (rendered.variables and _BRANCHES.search(sql)):
            return True
        code_only = self._warehouse.sql.code_only
        return any(UNKNOWN in code_only(form) for form in rendered.forms if UNKNOWN in form)

    def missing(self, written: str) -> None:
        self.is_partial = True
        self.failed |= self.context.model.is_incomplete
        if self.view.block.values.get("extension") != "required":
            self.warn("A reference names nothing in its model", written)

    def warn(self, message: str, detail: str | None = None) -> None:
        where = f"{self.view.name} ({self.view.parts[0].place})"
        self.context.warn(message, f"{where}: {detail}" if detail else where)


def from_clauses(queries: ViewQueries) -> list[FromClause]:
    """Return the FROM clauses in which a view's fields are traced."""
    sources = []
    for each in definitions(queries.view, queries.context.model):
        sources += _native(each, queries) if isinstance(each, Block) else _in_sql(each, queries)
    return sources


def _in_sql(definition: DerivedSql | Named | Joined, queries: ViewQueries) -> list[FromClause]:
    context, is_derived = queries.context, isinstance(definition, DerivedSql)
    forms = queries.render(definition.sql, is_name=isinstance(definition, Named))
    queries.failed |= not forms
    attempts = [_attempt(definition, form, queries) for form in forms if form.strip()]
    worked = [(source, rows) for source, rows in attempts if not rows.problem]
    queries.is_partial |= len(worked) < len(attempts)
    is_wanted = context.warehouse.is_mapped and (context.reads_derived_sql or not is_derived)
    if attempts and not worked and is_wanted:
        queries.failed = True
        if is_derived:
            queries.warn("A derived table's SQL cannot be traced", attempts[0][1].problem)
        else:
            queries.warn("A view's table cannot be traced", definition.sql[:200])
    if isinstance(definition, Named) and definition.assumed:
        worked = [(source, rows) for source, rows in worked if _is_known(rows)]
    for _, rows in worked:
        queries.note_reads(rows)
    return [source for source, _ in worked]


def _attempt(
    definition: DerivedSql | Named | Joined, form: str, queries: ViewQueries
) -> tuple[FromClause, Rows]:
    references, warehouse = queries.references, queries.context.warehouse
    if isinstance(definition, DerivedSql):
        sql, rows = references.as_sql(form), Rows(problem="not asked for")
        # Looker puts other derived tables in a WITH clause, which this one may continue.
        if more := _MORE_OF_A_WITH.match(warehouse.sql.code_only(sql)):
            sql = f"WITH {sql[more.end() :]}"
        if queries.context.reads_derived_sql:
            rows = warehouse.rows(sql, references.given(), is_script=definition.is_script)
        return _on(rows, queries), rows
    if isinstance(definition, Joined):
        source = FromClause(references.as_sql(form, definition.alias), definition.alias)
    else:
        table = references.as_table(form.rstrip().rstrip(";"))
        source = FromClause(f"CROSS JOIN {table}\nAS {OWN_ALIAS}")
    return source, queries.select(["1"], source)


def _native(query: Block, queries: ViewQueries) -> list[FromClause]:
    """Trace an `explore_source`. Outside any model an explore has no URN, so its views stand in."""
    model, name = queries.context.model, query.name
    if name not in model.uses:
        queries.missing(f"explore_source: {name}")
        return []
    fields, base = offered(model, name), model.uses[name][0].alias

    def origin_of(path: str) -> tuple[TableSchema, str] | None:
        path = path if "." in path else f"{base}.{path}"
        if path not in fields:
            queries.missing(f"field: {path}")
            return None
        view, member = fields[path]
        urn, part = (
            (model.explore_urn(name), path) if model.exists else (view.urn, member.field.name)
        )
        queries.context.looker_tables.add(table := TableSchema(urn))
        return table, part

    columns = []
    for column in query.all("column"):
        if origin := origin_of(column.values.get("field", column.name)):
            columns.append(ResultColumn(column.name, [origin]))
            queries.dependencies.add((*origin, "mention"))
    for path, use in in_query(query):
        if origin := origin_of(path):
            queries.dependencies.add((*origin, use))
    if model.exists:
        queries.upstreams.add(model.explore_urn(name))
    source = _on(Rows(columns), queries)
    for derived in query.all("derived_column"):
        forms = queries.render(derived.values.get("sql", "NULL"), derived.name)
        values = queries.values(forms, source)
        columns += [replace(value, name=derived.name) for value in values[:1]]
        source = _on(Rows(columns), queries)
    return [source]


def _on(rows: Rows, queries: ViewQueries) -> FromClause:
    return FromClause(f"CROSS JOIN {queries.references.add_table(rows)} AS {OWN_ALIAS}")


def _is_known(rows: Rows) -> bool:
    return any(table.columns for table in rows.upstreams if table.urn != REFERENCES)
