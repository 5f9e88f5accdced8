"""Refuses a query that is too deep or too costly, before any of it runs."""

from collections.abc import Iterator, Mapping
from typing import Any

import graphql as g
from graphql.utilities import value_from_ast_untyped

from ingest.api.errors import ConfigError
from ingest.catalog import PAGE
from ingest.model import Json

MAX_TOKENS = 10_000
MAX_DEPTH = 15
MAX_FIELDS = 500
MAX_COST = 100_000
ROOT_COST = 1000
"""A field at the top may search the whole catalog."""

_MAX_OFFSET = 10_000_000


def check_size(
    operation: g.OperationDefinitionNode, fragments: Mapping[str, Any], most: int
) -> None:
    """Refuse an operation that is too deep, or has more than `most` fields.

    It needs no valid document, so it can come before the validation, whose time it bounds.
    """
    pending, count = [(operation.selection_set, 0)], 0
    while pending:
        selections, depth = pending.pop()
        for node in selections.selections:
            if (count := count + 1) > most:
                raise ConfigError(
                    f"A query may have {most:,} fields, with its fragments spelt out."
                )
            deeper = depth + isinstance(node, g.FieldNode)
            if deeper > MAX_DEPTH and not _is_type_reference(node):
                raise ConfigError(f"A query may be {MAX_DEPTH} fields deep at most.")
            if inner := getattr(_definition(node, fragments), "selection_set", None):
                pending.append((inner, deeper))


def check_cost(
    schema: g.GraphQLSchema,
    operation: g.OperationDefinitionNode,
    fragments: Mapping[str, Any],
    variables: Json,
) -> None:
    """Refuse a valid operation that costs too much.

    Each field costs 1, times the `limit` of every field that it is inside.
    """
    defaults = {
        each.variable.name.value: value_from_ast_untyped(each.default_value)
        for each in operation.variable_definitions or ()
        if each.default_value
    }
    variables = defaults | variables

    def cost_of(selections: g.SelectionSetNode, owner: Any, each: int = 1) -> int:
        total = 0
        for node in selections.selections:
            if not isinstance(node, g.FieldNode):
                fragment = _definition(node, fragments)
                on = fragment.type_condition and schema.get_type(fragment.type_condition.name.value)
                total += cost_of(fragment.selection_set, on or owner, each)
            elif field := getattr(owner, "fields", {}).get(node.name.value):
                times, inner = _times(field, arguments_of(node, variables)), node.selection_set
                of_one = cost_of(inner, g.get_named_type(field.type)) if inner else 1
                total += each + times * of_one
            else:
                total += each
        return total

    cost = cost_of(operation.selection_set, schema.get_root_type(operation.operation), ROOT_COST)
    if cost > MAX_COST:
        raise ConfigError(
            f"The query's cost is {cost:,}, and {MAX_COST:,} is the most. Lower its `limit`s."
        )


def arguments_of(node: g.FieldNode, variables: Json) -> Json:
    """Return a field's arguments as they were written, with the variables filled in."""
    return {a.name.value: value_from_ast_untyped(a.value, variables) for a in node.arguments or ()}


def _times(field: g.GraphQLField, given: Json) -> int:
    """Check a field's arguments, and return how many items it may give."""
    if any("\0" in text for text in _texts(given)):
        raise ConfigError("An argument holds a NUL character.")
    for name, most in (("limit", PAGE), ("offset", _MAX_OFFSET)):
        if isinstance(given.get(name), int | float) and not 0 <= given[name] <= most:
            raise ConfigError(f"`{name}` is 0 to {most:,}.")
    if any(isinstance(value, list) and len(value) > PAGE for value in given.values()):
        raise ConfigError(f"A list may have {PAGE:,} items at most.")
    if "limit" in field.args:
        limit = given.get("limit")
        return int(limit) if isinstance(limit, int | float) else _default(field.args["limit"])
    return len(given["urns"]) if isinstance(given.get("urns"), list) else 1


def _default(argument: g.GraphQLArgument) -> int:
    written = argument.ast_node and argument.ast_node.default_value
    return int(value_from_ast_untyped(written) if written else argument.default_value)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _texts(child)
    elif isinstance(value, str):
        yield value


def _definition(node: Any, fragments: Mapping[str, Any]) -> Any:
    return fragments.get(node.name.value) if isinstance(node, g.FragmentSpreadNode) else node


def _is_type_reference(node: Any) -> bool:
    """Return whether a node unwraps a type, which the usual introspection does to a great depth."""
    return not isinstance(node, g.FieldNode) or node.name.value in ("ofType", "kind", "name")
