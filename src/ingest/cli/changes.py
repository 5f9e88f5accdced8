"""Prints changes to entities."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from ingest.catalog import (
    COLUMN_RENAME,
    FOLLOWED_RENAME,
    RELATIONSHIP_WORDS,
    RENAME,
    EntityChange,
    Event,
    Verb,
    named,
    subject,
)
from ingest.cli.output import counted, current_types, one_line, say, say_parts
from ingest.model import Json, ModelError
from ingest.model.urn import entity_type_of, field_urn

if TYPE_CHECKING:
    from ingest.catalog import Blamed, ColumnName

MARKS = {"added": "+", "changed": "~", "removed": "-", "renamed": "~"}
COLOURS = {"added": "green", "changed": "yellow", "removed": "red", "renamed": "yellow"}

_VALUE_WIDTH = 60
_COUNTED_WHEN_NEW = ("column", "owner", "tag", "term", "upstream", "downstream", "column edge")


def name_of(urn: str) -> str:
    """Return a URN of the command's catalog as people say it."""
    return named(urn, current_types())


def path_text(path: Sequence["ColumnName"]) -> str:
    """Return a path of columns in words."""
    return " -> ".join(name_of(field_urn(step.dataset, step.column)) for step in path)


def event_text(event: Event) -> str:
    """Return one change in words."""
    if event.kind == "deleted":
        return "soft-deleted" if event.change == "added" else "no longer deleted"
    if event.kind == RENAME:
        return f"renamed from {event.before}"
    if event.kind == COLUMN_RENAME:
        return f"column {event.before} renamed to {event.after}"
    if event.kind == FOLLOWED_RENAME:
        if entity_type_of(event.before) == "container":
            # Its URN is a hash, and its own entry has the names.
            return "follows the rename of its container"
        return f"follows the rename of {name_of(event.before)} to {name_of(event.after)}"
    values = [value for value in (event.before, event.after) if value is not None]
    if event.kind == "deprecation" and event.change == "changed":
        values = [event.before or "(no details)", event.after or "(no details)"]
    return fact_text(event, values)


def fact_text(fact: "Event | Blamed", values: list[Any], width: int = _VALUE_WIDTH) -> str:
    """Return what a change or a claim is about, with its value or its old and new ones."""
    if fact.kind == "reference" and len(values) == 1 and values[0] in RELATIONSHIP_WORDS:
        return f"{RELATIONSHIP_WORDS[values[0]].lower()} {name_of(fact.item)}"
    if fact.kind == "deprecation":
        values = [*map(_deprecation_text, values)]
    values = [one_line(value, width) for value in _from_their_difference(values)]
    text = subject(fact.kind, fact.column, fact.item, current_types())
    return f"{text}: {' -> '.join(values)}" if values else text


def _deprecation_text(details: str) -> str:
    """Return a deprecation's details with the replacement's name in place of its URN."""
    details = re.sub(r"\.(?=; (?:until|replaced by) )", "", details)
    start, words, replacement = details.rpartition("replaced by ")
    try:
        return start + words + name_of(replacement) if words else details
    except ModelError:
        return details


def _from_their_difference(values: list[Any]) -> list[Any]:
    """Start two long texts near their first difference, or they would be cut before it."""
    if [*map(type, values)] != [str, str]:
        return values
    start = sum(takewhile(bool, map(str.__eq__, *values))) - _VALUE_WIDTH // 3
    is_hidden = start > _VALUE_WIDTH // 3 and max(map(len, values)) > _VALUE_WIDTH
    return [f"...{value[start:]}" for value in values] if is_hidden else values


def event_lines(events: Sequence[Event]) -> Iterator[tuple[Verb, str]]:
    """Yield each event's verb and text."""
    for event in events:
        verb = "changed" if event.kind == "deleted" else event.change
        yield verb, event_text(event) + "  (breaking)" * event.breaking


def lines_of(change: EntityChange, *, full: bool = False) -> list[tuple[Verb, str]]:
    """Return the lines under an entity's own. One that comes or goes whole is summed up."""
    events = [event for event in change.events or () if event.kind != "deleted"]
    if change.verb in ("added", "removed") and not full:
        kinds = Counter(event.kind for event in events if event.change == change.verb)
        parts = [counted(kinds[kind], kind) for kind in _COUNTED_WHEN_NEW if kinds[kind]]
        lines = (_identity(events), ", ".join(parts))
        return [(change.verb, line) for line in lines if line]
    if events:
        return [*event_lines(events)]
    return [(verb, f"aspect {name}") for name, verb in change.aspects.items() if name != "status"]


def _identity(events: Sequence[Event]) -> str:
    """Return the kind and name of a container, a test or a query, whose URN is only a hash."""
    said = {each.item or f"{each.aspect}.{each.kind}": each.after or each.before for each in events}
    match said:
        case {"containerProperties.name": name, "subTypes.typeNames": [str(kind), *_]}:
            return one_line(f"{kind.lower()} {name}")
        case {"containerProperties.name": name}:
            return one_line(f"container {name}")
        case {"assertionInfo.description": name}:
            return one_line(f"test {name}")
        case {"queryProperties.statement": {"value": text}}:
            return one_line(f"query {text}")
    return ""


def print_changes(
    changes: Sequence[EntityChange], limit: int | None = None, *, full: bool = False
) -> None:
    """Print the first `limit` changed entities, each with its changes."""
    for change in changes[:limit]:
        say_parts((f"{MARKS[change.verb]} {change.urn}", COLOURS[change.verb]))
        print_lines(lines_of(change, full=full))
    if limit and len(changes) > limit:
        say(f"... and {len(changes) - limit:,} more; --dry-run lists them all")


def print_lines(lines: Iterable[tuple[Verb, str]]) -> None:
    """Print indented lines, each with its verb's mark."""
    for verb, text in lines:
        say_parts("    ", (MARKS[verb], COLOURS[verb]), f" {text}")


def print_aspect_names(entities: list[Json]) -> None:
    """Print entities as a DataHub lists them, each with the names of its aspects."""
    for entity in entities:
        say(f"~ {entity['urn']}", fg="yellow")
        say(f"    {' '.join(entity['aspects'])}")
