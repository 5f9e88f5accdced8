"""The catalog behind `ingest serve`, for commands whose --catalog is that server's URL."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import msgspec

from ingest.catalog import (
    PAGE,
    Asset,
    Attempt,
    Blamed,
    Breakage,
    Claim,
    Completion,
    Curated,
    DeletePreview,
    DeleteRequest,
    EntityChange,
    FeedPage,
    FeedReader,
    FileFormat,
    Filters,
    Found,
    FoundColumns,
    Graph,
    Join,
    Judgement,
    Listing,
    Message,
    MonitorRequest,
    News,
    Notice,
    Pipeline,
    Problem,
    Relations,
    ReportRequest,
    Results,
    Rows,
    RunGroup,
    RunRecord,
    RunResult,
    Switch,
    Version,
    iso_time,
)
from ingest.io.times import milliseconds
from ingest.model import Json
from ingest.model.declared import Model
from ingest.model.registry import Direction
from ingest.remote.api import entity_changes
from ingest.remote.curation import RemoteCuration


class RemoteCatalog(RemoteCuration):
    """Implements `Catalog`, which documents its methods, on a server's REST API.

    The token names the person. `around_commit` is entered around each request that changes things.
    """

    def resolve(self, name: str) -> str:
        return self._get(dict[str, str], "resolve", urn=name)["urn"]

    def look_up(self, name: str, column: str | None) -> Found:
        return self._get(Found, "resolve", urn=name, column=column)

    def get(self, name: str, as_of: int | None = None) -> tuple[str, Json, Json]:
        found = self._get(Json, "entity", urn=name, as_of=_time(as_of))
        return found["urn"], found["aspects"], found["series"]

    def describe(self, name: str) -> Asset:
        return self._get(Asset, "asset", urn=name)

    def joins(self, name: str, limit: int) -> list[Join]:
        return self._page(list[Join], "joins", limit, urn=name)

    def sql(self, query: str, limit: int) -> Rows:
        body = {"query": query, "limit": limit}
        return msgspec.convert(self._post("sql", body, changes=False), Rows)

    def save_tables(self, folder: Path, format: FileFormat) -> None:
        from ingest.catalog import unpack_tables

        unpack_tables(self._download(f"tables?format={format}"), folder, format)

    def report(self, request: ReportRequest) -> Rows:
        return msgspec.convert(
            self._post("report", msgspec.to_builtins(request), changes=False), Rows
        )

    def search(
        self,
        text: str,
        filters: Filters | None,
        *,
        deleted: bool,
        offset: int,
        limit: int,
        facet_limit: int = 10,
    ) -> Results:
        query = {"q": text, "filter": _pairs(filters), "deleted": deleted, "offset": offset}
        return self._page(Results, "search", limit, facet_limit=facet_limit, **query)

    def autocomplete(self, text: str, filters: Filters | None, limit: int) -> list[Completion]:
        return self._page(list[Completion], "autocomplete", limit, q=text, filter=_pairs(filters))

    def columns(
        self, text: str, filters: Filters | None, *, sensitive: bool, after: str | None, limit: int
    ) -> FoundColumns:
        query = {"q": text, "filter": _pairs(filters), "sensitive": sensitive, "after": after}
        return self._get(FoundColumns, "columns", limit=min(limit, PAGE), **query)

    def browse(self, path: str, offset: int, limit: int) -> Listing:
        return self._page(Listing, "browse", limit, path=path, offset=offset)

    def lineage(
        self,
        name: str,
        column: str | None,
        directions: Sequence[Direction],
        depth: int | None,
        limit: int,
    ) -> Graph:
        how = {"direction": "both" if directions[1:] else directions[0], "depth": depth}
        return self._get(Graph, "lineage", urn=name, column=column, limit=limit, **how)

    def related(
        self, name: str, incoming: bool, names: Collection[str], offset: int, limit: int
    ) -> Relations:
        how = {"direction": "incoming" if incoming else "outgoing", "offset": offset}
        return self._page(Relations, "relationships", limit, urn=name, name=[*names], **how)

    def timeline(
        self, name: str, categories: Collection[str], start: int | None, end: int | None
    ) -> list[Version]:
        which = {"urn": name, "category": [*categories], "start": _time(start), "end": _time(end)}
        return self._all(list[Version], "timeline", which)

    def blame(self, name: str) -> list[Blamed]:
        return self._all(list[Blamed], "blame", {"urn": name})

    def model(self) -> Model:
        return self._get(Model, "model")

    def runs(
        self,
        *,
        writer: str | None,
        limit: int,
        switches: bool,
        statuses: Collection[str] = (),
        start: int | None = None,
        end: int | None = None,
        project_run: str | None = None,
        only: RunGroup | None = None,
    ) -> list[RunRecord]:
        which = {"pipeline": writer, "all": switches, "status": [*statuses], "only": only}
        which |= {"start": _time(start), "end": _time(end), "project_run": project_run}
        found = self._all(list[Json], "runs", which, limit)
        return [_record(run, run) for run in found]

    def run(
        self, run_id: str, offset: int = 0, limit: int | None = None
    ) -> tuple[RunRecord, list[EntityChange]]:
        found = self._page(Json, "run", limit or 0, run_id=run_id, offset=offset)
        changes = found["entities"]["items"]
        if limit is None:
            changes = self._all(list[Json], "run", {"run_id": run_id}, inside="entities")[offset:]
        return _record(found["run"], found["report"]), entity_changes(changes)

    def preview_switch(
        self, run_id: str, *, live: bool, and_later: bool, detailed: int
    ) -> tuple[Switch, list[Breakage]]:
        return self._switch({"run_id": run_id, "dry_run": True}, live, and_later)

    def switch(
        self,
        run_id: str,
        *,
        live: bool,
        and_later: bool,
        detailed: int,
        by: str,
        expect: str | None = None,
    ) -> Switch:
        return self._switch({"run_id": run_id, "expect": expect}, live, and_later)[0]

    def preview_delete(self, request: DeleteRequest) -> DeletePreview:
        body, urns = _deletion(request) | {"dry_run": True}, list[str]()
        while True:
            found = self._post(f"delete?urns_offset={len(urns)}&urns_limit={PAGE}", body)
            urns += found["urns"]
            if len(found["urns"]) < PAGE:
                return msgspec.convert(found | {"kind": request.kind, "urns": urns}, DeletePreview)

    def delete(self, person: str, request: DeleteRequest, shown: DeletePreview) -> RunResult:
        done = self._post("delete", _deletion(request) | {"expect": len(shown.urns)})
        return RunResult(done["run_id"], "")

    def curated(self) -> Curated:
        return self._get(Curated, "curated")

    def pipelines(self) -> list[Pipeline]:
        return self._all(list[Pipeline], "pipelines", {})

    def rename_pipeline(self, person: str, old: str, new: str, *, dry_run: bool) -> RunResult:
        return self._change("pipelines/rename", old=old, new=new, dry_run=dry_run)

    def retire_pipeline(
        self, person: str, name: str, system: str | None, *, dry_run: bool
    ) -> RunResult:
        return self._change("pipelines/retire", pipeline=name, system=system, dry_run=dry_run)

    def move(
        self,
        person: str,
        old: str,
        new: str | None,
        columns: Sequence[tuple[str, str]],
        *,
        dry_run: bool,
    ) -> RunResult:
        pairs = [{"old": before, "new": after} for before, after in columns]
        return self._change("moves", old=old, new=new, columns=pairs, dry_run=dry_run)

    def monitor(self, person: str, request: MonitorRequest) -> Judgement:
        body = msgspec.structs.asdict(request) | {"at": _time(request.at)}
        return msgspec.convert(self._post("monitor", body), Judgement)

    def is_selected(self, problem: Problem, match: Json | None, pipelines: Collection[str]) -> bool:
        body = {"problem": problem, "match": match, "pipelines": [*pipelines]}
        return bool(self._post("messages/selected", body)["selected"])

    def preview_messages(self, reader: str, notices: Sequence[Notice]) -> list[Message]:
        found = self._post("messages/preview", {"reader": reader, "notices": notices})
        return msgspec.convert(found, list[Message])

    def queue_messages(
        self, reader: str, before: str, cursor: str, notices: Sequence[Notice]
    ) -> list[Message]:
        body = {"reader": reader, "before": before, "cursor": cursor, "notices": notices}
        return msgspec.convert(self._post("messages", body), list[Message])

    def waiting_messages(self, reader: str) -> list[Message]:
        return self._get(list[Message], "messages", reader=reader)

    def announced_problems(self, reader: str, kinds: Collection[str]) -> list[Problem]:
        return self._get(list[Problem], "messages/problems", reader=reader, kind=[*kinds])

    def claim_messages(
        self, reader: str, recipient: str, *, summary_over: int | None, early: bool
    ) -> Claim:
        body = {"reader": reader, "recipient": recipient, "summary_over": summary_over}
        return msgspec.convert(self._post("messages/claim", body | {"early": early}), Claim)

    def record_attempt(self, reader: str, attempt: Attempt) -> None:
        self._post("messages/attempt", {"reader": reader, "attempt": attempt})

    def status(self, since: int | None) -> list[Problem]:
        return self._get(list[Problem], "status", since=_time(since))

    def changes(self, after: str | None, limit: int, *, runs: bool, bodies: bool) -> FeedPage:
        how = {"limit": min(limit, PAGE), "runs": runs, "bodies": bodies}
        return self._get(FeedPage, "changes", after=after, **how)

    def news(self, after: str | None) -> News:
        return self._get(News, "news", after=after)

    def reader_cursor(self, name: str) -> str | None:
        return self._get(dict[str, str | None], "changes/reader", name=name)["cursor"]

    def advance_reader(self, name: str, before: str | None, cursor: str) -> None:
        self._post("changes/reader", {"name": name, "before": before, "cursor": cursor})

    def readers(self) -> list[FeedReader]:
        return self._get(list[FeedReader], "changes/readers")

    def forget_reader(self, name: str) -> None:
        self._post("changes/reader/forget", {"name": name})

    def _change(self, route: str, **body: Any) -> RunResult:
        done = self._post(route, body)
        return RunResult(done["run_id"], done["summary"], entity_changes(done["entities"]))

    def _switch(self, body: Json, live: bool, and_later: bool) -> tuple[Switch, list[Breakage]]:
        body |= {} if live else {"and_later": and_later}
        done = self._post(f"{'restore' if live else 'rollback'}?limit={PAGE}", body)
        result = Switch(
            [_record(run, run) for run in done["runs"]],
            done["restores"],
            done["run_id"],
            entity_changes(done["entities"]["items"]),
            done["changes"].pop("series_values"),
            done["later_runs"],
            done["repeated"],
            done["changes"],
            done.get("renames", []),
            done["fingerprint"],
        )
        return result, msgspec.convert(done["breaking"], list[Breakage])


def _time(moment: int | None) -> str | None:
    return None if moment is None else iso_time(moment)


def _pairs(filters: Filters | None) -> list[str]:
    """Return `NAME=VALUE` pairs. A filter with no values is sent too, for the server to refuse."""
    return [f"{name}={v}" for name, values in (filters or {}).items() for v in values or [""]]


def _record(run: Json, report: Json) -> RunRecord:
    return RunRecord(
        run["run_id"],
        run["pipeline"],
        run["kind"],
        run["status"],
        milliseconds(run["started_at"]),
        run["ended_at"] and milliseconds(run["ended_at"]),
        seq=0,
        live=run["status"] != "rolled_back",
        sweeps=False,
        sealed=not run["can_undo"],
        report=report,
        project_run=run.get("project_run"),
    )


def _deletion(request: DeleteRequest) -> Json:
    return {
        "urns": request.names,
        "filters": request.filters,
        "hard": request.hard,
        "aspect": (request.aspect or "all") if request.series else None,
        "start": _time(request.start),
        "end": _time(request.end),
    }
