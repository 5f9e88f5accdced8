"""From the definitions of a view's table to the FROM clauses that its fields are traced in."""

import re
from dataclasses import replace

from ingest.lineage import ResultColumn, Rows, TableSchema
from ingest.sources.looker.lookml.explores import offered
from ingest.sources.looker.lookml.queries import Queries, Source
from ingest.sources.looker.lookml.references import OWN_ALIAS, REFERENCES
from ingest.sources.looker.lookml.syntax import Block
from ingest.sources.looker.lookml.tables import Joined, Named, Statement, definitions

_MORE_OF_A_WITH = re.compile(r"\s*,")


def from_clauses(queries: Queries) -> list[Source]:
    return [
        source
        for each in definitions(queries.view, queries.setting.model)
        for source in (
            _native(each, queries) if isinstance(each, Block) else _in_sql(each, queries)
        )
    ]


def _in_sql(definition: Statement | Named | Joined, queries: Queries) -> list[Source]:
    setting, is_derived = queries.setting, isinstance(definition, Statement)
    forms = queries.render(definition.sql, is_name=isinstance(definition, Named))
    queries.failed |= not forms
    attempts = [_attempt(definition, form, queries) for form in forms if form.strip()]
    worked = [(source, rows) for source, rows in attempts if not rows.problem]
    is_wanted = setting.warehouse.is_mapped and (setting.reads_derived_sql or not is_derived)
    if attempts and not worked and is_wanted:
        queries.failed = True
        if is_derived:
            queries.warn("A derived table's SQL cannot be traced", attempts[0][1].problem)
        else:
            queries.warn("A view's table cannot be traced", definition.sql[:200])
    if isinstance(definition, Named) and definition.assumed:
        worked = [(source, rows) for source, rows in worked if _is_known(rows)]
    for _, rows in worked:
        queries.note_tables(rows)
    return [source for source, _ in worked]


def _attempt(
    definition: Statement | Named | Joined, form: str, queries: Queries
) -> tuple[Source, Rows]:
    references, warehouse = queries.references, queries.setting.warehouse
    if isinstance(definition, Statement):
        sql, rows = references.as_sql(form), Rows(problem="not asked for")
        # Looker puts other derived tables in a WITH clause, which this one may continue.
        if more := _MORE_OF_A_WITH.match(warehouse.sql.code_only(sql)):
            sql = f"WITH {sql[more.end() :]}"
        if queries.setting.reads_derived_sql:
            rows = warehouse.rows(sql, references.given(), is_script=definition.is_script)
        return _on(rows, queries), rows
    if isinstance(definition, Joined):
        source = Source(references.as_sql(form, definition.alias), definition.alias)
    else:
        table = references.as_table(form.rstrip().rstrip(";"))
        source = Source(f"CROSS JOIN {table}\nAS {OWN_ALIAS}")
    return source, queries.select(["1"], source)


def _native(query: Block, queries: Queries) -> list[Source]:
    """An `explore_source`. Outside any model an explore has no URN, so its views stand in."""
    model, name = queries.setting.model, query.name
    if name not in model.uses:
        queries.missing(f"explore_source: {name}")
        return []
    fields, base, columns = offered(model, name), model.uses[name][0].alias, []
    for column in query.all("column"):
        path = column.values.get("field", column.name)
        path = path if "." in path else f"{base}.{path}"
        if path not in fields:
            queries.missing(f"field: {path}")
            continue
        view, member = fields[path]
        urn, part = (
            (model.explore_urn(name), path) if model.exists else (view.urn, member.field.name)
        )
        queries.setting.looker_tables.add(table := TableSchema(urn))
        columns.append(ResultColumn(column.name, [(table, part)]))
    if model.exists:
        queries.upstreams.add(model.explore_urn(name))
    source = _on(Rows(columns), queries)
    for derived in query.all("derived_column"):
        forms = queries.render(derived.values.get("sql", "NULL"), derived.name)[:1]
        columns += [replace(value, name=derived.name) for value in queries.values(forms, source)]
        source = _on(Rows(columns), queries)
    return [source]


def _on(rows: Rows, queries: Queries) -> Source:
    return Source(f"CROSS JOIN {queries.references.add_table(rows)} AS {OWN_ALIAS}")


def _is_known(rows: Rows) -> bool:
    return any(table.columns for table in rows.upstreams if table.urn != REFERENCES)
