"""Gives the macros of editing.html what they need, on whichever page they stand."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import NamedTuple
from urllib.parse import urlencode

from ingest.catalog import (
    ANY_COLUMN,
    Current,
    Suggestions,
    deprecation_details,
    deprecation_in,
    fingerprint,
    named,
)
from ingest.model import ModelError
from ingest.model.urn import is_urn
from ingest.server.decoding import pairs_in
from ingest.server.routing import Call

_SUGGESTIONS = 5
_OF_COLUMNS = ["schemaMetadata", "editableSchemaMetadata"]


class Deprecation(NamedTuple):
    note: str
    replacement: str
    fingerprint: str


class Editors:
    """Reads nothing until a macro asks."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self.must_suggest = cache(self._must_suggest)

    def _must_suggest(self, urn: str, kind: str, column: str | None = None) -> bool:
        """Return whether the person can only suggest this kind of change."""
        scope = ANY_COLUMN if kind == "owner" else column
        return not self._call.request.caller.may("editor") or self._call.needs_approval(urn, scope)

    def here(self) -> str:
        """Return this page's address, for a form to lead back to."""
        request = self._call.request
        return f"{request.route.split()[1]}?{urlencode(pairs_in(request.query))}"

    def readable(self, kind: str, text: str | None) -> str:
        """Return a changed text, with a name for the URN of a deprecation's replacement."""
        note, words, urn = (text or "").rpartition("replaced by ")
        with suppress(ModelError):
            if kind == "deprecation" and words and is_urn(urn):
                return note + words + named(urn, self._call.types)
        return text or ""

    def suggestions(self, urn: str, column: str | None) -> Suggestions:
        """Return the newest open suggestions for an asset, or for one of its columns."""
        return self._call.catalog.suggestions(urn, "open", 0, _SUGGESTIONS, column, checked=False)

    def deprecation(self, members: Iterable[Current], column: str | None) -> Deprecation | None:
        """Return what is said of an asset or its column, if that is deprecated."""
        said = self._call.catalog.aspects_of(members, _OF_COLUMNS if column else ["deprecation"])
        for aspects in said.values():
            if body := deprecation_in(aspects, column):
                shown = fingerprint(deprecation_details(body))
                return Deprecation(body.get("note") or "", body.get("replacement") or "", shown)
        return None
