"""`${NAME}` in a document's values, by DataHub's rules, and `${file:PATH}` for a secret."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import SecretStr

from ingest.api.errors import ConfigError
from ingest.config.document import Document, KeyPath, read_document

MAX_NESTING = 10
NAME = r"[A-Za-z_][A-Za-z0-9_]*"
ANCHORS = "x-"
"""How a top-level key starts that only holds YAML anchors."""

_START = re.compile(rf"\\\$|\$\{{|\$({NAME})")
_INSIDE = re.compile(rf"({NAME})(?:(:?)([-=+?])(.*))?", re.DOTALL)
_FILE = "file:"
_MALFORMED = "`${` starts a variable, as in ${NAME}. Write \\${ for text."


class VariableError(ValueError):
    """Says why a variable has no value, but nothing of the text, which may be a password."""


class Defined:
    """A variable that a document defines. It is worked out where it is used, so that one whose
    secret is missing fails only what needs it."""

    def __init__(self, text: str, place: str, variables: "Variables") -> None:
        self.text, self.place, self.variables = text, place, variables


Variables = Mapping[str, str | Defined]


def expand(
    text: str, variables: Variables, secrets: list[SecretStr] | None = None
) -> tuple[str, list[str]]:
    """Return the text with its variables put in, and the names that were needed but are not set.

    What is read from files is added to `secrets`.
    """
    return _Expansion(variables, [] if secrets is None else secrets).of_value(text, 0)


def expanded(
    value: Any,
    variables: Variables,
    document: Document,
    unresolved: set[KeyPath],
    at: KeyPath = (),
) -> Any:
    """Return a document's data with its variables put in, and without its `x-` keys.

    The values that fail go into `unresolved`.
    """
    given = variables, document, unresolved
    if isinstance(value, dict):
        keys = (key for key in value if at or not key.startswith(ANCHORS))
        return {key: expanded(value[key], *given, (*at, key)) for key in keys}
    if isinstance(value, list):
        return [expanded(v, *given, (*at, index)) for index, v in enumerate(value)]
    if not isinstance(value, str):
        return value
    try:
        text, unset = expand(value, variables, document.secrets)
        faults = [_not_set(name) for name in unset]
    except VariableError as error:
        text, faults = value, [str(error)]
    for fault in faults:
        document.add_error(at, fault)
        unresolved.add(at)
    return value if faults else text


def _not_set(name: str) -> str:
    return f"the variable {name} is not set. Export it, or give a default: ${{{name}:-text}}."


class _Expansion:
    def __init__(self, variables: Variables, secrets: list[SecretStr]) -> None:
        self._variables, self._secrets = variables, secrets
        self._unset: list[str] = []

    def of_value(self, text: str, depth: int) -> tuple[str, list[str]]:
        if "${" not in text and not text.startswith("$"):
            return text, []
        result = self._expand(text, depth)
        # A value that merely starts with `$` may be a password or a regex.
        return (text, []) if self._unset and "${" not in text else (result, self._unset)

    def _expand(self, text: str, depth: int) -> str:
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
            pieces.append(self._value(inside, depth))
        return "".join(pieces) + text[position:]

    def _value(self, inside: str, depth: int) -> str:
        if depth > MAX_NESTING:
            raise VariableError(f"variables may nest {MAX_NESTING} deep at most.")
        parsed = _INSIDE.fullmatch(inside)
        if parsed is None and inside.startswith(_FILE):
            return self._read_secret(self._expand(inside.removeprefix(_FILE), depth + 1).strip())
        if parsed is None:
            raise VariableError(_MALFORMED)
        name, colon, operator, operand = parsed.groups()
        value = self._look_up(name, depth)
        is_set = bool(value) if colon else value is not None
        if operator == "+":
            return self._expand(operand, depth + 1) if is_set else ""
        if is_set:
            return value or ""
        if operator in ("-", "="):
            return self._expand(operand, depth + 1)
        self._unset.append(name)
        return ""

    def _look_up(self, name: str, depth: int) -> str | None:
        found = self._variables.get(name)
        if not isinstance(found, Defined):
            return found
        try:
            text, unset = _Expansion(found.variables, self._secrets).of_value(found.text, depth + 1)
            if unset:
                raise VariableError(_not_set(unset[0]))
        except VariableError as error:
            raise VariableError(f"for {name}, at {found.place}: {error}") from None
        return text

    def _read_secret(self, path: str) -> str:
        if self._unset:
            return ""
        if not path or "://" in path:
            raise VariableError("a secret's file needs a path, as in ${file:/run/secrets/db}.")
        try:
            text = read_document(str(Path(path).expanduser().absolute()), "secret file")
        except (ConfigError, ValueError, RuntimeError) as error:
            raise VariableError(str(error)) from None
        secret = text.rstrip("\r\n")
        # An option may strip it before it is used.
        self._secrets += [SecretStr(secret), SecretStr(secret.strip())]
        return secret


def _closing_brace(text: str, start: int) -> int:
    depth = 1
    for position in range(start, len(text)):
        depth += (text[position] == "{") - (text[position] == "}")
        if depth == 0:
            return position
    raise VariableError(_MALFORMED)
