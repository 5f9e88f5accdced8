"""Respells expressions that the parser refuses, as ones that use the same columns.

Each rule looks for its pattern in the skeleton of the SQL, so strings stay as they are.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from sqlglot import exp

from ingest.lineage.brackets import outline
from ingest.lineage.forms.repairs import filled
from ingest.lineage.text import Lexer

# Each change copies the text.
_MAX_WORK = 20_000_000
# Before a function's name, it hides the function from the parser's own grammar for it.
_PLAIN = "plain__"
_NAME = r"[\w.$-]++"
_BRACKETED = r"\((?! ?select\b)([^()]*+)\)"
_compile = partial(re.compile, flags=re.IGNORECASE | re.DOTALL)

_JSON_FUNCTIONS = "json|json_(?:value|query|exists|serialize|(?:array|object)(?:agg)?)"
_JSON_OPTION = (
    r"format json(?: encoding \w+)?|with(?:out)? (?:\w+ ){0,2}wrapper|with(?:out)? unique(?: keys)?"
    r"|(?:keep|omit) quotes(?: on scalar string)?|(?:null|absent) on null"
    r"|(?:null|error|true|false|unknown|empty(?: array| object)?) on (?:empty|error|mismatch)"
)
# What to blank out of an SQL/JSON call, and what stands between two of its expressions.
_JSON_NOISE = _compile(
    rf"\breturning\b.*?(?=\bdefault\b|$)|\b(?:{_JSON_OPTION}|on (?:empty|error)|as \w+)\b"
    r"|(?:^|(?<=,)) ?key (?=.*\bvalue\b)"
)
_JSON_SEPARATOR = _compile(r",|(?<!:):(?!:)|\b(?:passing|default)\b|(?<=[\w?)] )value (?=[\w?(])")
_COMMA = _compile(",")
_AS = _compile(" as ")
_COLUMNS = _compile(r"\bcolumns ?\(")
_BRACKET = _compile(r"[()\[\]]")
_PIPE_END = _compile(r"\|>|;|$")


class _Text(NamedTuple):
    """Holds a stretch of SQL and its skeleton, which is as long."""

    sql: str
    skeleton: str

    def cut(self, start: int, end: int | None = None) -> "_Text":
        return _Text(self.sql[start:end], self.skeleton[start:end])

    def enclosed(self, start: int) -> "_Text":
        """Return the text from `start` to the first bracket that closes an earlier one."""
        depth = 0
        for bracket in _BRACKET.finditer(self.skeleton, start):
            depth += 1 if bracket[0] in "([" else -1
            if depth < 0:
                return self.cut(start, bracket.start())
        return self.cut(start)

    def split(self, separator: re.Pattern[str]) -> list["_Text"]:
        """Split it where the separator stands outside brackets, and leave out blank parts."""
        cuts = [at for found in separator.finditer(outline(self.skeleton)) for at in found.span()]
        parts = map(self.cut, [0, *cuts[1::2]], [*cuts[::2], None])
        return [part for part in parts if part.sql.strip()]

    def without(self, noise: re.Pattern[str]) -> "_Text":
        sql, skeleton = self
        for found in noise.finditer(outline(self.skeleton)):
            start, end = found.span()
            sql, skeleton = (t[:start] + " " * (end - start) + t[end:] for t in (sql, skeleton))
        return _Text(sql, skeleton)


_Change = tuple[str, int]
"""The new text for a match, and how much of what follows the match it replaces too."""


def _json_arguments(inside: _Text) -> list[str]:
    return [part.sql.strip() for part in inside.without(_JSON_NOISE).split(_JSON_SEPARATOR)]


def _json_call(found: re.Match[str], rest: _Text) -> _Change:
    is_query = rest.skeleton.lstrip().lower().startswith(("select ", "with "))
    arguments = [f"({rest.without(_compile(r' returning .*')).sql})"] if is_query else []
    return f"{_PLAIN}{found[0]}{', '.join(arguments or _json_arguments(rest))}", len(rest.sql)


def _json_columns(text: _Text) -> Iterator[str]:
    """Yield the names in the COLUMNS clause of a JSON_TABLE, those of nested paths too."""
    if clause := _COLUMNS.search(outline(text.skeleton)):
        for column in text.enclosed(clause.end()).split(_COMMA):
            if _COLUMNS.search(outline(column.skeleton)):
                yield from _json_columns(column)
            elif name := re.search(r"\S+", column.skeleton):
                yield column.sql[slice(*name.span())]


def _json_table(found: re.Match[str], rest: _Text) -> _Change:
    document, *others = _json_arguments(rest.split(_COLUMNS)[0])
    # What is passed to the path shapes the rows too.
    document = f"({', '.join([document, *others[1:]])})" if others[1:] else document
    columns = ", ".join(f"{name} TEXT" for name in _json_columns(rest))
    return f"JSON_TABLE({document}, '$' COLUMNS ({columns})", len(rest.sql)


def _pipe_step(found: re.Match[str], rest: _Text) -> _Change:
    step, verb = rest.split(_PIPE_END)[0], found[1].upper()
    if verb != "SET":
        return f"|> SELECT * {'EXCEPT' if verb == 'DROP' else verb} ({step.sql}) ", len(step.sql)
    pairs = (item.sql.partition("=") for item in step.split(_COMMA))
    changes = ", ".join(f"{value} AS {name}" for name, _, value in pairs)
    return f"|> SELECT * REPLACE ({changes}) ", len(step.sql)


def _pivot_statement(found: re.Match[str], rest: _Text) -> _Change:
    return f"AS SELECT * FROM ({found[1]} {rest.sql.rstrip('; ')})", len(rest.sql)


def _with_expression(found: re.Match[str], rest: _Text) -> _Change:
    """Respell BigQuery's `WITH(a AS x, b AS y, result)` as subqueries."""
    *variables, result = rest.split(_COMMA)
    rows = ""
    for variable in variables:
        name, value = variable.split(_AS)
        rows = (
            f"(SELECT {'*, ' if rows else ''}{value.sql} AS {name.sql}{rows and f' FROM {rows}'})"
        )
    return f"(SELECT {result.sql} FROM {rows}", len(rest.sql)


_RULES: tuple[tuple[str, str | Callable[[re.Match[str], _Text], _Change]], ...] = (
    (r"\bat local\b", "AT TIME ZONE LOCAL__"),
    (r"\bis (not )?(?:nfk?[cd] )normalized\b", "IS {0}NORMALIZED"),
    (rf"\bmatch ({_NAME}(?: ?, ?{_NAME})*+) against\b", "MATCH ({0}) AGAINST"),
    (r"(\bopenrowset ?\( ?)bulk\b", "{0}bulk => "),
    (r"(\bchangetable ?\( ?)(?:changes|version) ", "{0}"),
    (rf"((?:[(,]|=>) ?)table ({_NAME})(?= ?[,)])", "{0}(SELECT * FROM {1})"),
    (rf"\bcolumns ?{_BRACKETED} except ?{_BRACKETED}", "COLUMNS([{0}, NOT ({1})])"),
    (r"\|> ?(set|drop|rename) ", _pipe_step),
    (r"\bas ((?:un)?pivot) (?!from\b)(?=[\w(])", _pivot_statement),
    (r"\bwith ?\((?= ?\w+ as )", _with_expression),
    (rf"\bcolumns ?\( ?({_NAME}(?: ?, ?{_NAME})++) ?\)", "COLUMNS([{0}])"),
    (r"\bjson_table ?\(", _json_table),
    (rf"\b(?:{_JSON_FUNCTIONS}) ?\(", _json_call),
)  # fmt: skip


def respelt(lexer: Lexer, sql: str) -> str | None:
    """Return the SQL with all that the rules know respelt, or None if there is nothing."""
    sql, skeleton = lexer.squeezed(sql)
    text = _Text(sql, re.sub(r"\s", " ", skeleton))
    rules = [(_compile(pattern), rule) for pattern, rule in _RULES]
    changes = sum(len(pattern.findall(text.skeleton)) for pattern, _ in rules)
    if not changes or changes * len(sql) > _MAX_WORK:
        return None
    for pattern, rule in rules:
        # From the end, so that an inner call is done before its outer one, and no place moves.
        for found in [*pattern.finditer(text.skeleton)][::-1]:
            end = found.end()
            if isinstance(rule, str):
                new = filled(rule, found, text.sql)
            else:
                new, replaced = rule(found, text.enclosed(end))
                end += replaced
            before, after = text.cut(0, found.start()), text.cut(end)
            painted = re.sub(r"\s", " ", lexer.skeleton(new))
            text = _Text(before.sql + new + after.sql, before.skeleton + painted + after.skeleton)
    return text.sql


def restore_names(tree: exp.Expr) -> None:
    """Put back what `respelt` has renamed to get it past the parser."""
    for call in tree.find_all(exp.Anonymous):
        if call.name.startswith(_PLAIN):
            call.set("this", call.name.removeprefix(_PLAIN))
    for zone in tree.find_all(exp.AtTimeZone):
        if zone.args["zone"].name == "LOCAL__":
            zone.set("zone", exp.var("LOCAL"))
