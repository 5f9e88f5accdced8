"""Splitting names and text into the words that search compares."""

import re
import unicodedata
from functools import lru_cache

MAX_WORD = 60
MAX_NAME = 200

# Scripts that are written without spaces give a word for each character.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
# In these scripts a mark is a vowel, and no accent. The two left out are full stops.
_INDIC = "\u0900-\u0963\u0966-\u0dff"
# It is slow to compile, and text in ASCII does without it.
_RUN = rf"[{_UNSPACED}]|[{_INDIC}]+|[^\W_{_UNSPACED}{_INDIC}]+"
_PUNCTUATION_AS_SPACE = bytes(b if b > 127 or chr(b).isalnum() else ord(" ") for b in range(256))
_PART = re.compile(r"\d+|U+(?=Ul)|U?l+|U+")


def runs_in(text: str) -> list[str]:
    """Return the stretches of letters and digits, without accents."""
    spaced = text.encode("utf-8", "surrogatepass").translate(_PUNCTUATION_AS_SPACE)
    pieces = spaced.decode("utf-8", "surrogatepass").split()
    return pieces if text.isascii() else [run for piece in pieces for run in _runs_of(piece)]


@lru_cache(maxsize=2000)
def parts_of(run: str) -> tuple[str, ...]:
    """Split a run into words: `HTTPOrders2` gives http, orders and 2."""
    if run.isdigit() or (run.isalpha() and run.islower()):
        return (run.casefold()[:MAX_WORD],)
    shape = "".join("0" if c.isdigit() else "U" if c.isupper() else "l" for c in run)
    return tuple(run[p.start() : p.end()].casefold()[:MAX_WORD] for p in _PART.finditer(shape))


def words_in(text: str) -> list[str]:
    """Return the words of a text, in lower case."""
    return [part for run in runs_in(text) for part in parts_of(run)]


def joined(text: str) -> str:
    """Return one spelling for `customer orders`, `customer_orders` and `CustomerOrders`."""
    return "".join(runs_in(text)).casefold()[:MAX_NAME]


def _runs_of(piece: str) -> list[str]:
    if piece.isascii():
        return [piece]
    unaccented = "".join(c for c in unicodedata.normalize("NFKD", piece) if not _is_mark(c))
    return re.findall(_RUN, unaccented)


def _is_mark(character: str) -> bool:
    return unicodedata.category(character).startswith("M") and not "\u0900" <= character <= "\u0dff"
