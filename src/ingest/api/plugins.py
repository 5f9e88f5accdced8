"""The three kinds of plugin."""

import inspect
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar, get_type_hints

from ingest.api.config import Config
from ingest.api.context import Context
from ingest.api.run import Outcome, Run
from ingest.api.systems import system_in_options
from ingest.api.work_unit import WorkUnit
from ingest.model import Json


class Plugin:
    """A plugin names its options by annotating `config` with a subclass of `Config`."""

    config: Config

    def __init__(self, config: Config) -> None:
        self.config = config


def config_class(plugin: type[Plugin]) -> type[Config]:
    # Just this annotation, since others may name what is imported only for type checking.
    owner = next(c for c in plugin.__mro__ if "config" in inspect.get_annotations(c))
    alone = {"__annotations__": {"config": inspect.get_annotations(owner)["config"]}}
    scope = vars(sys.modules[owner.__module__]) if owner.__module__ in sys.modules else {}
    declared = get_type_hints(type("Alone", (), alone), scope, dict(vars(owner)))["config"]
    if not (isinstance(declared, type) and issubclass(declared, Config)):
        raise TypeError(f"{plugin.__name__}.config should be annotated with a Config subclass")
    return declared


class Source(Plugin, ABC):
    lists: ClassVar[bool] = True
    """True if it reports all there is to say of each entity, so that whatever it said earlier and
    no longer says is dropped. False for event-like input, which replaces only what it carries."""

    @abstractmethod
    def read(self, ctx: Context) -> Iterable[WorkUnit]:
        """Yield work units in any order. The runner joins those that share a URN."""

    def identify_system(self) -> str | Path:
        """Name the server or the file that this reads, with no secret and without connecting.

        Blank suits input that only describes systems, such as a manifest. The default goes by
        options with names such as `host`, `url`, `database` and `path`.
        """
        return system_in_options(self.config, files=self.lists)

    def check(self, ctx: Context) -> None:
        """For `ingest check --connect`: raise if the system cannot be read."""
        next(iter(self.read(ctx)), None)


class Transformer(Plugin, ABC):
    @abstractmethod
    def transform(self, unit: WorkUnit, ctx: Context) -> WorkUnit | None:
        """Return the unit, changed in place if you like, or None to leave the entity out."""


class Sink(Plugin, ABC):
    """Gets `begin`, any number of `write`s, and `commit`. After any failure it gets `abort`."""

    @property
    def destination(self) -> str:
        """Where the metadata goes, for people to read."""
        return type(self).__name__

    def begin(self, ctx: Context) -> None:
        """Called before the source is read, so that a bad destination fails early."""

    @abstractmethod
    def write(self, batch: Sequence[WorkUnit]) -> None:
        """Take valid work units. No entity comes twice in a run."""

    def commit(self) -> None:
        """Make all that was written visible, and return only when it is safe."""

    def abort(self) -> None:
        """Discard what can be discarded. `begin` may not have finished."""

    def check(self, ctx: Context) -> None:
        """For `ingest check --connect`: raise if the destination is unusable. Write nothing."""


class TrackingSink(Sink):
    """A sink that records runs, and so holds their lock and their state. Not public."""

    planned: list[Any] | None = None
    """Make it a list, and it gets the run's changes with their events."""

    @abstractmethod
    def track(self, run: Run, describe: Callable[[Outcome], Json]) -> None:
        """Called before `begin`. `describe` gives the report to store with the run."""

    @abstractmethod
    def record_failure(self, report: Json) -> None:
        """Called before `abort`."""
