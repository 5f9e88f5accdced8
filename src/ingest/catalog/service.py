"""All that the command line and the server ask of a catalog. Each call is one transaction."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, Self

from msgspec.structs import replace
from sqlalchemy import Connection

from ingest.api.errors import NotFoundError
from ingest.catalog.curate import delete as deleting, edit as editing, models, pipelines
from ingest.catalog.curate.acts import Done
from ingest.catalog.curate.prune import Pruned, prune
from ingest.catalog.index.graph import Reference
from ingest.catalog.read import (
    blame,
    browse,
    doctor,
    entities as reads,
    impact,
    lineage,
    relations,
    search,
    timeline,
)
from ingest.catalog.read.cards import Card
from ingest.catalog.read.filters import Filters
from ingest.catalog.read.names import find, resolve
from ingest.catalog.replay.diff import EntityChange
from ingest.catalog.store import runs
from ingest.catalog.store.database import Database
from ingest.catalog.store.location import Location
from ingest.catalog.store.model_store import load_model
from ingest.catalog.store.runs import RunRecord
from ingest.catalog.write.push import Push, Pushed, push_all
from ingest.catalog.write.undo import Switch, holding, switch_run
from ingest.model import Json
from ingest.model.declared import Model
from ingest.model.registry import Direction


class _Rehearsed(Exception):
    pass


@contextmanager
def _rehearsing(
    transaction: AbstractContextManager[Connection], dry_run: bool
) -> Iterator[Connection]:
    """For a dry run that does all the work and then takes it back, and so queues like a writer."""
    with suppress(_Rehearsed), transaction as connection:
        yield connection
        if dry_run:
            raise _Rehearsed


class Catalog:
    """A `name` is a URN, or a plain name that matches one entity. Times are in milliseconds."""

    def __init__(self, database: Database) -> None:
        self.database = database

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    @property
    def location(self) -> Location | str:
        return self.database.location

    def resolve(self, name: str) -> str:
        with self.database.reading() as connection:
            return resolve(connection, name)

    def get(self, name: str, as_of: int | None = None) -> tuple[str, Json, Json]:
        """The URN, the aspects, and the newest value of each time series."""
        with self.database.reading() as connection:
            urn = resolve(connection, name)
            seq = None if as_of is None else runs.seq_at(connection, as_of)
            aspects, series = reads.get_entity(connection, urn, seq)
        if not aspects and not series:
            then = "" if as_of is None else f"was not in the catalog at {runs.iso_time(as_of)}"
            raise NotFoundError(f"{urn} {then or 'is not in the catalog'}.")
        return urn, aspects, series

    def series(
        self,
        name: str,
        aspect: str,
        start: int | None = None,
        end: int | None = None,
        offset: int = 0,
        limit: int = 100,
    ) -> tuple[int, list[Json]]:
        """How many values there are, and a page of them, newest first."""
        with self.database.reading() as connection:
            values = reads.series_values(connection, resolve(connection, name), aspect, start, end)
            return len(values), [*reads.series_bodies(connection, values[offset : offset + limit])]

    def search(self, text: str = "", filters: Filters | None = None, **how: Any) -> search.Results:
        with self.database.reading() as connection:
            return search.search(connection, text, filters, **how)

    def autocomplete(
        self, text: str, filters: Filters | None = None, limit: int = 10
    ) -> list[Card]:
        with self.database.reading() as connection:
            return search.autocomplete(connection, text, filters, limit=limit)

    def browse(self, path: str = "", offset: int = 0, limit: int = 100) -> browse.Listing:
        with self.database.reading() as connection:
            return browse.browse(connection, path, offset=offset, limit=limit)

    def lineage(
        self,
        name: str,
        column: str | None = None,
        directions: Iterable[Direction] = ("upstream", "downstream"),
        depth: int | None = None,
        limit: int = lineage.DEFAULT_LIMIT,
    ) -> lineage.Graph:
        with self.database.reading() as connection:
            return lineage.lineage_of(
                connection, name, column, directions=directions, depth=depth, limit=limit
            )

    def related(
        self,
        name: str,
        incoming: bool,
        names: Collection[str] = (),
        offset: int = 0,
        limit: int = 100,
    ) -> relations.Relations:
        with self.database.reading() as connection:
            row = find(connection, name, referred=True)
            return relations.related(connection, [row.id], incoming, names, offset, limit)[row.id]

    def timeline(
        self,
        name: str,
        categories: Collection[str] = (),
        start: int | None = None,
        end: int | None = None,
    ) -> list[timeline.Version]:
        with self.database.reading() as connection:
            return timeline.timeline(connection, resolve(connection, name), categories, start, end)

    def blame(self, name: str) -> list[blame.Blamed]:
        with self.database.reading() as connection:
            return blame.blame(connection, find(connection, name).urn)

    def doctor(self) -> doctor.Diagnosis:
        with self.database.reading() as connection:
            return doctor.diagnose(connection)

    def runs(self, **which: Any) -> list[RunRecord]:
        return runs.list_runs(self.database, **which)

    def count_runs(self, **which: Any) -> int:
        with self.database.reading() as connection:
            return runs.count_runs(connection, **which)

    def run(
        self, run_id: str, offset: int = 0, limit: int | None = None
    ) -> tuple[RunRecord, list[EntityChange]]:
        with self.database.reading() as connection:
            record = runs.find_run(self.database, connection, run_id)
            if record.seq is None:
                return record, []
            if record.seq <= runs.baseline_of(connection).seq:
                raise NotFoundError(f"The report and the changes of run {run_id} have been pruned.")
            return record, [*reads.changes_of(connection, run_id, offset, limit)]

    def count_changed(self, run_id: str) -> int:
        with self.database.reading() as connection:
            return reads.count_changed(connection, run_id)

    def push(self, pushes: Sequence[Push]) -> list[Pushed]:
        """All or none."""
        with self.database.writing() as connection:
            return push_all(connection, pushes)

    def switch(self, run_id: str, **how: Any) -> Switch:
        """Roll back or restore."""
        return switch_run(self.database, run_id, **how)

    def breakages(
        self, changes: Sequence[EntityChange], gone: Iterable[str] = ()
    ) -> list[impact.Breakage]:
        """Of changes that have not been made."""
        with self.database.reading() as connection:
            return impact.breakages(connection, changes, gone)

    def edit(
        self,
        person: str,
        name: str,
        wishes: Sequence[editing.EditRequest],
        column: str | None = None,
    ) -> Done:
        with self.database.writing() as connection:
            return editing.edit(connection, person, name, wishes, column)

    def preview_delete(self, request: deleting.DeleteRequest) -> deleting.DeletePreview:
        with self.database.reading() as connection:
            return deleting.preview_delete(connection, request)

    def delete(
        self, person: str, request: deleting.DeleteRequest, shown: deleting.DeletePreview
    ) -> Done:
        with self.database.writing() as connection:
            return deleting.delete(connection, person, request, shown.urns)

    def unlink(self, person: str, urn: str, *, dry_run: bool) -> list[Reference]:
        with self.database.reading() if dry_run else self.database.writing() as connection:
            return deleting.unlink(connection, person, resolve(connection, urn), dry_run=dry_run)

    def prune(
        self,
        person: str,
        history: int | None = None,
        series: int | None = None,
        *,
        dry_run: bool = False,
    ) -> Pruned:
        with _rehearsing(self.database.writing(), dry_run) as connection:
            result = prune(connection, person, history, series)
        if dry_run:
            result.run_id = None
        else:
            self.database.vacuum()
        return result

    def pipelines(self) -> list[pipelines.Pipeline]:
        with self.database.reading() as connection:
            return pipelines.list_pipelines(connection)

    def rename_pipeline(self, person: str, old: str, new: str, *, dry_run: bool = False) -> Done:
        for name in (old, new):
            runs.check_name(name, "A pipeline's name")
        with _rehearsing(holding(self.database, {old, new}), dry_run) as connection:
            done = pipelines.rename_pipeline(connection, person, old, new)
        return replace(done, run_id=None) if dry_run else done

    def retire_pipeline(
        self, person: str, name: str, system: str | None = None, *, dry_run: bool = False
    ) -> Done:
        runs.check_name(name, "A pipeline's name")
        with _rehearsing(holding(self.database, [name]), dry_run) as connection:
            done = pipelines.retire_pipeline(connection, person, name, system)
        return replace(done, run_id=None) if dry_run else done

    def model(self) -> Model:
        with self.database.reading() as connection:
            return load_model(connection)

    def add_to_model(self, person: str, path: str) -> Done:
        with self.database.writing() as connection:
            return models.add_to_model(connection, person, path)

    def remove_from_model(self, person: str, name: str) -> Done:
        with self.database.writing() as connection:
            return models.remove_from_model(connection, person, name)
