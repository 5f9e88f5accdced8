"""People's edits, suggestions, threads and following, through a server."""

from collections.abc import Sequence
from typing import Any

import msgspec

from ingest.catalog import (
    ASSISTANT,
    Card,
    Decision,
    EditRequest,
    Followed,
    Posted,
    RunResult,
    Suggestion,
    Suggestions,
    SuggestionState,
    Thread,
    ThreadFilter,
    ThreadPage,
)
from ingest.model import Json
from ingest.remote.api import RemoteApi, entity_changes


class RemoteCuration(RemoteApi):
    """Implements the methods of `Catalog` with which people curate and discuss."""

    def edit(
        self, person: str, name: str, requests: Sequence[EditRequest], column: str | None
    ) -> RunResult:
        return _edited(self._post("edits", _edit(person, name, requests, column)))

    def suggest(
        self,
        person: str,
        name: str,
        requests: Sequence[EditRequest],
        column: str | None,
        reason: str,
    ) -> Suggestion:
        body = _edit(person, name, requests, column) | {"reason": reason}
        return msgspec.convert(self._post("suggestions", body), Suggestion)

    def suggestions(
        self, name: str | None, state: SuggestionState, offset: int, limit: int
    ) -> Suggestions:
        return self._page(Suggestions, "suggestions", limit, urn=name, state=state, offset=offset)

    def suggestion(self, id: str) -> Suggestion:
        return self._get(Suggestion, "suggestion", id=id)

    def decide(self, person: str, decision: Decision) -> RunResult:
        return _edited(self._post("suggestions/decide", msgspec.to_builtins(decision)))

    def thread(self, id: str) -> Thread:
        return self._get(Thread, "thread", id=id)

    def threads(self, wanted: ThreadFilter, offset: int, limit: int) -> ThreadPage:
        query = msgspec.structs.asdict(wanted)
        query |= {"urn": query.pop("subject"), "q": query.pop("words"), "offset": offset}
        return self._page(ThreadPage, "threads", limit, **query)

    def start_thread(self, person: str, name: str, text: str, column: str | None) -> Posted:
        return self._comment("threads", person, urn=name, text=text, column=column)

    def reply(self, person: str, id: str, text: str) -> Posted:
        return self._comment("comments", person, thread=id, text=text)

    def resolve_thread(self, person: str, id: str, text: str, *, resolved: bool) -> Posted:
        return self._comment("threads/resolve", person, thread=id, text=text, resolved=resolved)

    def change_comment(
        self, person: str, id: str, text: str, replaces: str | None, *, is_admin: bool
    ) -> Posted:
        return self._comment("comments/change", person, id=id, text=text, previous_text=replaces)

    def delete_comment(self, person: str, id: str, *, is_admin: bool) -> Posted:
        return self._comment("comments/delete", person, id=id)

    def follow(self, person: str, name: str, *, following: bool) -> Followed:
        return msgspec.convert(
            self._post("following", {"urn": name, "following": following}), Followed
        )

    def followed(self, person: str) -> list[Card]:
        return self._get(list[Card], "following")

    def _comment(self, route: str, person: str, **body: Any) -> Posted:
        body |= {"assistant": True} if person.startswith(ASSISTANT) else {}
        return msgspec.convert(self._post(route, body), Posted)


def _edit(person: str, name: str, requests: Sequence[EditRequest], column: str | None) -> Json:
    body: Json = {"urn": name, "column": column, "add": {}, "remove": {}}
    if person.startswith(ASSISTANT):
        body["assistant"] = True
    for kind, value, remove, detail, replaces in requests:
        if kind == "description":
            body["description"] = "" if remove else value
            body["previous_description"] = replaces
        elif kind == "propagation":
            body["propagation"] = "default" if remove else value
        elif kind == "deprecation":
            body |= {"deprecated": not remove, "deprecation_note": value, "replacement": detail}
        else:
            body["remove" if remove else "add"].setdefault(f"{kind}s", []).append(value)
            if detail:
                body["owner_type" if kind == "owner" else "link_label"] = detail
    return body


def _edited(done: Json) -> RunResult:
    summary = done.get("summary", "")
    return RunResult(done["run_id"], summary, entity_changes(done["changes"]), done["notes"])
