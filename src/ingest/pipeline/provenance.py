"""Working out a run's provenance from its recipe."""

import os
import platform
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ingest.api.config import Config, StatefulIngestion, walk_options
from ingest.api.plugins import Source
from ingest.api.provenance import Provenance, short_digest
from ingest.config.redaction import Redactor, is_secret_key
from ingest.io.addresses import LOGIN_KEY, address
from ingest.pipeline.systems import FILE_KEY, file_in_options, system_in_options

_TIMES = r"(?<![a-z])(?:time|timestamp|date|days?|today|yesterday|now|since|until)(?![a-z])"
_DATED = re.compile(_TIMES, re.IGNORECASE)
# Options that may change from run to run for one and the same system.
_INCIDENTAL = re.compile(
    rf"{_TIMES}|{LOGIN_KEY.pattern}|(?<![a-z])(?:stateful|profiling|deny|limit|max|timeout|commit)"
    r"(?![a-z])",
    re.IGNORECASE,
)
_VARIABLE = re.compile(r"\$\{?(\w+)")
_FOLDERS = ("RECIPE_DIR", "PROJECT_DIR")
_MAX_SYSTEM_LENGTH = 1000


def provenance_of(
    source: Source,
    written: Any,
    expanded: Any,
    path: Path | None,
    stateful: StatefulIngestion,
    redact: Redactor,
    project: Path | None = None,
) -> Provenance:
    """Work out which recipe this is, and which system it reads.

    `written` and `expanded` are the recipe before and after its variables were put in.
    """
    system, file = source.identify_system(), None
    if system is None:
        system = system_in_options(source.config, files=source.lists)
    if isinstance(system, Path):
        file = system
    elif not system and source.lists:
        file = file_in_options(source.config)
    follows_folder = False
    if file:
        file = file.expanduser()
        follows_folder = not file.is_absolute() and not (path and Path.cwd() in path.parents)
        file = file.absolute().parent.resolve() / file.name
    system = str(file) if isinstance(system, Path) else system
    choices = sorted(_choices(written.get("source"), expanded["source"]))
    selection = [*choices, *_naming(source.config)]
    if not system:
        # Two dbt projects, or one and a glossary, that share a pipeline's name are two things.
        selection.append(("type", str(expanded["source"].get("type"))))
        if file:
            # Measured from the recipe, so that the two may move together.
            selection.append(("file", os.path.relpath(file, path.parent) if path else str(file)))
    return Provenance(
        system=_printable(system)[:_MAX_SYSTEM_LENGTH],
        selection=short_digest(redact(repr(selection))) if selection else "",
        varies=bool(choices) or follows_folder or path is None,
        is_stateful=bool(stateful.enabled),
        file=_printable(str(file or ""))[:_MAX_SYSTEM_LENGTH],
        path=_printable(str(path or "")),
        project=_printable(str(project or "")),
        machine=short_digest(platform.node()),
        source=_fingerprint(expanded["source"], redact),
        transformers=_fingerprint(expanded.get("transformers") or [], redact),
    )


def _choices(written: Any, expanded: Any) -> Iterator[tuple[str, str]]:
    """The options through which variables may choose what is read, with their values."""
    values = dict(walk_options(expanded))
    for key, text in walk_options(written):
        if not isinstance(text, str) or values.get(key, text) == text:
            continue
        names = (name for name in _VARIABLE.findall(text) if name not in _FOLDERS)
        if not _INCIDENTAL.search(key) and not all(map(_DATED.search, names)):
            value = values[key]
            yield key, address(value) if "://" in value else value.removeprefix(f"{Path.cwd()}/")


def _naming(config: Config) -> Iterator[tuple[str, str]]:
    """The options that put all entities under other URNs, unless they are as usual."""
    for key in ("env", "platform_instance"):
        if (value := getattr(config, key, None)) not in (None, "PROD"):
            yield key, str(value)


def _fingerprint(section: Any, redact: Redactor) -> str:
    """A digest that a new password does not change, and that tells apart two relative paths."""
    parts = []
    for key, value in walk_options(section):
        if isinstance(value, dict | list) or is_secret_key(key):
            continue
        if isinstance(value, str) and "://" in value:
            value = address(value)
        elif isinstance(value, str) and FILE_KEY.search(key):
            value = Path(value).absolute()
        parts.append((key, redact(str(value))))
    return short_digest(repr(sorted(parts)))


def _printable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode().replace("\0", "")
