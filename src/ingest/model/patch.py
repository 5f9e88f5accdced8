"""DataHub's PATCH: JSON Patch in which lists are addressed by key and parents need not exist."""

import copy
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from ingest.model import Json, ModelError
from ingest.model.aspects import no_stamp
from ingest.model.nesting import MAX_NESTING
from ingest.model.registry import AspectType, Registry, values_at

MAX_OPERATIONS = 10_000

_NESTED_KEY = "\u241f"
_COLUMN_LINEAGE = "fineGrainedLineages"
_REMOVE = object()
_Key = tuple[str, ...]


class _Keyed:
    """A list with its items' keys, so that adding many items does not search it for each."""

    def __init__(self, items: list[Any], key_of: Callable[[Any], _Key]) -> None:
        self.items, self.key_of = items, key_of
        self._keys = [*map(key_of, items)]
        self._starts = Counter(start for key in self._keys for start in _starts(key))

    def find(self, start: _Key) -> list[int]:
        count = self._starts[start]
        if count == 1 and start in self._keys:
            return [self._keys.index(start)]
        return (
            [i for i, key in enumerate(self._keys) if key[: len(start)] == start] if count else []
        )

    def insert(self, at: int, item: Any) -> None:
        self._keys.insert(at, self.key_of(item))
        self._starts.update(_starts(self._keys[at]))
        self.items.insert(at, item)

    def pop(self, at: int) -> Any:
        self._starts.subtract(_starts(self._keys.pop(at)))
        return self.items.pop(at)


def _starts(key: _Key) -> Iterator[_Key]:
    return (key[: length + 1] for length in range(len(key)))


class _Lists:
    """The lists that one patch addresses. `fields` names the keys of each, by its path."""

    def __init__(self, fields: Mapping[str, Sequence[str]]) -> None:
        self.fields = fields
        self._keyed: dict[int, _Keyed] = {}

    def keyed(self, items: list[Any], key_of: Callable[[Any], _Key]) -> _Keyed:
        if id(items) not in self._keyed:
            self._keyed[id(items)] = _Keyed(items, key_of)
        return self._keyed[id(items)]


def pointer(*segments: str) -> str:
    return "".join("/" + segment.replace("~", "~0").replace("/", "~1") for segment in segments)


def apply_patch(aspect: AspectType, body: Json | None, patch: Any) -> Json:
    """Return `body` with the patch applied. Neither argument is changed."""
    envelope = patch if isinstance(patch, dict) else {"patch": patch}
    declared = envelope.get("arrayPrimaryKeys") or {}
    if not isinstance(declared, dict) or not all(map(_is_text_list, declared.values())):
        raise ModelError("`arrayPrimaryKeys` should map each list to the names of its keys")
    lists = _Lists({**aspect.lists, **declared})
    result = copy.deepcopy(body) or {}
    for segments, value in _operations(envelope.get("patch")):
        if segments[0] == _COLUMN_LINEAGE and _COLUMN_LINEAGE not in declared and segments[1:]:
            _edit_column_lineage(result, segments[1:], value, lists)
            continue
        listed = segments[0] in lists.fields or segments[0] in aspect.maps
        if not listed and any(segment.startswith("urn:") for segment in segments):
            raise ModelError(
                f"the keys of the list `{segments[0]}` are not known; "
                "send the patch with `arrayPrimaryKeys`"
            )
        _edit_object(result, "", segments, value, lists)
    return result


def completed(aspect: AspectType, body: Json) -> Json:
    """Return `body` with the required fields that patches leave out."""
    result = aspect.blank_body() | copy.deepcopy(body)
    for path in aspect.lists:
        if path.endswith(".glossaryTerms.terms"):
            for terms in values_at(result, path.removesuffix(".terms")):
                if isinstance(terms, dict):
                    terms.setdefault("auditStamp", no_stamp())
    return result


def check_patch(registry: Registry, name: str, patch: Any) -> None:
    """A patch may count on an item that is there already. What it adds must be whole and right."""
    aspect = registry.aspect(name)
    body = completed(aspect, apply_patch(aspect, None, patch))
    registry.check_relationships(name, body)
    try:
        registry.check_aspect(name, body)
    except ModelError as error:
        envelope = patch if isinstance(patch, dict) else {"patch": patch}
        reaches_into_items = any(
            len(segments) > 1 + (len(aspect.lists.get(segments[0], ())) or 1)
            for segments, _ in _operations(envelope["patch"])
        )
        missing = "missing required field" in str(error)
        if not missing or ("[" in str(error) and not reaches_into_items):
            raise


def check_patched(registry: Registry, name: str, body: Json) -> None:
    """An aspect that patches alone have made may lack fields, but its lists' items may not."""
    try:
        registry.check_aspect(name, body)
    except ModelError as error:
        if "missing required field" not in str(error) or "[" in str(error):
            raise


def _is_text_list(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _operations(operations: Any) -> Iterator[tuple[list[str], Any]]:
    if not isinstance(operations, list) or not all(isinstance(op, dict) for op in operations):
        raise ModelError("a patch is a list of operations, bare or under `patch`")
    if len(operations) > MAX_OPERATIONS:
        raise ModelError(f"a patch may have {MAX_OPERATIONS:,} operations at most")
    for operation in operations:
        verb, path = operation.get("op"), operation.get("path")
        if verb not in ("add", "replace", "remove"):
            raise ModelError(f"the patch operation {verb!r} is not one of add, replace and remove")
        if not isinstance(path, str) or not path.startswith("/") or path == "/":
            raise ModelError(f"the patch path {path!r} should start with / and name a field")
        if path.count("/") > MAX_NESTING:
            raise ModelError(f"a patch path may have {MAX_NESTING} steps at most")
        if verb != "remove" and operation.get("value") is None:
            raise ModelError(f"the patch operation on {path} has no value")
        segments = [part.replace("~1", "/").replace("~0", "~") for part in path[1:].split("/")]
        yield segments, _REMOVE if verb == "remove" else copy.deepcopy(operation["value"])


def _edit_object(node: Json, at: str, segments: list[str], value: Any, lists: _Lists) -> None:
    name, *rest = segments
    at = f"{at}.{name}" if at else name
    if not rest:
        if value is _REMOVE:
            node.pop(name, None)
        else:
            node[name] = value
        return
    if value is _REMOVE and name not in node:
        return
    child = node.setdefault(name, [] if at in lists.fields else {})
    if at in lists.fields and isinstance(child, list):
        _edit_list(child, at, rest, value, lists)
    elif isinstance(child, dict):
        _edit_object(child, at, rest, value, lists)
    else:
        raise ModelError(f"`{at}` cannot be addressed by key")


def _key_of(fields: Sequence[str], item: Any) -> _Key:
    if not fields:
        # Some lists of URNs wrap each one as a union member.
        return (str(item.get("string") if isinstance(item, dict) else item),)
    found = (values_at(item, field.replace(_NESTED_KEY, ".")) for field in fields)
    return tuple(str(values[0]) if values else "" for values in found)


def _edit_list(items: list[Any], at: str, segments: list[str], value: Any, lists: _Lists) -> None:
    fields = lists.fields[at]
    keyed, width = lists.keyed(items, partial(_key_of, fields)), len(fields) or 1
    key, rest = tuple(segments[:width]), segments[width:]
    named = {f: part for f, part in zip(fields, key, strict=False) if part and _NESTED_KEY not in f}
    if not rest and value is not _REMOVE:
        if fields and not isinstance(value, dict):
            raise ModelError(f"an item of `{at}` should be an object")
        value = {**named, **value} if fields else value
        key = keyed.key_of(value)
    hits = keyed.find(key)
    if rest:
        if not hits and value is not _REMOVE:
            hits = [len(items)]
            keyed.insert(len(items), named)
        for i in hits:
            # It goes back in under the key that it has after the edit.
            if not isinstance(item := keyed.pop(i), dict):
                raise ModelError(f"an item of `{at}` has no fields")
            _edit_object(item, at, rest, value if value is _REMOVE else copy.deepcopy(value), lists)
            keyed.insert(i, item)
        return
    for i in reversed(hits):
        keyed.pop(i)
    if value is not _REMOVE:
        keyed.insert(hits[0] if hits else len(items), value)


def _key_of_edge(edge: Any) -> _Key:
    if not isinstance(edge, dict) or not all(
        _is_text_list(edge.get(side, [])) for side in ("upstreams", "downstreams")
    ):
        raise ModelError(f"an item of `{_COLUMN_LINEAGE}` should be an object with lists of URNs")
    transform, query = (str(edge.get(name, "NONE")) for name in ("transformOperation", "query"))
    return transform, ",".join(edge.get("downstreams", ())), query


def _edit_column_lineage(body: Json, segments: list[str], value: Any, lists: _Lists) -> None:
    """Paths run transform, downstream column, query, upstream column; NONE means absent."""
    if value is _REMOVE and _COLUMN_LINEAGE not in body:
        return
    if not isinstance(edges := body.setdefault(_COLUMN_LINEAGE, []), list):
        raise ModelError(f"`{_COLUMN_LINEAGE}` cannot be addressed by key")
    keyed = lists.keyed(edges, _key_of_edge)
    key, upstream = tuple(segments[:3]), segments[3:]
    hits = keyed.find(key)
    if value is _REMOVE:
        for i in reversed(hits):
            edge = edges[i]
            edge["upstreams"] = [u for u in edge.get("upstreams", ()) if upstream not in ([], [u])]
            if not edge["upstreams"]:
                keyed.pop(i)
        return
    if len(upstream) != 1 or not isinstance(value, dict):
        raise ModelError("add column lineage at /<transform>/<downstream>/<query>/<upstream>")
    if not hits:
        optional = {"transformOperation": key[0], "query": key[2]}
        edge = {"upstreamType": "FIELD_SET", "downstreamType": "FIELD", "downstreams": [key[1]]}
        keyed.insert(len(edges), edge | {n: part for n, part in optional.items() if part != "NONE"})
    found = edges[hits[0] if hits else -1]
    found["upstreams"] = list(dict.fromkeys([*found.get("upstreams", ()), *upstream]))
    if "confidenceScore" in value:
        found["confidenceScore"] = value["confidenceScore"]
