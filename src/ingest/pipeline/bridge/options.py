"""The options of a DataHub source, which only DataHub can check, and the secrets among them."""

import re
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from pydantic import SecretStr, model_validator

from ingest.api.config import Config, walk_options
from ingest.api.errors import ConfigError
from ingest.config.document import KeyPath
from ingest.model import Json

_SECRET_KEY = re.compile(
    r"pass(?:word|wd|phrase|code)|pwd|secret|token|credential|cookie|authorization|bearer"
    r"|connection_?string|(?<![a-z])(?:pass|pat|sas|jwt|auth|key)$"
    r"|(?:api|access|private|account|app|client|license|master|shared|signing)[_-]?key",
    re.IGNORECASE,
)
_ABOUT_A_SECRET = re.compile(
    r"[_-](?:path|file|name|id|ur[il]|type|method|mode|endpoint|provider|scope)$"
    r"|(?:partition|primary|project|sort|space|tag)_key$",
    re.IGNORECASE,
)
_HOLDS_A_PASSWORD = re.compile(r"(?:pwd|password|secret|token|key)=", re.IGNORECASE)
_NO_PLACE = re.compile(r"pattern|map|domain|profiling|override|lineage|instance", re.IGNORECASE)
_SHORTEST_LINE_OF_A_KEY = 16


class RejectedOptionsError(ConfigError):
    """Holds what DataHub has against a source's options, each with its place among them."""

    def __init__(self, faults: list[tuple[KeyPath, str]]) -> None:
        super().__init__(" ".join(text for _, text in faults))
        self.faults = faults

    @property
    def unknown_keys(self) -> set[str | int]:
        """The options that the source does not have at all."""
        unknown = (path for path, text in self.faults if text.startswith("unknown key"))
        return {path[-1] for path in unknown if path[:-1] == ("source", "config")}


class BridgeConfig(Config):
    options: dict[str, Any]
    secrets: list[SecretStr]

    @model_validator(mode="before")
    @classmethod
    def _take_all(cls, data: Any) -> Json:
        return {"options": data, "secrets": [*_secrets_in(data)]}

    # The runner reads these three of any source that has them.
    @property
    def env(self) -> str:
        return str(self.options.get("env") or "PROD").upper()

    @property
    def platform_instance(self) -> Any:
        return self.options.get("platform_instance")

    @property
    def profiling(self) -> Any:
        return self.options.get("profiling")


def _is_secret_key(key: str) -> bool:
    return bool(_SECRET_KEY.search(key)) and not _ABOUT_A_SECRET.search(key)


def _secrets_in(options: Json) -> Iterator[str]:
    """Yield each value whose key speaks of a secret, and those parts that may be printed alone."""
    for path, value in walk_options(options):
        key = re.sub(r"(?:\.\d+)+$", "", path).rpartition(".")[2]
        if not isinstance(value, str) or not _is_secret_key(key):
            continue
        if value.lower() not in ("", "true", "false"):
            yield str(value)
            yield from (part for part in value.split() if len(part) >= _SHORTEST_LINE_OF_A_KEY)


def places_in(options: Json) -> SimpleNamespace:
    """Return the options that may say which system is read, in the shape of a config."""
    found: Json = {}
    for key, value in options.items():
        if isinstance(value, dict):
            if not _NO_PLACE.search(str(key)):
                found[str(key)] = places_in(value)
        elif "://" not in str(value) and _HOLDS_A_PASSWORD.search(str(value)):
            continue
        elif isinstance(value, list):
            found[str(key)] = ",".join(sorted(v for v in value if isinstance(v, str)))
        else:
            found[str(key)] = value
    return SimpleNamespace(**found)
