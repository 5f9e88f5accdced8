"""The catalog behind `ingest serve`, for commands whose --catalog is that server's URL."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import nullcontext
from typing import Any, NoReturn
from urllib.parse import urlencode

import msgspec

from ingest.api.errors import ConfigError, IngestError, NotFoundError
from ingest.catalog.curate.acts import Done
from ingest.catalog.curate.delete import DeletePreview, DeleteRequest
from ingest.catalog.curate.edit import EditRequest
from ingest.catalog.curate.pipelines import Pipeline
from ingest.catalog.read.blame import Blamed
from ingest.catalog.read.browse import Listing
from ingest.catalog.read.cards import Card
from ingest.catalog.read.filters import Filters
from ingest.catalog.read.impact import Breakage
from ingest.catalog.read.lineage import DEFAULT_LIMIT, Graph
from ingest.catalog.read.relations import Relations
from ingest.catalog.read.search import Results
from ingest.catalog.read.timeline import Version
from ingest.catalog.replay.diff import EntityChange, Event
from ingest.catalog.service import Catalog
from ingest.catalog.store.database import AroundCommit
from ingest.catalog.store.runs import RunRecord, iso_time
from ingest.catalog.write.undo import Switch
from ingest.datahub.client import Client, ServerError
from ingest.io.times import milliseconds
from ingest.model import Json
from ingest.model.declared import Model
from ingest.model.registry import Direction
from ingest.server.limits import PAGE

_REFUSALS = {400: ConfigError, 404: NotFoundError, 409: IngestError, 422: ConfigError}
_WRITE_SECONDS = 3600
# No reply came, or only a proxy's.
_NO_ANSWER = (0, 502, 504)


class ServedCatalog(Catalog):
    """What it does not override needs `database`, and so is refused. Tokens name the person."""

    def __init__(self, client: Client, around_commit: AroundCommit = nullcontext) -> None:
        self._client, self._around_commit = client, around_commit
        # A write that is sent again would be made again.
        self._once = Client(client.config.model_copy(update={"retry_max_times": 0}))
        self._breaking: list[Breakage] = []

    def __exit__(self, *_: object) -> None:
        self._client.close()
        self._once.close()

    @property
    def database(self) -> NoReturn:  # type: ignore[override]
        raise ConfigError("This needs the catalog's file or database, and not its server.")

    @property
    def location(self) -> str:
        return self._client.config.server

    def resolve(self, name: str) -> str:
        return str(self._get("resolve", urn=name)["urn"])

    def get(self, name: str, as_of: int | None = None) -> tuple[str, Json, Json]:
        found = self._get("entity", urn=name, as_of=_time(as_of))
        return found["urn"], found["aspects"], found["series"]

    def search(self, text: str = "", filters: Filters | None = None, **how: Any) -> Results:
        return msgspec.convert(self._get("search", q=text, filter=_pairs(filters), **how), Results)

    def autocomplete(
        self, text: str, filters: Filters | None = None, limit: int = 10
    ) -> list[Card]:
        found = self._get("autocomplete", q=text, filter=_pairs(filters), limit=limit)
        return msgspec.convert(found, list[Card])

    def browse(self, path: str = "", offset: int = 0, limit: int = 100) -> Listing:
        return msgspec.convert(self._get("browse", path=path, offset=offset, limit=limit), Listing)

    def lineage(
        self,
        name: str,
        column: str | None = None,
        directions: Iterable[Direction] = ("upstream", "downstream"),
        depth: int | None = None,
        limit: int = DEFAULT_LIMIT,
    ) -> Graph:
        first, *others = directions
        how = {"direction": "both" if others else first, "depth": depth, "limit": limit}
        return msgspec.convert(self._get("lineage", urn=name, column=column, **how), Graph)

    def related(
        self,
        name: str,
        incoming: bool,
        names: Collection[str] = (),
        offset: int = 0,
        limit: int = 100,
    ) -> Relations:
        how = {
            "direction": "incoming" if incoming else "outgoing",
            "offset": offset,
            "limit": limit,
        }
        return msgspec.convert(
            self._get("relationships", urn=name, name=[*names], **how), Relations
        )

    def timeline(
        self,
        name: str,
        categories: Collection[str] = (),
        start: int | None = None,
        end: int | None = None,
    ) -> list[Version]:
        which = {"urn": name, "category": [*categories], "start": _time(start), "end": _time(end)}
        return msgspec.convert(
            _all(lambda **page: self._get("timeline", **which, **page)), list[Version]
        )

    def blame(self, name: str) -> list[Blamed]:
        return msgspec.convert(
            _all(lambda **page: self._get("blame", urn=name, **page)), list[Blamed]
        )

    def model(self) -> Model:
        return msgspec.convert(self._get("model"), Model)

    def runs(self, **which: Any) -> list[RunRecord]:
        query = {"pipeline": which.get("writer"), "all": which.get("switches")}
        found = _all(lambda **page: self._get("runs", **query, **page), which.get("limit"))
        return [_record(run, run) for run in found]

    def run(
        self, run_id: str, offset: int = 0, limit: int | None = None
    ) -> tuple[RunRecord, list[EntityChange]]:
        found = self._get("run", run_id=run_id, limit=0)
        changes = _all(lambda **page: self._get("run", run_id=run_id, **page)["entities"], limit)
        return _record(found["run"], found["report"]), _changes(changes)

    def switch(self, run_id: str, **how: Any) -> Switch:
        body = {"run_id": run_id, "dry_run": how["dry_run"]}
        body |= {} if how["live"] else {"and_later": how["and_later"]}
        done = self._post(f"{'restore' if how['live'] else 'rollback'}?limit={PAGE}", body)
        self._breaking = msgspec.convert(done["breaking"], list[Breakage])
        return Switch(
            [_record(run, run) for run in done["runs"]],
            done["restores"],
            done["run_id"],
            _changes(done["entities"]["items"]),
            done["changes"].pop("series_values"),
            done["later_runs"],
            done["repeated"],
            done["changes"],
        )

    def breakages(
        self, changes: Sequence[EntityChange], gone: Iterable[str] = ()
    ) -> list[Breakage]:
        """Of the last dry run of `switch`."""
        return self._breaking

    def edit(
        self, person: str, name: str, wishes: Sequence[EditRequest], column: str | None = None
    ) -> Done:
        body: Json = {"urn": name, "column": column, "add": {}, "remove": {}}
        for wish in wishes:
            if wish.kind == "description":
                body["description"] = wish.value
                continue
            body["remove" if wish.remove else "add"].setdefault(f"{wish.kind}s", []).append(
                wish.value
            )
            if wish.detail:
                body["owner_type" if wish.kind == "owner" else "link_label"] = wish.detail
        done = self._post("edits", body)
        return Done(done["run_id"], "", _changes(done["changes"]), done["notes"])

    def preview_delete(self, request: DeleteRequest) -> DeletePreview:
        body, urns = _deletion(request) | {"dry_run": True}, list[str]()
        while True:
            found = self._post(f"delete?urns_offset={len(urns)}&urns_limit={PAGE}", body)
            urns += found["urns"]
            if len(found["urns"]) < PAGE:
                return DeletePreview(
                    request.kind,
                    urns,
                    found["references"],
                    found["series_values"],
                    found["skipped"],
                )

    def delete(self, person: str, request: DeleteRequest, shown: DeletePreview) -> Done:
        return Done(
            self._post("delete", _deletion(request) | {"expect": len(shown.urns)})["run_id"], ""
        )

    def pipelines(self) -> list[Pipeline]:
        return msgspec.convert(_all(lambda **page: self._get("pipelines", **page)), list[Pipeline])

    def rename_pipeline(self, person: str, old: str, new: str, *, dry_run: bool = False) -> Done:
        return self._change_pipeline("rename", {"old": old, "new": new, "dry_run": dry_run})

    def retire_pipeline(
        self, person: str, name: str, system: str | None = None, *, dry_run: bool = False
    ) -> Done:
        body = {"pipeline": name, "system": system, "dry_run": dry_run}
        return self._change_pipeline("retire", body)

    def _change_pipeline(self, verb: str, body: Json) -> Done:
        done = self._post(f"pipelines/{verb}", body)
        return Done(done["run_id"], done["summary"], _changes(done["entities"]))

    def _get(self, route: str, /, **query: Any) -> Any:
        if (query.get("limit") or 0) > PAGE and route != "lineage":
            raise ConfigError(f"--limit is {PAGE:,} at most through a server.")
        given = urlencode({k: v for k, v in query.items() if v is not None}, doseq=True)
        return self._send(self._client, "GET", f"{route}?{given}")

    def _post(self, route: str, body: Json) -> Any:
        data = msgspec.json.encode(body)
        with nullcontext() if body.get("dry_run") else self._around_commit():
            try:
                return self._send(self._once, "POST", route, data, timeout=_WRITE_SECONDS)
            except ServerError as error:
                if error.status in _NO_ANSWER and not body.get("dry_run"):
                    error.args = (
                        f"{error} The change may have been made: see `ingest list-runs --all`.",
                    )
                raise

    def _send(self, client: Client, method: str, route: str, *data: bytes, **how: Any) -> Any:
        try:
            return msgspec.json.decode(client.send(method, f"api/v1/{route}", *data, **how).content)
        except ServerError as error:
            if kind := _REFUSALS.get(error.status):
                raise kind(error.said) from None
            raise


def _all(page: Callable[..., Json], limit: int | None = None) -> list[Json]:
    items: list[Json] = []
    while True:
        found = page(offset=len(items), limit=min(PAGE, (limit or 2**31) - len(items)))
        items += found["items"]
        if not found["items"] or len(items) >= min(found["total"], limit or 2**31):
            return items


def _time(moment: int | None) -> str | None:
    return None if moment is None else iso_time(moment)


def _pairs(filters: Filters | None) -> list[str]:
    return [f"{name}={value}" for name, values in (filters or {}).items() for value in values]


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
    )


def _changes(listed: list[Json]) -> list[EntityChange]:
    return [
        EntityChange(c["urn"], c["change"], c["aspects"], msgspec.convert(c["events"], list[Event]))
        for c in listed
    ]


def _deletion(request: DeleteRequest) -> Json:
    return {
        "urns": request.names,
        "filters": request.filters,
        "hard": request.hard,
        "aspect": (request.aspect or "all") if request.series else None,
        "start": _time(request.start),
        "end": _time(request.end),
    }
