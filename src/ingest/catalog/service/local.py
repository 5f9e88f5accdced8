"""The service on a catalog's own file or database. Requests become transactions here."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, cast

from msgspec.structs import replace
from sqlalchemy import Connection

from ingest.api.errors import NotFoundError
from ingest.catalog.access import activity, kafka, tokens
from ingest.catalog.curate import delete as deleting, incidents as raising, models, pipelines
from ingest.catalog.curate.copy import copy_catalog
from ingest.catalog.curate.delete import DeletePreview, DeleteRequest
from ingest.catalog.curate.edit import edit
from ingest.catalog.curate.manual_run import RunResult
from ingest.catalog.curate.move import move
from ingest.catalog.curate.prune import Pruned, prune
from ingest.catalog.feed import messages, readers, selecting
from ingest.catalog.feed.changes import changes_after
from ingest.catalog.index import current
from ingest.catalog.index.graph import Reference
from ingest.catalog.monitor.judge import monitor
from ingest.catalog.problems.problem import News, Problem
from ingest.catalog.read import (
    asset_health,
    assets,
    blame,
    browse,
    cards,
    column_search,
    columns,
    entities,
    filters,
    health,
    hierarchies,
    impact,
    incidents,
    lineage,
    look_up,
    names,
    relations,
    renamed_changes,
    renamed_in_run,
    search,
    timeline,
)
from ingest.catalog.read.curated import curated
from ingest.catalog.read.describe import describe
from ingest.catalog.read.impact import Breakage
from ingest.catalog.read.joins import joins_of
from ingest.catalog.read.view import column_labels, datasets_after
from ingest.catalog.replay.diff import EntityChange
from ingest.catalog.service.transactions import OpenTransaction, rolled_back_if
from ingest.catalog.sql.rows import ReportRequest, Rows
from ingest.catalog.store import known_warnings, listed, runs as history
from ingest.catalog.store.database import AroundCommit, Database
from ingest.catalog.store.location import Location
from ingest.catalog.store.model_store import load_model, types_of
from ingest.catalog.store.opening import open_database
from ingest.catalog.store.runs import RunRecord
from ingest.catalog.store.series import series_names
from ingest.catalog.write import failed_loads, identity, writer_state
from ingest.catalog.write.push import push_all
from ingest.catalog.write.undo import Switch, holding, switch_run

_P = ParamSpec("_P")
_R = TypeVar("_R")
_Function = Callable[Concatenate[Connection, _P], _R]
_Method = Callable[Concatenate["LocalCatalog", _P], _R]


def _within(transaction: str, function: _Function[_P, _R]) -> _Method[_P, _R]:
    def method(self: "LocalCatalog", /, *args: _P.args, **kwargs: _P.kwargs) -> _R:
        with getattr(self.database, transaction)() as connection:
            return function(connection, *args, **kwargs)

    return method


def _reads(function: _Function[_P, _R]) -> _Method[_P, _R]:
    """Make a method of a function that takes a connection, and give it a read transaction."""
    return _within("reading", function)


def _writes(function: _Function[_P, _R]) -> _Method[_P, _R]:
    """Make a method of a function that takes a connection, and give it a write transaction."""
    return _within("writing", function)


def _manages(function: Callable[Concatenate[Database, _P], _R]) -> _Method[_P, _R]:
    """Make a method of a function that takes the database, and opens its own transactions."""
    return lambda self, /, *args, **kwargs: function(self.database, *args, **kwargs)


def _yields(function: _Function[_P, Iterator[_R]]) -> _Method[_P, Generator[_R, None, None]]:
    """Like `_reads`, with a transaction that lasts until the last item has been taken."""

    def method(
        self: "LocalCatalog", /, *args: _P.args, **kwargs: _P.kwargs
    ) -> Generator[_R, None, None]:
        with self.database.reading() as connection:
            yield from function(connection, *args, **kwargs)

    return method


class LocalCatalog:
    """Implements `Catalog` on a database, and adds what needs direct access to one.

    Each call is one transaction, unless it is made on a `snapshot` or a `transaction`. A method
    that is made from a function is documented there. One that is named like a module hides it in
    the class body, and so comes after the others from that module.
    """

    def __init__(self, database: Database) -> None:
        self.database, self.location = database, database.location
        self.is_empty, self.is_read_only = database.is_empty, database.is_read_only

    @classmethod
    def open(
        cls, location: Location, around_commit: AroundCommit = nullcontext, **how: bool
    ) -> Self:
        """Open a catalog. `how` is `create` and `upgrade`, as for `open_database`."""
        database = open_database(location, **how)
        database.around_commit = around_commit
        return cls(database)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connections to the database."""
        self.database.close()

    @contextmanager
    def snapshot(self) -> Iterator["LocalCatalog"]:
        """Give a catalog whose reads all see one state. It waits for no writer."""
        with self.database.reading() as connection:
            yield self._joining(connection, may_write=False)

    @contextmanager
    def transaction(self, patience: float | None = None) -> Iterator["LocalCatalog"]:
        """Give a catalog whose changes are stored together, or not at all if the block raises."""
        with self.database.writing(patience) as connection:
            yield self._joining(connection, may_write=True)

    def set_patience(self, seconds: float) -> None:
        """Set how long a write queues before it raises `CatalogBusyError`."""
        self.database.patience = seconds

    def require_writable(self) -> None:
        """Raise if the catalog is read-only."""
        self.database.require_writable()

    # Entities
    resolve = _reads(names.resolve)
    look_up = _reads(look_up.look_up)
    find = _reads(names.find)
    find_named = _reads(names.find_named)
    find_dataset = _reads(entities.find_dataset)
    get = _reads(entities.entity_at)
    describe = _reads(describe)
    joins = _reads(joins_of)
    rows = _reads(current.by_urn)
    rows_by_id = _reads(current.by_id)
    aspects_of = _reads(cards.bodies_of)
    cards = _reads(cards.cards_of)
    export = _yields(entities.export_records)
    curated = _reads(curated)
    datasets_after = _reads(datasets_after)
    column_labels = _reads(column_labels)

    # Time series
    series_names = _reads(series_names)
    series = _yields(entities.series_between)
    series_page = _reads(entities.series_page)
    series_pages = _reads(entities.series_pages)

    # Finding
    autocomplete = _reads(search.autocomplete)
    label_suggestions = _reads(search.label_suggestions)
    matching_text = _reads(search.matching_text)
    search = _reads(search.search)
    asset_columns = _reads(columns.asset_columns)
    columns = _reads(column_search.find_columns)
    ids_matching = _reads(filters.ids_matching)
    browse = _reads(browse.browse)
    glossary = _reads(hierarchies.glossary)

    # References and lineage
    related = _reads(relations.related_to)
    related_to_each = _reads(relations.related)
    members = _reads(assets.members_of)
    ancestors = _reads(relations.ancestors_of)
    children = _reads(relations.children_of)
    tests = _reads(relations.tests_of)
    tasks = _reads(hierarchies.tasks_of)
    has_lineage = _reads(relations.has_lineage)
    neighbours = _reads(lineage.neighbours)
    traced_columns = _reads(lineage.traced_columns)
    drawing = _reads(lineage.draw)
    lineage = _reads(lineage.lineage)
    impact = _reads(impact.impact_of)

    # History and upkeep
    timeline = _reads(timeline.timeline)
    hidden_items = _reads(blame.hidden_items)
    blame = _reads(blame.blame)
    runs = _manages(history.list_runs)
    switch = _manages(switch_run)
    count_runs = _manages(history.count_listed)
    count_changed = _reads(renamed_in_run.count_changes_in_run)
    changes_of = _yields(entities.changes_of)
    pipelines = _reads(pipelines.list_pipelines)
    doctor = _reads(health.diagnose)
    census = _reads(health.census)
    highlights = _reads(health.highlights)
    analytics = _reads(health.analytics)
    count_activity = _writes(activity.add_counts)

    # Notifications
    is_selected = _reads(selecting.is_selected)
    preview_messages = _reads(messages.preview_messages)
    queue_messages = _writes(messages.queue_messages)
    waiting_messages = _reads(messages.waiting_messages)
    announced_problems = _reads(messages.announced_problems)
    claim_messages = _writes(messages.claim_messages)
    record_attempt = _writes(messages.record_attempt)

    # Monitors and the feed
    monitor = _manages(monitor)
    changes = _reads(changes_after)
    reader_cursor = _reads(readers.reader_cursor)
    advance_reader = _writes(readers.advance_reader)
    forget_reader = _writes(readers.forget_reader)
    readers = _reads(readers.list_readers)

    # People's changes
    edit = _writes(edit)
    preview_delete = _reads(deleting.preview_delete)
    model = _reads(load_model)
    types = _reads(types_of)
    add_to_model = _writes(models.add_to_model)
    remove_from_model = _writes(models.remove_from_model)
    incidents_in_state = _reads(incidents.in_state)
    incidents_on = _reads(incidents.raised_on)
    active_incidents = _reads(incidents.active_at)
    load_incidents = _reads(incidents.load_incidents)
    health = _reads(asset_health.health_of)
    health_states = _reads(asset_health.states_of)
    raise_incident = _writes(raising.raise_incident)
    set_incident = _writes(raising.set_incident)

    # For writers elsewhere: pushes, runs through a server, and Kafka
    push = _writes(push_all)
    writer_states = _reads(writer_state.writer_states)
    listed_after = _reads(listed.listed_after)
    known_writers = _reads(identity.known_writers)
    load_warnings = _reads(known_warnings.load_warnings)
    save_warnings = _writes(known_warnings.save_warnings)
    add_failed_load = _writes(failed_loads.add_failed_load)
    positions = _reads(kafka.load_positions)
    save_positions = _writes(kafka.save_positions)
    avro_schema = _reads(kafka.load_schema)
    register_avro_schema = _writes(kafka.register_schema)

    # Access. Every request is checked, so the checks are single statements with no transaction.
    has_tokens = _within("glancing", tokens.has_tokens)
    token_holder = _within("glancing", tokens.token_holder)
    signed_in = _within("glancing", tokens.signed_in)
    list_tokens = _reads(tokens.list_tokens)
    create_token = _writes(tokens.create_token)
    revoke_token = _writes(tokens.revoke_token)
    begin_session = _writes(tokens.begin_session)
    end_session = _writes(tokens.end_session)

    def status(self, since: int | None) -> list[Problem]:
        """List what is wrong. Few commands ask, so the code for it is loaded only now."""
        from ingest.catalog.problems.status import status

        return status(self.database, since)

    def sql(self, query: str, limit: int) -> Rows:
        """Run a read-only query over the flat tables."""
        from ingest.catalog.sql.query import run_query

        return run_query(self.database, query, limit)

    def report(self, request: ReportRequest) -> Rows:
        """Run one of the reports."""
        from ingest.catalog.sql.reports import run_report

        return run_report(self.database, request)

    def news(self, after: str | None) -> News:
        """Return the problems that began or ended after a cursor."""
        from ingest.catalog.problems.news import news_after

        with self.database.reading() as connection:
            return news_after(connection, after)

    def find_run(self, run_id: str) -> RunRecord:
        """Return a run's record, even if its changes have been pruned."""
        with self.database.reading() as connection:
            return history.find_run(self.database, connection, run_id)

    def run(
        self, run_id: str, offset: int = 0, limit: int | None = None
    ) -> tuple[RunRecord, list[EntityChange]]:
        """Return a run, and a page of what it changed."""
        with self.database.reading() as connection:
            record = history.find_run(self.database, connection, run_id)
            if record.seq is None:
                return record, []
            if record.seq <= history.baseline_of(connection).seq:
                raise NotFoundError(f"The report and the changes of run {run_id} have been pruned.")
            return record, [*renamed_in_run.changes_in_run(connection, run_id, offset, limit)]

    def preview_switch(
        self, run_id: str, *, detailed: int, offset: int = 0, **how: Any
    ) -> tuple[Switch, list[Breakage]]:
        """Return what `switch` would do, and what its changes from `offset` to `detailed` break."""
        with self.snapshot() as state, state.database.reading() as connection:
            result = state.switch(run_id, dry_run=True, detailed=detailed, **how)
            shown = result.changes[offset:detailed]
            return result, renamed_changes.breakages_with_renames(connection, shown)

    def delete(self, person: str, request: DeleteRequest, shown: DeletePreview) -> RunResult:
        """Delete what the preview showed."""
        with self.database.writing() as connection:
            return deleting.delete(connection, person, request, shown.urns)

    def move(
        self,
        person: str,
        old: str,
        new: str | None,
        columns: Sequence[tuple[str, str]] = (),
        *,
        dry_run: bool = False,
    ) -> RunResult:
        """Confirm the rename of an entity, or of its columns, so that their curation follows."""
        with rolled_back_if(dry_run, self.database.writing()) as connection:
            done = move(connection, person, old, new, columns)
        return replace(done, run_id=None) if dry_run else done

    def unlink(self, person: str, urn: str, *, dry_run: bool) -> list[Reference]:
        """Remove the references that other entities make to this one, and return them."""
        with self.database.reading() if dry_run else self.database.writing() as connection:
            urn = names.resolve(connection, urn, follow=False)
            return deleting.unlink(connection, person, urn, dry_run=dry_run)

    def prune(
        self,
        person: str,
        history: int | None = None,
        series: int | None = None,
        *,
        dry_run: bool = False,
    ) -> Pruned:
        """Erase what was hard-deleted, and the history and time series before these times."""
        with rolled_back_if(dry_run, self.database.writing()) as connection:
            result = prune(connection, person, history, series)
        if dry_run:
            result.run_id = None
        else:
            self.database.vacuum()
        return result

    def rename_pipeline(
        self, person: str, old: str, new: str, *, dry_run: bool = False
    ) -> RunResult:
        """Hand all that a pipeline has said to another name."""
        with self._holding([old, new], dry_run) as connection:
            done = pipelines.rename_pipeline(connection, person, old, new)
        return replace(done, run_id=None) if dry_run else done

    def retire_pipeline(
        self, person: str, name: str, system: str | None = None, *, dry_run: bool = False
    ) -> RunResult:
        """Withdraw all that a pipeline has said, or what it listed from one system."""
        with self._holding([name], dry_run) as connection:
            done = pipelines.retire_pipeline(connection, person, name, system)
        return replace(done, run_id=None) if dry_run else done

    def copy_to(self, target: Location) -> dict[str, int]:
        """Copy the catalog into an empty one, and return the numbers of entities and of runs."""
        return copy_catalog(self.database, target, self.database.around_commit)

    def _holding(self, writers: list[str], dry_run: bool) -> AbstractContextManager[Connection]:
        for name in writers:
            history.check_name(name, "A pipeline's name")
        return rolled_back_if(dry_run, holding(self.database, {*writers}))

    def _joining(self, connection: Connection, *, may_write: bool) -> "LocalCatalog":
        joined = OpenTransaction(self.database, connection, may_write=may_write)
        return LocalCatalog(cast(Database, joined))
