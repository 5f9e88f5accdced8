"""Names of tables and columns in which `*` stands for any text."""

import re

from ingest import as_seen

MAX_WILDCARDS = 6

_WILDCARD = re.compile(r"((?<!\\)\*+)")


class NamePattern:
    """Matches a dotted name, or its end, in any letter case.

    A `*` stays within one part of the name, unless it is a whole part or doubled. `\\*` is a star.
    """

    def __init__(self, text: str) -> None:
        pieces = _WILDCARD.split(text)
        if len(pieces) // 2 > MAX_WILDCARDS:
            raise ValueError(f"a pattern may have {MAX_WILDCARDS} stars at most")
        pieces[::2] = [piece.replace("\\*", "*") for piece in pieces[::2]]
        self.is_plain = len(pieces) == 1
        self.name = "".join(pieces)
        """Without its escapes."""
        words = re.findall(r"[a-z0-9_.]{1,50}", as_seen(" ".join(pieces)).lower())
        self.keyword = max(words, key=len, default="")
        """Text that the URN of each match holds."""
        pieces = [as_seen(f"<{piece}>")[1:-1] for piece in pieces]
        regex = re.escape(pieces[0])
        for before, stars, after in zip(pieces[::2], pieces[1::2], pieces[2::2], strict=False):
            is_whole_part = before[-1:] in "./" and after[:1] in "./"
            regex += (".*" if is_whole_part or len(stars) > 1 else "[^.]*") + re.escape(after)
        self._regex = re.compile(rf"(?:.*\.)?{regex}", re.IGNORECASE | re.DOTALL)

    def matches(self, name: str) -> bool:
        """Return whether the pattern fits a name."""
        return bool(self._regex.fullmatch(name if name.isascii() else as_seen(name)))
