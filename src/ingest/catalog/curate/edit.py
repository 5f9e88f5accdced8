"""A person adds or removes an owner, tag, term, link or domain, or sets a description."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple, get_args
from urllib.parse import urlsplit

from msgspec.structs import replace
from sqlalchemy import Connection

from ingest.api.errors import ConfigError, ConflictError, NotFoundError, did_you_mean
from ingest.catalog.curate.manual_run import ManualRun, RunResult
from ingest.catalog.index.current import Current, by_id, by_urn
from ingest.catalog.index.entries import short_name
from ingest.catalog.index.postings import ids_of, sets_starting
from ingest.catalog.read.cards import bodies_of, description_of
from ingest.catalog.read.columns import columns_of
from ingest.catalog.read.filters import REFERENCE_FACETS
from ingest.catalog.read.names import LABEL_TYPES, find, no_column, referred_to
from ingest.catalog.read.old_names import present_column
from ingest.catalog.read.relations import siblings_of
from ingest.catalog.replay.edits import edited, in_force
from ingest.catalog.replay.statement import Edit
from ingest.catalog.store.model_store import types_of
from ingest.catalog.write.refold import EVERY_CHANGE, fold_stored, load_purges
from ingest.config.references import ownership_type, reference
from ingest.model import Json, ModelError
from ingest.model.aspects import no_stamp
from ingest.model.builtin import BUILT_IN_TYPES
from ingest.model.field_paths import simple_path
from ingest.model.registry import values_at
from ingest.model.urn import entity_type_of

EditKind = Literal["owner", "tag", "term", "link", "domain", "description"]

MAX_TEXT = 100_000
_NOTES, _SCHEMA = "editableSchemaMetadata", "schemaMetadata"
_LISTS = {
    "owner": ("ownership", "owners", "owner"),
    "tag": ("globalTags", "tags", "tag"),
    "term": ("glossaryTerms", "terms", "urn"),
    "link": ("institutionalMemory", "elements", "url"),
    "domain": ("domains", "domains", None),
}


class EditRequest(NamedTuple):
    kind: EditKind
    value: str
    remove: bool = False
    detail: str | None = None
    """An owner's type, or a link's label."""
    replaces: str | None = None
    """The description that the person started from, or its `fingerprint`. If the catalog shows
    another one by now, the edit is refused."""


def edit_requests(
    add: Mapping[str, Iterable[str] | None],
    remove: Mapping[str, Iterable[str] | None],
    description: str | None = None,
    owner_type: str | None = None,
    link_label: str | None = None,
    replaces: str | None = None,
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
    aspects = bodies_of(connection, [row])[row.urn]
    column = column and present_column(connection, row.urn, column)
    only_removes = all(request.remove or not request.value.strip() for request in requests)
    path = None if column is None else _column_path(row, aspects, column, only_removes)
    draft, notes = _Draft(connection, row, aspects, path), []
    for request in requests:
        notes += draft.change(request)
    act = ManualRun(connection, person, "edit", detailed=EVERY_CHANGE)
    act.edit(row.urn, draft.edits)
    place = f"{row.label or short_name(row.urn)}{f'.{simple_path(path)}' if path else ''}"
    kinds = [*dict.fromkeys(request.kind for request in requests)]
    report = {"urn": row.urn, "edited": kinds, "notes": notes}
    done = act.record(f"Edit of {place}: {', '.join(kinds)}", report)
    done.notes = notes
    return done


class _Draft:
    """Collects the edits of one run, each made in view of those before it."""

    def __init__(
        self, connection: Connection, row: Current, aspects: Json, column: str | None
    ) -> None:
        self._connection, self._row, self._column = connection, row, column
        self._types = types_of(connection)
        self._entity = self._types.entity(entity_type_of(row.urn))
        self._shown = dict(aspects)
        state, bodies = fold_stored(connection, row.urn)
        self._from_sources = {name: bodies.get(digest) for name, digest in state.unedited.items()}
        self._earlier = [edit for _, edit in state.edits]
        self.edits: list[Edit] = []

    def change(self, request: EditRequest) -> list[str]:
        """Make the edits for one request, and return the notes for the person."""
        for text in (request.value, request.detail or ""):
            if len(text) > MAX_TEXT or text != text.encode(errors="replace").decode():
                limit = f"{MAX_TEXT:,} characters at most"
                raise ConfigError(f"The {request.kind} should be text of {limit}.")
        if request.kind == "description":
            self._refuse_overwriting(request)
            self._describe("" if request.remove else request.value)
            return []
        if not request.value.strip():
            raise ConfigError(f"Name the {request.kind}.")
        if self._column and request.kind not in ("tag", "term"):
            raise ConfigError(
                f"A column takes tags, terms and a description, but no {request.kind}."
            )
        if _LISTS[request.kind][0] in self._entity.lacks:
            raise ConfigError(f"A {self._entity.name} takes no {request.kind}.")
        if request.remove:
            self._remove(request)
            return []
        return self._add(request)

    def _refuse_overwriting(self, request: EditRequest) -> None:
        """Raise if the description is neither the one that the person saw nor the new one."""
        if request.replaces is None:
            return
        shown = {name: body for name, body in self._shown.items() if body is not None}
        current = description_of(shown, self._types) or ""
        if self._column:
            siblings = bodies_of(self._connection, siblings_of(self._connection, shown))
            described = {c.path: c.description for c in columns_of(shown, siblings.values())}
            current = described.get(simple_path(self._column), "")
        is_unchanged = request.replaces in (current, fingerprint(current))
        if not is_unchanged and current.split() != request.value.split():
            raise ConflictError(
                f"The description has changed since it was read. Now it is:\n{current}",
                in_portal="The description has changed since you opened the page. Copy your text, "
                f"reload that page and edit again.\n\nYours:\n{request.value}\n\nNow:\n{current}",
            )

    def _describe(self, text: str) -> None:
        aspect = _NOTES if self._column else self._entity.described_in
        if aspect is None:
            raise ConfigError(f"A {self._entity.name} has no description.")
        field = self._types.aspect(aspect).description or "description"
        if text.strip():
            self._apply([Edit("set", aspect, field, text, self._column)])
        else:
            self._apply([Edit("withdraw", aspect, field, None, self._column)])

    def _add(self, request: EditRequest) -> list[str]:
        value = self._identify(request)
        hides = self._hides(request, value)
        if _changes(hides, self._from_sources) and not _changes(hides, self._shown):
            self._apply([replace(hide, verb="withdraw") for hide in hides])
            # It is the source's again, and goes when the source stops saying it.
            if not request.detail and value not in load_purges(self._connection):
                return []
        request = request._replace(
            detail=request.detail or self._present_detail(request.kind, value)
        )
        self._apply([replace(hides[0], verb="add", value=_new_item(request, value))])
        return [] if request.kind == "link" else _if_unknown(self._connection, request.kind, value)

    def _remove(self, request: EditRequest) -> None:
        """Withdraw what people did about the item, and hide it if a source says it."""
        hides = self._hides(request, self._identify(request))
        if not _changes(hides, self._shown):
            holder = f"The column {simple_path(self._column)}" if self._column else self._row.label
            raise NotFoundError(f"{holder} has no {request.kind} {request.value}.")
        self._apply([replace(hide, verb="withdraw") for hide in hides])
        if _changes(hides, self._from_sources):
            self._apply(hides)

    def _identify(self, request: EditRequest) -> str:
        """Return a link's address, or the URN that a name stands for."""
        if request.kind == "link":
            return request.value.strip()
        types = REFERENCE_FACETS[request.kind]
        if request.remove:
            # The entity may have got it before the name came to mean something else.
            with suppress(ValueError):
                literal = reference(request.value, *types)
                if _changes(self._hides(request, literal), self._shown):
                    return literal
        return referred_to(self._connection, request.value, *types)

    def _hides(self, request: EditRequest, value: str) -> list[Edit]:
        """Return an edit that hides the item for each list that may hold it, people's first."""
        aspect, field, key = _LISTS[request.kind]
        target = None if request.kind == "link" else value
        item: Any = {key: value} if key else value
        if request.kind == "owner" and request.detail:
            item |= _role(request.detail)
        if self._column:
            path = f"{aspect}.{field}"
            return [Edit("hide", a, path, item, self._column, target) for a in (_NOTES, _SCHEMA)]
        hides = [Edit("hide", aspect, field, item, None, target)]
        if request.kind == "domain":
            hides.append(Edit("hide", aspect, "domainAssociations", {"domain": item}, None, target))
        return hides

    def _present_detail(self, kind: EditKind, value: str) -> str | None:
        """Return the role that the owner has already, or the label that the link has."""
        aspect, field, key = _LISTS[kind]
        for item in values_at(self._shown, f"{aspect}.{field}"):
            if kind == "owner" and item[key] == value:
                return str(item.get("typeUrn") or item["type"])
            if kind == "link" and item[key] == value:
                return str(item["description"])
        return None

    def _apply(self, edits: list[Edit]) -> None:
        self.edits += edits
        standing = [edit for _, edit in in_force(enumerate([*self._earlier, *self.edits]))]
        for name in {edit.aspect for edit in edits}:
            body = self._from_sources.get(name)
            for each in (edit for edit in standing if edit.aspect == name):
                body = edited(
                    self._types.aspect(name), body, each, short_name(self._row.urn, self._types)
                )
            self._shown[name] = body
            try:
                if body is not None and edits[0].verb != "withdraw":
                    self._types.check_aspect(name, body)
            except ModelError as error:
                raise ConfigError(f"That would leave {name} malformed: {error}.") from None


def _changes(hides: list[Edit], aspects: Json) -> bool:
    """Return whether these aspects hold anything that the edits would hide."""
    return any(
        edited(BUILT_IN_TYPES.aspect(hide.aspect), body, hide, "") != body
        for hide in hides
        if (body := aspects.get(hide.aspect))
    )


def _if_unknown(connection: Connection, kind: str, urn: str) -> list[str]:
    """Return a note if a label is new. Any name makes one, so a typo would pass unseen."""
    row = by_urn(connection, [urn]).get(urn)
    if row and (row.exists or ids_of(connection, kind, urn)):
        return []
    described = by_id(connection, ids_of(connection, "type", *REFERENCE_FACETS[kind])).values()
    names = [*map(short_name, sets_starting(connection, kind)), *(r.label or "" for r in described)]
    name = short_name(urn)
    return [f"The {kind} {name} is new to the catalog.{did_you_mean(name, names)}"]


def _column_path(row: Current, aspects: Json, typed: str, only_removes: bool) -> str:
    paths: list[str] = values_at(aspects, f"{_SCHEMA}.fields.fieldPath")
    if only_removes:
        # Notes outlast their column.
        paths += values_at(aspects, f"{_NOTES}.editableSchemaFieldInfo.fieldPath")
    exact = [path for path in paths if typed in (path, simple_path(path))]
    alike = [path for path in paths if typed.lower() == simple_path(path).lower()]
    if exact or len({*map(simple_path, alike)}) == 1:
        return (exact or alike)[0]
    raise no_column(row, typed, sorted({*map(simple_path, paths)}))


def _new_item(request: EditRequest, value: str) -> Any:
    key = _LISTS[request.kind][2]
    if request.kind == "link":
        if not is_web_address(value):
            raise ConfigError(f"{value!r} is not a link; one starts with https:// or http://.")
        return {key: value, "description": request.detail or value, "createStamp": no_stamp()}
    if request.kind == "owner":
        return {key: value, **_role(request.detail or "TECHNICAL_OWNER")}
    return {key: value} if key else value


def _role(text: str) -> Json:
    try:
        role = ownership_type(text)
    except ValueError as error:
        raise ConfigError(f"{str(error).rstrip('.')}.".replace("?.", "?")) from None
    return {"type": "CUSTOM", "typeUrn": role} if role.startswith("urn:") else {"type": role}


def is_web_address(url: str) -> bool:
    """Return whether text is an http or https URL."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and bool(parts.netloc) and url.isprintable()
