"""Tells where a full match has the words of a search."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

from ingest.catalog.index.words import words_in
from ingest.catalog.read.full_matches import other_numbers
from ingest.model.builtin import BUILT_IN_TYPES
from ingest.model.field_paths import simple_path
from ingest.model.registry import columns_in, values_at

Columns = Sequence[tuple[str, str]]
"""The path and the description of each."""

_COLUMN_LABELS = ("glossaryTerms.terms.urn", "globalTags.tags.tag")


def columns_of(members: Iterable[Mapping[str, Any]]) -> Columns:
    """Return an asset's columns, as the first member that has each spells it."""
    found: list[tuple[str, str]] = []
    for aspects in members:
        earlier = {path.lower(): path for path, _ in found}
        own = [
            (simple_path(column["fieldPath"]), column.get("description") or "")
            for name, body in aspects.items()
            for column in columns_in(BUILT_IN_TYPES.aspect(name), body)
        ]
        found += [(earlier.get(path.lower(), path), text) for path, text in own] if found else own
    return found


def labelled_columns(members: Iterable[Mapping[str, Any]], label: str) -> list[str]:
    """Return the columns that were given a tag or a term."""
    return [
        simple_path(column["fieldPath"])
        for aspects in members
        for name, body in aspects.items()
        for column in columns_in(BUILT_IN_TYPES.aspect(name), body)
        if any(label in values_at(column, path) for path in _COLUMN_LABELS)
    ]


def matching_columns(columns: Columns, words: Sequence[str]) -> list[str]:
    """Return the columns with a word in their name, or all in their description, best first."""
    scores: dict[str, tuple[int, int]] = {}
    longest = max(words, key=len, default="")
    others = {o for word in words for o in other_numbers(word) if not o.startswith(word)}
    has_any = re.compile("|".join(map(re.escape, [*words, *others]))).search
    for path, text in columns:
        own = 0
        if has_any(path.lower()) or not path.isascii():
            own = count_begun(words, path) or (others and len(others & {*words_in(path)})) or 0
        # Splitting a text is the cost of a search, and most lack the words anywhere.
        if own or longest in text.lower() or not text.isascii():
            described = count_begun(words, text)
            if own or described == len(words):
                scores[path] = max((own, described), scores.get(path, (0, 0)))
    return sorted(scores, key=scores.__getitem__, reverse=True)


def why_matched(
    shown: Iterable[tuple[str, str]], columns: Columns, words: Sequence[str]
) -> list[str]:
    """Return each word under the first place that has it. `shown` has places with their texts."""
    why, left = [], [*dict.fromkeys(words)]
    for place, text in chain(shown, _column_texts(columns)) if left else ():
        if found := [word for word in left if _has(text, word)]:
            why.append(f"{place}: {', '.join(found)}")
            if not (left := [word for word in left if word not in found]):
                break
    return why + [f"other text: {', '.join(left)}"] * bool(left)


def _column_texts(columns: Columns) -> Iterator[tuple[str, str]]:
    yield "columns", " ".join(path for path, _ in columns)
    yield "column's description", " ".join(text for _, text in columns)


def _has(text: str, word: str) -> bool:
    """Return whether a word begins one of the text or several, or its singular or plural is one."""
    if text.isascii():
        if word[:3] not in (lower := text.lower()):
            return False
        if _start_of(word).search(lower):
            return True
        if word[: max(len(word) - 3, 3)] not in lower.replace("_", ""):
            return False
    parts = words_in(text)
    rests = ("".join(parts[at : at + len(word)]) for at, p in enumerate(parts) if p[0] == word[0])
    return any(rest.startswith(word) for rest in rests) or bool({*parts} & {*other_numbers(word)})


@lru_cache(maxsize=256)
def _start_of(word: str) -> re.Pattern[str]:
    """Return what finds the word at the start of another, in ASCII text of lower case."""
    before = "[0-9]" if word[0].isdigit() else "[a-z]"
    return re.compile(f"{re.escape(word)}(?<!{before}{'.' * len(word)})")


def count_begun(words: Sequence[str], text: str) -> int:
    """Count the words that begin a word of the text."""
    if text.isascii():
        lower = text.lower()
        words = [word for word in words if word in lower]
        if not words or lower[1:] == text[1:]:
            return sum(bool(_start_of(word).search(lower)) for word in words)
    spaced = f" {' '.join(words_in(text))}"
    return sum(f" {word}" in spaced for word in words)
