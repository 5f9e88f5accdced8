"""The three kinds of plugin, and the destination that the runner writes to."""

import inspect
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import ClassVar, Literal, get_type_hints

from ingest.api.config import Config
from ingest.api.context import Context
from ingest.api.findings import Findings
from ingest.api.run import Receipt, Run
from ingest.api.views import CatalogView, PipelinePast
from ingest.api.work_unit import WorkUnit
from ingest.model import Json

Describe = Callable[[Receipt], Json]
"""Gives the report to store with a run, if it ends so."""
Stage = Literal["glossary", "databases", "replays", "models", "consumers", "annotations"]
"""The kinds of source, in the order in which a project runs them."""


class Plugin:
    """The base of all plugins. Each annotates `config` with its subclass of `Config`."""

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
    """Reads a system and yields work units."""

    lists: ClassVar[bool] = True
    """True if it reports all there is to say of each entity, so that whatever it said earlier and
    no longer says is dropped. False for event-like input, which replaces only what it carries."""
    stage: ClassVar[Stage | None] = None
    """When a project runs it: `glossary`, `databases`, `replays`, `models`, `consumers` or
    `annotations`. By default, one that `lists` is among the databases, and any other a consumer."""

    @abstractmethod
    def read(self, ctx: Context) -> Iterable[WorkUnit]:
        """Yield work units in any order. The runner joins those that share a URN."""

    def identify_system(self) -> str | Path | None:
        """Name the server or the file that this reads, with no secret and without connecting.

        Blank suits input that only describes systems, such as a manifest. With None, the runner
        goes by options with names such as `host`, `url`, `database` and `path`.
        """
        return None

    def check(self, ctx: Context) -> None:
        """Raise if the system cannot be read. `ingest check --connect` calls it."""
        next(iter(self.read(ctx)), None)


class Transformer(Plugin, ABC):
    """Changes or drops each work unit on its way to the sink."""

    @abstractmethod
    def transform(self, unit: WorkUnit, ctx: Context) -> WorkUnit | None:
        """Return the unit, changed in place if you like, or None to leave the entity out."""


class Sink(Plugin, ABC):
    """Writes work units. It gets `begin`, `write`s and `commit`, or after a failure `abort`."""

    @property
    def destination(self) -> str:
        """Where the metadata goes, for people to read."""
        return type(self).__name__

    def begin(self, ctx: Context) -> None:
        """Prepare to write. It comes before the source is read, so that a fault shows early."""

    @abstractmethod
    def write(self, batch: Sequence[WorkUnit]) -> None:
        """Take valid work units. No entity comes twice in a run.

        With `stateful_ingestion.enabled`, those whose `removed` is true come last.
        """

    def commit(self) -> None:
        """Make all that was written visible, and return only when it is safe."""

    def abort(self) -> None:
        """Discard what can be discarded. `begin` may not have finished."""

    def check(self, ctx: Context) -> None:
        """Raise if the destination is unusable, and write nothing. For `check --connect`."""


class Destination(Sink, PipelinePast):
    """Takes a whole run from the runner, and looks after its lock, its state and its removals.

    The catalog and its server are destinations. Any other sink is wrapped in one. It gets `open`,
    `begin`, any number of `write`s and `publish`; after a failure, `record_failure` and `abort`.
    """

    catalog: CatalogView | None = None
    """What the run may read of it, once it is open."""

    @abstractmethod
    def open(self, run: Run, findings: Findings) -> Run:
        """Lock the pipeline, and return the run with the id, writer and target that it gets."""

    @abstractmethod
    def publish(self, describe: Describe, disable_cancellation: Callable[[], None]) -> Receipt:
        """Make the run visible. Call `disable_cancellation` just before committing."""

    @abstractmethod
    def record_failure(self, report: Json) -> None:
        """Store the report of a run that has failed."""

    @property
    def delivered(self) -> int | None:
        """The records that stay although the run has failed, if it cannot take them back."""
        return None
