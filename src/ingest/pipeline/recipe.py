"""Loading a recipe: all of its errors at once, before anything connects."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Generic, TypeVar

import msgspec
from pydantic import BeforeValidator, Field, StringConstraints

from ingest.api.config import Config, OneOrMany, StatefulIngestion
from ingest.api.errors import ConfigError
from ingest.api.plugins import Destination, Sink, Source, Transformer, config_class
from ingest.api.provenance import Provenance
from ingest.catalog.store.location import ENVIRONMENT_VARIABLE, is_same_catalog, server_named
from ingest.config.document import Document, KeyPath, parse, read_document as read_document
from ingest.config.options import OptionChecker, spellings_in, type_free_values
from ingest.config.redaction import Redactor
from ingest.config.variables import expanded
from ingest.datahub.sink import DataHubSink
from ingest.model import Json
from ingest.model.typed_text import as_seen
from ingest.pipeline.bridge.kinds import PREFIX
from ingest.pipeline.bridge.options import BridgeConfig, RejectedOptionsError
from ingest.pipeline.executor import ExecutorConfig
from ingest.pipeline.lookup import BUILT_IN, Kind, find_plugin
from ingest.pipeline.project.file import ProjectFile, project_around, variables_for
from ingest.pipeline.provenance import provenance_of

if TYPE_CHECKING:
    from ingest.datahub.config import ServerConfig

STATEFUL_KEY = "stateful_ingestion"

_P = TypeVar("_P")
_Name = Annotated[
    str,
    BeforeValidator(lambda name: as_seen(name) if isinstance(name, str) else name),
    StringConstraints(min_length=1, max_length=200),
]


class Top(Config):
    source: Any = Field(description="Every recipe needs one; `ingest init TYPE` writes a start.")
    transformers: list[Any] = []
    sink: Any = None
    datahub_api: Any = None
    executor: ExecutorConfig | None = None
    pipeline_name: _Name | None = None
    run_id: _Name | None = None
    after: OneOrMany[str] = Field(
        default=[], description="In a project, the recipes that have to succeed before this one."
    )

    ignored_keys = {
        "reporting": "use --report-to",
        "failure_log": "failures are in the report",
        "flags": "they tune DataHub's own runner",
        "recording": "runs are not recorded for replay",
    }


class _Section(Config):
    type: _Name = Field(description="`ingest plugins` lists the types.")
    config: dict[str, Any] = {}


@dataclass(frozen=True)
class Step(Generic[_P]):
    kind: Kind
    type: str
    plugin: _P

    @property
    def built_in(self) -> bool:
        return self.type in BUILT_IN[self.kind]

    def __str__(self) -> str:
        return f"{self.kind} {self.type}"


@dataclass(frozen=True)
class Recipe:
    source: Step[Source]
    transformers: list[Step[Transformer]]
    sink: Step[Sink]
    writer: str
    path: Path | None
    named: bool
    run_id: str | None
    stateful: StatefulIngestion
    warnings: list[tuple[str, str]]
    server: "ServerConfig | None" = None
    """The DataHub server to read from."""
    executor: ExecutorConfig = field(default_factory=ExecutorConfig.model_construct)
    provenance: Provenance = field(default_factory=Provenance)
    catalog: str | None = None
    """The catalog that the command names, or else the recipe's project."""


def load_recipe(
    location: str,
    redactor: Redactor,
    *,
    plugin_folders: Sequence[Path] = (),
    catalog: str | None = None,
    into_catalog: bool = False,
    text: str | None = None,
    project: ProjectFile | None = None,
) -> Recipe:
    """Load and check a recipe, or raise a `ConfigError` that has all of its errors.

    `location` is a path, or `-` for standard input. `redactor` learns the recipe's secrets.
    With `into_catalog`, a catalog that is named takes the place of the recipe's sink. `text` is
    the recipe, if the caller has read it already. It gets the shared settings of `project`, or by
    default of the project that lists it from its own folder or one above.
    """
    path = None if location == "-" else Path(location).absolute()
    document = parse(
        read_document(location) if text is None else text, location if path else "stdin"
    )
    folder = path.parent if path else Path.cwd()
    project = project or project_around(path)
    replaces_sink = into_catalog and bool(catalog)
    if replaces_sink and isinstance(document.data, dict):
        document.data.pop("sink", None)
    folders = [*plugin_folders, folder / "plugins"]
    if project:
        folders.append(project.folder / "plugins")
        catalog = catalog or project.catalog()
    loader = _Loader(document, redactor, folders, catalog)
    if project:
        loader.share(project, path, with_sink=not replaces_sink)
    variables = variables_for(folder, project)
    data = expanded(document.data or {}, variables, document, loader.checker.unresolved)
    return loader.build(data, path)


def recipe_around(source: Step[Source], top: Json, redactor: Redactor) -> Recipe:
    """Build a recipe for a source that is made already. Variables are not expanded."""
    # A copy, as the checks take keys out of it.
    data = msgspec.to_builtins(top, enc_hook=os.fspath)
    return _Loader(Document("emit"), redactor, [], None).build(data | {"source": {}}, None, source)


def unnamed_pipeline(source_type: str, path: Path | None) -> str:
    """Return the name that a recipe without a `pipeline_name` asks for."""
    return f"{source_type.removeprefix(PREFIX)}:{path.stem if path else 'stdin'}"


def sink_section(given: Any, catalog: str | None) -> Any:
    """The sink that a recipe means. With none, and no catalog named, it is DataHub's default."""
    url = server_named(catalog)
    if given and not (url and given in ({"type": "catalog"}, {"type": "catalog", "config": {}})):
        return given
    if not url and (catalog or os.environ.get(ENVIRONMENT_VARIABLE)):
        return {"type": "catalog"}
    from ingest.datahub.config import default_server, server_at

    options = server_at(url) if url else default_server()
    return {"type": "datahub-rest", "config": options} if options else {"type": "catalog"}


class _Loader:
    def __init__(
        self, document: Document, redactor: Redactor, folders: Sequence[Path], catalog: str | None
    ) -> None:
        self._document = document
        self._redactor = redactor
        self._folders = folders
        self._catalog = catalog
        self.checker = OptionChecker(document)
        self._stateful = StatefulIngestion()
        self._warnings: list[tuple[str, str]] = []

        self._shared: Json = {}
        self._unfound_project: Path | None = None
        self._of_project = self
        """Checks the shared settings, so that their errors have the project's lines."""

    def share(self, project: ProjectFile, path: Path | None, *, with_sink: bool) -> None:
        """Take the project's transformers, its source options, and what the recipe leaves out."""
        own = self._document.data if isinstance(self._document.data, dict) else {}
        wanted = ["executor", "datahub_api", *["sink"] * with_sink]
        keys = ["transformers", "source_defaults", *(key for key in wanted if not own.get(key))]
        loader = _Loader(project.new_document(), self._redactor, self._folders, self._catalog)
        loader._warnings, loader.checker.warnings = self._warnings, self.checker.warnings
        self._of_project = loader
        self._shared = project.sections(keys, loader._document, loader.checker.unresolved)
        shapes_entities = self._shared.keys() & {"transformers", "source_defaults"}
        if shapes_entities and path and not project.is_found_from(path):
            self._unfound_project = project.path

    def build(self, data: Any, path: Path | None, source: Step[Source] | None = None) -> Recipe:
        document, shared, of_project = self._document, self._shared, self._of_project
        self._redactor.learn([data, document.secrets, shared, of_project._document.secrets])
        top = self.checker.build(Top, data, ())
        if not isinstance(data, dict):
            document.raise_errors()

        if source is None and data.get("source") is not None:
            source = self._step("source", data["source"], ("source",))
        steps = [*self._transformers(data), *of_project._transformers(shared)]
        section = sink_section(data.get("sink") or shared.get("sink"), self._catalog)
        self._redactor.learn(section)
        sink = self._holder_of("sink")._step("sink", section, ("sink",))
        api = data.get("datahub_api") or shared.get("datahub_api")
        server = self._holder_of("datahub_api")._server(api, sink)
        executor = top and top.executor
        if "executor" in shared:
            executor = of_project.checker.build(ExecutorConfig, shared["executor"], ("executor",))
        if source and sink and isinstance(sink.plugin, DataHubSink):
            self._require_server(server, [source, *filter(None, steps)])
        if server and sink and isinstance(sink.plugin, Destination):
            message = "`datahub_api` gives no schemas, as those come from the catalog"
            self._warnings.append((message, ""))
        if self._stateful.enabled and not data.get("pipeline_name"):
            document.add_error(
                ("source", "config", STATEFUL_KEY),
                f"`{STATEFUL_KEY}` needs a `pipeline_name` at the top of the recipe, "
                "which says whose entities may be removed.",
            )
        if top and (top.pipeline_name or "").startswith("@"):
            document.add_error(("pipeline_name",), "a name that starts with `@` is a person's.")
        document.raise_errors()
        of_project._document.raise_errors()

        assert top and source and sink
        ignored = [("A recipe key is ignored", detail) for detail in self.checker.warnings]
        return Recipe(
            source=source,
            transformers=[step for step in steps if step],
            sink=sink,
            writer=top.pipeline_name or unnamed_pipeline(source.type, path),
            path=path,
            named=top.pipeline_name is not None,
            run_id=top.run_id,
            stateful=self._stateful,
            server=server,
            executor=executor or ExecutorConfig.model_construct(),
            warnings=ignored + self._warnings,
            provenance=provenance_of(
                source.plugin,
                document.data or {},
                data,
                path,
                self._stateful,
                self._redactor,
                self._unfound_project,
            ),
            catalog=self._catalog,
        )

    def _holder_of(self, key: str) -> "_Loader":
        return self._of_project if key in self._shared else self

    def _transformers(self, data: Json) -> list[Step[Transformer] | None]:
        listed = data["transformers"] if isinstance(data.get("transformers"), list) else []
        return [self._step("transformer", t, ("transformers", i)) for i, t in enumerate(listed)]

    def _server(self, given: Any, sink: Step[Sink] | None) -> "ServerConfig | None":
        if not given:
            return sink.plugin.server if sink and isinstance(sink.plugin, DataHubSink) else None
        from ingest.datahub.config import ServerConfig

        server = self.checker.build(ServerConfig, given, ("datahub_api",))
        self._redactor.learn(server)
        return server

    def _require_server(self, server: object, steps: Sequence[Step[Any]]) -> None:
        """Lineage can go as a patch. All else has to be read, merged and written back."""
        for step in () if server or self._document.errors else steps:
            if step.plugin.config.additive_aspects().keys() - {"upstreamLineage"}:
                self._document.add_error(
                    ("sink",),
                    f"to keep what others put on the server, the {step} has to read it. Add "
                    "`datahub_api: {server: URL}` to the recipe, or let it overwrite.",
                )

    def _step(self, kind: Kind, data: Any, at: KeyPath) -> Step[Any] | None:
        section = self.checker.build(_Section, data, at)
        if section is None or (*at, "type") in self.checker.unresolved:
            return None
        options, at_config = section.config, (*at, "config")
        defaults = dict(self._shared.get("source_defaults", {})) if kind == "source" else {}
        if kind == "source":
            stateful = _over(defaults.pop(STATEFUL_KEY, {}), options.pop(STATEFUL_KEY, None)) or {}
            built = self.checker.build(StatefulIngestion, stateful, (*at_config, STATEFUL_KEY))
            self._stateful = built or self._stateful
        if (kind, section.type) == ("sink", "catalog") and self._catalog:
            options["url"] = options.get("url") or self._catalog
            if not is_same_catalog(str(options["url"]), self._catalog):
                self._warnings.append(("--catalog is ignored", "the recipe's sink names its own"))
        try:
            plugin = find_plugin(kind, section.type, self._folders)
            try:
                built_plugin = self._set_up(kind, plugin, options, defaults, at)
            except RejectedOptionsError as error:
                # Only its refusal tells which options one of DataHub's sources lacks.
                lacking = error.unknown_keys & defaults.keys()
                if not lacking:
                    raise
                others = {key: value for key, value in defaults.items() if key not in lacking}
                built_plugin = self._set_up(kind, plugin, options, others, at)
            return Step(kind, section.type, built_plugin) if built_plugin else None
        except RejectedOptionsError as error:
            for path, message in error.faults:
                self._document.add_error(path, message)
        except ConfigError as error:
            self._document.add_error((*at, "type"), str(error))
            self._document.cause = error
        except Exception as error:
            message = f"the {kind} cannot be set up: {type(error).__name__}: {error}"
            self._document.add_error((*at, "type"), message)
            self._document.cause = error
        return None

    def _set_up(
        self, kind: Kind, plugin: type[Any], options: Json, defaults: Json, at: KeyPath
    ) -> Any:
        """Return the plugin with its options, or None with their errors in the document."""
        model, options = config_class(plugin), dict(options)
        for key, default in defaults.items():
            spellings = [key] if model is BridgeConfig else spellings_in(model, key)
            for own in [name for name in spellings if name in options] or spellings[:1]:
                options[own] = _over(default, options.get(own))
        also = [STATEFUL_KEY] if kind == "source" else []
        config = self.checker.build(model, options, (*at, "config"), also)
        if config is None or any(p[: len(at)] == at for p in self.checker.unresolved):
            return None
        type_free_values(config)
        self._redactor.learn(config)
        built = plugin(config)
        if kind == "source":
            # One of DataHub's knows more of its secrets once it has been set up.
            self._redactor.learn(config)
        return built


def _over(default: Any, own: Any) -> Any:
    """Lay a recipe's value over the project's. Sections are merged key by key."""
    if isinstance(default, dict) and isinstance(own, dict):
        return {key: _over(default.get(key), own.get(key)) for key in default | own}
    return default if own is None else own
