"""`list-runs`, `show`, `rollback` and `get` on a DataHub server."""

import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

import click
import msgspec
from pydantic import ValidationError

from ingest.api.errors import ConfigError, IngestError
from ingest.cli.output import counted, print_json, print_table, say
from ingest.cli.process import current_process
from ingest.datahub.client import Client, ServerError
from ingest.datahub.config import ServerConfig, server_at
from ingest.model import Json, ModelError
from ingest.model.builtin import REGISTRY
from ingest.model.registry import values_at

_PAGE = 100


def client_of(url: str) -> Client:
    """After the handshake."""
    try:
        config = ServerConfig.model_validate(server_at(url))
    except ValidationError as error:
        fault = error.errors()[0]
        reason = fault["msg"].removeprefix("Value error, ")
        raise ConfigError(f"--catalog, `{fault['loc'][0]}`: {reason}.") from None
    client = Client(config)
    client.handshake()
    return client


@contextmanager
def connected(url: str, **unsupported: object) -> Iterator[Client]:
    """`unsupported` are the command's options that only our catalog has."""
    for name in (name for name, value in unsupported.items() if value):
        raise ConfigError(f"A DataHub server has nothing like --{name.replace('_', '-')}.")
    try:
        with closing(client_of(url)) as client:
            yield client
    except (AttributeError, KeyError, TypeError) as error:
        raise IngestError(f"{url} gives a reply that is not DataHub's.") from error


def list_runs(client: Client, limit: int, *, as_json: bool) -> None:
    def page(start: int) -> Any:
        query = {"pageOffset": start, "pageSize": _PAGE, "includeSoft": True}
        return client.action("runs", "list", query)

    found = sorted(_paged(page), key=lambda run: -run.get("timestamp", 0))[: limit or None]
    runs = [
        {
            "run_id": run["runId"],
            "pipeline": None,
            "status": None,
            "started_at": _time(run.get("timestamp")),
            "aspects": run.get("rows"),
        }
        for run in found
    ]
    if as_json:
        print_json(runs)
    elif runs:
        rows = (
            [run["run_id"], run["started_at"] or "", f"{run['aspects'] or 0:,}"] for run in runs
        )
        print_table([["RUN ID", "TIME", "ASPECTS"], *rows])
    else:
        say("No runs.", err=True)


def show(client: Client, run_id: str, *, as_json: bool) -> None:
    def page(start: int) -> Any:
        query = {"runId": run_id, "start": start, "count": _PAGE, "includeSoft": True}
        return client.action("runs", "describe", query | {"includeAspect": False})

    entities = _by_entity(_paged(page))
    if not entities:
        raise _unknown(run_id)
    if as_json:
        print_json({"run_id": run_id, "entities": entities})
        return
    say(f"Run {run_id} last wrote these aspects:", bold=True)
    _print_entities(entities)


def rollback(client: Client, run_id: str, *, dry_run: bool, yes: bool, as_json: bool) -> None:
    def carry_out(client: Client, dry_run: bool) -> Json:
        said = client.action("runs", "rollback", {"runId": run_id, "dryRun": dry_run, "safe": True})
        said = said or {}
        return {
            "runs": [run_id],
            "dry_run": dry_run,
            "changes": {
                "entities": said.get("entitiesAffected", 0),
                "aspects": said.get("aspectsReverted", 0),
            },
            "entities": _by_entity(said.get("aspectRowSummaries", ())),
            "unsafe": values_at(said, "unsafeEntities.urn"),
        }

    result = carry_out(client, dry_run=True)
    if not (result["entities"] or any(result["changes"].values())):
        raise _unknown(run_id)
    if not dry_run and not yes:
        if not as_json:
            _describe(result)
        if as_json or not sys.stdin.isatty():
            raise ConfigError("Nothing was changed, as there is no terminal to ask on. Add --yes.")
        click.confirm("Go ahead?", abort=True, err=True)
    if not dry_run:
        # A second try would find nothing left, and report that.
        with closing(Client(client.config.model_copy(update={"retry_max_times": 0}))) as once:
            try:
                with current_process().committing():
                    result = carry_out(once, dry_run=False)
            except ServerError as error:
                if not 400 <= error.status < 500:
                    error.args = (
                        f"{error} It may have rolled back all the same: see `ingest show`.",
                    )
                raise
    (print_json if as_json else _describe)(result)


def get(client: Client, urn: str, wanted: tuple[str, ...]) -> None:
    try:
        entity_type = REGISTRY.check_urn(urn)
    except ModelError as error:
        raise ConfigError(f"{error}. A DataHub server takes no plain names.") from None
    try:
        said = client.get(f"entitiesV2/{quote(urn, safe='')}").get("aspects", {})
    except ServerError as error:
        if error.status != 404:
            raise
        said = {}
    aspects = {name: each["value"] for name, each in said.items()}
    # The server makes up a key aspect for any URN.
    key = f"{entity_type}Key".lower()
    keys = [name for name in aspects if name.lower() == key]
    if len(aspects) == len(keys) and not (keys and client.aspect(urn, keys[0])):
        raise IngestError(f"{urn} is not on the server.")
    for name in (name for name in wanted if REGISTRY.is_series(name, None)):
        query = {"urn": urn, "entity": entity_type, "aspect": name, "latestValue": True}
        found = client.action("aspects", "getTimeseriesAspectValues", query)
        for text in values_at(found, "values.aspect.value")[:1]:
            aspects[name] = msgspec.json.decode(text)
    shown = wanted or sorted(aspects.keys() - keys) or keys
    print_json({name: aspects[name] for name in shown if name in aspects})


def _paged(page: Callable[[int], Any]) -> list[Json]:
    found: list[Json] = []
    while (rows := page(len(found))) and rows != found[-len(rows) :]:
        found += rows
        if len(rows) < _PAGE:
            break
    return found


def _by_entity(rows: Any) -> list[Json]:
    aspects: dict[str, list[str]] = {}
    for row in rows:
        aspects.setdefault(row["urn"], []).append(row["aspectName"])
    return [{"urn": urn, "aspects": sorted(names)} for urn, names in sorted(aspects.items())]


def _print_entities(entities: list[Json]) -> None:
    for entity in entities:
        say(f"~ {entity['urn']}", fg="yellow")
        say(f"    {' '.join(entity['aspects'])}")


def _describe(result: Json) -> None:
    _print_entities(result["entities"])
    verb, counts = "This rolls back" if result["dry_run"] else "Rolled back", result["changes"]
    entities = counted(counts["entities"], "entity", "entities")
    say(
        f"{verb} {result['runs'][0]}: {counted(counts['aspects'], 'aspect')}, {entities}", bold=True
    )
    for urn in result["unsafe"]:
        say(f"Soft-deleted, although other runs wrote to it too: {urn}")
    say("DataHub skips what later runs have changed, and cannot undo a rollback.")


def _unknown(run_id: str) -> IngestError:
    return IngestError(
        f"The server has no aspect whose newest version is from the run {run_id}. "
        "Either there is no such run, or later runs have replaced all that it wrote."
    )


def _time(milliseconds: int | None) -> str | None:
    if not milliseconds:
        return None
    return f"{datetime.fromtimestamp(milliseconds / 1000, UTC):%Y-%m-%dT%H:%M:%SZ}"
