"""Text that looks the same and is not: accents in two encodings, and invisible characters."""

import re
import unicodedata

CURLY_QUOTES = "\u2018\u2019\u201a\u201c\u201d\u201e"
_INVISIBLE = re.compile("[\u00ad\u200b\u2060\ufeff]")
_ODD_SPACE = re.compile("[\u00a0\u2007\u202f]")


def as_seen(text: str) -> str:
    """Return typed text as it looks: with composed accents, plain spaces and nothing invisible."""
    return unicodedata.normalize("NFC", _ODD_SPACE.sub(" ", _INVISIBLE.sub("", text))).strip()


def spellings(name: str) -> list[str]:
    """Return the forms of a typed name to look for in turn, starting with the one as typed."""
    seen = as_seen(name) or name
    return [*dict.fromkeys([name, seen, unicodedata.normalize("NFD", seen)])]


def hidden_in(text: str) -> str | None:
    """Describe what sets a text apart from how it looks, if anything does."""
    if odd := _ODD_SPACE.search(text):
        return f"a non-breaking space (U+{ord(odd[0]):04X})"
    if odd := _INVISIBLE.search(text):
        return f"an invisible character (U+{ord(odd[0]):04X})"
    return None if unicodedata.is_normalized("NFC", text) else "a decomposed accent"
