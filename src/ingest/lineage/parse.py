"""Parses one statement with sqlglot, within fixed limits."""

import logging
import re
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate

from sqlglot import Dialect, TokenType, exp
from sqlglot.errors import ParseError, SqlglotError

from ingest.lineage.text import OVER_LIMIT, Lexer

MAX_LENGTH = 1_000_000
MAX_DEPTH = 64
MAX_TOKENS = 200_000
TOO_LITTLE_MEMORY = "there is too little memory to parse it"
_SPARE_NODES = 50_000
_SAFE_ON_ANY_STACK = 10_000
_STACK_BASE, _STACK_FOR_A_TOKEN = 2**23, 2560
_NEVER_NESTING = (TokenType.COMMA, TokenType.NUMBER, TokenType.STRING, TokenType.R_PAREN)
_STACK_SIZE_LOCK = threading.Lock()

_FOLLOWED = """
    select with from values table insert replace upsert update merge delete create drop alter rename
    truncate copy load export unload cache use declare pivot unpivot (
"""
_HARMLESS = """
    begin start commit rollback savepoint release end abort grant revoke show describe desc explain
    analyze analyse vacuum optimize comment pragma set reset unset discard deallocate prepare fetch
    close open lock unlock listen unlisten notify checkpoint reindex cluster refresh msck invalidate
    compute uncache clear add list ls put get remove assert raise return leave break continue
    iterate until flush kill attach detach install print go if while for undrop
"""
_INDIRECT = ("call", "execute", "exec", "do")
_FOLLOWED_WORDS, _HARMLESS_WORDS = frozenset(_FOLLOWED.split()), frozenset(_HARMLESS.split())

_FIRST_WORD = re.compile(r"\(|\w*")
_ABOUT_A_TABLE = re.compile(
    r"(?:create|drop|alter)\s+(?:[\w=@`?]+\s+){0,12}?(?:table|view)\b(?!\s+function)", re.IGNORECASE
)
_BRACKET = re.compile(r"[()\[\]]")
_NAME = r"[\w.$#-]++"
_ALTER = rf"\s*alter\s+(?:\w+\s+)?(?:table|view)\s+(?:if\s+exists\s+)?(?:only\s+)?({_NAME})"
# Spellings that sqlglot passes through unread, and what to show it in their place.
_REPAIRS = (
    (r"\s*(?:replace|upsert)\s+(?:into\s+)?(.*)", "INSERT INTO {0}"),
    (rf"\s*rename\s+table\s+({_NAME})\s+to\s+({_NAME})[\s;]*", "ALTER TABLE {0} RENAME TO {1}"),
    (
        r"\s*create\b((?:\s+or\s+replace\b)?+)(?>.*?\b(temp\w*\s+|)(table|view)\s+)"
        rf"((?>(?:if\s+not\s+exists\s+)?{_NAME}\s*(?:\([\w\s,]*\))?)).*?\bas\s*(\(*\s*(?:select|with)\b.*?)"
        r"(?:\s+with\s+(?:no\s+data|data|no\s+schema\s+binding|(?:\w+\s+)?check\s+option))?[\s;]*",
        "CREATE{0} {1}{2} {3} AS {4}",
    ),
    (r"\s*create\s+snapshot\s+(table\b.*?)(?:\s+options\s*\(.*)?", "CREATE {0}"),
    (rf"\s*drop\s+(?:\w+\s+)?(?:table|view)\s+(?:if\s+exists\s+)?({_NAME}).*", "DROP TABLE {0}"),
    # The first says that the columns may have changed in any way, and the second that none has.
    (rf"{_ALTER}.*\b(?:add|drop|change|modify|rename)\b.*", "ALTER TABLE {0} ADD x INT FIRST"),
    (rf"{_ALTER}.*", "ALTER TABLE {0} DROP CONSTRAINT x"),
    (r"(\s*insert\b.*?)\soverriding\s(?:system|user)\svalue\b(.*)", "{0}{1}"),
)

# Its warnings quote the statement, literals and all.
logging.getLogger("sqlglot").setLevel(logging.CRITICAL)


class UnreadableError(Exception):
    """Says why a statement cannot be traced, without quoting it."""


def parse(dialect: Dialect, lexer: Lexer, sql: str, shape: str) -> exp.Expr | None:
    """Return a statement's syntax tree, or None if it has no bearing on lineage."""
    if shape.startswith(OVER_LIMIT):
        raise UnreadableError(shape.removeprefix(OVER_LIMIT))
    word = _FIRST_WORD.findall(shape[:20])[0].lower()
    if word in _INDIRECT:
        raise UnreadableError("it runs code that is kept elsewhere")
    if word in _HARMLESS_WORDS:
        return None
    if word in ("create", "drop", "alter") and not _ABOUT_A_TABLE.match(shape):
        return None
    if word not in _FOLLOWED_WORDS:
        raise UnreadableError("it does not start like a statement")
    if len(sql) > MAX_LENGTH:
        raise UnreadableError(f"it has over {MAX_LENGTH:,} characters")
    depths = accumulate(1 if bracket in "([" else -1 for bracket in _BRACKET.findall(shape))
    if max(depths, default=0) > MAX_DEPTH:
        raise UnreadableError(f"its brackets nest more than {MAX_DEPTH} deep")

    try:
        tree = _tree(dialect, sql)
        failure = UnreadableError("this form of statement is not supported")
    except UnreadableError as error:
        tree, failure = exp.Command(), error
    if isinstance(tree, exp.Command) and (repaired := _repaired(*lexer.squeezed(sql))):
        tree = _tree(dialect, repaired)
    if isinstance(tree, exp.Command):
        raise failure
    return tree


def _repaired(sql: str, skeleton: str) -> str | None:
    for pattern, template in _REPAIRS:
        if found := re.fullmatch(pattern, skeleton, re.IGNORECASE | re.DOTALL):
            return template.format(*(sql[start:end] for start, end in found.regs[1:]))
    return None


def _tree(dialect: Dialect, sql: str) -> exp.Expr:
    sql = sql.lstrip("\ufeff")
    try:
        tokens = dialect.tokenize(sql)
        if len(tokens) > MAX_TOKENS:
            raise UnreadableError(f"it has over {MAX_TOKENS:,} words and signs")
        # Nodes that it makes and then discards count too, which bounds its backtracking.
        parser = dialect.parser(max_nodes=_SPARE_NODES + 3 * len(tokens))

        def build() -> exp.Expr:
            return parser.parse(tokens, sql)[0] or exp.Command()

        if len(sql) < _SAFE_ON_ANY_STACK:
            return build()
        # The compiled parser recurses in C, where an overflow would kill the process. A memory cap
        # counts the whole stack, used or not, so it is no larger than these tokens could need.
        nesting = sum(token.token_type not in _NEVER_NESTING for token in tokens)
        return _on_stack(_STACK_BASE + (nesting * _STACK_FOR_A_TOKEN >> 20 << 20), build)
    except ParseError as error:
        if str(error).startswith("Maximum number"):
            raise UnreadableError("the parser takes too many steps over it") from None
        place = error.errors[0] if error.errors else {}
        at = f" near line {place['line']}, column {place['col']}" if place.get("line") else ""
        raise UnreadableError(f"it does not parse{at}") from None
    except SqlglotError:
        raise UnreadableError("it has a quote or a comment that is never closed") from None


def _on_stack(size: int, build: Callable[[], exp.Expr]) -> exp.Expr:
    with ThreadPoolExecutor(1) as thread:
        with _STACK_SIZE_LOCK:
            usual = threading.stack_size(size)
            try:
                building = thread.submit(build)
            except RuntimeError:
                raise UnreadableError(TOO_LITTLE_MEMORY) from None
            finally:
                threading.stack_size(usual)
        return building.result()
