"""Builds `owners`, `tags` and `terms`."""

from collections.abc import Iterator

from pyroaring import BitMap

from ingest.catalog.index.entries import short_name
from ingest.catalog.index.inheritance.marks import DESCRIPTION, load_marks
from ingest.catalog.index.postings import sets_starting, union
from ingest.catalog.sql.flat.estate import Estate
from ingest.model import Json
from ingest.model.propagation import label_kind
from ingest.model.registry import values_at

_PLACES = {"tag": ("globalTags", "tags.tag"), "term": ("glossaryTerms", "terms.urn")}


def owners(estate: Estate, wanted: set[str]) -> Iterator[list[Json]]:
    """Yield the rows of `owners`."""
    for ids in estate.batches(_having(estate, "owner")):
        batch: list[Json] = []
        for id, members in estate.texts(ids, ["ownership"]).items():
            bodies = (estate.decode(text) for own in members for text in own.values())
            roles = {(each["owner"], _role(estate, each)) for b in bodies for each in b["owners"]}
            batch += (
                {
                    "urn": estate.urns[id],
                    "name": estate.name(id),
                    "owner": short_name(owner),
                    "owner_urn": owner,
                    "is_group": owner.startswith("urn:li:corpGroup:"),
                    "kind": role,
                }
                for owner, role in sorted(roles)
            )
        yield batch


def _role(estate: Estate, owner: Json) -> str:
    is_custom = owner["type"] == "CUSTOM" and owner.get("typeUrn")
    return estate.name_of(owner["typeUrn"]) if is_custom else str(owner["type"])


def labels(kind: str, estate: Estate, wanted: set[str]) -> Iterator[list[Json]]:
    """Yield the rows of `tags` or of `terms`."""
    aspect, path = _PLACES[kind]

    def row(id: int, label: str, column: str | None = None) -> Json:
        return {
            "urn": estate.urns[id],
            "name": estate.name(id),
            "column_name": column,
            kind: estate.name_of(label),
            f"{kind}_urn": label,
            "sensitive": estate.is_sensitive(label),
            "inherited": False,
        }

    # The labels of a column that is an entity are among its dataset's marks.
    for ids in estate.batches(_having(estate, kind) - estate.of_type("schemaField")):
        batch, marks = list[Json](), load_marks(estate.connection, ids)
        for id, members in estate.texts(ids, [aspect]).items():
            bodies = (estate.decode(text) for own in members for text in own.values())
            given = {urn for body in bodies for urn in values_at(body, path)}
            batch += (row(id, urn) for urn in sorted(given) if estate.lists_label(urn))
            for key, own in sorted(marks[id].columns.items()) if id in marks else ():
                for label, mark in sorted(own.items()):
                    if (
                        label != DESCRIPTION
                        and label_kind(label) == kind
                        and estate.lists_label(label)
                    ):
                        batch.append(row(id, label, marks[id].name(key)))
                        if mark.hops:
                            origin = {"origin": mark.origin, "origin_column": mark.origin_column}
                            batch[-1] |= {"inherited": True, **origin}
        yield batch


def _having(estate: Estate, facet: str) -> BitMap:
    return estate.listed & union(sets_starting(estate.connection, facet).values())
