"""The word in the index that a mistyped one was meant to be."""

import difflib
from collections import Counter
from collections.abc import Iterator, Sequence
from string import ascii_lowercase

from sqlalchemy import Connection

from ingest.catalog.index.postings import sets_of, sets_starting

_LENGTHS = range(3, 31)
_MAX_ALIKE = 500


def nearest(connection: Connection, word: str, kinds: Sequence[str]) -> str | None:
    """The commonest word one slip away, else the closest of those that begin alike."""
    if len(word) not in _LENGTHS or word.isdigit():
        return None
    found, slips = Counter[str](), sorted({*_slips(word)} - {word})
    for kind in kinds:
        found.update({slip: len(ids) for slip, ids in sets_of(connection, kind, slips).items()})
    if found:
        return min(found, key=lambda slip: (-found[slip], slip))
    alike = {w for kind in kinds for w in sets_starting(connection, kind, word[:3], _MAX_ALIKE)}
    return next(iter(difflib.get_close_matches(word, sorted(alike - {word}), 1, 0.75)), None)


def _slips(word: str) -> Iterator[str]:
    for at in range(len(word) + 1):
        head, tail = word[:at], word[at:]
        yield head + tail[1:]
        yield head + tail[1:2] + tail[:1] + tail[2:]
        for letter in ascii_lowercase:
            yield head + letter + tail
            yield head + letter + tail[1:]
