"""Offers the owners, tags, terms and domains that a person may mean, by names that can be typed."""

import difflib
from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import Connection

from ingest.api.errors import ConfigError, did_you_mean
from ingest.catalog.index.current import Current, by_id, by_urn
from ingest.catalog.index.entries import short_name
from ingest.catalog.index.postings import ids_of, sets_starting
from ingest.catalog.read.filters import REFERENCE_FACETS
from ingest.catalog.read.names import best_labels, find_label, referred_to, titles_above
from ingest.catalog.read.search import label_suggestions
from ingest.model.urn import entity_type_of

_MAX_ALIKE = 5
_PEOPLE = {"corpuser": "Person", "corpGroup": "Group"}


class Choice(NamedTuple):
    urn: str
    title: str
    place: str
    """What tells it from a namesake: where it is in the glossary, or whether it is a group."""
    typed: str
    """The plainest name that means just this one."""


class Doubt(NamedTuple):
    """Says that a typed name is new, or else that it fits several of `choices` equally well."""

    is_new: bool
    choices: list[Choice]


def choices(connection: Connection, kind: str, text: str, limit: int) -> list[Choice]:
    """Return the owners, tags, terms or domains that are like the start of a name."""
    urns = [card.urn for card in label_suggestions(connection, kind, text, limit)]
    return _choices(connection, kind, [*dict.fromkeys(urns)][:limit])


def doubt_about(connection: Connection, kind: str, text: str) -> Doubt | None:
    """Return what to ask a person about a name, unless it means one thing that the catalog has."""
    types = REFERENCE_FACETS[kind]
    if len(best := best_labels(connection, text, types[0])) > 1:
        return Doubt(False, _choices(connection, kind, best))
    if not text.strip() or _is_known(connection, kind, referred_to(connection, text, *types)):
        return None
    known = {name.casefold(): urn for name, urn in _known_names(connection, kind).items()}
    close = difflib.get_close_matches(text.casefold(), known, _MAX_ALIKE, 0.7)
    close += (name for name in known if text.casefold() in name)
    urns = [*dict.fromkeys(known[name] for name in close)]
    return Doubt(True, _choices(connection, kind, urns[:_MAX_ALIKE]))


def note_if_new(connection: Connection, kind: str, urn: str) -> str | None:
    """Return a note if a label is new. Any name makes one, so a typo would pass unseen."""
    if _is_known(connection, kind, urn):
        return None
    name = short_name(urn)
    hint = did_you_mean(name, _known_names(connection, kind))
    return f"The {kind} {name} is new to the catalog.{hint}"


def _is_known(connection: Connection, kind: str, urn: str) -> bool:
    row = by_urn(connection, [urn]).get(urn)
    return bool(row and (row.exists or ids_of(connection, kind, urn)))


def _known_names(connection: Connection, kind: str) -> dict[str, str]:
    """Return the URNs of the labels that are in use or described, by their ids and titles."""
    described = by_id(connection, ids_of(connection, "type", *REFERENCE_FACETS[kind])).values()
    in_use = {short_name(urn): urn for urn in sets_starting(connection, kind)}
    return in_use | {row.label: row.urn for row in described if row.label}


def _choices(connection: Connection, kind: str, urns: list[str]) -> list[Choice]:
    rows = by_urn(connection, urns)
    return [_choice(connection, kind, rows[urn]) for urn in urns if urn in rows]


def _choice(connection: Connection, kind: str, row: Current) -> Choice:
    id, above = short_name(row.urn), titles_above(connection, row)
    title, place = row.label or id, " / ".join(above)
    if kind == "owner":
        place = _PEOPLE[entity_type_of(row.urn)] + (f", {id}" if id != title else "")
    for name in (title, ".".join([*above, title]), id):
        with suppress(ConfigError):
            if find_label(connection, name, REFERENCE_FACETS[kind][0]) == row.urn:
                return Choice(row.urn, title, place, name)
    return Choice(row.urn, title, place, row.urn)
