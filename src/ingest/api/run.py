"""What the runner, the context and the catalog share about one run. Not public."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import msgspec

from ingest.api.config import StatefulIngestion
from ingest.api.errors import ConfigError, NotFoundError
from ingest.api.executor import Executor
from ingest.api.problems import Problems
from ingest.api.provenance import Provenance
from ingest.model import Json

INTO = " -> "
"""Between a pipeline's name and another sink, in the writer that keeps its state for that sink."""

Part = tuple[str, str | None]
"""An aspect, or one top-level field of it."""
Listed = tuple[str, str | None]
"""A URN, and that of its container."""


@dataclass(frozen=True)
class KnownDataset:
    urn: str
    columns: list[str] | None
    """Field paths in the schema's order, or None if it has no schema."""
    plain: bool = False
    """A listing of its database shows it to be one table, and not a family of shards."""


@dataclass
class Gaps:
    """What a source did not report although it may still exist."""

    unreadable: set[str] = field(default_factory=set)
    filtered: set[str] = field(default_factory=set)
    denied: set[str] = field(default_factory=set)
    """What the recipe names as unwanted. No other gap keeps it, or what is in it."""
    parts: dict[str, set[Part]] = field(default_factory=dict)
    filtered_parts: set[tuple[str, str]] = field(default_factory=set)
    """Those of `parts` that the recipe left out, as (entity, aspect)."""
    unattributed: bool = False
    """Something failed and nobody can say which entity it was, so none may be removed."""


class Server(Protocol):
    """The DataHub server that a run reads from."""

    def aspect(self, urn: str, name: str) -> Json | None: ...
    def named(self, entity_type: str, name: str) -> list[str]: ...


class Wanted(NamedTuple):
    """An entity by its name, with the start and the end of its URN."""

    name: str
    entity_type: str
    start: str = ""
    end: str = ""

    @property
    def pattern(self) -> str:
        start = self.start or f"urn:li:{self.entity_type}:"
        return rf"(?s){re.escape(start)}.*{re.escape(self.end)}$"


def _no_catalog(wanted: Wanted) -> str:
    raise NotFoundError(f"There is no catalog to look {wanted.name} up in.")


@dataclass
class Run:
    id: str
    writer: str
    lists: bool = True
    """The source lists a system, so each work unit is all that there is to say of its entity."""
    stateful: StatefulIngestion = field(default_factory=StatefulIngestion)
    provenance: Provenance = field(default_factory=Provenance)
    is_unnamed: bool = False
    """`writer` is only the name that the recipe would like; the catalog settles which it gets."""
    allow_removals: bool = False
    dry_run: bool = False
    warnings: Problems = field(default_factory=Problems)
    failures: Problems = field(default_factory=Problems)
    gaps: Gaps = field(default_factory=Gaps)
    executor: Executor = field(default_factory=Executor)
    load_state: Callable[[], Json] = dict
    find_dataset: Callable[[str], KnownDataset | None] = lambda _: None
    find_aspect: Callable[[str, str], Json | None] = lambda _urn, _name: None
    """What the catalog or the server has, by URN and aspect."""
    find_named: Callable[[Wanted], str] = _no_catalog
    """Raises `ConfigError` if there are several, and `IngestError` if there is none."""
    listed_after: Callable[[str], list[Listed]] = lambda _: []
    """The next page of what the writer lists of this system so far, in the order of URNs."""
    looked_up: dict[Wanted, str | ConfigError | None] = field(default_factory=dict)
    """What `find_named` has said of tags, terms, owners and domains."""
    server: Server | None = None
    pipeline_name: str | None = None
    has_transformers: bool = False
    additive: dict[str, str] = field(default_factory=dict)
    """What the steps' `Config._additive` give."""
    from_evidence: set[str] = field(default_factory=set)
    """Entities whose lineage is only what one part of a log showed."""
    named_domains: dict[str, str] = field(default_factory=dict)
    """The URNs that were made from a domain's bare name, with that name."""
    containers: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)
    """The name and the parent of each container that the source gave."""
    state: Json | None = None
    """None until the source asks for it."""
    failures_apart_from_state: int = 0
    """So many failures are no reason to leave the state unsaved."""
    keeps_evidence: bool = False
    """The sink takes a log's observations and tallies as they are."""
    newest_event: int | None = None
    lifetime: int | None = None
    """For a log: the milliseconds before the writer's newest event at which evidence expires."""
    left_out: int = 0
    """Entities that a filter or a transformer dropped."""
    past_recall: Callable[[], None] = lambda: None
    """To be called when a stop could no longer promise that nothing was published."""

    def has_plain_state(self) -> bool:
        try:
            return bool(msgspec.json.decode(msgspec.json.encode(self.state)) == self.state)
        except TypeError:
            return False

    def state_to_save(self) -> Json | None:
        if self.state is None or self.stateful.ignore_new_state:
            return None
        if self.failures.count > self.failures_apart_from_state:
            self.warnings.add("The pipeline's state is not saved, so the next run tries this again")
            return None
        return self.state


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
