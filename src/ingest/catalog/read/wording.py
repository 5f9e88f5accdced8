"""Entities, changes and breakages as people say them, in the terminal and in the portal."""

from ingest.catalog.index.entries import short_name
from ingest.catalog.read.impact import Breakage, Casualty
from ingest.model.links import column_of
from ingest.model.urn import PREFIX, entity_type_of, platform_of

_PLAINLY_NAMED = ("tag", "corpuser", "corpGroup", "glossaryTerm", "domain")


def named(item: str) -> str:
    """A URN as people say it."""
    if not item.startswith(PREFIX) or item.count(":") < 3:
        return item
    urn, column = column_of(item)
    name = f"{short_name(urn)}{f'.{column}' if column else ''}"
    kind = entity_type_of(urn)
    return (
        name
        if kind in _PLAINLY_NAMED or name.startswith(f"{kind} ")
        else f"{name} ({platform_of(urn) or kind})"
    )


def subject(kind: str, column: str, item: str) -> str:
    if kind == "column":
        return f"column {column}"
    if kind == "column edge":
        return f"column edge {named(column)} <- {named(item)}"
    return " ".join(filter(None, [kind, named(item), column and f"of column {column}"]))


def breakage_text(breakage: Breakage) -> str:
    what = {
        "removed": "is removed",
        "gone": "is no longer in the source",
        "column removed": f"loses the column {breakage.column}",
        "column retyped": f"has {breakage.column} go from {breakage.before} to {breakage.after}",
    }
    return f"{named(breakage.urn)} {what[breakage.change]}"


def casualty_text(hit: Casualty) -> str:
    name = f"{hit.name}.{hit.column}" if hit.column else hit.name
    kind = " ".join(filter(None, [hit.platform, hit.type if not hit.column else "column"]))
    return f"{name} ({kind}{'' if hit.certain else '; perhaps, as its columns are not traced'})"
