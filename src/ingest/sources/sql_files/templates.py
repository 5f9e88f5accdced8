"""Fills in the templates in SQL files: Jinja, and the placeholders of migration tools."""

import json
import re
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

_SECONDS, _SECONDS_FOR_EACH = 120, 1
_JINJA = re.compile(r"\{[{%#]")
_NAME = r"[A-Za-z_][\w.]*"
_PLACEHOLDERS = (
    rf"\$\{{(?:\w+:(?!-))?({_NAME})(?::-([^{{}}]*))?\}}",
    rf"\$\(({_NAME})\)()",
    rf"<%\s*({_NAME})\s*%>()",
    rf"&\{{({_NAME})\}}()",
    rf"(?<![{{\w])\{{({_NAME})\}}(?!\}})()",
)
# These are SQL too, so they count only if the recipe has the name.
_IF_DEFINED = re.compile(r"(?<![:\w&])(?::(['\"]?)(\w+)\1|&&?(\w+))")
_UNFILLED = re.compile("|".join([r"\{\{\s*([\w.]*)|\{[%#]", *_PLACEHOLDERS]))
_SQLCMD_VARIABLE = re.compile(r'^:setvar\s+(\w+)\s+"?(.*?)"?\s*$', re.IGNORECASE | re.MULTILINE)


@dataclass
class Rendered:
    """Holds the files' SQL, and why the others have none."""

    sql: dict[str, str] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)


def render(
    texts: Mapping[str, str],
    root: Path,
    variables: Mapping[str, Any],
    code_only: Callable[[str], str],
) -> Rendered:
    """Render each file. One that another includes is a part of that, and is left out."""
    templates = {name: text for name, text in texts.items() if _JINJA.search(text)}
    answers = dict(zip(templates, _jinja([*templates.values()], root, variables), strict=True))
    included = {name for answer in answers.values() for name in answer.get("included", ())}
    rendered = Rendered()
    for name in (name for name in texts if name not in included):
        answer = answers.get(name, {})
        # What only looks like Jinja, as an array in a string does, is right as it stands.
        sql = _filled(answer.get("sql", texts[name]), variables)
        if unfilled := _unfilled(sql, code_only):
            rendered.problems[name] = answer.get("problem") or unfilled
        else:
            rendered.sql[name] = sql
    return rendered


def _jinja(templates: list[str], root: Path, variables: Mapping[str, Any]) -> list[dict[str, Any]]:
    if not templates or not find_spec("jinja2"):
        return [{"problem": "it needs Jinja: pip install '.[sql-files]'"}] * len(templates)
    request = {"templates": templates, "root": str(root.resolve()), "variables": variables}
    command = [sys.executable, "-P", str(Path(__file__).with_name("jinja_process.py"))]
    try:
        output = subprocess.run(
            command,
            input=json.dumps(request, default=str).encode(),
            capture_output=True,
            timeout=_SECONDS + _SECONDS_FOR_EACH * len(templates),
            check=False,
        ).stdout
    except subprocess.TimeoutExpired as error:
        output = error.stdout or b""
    answers = [json.loads(line) for line in output.split(b"\n")[:-1]]
    stopped = {"problem": "rendering was stopped, at this template or an earlier one"}
    return answers + [stopped] * (len(templates) - len(answers))


def _filled(sql: str, variables: Mapping[str, Any]) -> str:
    values = dict(_SQLCMD_VARIABLE.findall(sql)) | {**variables}

    def value_of(name: str) -> str | None:
        value: Any = values
        for part in [name] if name in values else name.split("."):
            value = value.get(part) if isinstance(value, dict) else None
        return None if value is None else str(value)

    def fill(found: re.Match[str]) -> str:
        value = value_of(found[1])
        return (found[2] or found[0]) if value is None else value

    def fill_if_defined(found: re.Match[str]) -> str:
        value, quote = value_of(found[2] or found[3]), found[1] or ""
        return found[0] if value is None else f"{quote}{value}{quote}"

    for placeholder in _PLACEHOLDERS:
        sql = re.sub(placeholder, fill, sql)
    return _IF_DEFINED.sub(fill_if_defined, sql) if values else sql


def _unfilled(sql: str, code_only: Callable[[str], str]) -> str | None:
    """Describe the first placeholder that is left, apart from those in strings and comments."""
    places = [*_UNFILLED.finditer(sql)]
    code = code_only(sql) if places else ""
    for found in places:
        if code[found.start()] not in "? ":
            name = next(filter(None, found.groups()), found[0])
            return f"`variables` has no value for {name}"
    return None
