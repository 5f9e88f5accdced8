"""Works out what a person's requests do to an asset, before anything is stored."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from sqlalchemy import Connection

from ingest.api.errors import ConfigError, ConflictError, NotFoundError
from ingest.catalog.curate.asset_view import AssetLoader, AssetView
from ingest.catalog.curate.differences import Difference
from ingest.catalog.curate.draft import DEFAULT_MODE, EditRequest
from ingest.catalog.index.current import by_urn
from ingest.catalog.index.entries import short_name
from ingest.catalog.index.inheritance.marks import DESCRIPTION
from ingest.catalog.index.inheritance.rules import labels_offered
from ingest.catalog.read.choices import note_if_new
from ingest.catalog.read.filters import REFERENCE_FACETS
from ingest.catalog.read.names import find, no_column, referred_to, resolve
from ingest.catalog.replay.facts import deprecation_details
from ingest.catalog.write.refold import load_purges
from ingest.config.names import reference
from ingest.model.field_paths import simple_path
from ingest.model.links import column_of
from ingest.model.urn import field_urn, is_urn

MAX_TEXT = 100_000


class TextChangedError(ConflictError):
    """Refuses to replace a text that the person has not seen. `present` is that text."""

    def __init__(self, kind: str, present: str | None) -> None:
        super().__init__(f"The {kind} has changed since it was read. Now it is:\n{present or ''}")
        self.present = present


def fingerprint(text: str | None) -> str:
    """Return a short digest of a text, for a form to send back in its place."""
    return hashlib.sha256((text or "").encode(errors="replace")).hexdigest()[:16]


def check_text(text: str, what: str) -> None:
    """Raise unless the catalog can store this text."""
    if len(text) > MAX_TEXT or text != text.encode(errors="replace").decode():
        raise ConfigError(f"The {what} should be text of {MAX_TEXT:,} characters at most.")


class AssetDraft(AssetView):
    """Collects the edits of one run. Most go to `main`, but a removal reaches the whole asset.

    An item may be shown because a sibling or a `schemaField` entity has it, or by inheritance.
    To remove what is not there is an error, unless that is `missing_ok`.
    """

    def __init__(
        self,
        connection: Connection,
        name: str,
        requests: Sequence[EditRequest],
        column: str | None = None,
        *,
        missing_ok: bool = False,
    ) -> None:
        if not requests:
            raise ConfigError("Say what to change.")
        super().__init__(AssetLoader(connection), name, requests, column)
        self._missing_ok = missing_ok
        self.notes: list[str] = []
        """What the person should know, such as that a name is new."""
        self.requests = [self._resolved(request) for request in requests]
        """As given, with URNs for names."""
        self.differences = [self._change(request) for request in self.requests]

    def _resolved(self, request: EditRequest) -> EditRequest:
        """Check a request, and return it with URNs for its names."""
        for text in (request.value, request.detail or ""):
            check_text(text, request.kind)
        if request.kind == "description":
            return request._replace(value="" if request.remove else request.value, remove=False)
        if request.kind == "deprecation":
            replacement = request.detail and self._replacement(request.detail.strip())
            return request._replace(value=request.value.strip(), detail=replacement or None)
        self.main.check(request)
        if request.kind == "propagation":
            mode = DEFAULT_MODE if request.remove else request.value.strip()
            return request._replace(value=mode, remove=False)
        return request._replace(value=self._identify(request))

    def _change(self, request: EditRequest) -> Difference:
        """Make the edits for one request, and return what they do."""
        kind, value = request.kind, request.value
        states, before = [part.state() for part in self.parts], self.shown(request)
        if kind == "description":
            self._describe(request, before or "")
        elif kind == "deprecation":
            self._deprecate(request, before)
        elif kind == "propagation":
            self.main.set_mode(value)
        elif request.remove:
            self._remove(request, value)
        else:
            self._add(request, value)
        has_effect = states != [part.state() for part in self.parts]
        if kind in ("description", "deprecation", "propagation"):
            return Difference(kind, "", "", before, self.shown(request), has_effect)
        after = None if request.remove else request.detail or before or ""
        row = by_urn(self._connection, [value]).get(value)
        name = value if kind == "link" else (row and row.label) or short_name(value)
        return Difference(kind, value, name, before, after, has_effect)

    def _describe(self, request: EditRequest, present: str) -> None:
        if request.replaces is not None:
            seen = [present]
            if self.column and (inherited := self._inherited().get(DESCRIPTION)):
                seen.append(inherited.text)
            if request.replaces not in (*seen, *map(fingerprint, seen)):
                if present.split() != request.value.split():
                    raise TextChangedError("description", present)
                return
            # To save a source's text untouched must not cut it off from the source.
            if request.value.strip() == present.strip():
                return
        self.main.describe(request.value)

    def _deprecate(self, request: EditRequest, present: str | None) -> None:
        if request.remove:
            for part in self.parts:
                part.end_deprecation()
            return
        old = self._deprecation() or {}
        kept = {"decommissionTime": old.get("decommissionTime"), "replacement": request.detail}
        details = {"note": request.value} | {key: each for key, each in kept.items() if each}
        if deprecation_details({"deprecated": True} | details) == present:
            if request.replaces is not None:
                return
        elif request.replaces not in (None, present or "", fingerprint(present)):
            raise TextChangedError("deprecation", present)
        for part in self.parts:
            if part is self.main or part.deprecation():
                part.deprecate(details)

    def _replacement(self, name: str) -> str:
        """Return the URN of what takes the place of the entity. A column's is another column."""
        row = self.main.row
        if self.column and not is_urn(name):
            names = self._asset.names
            if self._asset.key(name) not in names:
                raise no_column(row, name, names.values())
            urn = field_urn(row.urn, names[self._asset.key(name)])
        else:
            urn = resolve(self._connection, name)
            find(self._connection, column_of(urn).urn, referred=True)
        if any(column_of(urn) == (part.row.urn, self.column or "") for part in self.parts):
            raise ConfigError(f"{self.place} cannot be its own replacement.")
        return urn

    def _add(self, request: EditRequest, value: str) -> None:
        """Add an item, unless it is enough to let a source or a column upstream give it again."""
        if request.kind == "link" and not request.detail and self.shown(request) is not None:
            return
        is_back = [part.end_hiding(request, value) for part in self.parts]
        was_stopped = [part.end_stop(request, value) for part in self.parts if part.column]
        if any(was_stopped) and (not self._is_listed or value in self._offered):
            return
        # It is the source's again, and goes when the source stops saying it.
        if any(is_back) and not request.detail and value not in load_purges(self._connection):
            return
        self.main.add(request, value)
        if request.kind != "link" and (note := note_if_new(self._connection, request.kind, value)):
            self.notes.append(note)

    def _remove(self, request: EditRequest, value: str) -> None:
        """Withdraw what people did about the item, and keep sources and lineage from giving it."""
        holders = [part for part in self.parts if part.shows(request, value)]
        if not holders and value not in self._inherited():
            if self._missing_ok:
                return
            holder = f"The column {self.column}" if self.column else self.main.row.label
            name = value if request.kind == "link" else short_name(value)
            raise NotFoundError(f"{holder} has no {request.kind} {name}.")
        is_said = [part.remove(request, value) for part in holders]
        if self.column and (any(is_said) or value in self._offered):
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

    @cached_property
    def _offered(self) -> set[str]:
        return labels_offered(self._loader, self._asset, simple_path(self.main.column or ""))
