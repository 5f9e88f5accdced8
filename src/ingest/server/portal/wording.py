"""Puts changes, claims and runs into a data team's words, in place of the model's names."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple

from ingest.catalog import ASSISTANT, PERSON, RELATIONSHIP_WORDS, Blamed, Event
from ingest.server.portal.differences import difference
from ingest.server.portal.text import in_words

_LONG = 80
_KINDS = {
    "column edge": "Column lineage from",
    "dependency": "Use of the column",
    "stopped tag": "No inheritance of the tag",
    "stopped term": "No inheritance of the term",
    "followed rename": "Rename of what it refers to",
}
_FIELDS = {
    "viewLogic": "Definition",
    "formattedViewLogic": "Compiled definition",
    "viewLanguage": "Language",
    "typeNames": "Type",
    "externalUrl": "Link to the source",
    "isPartOfKey": "Part of the key",
}
# They say how the catalog files an entity, and repeat what other changes say.
_UNTOLD = (
    *("siblings.primary", "browsePathsV2.path"),
    *("schemaMetadata.platform", "dataPlatformInstance.platform"),
)
_RUN_KINDS = {"monitor": "Check", "move": "Rename", "retire": "Retirement"}


class Worded(NamedTuple):
    """Holds a change or a claim as it is shown. A claim's value is in `after`."""

    change: str
    label: str
    item: str = ""
    before: str = ""
    after: str = ""


def worded(fact: Event | Blamed) -> Worded:
    """Return a change or a claim in words."""
    change, values = (
        (fact.change, (fact.before, fact.after))
        if isinstance(fact, Event)
        else ("added", (None, fact.value))
    )
    before, after = map(_text, values)
    if fact.kind == "deleted":
        return (
            Worded("removed", "Deleted") if change == "added" else Worded("added", "Brought back")
        )
    if fact.kind == "reference":
        name = after or before
        return Worded(change, RELATIONSHIP_WORDS.get(name) or in_words(name), fact.item)
    if fact.kind == "column property" or fact.item.startswith(f"{fact.aspect}."):
        field = fact.item.removeprefix(f"{fact.aspect}.")
        return Worded(change, _FIELDS.get(field) or in_words(field), "", before, after)
    if fact.kind == "owner":
        before, after = (", ".join(map(_role, roles.split(", "))) for roles in (before, after))
    return Worded(change, _KINDS.get(fact.kind) or fact.kind.capitalize(), fact.item, before, after)


def _role(name: str) -> str:
    return in_words(name.rpartition(":")[2].removeprefix("__system__"))


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    if isinstance(value, dict):
        return "; ".join(f"{key}: {_text(each)}" for key, each in value.items())
    return "" if value is None else str(value)


def worth_telling(events: Iterable[Event], verb: str) -> list[Event]:
    """Return the events that tell a person something. `verb` is what happened to the entity."""
    # The mark of a soft delete also goes when the whole entity does.
    return [
        event
        for event in events
        if event.item not in _UNTOLD
        if (event.kind, event.change) != ("deleted", "removed") or verb == "added"
    ]


def has_long_text(events: Iterable[Event]) -> bool:
    """Return whether any of the events has a value that is shown as a difference."""
    texts = (_text(value) for event in events for value in (event.before, event.after))
    return any(len(text) > _LONG and not text.startswith("urn:") for text in texts)


def writer_name(writer: str) -> str:
    """Return a pipeline's name, a person's, or `ann's assistant`."""
    name = writer.removeprefix(PERSON).removeprefix("ingest:")
    return f"{name.removeprefix(ASSISTANT)}'s assistant" if name.startswith(ASSISTANT) else name


def run_kind(kind: str) -> str:
    """Return the name of a kind of run."""
    return _RUN_KINDS.get(kind) or kind.capitalize()


def milliseconds(iso_time: str) -> int:
    """Return a time in ISO 8601 as milliseconds since 1970."""
    return round(datetime.fromisoformat(iso_time).timestamp() * 1000)


FILTERS = difference, worded, worth_telling, has_long_text, writer_name, run_kind, milliseconds
