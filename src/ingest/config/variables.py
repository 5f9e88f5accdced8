"""`${NAME}` in a recipe's values, by DataHub's rules."""

import re
from collections.abc import Mapping
from typing import Any

from ingest.config.document import Document, KeyPath

MAX_NESTING = 10

_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_START = re.compile(rf"\\\$|\$\{{|\$({_NAME})")
_INSIDE = re.compile(rf"({_NAME})(?:(:?)([-=+?])(.*))?", re.DOTALL)
_MALFORMED = "`${` starts a variable, as in ${NAME}. Write \\${ for text."


class MalformedVariableError(ValueError):
    """Says nothing of the text, which may be a password."""


def expand(text: str, variables: Mapping[str, str]) -> tuple[str, list[str]]:
    """The text with its variables put in, and the names that were needed but are not set."""
    if "${" not in text and not text.startswith("$"):
        return text, []
    unset: list[str] = []
    result = _expand(text, variables, unset, 0)
    # A value that merely starts with `$` may be a password or a regex.
    return (text, []) if unset and "${" not in text else (result, unset)


def expanded(
    value: Any,
    variables: Mapping[str, str],
    document: Document,
    unresolved: set[KeyPath],
    at: KeyPath = (),
) -> Any:
    """A document's data with its variables put in. Those that fail go into `unresolved`."""
    given = variables, document, unresolved
    if isinstance(value, dict):
        return {key: expanded(v, *given, (*at, key)) for key, v in value.items()}
    if isinstance(value, list):
        return [expanded(v, *given, (*at, index)) for index, v in enumerate(value)]
    if not isinstance(value, str):
        return value
    try:
        text, unset = expand(value, variables)
        faults = [
            f"the variable {name} is not set. Export it, or give a default: ${{{name}:-text}}."
            for name in unset
        ]
    except MalformedVariableError as error:
        text, faults = value, [str(error)]
    for fault in faults:
        document.add_error(at, fault)
        unresolved.add(at)
    return value if faults else text


def _expand(text: str, variables: Mapping[str, str], unset: list[str], depth: int) -> str:
    pieces, position = [], 0
    while start := _START.search(text, position):
        pieces.append(text[position : start.start()])
        position = start.end()
        if start[0] == "\\$":
            pieces.append("$")
            continue
        inside = start[1]
        if inside is None:
            end = _closing_brace(text, position)
            inside, position = text[position:end], end + 1
        pieces.append(_value(inside, variables, unset, depth))
    return "".join(pieces) + text[position:]


def _closing_brace(text: str, start: int) -> int:
    depth = 1
    for position in range(start, len(text)):
        depth += (text[position] == "{") - (text[position] == "}")
        if depth == 0:
            return position
    raise MalformedVariableError(_MALFORMED)


def _value(inside: str, variables: Mapping[str, str], unset: list[str], depth: int) -> str:
    parsed = _INSIDE.fullmatch(inside)
    if parsed is None:
        raise MalformedVariableError(_MALFORMED)
    if depth > MAX_NESTING:
        raise MalformedVariableError(f"variables may nest {MAX_NESTING} deep at most.")
    name, colon, operator, operand = parsed.groups()
    is_set = bool(variables.get(name)) if colon else name in variables
    if operator == "+":
        return _expand(operand, variables, unset, depth + 1) if is_set else ""
    if is_set:
        return variables[name]
    if operator in ("-", "="):
        return _expand(operand, variables, unset, depth + 1)
    unset.append(name)
    return ""
