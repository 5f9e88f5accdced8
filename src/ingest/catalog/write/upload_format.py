"""What a client and a server say to each other about a staged run."""

from typing import Annotated

import msgspec
from msgspec import Meta

from ingest.api.provenance import Provenance
from ingest.api.run import Outcome
from ingest.catalog.replay.diff import EntityChange
from ingest.model import Json
from ingest.model.declared import Model

PROTOCOL = 1
PATH = "api/v1/uploads"

_Count = Annotated[int, Meta(ge=0, le=2**53)]
_Text = Annotated[str, Meta(max_length=4000)]


class Opening(msgspec.Struct):
    """Asks a server to start a run."""

    pipeline: str
    run_id: str
    dry_run: bool = False
    provenance: Provenance = msgspec.field(default_factory=Provenance)
    is_free: bool = False
    """The client chose the name because no other recipe had it."""
    project_run: str | None = None


class Opened(msgspec.Struct):
    """Gives a client what it needs to carry out its run."""

    run_id: str
    state: Json
    model: Model
    scopes: dict[str, Provenance] = {}
    """Those under which the pipeline holds entities."""


class ProblemGroup(msgspec.Struct):
    """Holds the failures or warnings that share a message."""

    message: _Text
    count: _Count
    examples: Annotated[list[_Text], Meta(max_length=100)] = []


class ClientReport(msgspec.Struct):
    """Holds the part of a run's report that only the client knows."""

    recipe: _Text | None = None
    source: _Text | None = None
    sink: _Text | None = None
    destination: _Text | None = None
    error: str | None = None
    exit_code: _Count = 0
    seconds: Annotated[float, Meta(ge=0, le=1e8)] = 0
    entities: _Count = 0
    records: _Count = 0
    filtered: _Count = 0
    failures: Annotated[list[ProblemGroup], Meta(max_length=1000)] = []
    warnings: Annotated[list[ProblemGroup], Meta(max_length=1000)] = []


class Removal(msgspec.Struct):
    """Holds the recipe's `stateful_ingestion`."""

    enabled: bool | None = None
    remove_stale_metadata: bool = True
    fail_safe_threshold: Annotated[float, Meta(ge=0, le=100)] = 75
    ignore_old_state: bool = False
    ignore_new_state: bool = False


class Closing(msgspec.Struct):
    """Asks a server to publish the parts that it has been sent."""

    parts: Annotated[int, Meta(ge=0, le=2**31 - 1)]
    report: ClientReport
    model: str = ""
    """The stamp of the model that the client has checked the run against."""
    lists: bool = True
    stateful: Removal = msgspec.field(default_factory=Removal)
    allow_removals: bool = False
    gap_parts: _Count = 0
    """So many of the last parts hold the JSON of what was filtered or unreadable, in pieces."""
    state: Json | None = None
    failures_apart_from_state: _Count = 0
    newest_event: _Count | None = None
    lifetime: _Count | None = None
    plan: bool = False
    """For a dry run: give the changes, and what they break."""
    provenance: Provenance = msgspec.field(default_factory=Provenance)


class Closed(msgspec.Struct):
    """Tells a client what its run has changed."""

    outcome: Outcome
    failures: list[ProblemGroup]
    warnings: list[ProblemGroup]
    """Both have the client's own, too."""
    changes: list[EntityChange] = []
    breakages: list[Json] = []
    server_warnings: list[tuple[str, str]] = []
    """The message and the example of every warning that the server added."""


class FailedLoad(msgspec.Struct):
    """Reports the run of a recipe that did not load."""

    pipeline: str
    run_id: str
    name_prefix: str | None
    report: ClientReport
    project_run: str | None = None


class WarningDigests(msgspec.Struct):
    """Gives the digests of the warnings that a pipeline's last run had."""

    pipeline: str
    digests: Annotated[list[Annotated[str, Meta(pattern="^[0-9a-f]{16}$")]], Meta(max_length=10**5)]
