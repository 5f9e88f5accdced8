"""Knowing a statement again by the text between its literals, at a third of the cost of lexing."""

import re
from collections.abc import Callable
from typing import NamedTuple

_LENGTHS = range(200, 20_000)
_CHARACTERS_KEPT = 10_000_000
_ALIKE_KEPT = 4


class _Template(NamedTuple):
    between: list[str]
    """The text before each literal."""
    tail: str
    shape: str


class Templates:
    """`lex` gives a statement's shape, and `spans` the places of its literals."""

    def __init__(
        self,
        literal: re.Pattern[str],
        lex: Callable[[str], str],
        spans: Callable[[str], list[tuple[int, int]]],
    ) -> None:
        self._literal, self._lex, self._spans = literal.match, lex, spans
        self._alike: dict[int, list[_Template]] = {}
        self._size = 0

    def shape(self, sql: str) -> str:
        if len(sql) not in _LENGTHS:
            return self._lex(sql)
        # Only a hint: what shares a key may still differ in any way.
        key = hash(
            "".join(sql.split("'")[::2]).encode(errors="replace").translate(None, b"0123456789")
        )
        alike = self._alike.get(key)
        for template in alike or ():
            if self._fits(template, sql):
                return template.shape
        shape = self._lex(sql)
        if self._size > _CHARACTERS_KEPT:
            self._alike, self._size = {}, 0
        elif alike is None:
            # Many statements never come again, so it takes a second one to make a template.
            self._alike[key], self._size = [], self._size + _LENGTHS.start
        elif len(alike) < _ALIKE_KEPT:
            alike.append(self._template(sql, shape))
            self._size += len(sql)
        return shape

    def _template(self, sql: str, shape: str) -> _Template:
        between, position = [], 0
        for start, end in self._spans(sql):
            between.append(sql[position:start])
            position = end
        return _Template(between, sql[position:], shape)

    def _fits(self, template: _Template, sql: str) -> bool:
        position = 0
        for text in template.between:
            found = sql.startswith(text, position) and self._literal(sql, position + len(text))
            if not found:
                return False
            position = found.end()
        return sql[position:] == template.tail
