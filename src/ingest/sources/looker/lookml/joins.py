"""Finds the keys on which an explore joins its views, and the tables behind those."""

import re
from collections.abc import Callable, Iterator

from ingest.lineage import SqlTracer, TableJoin, TableSchema
from ingest.sources.looker.lookml import parameters
from ingest.sources.looker.lookml.models import Model, Use
from ingest.sources.looker.lookml.syntax import Block
from ingest.sources.looker.lookml.views import View

Behind = Callable[[View, Block | str], tuple[str, str] | None]
"""Returns the table's column that a view's field, or a column of its table, plainly is."""

_REFERENCE = re.compile(r"\$\{\s*(\w+)\.(\w+)\s*\}")
_FIELD = "lookml_field_"


def joins_in_explore(
    model: Model, name: str, sql: SqlTracer, behind: Behind
) -> Iterator[TableJoin]:
    """Yield each join between two views, and again between tables if all its keys are plain."""
    uses = model.uses[name]
    views = {use.alias: view for use in uses if (view := model.view(use.view))}

    def target(alias: str, key: str) -> Block | str | None:
        is_field = key.startswith(_FIELD)
        return views[alias].field(key.removeprefix(_FIELD)) if is_field else key

    def in_view(alias: str, key: str) -> tuple[str, str] | None:
        found = target(alias, key)
        return (views[alias].urn, found.name) if isinstance(found, Block) else None

    def in_table(alias: str, key: str) -> tuple[str, str] | None:
        return behind(views[alias], found) if (found := target(alias, key)) else None

    for use in uses[1:]:
        for join in _between_aliases(use, model, sql):
            if join.left in views and join.right in views:
                yield from filter(None, (join.followed(in_view), join.followed(in_table)))


def _between_aliases(use: Use, model: Model, sql: SqlTracer) -> list[TableJoin]:
    """Return what a `join` block matches, with aliases for tables and a prefix on each field."""
    condition = _condition(use, model)
    if not condition or "{%" in condition or "{{" in condition:
        return []
    aliases = [each.alias for each in model.uses[use.explore]]
    named = [alias for alias in aliases if re.search(rf"\b{re.escape(alias)}\.", condition)]
    if len(named) < 2:
        return []
    quote = sql.quote
    condition = _REFERENCE.sub(lambda m: f"{m[1]}.{quote(_FIELD + m[2])}", condition)
    # An alias such as `order` may be a keyword.
    names = {alias: f"lookml_view_{number}" for number, alias in enumerate(named)}
    condition = re.sub(r"(?<![\w.])\w+(?=\.)", lambda m: names.get(m[0], m[0]), condition)
    tables = {names[alias]: TableSchema(alias) for alias in named}
    return sql.select(f"SELECT 1 FROM {', '.join(tables)} WHERE {condition}\n", tables).joins


def _condition(use: Use, model: Model) -> str:
    """Return a join's condition as `sql_on` would have it, with an alias in each reference."""
    values, base = use.block.values, model.uses[use.explore][0]
    if values.get("sql_on"):
        return parameters.qualified(values["sql_on"], use, model)
    if len(keys := parameters.primary_key(use, model)) != 1:
        return ""
    if values.get("foreign_key"):
        own = parameters.qualified(f"${{{values['foreign_key']}}}", base, model)
    else:
        own = parameters.qualified(values.get("sql_foreign_key", ""), use, model)
    return own and f"{own} = ${{{use.alias}.{keys[0]}}}"
