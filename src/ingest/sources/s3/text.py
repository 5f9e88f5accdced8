"""The start of a text file, and what its first rows show."""

import codecs
from collections.abc import Iterator
from typing import IO, NamedTuple

from ingest import Json

MAX_SAMPLE = 16 * 2**20

_BLOCK = 2**15
_NOT_TEXT = "line {} is not UTF-8 text. Save the file as UTF-8"


class Sample(NamedTuple):
    """What was read of one file."""

    fields: list[Json]
    rows: int | None = None
    """How many the whole file has, if that is known."""
    doubt: str | None = None
    """Why the names of its columns may be wrong."""
    damage: str | None = None
    """Which of its lines were skipped."""


class Text:
    """Decodes a UTF-8 file in growing blocks, up to `MAX_SAMPLE` bytes."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.has_ended = False
        """Whether the blocks have reached the end of the file."""

    def blocks(self) -> Iterator[str]:
        decoder, total, line = codecs.getincrementaldecoder("utf-8-sig")(), 0, 1
        while total < MAX_SAMPLE and not self.has_ended:
            data = self._file.read(min(total or _BLOCK, MAX_SAMPLE - total))
            self.has_ended, total = not data, total + len(data)
            try:
                text = decoder.decode(data, final=not data)
            except UnicodeDecodeError as error:
                line += error.object.count(b"\n", 0, error.start)
                raise ValueError(_NOT_TEXT.format(line)) from None
            if "\0" in text:
                raise ValueError(_NOT_TEXT.format(line + text.count("\n", 0, text.index("\0"))))
            line += text.count("\n")
            yield text
