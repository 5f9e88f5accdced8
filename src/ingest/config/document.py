"""A recipe's or another file's text as plain data, with the line of each key."""

import json
import re
import sys
import tomllib
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from pydantic import SecretStr

from ingest.api.errors import ConfigError
from ingest.config.redaction import Redactor
from ingest.model.typed_text import CURLY_QUOTES, hidden_in

KeyPath = tuple[str | int, ...]

MAX_BYTES = 2**20
_MAX_VALUES = 100_000
_MAX_DEPTH = 40
_CHARACTERS_FOR_A_VALUE = 100
_TOML_LONG_KEY = re.compile(
    r"(?m)(?:^[ \t\[]*+|[{,][ \t]*+)"
    rf"""(?:(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+){{{_MAX_DEPTH}}}"""
)
_YAML_TAG = "tag:yaml.org,2002:"
_TOML_TABLE = re.compile(r"\s*(\[\[?)\s*([^\[\]]+?)\s*\]\]?\s*(#.*)?")
_TOML_KEY = re.compile(r"""\s*([\w.-]+|"[^"]*"|'[^']*')\s*=""")
_FREE_TEXT = {"description", "custom_properties", "properties"}
_CURLY_QUOTED = re.compile(f"[{CURLY_QUOTES}][^{CURLY_QUOTES}]*[{CURLY_QUOTES}]")
_CURLY_CAUSE = "it has curly quotes, as a word processor types them. Use straight ones."


class Unquoted(str):
    """A number, date or boolean as it was typed. The option's type decides what it is, so the
    password `012345` does not become the octal 5349."""

    def typed(self) -> Any:
        """Read an untyped option as a number or a boolean, if that loses nothing."""
        if self.lower() in ("true", "false"):
            return self.lower() == "true"
        if re.fullmatch(r"-?(0|[1-9]\d{0,18})(\.\d+)?", self):
            return float(self) if "." in self else int(self)
        return str(self)


@dataclass
class Document:
    """A parsed YAML file, with the line of each key and the errors found so far."""

    name: str
    kind: str = "recipe"
    """What messages call it."""
    max_values: int = _MAX_VALUES
    data: Any = None
    lines: dict[KeyPath, int] = field(default_factory=dict)
    errors: list[tuple[int, str]] = field(default_factory=list)
    cause: Exception | None = None
    """What a plugin raised while it was loaded, for `--debug`."""
    secrets: list[SecretStr] = field(default_factory=list)
    """What its variables have read from files."""

    def place_of(self, at: KeyPath) -> str:
        return f"{self.name}:{self.line_of(at)}"

    def line_of(self, path: KeyPath) -> int:
        """The line of the deepest part of `path` that was written down."""
        found: KeyPath = ()
        for step in path:
            if (*found, step) in self.lines:
                found = (*found, step)
        return self.lines.get(found, 1)

    def add_error(self, path: KeyPath, message: str) -> None:
        self.errors.append((self.line_of(path), message))

    def _at(self, line: int) -> str:
        return f"{self.name}:{line}" if self.data is not None or self.lines else self.name

    def raise_errors(self) -> None:
        if self.errors:
            ordered = sorted(dict.fromkeys(self.errors), key=lambda error: error[0])
            message = "\n".join(f"{self._at(line)}: {text}" for line, text in ordered)
            redact = Redactor()
            redact.learn(self.secrets)
            raise ConfigError(redact(message)) from self.cause


def read_document(location: str, kind: str = "recipe") -> str:
    """Return the text of a file, or of standard input for `-`. Messages call it a `kind`."""
    if "://" in location:
        raise ConfigError(f"A {kind} is a file. For one at a URL, pipe it from curl and use -c -")
    try:
        if location == "-":
            raw = sys.stdin.buffer.read(MAX_BYTES + 1)
        else:
            with Path(location).open("rb") as file:
                raw = file.read(MAX_BYTES + 1)
        if len(raw) > MAX_BYTES:
            raise ConfigError(f"{location} is over 1 MiB, the limit for a {kind}.")
        return raw.decode("utf-8-sig")
    except OSError as error:
        raise ConfigError(f"Cannot read the {kind} {location}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{location}:{line}: this is not UTF-8 text. Save it as UTF-8.") from None


def parse(text: str, name: str, kind: str = "recipe", max_values: int = _MAX_VALUES) -> Document:
    """The format goes by the name's ending; anything but JSON and TOML is YAML."""
    document = Document(name, kind, max_values)
    suffix = name.lower().rpartition(".")[2]
    text = re.sub(r"\r\r?\n|\r", "\n", text.lstrip("\ufeff"))
    try:
        {"json": _parse_json, "toml": _parse_toml}.get(suffix, _parse_yaml)(text, document)
    except RecursionError:
        raise ConfigError(f"{name}:1: it is nested more than {_MAX_DEPTH} deep.") from None
    return document


def _too_much(document: Document, line: int) -> ConfigError:
    return ConfigError(
        f"{document.name}:{line}: with its aliases expanded, a {document.kind} may hold "
        f"{document.max_values:,} values, nested {_MAX_DEPTH} deep, and "
        f"{document.max_values * _CHARACTERS_FOR_A_VALUE:,} characters."
    )


def _count_values(text: str, document: Document) -> None:
    """Before the tree is built, which takes far more memory and time."""
    if len(text) <= document.max_values:
        return
    # Keys count here too, so there is room for one with each value.
    room, depth = 2 * document.max_values, 0
    with suppress(yaml.YAMLError, UnicodeError):
        for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            room -= isinstance(event, yaml.NodeEvent)
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if room < 0 or depth > _MAX_DEPTH + 1:
                raise _too_much(document, event.start_mark.line + 1 if event.start_mark else 1)


def _parse_yaml(text: str, document: Document) -> None:
    _count_values(text, document)
    try:
        root = yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        raise ConfigError(_yaml_message(error, document, text)) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise ConfigError(
            f"{document.name}:{line}: it holds a control character. Save it as plain UTF-8 text."
        ) from None
    document.data = root and _YamlReader(document).read(root, ())


def _yaml_message(error: yaml.MarkedYAMLError, document: Document, text: str) -> str:
    name, problem = document.name, error.problem or ""
    unclosed = "could not find" in problem or "end of stream" in problem
    mark = (error.context_mark if unclosed else None) or error.problem_mark
    if r"'\t'" in problem:
        cause = "it is indented with a tab. Use spaces."
    elif odd := re.search(r"(?m)(^[ -]*|:)\xa0", text):
        line = text.count("\n", 0, odd.end()) + 1
        return f"{name}:{line}: it holds a non-breaking space. Use plain spaces."
    elif odd := re.search("[\x85\u2028\u2029]", text[: mark.index if mark else 0]):
        line = text.count("\n", 0, odd.end()) + 1
        return f"{name}:{line}: it holds an invisible line break (U+{ord(odd[0]):04X}). Remove it."
    elif mark and (known := _slip_at(text, mark.index)):
        cause = known
    elif "another document" in problem:
        cause = f"a second {document.kind} starts here. Put each in a file of its own."
    elif "escape" in problem:
        cause = "a backslash in double quotes starts an escape. Use single quotes."
    else:
        # What PyYAML quotes may be part of a password.
        problem = re.sub(r"""(found[\w ]*?) ('[^<].*'|".*")""", r"\1 ...", problem)
        cause = (
            f"this is not valid YAML ({problem}). Check the indentation, and put a value in "
            "single quotes if it starts with a symbol or holds `: `."
        )
    return f"{name}:{mark.line + 1 if mark else 1}: {cause}"


def _slip_at(text: str, position: int) -> str | None:
    """The cause of a syntax error, if it comes from pasting."""
    rest = text[position : position + 3]
    if rest == "```":
        return "it has a Markdown fence. Remove the lines that start with ```."
    if rest.startswith(tuple(CURLY_QUOTES)):
        return _CURLY_CAUSE
    if hidden := hidden_in(rest[:1]):
        return f"it holds {hidden}. Use plain spaces."
    return None


class _YamlReader:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._values = 0
        self._room = document.max_values * _CHARACTERS_FOR_A_VALUE

    def read(self, node: yaml.Node, path: KeyPath) -> Any:
        self._values += 1
        self._room -= len(node.value) if isinstance(node, yaml.ScalarNode) else 0
        if self._values > self._document.max_values or len(path) > _MAX_DEPTH or self._room < 0:
            raise _too_much(self._document, node.start_mark.line + 1)
        if not node.tag.startswith(_YAML_TAG) or "python" in node.tag:
            self._document.add_error(path, "a value that starts with `!` needs single quotes.")
        if isinstance(node, yaml.MappingNode):
            return self._read_mapping(node, path)
        if isinstance(node, yaml.SequenceNode):
            for index, item in enumerate(node.value):
                self._document.lines[(*path, index)] = item.start_mark.line + 1
            return [self.read(item, (*path, index)) for index, item in enumerate(node.value)]
        assert isinstance(node, yaml.ScalarNode)
        if node.style == '"' and not node.value.isascii():
            # JSON writers escape an emoji as two halves, which PyYAML leaves apart.
            return node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        if not node.style and _CURLY_QUOTED.fullmatch(node.value) and _FREE_TEXT.isdisjoint(path):
            self._document.add_error(path, _CURLY_CAUSE)
        kind = node.tag.removeprefix(_YAML_TAG)
        return None if kind == "null" else node.value if kind == "str" else Unquoted(node.value)

    def _read_mapping(self, node: yaml.MappingNode, path: KeyPath) -> dict[str, Any]:
        document = self._document
        mapping: dict[str, Any] = {}
        own_lines: dict[str, int] = {}
        for key_node, value_node in node.value:
            key, line = key_node.value, key_node.start_mark.line + 1
            if key_node.tag == f"{_YAML_TAG}merge":
                many = isinstance(value_node, yaml.SequenceNode)
                for base in value_node.value if many else [value_node]:
                    if isinstance(base, yaml.MappingNode):
                        mapping = self.read(base, (*path, "<<")) | mapping
                    else:
                        document.errors.append((line, "`<<` takes a mapping or a list of them."))
            elif not isinstance(key, str):
                document.errors.append((line, "a value that starts with `{` or `[` needs quotes."))
            elif key in own_lines:
                message = f"`{key}` is already set on line {own_lines[key]}. Keep one of the two."
                document.errors.append((line, message))
            else:
                own_lines[key] = document.lines[(*path, key)] = line
                mapping[key] = self.read(value_node, (*path, key))
        return mapping


def _parse_json(text: str, document: Document) -> None:
    try:
        data = json.loads(text, parse_int=Unquoted, parse_float=Unquoted)
    except json.JSONDecodeError as error:
        cause = _slip_at(text, error.pos) or f"this is not valid JSON ({error.msg})."
        if "escape" in error.msg:
            cause += " Write a backslash twice."
        elif text.startswith(("//", "/*", "#"), error.pos):
            cause += " JSON has no comments."
        elif not text.strip():
            cause = "it is empty."
        elif re.match(r",\s*[]}]", text[len(text[: error.pos + 1].rstrip("]} \t\n")) - 1 :]):
            cause += " Remove the comma after the last item."
        raise ConfigError(f"{document.name}:{error.lineno}: {cause}") from None
    # Read as YAML too, which knows lines and sees repeated keys.
    _parse_yaml(text.replace("\t", " "), document)
    document.data = data


def _parse_toml(text: str, document: Document) -> None:
    # The parser takes a time that grows with the square of a dotted key's length.
    if long_key := _TOML_LONG_KEY.search(text):
        raise _too_much(document, text.count("\n", 0, long_key.end()) + 1)
    try:
        document.data = _numbers_as_typed(tomllib.loads(text, parse_float=Unquoted))
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(_toml_message(error, document, text)) from None
    except ValueError:
        raise ConfigError(f"{document.name}:1: a number is too long. Put it in quotes.") from None
    table: KeyPath = ()
    array_lengths: dict[KeyPath, int] = {}
    for number, line in enumerate(text.split("\n"), 1):
        path: KeyPath = ()
        if header := _TOML_TABLE.fullmatch(line):
            *parents, last = (step.strip("\"' ") for step in header[2].split("."))
            for step in parents:
                path = (*path, step)
                path = (*path, array_lengths[path] - 1) if path in array_lengths else path
            path = (*path, last)
            if header[1] == "[[":
                array_lengths[path] = array_lengths.get(path, 0) + 1
                path = (*path, array_lengths[path] - 1)
            table = path
        elif key := _TOML_KEY.match(line):
            path = (*table, *key[1].strip("\"'").split("."))
        for length in range(1, len(path) + 1):
            document.lines.setdefault(path[:length], number)


def _toml_message(error: tomllib.TOMLDecodeError, document: Document, text: str) -> str:
    cause = f"this is not valid TOML: {error}."
    at = re.search(r"at line (\d+), column (\d+)", str(error))
    if not at:
        return f"{document.name}:1: {cause}"
    rest = text.split("\n")[int(at[1]) - 1][int(at[2]) - 1 :]
    if re.search("hex value|Unescaped|Escaped", str(error)):
        cause += " A backslash in double quotes starts an escape. Use single quotes."
    elif "Invalid value" in cause:
        cause += " Put text in quotes, and write true and false in lower case."
    return f"{document.name}:{at[1]}: {_slip_at(rest, 0) or cause}"


def _numbers_as_typed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _numbers_as_typed(child) for key, child in value.items()}
    if isinstance(value, list):
        return [_numbers_as_typed(child) for child in value]
    return value if isinstance(value, str | bool) else Unquoted(value)
