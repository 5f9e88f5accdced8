"""Finds the entity that a typed name means: any entity, or a tag, term, owner or domain."""

import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from string import ascii_lowercase

from sqlalchemy import Connection, select

from ingest.api.errors import ConfigError, NotFoundError, did_you_mean
from ingest.api.views import Wanted
from ingest.catalog.index.assets.members import grouped, is_dbt_node, load_siblings
from ingest.catalog.index.current import Current, by_id, by_urn
from ingest.catalog.index.entries import EXACT, short_name, storable
from ingest.catalog.index.graph import edges_at
from ingest.catalog.index.postings import ids_of, known_values, sets_of, sets_starting
from ingest.catalog.index.words import joined
from ingest.catalog.read.assets import is_described
from ingest.catalog.read.old_names import present_rows, present_urn
from ingest.catalog.store.model_store import types_of
from ingest.catalog.store.moves import load_moves
from ingest.catalog.store.remembered import remembered
from ingest.catalog.store.runs import PERSON
from ingest.catalog.store.tables import posting, purge, statement
from ingest.config.names import looks_like_several, reference
from ingest.model import ModelError
from ingest.model.glossary import glossary_id
from ingest.model.registry import Registry
from ingest.model.typed_text import as_seen, spellings
from ingest.model.urn import entity_type_of, make_urn, platform_of, types_like, unescape

LABEL_TYPES = ("tag", "glossaryTerm", "domain", "corpuser", "corpGroup")
"""Often only referred to, and never described."""

_MAX_CANDIDATES = 10
FACET_OF_TYPE = {
    "tag": "tag",
    "glossaryTerm": "term",
    "domain": "domain",
    "corpuser": "owner",
    "corpGroup": "owner",
}
_NESTED_TYPES = ("glossaryTerm", "domain")
_MAX_DEPTH = 20
# How a name fits an entity, best first.
_ID, _WHOLE_PATH, _END_OF_PATH = range(3)
_LENGTHS = range(3, 31)
_MAX_ALIKE = 500


def checked(urn: str, types: Registry) -> str:
    """Return a URN if it is valid, and else raise `ConfigError`."""
    try:
        types.check_urn(urn)
    except ModelError as error:
        raise ConfigError(f"{error}.") from None
    return urn


def resolve(
    connection: Connection, text: str, among: str = "", *, strict: bool = False, follow: bool = True
) -> str:
    """Return a URN as it is, or the one entity with this name, or with this end of a dotted name.

    `among` is a regex for the start of its URN. With `strict`, no likelier one is chosen among
    several, and what is hard-deleted counts: a repeated delete must not move on to a namesake.
    An old name leads to the new one, unless it is `strict` or told not to `follow`.
    """
    text = text.strip()
    if not text:
        raise ConfigError("The name is empty.")
    if text.lower().startswith("urn:"):
        urn = checked(text, types_of(connection))
        return present_urn(connection, urn) if follow and not strict else urn
    erased = connection.scalars(select(purge.c.urn)).all() if strict else ()
    rows = _named(connection, text, among, erased) or _only_referred_to(connection, text, among)
    if not rows and not strict:
        rows = _formerly_named(connection, text, among)
    if not rows:
        raise NotFoundError(f"No entity is named {text}.{_hint(connection, text)}")
    if len(rows) > 1 and not strict:
        rows = _likeliest(connection, rows)
    if not strict and len(present := present_rows(connection, rows)) == 1:
        rows = present if follow else rows[:1]
    if len(rows) > 1:
        shown = "".join(f"\n  {row.urn}" for row in rows[:_MAX_CANDIDATES])
        raise ConfigError(f"{len(rows)} entities are named {text}. Give the URN of one:{shown}")
    return rows[0].urn


def find(connection: Connection, text: str, *, referred: bool = False) -> Current:
    """Return the row of the entity that a name means.

    With `referred`, that may be one which others name and which has no aspects itself.
    """
    urn = resolve(connection, text)
    row = by_urn(connection, [urn]).get(urn)
    if row is None or not (row.exists or referred):
        raise NotFoundError(f"{urn} is not in the catalog.")
    return row


def no_column(row: Current, typed: str, names: Collection[str]) -> NotFoundError:
    """Return the error for a column that is not among `names`."""
    some = sorted(names)[:_MAX_CANDIDATES]
    listed = f" It has {', '.join(some)}{' and more' * (len(names) > len(some))}." * bool(some)
    hint = did_you_mean(typed, names) or listed
    return NotFoundError(f"{row.label or row.urn} has no column `{typed}`.{hint}")


def find_named(connection: Connection, wanted: Wanted) -> str:
    """Return the URN of the one entity that a run means by a name."""
    if wanted.entity_type in LABEL_TYPES:
        if urn := find_label(connection, wanted.name, wanted.entity_type):
            return present_urn(connection, urn)
        raise NotFoundError(f"No {wanted.entity_type} is named {wanted.name}.")
    prefix = f"urn:li:{wanted.entity_type}:"
    exact = by_urn(connection, [prefix + wanted.name]).get(prefix + wanted.name)
    if exact and exact.exists:
        return present_urn(connection, exact.urn)
    return resolve(connection, wanted.name, wanted.pattern)


def _named(
    connection: Connection, text: str, among: str, erased: Iterable[str] = ()
) -> list[Current]:
    """Return the best matches: a whole dotted name before the end of one, then the same case."""
    ids = ids_of(connection, EXACT, joined(text), joined(text.rpartition(".")[2]), said=True)
    wanted, best = f".{unescape(text)}", defaultdict(list)
    types = types_of(connection)
    gone = (Current(0, urn, short_name(urn, types)) for urn in erased)
    for row in (*by_id(connection, ids).values(), *gone):
        names, short = [f".{row.label}"], short_name(row.urn, types)
        if types.entity(entity_type_of(row.urn)).name_part or row.label == short:
            names.append(f".{short}")
        if re.match(among, row.urn) and any(n.lower().endswith(wanted.lower()) for n in names):
            is_whole = "." in text and wanted in names
            best[not is_whole, not any(name.endswith(wanted) for name in names)].append(row)
    return sorted(best[min(best)], key=lambda row: row.urn) if best else []


def _formerly_named(connection: Connection, text: str, among: str) -> list[Current]:
    """Return the old names that match. One whose aspects have all moved is not in the index."""
    moves = load_moves(connection).live
    old = {move.old for move in moves if not (move.old_column or move.pending)}
    return [row._replace(removed=True) for row in _named(connection, text, among, old)]


def _only_referred_to(connection: Connection, text: str, among: str) -> list[Current]:
    urns = (make_urn(name, storable(text)) for name in LABEL_TYPES)
    return sorted(by_urn(connection, [urn for urn in urns if re.match(among, urn)]).values())


def _hint(connection: Connection, text: str) -> str:
    last = joined(text.rpartition(".")[2])
    name = last if sets_of(connection, EXACT, [last]) else nearest(connection, last, (EXACT,))
    if not name or not (ids := ids_of(connection, EXACT, name, said=True)):
        return ""
    label = by_id(connection, [ids.min()])[ids.min()].label or ""
    return f" Did you mean `{label if '.' in text else label.rpartition('.')[2]}`?"


def _likeliest(connection: Connection, rows: list[Current]) -> list[Current]:
    """Narrow namesakes down to those that a person is likely to mean."""
    # Looker's views and explores, and dbt's semantic models, are named after tables as a rule.
    rows = [row for row in rows if platform_of(row.urn) != "looker"] or rows
    semantic = ids_of(connection, "subtype", "Semantic Model", said=True)
    rows = [row for row in rows if not (is_dbt_node(row.urn) and row.id in semantic)] or rows
    # OpenLineage gives a lone job a pipeline of the same name.
    rows = [r for r in rows if not any(f"({r.urn}," in task.urn for task in rows[:2])]
    rows = _one_of_each_asset(connection, rows)
    return sorted([row for row in rows if not row.removed] or rows, key=lambda row: row.urn)


def _one_of_each_asset(connection: Connection, rows: list[Current]) -> list[Current]:
    """Of siblings keep the table, even a deleted one, unless only dbt describes that.

    An old name has the siblings of the entity that it leads to.
    """
    named: dict[Current, Current] = {}
    for row in sorted(rows, key=lambda row: row.removed):
        named.setdefault(present_rows(connection, [row])[0], row)
    groups = grouped(named, load_siblings(connection, (row.id for row in named)))
    return [named[next(filter(is_described, group), group[-1])] for group in groups]


def referred_to(connection: Connection, text: str, *types: str) -> str:
    """Return the URN for what a person typed. A name that is not known becomes an id."""
    text = text.strip()
    if not text.lower().startswith("urn:") and (found := find_label(connection, text, types[0])):
        return found
    if looks_like_several(text):
        raise ConfigError(f"{text!r} looks like several names. Give one at a time.")
    try:
        return reference(text, *types)
    except ValueError as error:
        raise ConfigError(f"{error}.") from None


def find_label(connection: Connection, text: str, entity_type: str) -> str | None:
    """Return the URN that best fits an id, a title or a dotted path of titles, if any does.

    Raises `ConfigError` if several fit equally well.
    """
    best = best_labels(connection, text, entity_type)
    if len(best) > 1:
        rows = by_urn(connection, best[:_MAX_CANDIDATES])
        shown = "".join(f"\n  {_with_path(connection, rows[urn])}" for urn in sorted(rows))
        name = unescape(as_seen(text))
        raise ConfigError(f"{len(best)} entities are named {name}. Give the URN of one:{shown}")
    return best[0] if best else None


def _with_path(connection: Connection, row: Current) -> str:
    """Return a URN, with the dotted path that may be given instead if there is one."""
    above = titles_above(connection, row)
    return f"{row.urn} (or {'.'.join(above)}.{row.label})" if above and row.label else row.urn


def best_labels(connection: Connection, text: str, entity_type: str) -> list[str]:
    """Return the URNs that fit an id, a title or a dotted path of titles best."""
    name, types = unescape(as_seen(text)), types_like(entity_type)
    rows = _candidates(connection, text, types) if name else []
    defined = _defined(connection, rows)
    ranked = defaultdict(list)
    for row in rows:
        is_stub = row.urn not in defined
        for fit, spelling in _names_of(connection, row, name, is_stub=is_stub):
            if spelling.casefold() != name.casefold():
                continue
            other_case = spelling != name
            # Tags and owners often have no definition, but a term or domain without one is a slip.
            order = (is_stub, other_case) if entity_type in _NESTED_TYPES else (other_case, is_stub)
            user_first = types.index(entity_type_of(row.urn)) if fit == _ID else 0
            ranked[row.removed, order, fit, user_first].append(row.urn)
    return sorted({*ranked[min(ranked)]}) if ranked else []


def _candidates(connection: Connection, text: str, types: tuple[str, ...]) -> list[Current]:
    """List the entities that exist or are in use, and whose names are close to the text."""
    name = unescape(as_seen(text))
    alike = ids_of(connection, EXACT, joined(name), joined(name.rpartition(".")[2]))
    rows = by_id(connection, alike & ids_of(connection, "type", *types))
    ids = [*spellings(text), *([glossary_id(name)] if "glossaryTerm" in types else [])]
    wanted = {storable(make_urn(kind, id)).casefold() for kind in types for id in ids}
    in_use = _labels_in_use(connection, FACET_OF_TYPE[types[0]])
    urns = {urn for folded in wanted for urn in in_use.get(folded, ())}
    return [*(rows | {row.id: row for row in by_urn(connection, urns).values()}).values()]


@remembered
def _labels_in_use(connection: Connection, facet: str) -> Mapping[str, list[str]]:
    """Return a facet's URNs by their case-folded forms. The databases fold only ASCII alike."""
    labels = defaultdict(list)
    for urn in connection.scalars(select(posting.c.value).filter_by(kind=facet).distinct()):
        labels[urn.casefold()].append(urn)
    return labels


def _defined(connection: Connection, rows: list[Current]) -> set[str]:
    """Pick those that a source describes. A person's note on a stub does not define it."""
    existing = [row.urn for row in rows if row.exists]
    c = statement.c
    query = select(c.urn).where(c.urn.in_(existing), ~c.writer.startswith(PERSON))
    return {*connection.scalars(query.distinct())} if existing else set()


def _names_of(
    connection: Connection, row: Current, name: str, *, is_stub: bool
) -> Iterator[tuple[int, str]]:
    """Yield the names that the entity goes by, each with how well it identifies the entity."""
    entity_type, id = entity_type_of(row.urn), as_seen(short_name(row.urn))
    title = as_seen(row.label or id)
    yield _ID, id
    is_spelt_out = " " in name if is_stub else name.casefold().endswith(title.casefold())
    if entity_type == "glossaryTerm" and is_spelt_out and glossary_id(name) == id:
        yield _WHOLE_PATH if "." in name else _END_OF_PATH, name
    if is_stub:
        return
    yield _END_OF_PATH, title
    if entity_type in _NESTED_TYPES:
        titles = [*titles_above(connection, row), title]
        if len(titles) > 1:
            yield _WHOLE_PATH, ".".join(titles)
        for steps in (titles, id.split(".")):
            yield from ((_END_OF_PATH, ".".join(steps[n:])) for n in range(1, len(steps)))


def titles_above(connection: Connection, row: Current) -> list[str]:
    """List the titles of the glossary's groups, or of the domains, from the top down."""
    titles: list[str] = []
    for _ in range(_MAX_DEPTH):
        edges = edges_at(connection, "source", [row.id], 0)
        parents = [edge.target for edge in edges if edge.relationship == "IsPartOf"]
        if not parents:
            break
        row = by_id(connection, parents)[parents[0]]
        titles.insert(0, as_seen(row.label or short_name(row.urn, types_of(connection))))
    return titles


def nearest(connection: Connection, word: str, kinds: tuple[str, ...]) -> str | None:
    """Return the commonest word one typo away, else the closest of those that begin alike."""
    if len(word) not in _LENGTHS or word.isdigit():
        return None
    if found := one_typo_away(connection, word, kinds):
        return found
    alike = {w for kind in kinds for w in sets_starting(connection, kind, word[:3], _MAX_ALIKE)}
    return next(iter(difflib.get_close_matches(word, sorted(alike - {word}), 1, 0.75)), None)


@remembered
def one_typo_away(connection: Connection, word: str, kinds: tuple[str, ...]) -> str | None:
    """Return the commonest word that differs by one letter, or by two that are swapped."""
    if len(word) not in _LENGTHS:
        return None
    found, typos = Counter[str](), known_values(connection, kinds, {*_typos(word)} - {word})
    for kind in kinds:
        found.update({typo: len(ids) for typo, ids in sets_of(connection, kind, typos).items()})
    return min(found, key=lambda typo: (-found[typo], typo), default=None)


def _typos(word: str) -> Iterator[str]:
    for at in range(len(word) + 1):
        head, tail = word[:at], word[at:]
        yield head + tail[1:]
        yield head + tail[1:2] + tail[:1] + tail[2:]
        for letter in ascii_lowercase:
            yield head + letter + tail
            yield head + letter + tail[1:]
