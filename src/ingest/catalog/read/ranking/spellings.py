"""Finds the spellings that a catalog has for the words of a search."""

from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise, product

from sqlalchemy import Connection

from ingest.catalog.index.entries import NAME, QUALIFIER, WORD
from ingest.catalog.index.postings import known_values, values_containing, values_starting
from ingest.catalog.read.names import one_typo_away
from ingest.catalog.read.ranking.forms import (
    ABBREVIATED,
    DERIVED,
    GUESSED,
    INFLECTED,
    PHRASES,
    SAME,
    Forms,
    forms_of,
    initials_in,
    is_abbreviation,
    other_number,
)

KINDS = (NAME, QUALIFIER, WORD)
_MIN_PART, _MIN_INSIDE, _MIN_MISTYPED = 3, 4, 5
_MAX_COMPLETIONS, _MAX_MENDED, _MAX_INSIDE = 20, 3, 8


def spellings_of(connection: Connection, words: Sequence[str]) -> dict[str, Forms]:
    """Return for each word the spellings in the index that may mean it."""
    wanted = {word: dict(forms_of(word)) for word in words}
    for word, spelling, closeness in (*_together(words), *_inside_others(connection, words)):
        wanted[word][spelling] = max(closeness, wanted[word].get(spelling, 0))
    known = known_values(connection, KINDS, {form for forms in wanted.values() for form in forms})
    found = {word: {f: wanted[word][f] for f in sorted(known & {*wanted[word]})} for word in words}
    unknown = [w for w in words if max(found[w].values(), default=0) < DERIVED and w.isalpha()]
    for word in [word for word in unknown if len(word) >= _MIN_MISTYPED][:_MAX_MENDED]:
        # Tables are mostly named in the plural, and asked for in the singular.
        tries = (one_typo_away(connection, each, KINDS) for each in (word, other_number(word)))
        if meant := next(filter(None, tries), None):
            found[word] |= {f: INFLECTED for f, close in forms_of(meant).items() if close == SAME}
    return found


def parts_meant(connection: Connection, word: str) -> Sequence[str]:
    """Return the words that one stands for, as `ltv` and `orderitems` do, or none."""
    if word in PHRASES:
        return PHRASES[word]
    cuts = [(word[:at], word[at:]) for at in range(_MIN_PART, len(word) - 1)]
    known = known_values(connection, KINDS, {part for cut in cuts for part in cut})
    whole = (cut for cut in cuts if all(part in known or is_abbreviation(part) for part in cut))
    return max(whole, key=lambda cut: min(map(len, cut)), default=())


def _together(words: Sequence[str]) -> Iterator[tuple[str, str, float]]:
    """Yield what neighbours may be as one word: `lifetime`, `custid`, `ltv`."""
    for pair in pairwise(words):
        close = ([f for f, c in forms_of(word).items() if c >= ABBREVIATED] for word in pair)
        for first, second in product(*close):
            yield from ((word, first + second, ABBREVIATED) for word in pair)
    for initials, some in initials_in(words):
        yield from ((word, initials, ABBREVIATED) for word in some)


def _inside_others(
    connection: Connection, words: Sequence[str]
) -> Iterator[tuple[str, str, float]]:
    """Yield the longer words that begin with each word, and the names that end with it."""
    stems = {
        word: min((f for f, c in forms_of(word).items() if c == SAME), key=lambda f: (len(f), f))
        for word in words
        if word.isalpha() and len(word) >= _MIN_PART
    }
    cuts: list[tuple[str, str, str]] = []
    for word, stem in stems.items():
        for longer in values_starting(connection, KINDS, stem, _MAX_COMPLETIONS):
            cuts.append((word, longer, longer.removeprefix(stem)))
            if longer.startswith(word):
                yield word, longer, GUESSED
    inside = [word for word in stems if len(stems[word]) >= _MIN_INSIDE][:_MAX_INSIDE]
    for name in values_containing(connection, NAME, [stems[word] for word in inside]):
        cuts += ((w, name, name[:at]) for w in inside for at in _starts(name, forms_of(w)))
    # `language` is in `countrylanguage`, but `rate` is not in `corporate`.
    known = known_values(connection, KINDS, {rest for _, _, rest in cuts})
    for word, longer, rest in cuts:
        if is_abbreviation(rest) or (rest in known and len(rest) >= _MIN_PART):
            yield word, longer, INFLECTED


def _starts(name: str, forms: Collection[str]) -> Iterator[int]:
    """Yield the places at which the rest of a name is one of the forms."""
    return (at for at in range(1, len(name) - _MIN_PART) if name[at:] in forms)
