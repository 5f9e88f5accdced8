"""What any catalog can be asked, whether it is opened directly or through a server."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, Self

if TYPE_CHECKING:
    from ingest.catalog.curate.delete import DeletePreview, DeleteRequest
    from ingest.catalog.curate.draft import EditRequest
    from ingest.catalog.curate.manual_run import RunResult
    from ingest.catalog.curate.suggested import Suggestion, Suggestions, SuggestionState
    from ingest.catalog.curate.suggestions import Decision
    from ingest.catalog.discussion.following import Followed
    from ingest.catalog.discussion.threads import Thread, ThreadFilter, ThreadPage
    from ingest.catalog.discussion.writing import Posted
    from ingest.catalog.feed.changes import FeedPage
    from ingest.catalog.feed.messages import Attempt, Claim, Message, Notice
    from ingest.catalog.feed.readers import FeedReader
    from ingest.catalog.monitor.finding import Judgement, MonitorRequest
    from ingest.catalog.problems.problem import News, Problem
    from ingest.catalog.read.blame import Blamed
    from ingest.catalog.read.browse import Listing
    from ingest.catalog.read.cards import Card
    from ingest.catalog.read.column_search import FoundColumns
    from ingest.catalog.read.completions import Completion
    from ingest.catalog.read.curated import Curated
    from ingest.catalog.read.describe import Asset
    from ingest.catalog.read.filters import Filters
    from ingest.catalog.read.impact import Breakage
    from ingest.catalog.read.joins import Join
    from ingest.catalog.read.lineage import Graph
    from ingest.catalog.read.look_up import Found
    from ingest.catalog.read.pipelines import Pipeline
    from ingest.catalog.read.relations import Relations
    from ingest.catalog.read.search import Results
    from ingest.catalog.read.timeline import Version
    from ingest.catalog.replay.diff import EntityChange
    from ingest.catalog.sql.rows import ReportRequest, Rows
    from ingest.catalog.sql.tables import FileFormat
    from ingest.catalog.store.location import Location
    from ingest.catalog.store.runs import RunGroup, RunRecord
    from ingest.catalog.write.undo import Switch
    from ingest.model import Json
    from ingest.model.declared import Model
    from ingest.model.registry import Direction

PAGE = 1000
"""The most items that one request to a server gives."""


class Catalog(Protocol):
    """Reads and changes a catalog. `LocalCatalog` and `RemoteCatalog` implement it.

    A `name` is a URN, or a plain name that matches one entity. Times are in milliseconds. Each
    change is one run of `person`, for whom a server takes its token's name. Both raise the same
    errors: `NotFoundError`, `ConfigError`, `ConflictError` and `PipelineBusyError`.
    """

    @property
    def location(self) -> Location | str:
        """The file, the database or the server's URL."""

    def __enter__(self) -> Self: ...

    def __exit__(self, *_: object) -> None: ...

    def resolve(self, name: str, /) -> str:
        """Return the URN that a name means."""

    def look_up(self, name: str, column: str | None) -> Found:
        """Return what a name and a column's name mean, and whether they are old ones."""

    def get(self, name: str, as_of: int | None = None) -> tuple[str, Json, Json]:
        """Return the entity's URN, its aspects, and the newest value of each time series."""

    def describe(self, name: str) -> Asset:
        """Sum up an asset: its columns, owners, labels, health, size and use."""

    def joins(self, name: str, limit: int) -> list[Join]:
        """List the tables that a table is joined to, the most usual first."""

    def sql(self, query: str, limit: int) -> Rows:
        """Run a read-only query over the flat tables."""

    def save_tables(self, folder: Path, format: FileFormat) -> None:
        """Write the flat tables into a folder, as a file for each."""

    def report(self, request: ReportRequest) -> Rows:
        """Run one of the reports."""

    def search(
        self,
        text: str,
        filters: Filters | None,
        *,
        deleted: bool,
        offset: int,
        limit: int,
        facet_limit: int = 10,
    ) -> Results:
        """Find entities, best first: those that match every word, and then partial matches."""

    def autocomplete(self, text: str, filters: Filters | None, limit: int) -> list[Completion]:
        """Find the entities, and then the columns, whose names begin with these words."""

    def columns(
        self, text: str, filters: Filters | None, *, sensitive: bool, after: str | None, limit: int
    ) -> FoundColumns:
        """Find columns by their words, tags and terms. `after` is an earlier page's `next`."""

    def browse(self, path: str, offset: int, limit: int) -> Listing:
        """List what lies directly in a platform, a container or a browse path."""

    def lineage(
        self,
        name: str,
        column: str | None,
        directions: Sequence[Direction],
        depth: int | None,
        limit: int,
    ) -> Graph:
        """Return the lineage of an entity or a column, nearest first."""

    def related(
        self, name: str, incoming: bool, names: Collection[str], offset: int, limit: int
    ) -> Relations:
        """List what an entity refers to, or what refers to it. Empty `names` means any."""

    def timeline(
        self, name: str, categories: Collection[str], start: int | None, end: int | None
    ) -> list[Version]:
        """List an entity's versions, oldest first."""

    def blame(self, name: str) -> list[Blamed]:
        """List who gave each owner, tag, description and edge."""

    def model(self) -> Model:
        """Return the declared entity types and aspects."""

    def runs(
        self,
        *,
        writer: str | None,
        limit: int,
        switches: bool,
        statuses: Collection[str] = (),
        start: int | None = None,
        end: int | None = None,
        project_run: str | None = None,
        only: RunGroup | None = None,
    ) -> list[RunRecord]:
        """List runs, newest first: all for a `limit` of 0, and rollbacks too with `switches`."""

    def run(
        self, run_id: str, offset: int = 0, limit: int | None = None
    ) -> tuple[RunRecord, list[EntityChange]]:
        """Return a run, and what it changed: all of it, or `limit` entities from `offset` on."""

    def preview_switch(
        self, run_id: str, *, live: bool, and_later: bool, detailed: int
    ) -> tuple[Switch, list[Breakage]]:
        """Return what `switch` would do, and what its first `detailed` changes would break."""

    def switch(
        self,
        run_id: str,
        *,
        live: bool,
        and_later: bool,
        detailed: int,
        by: str,
        expect: str | None = None,
    ) -> Switch:
        """Roll a run back, or restore it if `live`. The first `detailed` changes have events."""

    def edit(
        self, person: str, name: str, requests: Sequence[EditRequest], column: str | None
    ) -> RunResult:
        """Change an entity or a column, in a way that outlasts re-ingestion."""

    def suggest(
        self,
        person: str,
        name: str,
        requests: Sequence[EditRequest],
        column: str | None,
        reason: str,
    ) -> Suggestion:
        """Propose an edit, for an owner of the asset or an admin to decide."""

    def suggestions(
        self, name: str | None, state: SuggestionState, offset: int, limit: int
    ) -> Suggestions:
        """List the suggestions in a state, for one asset or for all, newest first."""

    def suggestion(self, id: str) -> Suggestion:
        """Return one suggestion, with what it would change now."""

    def decide(self, person: str, decision: Decision) -> RunResult:
        """Accept, decline or withdraw a suggestion."""

    def move(
        self,
        person: str,
        old: str,
        new: str | None,
        columns: Sequence[tuple[str, str]],
        *,
        dry_run: bool,
    ) -> RunResult:
        """Confirm the rename of an entity, or of its columns, so that their curation follows."""

    def preview_delete(self, request: DeleteRequest) -> DeletePreview:
        """Return what a delete would take."""

    def delete(self, person: str, request: DeleteRequest, shown: DeletePreview) -> RunResult:
        """Delete what the preview showed."""

    def thread(self, id: str) -> Thread:
        """Return a thread with its comments."""

    def threads(self, wanted: ThreadFilter, offset: int, limit: int) -> ThreadPage:
        """List threads, newest first."""

    def start_thread(self, person: str, name: str, text: str, column: str | None) -> Posted:
        """Start a thread on an entity or a column."""

    def reply(self, person: str, id: str, text: str) -> Posted:
        """Add a comment to a thread."""

    def resolve_thread(self, person: str, id: str, text: str, *, resolved: bool) -> Posted:
        """Resolve or reopen a thread, with a last comment if there is `text`."""

    def change_comment(
        self, person: str, id: str, text: str, replaces: str | None, *, is_admin: bool
    ) -> Posted:
        """Change a comment. A server takes `is_admin` from the token."""

    def delete_comment(self, person: str, id: str, *, is_admin: bool) -> Posted:
        """Hard-delete a comment, and its thread if nothing else is left of that."""

    def follow(self, person: str, name: str, *, following: bool) -> Followed:
        """Have a person follow an asset, or no longer."""

    def followed(self, person: str) -> list[Card]:
        """List the assets that a person follows."""

    def curated(self) -> Curated:
        """Return people's edits that are in force, as the content of a `yaml-enricher` file."""

    def pipelines(self) -> list[Pipeline]:
        """List the pipelines by name."""

    def rename_pipeline(self, person: str, old: str, new: str, *, dry_run: bool) -> RunResult:
        """Hand all that a pipeline has said to another name."""

    def retire_pipeline(
        self, person: str, name: str, system: str | None, *, dry_run: bool
    ) -> RunResult:
        """Withdraw all that a pipeline has said, or what it listed from one system."""

    def monitor(self, person: str, request: MonitorRequest) -> Judgement:
        """Judge freshness, volume and rules, and open or close an incident for each finding."""

    def is_selected(self, problem: Problem, match: Json | None, pipelines: Collection[str]) -> bool:
        """Return whether a problem is of one of the pipelines, and hits what meets a `Match`."""

    def preview_messages(self, reader: str, notices: Sequence[Notice]) -> list[Message]:
        """Return the messages that `queue_messages` would add."""

    def queue_messages(
        self, reader: str, before: str, cursor: str, notices: Sequence[Notice]
    ) -> list[Message]:
        """Add the messages for these notices, and move the reader on as `advance_reader` does."""

    def waiting_messages(self, reader: str) -> list[Message]:
        """List the messages that have not been sent, oldest first."""

    def announced_problems(self, reader: str, kinds: Collection[str]) -> list[Problem]:
        """List the problems of these kinds that have a message, and none yet of their recovery."""

    def claim_messages(
        self, reader: str, recipient: str, *, summary_over: int | None, early: bool
    ) -> Claim:
        """Lease a recipient's oldest message, or all if more than `summary_over` wait."""

    def record_attempt(self, reader: str, attempt: Attempt) -> None:
        """Renew a lease, or end it with a success or a failure."""

    def status(self, since: int | None) -> list[Problem]:
        """List what is wrong, with what it hits and who owns that."""

    def changes(self, after: str | None, limit: int, *, runs: bool, bodies: bool) -> FeedPage:
        """Return the feed after a cursor: with `runs` their ends, and with `bodies` the aspects."""

    def news(self, after: str | None) -> News:
        """Return the problems that began or ended after a cursor of the feed."""

    def reader_cursor(self, name: str) -> str | None:
        """Return how far a named reader of the feed has come."""

    def advance_reader(self, name: str, before: str | None, cursor: str) -> None:
        """Move a reader on. Raise `ConflictError` unless it still stood at `before`."""

    def readers(self) -> list[FeedReader]:
        """List the named readers of the feed."""

    def forget_reader(self, name: str) -> None:
        """Forget a reader's place, and the messages that wait to be sent for it."""
