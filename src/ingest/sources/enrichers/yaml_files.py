"""Finds the YAML files that a path, a folder or a glob means."""

import glob
import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ingest import IngestError
from ingest.io import is_in_bucket, is_url, objects_matching

MAX_FILES = 10_000

_SUFFIXES = (".yml", ".yaml")


def find_files(location: str) -> list[str]:
    """Return the files in order, each once. Raises if the folder to look in is not there."""
    if is_url(location) or is_in_bucket(location):
        is_glob = is_in_bucket(location) and "*" in location
        return objects_matching(location) if is_glob else [location]
    path = Path(location).expanduser()
    if path.exists() and not path.is_dir():
        return [location]
    found = [*islice(_in_folder(path) if path.is_dir() else _matching(path), MAX_FILES + 1)]
    if len(found) > MAX_FILES:
        raise IngestError(f"{location} has over {MAX_FILES:,} files. Give a narrower `path`.")
    return sorted({file.resolve(): str(file) for file in sorted(found, reverse=True)}.values())


def place_of(location: str) -> str:
    """Return a location so that it does not depend on the working directory."""
    is_remote = is_url(location) or is_in_bucket(location)
    return location.partition("?")[0] if is_remote else str(Path(location).expanduser().absolute())


def _matching(pattern: Path) -> Iterator[Path]:
    # A folder that is there is no pattern, whatever its name holds.
    root = next(folder for folder in pattern.parents if folder.is_dir())
    rest = pattern.relative_to(root)
    if not glob.has_magic(rest.parts[0]):
        raise IngestError(
            f"There is no {root / rest.parts[0]}. Check `path`; a relative one starts from the "
            "working directory, and ${RECIPE_DIR} is the recipe's folder. If the files have gone "
            "for good, `ingest pipeline retire` takes back what they said."
        )
    # `Path.glob` would take hidden files too, such as an editor's copies.
    for name in glob.iglob(str(rest), root_dir=root, recursive=True):  # noqa: PTH207
        if (root / name).is_dir():
            yield from _in_folder(root / name) if "**" not in rest.parts else ()
        elif name.lower().endswith(_SUFFIXES):
            yield root / name


def _in_folder(root: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise IngestError(f"Cannot read {error.filename}: {error.strerror}.")

    seen = set()
    for folder, folders, files in os.walk(root, onerror=refuse, followlinks=True):
        seen.add(Path(folder).resolve())
        visible = (name for name in folders if not name.startswith("."))
        folders[:] = sorted(name for name in visible if Path(folder, name).resolve() not in seen)
        for name in files:
            if name.lower().endswith(_SUFFIXES) and not name.startswith("."):
                yield Path(folder, name)
