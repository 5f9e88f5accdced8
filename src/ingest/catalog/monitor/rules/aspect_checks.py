"""Judges an asset's columns and metadata by a rule."""

import re
from collections.abc import Iterator

from ingest.catalog.index.entries import short_name
from ingest.catalog.index.inheritance.marks import DESCRIPTION
from ingest.catalog.monitor.rules.assets import MARKS, Asset
from ingest.catalog.monitor.rules.breach import Breach, Unknown, listed, some_of
from ingest.catalog.monitor.rules.options import fraction
from ingest.catalog.monitor.settings import Rule
from ingest.catalog.replay.diff import is_same_type
from ingest.config.match import LABEL_PATHS, has_label
from ingest.model import Json
from ingest.model.field_paths import simple_path
from ingest.model.registry import Registry, values_at
from ingest.model.urn import is_urn

_LABEL_TYPES = {"owner": "corpuser", "domain": "domain", "tag": "tag", "term": "glossaryTerm"}
_FIELDS, _NOTES = "schemaMetadata.fields", "editableSchemaMetadata.editableSchemaFieldInfo"


def aspects_to_check(rule: Rule, types: Registry) -> set[str]:
    """Return the aspects that a rule's checks read."""
    wanted = [*rule.has, *["tag"] * bool(rule.has_any_tag), *["term"] * bool(rule.has_any_term)]
    names = {LABEL_PATHS[_LABEL_TYPES[w]].partition(".")[0] for w in wanted if w in _LABEL_TYPES}
    if "description" in wanted:
        names.update(aspect.name for aspect in types.aspects.values() if aspect.description)
    if rule.columns:
        names.add("schemaMetadata")
    if rule.described_columns:
        names |= {"schemaMetadata", "editableSchemaMetadata", MARKS}
    return names


def check_aspects(rule: Rule, asset: Asset) -> Iterator[Breach | Unknown]:
    """Yield how an asset breaks the rule's demands on its aspects, and what cannot be judged."""
    columns = _columns(asset) if rule.columns or rule.described_columns else {}
    if (rule.columns or rule.described_columns) and not columns:
        yield Unknown("schema")
    elif rule.columns:
        yield from _schema(rule.columns, asset.urn, columns)
    if lacking := [*_lacking(rule, asset, columns)]:
        yield Breach("metadata", _expected_metadata(rule), listed(lacking))


def _expected_metadata(rule: Rule) -> str:
    """Return in words the metadata that a rule asks for."""
    parts = [f"{'an' if word == 'owner' else 'a'} {word}" for word in dict.fromkeys(rule.has)]
    parts += (f"the {text}" for text, _, _ in _wanted_labels(rule))
    if share := rule.described_columns:
        parts.append(
            f"a description on {'every column' if share == '100%' else f'{share} of columns'}"
        )
    return listed(parts)


def _wanted_labels(rule: Rule) -> Iterator[tuple[str, list[str], str]]:
    for word, wanted in (("tag", rule.has_any_tag), ("term", rule.has_any_term)):
        if wanted:
            names = [short_name(text) if is_urn(text) else text for text in wanted]
            yield f"{word} {listed(names, 'or')}", wanted, _LABEL_TYPES[word]


def _lacking(rule: Rule, asset: Asset, columns: dict[str, Json]) -> Iterator[str]:
    for word in dict.fromkeys(rule.has):
        if not (asset.labels(_LABEL_TYPES[word]) if word in _LABEL_TYPES else _is_described(asset)):
            yield f"no {word}"
    for text, wanted, label_type in _wanted_labels(rule):
        if not has_label(asset.labels(label_type), wanted, label_type, asset.ctx):
            yield f"no {text}"
    if rule.described_columns and columns:
        bare = _undescribed(asset, columns)
        if round(1 - len(bare) / len(columns) - fraction(rule.described_columns), 12) < 0:
            yield f"no description on {some_of(bare)}"


def _has_text(text: object) -> bool:
    return bool(str(text or "").strip())


def _is_described(asset: Asset) -> bool:
    return any(
        (field := asset.ctx.types.aspect(name).description) and _has_text(body.get(field))
        for unit in asset.units
        for name, body in unit.aspects.items()
    )


def _columns(asset: Asset) -> dict[str, Json]:
    """Return the table's own columns by name. Its dbt node's count only if it has no schema."""
    schemas = (values_at(unit.aspects, _FIELDS) for unit in asset.units)
    columns: dict[str, Json] = {}
    for field in next(filter(None, schemas), []):
        columns.setdefault(simple_path(field["fieldPath"]), field)
    return columns


def _undescribed(asset: Asset, columns: dict[str, Json]) -> list[str]:
    described = set[str]()
    for unit in asset.units:
        for field in (*values_at(unit.aspects, _FIELDS), *values_at(unit.aspects, _NOTES)):
            if _has_text(field.get("description")):
                name = simple_path(field["fieldPath"])
                described.add(_spelt(name, columns) or name)
    inherited = {n: asset.marks.at(n).get(DESCRIPTION) for n in columns if n not in described}
    return [name for name, mark in inherited.items() if not (mark and mark.text)]


def _spelt(name: str, columns: dict[str, Json]) -> str | None:
    """Return the table's own spelling of a column, if it has one of this name in any case."""
    if name in columns:
        return name
    return next((own for own in columns if own.lower() == name.lower()), None)


def _schema(
    required: dict[str, str], urn: str, columns: dict[str, Json]
) -> Iterator[Breach | Unknown]:
    faults: dict[str, str] = {}
    for name, wanted in required.items():
        if (own := _spelt(name, columns)) is None:
            faults[name] = f"no {name}"
        elif wanted:
            actual = columns[own].get("nativeDataType") or "null"
            if actual.lower() in ("null", "unknown"):
                yield Unknown(f"type of {name}")
            elif not _is_of_type(urn, actual, wanted):
                faults[name] = f"{own} as {actual}"
    if faults:
        named = [f"{name} as {required[name]}" if required[name] else name for name in faults]
        expected = f"the column{'s' * (len(named) > 1)} {listed(named)}"
        yield Breach("schema", expected, listed([*faults.values()]))


def _is_of_type(urn: str, actual: str, wanted: str) -> bool:
    """Return whether a type is the wanted one. If that gives no size, any size will do."""
    if is_same_type(urn, wanted, actual):
        return True
    size = re.search(r"\([\w ,]*\)", actual)
    if not size or "(" in wanted:
        return False
    sized = re.sub(r"(?i)(?= with(out)? | unsigned|\[|$)", lambda _: size[0], wanted, count=1)
    return is_same_type(urn, sized, actual)
