"""Reads what can be read of a recipe without loading it, even if it is broken."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from ingest.api.errors import ConfigError
from ingest.config.document import Document, KeyPath, parse
from ingest.config.variables import expanded
from ingest.model import Json
from ingest.model.typed_text import as_seen
from ingest.pipeline.project.file import ProjectFile, variables_for

UNREADABLE = ...
"""Stands for a section that has a syntax error, or needs a variable that is not set."""
_NAME = re.compile(r"[^@\s\x00-\x1f\x7f][^\x00-\x1f\x7f]{0,199}")
_KEYS = "pipeline_name|source|sink"
# From a top-level key to the next, in YAML and in TOML.
_YAML_SECTION = re.compile(rf"(?m)^[\"']?({_KEYS})[\"']?[ \t]*:.*(?:\n(?![\w\"']).*)*")
_TOML_SECTION = re.compile(rf"(?m)^(?:({_KEYS})[ \t.=].*|\[({_KEYS})[.\]].*(?:\n(?!\[).*)*)")
_JSON_KEY = re.compile(rf'"({_KEYS})"\s*:\s*')
_FIRST_TYPE = re.compile(r"""\btype["']?[ \t]*[:=][ \t]*["']?([\w.:-]+)""")


class Outline(NamedTuple):
    """Holds a recipe's top-level values, unchecked, with its project's sink if it has none."""

    sections: Json
    document: Document
    """It has no data if the recipe does not parse."""

    @property
    def pipeline_name(self) -> str | None:
        return _as_name(self.sections.get("pipeline_name"))

    @property
    def source_type(self) -> str | None:
        source = self.sections.get("source")
        return _as_name(source.get("type")) if isinstance(source, dict) else None


def outline_of(text: str, location: str, project: ProjectFile | None) -> Outline:
    """Return the outline of a recipe's text."""
    try:
        document = parse(text, location)
        data = document.data
    except ConfigError:
        document, data = Document(location), _read_by_section(text.replace("\r", ""), location)
    folder = Path.cwd() if location == "-" else Path(location).absolute().parent
    unresolved: set[KeyPath] = set()
    variables = variables_for(folder, project)
    recipe: Json = expanded(data if isinstance(data, dict) else {}, variables, document, unresolved)
    if project and not recipe.get("sink"):
        recipe |= project.sections(["sink"], document, unresolved)
    for key in ("pipeline_name", "after"):
        if any(at[0] == key for at in unresolved):
            recipe[key] = UNREADABLE
    if ("source", "type") in unresolved:
        recipe["source"] = UNREADABLE
    if any(at[0] == "sink" and at[-1] in ("sink", "type", "url", "server") for at in unresolved):
        recipe["sink"] = UNREADABLE
    return Outline(recipe, document)


def _as_name(value: Any) -> str | None:
    name = as_seen(value) if isinstance(value, str) else ""
    return name if _NAME.fullmatch(name) else None


def _read_by_section(text: str, location: str) -> Json:
    """Parse each section alone, so that a syntax error costs only the one that it is in."""
    recipe: Json = {}
    for key, section in _sections(text, location).items():
        try:
            recipe[key] = parse(section, location).data[key]
        except (ConfigError, KeyError, TypeError):
            kind = _FIRST_TYPE.search(section)
            recipe[key] = {"type": kind[1]} if key == "source" and kind else UNREADABLE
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
