"""Finds which of a run's warnings the pipeline's previous run did not have."""

import hashlib
import re
from contextlib import suppress
from typing import TYPE_CHECKING, cast

from ingest.api.errors import IngestError
from ingest.api.plugins import Sink
from ingest.pipeline.destinations import Delivery
from ingest.pipeline.recipe import Recipe
from ingest.pipeline.records import CatalogRecords, KnownWarnings, ServerRecords, WarningFiles
from ingest.pipeline.report import Report

if TYPE_CHECKING:
    from ingest.datahub.config import ServerConfig

_CLOCK = r"\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d:?\d\d)?"
# What differs from night to night in one and the same warning. None may be part of a name.
_PASSING = re.compile(
    rf"""(?xi) (?<![\w.]) (?:
        [\w-]{{1,100}} - \d{{4}}_\d\d_\d\d - \d\d_\d\d_\d\d (?:-[a-z0-9]{{6}})?  # a run id
      | [0-9a-f]{{8}} (?:-[0-9a-f]{{4}}){{3}} - [0-9a-f]{{12}}                   # a UUID
      | (?:[a-z]+__)? \d{{4}} [-/] \d\d [-/] \d\d (?:[T ]{_CLOCK})?
      | (?:mon|tue|wed|thu|fri|sat|sun), \s \d\d \s [a-z]{{3}} \s \d{{4}}
      | \d{{8}} T \d{{6}} Z?
      | {_CLOCK}
      | 1\d{{9}} (?:\d{{3}} | \.\d+)?                                            # since 1970
      | \d+ (?:\.\d+)? \s? (?:ms|s|seconds?|minutes?|hours?|days?)
    ) (?!\w)"""
)


class NewWarnings:
    """Compares a run's warnings with those of the pipeline's previous run.

    `found` has the new examples of each message. A message without any has an empty list.
    """

    def __init__(self, recipe: Recipe, sink: Sink, report: Report, catalog: str | None) -> None:
        """`sink` is the one that the run came to use."""
        self._store, self._pipeline = _store_for(recipe, sink, catalog), str(report.pipeline)
        self._known: set[str] = set()
        # If they cannot be read, a warning is better repeated than hidden.
        with suppress(IngestError, OSError):
            self._known = self._store.load_warnings(self._pipeline)
        self._digests: set[str] = set()
        self.found: dict[str, list[str]] = {}
        for message, example in report.warnings.distinct():
            self._digests.add(digest := _digest(message, example, report.run_id))
            if digest not in self._known:
                examples = self.found.setdefault(message, [])
                examples += [example] if example else []

    def remember(self) -> None:
        """Make this run the one that the next is compared with. Call after printing."""
        if self._digests != self._known:
            self._store.save_warnings(self._pipeline, self._digests)


def _digest(message: str, example: str, run_id: str | None) -> str:
    text = f"{message}\n{example}"
    if run_id and run_id in text:
        text = re.sub(rf"(?<![\w.]){re.escape(run_id)}(?!\w)", "*", text)
    lasting = _PASSING.sub("*", text).encode(errors="replace")
    return hashlib.blake2b(lasting, digest_size=8).hexdigest()


def _store_for(recipe: Recipe, sink: Sink, catalog: str | None) -> KnownWarnings:
    if isinstance(sink, Delivery):
        # Not an output file's name, which may well change from run to run.
        server = recipe.server.server if recipe.server else None
        scope = f"{recipe.sink.type} {server} {None if recipe.named else recipe.path}"
        return WarningFiles(catalog, scope)
    from ingest.sinks.catalog import CatalogSink

    if isinstance(sink, CatalogSink):
        return CatalogRecords(sink.location)
    return ServerRecords(cast("ServerConfig", sink.config))
