"""Finds what an assistant's names mean, and names entities in answers."""

from collections.abc import Iterable
from contextlib import suppress

from ingest.api.errors import ConfigError, NotFoundError
from ingest.catalog import Card, Catalog, Found, short_name
from ingest.mcp.answers import present
from ingest.model import Json
from ingest.model.links import column_of
from ingest.model.urn import is_urn

_CANDIDATES = 5


def find(catalog: Catalog, name: str) -> str:
    """Return the URN that a name means. The error for an unknown one lists the nearest."""
    try:
        return catalog.resolve(name)
    except NotFoundError as error:
        hits = []
        with suppress(ConfigError):
            hits = catalog.search(name, None, deleted=False, offset=0, limit=_CANDIDATES).hits
        listed = "".join(f"\n  {hit.urn}" for hit in hits)
        hint = f"The nearest are:{listed}" if hits else "Try `search` with other words."
        raise NotFoundError(f"{error} {hint}") from None


def find_column(catalog: Catalog, name: str, column: str) -> Found:
    """Return what a name and a column mean. Without `column`, the name may be `TABLE.COLUMN`."""
    try:
        urn, in_urn = column_of(find(catalog, name))
    except NotFoundError as unknown:
        table, _, in_urn = name.rpartition(".")
        if column or not table or is_urn(name):
            raise
        try:
            urn = catalog.resolve(table)
        except NotFoundError:
            raise unknown from None
    return catalog.look_up(urn, column or in_urn or None)


def find_table(catalog: Catalog, name: str) -> tuple[str, list[str]]:
    """Return the URN that a name means. `TABLE.COLUMN` means the table, and a note says so."""
    try:
        return find(catalog, name), []
    except NotFoundError:
        found = find_column(catalog, name, "")
        columns = {column.name.lower() for column in catalog.describe(found.urn).columns}
        if (found.column or "").lower() not in columns:
            raise
    return found.urn, ["This is about the whole table, and not only that column."]


def health_in_words(state: str | None) -> str | None:
    """Return a state of health so that it is understood without the docs."""
    return "fed by a failing asset" if state == "upstream" else state


def entity(card: Card) -> Json:
    """Return an entity's URN, with its name unless the URN shows that."""
    return present(urn=card.urn, name=card.name not in card.urn and card.name, deleted=card.deleted)


def short_names(urns: Iterable[str]) -> list[str]:
    """Return the ids of owners, tags or terms, by which filters and edits take them too."""
    return [short_name(urn) for urn in urns]
