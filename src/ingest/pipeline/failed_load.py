"""Records the failed run of a recipe that did not load, from what can still be read of it."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from ingest.api.errors import ConfigError
from ingest.config.document import Document, parse
from ingest.config.variables import expanded
from ingest.model import Json
from ingest.model.typed_text import as_seen
from ingest.pipeline.recipe import sink_section, unnamed_pipeline
from ingest.pipeline.records import RunRecords, records_behind
from ingest.pipeline.report import Report
from ingest.pipeline.runner import new_run_id

_UNKNOWN_TYPE = "unknown"
_UNREADABLE = object()
_NAME = re.compile(r"[^@\s\x00-\x1f\x7f][^\x00-\x1f\x7f]{0,199}")
_KEYS = "pipeline_name|source|sink"
# From a top-level key to the next, in YAML and in TOML.
_YAML_SECTION = re.compile(rf"(?m)^[\"']?({_KEYS})[\"']?[ \t]*:.*(?:\n(?![\w\"']).*)*")
_TOML_SECTION = re.compile(rf"(?m)^(?:({_KEYS})[ \t.=].*|\[({_KEYS})[.\]].*(?:\n(?!\[).*)*)")
_JSON_KEY = re.compile(rf'"({_KEYS})"\s*:\s*')
_FIRST_TYPE = re.compile(r"""\btype["']?[ \t]*[:=][ \t]*["']?([\w.:-]+)""")


def record_failed_load(location: str, text: str, report: Report, catalog: str | None) -> None:
    """Record the report where the recipe would have written, if that tracks runs.

    It never raises: the recipe's own error is the one to tell. `text` is empty for a missing file.
    """
    with suppress(Exception):
        path = None if location == "-" else Path(location).absolute()
        recipe = _read_what_remains(text, location, path)
        if recipe.get("sink") is _UNREADABLE:
            return
        sink = sink_section(recipe.get("sink"), catalog)
        report.redact.learn([recipe, sink])
        if records := records_behind(sink, catalog):
            _record(records, recipe, path, report)


def _record(records: RunRecords, recipe: Json, path: Path | None, report: Report) -> None:
    source = recipe.get("source")
    source_type = _as_name(source.get("type")) if isinstance(source, dict) else None
    name = _as_name(recipe.get("pipeline_name"))
    pipeline = name or unnamed_pipeline(source_type or _UNKNOWN_TYPE, path)
    run_id = new_run_id(source_type or _UNKNOWN_TYPE)
    failure = report.as_json() | {"run_id": run_id, "pipeline": pipeline, "source": source_type}
    is_unnamed = source_type and "pipeline_name" not in recipe
    name_prefix = None if name else f"{source_type}:" if is_unnamed else ""
    report.run_id, report.pipeline = records.add_failed_load(failure, name_prefix=name_prefix)


def _as_name(value: Any) -> str | None:
    name = as_seen(value) if isinstance(value, str) else ""
    return name if _NAME.fullmatch(name) else None


def _read_what_remains(text: str, location: str, path: Path | None) -> Json:
    """Return the recipe's top-level values. One that needs an unset variable is `_UNREADABLE`."""
    try:
        data = parse(text, location).data
    except ConfigError:
        data = _read_by_section(text.replace("\r", ""), location)
    if not isinstance(data, dict):
        return {}
    variables = {**os.environ, "RECIPE_DIR": str(path.parent if path else Path.cwd())}
    unresolved: set[tuple[str | int, ...]] = set()
    recipe: Json = expanded(data, variables, Document(location), unresolved)
    if ("pipeline_name",) in unresolved:
        recipe["pipeline_name"] = _UNREADABLE
    if ("source", "type") in unresolved:
        recipe["source"] = _UNREADABLE
    if any(at[0] == "sink" and at[-1] in ("sink", "type", "url", "server") for at in unresolved):
        recipe["sink"] = _UNREADABLE
    return recipe


def _read_by_section(text: str, location: str) -> Json:
    """Parse each section alone, so that a syntax error costs only the one that it is in."""
    recipe: Json = {}
    for key, section in _sections(text, location).items():
        try:
            recipe[key] = parse(section, location).data[key]
        except (ConfigError, KeyError, TypeError):
            kind = _FIRST_TYPE.search(section)
            recipe[key] = {"type": kind[1]} if key == "source" and kind else _UNREADABLE
    return recipe


def _sections(text: str, location: str) -> dict[str, str]:
    """Return the text of each section that matters here, as a document of its own."""
    sections: dict[str, str] = {}
    if text.lstrip().startswith("{"):
        for found in _JSON_KEY.finditer(text):
            try:
                _, end = json.JSONDecoder().raw_decode(text, found.end())
            except ValueError:
                end = len(text)
            sections.setdefault(found[1], f"{{{text[found.start() : end]}}}")
        return sections
    pattern = _TOML_SECTION if location.lower().endswith(".toml") else _YAML_SECTION
    for found in pattern.finditer(text):
        key = found[found.lastindex or 1]
        sections[key] = f"{sections.get(key, '')}{found[0]}\n"
    return sections
