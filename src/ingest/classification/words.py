"""Splitting a name into known words, however it is cased, accented or run together."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache

_ACCENTS = re.compile("[\u0300-\u036f]")
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3"
# Compiled on first use, as ranges so wide would slow the start of every run.
_LETTERS = rf"[{_UNSPACED}]+|[^\W\d_{_UNSPACED}]+"
_UNSPACED_LETTER = f"[{_UNSPACED}]"
_HUMPS = re.compile(r"U+(?!l)|U?l+")
# Each ending of a plural or a case, with what stands in its place in the plain word.
_ENDINGS = (
    *(("s", ""), ("es", ""), ("ies", "y"), ("n", ""), ("en", ""), ("i", "o"), ("i", "e")),
    *((ending, plain) for ending in ("ы", "и", "а", "я", "ов", "еи") for plain in ("", "ь", "а")),
)
_SHORTEST_INFLECTED = 4
_SHORTEST_PART = 3
_SHORT_PARTS = ("id", "no", "nr", "is", "ip", "of", "de", "at", "dt")
_LONGEST = 64


def fold(text: str) -> str:
    """Return text in lower case and without accents."""
    decomposed = unicodedata.normalize("NFKD", text.casefold())
    return unicodedata.normalize("NFC", _ACCENTS.sub("", decomposed))


def spellings(word: str) -> list[str]:
    """Return a word as it is folded, and as it is typed without umlauts."""
    return [fold(word), fold(word.translate(_UMLAUTS))]


def tokens(name: str) -> Iterator[str]:
    """Yield the parts of a name between separators, digits and changes of case, folded."""
    for letters in re.findall(_LETTERS, unicodedata.normalize("NFKC", name)):
        cases = "".join("U" if letter.isupper() else "l" for letter in letters)
        for hump in _HUMPS.finditer(cases):
            yield fold(letters[hump.start() : hump.end()])


class Splitter:
    """Splits names into the words that it knows. `endings` may also follow an unknown word."""

    def __init__(self, known: Iterable[str], endings: Iterable[str]) -> None:
        self._known, self._endings = frozenset(known), frozenset(endings)
        self._parts = lru_cache(16384)(self._split_token)

    def split(self, name: str) -> list[str]:
        """Return a name's words, the known ones in their plain form."""
        return [word for token in tokens(name) for word in self._parts(token)]

    def _plain(self, word: str) -> str | None:
        if word in self._known:
            return word
        for ending, replacement in _ENDINGS:
            plain = word.removesuffix(ending) + replacement
            if word.endswith(ending) and len(plain) >= _SHORTEST_INFLECTED and plain in self._known:
                return plain
        return None

    def _split_token(self, token: str) -> tuple[str, ...]:
        if len(token) > _LONGEST:
            return (token,)
        if plain := self._plain(token):
            return (plain,)
        if re.match(_UNSPACED_LETTER, token):
            return tuple(self._scan(token))
        covers = self._covers(token)
        if 0 in covers:
            return covers[0]
        for start in sorted(covers):
            if covers[start] and covers[start][0] in self._endings:
                return token[:start], *covers[start]
        return (token,)

    def _covers(self, token: str) -> dict[int, tuple[str, ...]]:
        """By position, the fewest known words that make up the rest of the token."""
        covers: dict[int, tuple[str, ...]] = {len(token): ()}
        for start in reversed(range(len(token))):
            ways = [
                (word, *rest)
                for end, rest in covers.items()
                if (end - start >= _SHORTEST_PART or token[start:end] in _SHORT_PARTS)
                and (word := self._plain(token[start:end]))
            ]
            if ways:
                covers[start] = min(ways, key=len)
        return covers

    def _scan(self, text: str) -> Iterator[str]:
        """Take the longest known word at each place, for scripts that have no spaces."""
        start = 0
        while start < len(text):
            ends = range(len(text), start, -1)
            end = next((end for end in ends if text[start:end] in self._known), start + 1)
            yield text[start:end]
            start = end
