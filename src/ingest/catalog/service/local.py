"""The service on a catalog's own file or database. Requests become transactions here."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, Self, cast

from msgspec.structs import replace
from sqlalchemy import Connection

from ingest.api.errors import NotFoundError
from ingest.catalog.access import activity, approval, holders, kafka, tokens
from ingest.catalog.access.guard import Guard
from ingest.catalog.curate import (
    delete as deleting,
    incidents as raising,
    models,
    pipelines,
    suggested,
)
from ingest.catalog.curate.copy import copy_catalog
from ingest.catalog.curate.delete import DeletePreview, DeleteRequest
from ingest.catalog.curate.edit import edit
from ingest.catalog.curate.manual_run import RunResult
from ingest.catalog.curate.move import move
from ingest.catalog.curate.prune import Pruned, prune
from ingest.catalog.curate.suggested_moves import suggested_moves
from ingest.catalog.curate.suggestions import decide, refusal_to_decide, suggest
from ingest.catalog.discussion import following, mentions, threads, writing as discussing
from ingest.catalog.feed import messages, readers, selecting
from ingest.catalog.feed.changes import changes_after
from ingest.catalog.index import current
from ingest.catalog.index.graph import Reference
from ingest.catalog.monitor.judge import monitor
from ingest.catalog.monitor.listing import load_findings, with_findings
from ingest.catalog.monitor.readings import Curve
from ingest.catalog.problems.page import Overview
from ingest.catalog.problems.problem import News, Problem
from ingest.catalog.read import (
    assertions,
    asset_health,
    assets,
    blame,
    browse,
    cards,
    column_search,
    columns,
    drawing,
    entities,
    filters,
    health,
    hierarchies,
    impact,
    incidents,
    lineage,
    look_up,
    names,
    people,
    relations,
    renamed_changes,
    renamed_in_run,
    search,
    timeline,
    usage,
)
from ingest.catalog.read.choices import choices, doubt_about
from ingest.catalog.read.curated import curated
from ingest.catalog.read.describe import describe
from ingest.catalog.read.former_names import former_names
from ingest.catalog.read.heading import heading_of
from ingest.catalog.read.impact import Breakage
from ingest.catalog.read.joins import joins_by_partner, joins_of
from ingest.catalog.read.pipeline_states import pipeline_states
from ingest.catalog.read.recent_changes import recent_changes
from ingest.catalog.read.sensitive import sensitive_columns
from ingest.catalog.read.sensitive_labels import sensitive_labels
from ingest.catalog.read.stopped import has_many_runs
from ingest.catalog.read.summary import summarize
from ingest.catalog.read.view import column_labels, datasets_after
from ingest.catalog.replay.diff import EntityChange
from ingest.catalog.service.methods import manages, reads, within, writes, yields
from ingest.catalog.service.transactions import GuardedDatabase, OpenTransaction, rolled_back_if
from ingest.catalog.sql.rows import ReportRequest, Rows
from ingest.catalog.sql.tables import FileFormat
from ingest.catalog.store import known_warnings, listed, runs as history
from ingest.catalog.store.database import AroundCommit, Database
from ingest.catalog.store.location import Location
from ingest.catalog.store.model_store import load_model, types_of
from ingest.catalog.store.opening import open_database
from ingest.catalog.store.runs import RunRecord
from ingest.catalog.store.series import series_names
from ingest.catalog.write import failed_loads, identity, writer_state
from ingest.catalog.write.push import push_all
from ingest.catalog.write.undo import Switch, count_later_runs, holding, switch_run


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
    def transaction(
        self, patience: float | None = None, *, dry_run: bool = False
    ) -> Iterator["LocalCatalog"]:
        """Give a catalog whose changes are stored together, or not at all if the block raises."""
        with rolled_back_if(dry_run, self.database.writing(patience)) as connection:
            yield self._joining(connection, may_write=True)

    def guarded(self, guard: Guard) -> "LocalCatalog":
        """Return a catalog whose every write transaction has to pass the guard to be stored."""
        return LocalCatalog(cast(Database, GuardedDatabase(self.database, guard)))

    def set_patience(self, seconds: float) -> None:
        """Set how long a write queues before it raises `CatalogBusyError`."""
        self.database.patience = seconds

    def require_writable(self) -> None:
        """Raise if the catalog is read-only."""
        self.database.require_writable()

    # Entities
    resolve = reads(names.resolve)
    look_up = reads(look_up.look_up)
    find = reads(names.find)
    find_named = reads(names.find_named)
    find_dataset = reads(entities.find_dataset)
    get = reads(entities.entity_at)
    describe = reads(describe)
    summary = reads(summarize)
    heading = reads(heading_of)
    former_names = reads(former_names)
    joins = reads(joins_of)
    joins_by_partner = reads(joins_by_partner)
    rows = reads(current.by_urn)
    rows_by_id = reads(current.by_id)
    aspects_of = reads(cards.bodies_of)
    cards = reads(cards.cards_of)
    export = yields(entities.export_records)
    curated = reads(curated)
    datasets_after = reads(datasets_after)
    column_labels = reads(column_labels)

    # Time series
    series_names = reads(series_names)
    series = yields(entities.series_between)
    series_page = reads(entities.series_page)
    series_pages = reads(entities.series_pages)
    recent_values = reads(usage.recent_values)
    newest_profile = reads(usage.newest_profile)
    usage = reads(usage.usage_of_asset)
    troubled_first = reads(assertions.troubled_first)
    load_tests = reads(assertions.load_tests)

    # Finding
    autocomplete = reads(search.autocomplete)
    label_suggestions = reads(search.label_suggestions)
    matching_text = reads(search.matching_text)
    search = reads(search.search)
    asset_columns = reads(columns.asset_columns)
    columns = reads(column_search.find_columns)
    ids_matching = reads(filters.ids_matching)
    browse = reads(browse.browse)
    glossary = reads(hierarchies.glossary)

    # References and lineage
    related = reads(relations.related_to)
    related_to_each = reads(relations.related)
    members = reads(assets.members_of)
    ancestors = reads(relations.ancestors_of)
    children = reads(relations.children_of)
    tests = reads(relations.tests_of)
    tasks = reads(hierarchies.tasks_of)
    has_lineage = reads(relations.has_lineage)
    neighbours = reads(lineage.neighbours)
    traced_columns = reads(lineage.traced_columns)
    drawing = reads(drawing.draw)
    lineage = reads(lineage.lineage)
    impact = reads(impact.impact_of)

    # History and upkeep
    recent_versions = reads(timeline.recent_versions)
    timeline = reads(timeline.timeline)
    hidden_items = reads(blame.hidden_items)
    blame = reads(blame.blame)
    runs = manages(history.list_runs)
    switch = manages(switch_run)
    count_later_runs = manages(count_later_runs)
    count_runs = manages(history.count_listed)
    count_changed = reads(renamed_in_run.count_changes_in_run)
    changes_of = yields(entities.changes_of)
    pipelines = reads(pipelines.list_pipelines)
    pipeline_states = manages(pipeline_states)
    has_many_runs = reads(has_many_runs)
    recent_changes = reads(recent_changes)
    suggested_moves = reads(suggested_moves)
    sensitive_labels = reads(sensitive_labels)
    sensitive_columns = reads(sensitive_columns)
    mark = reads(history.mark)
    doctor = reads(health.diagnose)
    census = reads(health.census)
    highlights = reads(health.highlights)
    analytics = reads(health.analytics)
    count_activity = writes(activity.add_counts)

    # Notifications
    is_selected = reads(selecting.is_selected)
    preview_messages = reads(messages.preview_messages)
    queue_messages = writes(messages.queue_messages)
    waiting_messages = reads(messages.waiting_messages)
    announced_problems = reads(messages.announced_problems)
    claim_messages = writes(messages.claim_messages)
    record_attempt = writes(messages.record_attempt)

    # Monitors and the feed
    monitor = manages(monitor)
    with_findings = reads(with_findings)
    load_findings = reads(load_findings)
    changes = reads(changes_after)
    reader_cursor = reads(readers.reader_cursor)
    advance_reader = writes(readers.advance_reader)
    forget_reader = writes(readers.forget_reader)
    readers = reads(readers.list_readers)

    # People's changes
    edit = writes(edit)
    choices = reads(choices)
    doubt_about = reads(doubt_about)
    suggest = writes(suggest)
    decide = writes(decide)
    suggestion = reads(suggested.load_suggestion)
    suggestions = reads(suggested.list_suggestions)
    suggestions_to_decide = reads(suggested.waiting_for)
    refusal_to_decide = reads(refusal_to_decide)
    preview_delete = reads(deleting.preview_delete)
    model = reads(load_model)
    types = reads(types_of)
    add_to_model = writes(models.add_to_model)
    remove_from_model = writes(models.remove_from_model)
    incidents_in_state = reads(incidents.in_state)
    incidents_on = reads(incidents.raised_on)
    active_incidents = reads(incidents.active_at)
    load_incidents = reads(incidents.load_incidents)
    health = reads(asset_health.health_of)
    health_states = reads(asset_health.states_of)
    raise_incident = writes(raising.raise_incident)
    set_incident = writes(raising.set_incident)

    # Discussion
    owns = reads(people.owns)
    thread = reads(threads.load_thread)
    count_threads = reads(threads.count_threads)
    threads_waiting_for = reads(threads.waiting_for)
    threads = reads(threads.list_threads)
    start_thread = writes(discussing.start_thread)
    reply = writes(discussing.reply)
    resolve_thread = writes(discussing.resolve_thread)
    change_comment = writes(discussing.change_comment)
    delete_comment = writes(discussing.delete_comment)
    mentionable = reads(mentions.mentionable)
    follow = writes(following.follow)
    followed = reads(following.followed)
    is_following = reads(following.is_following)

    # For writers elsewhere: pushes, runs through a server, and Kafka
    push = writes(push_all)
    writer_states = reads(writer_state.writer_states)
    listed_after = reads(listed.listed_after)
    known_writers = reads(identity.known_writers)
    load_warnings = reads(known_warnings.load_warnings)
    save_warnings = writes(known_warnings.save_warnings)
    add_failed_load = writes(failed_loads.add_failed_load)
    positions = reads(kafka.load_positions)
    save_positions = writes(kafka.save_positions)
    avro_schema = reads(kafka.load_schema)
    register_avro_schema = writes(kafka.register_schema)

    # Access. Every request is checked, so the checks are single statements with no transaction.
    has_tokens = within("glancing", tokens.has_tokens)
    token_holder = within("glancing", tokens.token_holder)
    signed_in = within("glancing", tokens.signed_in)
    list_tokens = reads(tokens.list_tokens)
    create_token = writes(tokens.create_token)
    set_token = writes(tokens.set_token)
    revoke_token = writes(tokens.revoke_token)
    begin_session = writes(tokens.begin_session)
    end_session = writes(tokens.end_session)
    usual_spelling = reads(tokens.usual_spelling)
    holdings = reads(holders.list_holdings)
    check_pipeline = reads(holders.basis_for)
    give_pipeline = writes(holders.give_pipeline)
    take_pipeline = writes(holders.take_pipeline)
    approval_labels = reads(approval.labels_named)
    requires_approval = reads(approval.requires_approval)

    def status(self, since: int | None) -> list[Problem]:
        """List what is wrong. Few commands ask, so the code for it is loaded only now."""
        from ingest.catalog.problems.status import status

        return status(self.database, since)

    def curves(self, urns: Sequence[str], columns: Sequence[str] = ()) -> dict[str, list[Curve]]:
        """Return these tables' series, with what the monitor expected of each value."""
        from ingest.catalog.monitor.curves import curves_of

        with self.database.reading() as connection:
            return curves_of(connection, urns, history.now(), columns)

    def overview(self, person: str | None, **which: Any) -> Overview | None:
        """Return a page of what is wrong, as `problems.overview.overview` does."""
        from ingest.catalog.problems.overview import overview

        return overview(self.database, person, **which)

    def sql(self, query: str, limit: int) -> Rows:
        """Run a read-only query over the flat tables."""
        from ingest.catalog.sql.query import run_query

        return run_query(self.database, query, limit)

    def save_tables(self, folder: Path, format: FileFormat) -> None:
        """Write the flat tables into a folder, as a file for each."""
        from ingest.catalog.sql.export import save_tables

        save_tables(self.database, folder, format)

    def report(self, request: ReportRequest) -> Rows:
        """Run one of the reports."""
        from ingest.catalog.sql.reports.running import run_report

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
            holders.follow_rename(connection, old, new)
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
