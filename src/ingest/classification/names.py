"""The kind of a column, from its name, its type and its table."""

import re
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from typing import NamedTuple

from ingest.classification import vocabulary
from ingest.classification.kinds import KINDS, TYPED
from ingest.classification.words import Splitter, spellings, tokens

_STRENGTHS = ("of_people", "last", "anywhere")
_LONGEST_PHRASE = 5
# A shorter word is too often the end of another, as `sex` is of `essex`.
_SHORTEST_ENDING = 7
_SHORT_ENDINGS = ("email", "salary", "passwd", "token", "adres")
# Only people have these, so a table with one is about people, whatever its name.
_SIGNS_OF_PEOPLE = ("birth_date", "gender", "national_id", "email", "passport", "demographic")
_ONLY_OF_PEOPLE = ("name", "national_id", "birth_date")
_IN_AN_ADDRESS = ("name", "phone", "address", "postal_code", "city", "location")
_ALSO_OF_THINGS = ("name", "address", "postal_code", "city", "gender")
_DOB_IN_INITIALS = re.compile(r"(?i)(?<![^\W_])d[._ -]o[._ -]b(?![^\W_])")
_FULL = (["full"], ["completo"], ["complet"], ["volledige"], ["полное"])


class Finding(NamedTuple):
    """What a column holds, and why that is thought."""

    kind: str
    reason: str
    sign: str = ""
    """The word of the vocabulary, or the name of the check of values, that showed it."""


class _Term(NamedTuple):
    kind: str
    strength: str
    word: str


def _terms() -> Iterator[_Term]:
    """Yield the words of each kind, and the harmless phrases, which have no kind."""
    yield from (_Term("", "of_people", word) for word in vocabulary.HARMLESS.split())
    for name, kind in KINDS.items():
        for strength in _STRENGTHS:
            yield from (_Term(name, strength, word) for word in getattr(kind, strength).split())


def _forms(word: str) -> Iterator[str]:
    """Yield a term in each of its spellings, and with its parts abbreviated."""
    for spelt in spellings(word):
        yield spelt
        for part, short in vocabulary.ABBREVIATIONS.items():
            yield from (spelt.replace(part, each) for each in short.split() if part in spelt)


def _folded(text: str) -> frozenset[str]:
    return frozenset(each for word in text.split() for each in spellings(word))


class _Lexicon:
    """Holds the vocabulary in the form in which names are looked up."""

    def __init__(self) -> None:
        self.people, self.personal = _folded(vocabulary.PEOPLE), _folded(vocabulary.PERSONAL)
        self.things, self.about = _folded(vocabulary.THINGS), _folded(vocabulary.ABOUT)
        self.records = _folded(vocabulary.RECORDS)
        self.about_if_after = _folded(vocabulary.ABOUT_IF_AFTER)
        self._links = _folded(vocabulary.LINKS)
        self.neutral = _folded(vocabulary.QUALIFIERS) | self.people | self.personal
        self.table_suffixes = _folded(vocabulary.TABLE_SUFFIXES)
        self.terms: dict[str, _Term] = {}
        known = {*self.neutral, *self.things, *self.about, *self.about_if_after, *self._links}
        for term in _terms():
            for parts in ([*tokens(each)] for each in _forms(term.word)):
                self.terms.setdefault("".join(parts), term)
                known.update(parts)
        endings = (
            text
            for text, term in self.terms.items()
            if term.strength != "of_people" and len(text) >= _SHORTEST_ENDING
        )
        known.update(self.terms, self.records, self.table_suffixes)
        self._splitter = Splitter(known, (*endings, *_SHORT_ENDINGS))

    def words(self, name: str) -> list[str]:
        return [word for word in self._splitter.split(name) if word not in self._links]

    def phrases(self, words: list[str]) -> Iterator[tuple[_Term, list[str], list[str]]]:
        """Yield each term with the words before and after it, but none inside a longer one."""
        spans = [
            (start, end, term)
            for start in range(len(words))
            for end in range(start + 1, min(start + _LONGEST_PHRASE, len(words)) + 1)
            if (term := self.terms.get("".join(words[start:end])))
        ]
        for start, end, term in reversed(spans):
            is_inside = any(s <= start and end <= e and e - s > end - start for s, e, _ in spans)
            if term.kind and not is_inside:
                yield term, words[:start], words[end:]

    def adds_nothing(self, word: str, term: _Term) -> bool:
        """Whether a word leaves a term's kind as it is. A letter is an initial, as in `c_name`."""
        synonym = self.terms.get(word)
        is_initial = len(word) == 1 and word.isascii()
        return word in self.neutral or is_initial or bool(synonym and synonym.kind == term.kind)

    def subject(self, words: list[str]) -> str | None:
        """Return what the last word stands for: `people`, `personal`, `things` or `records`."""
        for subject in ("people", "personal", "things", "records") if words else ():
            if words[-1] in getattr(self, subject):
                return subject
        return None


_lexicon = cache(_Lexicon)


@lru_cache(4096)
def _subject_of(name: str) -> str | None:
    """Return what the rows of a table, or the values of a struct, are."""
    lexicon = _lexicon()
    words = lexicon.words(name)
    while len(words) > 1 and (words[-1] in lexicon.table_suffixes or words[-1] == "v"):
        words.pop()
    return lexicon.subject(words)


def classify_table(table: str, columns: Mapping[str, str]) -> dict[str, Finding]:
    """Return the findings for a table's columns, given their types by their dotted names."""
    subject = _subject_of(_own_name(table))
    found = _classify_all(columns, subject)
    if subject is None:
        for name, finding in found.items():
            if finding.kind in _SIGNS_OF_PEOPLE and _is_bare(name):
                return _classify_all(columns, "people")
    return found


def may_be_personal(columns: Mapping[str, str]) -> set[str]:
    """Return the columns that would be personal or secret, were their table about people.

    Those that most tables of things have too, such as `name` and `city`, are left out.
    """
    found = _classify_all(columns, "people")
    return {name for name, finding in found.items() if finding.kind not in _ALSO_OF_THINGS}


def _own_name(table: str) -> str:
    """Return the last part of a table's full name, or of a file's path without its ending."""
    if "/" in table:
        return table.rstrip("/").rpartition("/")[2].partition(".")[0]
    return table.rpartition(".")[2]


def _is_bare(name: str) -> bool:
    """Whether a column is about the row itself, as `email` is and `owner_email` is not."""
    lexicon = _lexicon()
    return "." not in name and "".join(lexicon.words(name)) in lexicon.terms


def _classify_all(columns: Mapping[str, str], subject: str | None) -> dict[str, Finding]:
    found = ((name, _classify(name, type, subject)) for name, type in columns.items())
    return {name: finding for name, finding in found if finding}


@lru_cache(65536)
def _classify(path: str, type: str, subject: str | None) -> Finding | None:
    *parents, leaf = _DOB_IN_INITIALS.sub("dob", path).split(".")
    if not parents:
        return _judge(leaf, type, subject, "table")
    lexicon, joined = _lexicon(), ".".join([*parents[:-1], f"{parents[-1]}_{leaf}"])
    if subject != "things" and _is_one_term(parents, leaf):
        return _classify(joined, type, subject)
    # The struct says more of its fields than the table does.
    inner = _subject_of(parents[-1])
    if inner is None and lexicon.table_suffixes.issuperset(lexicon.words(parents[-1])):
        inner = subject
    elif inner == "personal" and "things" in (subject, *map(_subject_of, parents)):
        inner = "things"
    if found := _judge(leaf, type, inner, "struct"):
        return found
    # Such a field is a part or a form of its struct, as in `phone.number`.
    if lexicon.neutral.issuperset(lexicon.words(leaf)):
        return _classify(joined, type, subject)
    return None


def _is_one_term(parents: list[str], leaf: str) -> bool:
    """Whether the last dot stands inside a term, as in `birth.date` and `email.address`."""
    lexicon = _lexicon()
    term = lexicon.terms.get("".join(lexicon.words(f"{parents[-1]}_{leaf}")))
    # `user.name` is a person's name, and `email.id` a message's id.
    if not term or leaf.lower() == "id" or _subject_of(parents[-1]) == "people":
        return False
    return not any(_subject_of(parent) in ("things", "records") for parent in parents[:-1])


def _judge(name: str, type: str, subject: str | None, holder: str) -> Finding | None:
    """Classify one name. `subject` is what the table or struct, the `holder`, is about."""
    lexicon = _lexicon()
    for term, before, after in lexicon.phrases(lexicon.words(name)):
        if not _fits_type(term, name, type) or not _is_the_topic(term, before, after):
            continue
        owner, others = _owner(before, after), [*before, *after]
        # A first name is a person's in a table of stores too, but the street there is no one's.
        is_telling = term.strength == "anywhere" and term.kind in _ONLY_OF_PEOPLE
        is_a_things = (owner or subject) == "things" or (owner, term.kind) == ("records", "address")
        if is_a_things and not (KINDS[term.kind].of_things_too or is_telling):
            continue
        reason = f"its name has `{term.word}`"
        if term.strength != "of_people" or (term.kind == "name" and others in _FULL):
            return Finding(term.kind, reason, term.word)
        if owner == "people" or (owner == "personal" and term.kind in _IN_AN_ADDRESS):
            return Finding(term.kind, f"{reason}, of a person", term.word)
        if not all(lexicon.adds_nothing(word, term) for word in others):
            continue
        if subject == "people":
            return Finding(term.kind, f"{reason}, in a {holder} of people", term.word)
        if subject == "personal" and term.kind in _IN_AN_ADDRESS and term.kind != "name":
            return Finding(term.kind, f"{reason}, in a {holder} of addresses", term.word)
    return None


def _fits_type(term: _Term, name: str, type: str) -> bool:
    is_plural = name.lower().endswith("s") and not _lexicon().words(name)[-1].endswith("s")
    # A number with a name in the plural is a count, as `num_phones` and `mobile_users` are.
    if type == "number" and is_plural and term.kind != "salary":
        return False
    return type not in TYPED or type in KINDS[term.kind].types


def _is_the_topic(term: _Term, before: list[str], after: list[str]) -> bool:
    """Whether a column holds what the term says, and not a reference to it or a fact about it."""
    lexicon = _lexicon()
    if not (
        lexicon.about.isdisjoint((*before, *after)) and lexicon.about_if_after.isdisjoint(after)
    ):
        return False
    # `id_adresse` refers to an address, while `id_token` is a token.
    if before[:1] == ["id"] and term.kind != "token":
        return False
    return term.strength == "anywhere" or all(lexicon.adds_nothing(word, term) for word in after)


def _owner(before: list[str], after: list[str]) -> str | None:
    """Return whose the data is by the column's own name: `customer_name`, `nom_client`."""
    lexicon = _lexicon()
    for word in (*reversed(before), *after):
        if subject := lexicon.subject([word]):
            return subject
        if word not in lexicon.neutral:
            break
    return None
