"""The service on a catalog's own file or database. Requests become transactions here."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any, Self, cast

from msgspec.structs import replace
from sqlalchemy import Connection

from ingest.api.errors import NotFoundError
from ingest.catalog import (
    access,
    curate,
    discussion,
    feed,
    index,
    monitor,
    problems,
    read,
    sql,
    store,
    write,
)
from ingest.catalog.service.methods import manages, reads, within, writes, yields
from ingest.catalog.service.transactions import GuardedDatabase, OpenTransaction, rolled_back_if
from ingest.catalog.store.database import AroundCommit, Database
from ingest.catalog.store.location import Location
from ingest.catalog.store.opening import open_database

if TYPE_CHECKING:
    from ingest.catalog.access.guard import Guard
    from ingest.catalog.curate.delete import DeletePreview, DeleteRequest
    from ingest.catalog.curate.manual_run import RunResult
    from ingest.catalog.curate.prune import Pruned
    from ingest.catalog.index.graph import Reference
    from ingest.catalog.monitor.readings import Curve
    from ingest.catalog.read.impact import Breakage
    from ingest.catalog.replay.diff import EntityChange
    from ingest.catalog.store.runs import RunRecord
    from ingest.catalog.write.undo import Switch


class LocalCatalog:
    """Implements `Catalog` on a database, and adds what needs direct access to one.

    Each call is one transaction, unless it is made on a `snapshot` or a `transaction`. A method
    that is made from a function is documented there. Its module is imported at the first call,
    so that a short command loads only what it uses.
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
    def snapshot(self) -> Iterator[LocalCatalog]:
        """Give a catalog whose reads all see one state. It waits for no writer."""
        with self.database.reading() as connection:
            yield self._joining(connection, may_write=False)

    @contextmanager
    def transaction(
        self, patience: float | None = None, *, dry_run: bool = False
    ) -> Iterator[LocalCatalog]:
        """Give a catalog whose changes are stored together, or not at all if the block raises."""
        with rolled_back_if(dry_run, self.database.writing(patience)) as connection:
            yield self._joining(connection, may_write=True)

    def guarded(self, guard: Guard) -> LocalCatalog:
        """Return a catalog whose every write transaction has to pass the guard to be stored."""
        return LocalCatalog(cast(Database, GuardedDatabase(self.database, guard)))

    def set_patience(self, seconds: float) -> None:
        """Set how long a write queues before it raises `CatalogBusyError`."""
        self.database.patience = seconds

    def require_writable(self) -> None:
        """Raise if the catalog is read-only."""
        self.database.require_writable()

    # Entities
    resolve = reads(lambda: read.names.resolve)
    look_up = reads(lambda: read.look_up.look_up)
    find = reads(lambda: read.names.find)
    find_named = reads(lambda: read.names.find_named)
    find_dataset = reads(lambda: read.entities.find_dataset)
    get = reads(lambda: read.entities.entity_at)
    describe = reads(lambda: read.describe.describe)
    summary = reads(lambda: read.summary.summarize)
    heading = reads(lambda: read.heading.heading_of)
    former_names = reads(lambda: read.former_names.former_names)
    joins = reads(lambda: read.joins.joins_of)
    joins_by_partner = reads(lambda: read.joins.joins_by_partner)
    rows = reads(lambda: index.current.by_urn)
    rows_by_id = reads(lambda: index.current.by_id)
    aspects_of = reads(lambda: read.cards.bodies_of)
    cards = reads(lambda: read.cards.cards_of)
    export = yields(lambda: read.entities.export_records)
    curated = reads(lambda: read.curated.curated)
    datasets_after = reads(lambda: read.view.datasets_after)
    column_labels = reads(lambda: read.view.column_labels)

    # Time series
    series_names = reads(lambda: store.series.series_names)
    series = yields(lambda: read.entities.series_between)
    series_page = reads(lambda: read.entities.series_page)
    series_pages = reads(lambda: read.entities.series_pages)
    recent_values = reads(lambda: read.usage.recent_values)
    newest_profile = reads(lambda: read.usage.newest_profile)
    usage = reads(lambda: read.usage.usage_of_asset)
    troubled_first = reads(lambda: read.assertions.troubled_first)
    load_tests = reads(lambda: read.assertions.load_tests)

    # Finding
    autocomplete = reads(lambda: read.search.autocomplete)
    label_suggestions = reads(lambda: read.search.label_suggestions)
    matching_text = reads(lambda: read.search.matching_text)
    search = reads(lambda: read.search.search)
    asset_columns = reads(lambda: read.columns.asset_columns)
    columns = reads(lambda: read.column_search.find_columns)
    ids_matching = reads(lambda: read.filters.ids_matching)
    browse = reads(lambda: read.browse.browse)
    glossary = reads(lambda: read.hierarchies.glossary)

    # References and lineage
    related = reads(lambda: read.relations.related_to)
    related_to_each = reads(lambda: read.relations.related)
    members = reads(lambda: read.assets.members_of)
    ancestors = reads(lambda: read.relations.ancestors_of)
    children = reads(lambda: read.relations.children_of)
    tests = reads(lambda: read.relations.tests_of)
    tasks = reads(lambda: read.hierarchies.tasks_of)
    has_lineage = reads(lambda: read.relations.has_lineage)
    neighbours = reads(lambda: read.lineage.neighbours)
    traced_columns = reads(lambda: read.lineage.traced_columns)
    drawing = reads(lambda: read.drawing.draw)
    lineage = reads(lambda: read.lineage.lineage)
    impact = reads(lambda: read.impact.impact_of)

    # History and upkeep
    recent_versions = reads(lambda: read.timeline.recent_versions)
    timeline = reads(lambda: read.timeline.timeline)
    hidden_items = reads(lambda: read.blame.hidden_items)
    blame = reads(lambda: read.blame.blame)
    runs = manages(lambda: store.runs.list_runs)
    switch = manages(lambda: write.undo.switch_run)
    count_later_runs = manages(lambda: write.undo.count_later_runs)
    count_runs = manages(lambda: store.runs.count_listed)
    count_changed = reads(lambda: read.renamed_in_run.count_changes_in_run)
    changes_of = yields(lambda: read.entities.changes_of)
    pipelines = reads(lambda: read.pipelines.list_pipelines)
    pipeline_states = manages(lambda: read.pipeline_states.pipeline_states)
    has_many_runs = reads(lambda: read.stopped.has_many_runs)
    recent_changes = reads(lambda: read.recent_changes.recent_changes)
    suggested_moves = reads(lambda: curate.suggested_moves.suggested_moves)
    sensitive_labels = reads(lambda: read.sensitive_labels.sensitive_labels)
    sensitive_columns = reads(lambda: read.sensitive.sensitive_columns)
    mark = reads(lambda: store.runs.mark)
    doctor = reads(lambda: read.health.diagnose)
    census = reads(lambda: read.health.census)
    highlights = reads(lambda: read.health.highlights)
    analytics = reads(lambda: read.health.analytics)
    count_activity = writes(lambda: access.activity.add_counts)

    # Notifications
    is_selected = reads(lambda: feed.selecting.is_selected)
    preview_messages = reads(lambda: feed.messages.preview_messages)
    queue_messages = writes(lambda: feed.messages.queue_messages)
    waiting_messages = reads(lambda: feed.messages.waiting_messages)
    announced_problems = reads(lambda: feed.messages.announced_problems)
    claim_messages = writes(lambda: feed.messages.claim_messages)
    record_attempt = writes(lambda: feed.messages.record_attempt)

    # Questions in SQL
    sql = manages(lambda: sql.query.run_query)
    save_tables = manages(lambda: sql.export.save_tables)
    report = manages(lambda: sql.reports.running.run_report)

    # Monitors, problems and the feed
    status = manages(lambda: problems.status.status)
    overview = manages(lambda: problems.overview.overview)
    news = reads(lambda: problems.news.news_after)
    monitor = manages(lambda: monitor.call.judge_and_store)
    with_findings = reads(lambda: monitor.listing.with_findings)
    load_findings = reads(lambda: monitor.listing.load_findings)
    changes = reads(lambda: feed.changes.changes_after)
    reader_cursor = reads(lambda: feed.readers.reader_cursor)
    advance_reader = writes(lambda: feed.readers.advance_reader)
    forget_reader = writes(lambda: feed.readers.forget_reader)
    readers = reads(lambda: feed.readers.list_readers)

    # People's changes
    edit = writes(lambda: curate.edit.edit)
    choices = reads(lambda: read.choices.choices)
    doubt_about = reads(lambda: read.choices.doubt_about)
    suggest = writes(lambda: curate.suggestions.suggest)
    decide = writes(lambda: curate.suggestions.decide)
    suggestion = reads(lambda: curate.suggested.load_suggestion)
    suggestions = reads(lambda: curate.suggested.list_suggestions)
    suggestions_to_decide = reads(lambda: curate.suggested.waiting_for)
    refusal_to_decide = reads(lambda: curate.suggestions.refusal_to_decide)
    preview_delete = reads(lambda: curate.delete.preview_delete)
    model = reads(lambda: store.model_store.load_model)
    types = reads(lambda: store.model_store.types_of)
    add_to_model = writes(lambda: curate.models.add_to_model)
    remove_from_model = writes(lambda: curate.models.remove_from_model)
    incidents_in_state = reads(lambda: read.incidents.in_state)
    incidents_on = reads(lambda: read.incidents.raised_on)
    active_incidents = reads(lambda: read.incidents.active_at)
    load_incidents = reads(lambda: read.incidents.load_incidents)
    health = reads(lambda: read.asset_health.health_of)
    health_states = reads(lambda: read.asset_health.states_of)
    raise_incident = writes(lambda: curate.incidents.raise_incident)
    set_incident = writes(lambda: curate.incidents.set_incident)

    # Discussion
    owns = reads(lambda: read.people.owns)
    thread = reads(lambda: discussion.threads.load_thread)
    count_threads = reads(lambda: discussion.threads.count_threads)
    threads_waiting_for = reads(lambda: discussion.threads.waiting_for)
    threads = reads(lambda: discussion.threads.list_threads)
    start_thread = writes(lambda: discussion.writing.start_thread)
    reply = writes(lambda: discussion.writing.reply)
    resolve_thread = writes(lambda: discussion.writing.resolve_thread)
    change_comment = writes(lambda: discussion.writing.change_comment)
    delete_comment = writes(lambda: discussion.writing.delete_comment)
    mentionable = reads(lambda: discussion.mentions.mentionable)
    follow = writes(lambda: discussion.following.follow)
    followed = reads(lambda: discussion.following.followed)
    is_following = reads(lambda: discussion.following.is_following)

    # For writers elsewhere: pushes, runs through a server, and Kafka
    push = writes(lambda: write.push.push_all)
    writer_states = reads(lambda: write.writer_state.writer_states)
    listed_after = reads(lambda: store.listed.listed_after)
    known_writers = reads(lambda: write.identity.known_writers)
    load_warnings = reads(lambda: store.known_warnings.load_warnings)
    save_warnings = writes(lambda: store.known_warnings.save_warnings)
    add_failed_load = writes(lambda: write.failed_loads.add_failed_load)
    positions = reads(lambda: access.kafka.load_positions)
    save_positions = writes(lambda: access.kafka.save_positions)
    avro_schema = reads(lambda: access.kafka.load_schema)
    register_avro_schema = writes(lambda: access.kafka.register_schema)

    # Access. Every request is checked, so the checks are single statements with no transaction.
    has_tokens = within("glancing", lambda: access.tokens.has_tokens)
    token_holder = within("glancing", lambda: access.tokens.token_holder)
    signed_in = within("glancing", lambda: access.tokens.signed_in)
    list_tokens = reads(lambda: access.tokens.list_tokens)
    create_token = writes(lambda: access.tokens.create_token)
    set_token = writes(lambda: access.tokens.set_token)
    revoke_token = writes(lambda: access.tokens.revoke_token)
    begin_session = writes(lambda: access.tokens.begin_session)
    end_session = writes(lambda: access.tokens.end_session)
    usual_spelling = reads(lambda: access.tokens.usual_spelling)
    holdings = reads(lambda: access.holders.list_holdings)
    check_pipeline = reads(lambda: access.holders.basis_for)
    give_pipeline = writes(lambda: access.holders.give_pipeline)
    take_pipeline = writes(lambda: access.holders.take_pipeline)
    approval_labels = reads(lambda: access.approval.labels_named)
    requires_approval = reads(lambda: access.approval.requires_approval)

    def curves(self, urns: Sequence[str], columns: Sequence[str] = ()) -> dict[str, list[Curve]]:
        """Return these tables' series, with what the monitor expected of each value."""
        with self.database.reading() as connection:
            return monitor.curves.curves_of(connection, urns, store.runs.now(), columns)

    def find_run(self, run_id: str) -> RunRecord:
        """Return a run's record, even if its changes have been pruned."""
        with self.database.reading() as connection:
            return store.runs.find_run(self.database, connection, run_id)

    def run(
        self, run_id: str, offset: int = 0, limit: int | None = None
    ) -> tuple[RunRecord, list[EntityChange]]:
        """Return a run, and a page of what it changed."""
        with self.database.reading() as connection:
            record = store.runs.find_run(self.database, connection, run_id)
            if record.seq is None:
                return record, []
            if record.seq <= store.runs.baseline_of(connection).seq:
                raise NotFoundError(f"The report and the changes of run {run_id} have been pruned.")
            return record, [*read.renamed_in_run.changes_in_run(connection, run_id, offset, limit)]

    def preview_switch(
        self, run_id: str, *, detailed: int, offset: int = 0, **how: Any
    ) -> tuple[Switch, list[Breakage]]:
        """Return what `switch` would do, and what its changes from `offset` to `detailed` break."""
        with self.snapshot() as state, state.database.reading() as connection:
            result = state.switch(run_id, dry_run=True, detailed=detailed, **how)
            shown = result.changes[offset:detailed]
            return result, read.renamed_changes.breakages_with_renames(connection, shown)

    def delete(self, person: str, request: DeleteRequest, shown: DeletePreview) -> RunResult:
        """Delete what the preview showed."""
        with self.database.writing() as connection:
            return curate.delete.delete(connection, person, request, shown.urns)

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
            done = curate.move.move(connection, person, old, new, columns)
        return replace(done, run_id=None) if dry_run else done

    def unlink(self, person: str, urn: str, *, dry_run: bool) -> list[Reference]:
        """Remove the references that other entities make to this one, and return them."""
        with self.database.reading() if dry_run else self.database.writing() as connection:
            urn = read.names.resolve(connection, urn, follow=False)
            return curate.delete.unlink(connection, person, urn, dry_run=dry_run)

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
            result = curate.prune.prune(connection, person, history, series)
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
            done = curate.pipelines.rename_pipeline(connection, person, old, new)
            access.holders.follow_rename(connection, old, new)
        return replace(done, run_id=None) if dry_run else done

    def retire_pipeline(
        self, person: str, name: str, system: str | None = None, *, dry_run: bool = False
    ) -> RunResult:
        """Withdraw all that a pipeline has said, or what it listed from one system."""
        with self._holding([name], dry_run) as connection:
            done = curate.pipelines.retire_pipeline(connection, person, name, system)
        return replace(done, run_id=None) if dry_run else done

    def copy_to(self, target: Location) -> dict[str, int]:
        """Copy the catalog into an empty one, and return the numbers of entities and of runs."""
        return curate.copy.copy_catalog(self.database, target, self.database.around_commit)

    def _holding(self, writers: list[str], dry_run: bool) -> AbstractContextManager[Connection]:
        for name in writers:
            store.runs.check_name(name, "A pipeline's name")
        return rolled_back_if(dry_run, write.undo.holding(self.database, {*writers}))

    def _joining(self, connection: Connection, *, may_write: bool) -> LocalCatalog:
        joined = OpenTransaction(self.database, connection, may_write=may_write)
        return LocalCatalog(cast(Database, joined))
