"""Tells recipes and project files from the other files that lie beside them."""

import os
import re
from collections.abc import Collection, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from ingest.api.errors import ConfigError
from ingest.config.document import MAX_BYTES, parse

PROJECT_FILE = "ingest.yml"
PROJECT_FILES = (PROJECT_FILE, "ingest.yaml")
_SUFFIXES = (".yml", ".yaml", ".json", ".toml")
_BACKUP = re.compile(
    r"^[#~]|~$|\.(?:bak|backup|old|orig|save|tmp)$|_(?:BACKUP|BASE|LOCAL|REMOTE)_\d+$",
    re.IGNORECASE,
)
_OF_A_PROJECT = {
    "project_name",
    "recipes",
    "source_defaults",
    "max_parallel",
    "monitor",
    "notifications",
}
_OF_A_RECIPE = {"pipeline_name", "sink", "transformers", "datahub_api"}
_OF_A_GLOSSARY = {"nodes", "terms"}
_OF_A_REPORT = {"run_id", "exit_code"}
_MENTIONS_A_PROJECT = re.compile("|".join(_OF_A_PROJECT))
_KEY = re.compile(r"""(?m)^([^\w\n#"'\[-]*)(?:\[+(\w+)[\w.]*\]|["']?([\w-]+)["']?[ \t]*[:=.])""")
_JSON_PART = re.compile(r'"((?:[^"\\\n]|\\.)*+)"(\s*:)?|[{}\[\]]')
_ALWAYS_A_RECIPE = re.compile(r"""(?im)^[^\w#\n]*source\W+(?:type|config)\b""")


def is_project(locations: Sequence[str], only: Sequence[str] = ()) -> bool:
    """Return whether a command's `-c` and `--only` mean a project, and not a single recipe."""
    if only or len(locations) > 1:
        return True
    path = Path(locations[0])
    return locations[0] != "-" and (os.path.isdir(path) or is_project_file(path))  # noqa: PTH112


def project_file_in(folder: Path) -> Path | None:
    """Return a folder's project file. A recipe may have the same name, and is none."""
    return next((folder / name for name in PROJECT_FILES if is_project_file(folder / name)), None)


def is_project_file(path: Path) -> bool:
    """Return whether this is a project file, even a broken one. A pipe is not read."""
    is_named_so = path.name in PROJECT_FILES
    try:
        text = start_of(path) if path.is_file() else None
    except OSError:
        return is_named_so and os.path.lexists(path)
    if text is None or not (is_named_so or _MENTIONS_A_PROJECT.search(text)):
        return False
    keys = _top_level(text, path).keys()
    if keys >= _OF_A_REPORT:
        return False
    if "source" in keys or ("pipeline_name" in keys and not is_named_so):
        return is_named_so and bool(keys & {"project_name", "recipes"})
    if keys & _OF_A_PROJECT or (is_named_so and keys & _OF_A_RECIPE):
        return True
    # Another tool's file may have this name, as a CI workflow does.
    return is_named_so and not keys & {"on", "jobs", "services", "apiVersion", "version"}


def may_be_a_recipe(path: Path) -> bool:
    """Return whether a file in a folder has the name of a recipe, and not that of a backup."""
    is_hidden = path.name.startswith(".")
    if is_hidden or path.suffix.lower() not in _SUFFIXES or _BACKUP.search(path.stem):
        return False
    return path.is_file() or not path.exists()


def is_recipe(path: Path) -> bool:
    """Return whether a file is meant as a recipe. In doubt it is, so that its error is seen."""
    try:
        text = start_of(path)
    except OSError:
        return True
    top = _top_level(text, path)
    if top.keys() >= _OF_A_REPORT or is_project_file(path):
        return False
    if top.keys() & _OF_A_RECIPE or top.keys() >= {"type", "config"}:
        return True
    if top.keys() & _OF_A_GLOSSARY:
        return False
    if top.get("source") is ... and _ALWAYS_A_RECIPE.search(text):
        return True
    if "source" in top:
        return _is_step(top["source"]) or "version" not in top
    if any(_is_step(top[key]) for key in _like("source", top)):
        return True
    if top and not any(value is ... for value in top.values()):
        return False
    if path.suffix.lower() == ".json" and text.lstrip().startswith("["):
        return False
    return bool(_ALWAYS_A_RECIPE.search(text)) or (not top and _is_broken(text, path))


def _like(word: str, keys: Collection[str]) -> list[str]:
    return [key for key in keys if get_close_matches(key.lower(), [word], cutoff=0.75)]


def _is_step(value: Any) -> bool:
    return isinstance(value, dict) and bool(value.keys() & {"type", "config"})


def start_of(path: Path) -> str:
    """Return as much of a file as a recipe may have, in whichever encoding."""
    with path.open("rb") as file:
        raw = file.read(MAX_BYTES)
    is_utf16 = raw.startswith((b"\xff\xfe", b"\xfe\xff"))
    return raw.decode("utf-16" if is_utf16 else "utf-8-sig", "replace").replace("\0", "")


def _is_broken(text: str, path: Path) -> bool:
    try:
        return isinstance(parse(text, path.name).data, str)
    except ConfigError:
        return bool(text.strip())


def _top_level(text: str, path: Path) -> dict[str, Any]:
    """Return a file's top-level values. Of a broken or a long one, each key has `...`."""
    # Parsing a manifest or a large glossary would take seconds.
    if len(text) < 2**16:
        try:
            data = parse(text, path.name).data
            return data if isinstance(data, dict) else {}
        except ConfigError:
            pass
    if text.lstrip().startswith(("{", "[")) and path.suffix.lower() != ".toml":
        return dict.fromkeys(_json_keys(text), ...)
    found = [(len(indent), table or key) for indent, table, key in _KEY.findall(text)]
    least = min((indent for indent, _ in found), default=0)
    return {key: ... for indent, key in found if indent == least}


def _json_keys(text: str) -> list[str]:
    keys, depth = [], 0
    for part in _JSON_PART.finditer(text):
        depth += (part[0] in ("{", "[")) - (part[0] in ("}", "]"))
        if part[2] and depth == 1:
            keys.append(part[1])
    return keys
