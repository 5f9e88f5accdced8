"""Building and taking apart `urn:li:<entity type>:<key>` names."""

import hashlib
import json
import re
from collections.abc import Mapping
from functools import lru_cache

from ingest.model import ModelError

PREFIX = "urn:li:"
MAX_URN_LENGTH = 2000
ENVIRONMENTS = (
    *("CERT", "CORP", "DEV", "EI", "NON_PROD", "PRD", "PRE", "PROD", "QA"),
    *("RVW", "SANDBOX", "SBX", "SIT", "STG", "TEST", "TST", "UAT"),
)

_FORM = re.compile(
    r"urn:li:([A-Za-z][A-Za-z0-9_]*|discussion-[a-z]+):([^\x00\u241f\ud800-\udfff]+)"
)
_PLATFORM = re.compile(r"urn:li:dataPlatform:([^,)]+)")
_DELIMITERS = re.compile(r"[(),]")


def escape(text: str) -> str:
    """Make text safe as one part of a key. `%` stays as it is, so this cannot be reversed."""
    text = text.replace(",", "%2C").replace("(", "%28").replace(")", "%29")
    return text.replace("\u241f", "%E2%90%9F")


def unescape(text: str) -> str:
    """Undo a URN's escapes, for showing and matching only: a name may hold `%2C` itself."""
    if "%" not in text:
        return text
    return text.replace("%2C", ",").replace("%28", "(").replace("%29", ")")


def make_urn(entity_type: str, *key: str) -> str:
    """Join key parts into a URN, escaping each part that is not itself a URN."""
    parts = [part if _is_inner_urn(part) else escape(part) for part in key]
    joined = parts[0] if len(parts) == 1 else f"({','.join(parts)})"
    return f"{PREFIX}{entity_type}:{joined}"


def _is_inner_urn(part: str) -> bool:
    """A name may start like a URN, and yet break the key that it is put in."""
    return part.startswith(PREFIX) and "\u241f" not in part and _split_tuple(f"({part})") == [part]


# Every step from a source to a sink asks it of the same few URNs.
@lru_cache(64)
def entity_type_of(urn: str) -> str:
    """Return a URN's entity type, such as `dataset`."""
    return urn.split(":", 3)[2]


def split_urn(urn: str) -> tuple[str, list[str]]:
    """Return a URN's entity type and the parts of its key, or raise `ValueError`."""
    if len(urn.encode(errors="replace")) > MAX_URN_LENGTH:
        raise ModelError(f"a URN may have {MAX_URN_LENGTH} bytes at most: {urn[:80]}...")
    form = _FORM.fullmatch(urn)
    if form is None or urn != urn.strip():
        raise ModelError(f"{urn!r} is not a URN; one looks like urn:li:<type>:<key>")
    entity_type, key = form.groups()
    if not key.startswith("("):
        return entity_type, [key]
    parts = _split_tuple(key)
    if parts is None:
        raise ModelError(f"{urn!r} has unbalanced parentheses; write literal ones as %28 and %29")
    if not all(parts):
        raise ModelError(f"{urn!r} has an empty part")
    return entity_type, parts


def _split_tuple(key: str) -> list[str] | None:
    inside = key[1:-1]
    if key.endswith(")") and "(" not in inside and ")" not in inside:
        return inside.split(",")
    parts: list[str] = []
    depth, start = 0, 1
    for delimiter in _DELIMITERS.finditer(key):
        char, at = delimiter[0], delimiter.start()
        depth += (char == "(") - (char == ")")
        if depth == 0:
            return [*parts, key[start:at]] if at == len(key) - 1 else None
        if char == "," and depth == 1:
            parts.append(key[start:at])
            start = at + 1
    return None


def guid(key: Mapping[str, str | None]) -> str:
    """Return DataHub's id for an entity, such as a container, whose key is a set of fields."""
    present = {name: value for name, value in key.items() if value is not None}
    text = json.dumps(present, sort_keys=True, separators=(",", ":"))
    return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()


@lru_cache(256)
def platform_urn(platform: str) -> str:
    return platform if platform.startswith(PREFIX) else make_urn("dataPlatform", platform)


def platform_of(urn: str) -> str | None:
    """The platform that a URN's key names, if it names one."""
    found = _PLATFORM.search(urn)
    return found[1] if found else None


def dataset_urn(
    platform: str, name: str, *, env: str = "PROD", platform_instance: str | None = None
) -> str:
    """The URN of a table, view or collection. `name` is its full, dotted name."""
    if platform_instance:
        name = f"{platform_instance}.{name}"
    return f"{PREFIX}dataset:({platform_urn(platform)},{escape(name)},{env.upper()})"


def dataset_name(urn: str) -> str:
    """Return the name in a dataset's URN, with its platform instance and escapes."""
    return urn.partition(",")[2].rpartition(",")[0]


def field_urn(dataset: str, field_path: str) -> str:
    """Return the URN of a dataset's column."""
    return f"{PREFIX}schemaField:({dataset},{escape(field_path)})"


def container_urn(key: Mapping[str, str | None]) -> str:
    return make_urn("container", guid(key))


def is_urn(text: str) -> bool:
    """Whether a person has typed a URN, and not a name."""
    return text.strip().lower().startswith("urn:")


def types_like(entity_type: str) -> tuple[str, ...]:
    """Return the types that a name or URN may have where this one is due: a group can own too."""
    return ("corpuser", "corpGroup") if entity_type == "corpuser" else (entity_type,)
