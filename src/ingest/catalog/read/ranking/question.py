"""Reads a search as English: which of its words carry meaning, and how much."""

import re
from typing import NamedTuple

from ingest.catalog.index.words import words_in

MAX_RANKED_WORDS = 40

_STOP_TEXT = """
    a about above across after again against all along also am among an and another any anyone
    anything are as at be because been before being below between both but by can cannot could did
    do does doing done during each either else ever every few for from had has have having he her
    here hers him his how i if in into is it its just many me might mine more most much must my
    neither no nor not of off on once one ones only onto or other our ours out over own per please
    same shall she should so some someone something such than that the their theirs them then there
    these they this those through to together too under until up upon us very via was we well were
    what whatever when where whether which while who whom whose why will with within without would
    you your
"""
_ASKING_TEXT = """
    find show list give get tell return display see look looking need want know contain contains
    containing hold holds keep keeps kept stored include includes including table tables column
    columns field fields dataset datasets data info information
"""
_COMPUTING_TEXT = """
    number count total sum average mean maximum minimum max min highest lowest largest smallest
    greatest biggest top least fewest less fewer greater larger smaller higher lower distinct
    different unique sorted ordered ascending descending alphabetical alphabetically corresponding
    two three
"""
_STOP_WORDS = frozenset(_STOP_TEXT.split())
_ASKING = frozenset(_ASKING_TEXT.split())
"""These frame a question. They still count a little, since a table may be called `shows`."""
_COMPUTING = frozenset(_COMPUTING_TEXT.split())
"""In a question these mostly say what to do with the data, and not where it is."""
_MINOR = 0.3

_CONTRACTION = re.compile(r"\b\w+n['\u2019]t\b|(?<=\w)['\u2019](?:s|re|ve|d|ll|m)\b", re.I)
_PUNCTUATION = "?!.,;:()\"'\u2018\u2019\u201c\u201d"


class Question(NamedTuple):
    """Holds what a search asks for."""

    required: str
    """The text that a full match has: all but the stop words."""
    weights: dict[str, float]
    """The words to rank by, in their order, each with how much it says."""
    is_sentence: bool
    """It has stop words, where a keyword search has none."""


def read_question(text: str) -> Question:
    """Tell a text's stop words from the rest.

    A stop word stands alone, and is not in capitals: `is_active` and `IT tickets` have none.
    """
    tokens = _CONTRACTION.sub("", text).split()
    kept = [token for token in tokens if not _is_stop_word(token, shouted=text.isupper())]
    is_sentence = kept != text.split()
    weights = {
        word: _MINOR if is_sentence and _is_minor(word) else 1.0
        for word in [*dict.fromkeys(words_in(" ".join(kept)))][:MAX_RANKED_WORDS]
    }
    required = [token for token in kept if token.strip(_PUNCTUATION).lower() not in _ASKING]
    return Question(" ".join((is_sentence and required) or kept), weights, is_sentence)


def _is_stop_word(token: str, *, shouted: bool) -> bool:
    word = token.strip(_PUNCTUATION)
    is_acronym = len(word) > 1 and word.isupper() and not shouted
    return word.lower() in _STOP_WORDS and not is_acronym


def _is_minor(word: str) -> bool:
    """A number in a question is mostly a value to look for, which the catalog does not hold."""
    return word in _ASKING or word in _COMPUTING or word.isdigit() or len(word) == 1
