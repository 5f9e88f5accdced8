"""Parses LookML into blocks, or raises an error that names the line.

The `lkml` library is not used. We need each block's line and source text, limits on size and depth,
and an error for a missing `;;`, which otherwise swallows the next field unseen. The tests hold this
parser to `lkml` on real projects.
"""

import re
from dataclasses import dataclass, field

MAX_DEPTH = 30
MAX_VALUES = 200_000

_GAP = re.compile(r"(?:\s++|#[^\n]*+)*+")
_KEY = re.compile(r"(\w+)\s*:")
_STRING = re.compile(r'"((?:[^"\\]++|\\.)*+)"', re.DOTALL)
_WORD = re.compile(r"""(?:@\{\w+\}|[^\s{}\[\],:;"#\u201c\u201d])++""")
_ESCAPE = re.compile(r'\\(["\\])')
_CODE_KEYS = (
    r"html|expression(?:_custom_filter)?|sql(?:_(?:table_name|on|where|start|end|step|create"
    r"|preamble|latitude|longitude|(?:foreign|distinct)_key|trigger(?:_value)?|always_\w+))?"
)
_IS_CODE = re.compile(rf"{_CODE_KEYS}|sql_\w+")
_END_OF_CODE = re.compile(r";;(?!;)")
# Code that lacks its `;;` runs on to the next one, and so takes in the key that owns it.
_OPENER = (
    r"(?:dimension|dimension_group|measure|filter|join|view|explore)\s*:\s*\+?\w+\s*\{(?![{%])"
)
_LIQUID_COMMENT = r"\{%-?\s*comment\b(?s:.*?)endcomment"
_SWALLOWED_BY_SQL = re.compile(
    rf"""'[^'\n]*'|"[^"\n]*"|(?:--|#)[^\n]*|/\*(?s:.*?)\*/|{_LIQUID_COMMENT}"""
    rf"|(?<![\w.:-])(?P<key>(?:{_CODE_KEYS})\s*:[\s$]|{_OPENER})"
)
_SWALLOWED_BY_HTML = re.compile(
    rf"{_LIQUID_COMMENT}|(?P<key>\n[ \t]*+(?:{_CODE_KEYS})\s*:|\bsql\w*:\s*\$\{{|\b{_OPENER})"
)
_REPEATABLE = ("include", "extends", "filters", "sql_step")
DAMAGED = " damaged"
"""A key that no file can hold. It marks a block of which a broken file holds a part."""
UNREAD = " unread"
"""And this, a block that is declared in one."""

_OPENING = re.compile(r"\b(view|explore)(?:\s*:\s*|[ \t]+(?=\S+\s*\{))(\+?\w+)")
_INCLUDE = re.compile(r'\binclude\s*:\s*"([^"\n]+)"')
_COMMENT = re.compile(r"^[ \t]*#.*", re.MULTILINE)
_JOINED = re.compile(r"\b(?:explore|join|from|view_name)\s*:\s*(\w+)")
_NAMES_A_TABLE = re.compile(r"\bsql(?:_table_name)?\s*:")


class LookMLError(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line


@dataclass(eq=False)
class Block:
    """Holds `key: name { ... }`, or a whole file."""

    key: str
    name: str = ""
    values: dict[str, str] = field(default_factory=dict)
    lists: dict[str, list[str]] = field(default_factory=dict)
    """Of a list of pairs, such as `filters`, only the keys."""
    blocks: list["Block"] = field(default_factory=list)
    line: int = 1
    text: str = ""
    """Its source, if it is at the top of a file."""

    def all(self, *keys: str) -> list["Block"]:
        return [block for block in self.blocks if block.key in keys]

    def one(self, key: str) -> "Block | None":
        return next(iter(self.all(key)), None)


def parse(text: str) -> tuple[Block, list[LookMLError]]:
    """Return the file, and the places where a second value has replaced a first."""
    parser, file = _Parser(text), Block("")
    parser.fill(file, 0)
    return file, parser.repeats


def _without_open_comments(code: str) -> str:
    """Drop unclosed comments, as the search for each one's end would read all the rest."""
    for opener, closer in (("/*", "*/"), ("comment", "endcomment")):
        closed, found, rest = code.rpartition(closer)
        code = closed + found + rest.replace(opener, " ")
    return code


class _Parser:
    def __init__(self, text: str) -> None:
        self._text, self._at = text, 0
        self._counted_to, self._lines, self._values = 0, 1, 0
        self.repeats: list[LookMLError] = []

    def fill(self, block: Block, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise LookMLError(block.line, f"blocks nest more than {MAX_DEPTH} deep")
        while (next_character := self._peek()) and not (depth and next_character == "}"):
            start, key = self._at, self._take(_KEY)
            if key:
                self._entry(block, key[1], start, depth)
            elif not self._skip(","):
                raise self._unexpected("a key and a colon")
        if depth and not self._skip("}"):
            opening = f"{block.key}: {block.name}".strip()
            raise LookMLError(block.line, f"`{opening}` has no closing `}}`")

    def _entry(self, block: Block, key: str, start: int, depth: int) -> None:
        line = self._line(start)
        self._count_value()
        if _IS_CODE.fullmatch(key):
            value = self._code(key, line)
        elif self._skip("["):
            items = self._list(line)
            block.lists[key] = block.lists.get(key, []) * (key in _REPEATABLE) + items
            return
        else:
            value = "" if self._peek() == "{" else self._scalar()
            if self._skip("{"):
                block.blocks.append(inner := Block(key, value, line=line))
                self.fill(inner, depth + 1)
                inner.text = "" if depth else self._text[start : self._at]
                return
        if key in _REPEATABLE:
            block.lists.setdefault(key, []).append(value)
            return
        if block.values.get(key, value) != value:
            self.repeats.append(LookMLError(line, f"`{key}` is given twice"))
        block.values[key] = value

    def _code(self, key: str, line: int) -> str:
        end = _END_OF_CODE.search(self._text, self._at)
        code = self._text[self._at : end.start()] if end else ""
        swallowed = _SWALLOWED_BY_HTML if key == "html" else _SWALLOWED_BY_SQL
        pieces = swallowed.finditer(_without_open_comments(code)) if ":" in code else ()
        if not end or any(found["key"] for found in pieces):
            raise LookMLError(line, f"`{key}` has no closing `;;`")
        self._at = end.end()
        return code.strip()

    def _list(self, line: int) -> list[str]:
        items = []
        while not self._skip("]"):
            if self._peek() in ("", "}", "{", "["):
                raise LookMLError(line, "a list has no closing `]`")
            if not self._skip(","):
                self._count_value()
                items.append(self._scalar(in_list=True))
                if self._skip(":"):
                    self._scalar(in_list=True)
        return items

    def _scalar(self, *, in_list: bool = False) -> str:
        if self._peek() == '"':
            line, string = self._line(self._at), self._take(_STRING)
            # A string that lacks its quote ends at the opening one of the next.
            runs_on = string and "\n" in string[1] and re.search(r"\w:\s*\[?$", string[1][-40:])
            if not string or (runs_on and _WORD.match(self._text, self._at)):
                raise LookMLError(line, 'a text has no closing `"`')
            return _ESCAPE.sub(r"\1", string[1])
        if not in_list and _KEY.match(self._text, self._at):
            raise self._unexpected("a value")
        if word := self._take(_WORD):
            return word[0]
        raise self._unexpected("a value")

    def _peek(self) -> str:
        self._take(_GAP)
        return self._text[self._at : self._at + 1]

    def _skip(self, character: str) -> bool:
        found = self._peek() == character
        self._at += found
        return found

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self._text, self._at):
            self._at = found.end()
        return found

    def _line(self, position: int) -> int:
        """Return the line of a position. Positions are asked for in order."""
        self._lines += self._text.count("\n", self._counted_to, position)
        self._counted_to = position
        return self._lines

    def _count_value(self) -> None:
        self._values += 1
        if self._values > MAX_VALUES:
            raise LookMLError(self._line(self._at), f"it has over {MAX_VALUES:,} values; split it")

    def _unexpected(self, wanted: str) -> LookMLError:
        rest = self._text[self._at : self._at + 30].partition("\n")[0].strip()
        found = f"`{rest}`" if rest else "the end of the file"
        hint = "; use straight quotes" * rest.startswith(("\u201c", "\u201d"))
        return LookMLError(self._line(self._at), f"expected {wanted}, but found {found}{hint}")


def outline(data: bytes) -> Block:
    """Guess what a broken file holds, so that the catalog can keep what it has of that."""
    # LookML's words are ASCII, which this leaves as it is in any usual encoding.
    text = _COMMENT.sub("", data.replace(b"\0", b"").decode("ascii", "ignore"))
    file = Block("", values={DAMAGED: ""}, lists={"include": _INCLUDE.findall(text)})
    openings = _OPENING.findall(text)
    if _NAMES_A_TABLE.search(text):
        openings += (("view", f"+{name}") for name in _JOINED.findall(text))
    for key, name in openings:
        marks = (DAMAGED,) if name.startswith("+") else (DAMAGED, UNREAD)
        file.blocks.append(Block(key, name, dict.fromkeys(marks, "")))
    return file
