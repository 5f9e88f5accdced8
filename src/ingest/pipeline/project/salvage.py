"""Reads what can still be read of a broken project file, so that its failure can be recorded."""

import re
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from ingest.api.errors import ConfigError
from ingest.config.document import Document, parse
from ingest.config.variables import ANCHORS
from ingest.model import Json
from ingest.pipeline.project.contents import start_of
from ingest.pipeline.project.file import Entry, ProjectFile, ProjectTop

_BEFORE_A_KEY = re.compile(r"""(?m)^(?=[\w"'\[])""")
_WORD = re.compile(r"""[^\s,:{}\[\]"']*\w[^\s,:{}\[\]"']*""")
_UNKNOWN = "${"
"""A value that cannot be expanded, so that whatever needs it fails instead of taking a default."""


def salvage_project_file(location: str | Path) -> ProjectFile:
    """Return a project file with its name, recipes, destination and notifications, if readable."""
    path = Path(location).absolute()
    data, lost = _readable_part(start_of(path), str(path))
    keys = ("project_name", "recipes", "variables", "catalog", "sink", "notifications")
    kept = {key: data[key] for key in keys if key in data}
    for key in ("project_name", "catalog", "sink"):
        if key in lost or ("variables" in lost and "$" in str(kept.get(key))):
            kept[key] = _UNKNOWN
    document = Document(str(location), "project", data=kept)
    project = ProjectFile(path, ProjectTop(), document)
    values = project.sections(["recipes"], project.new_document(), set())
    naming = project.new_document()
    name = project.sections(["project_name"], naming, set()).get("project_name")
    if name is not None and (not isinstance(name, str) or _UNKNOWN in name or naming.secrets):
        # Under another name, all that is wrong in the catalog would be told again.
        kept.pop("notifications", None)
        name = None
    paths = [*_paths_in(values.get("recipes")), *_WORD.findall(lost.get("recipes", ""))]
    entries = [Entry.model_construct(path=each, after=[]) for each in paths]
    if not values.get("recipes") and "recipes" not in lost:
        entries = [Entry(path=".")]
    top = ProjectTop.model_construct(
        project_name=name, recipes=[entry for entry in entries if _finds_files(project, entry)]
    )
    return replace(project, top=top)


def _readable_part(text: str, location: str) -> tuple[Json, dict[str, str]]:
    """Return the sections that parse, and for each key that may be among the others, their text."""
    data: Json = {}
    readable, broken = "", []
    for section in [text] if _parsed(text, location) else _BEFORE_A_KEY.split(text):
        # With those before it, whose anchors it may use.
        if (parsed := _parsed(readable + section, location)) is None:
            broken.append(re.sub(r"(?m)(^|\s)#.*", "", section))
        else:
            data, readable = parsed, readable + section
    known = ProjectTop.model_fields
    broken += [f"{k}: {v}" for k, v in data.items() if k not in known and not k.startswith(ANCHORS)]
    lost = {
        key: section
        for section in broken
        for word in re.findall(r"(?m)^\W*(\w+)|(\w+)\W?\s*[:=]", section)
        for key in get_close_matches("".join(word).lower(), known, n=1, cutoff=0.75)
    }
    return data, lost


def _parsed(text: str, location: str) -> Json | None:
    with suppress(ConfigError):
        if isinstance(data := parse(text, location).data or {}, dict):
            return data
    return None


def _paths_in(value: Any) -> list[str]:
    if isinstance(value, dict):
        return _paths_in([each for key, each in value.items() if key != "after"])
    if isinstance(value, list):
        return [path for each in value for path in _paths_in(each)]
    return [value] if isinstance(value, str) and value else []


def _finds_files(project: ProjectFile, entry: Entry) -> bool:
    alone = replace(project, top=ProjectTop.model_construct(recipes=[entry]))
    try:
        return all(file.path.is_file() for file in [*alone.listed()])
    except (ConfigError, OSError, RuntimeError, ValueError):
        return False
