"""The script that drives one source in DataHub's environment. It can import nothing of ours.

It gets a type and its options, and says what it makes of them. Then it waits to be told to `read`
or to `check`. Each message is a line of JSON: its kind, and its body.
"""

import copy
import io
import json
import os
import re
import runpy
import shutil
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Any, get_args
from urllib.parse import unquote

STATEFUL_KEY = "stateful_ingestion"
ENTITY_READ = re.compile(r"/entitiesV2/([^/?]+)\?aspects=List\((.+)\)$")
HERE = Path(__file__).resolve().parent
entries_of = runpy.run_path(str(HERE / "child_json.py"))["entries_of"]


class Channel:
    """Talks to the runner, for any of the source's threads."""

    def __init__(self, requests: int, messages: int) -> None:
        self._requests = os.fdopen(requests, "rb")
        self._messages = os.fdopen(messages, "wb", 2**16)
        self._lock, self._flushed = threading.RLock(), time.monotonic()

    def receive(self) -> Any:
        return json.loads(self._requests.readline())

    def send(self, kind: str, body: Any = None, *, flush: bool = True) -> None:
        line = json.dumps([kind, body], separators=(",", ":"), default=str).encode() + b"\n"
        with self._lock:
            self._messages.write(line)
            if flush or time.monotonic() > self._flushed + 0.5:
                self._messages.flush()
                self._flushed = time.monotonic()

    def send_record(self, record: Any, *, is_primary: bool) -> None:
        try:
            entries = entries_of(record)
        except Exception as error:
            urn = getattr(record, "entityUrn", None) or record.proposedSnapshot.urn
            self.send("malformed", [urn, getattr(record, "aspectName", None), type(error).__name__])
            return
        for entry in entries:
            self.send("record" if is_primary else "mention", entry, flush=False)

    def ask(self, *question: str) -> Any:
        with self._lock:
            self.send("question", question)
            return self.receive()


def datahub(module: str) -> Any:
    return import_module(f"datahub.{module}")


def start_watchdog(lifeline: int, folder: str, others: list[int]) -> None:
    """Fork a process that ends this one, and all that it starts, when the runner has gone.

    A thread would not do: a driver may hang while it holds the interpreter's lock.
    """
    group = os.getpid()
    if os.fork():
        os.close(lifeline)
        return
    try:
        os.setpgid(0, 0)
        for descriptor in (1, 2, *others):
            os.close(descriptor)
        os.read(lifeline, 1)
        with suppress(OSError):
            os.killpg(group, signal.SIGKILL)
        shutil.rmtree(folder, ignore_errors=True)
    finally:
        os._exit(0)


class NoServer:
    """Stands for the HTTP session of DataHub's client, and refuses all but a read of aspects."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self.headers: dict[str, str] = {}

    def request(self, *arguments: Any, **_: Any) -> Any:
        path = str(arguments[-1] if arguments else "").partition("?")[0].rpartition(".invalid")[2]
        self._channel.send("unanswered", path)
        raise ConnectionRefusedError("under ingest, a source cannot call a DataHub server")

    def get(self, url: str, **_: Any) -> Any:
        if not (read := ENTITY_READ.search(url)):
            return self.request(url)
        urn = unquote(read[1])
        bodies = {name: self._channel.ask("aspect", urn, name) for name in read[2].split(",")}
        aspects = {n: {"name": n, "value": body} for n, body in bodies.items() if body is not None}
        reply = import_module("requests").Response()
        reply.status_code = 200
        reply.raw = io.BytesIO(json.dumps({"urn": urn, "aspects": aspects}).encode())
        return reply

    post = put = patch = delete = head = request

    def close(self) -> None:
        pass


def catalog_graph(channel: Channel) -> Any:
    """Return a DataHub client that asks the runner, and make it the only one that there can be."""
    client, classes = datahub("ingestion.graph.client"), datahub("metadata.schema_classes")
    respell = datahub("emitter.serialization_helper").post_json_transform

    class CatalogGraph(client.DataHubGraph):  # type: ignore[name-defined,misc]
        def fetch_server_config(self) -> Any:
            return datahub("utilities.server_config_util").RestServiceConfig(raw_config={})

        def test_connection(self) -> None:
            pass

        def get_aspect(self, entity_urn: str, aspect_type: Any, version: int = 0) -> Any:
            body = channel.ask("aspect", str(entity_urn), aspect_type.ASPECT_NAME)
            return None if body is None else aspect_type.from_obj(respell(body))

        def get_entities(
            self, entity_name: str, urns: list[str], aspects: Any = None, *_: Any, **__: Any
        ) -> Any:
            found: dict[str, Any] = {}
            for urn in urns:
                for name in aspects or ():
                    if aspect := self.get_aspect(urn, classes.ASPECT_NAME_MAP[name]):
                        found.setdefault(urn, {})[name] = (aspect, None)
            return found

        def get_entity_semityped(self, entity_urn: str, aspects: Any = None) -> Any:
            found = self.get_entities("", [entity_urn], aspects).get(entity_urn, {})
            return {name: aspect for name, (aspect, _) in found.items()}

        def exists(self, entity_urn: str) -> Any:
            return channel.ask("exists", str(entity_urn))

        def get_domain_urn_by_name(self, domain_name: str) -> Any:
            return channel.ask("domain", domain_name)

        def get_urns_by_filter(self, *, entity_types: Any = None, **_: Any) -> Any:
            channel.send("unanswered", f"a search for {', '.join(entity_types or ['entities'])}")
            return iter(())

        def _get_generic(self, url: str, *arguments: Any, **keywords: Any) -> Any:
            # Every source that parses SQL looks among these for Looker's users.
            if url.endswith("/entity/platformresource"):
                return {}
            return super()._get_generic(url, *arguments, **keywords)

        def initialize_schema_resolver_from_datahub(
            self, platform: str, platform_instance: Any, env: str, *_: Any, **__: Any
        ) -> Any:
            return self._make_schema_resolver(platform, platform_instance, env)

        def emit(self, item: Any, *_: Any, **__: Any) -> None:
            channel.send_record(item, is_primary=False)

        emit_mcp = emit_mce = emit

        def emit_mcps(self, mcps: Any, *_: Any, **__: Any) -> list[Any]:
            for item in mcps:
                self.emit(item)
            return []

    graph = CatalogGraph(client.DatahubClientConfig(server="http://catalog.invalid"))
    graph._session = NoServer(channel)

    def refuse(*_: Any, **__: Any) -> None:
        raise PermissionError("under ingest, a source cannot connect to a DataHub server")

    datahub("emitter.rest_emitter").DataHubRestEmitter.__init__ = refuse
    client.get_default_graph = lambda *_, **__: graph
    return graph


def load_schemas_on_demand(graph: Any) -> None:
    """Have a source that would load a whole platform's schemas ask for each as it needs it."""
    # Whatever uses this module has imported it by now, and it is slow to import.
    if provider := sys.modules.get("datahub.sql_parsing.schema_resolver_provider"):
        provider.SchemaResolverProvider.get = staticmethod(
            graph.initialize_schema_resolver_from_datahub
        )


def values_in(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Yield every value in a config, however nested, with its dotted path."""
    yield path, value
    if hasattr(type(value), "model_fields"):
        value = vars(value)
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from values_in(item, f"{path}.{key}" if path else str(key))


def secrets_in(config: Any) -> list[str]:
    """Return the values that a config declares as secret."""
    values = (value for _, value in values_in(config))
    return [str(each.get_secret_value()) for each in values if hasattr(each, "get_secret_value")]


def report_refusals(channel: Channel, config: Any) -> None:
    """Have each of a config's allow/deny patterns tell the runner the names that it refuses."""
    pattern_class = datahub("configuration.common").AllowDenyPattern
    allowed = pattern_class.allowed
    # By their entries, since the source builds a config of its own from the same options.
    paths: dict[Any, list[str]] = {}
    for path, value in values_in(config):
        if isinstance(value, pattern_class):
            paths.setdefault((*value.allow, None, *value.deny), []).append(path)

    def allowed_or_reported(pattern: Any, string: str) -> bool:
        if allowed(pattern, string):
            return True
        if places := paths.get((*pattern.allow, None, *pattern.deny)):
            is_denied = any(re.match(each, string, pattern.regex_flags) for each in pattern.deny)
            channel.send("refused", [places, string, is_denied], flush=False)
        return False

    pattern_class.allowed = allowed_or_reported


def faults_in(error: Any) -> list[Any]:
    """Return what pydantic has against some options, without their values."""
    return [[fault["loc"], fault["type"], fault["msg"]] for fault in error.errors()]


def describe(source_class: Any, name: str, options: dict[str, Any] | None) -> tuple[Any, Any]:
    """Return a source's config and what it makes of its options, or with None, which it has.

    Its own state is turned off in the options.
    """
    import pydantic

    model = source_class.get_config_class() if hasattr(source_class, "get_config_class") else None
    fields = getattr(model, "model_fields", {})
    if options is None:
        return None, {"schema": model.model_json_schema() if model else {}}
    stateful = fields[STATEFUL_KEY].annotation if STATEFUL_KEY in fields else None
    if stateful:
        options[STATEFUL_KEY] = {"enabled": False}
    config, faults = None, []
    # SQL Server's options depend on the name that the source is called by.
    context = getattr(model, "probe_validation_context", lambda source_type: None)(source_type=name)
    try:
        config = model.model_validate(copy.deepcopy(options), context=context) if model else None
    except pydantic.ValidationError as error:
        faults = faults_in(error)
    return config, {
        "keys": [*fields],
        "faults": faults,
        "secrets": secrets_in(config),
        "removes_stale": any(
            "remove_stale_metadata" in getattr(each, "model_fields", ())
            for each in (stateful, *get_args(stateful))
        ),
        "merges": getattr(config, "write_semantics", None) == "PATCH"
        or bool(getattr(config, "preserve_upstream", False)),
        "reads_history": "start_time" in fields
        or bool(getattr(config, "incremental_lineage", False)),
    }


def send_report(channel: Channel, report: Any) -> None:
    for kind, entries in (("warning", report.warnings), ("failure", report.failures)):
        for entry in entries:
            texts = (getattr(entry, "title", None), getattr(entry, "message", entry))
            message = ": ".join(dict.fromkeys(str(text) for text in texts if text))
            for detail in [*getattr(entry, "context", ())] or [None]:
                channel.send(kind, [message, detail and str(detail)], flush=False)


def connects(source_class: Any, options: dict[str, Any]) -> bool:
    """Raise if the source's own test cannot connect. Return False if it has none."""
    try:
        tested = source_class.test_connection(copy.deepcopy(options)).basic_connectivity
    except (AttributeError, NotImplementedError):
        return False
    if tested and not tested.capable:
        raise ConnectionError(tested.failure_reason)
    return bool(tested)


def serve(channel: Channel) -> None:
    request = channel.receive()
    name, options = request["type"], request["options"]
    # Even with telemetry off, DataHub would save an id and that choice in the user's home.
    datahub("cli.config_utils").DATAHUB_ROOT_FOLDER = os.environ["TMPDIR"]
    graph = catalog_graph(channel)
    source_class = datahub("ingestion.source.source_registry").source_registry.get(name)
    config, description = describe(source_class, name, options)
    channel.send("ready", description)
    command, run_id, pipeline = channel.receive()
    if command == "check" and connects(source_class, options):
        return
    load_schemas_on_demand(graph)
    report_refusals(channel, config)
    recipe = datahub("ingestion.run.pipeline_config").PipelineConfig(source={"type": name})
    context = datahub("ingestion.api.common").PipelineContext(
        run_id=run_id,
        graph=graph,
        # With a name, a source keeps state on the server unless its options forbid that.
        pipeline_name=pipeline if STATEFUL_KEY in options else None,
        pipeline_config=recipe,
    )
    source = source_class.create(options, context)
    try:
        for unit in islice(source.get_workunits(), 1 if command == "check" else None):
            channel.send_record(unit.metadata, is_primary=unit.is_primary_source)
    finally:
        report = source.get_report()
        try:
            source.close()
        except Exception as error:
            channel.send("warning", ["The source could not clean up", str(error)])
        send_report(channel, report)


def main() -> None:
    requests, messages, lifeline = map(int, sys.argv[1:4])
    start_watchdog(lifeline, sys.argv[4], [requests, messages])
    for descriptor in (requests, messages):
        os.set_inheritable(descriptor, False)
    sys.path[:] = [folder for folder in sys.path if Path(folder).resolve() != HERE]
    channel = Channel(requests, messages)
    try:
        serve(channel)
    except BaseException as error:
        said = {"type": type(error).__name__, "text": str(error)}
        said["missing"] = getattr(error, "name", "") if isinstance(error, ImportError) else ""
        channel.send("error", said | {"traceback": traceback.format_exc()})
    else:
        channel.send("done")


if __name__ == "__main__":
    main()
