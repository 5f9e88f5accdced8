"""Putting the new names of entities and columns into what was said of the old ones. Pure."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from ingest.catalog.replay.merge import merge
from ingest.catalog.replay.statement import Edit
from ingest.model import Json
from ingest.model.field_paths import renamed_path, simple_path
from ingest.model.joins import body_with_joins_followed
from ingest.model.links import COLUMN_EDGES, Column, column_of, holder_of
from ingest.model.patch import pointer
from ingest.model.registry import AspectType, columns_in, item_key
from ingest.model.urn import PREFIX, field_urn, unescape
from ingest.model.uses import as_properties, uses_in


class Renamer:
    """Rewrites the bodies and edits about the entity `urn`. `follow` gives each name's new one."""

    def __init__(self, urn: str, follow: Callable[[Column], Column]) -> None:
        self._urn, self._follow = urn, follow

    def reference(self, urn: str) -> str:
        """Return the new URN of an entity or a column."""
        old = column_of(urn)
        if (new := self._follow(old)) == old:
            return urn
        if not old.name:
            return new.urn
        return field_urn(new.urn, renamed_path(unescape(urn[:-1].rpartition(",")[2]), new.name))

    def own_column(self, path: str) -> str:
        """Return the new path of one of the entity's own columns."""
        return renamed_path(path, self._follow(Column(self._urn, simple_path(path))).name)

    def body(self, aspect: AspectType, body: Any, *, columns: bool) -> Any:
        """Return the body with new names in its references, and with `columns` for its columns."""
        new = body_with_joins_followed(
            aspect.name, self._walk(body), lambda table, key: self._follow(Column(table, key))
        )
        if columns and aspect.columns and columns_in(aspect, new):
            new[aspect.columns] = [*map(self._column_entry, new[aspect.columns])]
        if new == body:
            return body
        if aspect.name == "upstreamLineage":
            new = self._without_own_old_name(body, new)
        if columns and aspect.columns and new.get(aspect.columns) and not aspect.rosters:
            # Notes on a column's old name and on its new one add up.
            alone = [[(0, {aspect.columns: [entry]})] for entry in new[aspect.columns]]
            new |= merge(aspect, alone)
        # It may have had both the old name and the new one.
        for name in aspect.lists.keys() & new.keys():
            new[name] = [*{item_key(i, aspect.lists[name]): i for i in new[name]}.values()]
        return new

    def patch(self, aspect: AspectType, patch: Any) -> Any:
        """Return the patch with new names in its paths and its values."""
        if isinstance(patch, dict):
            return patch | {"patch": self.patch(aspect, patch["patch"])}
        return [self._operation(aspect, operation) for operation in patch]

    def edit(self, edit: Edit) -> Edit:
        """Return the edit with new names for its column and for what it refers to."""
        column = edit.column and self.own_column(edit.column)
        if not edit.target:
            return replace(edit, column=column)
        target = self.reference(edit.target)
        return replace(edit, column=column, target=target, value=self._walk(edit.value))

    def _operation(self, aspect: AspectType, operation: Json) -> Json:
        steps: list[str] = self._walk(patch_steps(operation))
        new: Json = self._walk(operation)
        if steps[:1] == [aspect.columns] and steps[1:]:
            steps[1] = self.own_column(steps[1])
            if len(steps) == 2 and "value" in new:
                new["value"] = self._column_entry(new["value"])
        return new if steps == patch_steps(operation) else new | {"path": pointer(*steps)}

    def _column_entry(self, entry: Any) -> Any:
        if not isinstance(entry, dict) or "fieldPath" not in entry:
            return entry
        return entry | {"fieldPath": self.own_column(entry["fieldPath"])}

    def _walk(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.reference(value) if value.startswith(PREFIX) else value
        if isinstance(value, list):
            return [*map(self._walk, value)]
        if not isinstance(value, dict):
            return value
        new = {name: self._walk(child) for name, child in value.items()}
        table = value.get("dataset") or value.get("destinationUrn")
        if isinstance(table, str) and (uses := uses_in(value.get("properties"))):
            others = value["properties"].keys() - as_properties(uses).keys()
            renamed = {self._follow(Column(table, name)).name: how for name, how in uses.items()}
            if renamed != uses:
                new["properties"] = as_properties(renamed) | {
                    name: new["properties"][name] for name in others
                }
        return new

    def _without_own_old_name(self, old: Json, new: Json) -> Json:
        """Leave out the edges from the table's former name, which would now be loops."""
        own = self.reference(self._urn)
        before = (edge["dataset"] for edge in old.get("upstreams", ()))
        if all(urn == self._urn or self.reference(urn) != own for urn in before):
            return new
        new["upstreams"] = [edge for edge in new["upstreams"] if edge["dataset"] != own]
        if COLUMN_EDGES in new:
            new[COLUMN_EDGES] = [
                edge
                for edge in new[COLUMN_EDGES]
                if own not in map(holder_of, edge.get("upstreams", ()))
            ]
        return new


def patch_steps(operation: Json) -> list[str]:
    """Return the steps of the path in one operation of a patch."""
    steps = operation["path"].split("/")[1:]
    return [step.replace("~1", "/").replace("~0", "~") for step in steps]
