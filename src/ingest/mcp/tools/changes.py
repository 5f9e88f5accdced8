"""The `changes` tool."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Annotated

from msgspec import Meta

from ingest.api.errors import ConfigError, NotFoundError
from ingest.catalog import PAGE, Catalog, EntityChange, Event, RunRecord, iso_time, subject
from ingest.io import times
from ingest.mcp.answers import Answer, Page, present
from ingest.mcp.tool import Arguments, Limit, Offset, Text
from ingest.mcp.tools.naming import find_table
from ingest.model import Json
from ingest.model.registry import Registry

_EVENTS_IN_AN_ITEM = 10
_COUNTED = ("added", "changed", "removed", "renamed")


class Changes(Arguments):
    name: Annotated[Text, Meta(description="A name or a URN. Empty for the whole catalog.")] = ""
    run_id: Annotated[Text, Meta(description="In place of a name: what this run changed.")] = ""
    since: Annotated[Text, Meta(description="A date, or an age such as 12h or 7d.")] = ""
    offset: Offset = 0
    limit: Limit = 20


def changes(catalog: Catalog, asked: Changes) -> Answer:
    """List what has changed in an asset's columns, owners, tags, descriptions or lineage.

    It is newest first, with who did it. Without a name, it lists the latest runs that changed the
    catalog, and `run_id` then gives the changes of one.
    """
    if asked.run_id and (asked.name or asked.since):
        raise ConfigError("Give `run_id` without `name` and `since`.")
    if asked.run_id:
        return _of_run(catalog, asked)
    start = _moment(asked.since) if asked.since else None
    return _of_asset(catalog, asked, start) if asked.name else _lately(catalog, asked, start)


def _moment(text: str) -> int:
    for spelling in (f"-{text.strip().removesuffix(' ago')}", text):
        with suppress(ValueError, OverflowError):
            return times.moment(spelling, None)
    raise ConfigError("`since` should be a date such as 2025-01-31, or an age such as 12h or 7d.")


def _of_asset(catalog: Catalog, asked: Changes, start: int | None) -> Answer:
    urn, notes = find_table(catalog, asked.name)
    types, siblings = catalog.model().registry(), []
    # What has left the catalog still has a history.
    with suppress(NotFoundError):
        siblings = catalog.describe(urn).siblings
    versions = [(v, u) for u in (urn, *siblings) for v in catalog.timeline(u, (), start, None)]
    versions.sort(key=lambda pair: pair[0].timestamp)
    items = []
    for version, member in reversed(versions):
        origin = present(time=version.time, by=version.author, run_id=version.run_id)
        origin |= present(of=member != urn and member, summary=version.summary)
        if version.change in ("added", "removed"):
            items.append(origin | {"change": version.change})
        else:
            items += (origin | {"events": some} for some in _in_parts(version.events, types))
    return Answer({"urn": urn}, Page.of("changes", items, asked.offset, asked.limit), notes)


def _in_parts(events: Sequence[Event], types: Registry) -> Iterator[list[Json]]:
    """Yield the events a few at a time, so that paging reaches all of a large change."""
    for first in range(0, len(events), _EVENTS_IN_AN_ITEM):
        yield [_event(event, types) for event in events[first : first + _EVENTS_IN_AN_ITEM]]


def _event(event: Event, types: Registry) -> Json:
    what = subject(event.kind, event.column, event.item, types)
    # As text, a large object can be cut.
    before, after = (
        json.dumps(v) if isinstance(v, dict) else v for v in (event.before, event.after)
    )
    return {event.change: what} | present(before=before, after=after, breaking=event.breaking)


def _lately(catalog: Catalog, asked: Changes, start: int | None) -> Answer:
    runs = catalog.runs(writer=None, limit=PAGE, switches=True, start=start)
    items = [item for item in map(_run, runs) if item.keys() & _COUNTED]
    notes = [f"Only the last {PAGE} runs were looked at. `sql` has all."] * (len(runs) == PAGE)
    return Answer({}, Page.of("runs", items, asked.offset, asked.limit), notes)


def _run(run: RunRecord) -> Json:
    counts = run.report.get("changes") or {}
    return present(
        run_id=run.id,
        time=iso_time(run.ended_at or run.started_at),
        by=run.writer,
        status=run.status != "succeeded" and run.status,
        summary=run.report.get("summary"),
        **{verb: counts.get(verb) or None for verb in _COUNTED},
    )


def _of_run(catalog: Catalog, asked: Changes) -> Answer:
    run, changed = catalog.run(asked.run_id, asked.offset, asked.limit + 1)
    types = catalog.model().registry()
    items = [entity_change(change, types) for change in changed[: asked.limit]]
    total = None if changed[asked.limit :] else asked.offset + len(items)
    return Answer(_run(run), Page("entities", items, asked.offset, total))


def entity_change(change: EntityChange, types: Registry) -> Json:
    """Return what a run did to one entity. One that came or went whole has no events."""
    events = [] if change.verb in ("added", "removed") else change.events or []
    listed = [_event(event, types) for event in sorted(events, key=lambda e: not e.breaking)]
    return present(urn=change.urn, change=change.verb, events=listed)
