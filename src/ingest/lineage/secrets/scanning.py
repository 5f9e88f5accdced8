"""Reads tokens and arguments from any position in SQL, and notes which of them are secrets.

The dialect is unknown, and the text may hold Jinja or LookML.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

TEMPLATE = r"\{\{[^{}]{0,300}\}\}|[$@]\{[\w.]{1,300}\}"
CAST = r"(?:::\w+(?:[ ]varying)?)?"
# A reading that fails is tried again from the next quote, so it must not go far.
_MAX_PIECES = 200
_MIN_DIGITS = 4
# These only stand in for a secret, or say that there is one.
_PLACEHOLDER = re.compile(
    r"""[\s*%?_]* | %s | %\(\w+\)s | %L | \$\d+ | \{\w*\} | <[\w ]+> | \.\.\.
    | true|false|yes|no|[yntf01]|null|none|n/a|default|redacted|hidden|masked""",
    re.IGNORECASE | re.VERBOSE,
)
_ALGORITHM = re.compile(
    r"""(?:aes|bf|3?des|xdes|rsa|sm4)(?:[-_]?\d{3})?(?:[-_/](?:cbc|ecb|gcm|siv|ctr|[co]fb\d*))*
        (?:/pad:\w+)?
    | cbc|ecb|gcm|ctr|pkcs\d?|md5|(?:hmac-?)?sha[-_]?\d*(?:_\d+)?
    | hex|base64|escape|utf-?\d+(?:[bl]e|mb4)?|latin-?\d|(?:us-)?ascii|iso-?8859-\d+|gbk|big5
    | (?:windows-|cp)\d+
    | (?:[\s,]*(?:(?:cipher|compress|s2k)-[\w-]+|armor|convert-crlf|disable-mdc|sess-key)=\w+)+""",
    re.IGNORECASE | re.VERBOSE,
)
# The first argument of each says where a value is kept.
_LOOKUPS = frozenset(
    {
        *("current_setting", "env_var", "var", "getenv", "getvariable", "session_context"),
        *("key_guid", "cert_id", "asymkey_id", "ref", "get"),
    }
)
_LOOKUPS_BY_SEVERAL = frozenset({"secret", "try_secret", "sys_context", "source"})
_TEMPLATE = re.compile(TEMPLATE)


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
    """Return a string's patterns. A backslash escapes, unless it would then end in a word."""
    piece = rf"[^{quote}\\{{$@]++|{TEMPLATE}|[{{$@]|\\.|{quote}{quote}"
    return [
        rf"{quote}((?:{piece}){{0,{_MAX_PIECES}}}+){quote}(?![\w%$])",
        rf"{quote}((?:[^{quote}]|{quote}{quote})*+)(?:{quote}|\Z)",
    ]


def _inner(quote: str) -> str:
    """Return the pattern of a string inside a string, where each quote is doubled or escaped."""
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
    """Return the span of the last group that took part, which is the innermost."""
    return next(span for span in reversed(found.regs) if span[0] >= 0)


def token_at(text: str, position: int, limit: int | None = None) -> Token | None:
    """Return the next token, after any spaces."""
    found = _TOKEN.match(text, position, len(text) if limit is None else limit)
    if not found:
        return None
    start, end = _content(found)
    return Token(found.lastgroup, text[start:end], start, found.end())  # type: ignore[arg-type]


def tokens_from(text: str, position: int, limit: int) -> Iterator[Token]:
    """Yield the tokens between two positions, without comments."""
    while True:
        if comments := _COMMENTS.match(text, position, limit):
            position = comments.end()
        if not (token := token_at(text, position, limit)):
            return
        yield token
        position = token.after


def is_algorithm(token: Token) -> bool:
    """Return whether it names a cipher, a hash or an encoding."""
    return token.kind in ("string", "quoted") and bool(_ALGORITHM.fullmatch(token.text))


@dataclass
class Findings:
    """Gathers the positions of the secrets in one text."""

    text: str
    spans: list[tuple[int, int]] = field(default_factory=list)
    names: set[str] = field(default_factory=set)
    """Variables and aliases that are used as secrets, in lower case."""

    def region_at(self, position: int) -> Token | None:
        """Return the string or comment around a position. A stray quote can mislead it."""
        place = bisect_right(self._regions, position, key=lambda region: region.start) - 1
        return self._regions[place] if place >= 0 and position < self._regions[place].end else None

    @cached_property
    def _regions(self) -> list[Token]:
        regions = []
        for found in _REGION.finditer(self.text):
            start, end = _content(found)
            kind: Literal["comment", "string"] = "comment" if found["comment"] else "string"
            regions.append(Token(kind, self.text[start:end], start, found.end()))
        return regions

    def add_text(self, start: int, end: int) -> None:
        """Note a secret, apart from the templates in it, which only say where to get one."""
        for template in _TEMPLATE.finditer(self.text, start, end):
            self._add_plain(start, template.start())
            inside = tokens_from(self.text, template.start() + 2, template.end() - 1)
            self.add_expression([*inside], double_quotes=True)
            start = template.end()
        self._add_plain(start, end)

    def add_expression(self, tokens: Sequence[Token], *, double_quotes: bool) -> None:
        """Note an expression's literals. `double_quotes` says whether those make a string."""
        for place, token, depth in _operands(tokens):
            around = [each.text for each in tokens[max(place - 1, 0) : place + 2]]
            double_quotes |= token.text in ("{{", "{%")
            if token.kind == "string" or (
                token.kind == "quoted" and double_quotes and "." not in around
            ):
                if not is_algorithm(token):
                    self.add_text(token.start, token.end)
            elif token.kind == "number":
                # In brackets, a decimal number is a length or a position.
                if len(token.text) >= _MIN_DIGITS and not (depth and token.text.isdecimal()):
                    self.spans.append((token.start, token.end))
            elif token.kind in ("name", "quoted") and around[-1] not in ("(", "."):
                self.names.add(token.text.strip("@`").lower())

    def _add_plain(self, start: int, end: int) -> None:
        if not _PLACEHOLDER.fullmatch(self.text[start:end]):
            self.spans.append((start, end))


def _operands(tokens: Sequence[Token]) -> Iterator[tuple[int, Token, int]]:
    """Yield each token with its place and depth, except those that only name a value to fetch."""
    callers: list[str] = []
    filtering_at: int | None = None
    previous = ""
    for place, token in enumerate(tokens):
        word = token.text.lower() if token.kind in ("name", "sign") else ""
        if word == "(":
            callers.append(previous)
        elif word == ")" and callers:
            if filtering_at == len(callers):
                filtering_at = None
            callers.pop()
        elif word == "where" and filtering_at is None:
            filtering_at = len(callers)
        caller = callers[-1] if callers else ""
        looks_up = caller in _LOOKUPS_BY_SEVERAL or (caller in _LOOKUPS and previous == "(")
        if filtering_at is None and not looks_up:
            yield place, token, len(callers)
        previous = word


Argument = list[Token]


class ArgumentReader:
    def __init__(self, found: Findings) -> None:
        self._found = found
        self._gave_up_at = len(found.text)
        # Each level of nesting reads all that is inside it again, so that has to stop somewhere.
        self._characters_left = 8 * len(found.text) + 200_000

    def read(self, start: int, at_most: int | None = None) -> list[Argument]:
        """Return the arguments up to the closing bracket, or none if there are over `at_most`.

        After too much reading it gives none, and the rest of the text counts as a secret.
        """
        text, region = self._found.text, self._found.region_at(start - 1)
        if self._characters_left < 0:
            if start < self._gave_up_at:
                self._gave_up_at = start
                self._found.spans.append((start, len(text)))
            return []
        limit = region.end if region and region.kind == "comment" else len(text)
        arguments: list[Argument] = [[]]
        depth, position = 0, start
        for token in tokens_from(text, start, limit):
            self._characters_left -= token.after - position
            position = token.after
            sign = token.text if token.kind == "sign" else ""
            if sign == ")" and not depth:
                return arguments
            depth += (sign in ("(", "[")) - (sign in (")", "]"))
            if sign != "," or depth:
                arguments[-1].append(token)
            elif len(arguments) == at_most:
                return []
            else:
                arguments.append([])
        # A call that never closes is in a text that was cut short, or only mentioned in a string.
        last = region.end if region else limit
        return [[token for token in each if token.start <= last] for each in arguments]
