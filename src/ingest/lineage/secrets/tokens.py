"""Reading SQL from any position, when its dialect is unknown and it may hold Jinja or LookML."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from typing import Literal, NamedTuple

TEMPLATE = r"\{\{[^{}]{0,300}\}\}|[$@]\{[\w.]{1,300}\}"
CAST = r"(?:::\w+(?:[ ]varying)?)?"
# A reading that fails is tried again from the next quote, so it must not go far.
_MAX_PIECES = 200


class Token(NamedTuple):
    kind: Literal["string", "quoted", "name", "number", "sign", "comment"]
    """`quoted` is text in double quotes, which is a name in some dialects."""
    text: str
    start: int
    """Of `text`, which for a string is what stands between its quotes."""
    after: int
    """The position after the whole token."""

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def _quoted(quote: str) -> list[str]:
    """A backslash is taken for an escape unless the string would then end inside a word."""
    piece = rf"[^{quote}\\{{$@]++|{TEMPLATE}|[{{$@]|\\.|{quote}{quote}"
    return [
        rf"{quote}((?:{piece}){{0,{_MAX_PIECES}}}+){quote}(?![\w%$])",
        rf"{quote}((?:[^{quote}]|{quote}{quote})*+)(?:{quote}|\Z)",
    ]


def _inner(quote: str) -> str:
    """A string in SQL that is itself in a string, where each quote is doubled or escaped."""
    return rf"{quote}(?![\s,;:)|'])(.{{1,4000}}?){quote}"


_STRINGS = [
    r"[nN]?[qQ]'[\[{(<!#|](.{0,4000}?)[\]})>!#|]'",
    r"\$(?P<tag>(?:[^\W\d]\w{0,62})?)\$(.*?)(?:\$(?P=tag)\$|\Z)",
    *map(_inner, ("''''", "'''", '"""', "''", r"\\{1,3}'", r'\\{1,3}"')),
    *_quoted("'"),
]
_COMMENT = (
    r"--[^\n]*+(?:\n[ \t]*+--[^\n]*+)*+|/\*.*?(?:\*/|\Z)|\{\#.*?(?:\#\}|\Z)|(?<!\S)\#\s[^\n]*+"
)
_PREFIX = r"(?i:[bnerx]{1,2}|u&|_utf8\w{0,4}|_binary\s?|_latin1)?"
_PATTERNS = {
    "string": f"{_PREFIX}(?:{'|'.join(_STRINGS)})",
    "quoted": f"{_PREFIX}(?:{'|'.join(_quoted(chr(34)))})",
    "number": r"(\d[\w.]*+)",
    "name": r"([\w@][\w$@]*+|`[^`\n]{0,300}`)",
    "sign": r"(=>|:=|::|\{[{%]|[}%]\}|\S)",
}
_TOKEN = re.compile(
    r"\s*+(?:" + "|".join(f"(?P<{kind}>{each})" for kind, each in _PATTERNS.items()) + ")",
    re.DOTALL,
)
_COMMENTS = re.compile(rf"(?:\s*+(?:{_COMMENT}))*+", re.DOTALL)
_PLAIN_STRINGS = "|".join([_STRINGS[1], *_quoted("'"), *_quoted('"')])
_REGION = re.compile(rf"(?P<comment>{_COMMENT})|(?<![\w$])\w{{0,2}}(?:{_PLAIN_STRINGS})", re.DOTALL)


def _content(found: re.Match[str]) -> tuple[int, int]:
    """The span of the last group that took part, which is the innermost."""
    return next(span for span in reversed(found.regs) if span[0] >= 0)


def token_at(text: str, position: int, limit: int | None = None) -> Token | None:
    """The next token, after any spaces."""
    found = _TOKEN.match(text, position, len(text) if limit is None else limit)
    if not found:
        return None
    start, end = _content(found)
    return Token(found.lastgroup, text[start:end], start, found.end())  # type: ignore[arg-type]


def tokens_from(text: str, position: int, limit: int) -> Iterator[Token]:
    """The tokens between two positions, without comments."""
    while True:
        if comments := _COMMENTS.match(text, position, limit):
            position = comments.end()
        if not (token := token_at(text, position, limit)):
            return
        yield token
        position = token.after


class Regions:
    """Where a text's strings and comments seem to be. A stray quote can mislead it."""

    def __init__(self, text: str) -> None:
        self._text = text

    def around(self, position: int) -> Token | None:
        place = bisect_right(self._all, position, key=lambda region: region.start) - 1
        return self._all[place] if place >= 0 and position < self._all[place].end else None

    @cached_property
    def _all(self) -> list[Token]:
        regions = []
        for found in _REGION.finditer(self._text):
            start, end = _content(found)
            kind: Literal["comment", "string"] = "comment" if found["comment"] else "string"
            regions.append(Token(kind, self._text[start:end], start, found.end()))
        return regions
