"""Finding the tag, term, owner or domain that a name means, for edits, recipes and sheets alike."""

from collections import defaultdict
from collections.abc import Iterator

from sqlalchemy import Connection, func, select

from ingest.api.errors import ConfigError
from ingest.catalog.index.current import Current, by_id, by_urn
from ingest.catalog.index.entries import EXACT, short_name, storable
from ingest.catalog.index.graph import edges_at
from ingest.catalog.index.postings import ids_of
from ingest.catalog.index.words import joined
from ingest.catalog.store.runs import PERSON
from ingest.catalog.store.tables import posting, statement
from ingest.config.references import looks_like_several, reference
from ingest.model.glossary import glossary_id
from ingest.model.typed_text import as_seen, spellings
from ingest.model.urn import entity_type_of, make_urn, types_like, unescape

_FACETS = {
    "tag": "tag",
    "glossaryTerm": "term",
    "domain": "domain",
    "corpuser": "owner",
    "corpGroup": "owner",
}
_NESTED_TYPES = ("glossaryTerm", "domain")
_MAX_CANDIDATES, _MAX_DEPTH = 10, 20
# How a name fits an entity, best first.
_ID, _WHOLE_PATH, _END_OF_PATH = range(3)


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
    best = sorted({*ranked[min(ranked)]}) if ranked else []
    if len(best) > 1:
        shown = "".join(f"\n  {urn}" for urn in best[:_MAX_CANDIDATES])
        raise ConfigError(f"{len(best)} entities are named {name}. Give the URN of one:{shown}")
    return best[0] if best else None


def _candidates(connection: Connection, text: str, types: tuple[str, ...]) -> list[Current]:
    """List the entities that exist or are in use, and whose names are close to the text."""
    name = unescape(as_seen(text))
    alike = ids_of(connection, EXACT, joined(name), joined(name.rpartition(".")[2]))
    rows = by_id(connection, alike & ids_of(connection, "type", *types))
    ids = [*spellings(text), *([glossary_id(name)] if "glossaryTerm" in types else [])]
    wanted = {storable(make_urn(kind, id)).casefold() for kind in types for id in ids}
    # The databases differ on letter case outside ASCII, so they only narrow it down by length.
    in_use = select(posting.c.value).where(
        posting.c.kind == _FACETS[types[0]], func.length(posting.c.value).in_({*map(len, wanted)})
    )
    urns = {urn for urn in connection.scalars(in_use) if urn.casefold() in wanted}
    return [*(rows | {row.id: row for row in by_urn(connection, urns).values()}).values()]


def _defined(connection: Connection, rows: list[Current]) -> set[str]:
    """Pick those that a source describes. A person's note on a stub does not define it."""
    existing = [row.urn for row in rows if row.exists]
    query = select(statement.c.urn).where(
        statement.c.urn.in_(existing), ~statement.c.writer.startswith(PERSON)
    )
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
        titles = [*_titles_above(connection, row), title]
        if len(titles) > 1:
            yield _WHOLE_PATH, ".".join(titles)
        for steps in (titles, id.split(".")):
            yield from ((_END_OF_PATH, ".".join(steps[n:])) for n in range(1, len(steps)))


def _titles_above(connection: Connection, row: Current) -> list[str]:
    """List the titles of the glossary's groups, or of the domains, from the top down."""
    titles: list[str] = []
    for _ in range(_MAX_DEPTH):
        edges = edges_at(connection, "source", [row.id], 0)
        parents = [edge.target for edge in edges if edge.relationship == "IsPartOf"]
        if not parents:
            break
        row = by_id(connection, parents)[parents[0]]
        titles.insert(0, as_seen(row.label or short_name(row.urn)))
    return titles
