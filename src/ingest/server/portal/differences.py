"""Shows how one text differs from another, by lines and then by words."""

import re
from collections.abc import Iterator, Sequence
from difflib import Match, SequenceMatcher
from itertools import accumulate, groupby, takewhile
from operator import eq, itemgetter
from typing import Literal

from markupsafe import Markup

_Piece = tuple[Literal["same", "del", "ins"], str]

_LINE, _WORD = re.compile(r".*\n|.+"), re.compile(r"\w+|\s+|.")
_MAX_STEPS = 100_000
"""Of matching, which is quadratic. Past that, the stretches that are left count as replaced."""
_CONTEXT, _LONGEST_CHANGE, _MAX_PIECES = 120, 1000, 60


def difference(before: str, after: str, whole: bool = False) -> Markup:
    """Return one text, with what went in `del` and what came in `ins`.

    Unless it is to be `whole`, long stretches are left out, and marked as that.
    """
    pieces = (piece for piece in _pieces(before, after) if piece[1])
    joined = [(tag, "".join(t for _, t in own)) for tag, own in groupby(pieces, itemgetter(0))]
    parts = []
    for place, (tag, text) in enumerate(joined if whole else joined[:_MAX_PIECES]):
        head = tail = _CONTEXT if tag == "same" else _LONGEST_CHANGE // 2
        if tag == "same":
            head, tail = head * (place > 0), tail * (place < len(joined) - 1)
        shown = text if whole else _shortened(text, head, tail)
        parts.append(shown if tag == "same" else Markup("<{0}>{1}</{0}>").format(tag, shown))
    if not whole and joined[_MAX_PIECES:]:
        parts.append(_gap("more changes follow"))
    return Markup('<span class="difference">{}</span>').format(Markup("").join(parts))


def _shortened(text: str, head: int, tail: int) -> str:
    left_out = len(text) - head - tail
    if left_out < _CONTEXT:
        return text
    # What is kept ends and starts with whole lines, or else with whole words.
    start, end = text[:head], text[len(text) - tail :]
    start = start[: start.rfind("\n") + 1] or start[: start.rfind(" ") + 1] or start
    end = end[max(end.find("\n" if "\n" in end else " "), 0) :]
    return start + _gap(f"{len(text) - len(start) - len(end):,} characters") + end


def _gap(words: str) -> Markup:
    return Markup('<span class="left-out">… {} …</span>').format(words)


def _pieces(before: str, after: str) -> Iterator[_Piece]:
    for old_lines, new_lines in _matched(_LINE.findall(before), _LINE.findall(after)):
        if old_lines == new_lines:
            yield "same", old_lines
            continue
        for old, new in _matched(_WORD.findall(old_lines), _WORD.findall(new_lines)):
            if old == new:
                yield "same", old
            else:
                yield "del", old
                yield "ins", new


def _matched(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield the stretches of two texts in pairs, which are either the same or a change."""
    start = _common(old, new)
    yield ("".join(old[:start]),) * 2
    old, new = old[start:], new[start:]
    end = _common(old[::-1], new[::-1])
    ending = "".join(old[len(old) - end :])
    old, new = old[: len(old) - end], new[: len(new) - end]
    for _, a, b, c, d in _Matcher(old, new).get_opcodes():
        yield "".join(old[a:b]), "".join(new[c:d])
    yield ending, ending


class _Matcher(SequenceMatcher[str]):
    """Matches for `_MAX_STEPS` at most."""

    def __init__(self, old: Sequence[str], new: Sequence[str]) -> None:
        # A space that two rewritten phrases share is no likeness.
        super().__init__(str.isspace, old, new)
        places = vars(self)["b2j"]
        self._steps_to = [0, *accumulate(1 + len(places.get(part, ())) for part in old)]
        self._left = _MAX_STEPS

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> Match:
        self._left -= self._steps_to[-1 if ahi is None else ahi] - self._steps_to[alo]
        if self._left < 0:
            return Match(alo, blo, 0)
        return super().find_longest_match(alo, ahi, blo, bhi)


def _common(old: Sequence[str], new: Sequence[str]) -> int:
    return sum(takewhile(bool, map(eq, old, new)))
