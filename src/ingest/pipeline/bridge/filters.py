"""Telling what a recipe now leaves out of a DataHub source from what has been dropped.

DataHub's report has only a sample of what it filters, so the child tells us each name that a
pattern refuses. That does not cover a switch, or a filter that the system applies. For those, the
options are compared with the last run's, which the pipeline's state holds.
"""

import hashlib
import re
from collections.abc import Iterator
from itertools import takewhile

from ingest.api.context import Context
from ingest.api.provenance import short_digest
from ingest.model import Json
from ingest.model.urn import entity_type_of, unescape

_NAME = re.compile(r"urn:li:dataset:\([^,]*,(.*),\w+\)|.*[:,(]([^:,()]+)\)?")
_TITLES = {
    "container": ("containerProperties", "name"),
    "dataset": ("datasetProperties", "name"),
    "dashboard": ("dashboardInfo", "title"),
    "chart": ("chartInfo", "title"),
    "dataFlow": ("dataFlowInfo", "name"),
    "dataJob": ("dataJobInfo", "name"),
}
# These options choose what is said of an entity, and not whether it is listed.
_SELECTS_NO_ENTITY = re.compile(
    r"profil|lineage|usage|column|domain|email|owner|classif|stateful|(?<![a-z])tags?(?![a-z])"
)
_SELECTS_CONTAINERS = re.compile(
    r"(?<![a-z])(?:schema|database|catalog|project|folder|site|\w*space)(?:_name|_path|_id)?_pattern"
)
_ADDS = re.compile(r"(?<![a-z])(?:include|ingest|extract|emit|enabled?)(?![a-z])")
_LIMITS = re.compile(
    r"allow|include|filter|_(?:ids|types|urns|labels|locations|statuses)$"
    r"|(?:catalogs|databases|projects|regions|path_specs|path_list|extensions)$"
)
_TAKES_AWAY = re.compile(r"(?<![a-z])(?:exclude|skip|ignore|only|deny)(?![a-z])")


def name_in(urn: str) -> str:
    """Return a dataset's dotted name, or the last part of any other URN, in lower case."""
    found = _NAME.fullmatch(urn)
    return unescape(found[1] or found[2] or "").lower() if found else ""


def definition_of(view: str) -> str:
    """Return the URN of the query that DataHub makes of a view's SQL."""
    return f"urn:li:query:view_{hashlib.sha256(view.encode()).hexdigest()}"


class Filters:
    """Marks the entities that a pipeline listed before, and that its options now leave out."""

    def __init__(self, ctx: Context, options: Json) -> None:
        self._ctx, self._selection = ctx, dict(_selection_in(options))
        self._refused: dict[str, dict[str, bool]] = {}
        """By name, the patterns that refused it, and whether each did so by `deny`."""
        self._titles: dict[str, str] = {}

    def note_refusal(self, patterns: list[str], name: str, is_denied: bool) -> None:
        """Remember that the pattern at these places in the options has refused a name."""
        for pattern in patterns:
            if not _SELECTS_NO_ENTITY.search(pattern):
                self._refused.setdefault(name.lower(), {})[pattern] = is_denied

    def mark(self, missing: set[str], parents: dict[str, str | None]) -> None:
        """Mark those of the missing entities that are denied or left out. The rest are dropped."""
        ctx = self._ctx
        if not ctx.run.stateful.removes:
            return
        named = {urn: found for urn in missing if (found := self._refusals_of(urn, parents))}
        refusals = {
            urn: named[nearest]
            for urn in missing
            if (nearest := next(filter(named.get, (urn, *_outwards(urn, parents))), None))
        }
        # A name may stand for several things, so a denial counts only if nothing speaks against it.
        denied = {urn for urn, found in refusals.items() if all(found.values())}
        unexplained = self._left_out_unnamed(
            missing - refusals.keys() - {*map(definition_of, refusals)},
            explained={f"{pattern}.allow" for found in named.values() for pattern in found},
        )
        for urn in {*refusals, *unexplained}:
            if urn in denied and (ctx.is_incomplete or ctx.mark_of(urn) == "kept"):
                continue
            ctx.filtered(urn, denied=urn in denied)
            if (query := definition_of(urn)) in missing and query not in unexplained:
                ctx.filtered(query, denied=urn in denied)
            if urn not in denied:
                for container in takewhile(missing.__contains__, _outwards(urn, parents)):
                    if container not in refusals and container not in unexplained:
                        # Without keeping all that is in it.
                        ctx.filtered(container, aspect="containerProperties")

    def _refusals_of(self, urn: str, parents: dict[str, str | None]) -> dict[str, bool]:
        """Return the patterns that refused one of an entity's names, and whether by `deny`."""
        if not self._refused:
            return {}
        is_container, title = entity_type_of(urn) == "container", self._title(urn)
        if is_container:
            parts = [*map(self._title, reversed(_outwards(urn, parents))), title]
        else:
            parts = name_in(urn).split(".")
        names = {title, *(s.join(parts[start:]) for start in range(len(parts)) for s in "./")}
        found: dict[str, bool] = {}
        for name in filter(None, names):
            for pattern, is_denied in self._refused.get(name, {}).items():
                if is_container or not _SELECTS_CONTAINERS.search(pattern):
                    found[pattern] = found.get(pattern, True) and is_denied
        return found

    def _title(self, urn: str) -> str:
        """Return the name that an entity is shown by, if the destination can be asked for it."""
        if urn not in self._titles:
            aspect, field = _TITLES.get(entity_type_of(urn), ("", ""))
            body = self._ctx.catalog.aspect(urn, aspect) if aspect else None
            self._titles[urn] = str((body or {}).get(field) or "").lower()
        return self._titles[urn]

    def _left_out_unnamed(self, missing: set[str], explained: set[str]) -> set[str]:
        """Return what went missing in a run whose options select less, now or earlier."""
        ctx = self._ctx
        system = ctx.state.setdefault(ctx.run.provenance.only_scope, {})
        if not set(_narrowed(system.get("selection", {}), self._selection)) <= explained:
            left_out = missing
        else:
            left_out = missing.intersection(system.get("left_out", ()))
        system["selection"] = self._selection
        system["left_out"] = [] if ctx.run.allow_removals else sorted(left_out)
        ctx.checkpoint(final=True)
        return left_out


def _outwards(urn: str, parents: dict[str, str | None]) -> list[str]:
    """Return the containers that an entity lies in, the nearest first."""
    found: list[str] = []
    while (parent := parents.get(found[-1] if found else urn)) and parent not in found:
        found.append(parent)
    return found


def _selection_in(options: Json, section: str = "") -> Iterator[tuple[str, bool | list[str]]]:
    """Yield each switch and list that may choose entities. A list's items become digests."""
    for key, value in options.items():
        path = f"{section}{key}"
        if _SELECTS_NO_ENTITY.search(path) or key == "deny":
            continue
        if isinstance(value, dict):
            yield from _selection_in(value, f"{path}.")
        elif isinstance(value, list):
            if _LIMITS.search(path) or _TAKES_AWAY.search(path):
                yield path, sorted(short_digest(str(item)) for item in value)
        elif _ADDS.search(path) or _TAKES_AWAY.search(path):
            # A variable gives text, which DataHub reads as a switch.
            yield path, str(value).lower() not in ("false", "no", "off", "0", "none")


def _narrowed(before: Json, now: Json) -> Iterator[str]:
    """Yield the options that may select less than they did."""
    for path in {*before, *now}:
        old, new = before.get(path), now.get(path)
        takes_away = bool(_TAKES_AWAY.search(path))
        if old == new:
            continue
        if isinstance(new, list) and takes_away:
            is_narrower = not set(new) <= set(old if isinstance(old, list) else ())
        elif isinstance(new, list):
            is_narrower = not (old and isinstance(old, list) and set(old) <= set(new))
        elif new is None:
            # A switch is back at its default, which we do not know.
            is_narrower = isinstance(old, bool) and old != takes_away
        else:
            is_narrower = new == takes_away
        if is_narrower:
            yield path
