"""Maps a node's `tags` and `meta` to tags, terms, owners, domains, links and properties."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import msgspec

from ingest import Context, Json, WorkUnit, no_stamp, to_urn
from ingest.sources.dbt.artifacts import Described, Node
from ingest.sources.dbt.config import DbtConfig, Rule, filled, owner_role


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


class ColumnNotes:
    """Gathers a column's tags and terms for the schema, and all else in a unit of its own."""

    def __init__(self, urn: str) -> None:
        self.unit = WorkUnit(urn, annotates=True)
        self.aspects = self.unit.aspects
        self.add_owners, self.add_domains = self.unit.add_owners, self.unit.add_domains
        self.tags, self.terms = list[str](), list[str]()

    def add_tags(self, *names: str) -> None:
        self.tags += [name for name in names if to_urn(name, "tag")]

    def add_terms(self, *names: str) -> None:
        self.terms += [name for name in names if to_urn(name, "glossaryTerm")]


Target = WorkUnit | ColumnNotes


class Annotator:
    """Applies the recipe's rules, and the `datahub` shorthand, to nodes and columns."""

    def __init__(self, config: DbtConfig, ctx: Context) -> None:
        self._config = config
        self._ctx = ctx

    def annotate_node(self, unit: WorkUnit, node: Node) -> None:
        config, before = self._config, _count_owners(unit)
        self._annotate(unit, node, config.meta_mapping, node.unique_id)
        if config.enable_query_tag_mapping:
            query_tag = node.query_tag or node.config.query_tag
            self._apply(unit, query_tag, config.query_tag_mapping, node.unique_id)
        # A rule for `owner` may say that it is a group, so it must not become a user as well.
        if _count_owners(unit) == before:
            for owner in _items(node.owner or node.all_meta.get("owner")):
                with self._reporting(node.unique_id, "owner"):
                    self._add_stated_owner(unit, owner)

    def annotate_column(self, unit: ColumnNotes, column: Described, node: Node) -> None:
        place = f"{node.unique_id}.{column.name}"
        self._annotate(unit, column, self._config.column_meta_mapping, place)

    def _annotate(
        self, unit: Target, described: Described, rules: Mapping[str, Rule], place: str
    ) -> None:
        for tag in filter(str.strip, described.all_tags):
            with self._reporting(place, "tags"):
                self._add_tag(unit, tag.strip())
        if self._config.enable_meta_mapping and (meta := described.all_meta):
            self._apply(unit, meta, rules, place)
            if isinstance(shorthand := meta.get("datahub"), dict):
                for key, value in shorthand.items():
                    for item in _items(value):
                        with self._reporting(place, f"datahub.{key}"):
                            self._apply_shorthand(unit, key, item)

    def _apply(self, unit: Target, meta: Any, rules: Mapping[str, Rule], place: str) -> None:
        for key, rule in rules.items():
            value = _lookup(meta, key)
            for match in rule.matches(value):
                with self._reporting(place, key):
                    self._operate(unit, rule, match, numeric=type(value) in (int, float))

    def _operate(self, unit: Target, rule: Rule, match: str, *, numeric: bool) -> None:
        options = rule.config
        match rule.operation:
            case "add_tag":
                self._add_tag(unit, filled(options.tag, match))
            case "add_term":
                unit.add_terms(filled(options.term, match))
            case "add_terms":
                unit.add_terms(*_split(match, options.separator))
            case "add_owner":
                for name in _split(match, ","):
                    self._add_owner(unit, name, options.owner_category, options.owner_type)
            case "add_domain":
                unit.add_domains(self._ctx.label_urn(filled(options.domain, match), "domain"))
            case "add_doc_link":
                _add_link(unit, filled(options.link, match), filled(options.description, match))
            case "add_structured_property":
                text = filled(options.value, match)
                kind = options.value_type or ("number" if numeric and text == match else "string")
                value = float(text) if kind == "number" else text
                _add_property(unit, str(options.structured_property_urn), value)

    def _apply_shorthand(self, unit: Target, key: str, item: Any) -> None:
        if key == "tags":
            unit.add_tags(_name(item))
        elif key == "terms":
            unit.add_terms(_name(item))
        elif key == "domain":
            unit.add_domains(self._ctx.label_urn(_name(item), "domain"))
        elif key == "owners":
            owner = item if isinstance(item, dict) else {"owner": item}
            role = owner_role(str(owner.get("owner_type", "DATAOWNER")))
            self._add_owner(unit, _name(owner.get("owner")), role)
        elif key == "structured_properties" and isinstance(item, dict):
            for name, values in item.items():
                for value in _items(values):
                    _add_property(unit, name, value)
        else:
            raise ValueError("the keys are tags, terms, owners, domain and structured_properties")

    def _add_tag(self, unit: Target, tag: str) -> None:
        unit.add_tags(tag if tag.startswith("urn:li:") else self._config.tag_prefix + tag)

    def _add_stated_owner(self, unit: Target, owner: Any) -> None:
        if isinstance(owner, dict):
            owner = owner.get("email") or owner.get("name")
        for name in map(_name, _items(owner)):
            pattern = self._config.owner_extraction_pattern
            if pattern and (found := re.match(pattern, name)) and found["owner"]:
                name = found["owner"]
            # "Doe, Jane" is one owner, but two addresses are two.
            parts = _split(name, ",")
            for part in parts if all("@" in part for part in parts) else [name]:
                self._add_owner(unit, part, "DATAOWNER")

    def _add_owner(self, unit: Target, name: str, role: str, kind: str = "user") -> None:
        if not self._config.enable_owner_extraction:
            return
        is_name = not name.startswith("urn:li:")
        if is_name and self._config.strip_user_ids_from_email:
            name = name.partition("@")[0] or name
        unit.add_owners(name, type=role, groups=is_name and kind == "group")

    @contextmanager
    def _reporting(self, place: str, key: str) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            self._ctx.warn("A value in `meta` or `tags` is of no use", f"{place}, {key}: {error}")


def _count_owners(unit: Target) -> int:
    return len(unit.aspects.get("ownership", {}).get("owners", ()))


def _lookup(meta: Any, key: str) -> Any:
    if isinstance(meta, dict) and key in meta:
        return meta[key]
    for step in key.split("."):
        meta = meta.get(step) if isinstance(meta, dict) else None
    return meta


def _items(value: Any) -> list[Any]:
    return [
        item for item in (value if isinstance(value, list) else [value]) if item not in (None, "")
    ]


def _split(text: str, separator: str) -> list[str]:
    return [part.strip() for part in text.split(separator) if part.strip()]


def _name(value: Any) -> str:
    if type(value) not in (str, int):
        raise ValueError(f"{as_text(value)[:80]} is not a name")
    return str(value).strip()


def _add_link(unit: Target, url: str, description: str) -> None:
    if not re.match(r"https?://\S+$", url):
        raise ValueError(f"{url[:80]!r} is not an http(s) address")
    link = {"url": url, "description": description, "createStamp": no_stamp()}
    present = unit.aspects.setdefault("institutionalMemory", {"elements": []})["elements"]
    if link not in present:
        present.append(link)


def _add_property(unit: Target, name: str, value: Any) -> None:
    urn = to_urn(name, "structuredProperty")
    is_number = type(value) in (int, float) and math.isfinite(value)
    typed: Json = {"double": float(value)} if is_number else {"string": as_text(value)}
    present = unit.aspects.setdefault("structuredProperties", {"properties": []})["properties"]
    if not (same := [item for item in present if item["propertyUrn"] == urn]):
        present.append({"propertyUrn": urn, "values": [typed]})
    elif typed not in same[0]["values"]:
        same[0]["values"].append(typed)
