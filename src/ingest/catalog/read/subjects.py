"""Says in words what a change or a claim is about."""

from ingest.catalog.index.entries import short_name
from ingest.model.links import column_of
from ingest.model.registry import Registry
from ingest.model.urn import PREFIX, entity_type_of, platform_of

_PLAINLY_NAMED = ("tag", "corpuser", "corpGroup", "glossaryTerm", "domain")
RELATIONSHIP_WORDS = {
    "FiledUnder": "Folder",
    "IsPartOf": "Part of",
    "SiblingOf": "Same asset as",
    "ForeignKeyToDataset": "Foreign key to",
    "Asserts": "Test of",
    "IncidentOn": "Incident on",
    "IsAssociatedWith": "Query of",
    "IsMemberOf": "Member of",
    "DataProductContains": "Contains",
    "IsA": "Kind of",
    "HasA": "Contains",
}


def named(item: str, types: Registry) -> str:
    """Return a URN as people say it."""
    if not item.startswith(PREFIX) or item.count(":") < 3:
        return item
    urn, column = column_of(item)
    kind, name = entity_type_of(urn), short_name(urn, types) + (f".{column}" if column else "")
    is_clear = kind in _PLAINLY_NAMED or name.startswith(f"{kind} ")
    return name if is_clear else f"{name} ({platform_of(urn) or kind})"


def subject(kind: str, column: str, item: str, types: Registry) -> str:
    """Return what a change or a claim is about, such as `tag pii of column email`."""
    if kind == "column":
        return f"column {column}"
    if kind == "column edge":
        return f"column edge {named(column, types)} <- {named(item, types)}"
    return " ".join(filter(None, [kind, named(item, types), column and f"of column {column}"]))
