"""A person adds or removes an owner, tag, term, link or domain, or sets a description or a mode."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import get_args

from sqlalchemy import Connection

from ingest.api.errors import ConfigError, ConflictError, NotFoundError, did_you_mean
from ingest.catalog.curate.draft import DEFAULT_MODE, Draft, EditKind, EditRequest
from ingest.catalog.curate.manual_run import ManualRun, RunResult
from ingest.catalog.index.current import Current, by_id, by_urn
from ingest.catalog.index.entries import short_name
from ingest.catalog.index.inheritance.loading import Loader
from ingest.catalog.index.inheritance.marks import DESCRIPTION, Mark
from ingest.catalog.index.inheritance.rules import labels_offered
from ingest.catalog.index.postings import ids_of, sets_starting
from ingest.catalog.read.cards import bodies_of
from ingest.catalog.read.filters import REFERENCE_FACETS
from ingest.catalog.read.names import LABEL_TYPES, find, no_column, referred_to
from ingest.catalog.read.old_names import present_column
from ingest.catalog.replay.statement import Statement
from ingest.catalog.write.refold import EVERY_CHANGE, load_purges
from ingest.config.references import reference
from ingest.model import Json
from ingest.model.field_paths import simple_path
from ingest.model.links import column_of
from ingest.model.propagation import STOPPED
from ingest.model.registry import values_at
from ingest.model.urn import entity_type_of

MAX_TEXT = 100_000
_NOTES, _SCHEMA = "editableSchemaMetadata", "schemaMetadata"


def edit_requests(
    add: Mapping[str, Iterable[str] | None],
    remove: Mapping[str, Iterable[str] | None],
    description: str | None = None,
    owner_type: str | None = None,
    link_label: str | None = None,
    replaces: str | None = None,
    propagation: str | None = None,
) -> list[EditRequest]:
    """Return the requests for these changes, removals first.

    `add` and `remove` have `owners`, `tags`, `terms`, `links` and `domains`.
    """
    details = {"owner": owner_type, "link": link_label}
    requests = [
        EditRequest(kind, value, removes, details.get(kind))
        for removes, items in ((True, remove), (False, add))
        for kind in get_args(EditKind)
        for value in items.get(f"{kind}s") or ()
    ]
    if description is not None:
        requests.append(EditRequest("description", description, replaces=replaces))
    elif replaces is not None:
        raise ConfigError("The previous description needs a new `description` with it.")
    if propagation is not None:
        requests.append(EditRequest("propagation", propagation))
    return requests


def fingerprint(text: str | None) -> str:
    """Return a short digest of a description, for a form to send back in place of the text."""
    return hashlib.sha256((text or "").encode(errors="replace")).hexdigest()[:16]


def edit(
    connection: Connection,
    person: str,
    name: str,
    requests: Sequence[EditRequest],
    column: str | None = None,
) -> RunResult:
    """Make all of the requested changes to an entity or a column, as one run."""
    if not requests:
        raise ConfigError("Say what to change.")
    if column == "":
        raise ConfigError("A column without a name cannot be edited.")
    row = find(connection, name, referred=True)
    if not row.exists and entity_type_of(row.urn) not in LABEL_TYPES:
        raise NotFoundError(f"{row.urn} is not in the catalog.")
    column = column and present_column(connection, row.urn, column)
    draft, notes = _AssetDraft(connection, row, column, requests), []
    row, path = draft.main.row, draft.main.column
    for request in requests:
        notes += draft.change(request)
    act = ManualRun(connection, person, "edit", detailed=EVERY_CHANGE)
    edits = {each.row.urn: each.edits for each in draft.parts if each.edits or each is draft.main}
    act.store({urn: Statement(edits=own) for urn, own in edits.items()})
    act.apply([*edits])
    place = f"{row.label or short_name(row.urn)}{f'.{simple_path(path)}' if path else ''}"
    kinds = [*dict.fromkeys(request.kind for request in requests)]
    report = {"urn": row.urn, "edited": kinds, "notes": notes}
    done = act.record(f"Edit of {place}: {', '.join(kinds)}", report)
    done.notes = notes
    return done


class _AssetDraft:
    """Collects the edits of one run. Most go to `main`, but a removal reaches the whole asset.

    An item may be shown because a sibling or a `schemaField` entity has it, or by inheritance.
    """

    def __init__(
        self,
        connection: Connection,
        row: Current,
        typed: str | None,
        requests: Sequence[EditRequest],
    ) -> None:
        self._connection, self._loader = connection, Loader(connection)
        (self._asset,) = self._loader.load_assets([row.id])
        rows = [row, *(each for each in self._asset.members if each.exists and each != row)]
        bodies = bodies_of(connection, [*rows, *self._asset.field_entities])
        paths: dict[Current, str | None] = dict.fromkeys(rows)
        self._is_listed = True
        if typed is not None:
            removes = all(request.remove or not request.value.strip() for request in requests)
            paths = {r: p for r in rows if (p := _column_path(bodies[r.urn], typed, removes))}
            self._is_listed = bool(paths)
            paths = paths or {row: self._unlisted_column(row, typed, requests)}
            name = simple_path(path := next(iter(paths.values())) or "")
            # A sibling may hold notes or a stop without listing the column.
            paths |= {each: path for each in rows if each not in paths}
            for each in self._asset.field_entities:
                if self._asset.key(column_of(each.urn).name) == self._asset.key(name):
                    paths[each] = None
        self.parts = [Draft(connection, r, bodies[r.urn], path) for r, path in paths.items()]
        self.main = self.parts[0]

    def change(self, request: EditRequest) -> list[str]:
        """Make the edits for one request, and return the notes for the person."""
        for text in (request.value, request.detail or ""):
            if len(text) > MAX_TEXT or text != text.encode(errors="replace").decode():
                limit = f"{MAX_TEXT:,} characters at most"
                raise ConfigError(f"The {request.kind} should be text of {limit}.")
        if request.kind == "description":
            self._refuse_overwriting(request)
            self.main.describe("" if request.remove else request.value)
            return []
        self.main.check(request)
        if request.kind == "propagation":
            self.main.set_mode(DEFAULT_MODE if request.remove else request.value.strip())
            return []
        if request.remove:
            self._remove(request)
            return []
        return self._add(request)

    def _add(self, request: EditRequest) -> list[str]:
        """Add an item, unless it is enough to let a source or a column upstream give it again."""
        value = self._identify(request)
        is_back = [part.end_hiding(request, value) for part in self.parts]
        was_stopped = [part.end_stop(request, value) for part in self.parts if part.column]
        if any(was_stopped) and (not self._is_listed or value in self._offered):
            return []
        # It is the source's again, and goes when the source stops saying it.
        if any(is_back) and not request.detail and value not in load_purges(self._connection):
            return []
        self.main.add(request, value)
        return [] if request.kind == "link" else _if_unknown(self._connection, request.kind, value)

    def _remove(self, request: EditRequest) -> None:
        """Withdraw what people did about the item, and keep sources and lineage from giving it."""
        value, column = self._identify(request), self.main.column
        holders = [part for part in self.parts if part.shows(request, value)]
        if not holders and value not in self._inherited():
            holder = f"The column {simple_path(column)}" if column else self.main.row.label
            raise NotFoundError(f"{holder} has no {request.kind} {request.value}.")
        is_said = [part.remove(request, value) for part in holders]
        if column and (any(is_said) or value in self._offered):
            self.main.stop(request, value)

    def _identify(self, request: EditRequest) -> str:
        """Return a link's address, or the URN that a name stands for."""
        if request.kind == "link":
            return request.value.strip()
        types = REFERENCE_FACETS[request.kind]
        if request.remove:
            # The entity may have got it before the name came to mean something else.
            with suppress(ValueError):
                literal = reference(request.value, *types)
                is_shown = any(part.shows(request, literal) for part in self.parts)
                if is_shown or literal in self._inherited():
                    return literal
        return referred_to(self._connection, request.value, *types)

    def _inherited(self) -> dict[str, Mark]:
        column = simple_path(self.main.column or "")
        marks = self._loader.marks_of(self.main.row.urn).at(column)
        return {label: mark for label, mark in marks.items() if mark.hops}

    @cached_property
    def _offered(self) -> set[str]:
        return labels_offered(self._loader, self._asset, simple_path(self.main.column or ""))

    def _refuse_overwriting(self, request: EditRequest) -> None:
        """Raise if the description is neither the one that the person saw nor the new one."""
        if request.replaces is None:
            return
        current = seen = self.main.description()
        if column := self.main.column:
            current = seen = self._asset.descriptions.get(self._asset.key(simple_path(column)), "")
            if inherited := self._inherited().get(DESCRIPTION):
                seen = inherited.text
        is_unchanged = request.replaces in (current, fingerprint(current), seen)
        if not is_unchanged and current.split() != request.value.split():
            raise ConflictError(
                f"The description has changed since it was read. Now it is:\n{current}",
                in_portal="The description has changed since you opened the page. Copy your text, "
                f"reload that page and edit again.\n\nYours:\n{request.value}\n\nNow:\n{current}",
            )

    def _unlisted_column(self, row: Current, typed: str, requests: Sequence[EditRequest]) -> str:
        """Return a column that no schema lists. It takes only stops, and their ends."""
        marks, key = self._loader.marks_of(row.urn), self._asset.key(simple_path(typed))
        stops = self._asset.stops.get(key, ())

        def is_allowed(request: EditRequest) -> bool:
            if request.kind not in STOPPED:
                return False
            if request.remove:
                return key in marks.columns
            types = REFERENCE_FACETS[request.kind]
            return bool(stops) and referred_to(self._connection, request.value, *types) in stops

        if all(map(is_allowed, requests)):
            return marks.names.get(key, typed if stops else key)
        schema = bodies_of(self._connection, [row], [_SCHEMA])[row.urn]
        listed = map(simple_path, values_at(schema, f"{_SCHEMA}.fields.fieldPath"))
        raise no_column(row, typed, sorted({*listed, *self._asset.names.values()}))


def _if_unknown(connection: Connection, kind: str, urn: str) -> list[str]:
    """Return a note if a label is new. Any name makes one, so a typo would pass unseen."""
    row = by_urn(connection, [urn]).get(urn)
    if row and (row.exists or ids_of(connection, kind, urn)):
        return []
    described = by_id(connection, ids_of(connection, "type", *REFERENCE_FACETS[kind])).values()
    names = [*map(short_name, sets_starting(connection, kind)), *(r.label or "" for r in described)]
    name = short_name(urn)
    return [f"The {kind} {name} is new to the catalog.{did_you_mean(name, names)}"]


def _column_path(aspects: Json, typed: str, only_removes: bool) -> str | None:
    paths: list[str] = values_at(aspects, f"{_SCHEMA}.fields.fieldPath")
    if only_removes:
        # Notes outlast their column.
        paths += values_at(aspects, f"{_NOTES}.editableSchemaFieldInfo.fieldPath")
    exact = [path for path in paths if typed in (path, simple_path(path))]
    alike = [path for path in paths if typed.lower() == simple_path(path).lower()]
    return (exact or alike)[0] if exact or len({*map(simple_path, alike)}) == 1 else None
