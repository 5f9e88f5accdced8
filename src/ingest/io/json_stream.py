"""Reading the entries of a JSON array, a lone object or JSON Lines, in constant memory."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from copy import copy
from functools import partial
from typing import Any, BinaryIO

import msgspec

from ingest.api.errors import IngestError
from ingest.model.nesting import MAX_NESTING, TOO_DEEP, Gauge

MAX_ENTRY_BYTES = 32 * 2**20
MAX_ENTRY_VALUES = 1_000_000
_BAD_LINE = "A line is not JSON that can be read"

_TOO_LONG = f"an entry may have {MAX_ENTRY_BYTES >> 20} MiB at most"
_TOO_FULL = f"an entry may hold {MAX_ENTRY_VALUES:,} values at most"
# The streaming parser's memory grows with the square of the depth. The exact limit is on aspects.
_DEEPEST = 2 * MAX_NESTING
_BLOCK = 2**16
_LARGEST_READ = 2**20
_LARGEST_BLOCK = 2**22
_OPENING = re.compile(rb'\s*(\{\s*"[^"]*")')
_ARRAY = re.compile(rb"\[\s*[{\]]")
_MALFORMED = (msgspec.DecodeError, UnicodeError, RecursionError)


def read_entries(
    stream: "io.BufferedReader[Any]",
    name: str,
    on_bad_line: Callable[[str, str], None],
    decode_line: Callable[[bytes], Any] = msgspec.json.decode,
    *,
    any_line: bool = False,
) -> Iterator[tuple[str, Any]]:
    """Yield each entry of a JSON array or of JSON Lines, after its place, such as `line 7`.

    A bad line of JSON Lines goes to `on_bad_line`, such as `ctx.fail`. Other damage raises, as
    nobody can tell how much is missing. With `any_line`, the first and last line may be bad too.
    """
    if stream.peek(3).startswith(codecs.BOM_UTF8):
        stream.read(3)
    line = 1
    while (first := stream.peek(1)[:1]).isspace():
        ahead = stream.peek(1)
        line += stream.read(len(ahead) - len(ahead.lstrip())).count(b"\n")
    if not first:
        raise IngestError(f"{name} is empty. Check the job that writes it.")
    is_lines = any_line and b"\n{" in stream.peek(_BLOCK) and not _ARRAY.match(stream.peek(_BLOCK))
    if (first not in b"[{" and not is_lines) or b"\0" in stream.peek(2)[:2]:
        raise IngestError(
            f"{name} is not JSON in UTF-8: it should start with `[` or `{{`. If it is UTF-16, "
            "save it as UTF-8."
        )
    if first == b"[" and not is_lines:
        return _numbered(_array(stream), name)
    return _lines(stream, name, line, on_bad_line, decode_line, any_line)


class _DamagedError(Exception):
    pass


class _OverLimitError(Exception):
    pass


def _damaged(name: str, place: str, error: Exception) -> IngestError:
    # Further lines quote the file, which may hold anything.
    cause = str(error).splitlines()[0].rstrip(".")
    if "premature EOF" in cause or "truncated" in cause:
        return IngestError(f"{name} is truncated: it ends {place}. Write or copy it again.")
    return IngestError(f"{name} is not valid JSON in UTF-8 {place} ({cause}). Write it again.")


def _numbered(entries: Iterator[Any], name: str) -> Iterator[tuple[str, Any]]:
    number = 0
    try:
        for number, entry in enumerate(entries, 1):
            yield f"entry {number}", entry
    except _DamagedError as error:
        raise _damaged(name, f"after entry {number}", error) from None
    except _OverLimitError as error:
        raise IngestError(f"{name}, entry {number + 1}: {error}. Take it out.") from None


def _array(stream: BinaryIO) -> Iterator[Any]:
    """Decodes whole blocks of entries, which is over twice as fast as a streaming parser.

    A block is cut where the text looks like the first entry's opening. That the block then parses
    proves the cut right; if it does not, the streaming parser takes over.
    """
    pending = stream.read(_BLOCK)[1:]
    opening = _OPENING.match(pending)
    while True:
        more = stream.read(_BLOCK)
        cut = pending.rfind(opening[1]) if opening and more else len(pending)
        block = pending[:cut].rstrip()
        if more and not block and len(pending) < _LARGEST_BLOCK:
            pending += more
            continue
        if more and not (cut > 0 and block.endswith(b",") and block[:-1].strip()):
            break
        try:
            entries = msgspec.json.decode(b"[%b]" % block[:-1] if more else b"[%b" % block)
        except _MALFORMED:
            break
        yield from entries
        if not more:
            return
        pending = pending[cut:] + more
    yield from _streamed(b"[" + pending + more, stream, in_array=True)


class _Resumed:
    """Feeds the streaming parser, which has no limits of its own."""

    def __init__(self, head: bytes, rest: BinaryIO) -> None:
        self._head, self._rest = io.BytesIO(head), rest
        self._gauge, self._size = Gauge(), 0

    def start_entry(self) -> None:
        self._size = self._gauge.values = 0

    def read(self, size: int) -> bytes:
        # The parser asks for more only once it has given every entry that was whole.
        if self._size > MAX_ENTRY_BYTES:
            raise _OverLimitError(_TOO_LONG)
        if self._gauge.values > MAX_ENTRY_VALUES:
            raise _OverLimitError(_TOO_FULL)
        if self._gauge.deepest > _DEEPEST:
            raise _OverLimitError(TOO_DEEP)
        # It scans an unfinished string from its start after each read.
        size = size and max(size, min(self._size, _LARGEST_READ))
        piece = self._head.read(size) or self._rest.read(size)
        self._size += len(piece)
        before = copy(self._gauge)
        if self._gauge.feed(piece).deepest <= _DEEPEST:
            return piece
        # It gets the entries before the deep one, so that the refusal names the right entry.
        end = 0
        while before.deepest <= _DEEPEST:
            before.feed(piece[end : end + MAX_NESTING])
            end += MAX_NESTING
        return piece[:end]


def _streamed(head: bytes, rest: BinaryIO, *, in_array: bool) -> Iterator[Any]:
    import ijson

    text, prefix = _Resumed(head, rest), "item" if in_array else ""
    try:
        for entry in ijson.items(text, prefix, use_float=True, multiple_values=not in_array):
            text.start_entry()
            yield entry
    except (ijson.JSONError, UnicodeError) as error:
        said = error.args[0]
        raise _DamagedError(
            said.decode(errors="replace") if type(said) is bytes else error
        ) from None


def _lines(
    stream: "io.BufferedReader[Any]",
    name: str,
    start: int,
    on_bad_line: Callable[[str, str], None],
    decode: Callable[[bytes], Any],
    any_line: bool,
) -> Iterator[tuple[str, Any]]:
    lines = iter(partial(stream.readline, MAX_ENTRY_BYTES + 1), b"")
    for number, line in enumerate(lines, start):
        if len(line) > MAX_ENTRY_VALUES and (excess := _excess(line)):
            on_bad_line(_BAD_LINE, f"{name}, line {number}: {excess}")
            rest = line
            while rest and not rest.endswith(b"\n"):
                rest = stream.readline(_LARGEST_READ)
            continue
        try:
            if not line.isspace():
                yield f"line {number}", decode(line.removeprefix(codecs.BOM_UTF8))
        except RecursionError:
            on_bad_line(_BAD_LINE, f"{name}, line {number}: {TOO_DEEP}")
        except _MALFORMED as error:
            if b"}\r{" in line:
                raise IngestError(f"The lines of {name} end in CR. Save it with LF.") from None
            if not line.endswith(b"\n") and not (any_line and number > start):
                raise _damaged(name, f"in line {number}", error) from None
            opens = line.rstrip().endswith((b"{", b"[", b",", b":"))
            if number == start and opens and not (any_line and stream.peek(1)[:1] == b"{"):
                # Not JSON Lines, but an object spread over several.
                yield from _numbered(_streamed(line, stream, in_array=False), name)
                return
            on_bad_line(_BAD_LINE, f"{name}, line {number}: {error}")


def _excess(line: bytes) -> str | None:
    if len(line) > MAX_ENTRY_BYTES:
        return _TOO_LONG
    return _TOO_FULL if Gauge().feed(line).values > MAX_ENTRY_VALUES else None
