"""Which recipe made a run, and which system it read. Stored with the run, so it has no secrets."""

import hashlib
from typing import Annotated

import msgspec
from msgspec import Meta

INTO = " -> "
"""Between a pipeline's name and another sink, in the writer that keeps its state for that sink."""

_Text = Annotated[str, Meta(max_length=4000, pattern=r"^[^\x00]*$")]
_NO_SYSTEM = "none"


class Provenance(msgspec.Struct, frozen=True, omit_defaults=True):
    system: _Text = ""
    """The server or file that the source read. Blank if its input only describes systems."""
    selection: _Text = ""
    """A digest of what else chooses the entities: variables, `env`, a document's place."""
    varies: bool = False
    """Another run of the very same recipe may read something else."""
    is_stateful: bool = False
    """The recipe itself turns `stateful_ingestion` on."""
    file: _Text = ""
    """The file or folder that the source read, if it read one."""
    moved_from: Annotated[tuple[_Text, ...], Meta(max_length=1000)] = ()
    """The writer's other scopes whose files no longer exist."""
    path: _Text = ""
    """The recipe's file."""
    machine: _Text = ""
    source: _Text = ""
    transformers: _Text = ""
    """Digests of the host's name and of these parts of the recipe."""
    place: _Text = ""
    """For a run that only keeps the state of one into another sink: that sink."""
    project: _Text = ""
    """The project file that shaped the run, if the recipe alone would not find it."""

    @property
    def scope(self) -> str:
        """A short id for what the run read. It withdraws only what was listed under the same."""
        system = short_digest(self.system) if self.system else _NO_SYSTEM
        return f"{system}-{self.selection}" if self.selection else system

    @property
    def only_scope(self) -> str:
        """Its scope if the recipe varies. Blank otherwise, since the system may have moved."""
        return self.scope if self.varies else ""


def system_in(scope: str | None) -> str | None:
    """The part of a scope that stands for its system, if it has one."""
    system = (scope or _NO_SYSTEM).partition("-")[0]
    return None if system == _NO_SYSTEM else system


def short_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:10]
