"""The service, and the values that it takes and gives."""

from .access.activity import (
    ActivityKey as ActivityKey,
    ActivityKind as ActivityKind,
    today as today,
)
from .access.approval import ANY_COLUMN as ANY_COLUMN
from .access.guard import Guard as Guard
from .access.holders import MONITOR_PIPELINE as MONITOR_PIPELINE, pipeline_of as pipeline_of
from .access.kafka import Position as Position
from .access.tokens import (
    ROLES as ROLES,
    Caller as Caller,
    Role as Role,
    Token as Token,
    digest_of_secret as digest_of_secret,
    folded as folded,
)
from .curate.asset_draft import TextChangedError as TextChangedError
from .curate.delete import DeletePreview as DeletePreview, DeleteRequest as DeleteRequest
from .curate.differences import Difference as Difference
from .curate.draft import (
    EditKind as EditKind,
    EditRequest as EditRequest,
    deprecation_in as deprecation_in,
    is_web_address as is_web_address,
)
from .curate.edit import (
    edit_requests as edit_requests,
    fingerprint as fingerprint,
)
from .curate.incidents import INCIDENT_KINDS as INCIDENT_KINDS, MAX_TITLE as MAX_TITLE
from .curate.manual_run import ASSISTANT as ASSISTANT, RunResult as RunResult
from .curate.prune import Pruned as Pruned
from .curate.suggested import (
    Suggestion as Suggestion,
    Suggestions as Suggestions,
    SuggestionState as SuggestionState,
    Verdict as Verdict,
)
from .curate.suggested_moves import move_in as move_in
from .curate.suggestions import (
    Decision as Decision,
    Rights as Rights,
)
from .discussion.following import Followed as Followed
from .discussion.mentions import add_mentions as add_mentions
from .discussion.threads import (
    Comment as Comment,
    Thread as Thread,
    ThreadFilter as ThreadFilter,
    ThreadPage as ThreadPage,
    place_of as place_of,
)
from .discussion.writing import (
    MAX_COMMENT as MAX_COMMENT,
    Posted as Posted,
    may_change as may_change,
)
from .feed.changes import FeedPage as FeedPage
from .feed.messages import (
    NOBODY as NOBODY,
    Attempt as Attempt,
    Claim as Claim,
    Message as Message,
    Notice as Notice,
    Recipient as Recipient,
)
from .feed.readers import FeedReader as FeedReader
from .index.current import Current as Current
from .index.entries import (
    facet_value as facet_value,
    short_name as short_name,
    storable as storable,
)
from .index.words import parts_of as parts_of, runs_in as runs_in, words_in as words_in
from .monitor.finding import (
    FINDING as FINDING,
    Finding as Finding,
    Judgement as Judgement,
    MonitorRequest as MonitorRequest,
)
from .monitor.readings import Curve as Curve, Reading as Reading
from .monitor.settings import MonitorSettings as MonitorSettings
from .problems.problem import (
    Affected as Affected,
    News as News,
    Problem as Problem,
    ProblemKind as ProblemKind,
    Told as Told,
)
from .read.assets import asset_description as asset_description, member_to_edit as member_to_edit
from .read.blame import Blamed as Blamed
from .read.browse import Listing as Listing
from .read.cards import Card as Card, card_of as card_of, description_of as description_of
from .read.column_search import FoundColumn as FoundColumn, FoundColumns as FoundColumns
from .read.columns import SchemaColumn as SchemaColumn, columns_of as columns_of
from .read.completions import Completion as Completion
from .read.curated import Curated as Curated
from .read.describe import Asset as Asset, AssetColumn as AssetColumn, Reach as Reach
from .read.facets import FacetValue as FacetValue
from .read.figures import PartitionSpec as PartitionSpec
from .read.filters import (
    FACET_OF_FIELD as FACET_OF_FIELD,
    REFERENCE_FACETS as REFERENCE_FACETS,
    Condition as Condition,
    Filters as Filters,
)
from .read.former_names import FormerName as FormerName
from .read.health import Diagnosis as Diagnosis
from .read.hits import Hit as Hit
from .read.impact import (
    Breakage as Breakage,
    breakage_text as breakage_text,
    by_importance as by_importance,
    hit_text as hit_text,
    query_note as query_note,
    usage_text as usage_text,
    uses_text as uses_text,
)
from .read.incidents import ACTIVE as ACTIVE, INFO as INFO, RESOLVED as RESOLVED
from .read.inherited import ColumnMark as ColumnMark, ColumnName as ColumnName
from .read.joins import Join as Join
from .read.left_behind import LeftBehind as LeftBehind
from .read.lineage import (
    DEFAULT_LIMIT as DEFAULT_LIMIT,
    Flow as Flow,
    Graph as Graph,
    Node as Node,
)
from .read.look_up import Found as Found
from .read.names import LABEL_TYPES as LABEL_TYPES, checked as checked, no_column as no_column
from .read.pipelines import Pipeline as Pipeline
from .read.ranking.question import meaningful_words as meaningful_words
from .read.recent_use import RecentUse as RecentUse
from .read.relations import Relations as Relations
from .read.search import Results as Results
from .read.sensitive import SensitiveRow as SensitiveRow
from .read.subjects import (
    RELATIONSHIP_WORDS as RELATIONSHIP_WORDS,
    named as named,
    subject as subject,
)
from .read.summary import Label as Label
from .read.timeline import Version as Version
from .read.walker import BOTH_WAYS as BOTH_WAYS
from .replay.diff import (
    EntityChange as EntityChange,
    EntityVerb as EntityVerb,
    Event as Event,
    Verb as Verb,
    count_changes as count_changes,
    entity_counts as entity_counts,
)
from .replay.facts import (
    CATEGORIES as CATEGORIES,
    COLUMN_RENAME as COLUMN_RENAME,
    FOLLOWED_RENAME as FOLLOWED_RENAME,
    RENAME as RENAME,
    deprecation_details as deprecation_details,
)
from .replay.likeness import SUSPECTED_RENAME as SUSPECTED_RENAME
from .service.local import LocalCatalog as LocalCatalog
from .service.protocol import PAGE as PAGE, Catalog as Catalog
from .service.publishing import Upload as Upload
from .service.trial import Effect as Effect
from .sql.export import pack_tables as pack_tables, unpack_tables as unpack_tables
from .sql.reports.definitions import REPORTS as REPORTS, report_sql as report_sql
from .sql.rows import ReportRequest as ReportRequest, Rows as Rows
from .sql.sandbox.parent import require_duckdb as require_duckdb
from .sql.tables import (
    MAX_ROWS as MAX_ROWS,
    TABLES as TABLES,
    FileFormat as FileFormat,
    table_listing as table_listing,
)
from .store.database import CatalogBusyError as CatalogBusyError, CatalogError as CatalogError
from .store.live import SWITCH_KINDS as SWITCH_KINDS
from .store.location import (
    Location as Location,
    catalog_location as catalog_location,
    default_path as default_path,
    server_named as server_named,
)
from .store.run_record import RunStatus as RunStatus, RunSummary as RunSummary
from .store.runs import (
    PERSON as PERSON,
    RunGroup as RunGroup,
    RunRecord as RunRecord,
    check_name as check_name,
    iso_time as iso_time,
    now as now,
)
from .store.snapshot import pack_snapshot as pack_snapshot
from .write.push import (
    Origin as Origin,
    Push as Push,
    Pushed as Pushed,
    prepare_push as prepare_push,
)
from .write.refold import EVERY_CHANGE as EVERY_CHANGE
from .write.undo import Switch as Switch
from .write.upload_format import (
    PATH as PATH,
    PROTOCOL as PROTOCOL,
    ClientReport as ClientReport,
    Closed as Closed,
    Closing as Closing,
    FailedLoad as FailedLoad,
    Opened as Opened,
    Opening as Opening,
    WarningDigests as WarningDigests,
)
from .write.writer_state import WriterState as WriterState
