"""Tables that a pipeline listed before, and that this run has not come across.

Most have been dropped. But many servers leave out of their lists what a login may not see, and
tell the two apart only when they are asked for a table by its name.
"""

from collections.abc import Callable
from typing import NamedTuple

from ingest.api.context import Context
from ingest.model.naming import Namer
from ingest.model.urn import entity_type_of, unescape

_HIDDEN = (
    "The login may no longer see a table, so it is kept; "
    "grant access again, deny it, or run once with --allow-removals"
)


class MissingTable(NamedTuple):
    urn: str
    name: str
    """As its URN has it, without the platform instance."""
    missing_containers: list[str]
    """Those around it that this run has not listed either."""

    @property
    def path(self) -> tuple[str, str]:
        """The first part of its name, and the rest."""
        first, _, rest = self.name.partition(".")
        return first, rest

    def keep(self, ctx: Context, *, is_wanted: bool) -> None:
        """Keep it and its containers. That is a failure if the recipe would have taken it."""
        if is_wanted:
            ctx.unreadable(self.urn, _HIDDEN)
        else:
            ctx.filtered(self.urn)
        for container in self.missing_containers:
            keep_container(container, ctx)


def keep_container(urn: str, ctx: Context) -> None:
    """Keep a container that is not emitted, without keeping all that is in it."""
    ctx.filtered(urn, aspect="containerProperties")


def settle_missing(
    ctx: Context, namer: Namer, was_seen: Callable[[str], bool], denies: Callable[[str], bool]
) -> list[MissingTable]:
    """Mark the missing tables that the recipe denies, and return those about to count as dropped.

    Call it after the last table. `was_seen` gets a URN, and `denies` a name. A denied table thus
    goes even if its schema is filtered out or unreadable.
    """
    start, end = namer.ends()
    parents: dict[str, str | None] = {}
    dropped = []
    # Containers sort before datasets.
    for urn, parent in ctx.listed_earlier():
        if entity_type_of(urn) == "container":
            parents[urn] = parent
        if not (urn.startswith(start) and urn.endswith(end)) or was_seen(urn):
            continue
        name, containers = unescape(urn[len(start) : -len(end)]), _outwards(parent, parents)
        if denies(name):
            ctx.filtered(urn, denied=True)
        elif not any(map(ctx.mark_of, [urn, *containers])):
            missing = [each for each in containers if not ctx.container(each)]
            dropped.append(MissingTable(urn, name, missing))
    return [] if ctx.run.allow_removals else dropped


def _outwards(container: str | None, parents: dict[str, str | None]) -> list[str]:
    found: list[str] = []
    while container and container not in found:
        found.append(container)
        container = parents.get(container)
    return found
