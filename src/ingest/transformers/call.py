"""A user's own function as a transformer."""

import pkgutil
import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import Field

from ingest import ConfigError, Context, Transformer, WorkUnit
from ingest.transformers.base import MatchConfig


class CallConfig(MatchConfig):
    function: str = Field(description="`path/to/file.py:name` or `package.module:name`.")
    arguments: dict[str, Any] = Field(default={}, description="Passed to it by keyword.")


class Call(Transformer):
    """Calls your function with the work unit of each entity that matches.

    It may change the unit in place, return another with the same URN, or return False to leave the
    entity out.
    """

    config: CallConfig

    def __init__(self, config: CallConfig) -> None:
        super().__init__(config)
        self._function = _load(config.function)

    def transform(self, unit: WorkUnit, ctx: Context) -> WorkUnit | None:
        if not self.config.match.matches(unit, ctx):
            return unit
        result = self._function(unit, **self.config.arguments)
        if result is None or isinstance(result, bool):
            return None if result is False else unit
        if not isinstance(result, WorkUnit):
            raise TypeError(f"{self.config.function} should return a WorkUnit, None or False")
        return result


def _load(target: str) -> Callable[..., object]:
    file, _, name = target.rpartition(":")
    if target.endswith(".py"):
        raise ConfigError(f"name the function too: {target}:NAME.")
    try:
        if file.endswith(".py"):
            found = runpy.run_path(str(Path(file).expanduser())).get(name)
        else:
            found = pkgutil.resolve_name(target)
    except (Exception, SystemExit) as error:
        raise ConfigError(f"cannot load `{target}`: {type(error).__name__}: {error}.") from error
    if not callable(found):
        raise ConfigError(f"`{target}` is not a function. Write it as path/to/file.py:name.")
    function: Callable[..., object] = found
    return function
