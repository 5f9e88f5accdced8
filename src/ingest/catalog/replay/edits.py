"""People's edits, laid over what the writers say. Pure."""

import copy
from collections.abc import Iterable
from operator import itemgetter
from typing import Any

from ingest.catalog.replay.statement import Edit
from ingest.model import Json
from ingest.model.field_paths import simple_path
from ingest.model.links import without
from ingest.model.patch import completed
from ingest.model.registry import AspectType, columns_in, item_key


def in_force(edits: Iterable[tuple[int, Edit]]) -> list[tuple[int, Edit]]:
    """Sort edits by their runs, and leave out each withdrawal and the edits that it cancels."""
    left: list[tuple[int, Edit]] = []
    for seq, edit in sorted(edits, key=itemgetter(0)):
        if edit.verb == "withdraw":
            left = [(at, earlier) for at, earlier in left if not _cancels(edit, earlier)]
        else:
            left.append((seq, edit))
    return left


def _cancels(withdrawal: Edit, edit: Edit) -> bool:
    if (withdrawal.aspect, withdrawal.target) != (edit.aspect, edit.target):
        return False
    if not withdrawal.path:
        return True
    if edit.verb == "unlink":
        # It covers every column, so an edit of one column cannot end it.
        return withdrawal.column is None
    return (
        withdrawal.path == edit.path
        and simple_path(withdrawal.column or "") == simple_path(edit.column or "")
        and (edit.verb == "set" or _matches(edit.value, withdrawal.value))
    )


def edited(aspect: AspectType, body: Json | None, edit: Edit, name: str) -> Json | None:
    """Return the body with one edit that is in force applied to it.

    `name` is the entity's title, for an aspect that needs one and that nobody has given.
    """
    if body is None and edit.verb in ("hide", "unlink"):
        return None
    if edit.verb == "unlink":
        return without(aspect, body, lambda urn: urn == edit.target)
    if edit.verb == "set" and not edit.path:
        return dict(edit.value)
    if body is None:
        body = aspect.blank_body() | ({aspect.title: name} if aspect.title else {})
    body = copy.deepcopy(body)
    *parents, field = edit.path.split(".")
    for node in _places(aspect, body, edit):
        for step in parents:
            node = node.get(step, {}) if edit.verb == "hide" else node.setdefault(step, {})
        if edit.verb == "set":
            node[field] = edit.value
        elif edit.verb == "add":
            at = f"{aspect.columns}.{edit.path}" if edit.column else edit.path
            node[field] = _with(node.get(field, []), edit.value, aspect.lists.get(at, ()))
        elif field in node:
            node[field] = [item for item in node[field] if not _matches(item, edit.value)]
    return body if edit.verb == "hide" else completed(aspect, body)


def _places(aspect: AspectType, body: Json, edit: Edit) -> list[Json]:
    if edit.column is None or aspect.columns is None:
        return [body]
    # A nested column's path spells its type, and the edit is to outlast a change of that.
    wanted, columns = simple_path(edit.column), columns_in(aspect, body)
    found = [column for column in columns if simple_path(column["fieldPath"]) == wanted]
    if not found and edit.verb != "hide":
        found = [{"fieldPath": edit.column}]
        body[aspect.columns] = columns + found
    return found


def _with(items: list[Any], new: Any, fields: tuple[str, ...]) -> list[Any]:
    key = item_key(new, fields)
    if all(item_key(item, fields) != key for item in items):
        return [*items, new]
    return [new if item_key(item, fields) == key else item for item in items]


def _matches(item: Any, wanted: Any) -> bool:
    if isinstance(item, dict) and isinstance(wanted, dict):
        return all(item.get(name) == value for name, value in wanted.items())
    return bool(item == wanted)
