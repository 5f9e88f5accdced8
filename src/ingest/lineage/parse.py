"""Parses one statement with sqlglot, within fixed limits.

A statement of a known form is read without the parser. One that the parser refuses is tried again
as a simpler statement (`forms/repairs.py`), and then with other expressions (`forms/spellings.py`).
"""

import logging
import re
import threading
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import accumulate

from sqlglot import Dialect, Token, TokenType, exp
from sqlglot.errors import ParseError, SqlglotError

from ingest.lineage.dialects import MYSQLS, TSQLS
from ingest.lineage.errors import KEPT_ELSEWHERE, UNSUPPORTED, UnreadableError
from ingest.lineage.forms import files, inert, moves, tsql, wrappers
from ingest.lineage.forms.matching import Form, Text
from ingest.lineage.forms.nodes import Parsed, Steps
from ingest.lineage.forms.repairs import repaired
from ingest.lineage.implicit_unnests import searching_if_needed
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

_MAX_NESTED_STATEMENTS = 8

_FOLLOWED = """
    select with from values table insert replace upsert update merge delete create drop alter
    truncate cache use pivot unpivot ( sel ins upd del
"""
_FOLLOWED_WORDS = frozenset(_FOLLOWED.split())
_INDIRECT = ("call", "execute", "exec", "do")

_FORMS: dict[str, list[Form]] = defaultdict(list)
for _form in (*moves.FORMS, *files.FORMS, *wrappers.FORMS, *tsql.FORMS):
    for _word in _form.words.split():
        _FORMS[_word].append(_form)
# The commonest statements are held against the forms only if they have one of these.
_SIGNS_OF_A_FORM = {
    **dict.fromkeys(("select", "with"), ("outfile", "dumpfile", "_partitions_", "copy_table")),
    "replace": ("clone",),
    "insert": ("function", "infile", "bulk"),
    "create": (
        *("task", "pipe", "stream", "stage", "synonym", "alias", "materialized", "clone", "copy"),
        *("no data", "external", "foreign", "location", "path", "engine", "using", "stored"),
        "execute",
    ),
}

_OPTION_LIST = re.compile("system_versioning|data_deletion", re.IGNORECASE)
_WITHOUT_OPTIONS = ("select", "insert", "update", "delete", "merge", "with")
_FIRST_WORD = re.compile(r"\(|\w*")
_BRACKET = re.compile(r"[()\[\]]")

# Its warnings quote the statement, literals and all.
logging.getLogger("sqlglot").setLevel(logging.CRITICAL)


def parse(lexer: Lexer, sql: str, shape: str) -> Parsed | None:
    """Return a statement's syntax tree, or None if it is known to move no data."""
    try:
        return _as_written(lexer, sql, shape)
    except UnreadableError as error:
        # Most runs respell nothing, and it is slow to load.
        from ingest.lineage.forms.spellings import respelt, restore_names

        try:
            if len(sql) > MAX_LENGTH or not (other := respelt(lexer, sql)):
                raise
            tree = _as_written(lexer, other, shape)
        except (UnreadableError, ValueError, IndexError):
            # Its place is one in the text that the user has.
            raise error from None
    if isinstance(tree, exp.Expr):
        restore_names(tree)
    return tree


def _as_written(lexer: Lexer, sql: str, shape: str, nesting: int = 0) -> Parsed | None:
    """Parse a statement with its expressions unchanged. It is a part of `nesting` others."""
    if shape.startswith(OVER_LIMIT):
        raise UnreadableError(shape.removeprefix(OVER_LIMIT))
    if nesting > _MAX_NESTED_STATEMENTS:
        raise UnreadableError(UNSUPPORTED)
    word = _FIRST_WORD.findall(shape[:20])[0].lower()
    if _may_have_a_form(lexer.name, word, shape) and len(sql) <= MAX_LENGTH:
        _check_limits(sql, shape)
        if tree := _by_form(lexer, sql, word, nesting):
            return tree
    if not shape or inert.moves_no_data(word, shape):
        return None
    if word in _INDIRECT:
        raise UnreadableError(KEPT_ELSEWHERE)
    if word not in _FOLLOWED_WORDS:
        is_known = word in _FORMS or inert.is_first_word(word)
        raise UnreadableError(UNSUPPORTED if is_known else "it does not start like a statement")
    _check_limits(sql, shape)
    return _plainly(lexer, sql)


def _check_limits(sql: str, shape: str) -> None:
    if len(sql) > MAX_LENGTH:
        raise UnreadableError(f"it has over {MAX_LENGTH:,} characters")
    if shape.count("(") + shape.count("[") <= MAX_DEPTH:
        return
    depths = accumulate(1 if bracket in "([" else -1 for bracket in _BRACKET.findall(shape))
    if max(depths, default=0) > MAX_DEPTH:
        raise UnreadableError(f"its brackets nest more than {MAX_DEPTH} deep")


def _may_have_a_form(dialect: str, word: str, shape: str) -> bool:
    if word in tsql.CHANGES and dialect in TSQLS:
        return bool(tsql.SIGNS.search(shape))
    if dialect in MYSQLS and wrappers.PRIORITY.match(shape):
        return True
    if word in ("update", "delete", "merge"):
        return False
    if word not in _SIGNS_OF_A_FORM or (word, dialect) == ("create", "clickhouse"):
        return word in _FORMS
    # What marks a form of CREATE or INSERT stands before any query in it.
    lower = shape.lower().partition("select")[0] if word in ("create", "insert") else shape.lower()
    return any(sign in lower for sign in _SIGNS_OF_A_FORM[word])


def _by_form(lexer: Lexer, sql: str, word: str, nesting: int) -> Parsed | None:
    """Return the tree that the first matching form gives, or None if none matches."""

    def parse_part(part: str) -> Parsed | None:
        return _as_written(lexer, part, lexer.shape(part), nesting + 1)

    text = Text(sql, lexer, parse_part, partial(_plainly, lexer))
    for form in _FORMS[word]:
        if found := form.find(text):
            try:
                tree = form.read(found) or Steps()
            except UnreadableError as error:
                error.uses_literal |= text.uses_literal
                raise
            return Steps([tree], uses_literal=True) if text.uses_literal else tree
    return None


def _plainly(lexer: Lexer, sql: str) -> exp.Expr:
    try:
        tree = _tree(lexer.dialect, sql)
        failure = UnreadableError(UNSUPPORTED)
    except UnreadableError as error:
        tree, failure = exp.Command(), error
    if isinstance(tree, exp.Command) and (simpler := repaired(*lexer.squeezed(sql))):
        tree = _tree(lexer.dialect, simpler)
    if isinstance(tree, exp.Command):
        raise failure
    has_variables = lexer.name in TSQLS and "@" in sql
    return tsql.with_table_variables(tree) if has_variables else tree


def _tree(dialect: Dialect, sql: str) -> exp.Expr:
    sql = sql.lstrip("\ufeff")
    try:
        tokens = dialect.tokenize(sql)
        if len(tokens) > MAX_TOKENS:
            raise UnreadableError(f"it has over {MAX_TOKENS:,} words and signs")
        if tokens and tokens[0].text.lower() not in _WITHOUT_OPTIONS and _OPTION_LIST.search(sql):
            tokens = _without_option_lists(tokens)
        # Nodes that it makes and then discards count too, which bounds its backtracking.
        parser = dialect.parser(max_nodes=_SPARE_NODES + 3 * len(tokens))

        def parse_tokens() -> exp.Expr:
            return parser.parse(tokens, sql)[0] or exp.Command()

        build = partial(searching_if_needed, dialect, parse_tokens)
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


def _without_option_lists(tokens: list[Token]) -> list[Token]:
    """Leave out the lists in which an unknown word would keep the parser in an endless loop."""
    kept, depth, follows_option = list[Token](), 0, False
    for token in tokens:
        opens = token.token_type == TokenType.L_PAREN
        if depth or (follows_option and opens):
            depth += opens - (token.token_type == TokenType.R_PAREN)
            continue
        kept.append(token)
        if token.text.lower() not in ("=", "on", "off"):
            follows_option = bool(_OPTION_LIST.fullmatch(token.text))
    return kept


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
