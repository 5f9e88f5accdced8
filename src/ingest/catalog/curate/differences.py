"""What an edit changes, and the sentence that says so."""

from collections import defaultdict
from collections.abc import Iterable

import msgspec

from ingest.catalog.curate.draft import EditKind

_MAX_NAMED = 5
_ORDERS = {
    "added": "add",
    "removed": "remove",
    "changed": "change",
    "kept": "keep",
    "deprecated": "deprecate",
    "ended": "end",
}


class Difference(msgspec.Struct):
    """Says what one request of an edit does."""

    kind: EditKind
    item: str
    """The URN of an owner, tag, term or domain, or a link's address."""
    name: str
    """What people call the item."""
    before: str | None
    """The text or the mode, an owner's role or a link's label. None if there is no such thing."""
    after: str | None
    has_effect: bool = True
    """It has one even if nothing shows, when a person comes to hold what a source says."""


def summary_of(differences: Iterable[Difference], place: str, *, done: bool = True) -> str:
    """Return a sentence such as "Added the tag pii to orders", or if not `done` "Add the tag"."""
    groups = defaultdict(list)
    for each in differences:
        verb, thing, link = _words(each)
        groups[verb if done else _ORDERS[verb], link].append(thing)
    clauses = [
        " ".join(filter(None, [verb, _listed(things), link, place]))
        for (verb, link), things in groups.items()
    ]
    text = "; ".join(clauses)
    return text[:1].upper() + text[1:]


def _words(change: Difference) -> tuple[str, str, str]:
    """Return the verb, its object, and the word that leads on to the entity."""
    thing = f"the {change.kind} {change.name}".strip()
    if change.kind == "deprecation" and change.after is None:
        return "ended", thing, "of"
    if change.kind == "deprecation" and change.before is None:
        return "deprecated", "", ""
    if change.kind == "propagation":
        return "changed", f"the propagation to {change.after}", "for"
    if change.after is None:
        return "removed", thing, "from"
    if change.before is None:
        return "added", thing if change.name else f"a {change.kind}", "to"
    if change.before != change.after:
        part = {"owner": "the role of ", "link": "the label of "}.get(change.kind, "")
        return "changed", part + thing, "on" if change.name else "of"
    return "kept", thing, "on" if change.name else "of"


def _listed(things: list[str]) -> str:
    if len(things) > _MAX_NAMED:
        things = [*things[: _MAX_NAMED - 1], f"{len(things) - _MAX_NAMED + 1:,} more"]
    return " and ".join(filter(None, [", ".join(things[:-1]), things[-1]]))
