"""Which parts of an expression that stands for a secret are the secret itself."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ingest.lineage.secrets.tokens import TEMPLATE, Token, tokens_from

_MIN_DIGITS = 4
_NO_SECRET = re.compile(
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


def is_algorithm(token: Token) -> bool:
    """Whether it names a cipher, a hash or an encoding."""
    return token.kind in ("string", "quoted") and bool(_ALGORITHM.fullmatch(token.text))


def _is_placeholder(text: str) -> bool:
    """Whether it only stands in for a secret, or says that there is one."""
    return bool(_NO_SECRET.fullmatch(text))


@dataclass
class Findings:
    text: str
    spans: list[tuple[int, int]] = field(default_factory=list)
    names: set[str] = field(default_factory=set)
    """Variables and aliases that are used as secrets, in lower case."""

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
        if not _is_placeholder(self.text[start:end]):
            self.spans.append((start, end))


def _operands(tokens: Sequence[Token]) -> Iterator[tuple[int, Token, int]]:
    """Each token with its place and depth, except those that only say which value to fetch."""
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
