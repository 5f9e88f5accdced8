"""Turns a person's requests into the edits of one entity."""

from functools import cached_property
from typing import Any, Literal, NamedTuple
from urllib.parse import urlsplit

from msgspec.structs import replace
from sqlalchemy import Connection

from ingest.api.errors import ConfigError
from ingest.catalog.index.current import Current
from ingest.catalog.index.entries import short_name
from ingest.catalog.read.cards import description_of
from ingest.catalog.replay.edits import edited, in_force
from ingest.catalog.replay.facts import deprecation_details
from ingest.catalog.replay.statement import Edit
from ingest.catalog.store.bodies import canonical
from ingest.catalog.store.model_store import types_of
from ingest.catalog.write.refold import fold_stored
from ingest.config.names import ownership_type
from ingest.model import Json, ModelError
from ingest.model.aspects import no_stamp
from ingest.model.builtin import BUILT_IN_TYPES
from ingest.model.field_paths import simple_path
from ingest.model.propagation import MODES, PROPAGATION, STOPPED, STOPS, mode_of
from ingest.model.registry import columns_in, values_at
from ingest.model.urn import entity_type_of

EditKind = Literal[
    "owner", "tag", "term", "link", "domain", "description", "propagation", "deprecation"
]

DEFAULT_MODE = "default"
"""Given as a label's mode, it withdraws the one that people have set."""
_NOTES, _SCHEMA, _DEPRECATION = "editableSchemaMetadata", "schemaMetadata", "deprecation"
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
    """A name, an address, a mode, the description, or a deprecation's note."""
    remove: bool = False
    detail: str | None = None
    """An owner's type, a link's label, or what replaces something deprecated."""
    replaces: str | None = None
    """The description or deprecation that the person started from, or its `fingerprint`. If the
    catalog shows another one by now, the edit is refused."""


class Draft:
    """Collects the edits of one entity, each made in view of those before it."""

    def __init__(
        self, connection: Connection, row: Current, aspects: Json, column: str | None
    ) -> None:
        self._connection, self.row, self.column = connection, row, column
        self._types = types_of(connection)
        self._entity = self._types.entity(entity_type_of(row.urn))
        self._shown = dict(aspects)
        self.edits: list[Edit] = []

    @cached_property
    def _stored(self) -> tuple[Json, list[Edit]]:
        """What the sources say, and people's earlier edits. It takes a replay."""
        state, bodies = fold_stored(self._connection, self.row.urn)
        said = {name: bodies.get(digest) for name, digest in state.unedited.items()}
        return said, [edit for _, edit in state.edits]

    @property
    def _from_sources(self) -> Json:
        return self._stored[0]

    def aspects(self) -> Json:
        """Return what the entity shows."""
        return {name: body for name, body in self._shown.items() if body is not None}

    def state(self) -> tuple[Json, set[bytes]]:
        """Return what the entity shows and what people hold of it. An edit changes either."""
        return self.aspects(), {canonical(edit) for edit in self._standing()}

    def check(self, request: EditRequest) -> None:
        """Raise unless the entity or the column takes this kind of item."""
        if not request.value.strip():
            raise ConfigError(f"Name the {request.kind}.")
        if self.column and request.kind not in STOPPED:
            raise ConfigError(
                f"A column takes tags, terms, a description and deprecation, but no {request.kind}."
            )
        if request.kind == "propagation":
            if self._entity.name not in ("tag", "glossaryTerm"):
                raise ConfigError(f"Only tags and terms propagate, and not {self.row.urn}.")
        elif _LISTS[request.kind][0] in self._entity.lacks:
            raise ConfigError(f"A {self._entity.name} takes no {request.kind}.")

    def description(self) -> str:
        """Return the description that the entity shows."""
        return description_of(self.aspects(), self._types) or ""

    def describe(self, text: str) -> None:
        """Set the description, or with a blank one withdraw people's."""
        aspect = _NOTES if self.column else self._entity.described_in
        if aspect is None:
            raise ConfigError(f"A {self._entity.name} has no description.")
        field = self._types.aspect(aspect).description or "description"
        if text.strip():
            self._apply([Edit("set", aspect, field, text, self.column)])
        else:
            self._apply([Edit("withdraw", aspect, field, None, self.column)])

    def deprecation(self) -> Json | None:
        """Return the deprecation that the entity or the column shows, if it is deprecated."""
        return deprecation_in(self.aspects(), self.column)

    def deprecate(self, details: Json) -> None:
        """Mark the entity or the column as deprecated, in place of what was said of that."""
        self._apply([self._deprecating({"deprecated": True} | details)])

    def end_deprecation(self) -> None:
        """Withdraw people's deprecation, and overrule a source's."""
        if self.deprecation():
            self._withdraw([self._deprecating({})])
        if self.deprecation():
            self._apply([self._deprecating({"deprecated": False, "note": ""})])

    def _deprecating(self, body: Json) -> Edit:
        body = body | {"actor": no_stamp()["actor"]}
        if self.column:
            return Edit("set", _NOTES, _DEPRECATION, body, self.column)
        return Edit("set", _DEPRECATION, "", body)

    def mode(self) -> str:
        """Return how far a tag or a term travels."""
        return mode_of(self.row.urn, self._shown.get(PROPAGATION))

    def set_mode(self, mode: str) -> None:
        """Set how far a tag or a term travels."""
        if mode == DEFAULT_MODE:
            self._apply([Edit("withdraw", PROPAGATION, "mode", None)])
        elif mode in MODES:
            self._apply([Edit("set", PROPAGATION, "mode", mode)])
        else:
            raise ConfigError(f"The propagation is {', '.join(MODES)} or {DEFAULT_MODE}.")

    def shows(self, request: EditRequest, value: str) -> bool:
        """Return whether the entity itself has the item."""
        return _changes(self._hides(request, value), self._shown)

    def detail(self, kind: EditKind, value: str) -> str | None:
        """Return the role that the owner has already, or the label that the link has."""
        aspect, field, key = _LISTS[kind]
        for item in values_at(self._shown, f"{aspect}.{field}"):
            if kind == "owner" and item[key] == value:
                return str(item.get("typeUrn") or item["type"])
            if kind == "link" and item[key] == value:
                return str(item["description"])
        return None

    def add(self, request: EditRequest, value: str) -> None:
        """Add an item as the person's."""
        detail = request.detail or self.detail(request.kind, value)
        item = _new_item(request._replace(detail=detail), value)
        self._apply([replace(self._hides(request, value)[0], verb="add", value=item)])

    def remove(self, request: EditRequest, value: str) -> bool:
        """Withdraw people's edits of an item. If a source says it, hide it and return True."""
        hides = self._hides(request, value)
        self._withdraw(hides)
        if is_said := _changes(hides, self._from_sources):
            self._apply(hides)
        return is_said

    def end_hiding(self, request: EditRequest, value: str) -> bool:
        """If a source says the item and an edit hides it, show it again and return True."""
        hides = self._hides(request, value)
        if is_hidden := _changes(hides, self._from_sources) and not _changes(hides, self._shown):
            self._withdraw(hides)
        return is_hidden

    def stop(self, request: EditRequest, value: str) -> None:
        """Keep the column from inheriting a label, and from getting it from a source later on."""
        hides = [hide for hide in self._hides(request, value) if hide not in self.edits]
        stop = Edit("add", STOPS, STOPPED[request.kind], value, self.column, value)
        self._apply([stop, *hides])

    def end_stop(self, request: EditRequest, value: str) -> bool:
        """If the entity stops a label at the column, end that and return True."""
        wanted = simple_path(self.column or "").lower()
        ends = [
            Edit("hide", STOPS, STOPPED[request.kind], value, entry["fieldPath"], value)
            for entry in columns_in(self._types.aspect(STOPS), self._shown.get(STOPS, {}))
            if simple_path(entry["fieldPath"]).lower() == wanted
            and value in entry.get(STOPPED[request.kind], ())
        ]
        if ends and not self.shows(request, value):
            self._withdraw(self._hides(request, value))
        self._withdraw(ends)
        if _changes(ends, self._from_sources):
            self._apply(ends)
        return bool(ends)

    def _withdraw(self, edits: list[Edit]) -> None:
        self._apply([replace(edit, verb="withdraw") for edit in edits])

    def _hides(self, request: EditRequest, value: str) -> list[Edit]:
        """Return an edit that hides the item for each list that may hold it, people's first."""
        aspect, field, key = _LISTS[request.kind]
        target = None if request.kind == "link" else value
        item: Any = {key: value} if key else value
        if request.kind == "owner" and request.detail:
            item |= _role(request.detail)
        if self.column:
            path = f"{aspect}.{field}"
            return [Edit("hide", a, path, item, self.column, target) for a in (_NOTES, _SCHEMA)]
        hides = [Edit("hide", aspect, field, item, None, target)]
        if request.kind == "domain":
            hides.append(Edit("hide", aspect, "domainAssociations", {"domain": item}, None, target))
        return hides

    def _standing(self) -> list[Edit]:
        return [edit for _, edit in in_force(enumerate([*self._stored[1], *self.edits]))]

    def _apply(self, edits: list[Edit]) -> None:
        self.edits += edits
        standing = self._standing()
        for name in {edit.aspect for edit in edits}:
            body = self._from_sources.get(name)
            for each in (edit for edit in standing if edit.aspect == name):
                body = edited(
                    self._types.aspect(name), body, each, short_name(self.row.urn, self._types)
                )
            self._shown[name] = body
            try:
                if body is not None and edits[0].verb != "withdraw":
                    self._types.check_aspect(name, body)
            except ModelError as error:
                raise ConfigError(f"That would leave {name} malformed: {error}.") from None


def deprecation_in(aspects: Json, column: str | None) -> Json | None:
    """Return an entity's or its column's deprecation, if it is deprecated."""
    found = [aspects.get(_DEPRECATION)]
    if column:
        found = [
            entry[_DEPRECATION]
            for path in (f"{_SCHEMA}.fields", f"{_NOTES}.editableSchemaFieldInfo")
            for entry in values_at(aspects, path)
            if _DEPRECATION in entry and simple_path(entry["fieldPath"]) == simple_path(column)
        ]
    return found[-1] if found and deprecation_details(found[-1]) is not None else None


def _changes(hides: list[Edit], aspects: Json) -> bool:
    """Return whether these aspects hold anything that the edits would hide."""
    return any(
        edited(BUILT_IN_TYPES.aspect(hide.aspect), body, hide, "") != body
        for hide in hides
        if (body := aspects.get(hide.aspect))
    )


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
