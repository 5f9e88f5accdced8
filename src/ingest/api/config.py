"""The base of every plugin's options, and the option types that plugins share."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    model_validator,
)

from ingest.model.naming import usual_platform_name
from ingest.model.urn import ENVIRONMENTS

_T = TypeVar("_T")


class Config(BaseModel):
    """Holds a plugin's options, as a pydantic model that refuses unknown keys.

    Declare passwords and tokens as `SecretStr`: their values are then masked in all output.
    """

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True, defer_build=True)

    ignored_keys: ClassVar[Mapping[str, str]] = {}
    """Keys to accept with a warning, each with the reason why it has no effect."""
    refused_keys: ClassVar[Mapping[str, str]] = {}
    """Keys to refuse, each with the reason and what to do instead."""
    datahub_defaults: ClassVar[Mapping[str, Any]] = {}
    """Defaults for a run into DataHub, wherever the usual ones would give its server other URNs."""

    def additive_aspects(self) -> Mapping[str, str]:
        """Name the aspects to add to what DataHub has, each with the prefix of its own tags."""
        return {}

    @model_validator(mode="before")
    @classmethod
    def _empty_means_unset(cls, data: Any) -> Any:
        """A key with nothing after it, as when its children are commented out."""
        if isinstance(data, dict):
            return {key: value for key, value in data.items() if value is not None}
        return data


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        hint = "write `.*` for any text" if "*" in pattern[:1] else "escape literals with `\\`"
        raise ValueError(f"{pattern!r} is not a regular expression ({error}); {hint}") from None
    return pattern


def _environment(name: str) -> str:
    if name.upper() not in ENVIRONMENTS:
        raise ValueError(f"{name!r} is not an environment; use one of {', '.join(ENVIRONMENTS)}")
    return name.upper()


def _platform(name: str) -> str:
    name = name.removeprefix("urn:li:dataPlatform:")
    if not re.fullmatch(r"[^\s,():]+", name):
        raise ValueError(f"{name!r} is not a platform's name, such as postgres or bigquery")
    if usual := usual_platform_name(name):
        raise ValueError(f"write {usual}, as other sources do, or the URNs would not match theirs")
    return name


def _header(secret: SecretStr) -> SecretStr:
    value = secret.get_secret_value().strip()
    if not (value.isascii() and value.isprintable()):
        raise ValueError("an HTTP header takes one line of ASCII")
    return SecretStr(value)


HeaderValue = Annotated[SecretStr, AfterValidator(_header)]
"""The type of a secret option that goes into an HTTP header."""
AnyCase = BeforeValidator(lambda word: str(word).upper())
"""Lets an option's words in capitals be typed in any case: `Annotated[Literal["A"], AnyCase]`."""
PlatformName = Annotated[str, AfterValidator(_platform)]
"""The type of an option that names a platform, such as `postgres`."""
Regex = Annotated[str, AfterValidator(_compiles)]
"""The type of an option that holds a regular expression."""
Environment = Annotated[str, AfterValidator(_environment)]
"""The type of an `env` option, such as `PROD`."""
OneOrMany = Annotated[list[_T], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
"""The type of a list option that also takes a single text: `OneOrMany[str]`."""


class Filter(Config):
    """An option that selects names. The runner warns about one that selects nothing."""

    def misses(self) -> Iterator[str]:
        """Describe each part that matched nothing during the run."""
        yield from ()


class _Tally:
    def __init__(self) -> None:
        self.example: str | None = None
        self.admitted = False
        self.matched: set[str] = set()
        self.near_misses: dict[str, str] = {}


class AllowDeny(Filter):
    """Selects names by regular expressions that are anchored at their start. Deny wins."""

    allow: OneOrMany[Regex] = Field(default=[".*"], description="Names to take.")
    deny: OneOrMany[Regex] = Field(default=[], description="Names to leave out.")
    ignoreCase: bool = Field(default=True, description="Match without regard to letter case.")

    @cached_property
    def _tally(self) -> _Tally:
        return _Tally()

    def allows(self, name: str, *other_names: str) -> bool:
        """Whether to take a name. Of several names for one thing, a match on any one counts."""
        tally, flags = self._tally, re.IGNORECASE if self.ignoreCase else 0
        names = name, *other_names
        allowed = [r for r in self.allow if any(re.match(r, each, flags) for each in names)]
        denied = [r for r in self.deny if any(re.match(r, each, flags) for each in names)]
        for regex in self.deny:
            if ", " in regex or re.match(regex, name.rpartition(".")[2], flags):
                tally.near_misses.setdefault(regex, name)
        admitted = bool(allowed) and not denied
        tally.example = tally.example or name
        tally.matched.update(allowed, denied)
        tally.admitted |= admitted
        return admitted

    def denies(self, name: str, *other_names: str) -> bool:
        """Whether a `deny` entry names it, and not just that no `allow` entry does."""
        flags = re.IGNORECASE if self.ignoreCase else 0
        return any(re.match(r, each, flags) for r in self.deny for each in (name, *other_names))

    def misses(self) -> Iterator[str]:
        tally = self._tally
        if tally.example is None:
            return
        unmatched = [regex for regex in self.allow if regex not in tally.matched]
        for regex in unmatched:
            yield f"allow `{regex}` matched nothing; it was tried on names like `{tally.example}`"
        if not unmatched and not tally.admitted:
            yield f"it lets nothing through; it was tried on names like `{tally.example}`"
        # An idle deny is normal, unless it was plainly written for the bare name.
        for regex, name in tally.near_misses.items():
            if regex not in tally.matched:
                yield f"deny `{regex}` matched nothing; it is tried on whole names like `{name}`"


class StatefulIngestion(Config):
    """Removal of entities that a source no longer lists. The runner offers it for every source."""

    enabled: bool | None = Field(
        default=None,
        description="Withdraw what the source no longer lists. Default: only in the catalog.",
    )
    remove_stale_metadata: bool = Field(default=True, description="False only reports them.")
    fail_safe_threshold: float = Field(
        default=75, ge=0, le=100, description="Refuse a run that drops more than this percentage."
    )
    ignore_old_state: bool = Field(
        default=False, description="Start from empty pipeline state, and withdraw nothing."
    )
    ignore_new_state: bool = Field(
        default=False, description="Do not save the pipeline state, and withdraw nothing."
    )

    ignored_keys = {
        "state_provider": "state is kept in the catalog",
        "max_checkpoint_state_size": "state is kept in the catalog",
    }

    def on_by_default(self) -> "StatefulIngestion":
        return self if self.enabled is False else self.model_copy(update={"enabled": True})

    @property
    def removes(self) -> bool:
        ignores_state = self.ignore_old_state or self.ignore_new_state
        return bool(self.enabled) and self.remove_stale_metadata and not ignores_state


def walk_options(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Every value in a config, however nested, with its dotted path."""
    yield path, value
    children: Mapping[Any, Any] = {}
    if isinstance(value, BaseModel):
        children = vars(value)
    elif isinstance(value, dict):
        children = value
    elif isinstance(value, list | tuple):
        children = dict(enumerate(value))
    for key, child in children.items():
        yield from walk_options(child, f"{path}.{key}" if path else str(key))
