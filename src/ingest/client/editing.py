"""Edits a catalog, and suggests edits for others to decide."""

from collections.abc import Mapping
from typing import Any, TypedDict, Unpack, get_args

from msgspec.structs import replace

from ingest.api.errors import ConfigError, did_you_mean
from ingest.catalog import (
    PAGE,
    Decision,
    EditRequest,
    RunResult,
    Suggestion,
    SuggestionState,
    Verdict,
    edit_requests,
)
from ingest.client.arguments import Names, optional_text, text, texts
from ingest.client.reading import Reader
from ingest.client.results import with_events

_ITEMS = ("owners", "tags", "terms", "links", "domains")


class Changes(TypedDict, total=False):
    """The arguments that say what an edit changes."""

    description: str | None
    add_owners: Names
    remove_owners: Names
    add_tags: Names
    remove_tags: Names
    add_terms: Names
    remove_terms: Names
    add_links: Names
    remove_links: Names
    add_domains: Names
    remove_domains: Names
    owner_type: str | None
    link_label: str | None
    propagation: str | None
    previous_description: str | None
    deprecated: bool | None
    deprecation_note: str | None
    replacement: str | None


class Editor(Reader):
    _user: str

    def edit(
        self,
        name: str,
        *,
        column: str | None = None,
        description: str | None = None,
        add_owners: Names = (),
        remove_owners: Names = (),
        add_tags: Names = (),
        remove_tags: Names = (),
        add_terms: Names = (),
        remove_terms: Names = (),
        add_links: Names = (),
        remove_links: Names = (),
        add_domains: Names = (),
        remove_domains: Names = (),
        owner_type: str | None = None,
        link_label: str | None = None,
        propagation: str | None = None,
        previous_description: str | None = None,
        deprecated: bool | None = None,
        deprecation_note: str | None = None,
        replacement: str | None = None,
    ) -> RunResult:
        """Change an entity or a column, in a way that outlasts re-ingestion.

        With `previous_description`, raise `ConflictError` if the text is no longer that.
        """
        requests = _requests(
            {key: value for key, value in locals().items() if key in Changes.__optional_keys__}
        )
        name, column = text(name, "name"), optional_text(column, "column")
        return with_all_events(self._catalog.edit(self._user, name, requests, column))

    def suggest(
        self, name: str, *, column: str | None = None, reason: str = "", **changes: Unpack[Changes]
    ) -> Suggestion:
        """Propose an edit, for an owner or an admin to decide. `changes` are those of `edit`."""
        for key in changes.keys() - Changes.__optional_keys__:
            hint = did_you_mean(key, Changes.__optional_keys__)
            raise ConfigError(f"An edit has no `{key}`.{hint}")
        name, column = text(name, "name"), optional_text(column, "column")
        requests, reason = _requests(changes), text(reason, "reason")
        return self._catalog.suggest(self._user, name, requests, column, reason)

    def suggestions(
        self, name: str | None = None, *, state: SuggestionState = "open"
    ) -> list[Suggestion]:
        """List the suggestions for one asset or for all, newest first."""
        if state not in get_args(SuggestionState):
            raise ConfigError(f"`state` is one of {', '.join(get_args(SuggestionState))}.")
        found: list[Suggestion] = []
        while True:
            page = self._catalog.suggestions(optional_text(name, "name"), state, len(found), PAGE)
            found += page.items
            if not page.items or len(found) >= page.total:
                return found

    def accept(self, id: str, *, reason: str = "", seen: str | None = None) -> RunResult:
        """Make a suggested edit. If the suggestion `is_stale`, give its `fingerprint` as `seen`."""
        return self._decide(id, "accepted", reason, optional_text(seen, "seen"))

    def decline(self, id: str, reason: str) -> RunResult:
        """Turn a suggestion down."""
        return self._decide(id, "declined", reason)

    def withdraw(self, id: str, reason: str = "") -> RunResult:
        """Take back a suggestion of your own."""
        return self._decide(id, "withdrawn", reason)

    def _decide(self, id: str, verdict: Verdict, reason: str, seen: str | None = None) -> RunResult:
        decision = Decision(text(id, "id"), verdict, text(reason, "reason"), seen)
        return with_all_events(self._catalog.decide(self._user, decision))


def with_all_events(done: RunResult) -> RunResult:
    """Return a run's result in which each change lists its events."""
    return replace(done, changes=with_events(done.changes))


def _requests(changes: Mapping[str, Any]) -> list[EditRequest]:
    add, remove = (
        {kind: texts(changes.get(f"{verb}_{kind}", ()), f"{verb}_{kind}") for kind in _ITEMS}
        for verb in ("add", "remove")
    )
    if not isinstance(deprecated := changes.get("deprecated"), bool | None):
        raise ConfigError("`deprecated` is True or False. Its note goes in `deprecation_note`.")

    def given(key: str) -> str | None:
        return optional_text(changes.get(key), key)

    details = given("owner_type"), given("link_label"), given("previous_description")
    deprecation = deprecated, given("deprecation_note"), given("replacement")
    return edit_requests(
        add, remove, given("description"), *details, given("propagation"), *deprecation
    )
