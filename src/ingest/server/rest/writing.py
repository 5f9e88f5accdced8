"""Routes that push, edit and delete."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from ingest.api.errors import ConflictError, did_you_mean
from ingest.catalog import ASSISTANT, DeleteRequest, EditRequest as Request, Pushed, edit_requests
from ingest.model import Json, ModelError
from ingest.model.record import Record
from ingest.model.registry import Registry
from ingest.model.urn import entity_type_of
from ingest.server.decoding import check_batch
from ingest.server.limits import Limit, Offset, Text
from ingest.server.pushes import PushBuilder
from ingest.server.rest.parameters import PREFIX, Change, Moment, Name, listed, moment
from ingest.server.routing import Call, PendingPush, Routes, Strict

routes = Routes(PREFIX, "Writing")

_MAX_TYPOS = 20
_ABOUT_PREVIOUS = "The one that you read, or blank. If it has changed since, the reply is a 409."
_Items = Annotated[list[Text], Meta(max_length=100)]


class EntityUpdate(Strict):
    urn: Annotated[str, Meta(examples=["urn:li:tag:pii"])]
    aspects: Annotated[
        dict[Text, Json],
        Meta(
            description="Each replaces what this pipeline said of that aspect.",
            examples=[{"tagProperties": {"name": "pii"}}],
        ),
    ] = {}
    series: Annotated[dict[Text, list[Json]], Meta(description="Time-series values.")] = {}
    patches: Annotated[dict[Text, Any], Meta(description="In either of DataHub's forms.")] = {}
    remove: Annotated[_Items, Meta(description="Aspects that this pipeline takes back.")] = []


class Update(Strict):
    entities: Annotated[list[EntityUpdate], Meta(min_length=1)]
    pipeline: Annotated[Text, Meta(description="By default, the token's name.")] | None = None
    run_id: Annotated[Text, Meta(description="Requests with one id are one run.")] | None = None


def _with_warnings(warnings: list[str], results: list[Pushed]) -> Pushed:
    return msgspec.structs.replace(results[0], warnings=warnings + results[0].warnings)


def _likely_typos(entities: list[EntityUpdate], registry: Registry) -> Iterator[str]:
    types = {entity_type_of(entity.urn) for entity in entities}
    aspects = {name for e in entities for name in (*e.aspects, *e.series, *e.patches)}
    for what, given, known in (
        ("entity type", types, registry.entities),
        ("aspect", aspects, registry.aspects),
    ):
        for name in sorted(given - known.keys())[:_MAX_TYPOS]:
            if hint := did_you_mean(name, known):
                yield f"The {what} `{name}` is not known, and was stored unchecked.{hint}"


@routes.add("POST /entities", "editor", reply=Pushed)
def push(call: Call, body: Update) -> PendingPush:
    """Store aspects of entities, all or none."""
    check_batch(len(body.entities), "entities")
    builder = PushBuilder(call.types, call)
    origin = call.origin("REST", body.pipeline, body.run_id)
    for entity in body.entities:
        records = [Record(name, aspect) for name, aspect in entity.aspects.items()]
        for name, values in entity.series.items():
            if not all(call.types.is_series(name, value) for value in values):
                raise ModelError(
                    f"{entity.urn}: {name} is no time series, or lacks timestampMillis"
                )
            records += (Record(name, value) for value in values)
        records += (Record(name, patch, "PATCH") for name, patch in entity.patches.items())
        records += (Record(name, None, "DELETE") for name in entity.remove)
        builder.add(origin, entity.urn, records)
    if not (pushes := builder.pushes()):
        raise ModelError("The entities have no aspects, series, patches or removals")
    return PendingPush(pushes, partial(_with_warnings, [*_likely_typos(body.entities, call.types)]))


class Items(Strict):
    """By name or by URN."""

    owners: _Items = []
    tags: _Items = []
    terms: _Items = []
    links: _Items = []
    domains: _Items = []


class EditRequest(Strict):
    urn: Name
    column: Text | None = None
    description: Annotated[str, Meta(description="Blank shows the source's again.")] | None = None
    add: Items = msgspec.field(default_factory=Items)
    remove: Items = msgspec.field(default_factory=Items)
    owner_type: Text | None = None
    link_label: Text | None = None
    previous_description: Annotated[str, Meta(description=_ABOUT_PREVIOUS)] | None = None
    propagation: Literal["none", "copies", "sensitive", "default"] | None = None
    deprecated: Annotated[bool, Meta(description="A note or replacement implies it.")] | None = None
    deprecation_note: str | None = None
    replacement: Name | None = None
    assistant: Annotated[bool, Meta(description="Record it as `assistant:NAME`.")] = False

    def requests(self) -> list[Request]:
        add, remove = map(msgspec.structs.asdict, (self.add, self.remove))
        details = self.owner_type, self.link_label, self.previous_description, self.propagation
        deprecation = self.deprecated, self.deprecation_note, self.replacement
        return edit_requests(add, remove, self.description, *details, *deprecation)


class Edited(msgspec.Struct):
    run_id: Annotated[str | None, Meta(description="Null if nothing has changed.")]
    changes: list[Change]
    notes: list[str]
    summary: str


@routes.add("POST /edits", "editor", "write")
def edit(call: Call, body: EditRequest) -> Edited:
    """Change an entity or a column as a person. That outlasts re-ingestion."""
    requests = body.requests()
    person = ASSISTANT + call.person if body.assistant else call.person
    done = call.catalog.edit(person, body.urn, requests, body.column)
    return Edited(done.run_id, listed(done.changes), done.notes, done.summary)


class ColumnMove(Strict):
    old: Text
    new: Text


class Move(Strict):
    """Give `new`, `columns` or both."""

    old: Name
    new: Name | None = None
    columns: Annotated[list[ColumnMove], Meta(max_length=1000)] = []
    dry_run: bool = False


class Moved(msgspec.Struct):
    run_id: str | None
    summary: str
    entities: list[Change]


@routes.add("POST /moves", "editor", "long")
def move(call: Call, body: Move) -> Moved:
    """Confirm the rename of an entity, or of its columns, so that their curation follows."""
    columns = [(each.old, each.new) for each in body.columns]
    done = call.catalog.move(call.person, body.old, body.new, columns, dry_run=body.dry_run)
    return Moved(done.run_id, done.summary, listed(done.changes))


class Deletion(Strict):
    """Give `urns` or `filters`."""

    urns: list[Name] = []
    filters: Annotated[dict[Text, _Items], Meta(examples=[{"platform": ["hive"]}])] = {}
    hard: bool = False
    aspect: Annotated[Text, Meta(description="Only this time series, or `all`.")] | None = None
    start: Moment | None = None
    end: Moment | None = None
    dry_run: bool = False
    expect: Annotated[int, Meta(description="Refuse unless exactly so many match.")] | None = None


class ListedUrns(Strict):
    """These page the reply's `urns`. They do not limit the delete."""

    urns_offset: Offset = 0
    urns_limit: Limit = 100


class Deleted(msgspec.Struct):
    run_id: str | None
    total: int
    urns: list[str]
    references: int
    series_values: int
    skipped: Annotated[list[str], Meta(description="Some that can only be hard-deleted.")]


@routes.add("POST /delete", "admin", "long")
def delete(call: Call, query: ListedUrns, body: Deletion) -> Deleted:
    """Delete entities or time series, as a run that can be rolled back."""
    check_batch(len(body.urns), "URNs")
    request = DeleteRequest(
        body.urns,
        body.filters,
        body.hard,
        series=body.aspect is not None,
        aspect=None if body.aspect == "all" else body.aspect,
        start=moment(body.start, "start"),
        end=moment(body.end, "end"),
    )
    preview = call.catalog.preview_delete(request)
    if body.expect not in (None, len(preview.urns)):
        raise ConflictError(f"{len(preview.urns):,} entities match now. Nothing was deleted.")
    run_id = None if body.dry_run else call.catalog.delete(call.person, request, preview).run_id
    page = preview.urns[query.urns_offset :][: query.urns_limit]
    counts = preview.references, preview.series_values
    return Deleted(run_id, len(preview.urns), page, *counts, preview.skipped[: query.urns_limit])
