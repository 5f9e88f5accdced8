"""Finds the LookML parameters that use a field or a column without taking its value."""

import re
from collections.abc import Iterator

from ingest.sources.looker.lookml.models import Model, Use
from ingest.sources.looker.lookml.syntax import Block
from ingest.sources.looker.lookml.views import View, filtered_fields

Named = Iterator[tuple[str, str]]
"""SQL or fields' names, each with its use as in `Dependency`."""

_SQL_IN_EXPLORES = {
    **dict.fromkeys(("sql_on", "sql_foreign_key"), "join"),
    **dict.fromkeys(("sql_where", "sql_always_where", "sql_always_having"), "filter"),
}
_LISTS_IN_QUERIES = {
    **dict.fromkeys(("dimensions", "pivots"), "group"),
    **dict.fromkeys(("measures", "unless"), "mention"),
    "sorts": "order",
}
_BLOCKS_IN_QUERIES = {"sort": ("field", "order"), "bind_filters": ("to_field", "filter")}
_IN_AN_EXPRESSION = re.compile(r"\$\{\s*([\w.]+)\s*\}")
_IN_LIQUID = re.compile(r"\b((?:\w+\.)?\w+)\._(?:rendered_|linked_|filterable_)?value\b")
_UNQUALIFIED = re.compile(r"\$\{\s*(\w+)\s*\}")


def in_query(query: Block) -> Named:
    """Yield the fields that an `explore_source`, a `query` or a block of filters names."""
    custom = _IN_AN_EXPRESSION.findall(query.values.get("expression_custom_filter", ""))
    yield from ((name, "filter") for name in (*filtered_fields(query), *custom))
    for key, use in _LISTS_IN_QUERIES.items():
        yield from ((name, use) for name in query.lists.get(key, ()))
    for block in query.all(*_BLOCKS_IN_QUERIES):
        key, use = _BLOCKS_IN_QUERIES[block.key]
        if key in block.values:
            yield block.values[key], use


def fields_named_in_view(view: View) -> Named:
    """Yield the fields that a view's own fields, or its bound filters, bring into a query."""
    for field in view.fields:
        yield from ((name, "filter") for name in filtered_fields(field))
        if name := field.values.get("order_by_field"):
            yield name, "order"
        links = (text for link in field.all("link") for text in link.values.values())
        shown = _IN_LIQUID.findall(" ".join([field.values.get("html", ""), *links]))
        yield from ((name, "mention") for name in (*field.lists.get("required_fields", ()), *shown))
    derived = view.block.one("derived_table")
    source = derived and derived.one("explore_source")
    for bound in source.all("bind_filters") if source else ():
        yield bound.values.get("from_field", ""), "filter"


def sql_in_explore(model: Model, name: str) -> Named:
    """Yield the SQL by which an explore joins and filters. A field's name becomes a reference."""
    base = model.uses[name][0]
    for use in model.uses[name]:
        values = use.block.values
        for key, how in _SQL_IN_EXPLORES.items():
            if values.get(key):
                yield qualified(values[key], use, model), how
        if key := values.get("foreign_key", ""):
            yield qualified(f"${{{key}}}", base, model), "join"
        if key or values.get("sql_foreign_key"):
            yield from ((f"${{{use.alias}.{field}}}", "join") for field in primary_key(use, model))
    for field, how in _fields_named_in_explore(base.block):
        yield qualified(f"${{{field}}}", base, model), how


def qualified(sql: str, use: Use, model: Model) -> str:
    """Return the SQL of an explore or a join with an alias in each reference that has none."""
    view, base = model.view(use.view), model.uses[use.explore][0]

    def with_alias(found: re.Match[str]) -> str:
        if found[1] == "TABLE":
            return use.alias
        return f"${{{use.alias if view and view.field(found[1]) else base.alias}.{found[1]}}}"

    return _UNQUALIFIED.sub(with_alias, sql)


def triggers(view: View, model: Model) -> list[str]:
    """Return the queries that tell Looker when to rebuild a derived or an aggregate table."""
    stored = [
        *view.block.all("derived_table"),
        *(m for table in view.block.all("aggregate_table") for m in table.all("materialization")),
    ]
    groups = (block.values.get("datagroup_trigger", "") for block in stored)
    found = [block.values.get("sql_trigger_value") for block in stored]
    found += (
        model.datagroups[g].values.get("sql_trigger") for g in groups if g in model.datagroups
    )
    return [*dict.fromkeys(filter(None, found))]


def _fields_named_in_explore(explore: Block) -> Named:
    aggregates = (query for table in explore.all("aggregate_table") for query in table.all("query"))
    for query in (*explore.all("always_filter", "conditionally_filter", "query"), *aggregates):
        yield from in_query(query)
    for block in explore.all("access_filter"):
        if "field" in block.values:
            yield block.values["field"], "filter"
    yield from ((name, "mention") for name in explore.lists.get("cancel_grouping_fields", ()))


def primary_key(use: Use, model: Model) -> list[str]:
    """Return the fields that make up the primary key of a joined view."""
    view = model.view(use.view)
    fields = view.fields if view else ()
    return [f.name for f in fields if f.values.get("primary_key", "").lower() in ("yes", "true")]
