"""The description of a run, which nobody changes, and what its destination says of it."""

from dataclasses import dataclass, field
from typing import Any, Literal

from ingest.api.config import StatefulIngestion
from ingest.api.provenance import Provenance
from ingest.model import Json


@dataclass(frozen=True)
class Run:
    """Describes one run of a recipe. A plugin finds it as `ctx.run`."""

    id: str
    writer: str
    """The recipe's `pipeline_name`, or the name that the catalog has given it."""
    target: Literal["catalog", "datahub", "other"] = "other"
    """Where it goes. `catalog` is ours, directly or through `ingest serve`."""
    lists: bool = True
    """The source lists a system, so each work unit is all that there is to say of its entity."""
    stateful: StatefulIngestion = field(default_factory=StatefulIngestion)
    provenance: Provenance = field(default_factory=Provenance)
    is_named: bool = True
    allow_removals: bool = False
    dry_run: bool = False
    is_plan: bool = False
    """A dry run that gives each change, and what it would break."""
    has_transformers: bool = False
    additive: dict[str, str] = field(default_factory=dict)
    """The `Config.additive_aspects` of the source and the transformers."""
    project_run: str | None = None
    """The id of the project's run that this one is a part of."""


@dataclass
class Outcome:
    """What a run did to the catalog, in entities."""

    added: int = 0
    changed: int = 0
    unchanged: int = 0
    removed: int = 0
    series_values: int = 0
    """Time-series values that the writer's previous run did not have."""
    gone: list[str] = field(default_factory=list)
    """No longer listed, but left in place because stale removal is off."""
    kept: list[str] = field(default_factory=list)
    """Not listed this time, but left in place because they were unreadable or filtered."""
    renamed: int = 0
    """So many of the removed entities are among the added ones, under a new name."""
    renames: list[Json] = field(default_factory=list)
    """The entities and columns whose curation has followed them to a new name."""


@dataclass(frozen=True)
class Receipt:
    """What a destination says of a run that it has published."""

    run_id: str
    outcome: Outcome | None = None
    """From the catalog."""
    changes: list[Any] = field(default_factory=list)
    breakages: list[Json] = field(default_factory=list)
    """These two are for a plan."""
    removed: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    """These two are of stale removal in a sink other than the catalog."""
    delivered: int | None = None
    """The records that a DataHub server has confirmed."""
