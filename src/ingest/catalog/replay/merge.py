"""How several writers' bodies for one aspect become one. Pure."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ingest.model.registry import AspectType, item_key

History = Sequence[tuple[int, Any]]
"""What one writer said over time, as (run, value), oldest first. None: it said nothing."""


def changed_at(history: History) -> int:
    """Return the run since which the writer has said what it says now."""
    seq, current = history[-1]
    for earlier, value in reversed(history):
        if value != current:
            break
        seq = earlier
    return seq


def latest(histories: Sequence[History]) -> Any:
    """Return the value that its writer changed most recently."""
    return max(histories, key=changed_at)[-1][1]


def project(histories: Sequence[History], part: Callable[[Any], Any]) -> list[History]:
    """Return the history of one part of the values."""
    return [
        [(seq, None if value is None else part(value)) for seq, value in history]
        for history in histories
    ]


def merge(aspect: AspectType, histories: Sequence[History], path: str = "") -> Any:
    """Return the merged value at `path`. Items come in the order of `histories`."""
    histories = _current(histories)
    if len(histories) == 1:
        return histories[0][-1][1]
    if path in aspect.lists and _all_are(list, histories):
        return _merge_list(aspect, histories, path)
    merged = _merge_value(aspect, histories, path)
    if not path and aspect.about_members and _all_are(dict, histories):
        agreeing = [h for h in histories if _members(aspect, h[-1][1]) == _members(aspect, merged)]
        for name in aspect.about_members:
            merged.pop(name, None)
            if values := _current(project(agreeing, _member(name))):
                merged[name] = latest(values)
    return merged


def parts(
    aspect: AspectType, value: Any, at: str = "", path: tuple[Any, ...] = ()
) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Yield every place in a body at which `merge` may compare writers, with its value."""
    yield path, value
    if aspect.name == "status" and not path and value is not None:
        yield ("is removed",), value.get("removed") is True
    if isinstance(value, dict) and at in aspect.divided_paths:
        for name, child in value.items():
            yield from parts(aspect, child, f"{at}.{name}" if at else name, (*path, name))
    elif isinstance(value, list) and at in aspect.lists:
        items = {item_key(item, aspect.lists[at]): item for item in value}
        yield (*path, None), [*items]
        for key, item in items.items():
            yield from parts(aspect, item, at, (*path, key))


def _is_whole(member: Any) -> bool:
    return "type" in member


def _members(aspect: AspectType, body: Any) -> list[set[bytes]]:
    return [
        {item_key(i, aspect.lists[path]) for i in body.get(path, ())} for path in aspect.rosters
    ]


def _current(histories: Sequence[History]) -> list[History]:
    return [history for history in histories if history[-1][1] is not None]


def _all_are(kind: type, histories: Sequence[History]) -> bool:
    return all(isinstance(history[-1][1], kind) for history in histories)


def _member(key: Any) -> Callable[[Any], Any]:
    return lambda value: value.get(key) if isinstance(value, dict) else None


def _keys(histories: Sequence[History]) -> list[Any]:
    values = (history[-1][1] for history in histories)
    return [*{key: None for value in values for key in value if value[key] is not None}]


def _merge_value(aspect: AspectType, histories: Sequence[History], path: str) -> Any:
    if path not in aspect.divided_paths or not _all_are(dict, histories):
        return latest(histories)
    return {
        name: merge(aspect, project(histories, _member(name)), f"{path}.{name}" if path else name)
        for name in _keys(histories)
    }


def _merge_list(aspect: AspectType, histories: Sequence[History], path: str) -> list[Any]:
    fields = aspect.lists[path]

    def by_key(items: Any) -> dict[bytes, Any]:
        return {item_key(i, fields): i for i in items} if isinstance(items, list) else {}

    keyed = project(histories, by_key)
    members = _keys(keyed)
    if path in aspect.rosters:
        # A writer that only patched some members has no opinion on the others.
        whole = [h for h in keyed if all(map(_is_whole, h[-1][1].values()))]
        members = latest(project(whole, list)) if whole else members
    return [_merge_value(aspect, _current(project(keyed, _member(key))), path) for key in members]
