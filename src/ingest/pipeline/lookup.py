"""Finding a plugin by name, importing nothing but the match."""

import hashlib
import importlib.util
import inspect
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

from ingest.api.errors import ConfigError, did_you_mean
from ingest.api.plugins import Plugin, Sink, Source, Transformer
from ingest.pipeline.bridge import kinds

Kind = Literal["source", "transformer", "sink"]

BASES: dict[Kind, type[Plugin]] = {"source": Source, "transformer": Transformer, "sink": Sink}
FILE_MODULES = "ingest_plugin_"
"""How the module of a one-file plugin starts its name."""
_IMPORT_PATH = re.compile(r"\w+(\.\w+)*[.:]\w+")
_TRANSLATED = """
    domain_mapping_based_on_tags extract_dataset_tags extract_ownership_from_tags
    mark_dataset_status pattern_add_dataset_domain pattern_add_dataset_ownership
    pattern_add_dataset_schema_tags pattern_add_dataset_schema_terms pattern_add_dataset_tags
    pattern_add_dataset_terms pattern_add_domain pattern_add_ownership
    pattern_cleanup_dataset_usage_user pattern_cleanup_ownership replace_external_url
    replace_external_url_container set_dataset_browse_path simple_add_dataset_domain
    simple_add_dataset_ownership simple_add_dataset_properties simple_add_dataset_tags
    simple_add_dataset_terms simple_add_domain simple_add_ownership simple_remove_dataset_ownership
    tags_to_term
"""
TRANSLATED = _TRANSLATED.split()
BUILT_IN: dict[Kind, dict[str, str]] = {
    "source": {
        "bigquery": "bigquery.source:BigQuerySource",
        "bigquery-audit": "bigquery.audit.source:BigQueryAuditSource",
        "clickhouse": "clickhouse.source:ClickHouseSource",
        "csv-enricher": "enrichers.sheet_source:SheetSource",
        "datahub-business-glossary": "glossary.source:GlossarySource",
        "datahub-lineage-file": "lineage_file:LineageFileSource",
        "dbt": "dbt.source:DbtSource",
        "duckdb": "duckdb.source:DuckDBSource",
        "file": "file:FileSource",
        "hive": "hive.source:HiveSource",
        "kafka": "kafka.source:KafkaSource",
        "looker": "looker.content.source:LookerSource",
        "lookml": "looker.lookml.source:LookMLSource",
        "mariadb": "sql.mysql:MariaDBSource",
        "mongodb": "mongodb.source:MongoSource",
        "mysql": "sql.mysql:MySQLSource",
        "postgres": "sql.postgres:PostgresSource",
        "s3": "s3.source:S3Source",
        "snowflake": "snowflake.source:SnowflakeSource",
        "sql-files": "sql_files.source:SqlFilesSource",
        "sql-queries": "sql_queries.source:SqlQueriesSource",
        "sqlalchemy": "sql.generic:SQLAlchemySource",
        "sqlite": "sql.sqlite:SQLiteSource",
        "trino": "trino.source:TrinoSource",
        "yaml-enricher": "enrichers.yaml_source:YamlSource",
    },
    "transformer": {
        "add_owners": "annotate:AddOwners",
        "add_tags": "annotate:AddTags",
        "add_terms": "annotate:AddTerms",
        "add_column_tags": "columns:AddColumnTags",
        "add_column_terms": "columns:AddColumnTerms",
        "add_properties": "annotate:AddProperties",
        "set_domain": "annotate:SetDomain",
        "set_browse_path": "edit:SetBrowsePath",
        "set_status": "edit:SetStatus",
        "rewrite_url": "edit:RewriteUrl",
        "filter": "edit:FilterEntities",
        "owners_from_tags": "from_tags:OwnersFromTags",
        "classify": "classify:Classify",
        "call": "call:Call",
        **{name: f"datahub.names:{name}" for name in TRANSLATED},
    },
    "sink": {
        "blackhole": "blackhole:BlackholeSink",
        "catalog": "catalog:CatalogSink",
        "console": "console:ConsoleSink",
        "datahub-kafka": "kafka:KafkaSink",
        "datahub-rest": "rest:RestSink",
        "file": "file:FileSink",
    },
}


_ADDED_BY_FUNCTION = ("ownership", "domain", "tags", "terms", "properties")
_NEEDS_ITS_CLASSES = "its function returns DataHub's classes; use `call`, which gets a work unit"
REFUSED: dict[Kind, dict[str, str]] = {
    "source": {
        "datahub-apply": "it edits a DataHub server; use `csv-enricher` or `ingest edit`",
        "datahub-documents": "it indexes a DataHub server's documents; run it with `datahub`",
        "datahub-gc": "it deletes from a DataHub server; for the catalog, use `ingest prune`",
    },
    "transformer": {
        **{
            f"add_{name}": _NEEDS_ITS_CLASSES
            for name in ("ownership", "domain", *(f"dataset_{what}" for what in _ADDED_BY_FUNCTION))
        },
        **{
            f"{way}add_dataset_dataproduct": "a transformer changes only its own entity; use "
            "`set_domain`, or write the data product with the `file` source"
            for way in ("", "simple_", "pattern_")
        },
        "tags_to_structured_properties": "use `add_properties` with `match.tag`, or `call`",
        "set_attribution": "the catalog records the writer of everything; for DataHub, use `call`",
    },
    "sink": {
        "datahub-lite": "use `catalog`, which needs no server either",
        "datahub-pg-queue": "use `datahub-rest` or `datahub-kafka`",
    },
}
"""DataHub's plugins that we lack on purpose, with what to use instead."""
ALIASES: dict[tuple[Kind, str], str] = {
    ("sink", "kafka"): "datahub-kafka",
    ("sink", "rest"): "datahub-rest",
}


class UnknownPluginError(ConfigError):
    pass


def find_plugin(kind: Kind, name: str, folders: Sequence[Path] = ()) -> type[Any]:
    """Built-ins, then `NAME.py` in the folders, entry points, an import path, and DataHub's."""
    if kind == "source" and name.startswith(kinds.PREFIX):
        return _datahub_source(name.removeprefix(kinds.PREFIX).strip())
    name = ALIASES.get((kind, name), name)
    if name in BUILT_IN[kind]:
        return _load(kind, name, f"ingest.{kind}s.{BUILT_IN[kind][name]}")
    if path := plugin_files(folders).get(name):
        return _only_plugin(kind, path)
    if target := installed(kind).get(name):
        return _load(kind, name, target)
    if _IMPORT_PATH.fullmatch(name):
        return _load_import_path(kind, name)
    known = [*BUILT_IN[kind], *plugin_files(folders), *installed(kind)]
    if kind == "source":
        return _datahub_source(name, known)
    refuse(kind, name)
    raise _unknown(kind, name, known)


def datahub_types() -> list[str]:
    """Return the sources that DataHub's environment has and we run, if there is one."""
    from ingest.pipeline.bridge.environment import installed_types

    return [name for name in installed_types() if name not in REFUSED["source"]]


def _datahub_source(name: str, ours: Sequence[str] = ()) -> type[Any]:
    """Return the plugin that runs DataHub's source. For a slip, the error suggests any type."""
    from ingest.pipeline.bridge.environment import find_python
    from ingest.pipeline.bridge.source import bridged

    refuse("source", name)
    if name in kinds.TYPES or _IMPORT_PATH.fullmatch(name) or name in (more := datahub_types()):
        return bridged(name)
    error = _unknown("source", name, [*ours, *kinds.TYPES, *more])
    try:
        find_python()
    except ConfigError as fault:
        # It may be a third party's, in the environment that was meant.
        raise UnknownPluginError(f"{error} {fault}") from None
    raise error


def _load_import_path(kind: Kind, path: str) -> type[Any]:
    """Load one of our plugins, or else take the path for a source in DataHub's environment."""
    try:
        return _load(kind, path, path)
    except ConfigError as error:
        from ingest.pipeline.bridge.environment import has_package

        package, cause = re.split(r"[.:]", path)[0], error.__cause__
        is_missing = isinstance(cause, ModuleNotFoundError) and cause.name in (package, "datahub")
        if kind == "source" and (is_missing or _extends_datahub(path)) and has_package(package):
            return _datahub_source(path)
        raise


def _extends_datahub(path: str) -> bool:
    """Whether the class has loaded, as DataHub shares our environment, and is one of its own."""
    module, _, attribute = path.rpartition(":" if ":" in path else ".")
    bases = getattr(getattr(sys.modules.get(module), attribute, None), "__mro__", ())
    return any(base.__module__.startswith("datahub.") for base in bases)


def refuse(kind: Kind, name: str) -> None:
    """Raise, with what to use instead, if this is one of DataHub's that we lack on purpose."""
    if reason := REFUSED[kind].get(name):
        raise ConfigError(f"`{name}` is not supported: {reason}.")


def _unknown(kind: Kind, name: str, known: Sequence[str]) -> UnknownPluginError:
    hint = did_you_mean(name, known) or " `ingest plugins` lists those that exist."
    return UnknownPluginError(f"there is no {kind} called `{name}`.{hint}")


def plugin_files(folders: Sequence[Path]) -> dict[str, Path]:
    paths = (path for folder in reversed(folders) for path in sorted(folder.glob("[!_.]*.py")))
    return {path.stem: path for path in paths}


def installed(kind: Kind) -> dict[str, str]:
    from importlib.metadata import entry_points

    return {point.name: point.value for point in entry_points(group=f"ingest.{kind}s")}


def _load(kind: Kind, name: str, target: str) -> type[Any]:
    module, _, attribute = target.rpartition(":" if ":" in target else ".")
    try:
        plugin = getattr(import_module(module), attribute)
    except Exception as error:
        raise _load_error(name, error) from error
    base = BASES[kind]
    if not (isinstance(plugin, type) and issubclass(plugin, base)):
        raise ConfigError(f"`{target}` should be a subclass of ingest.{base.__name__}.")
    return plugin


def _only_plugin(kind: Kind, path: Path) -> type[Any]:
    module, base = _import_file(path), BASES[kind]
    found = {
        value
        for name, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, base) and not name.startswith("_")
        if value.__module__ == module.__name__
    }
    found = {plugin for plugin in found if not inspect.isabstract(plugin)} or found
    if not found:
        raise UnknownPluginError(f"{path} defines no subclass of ingest.{base.__name__}.")
    if len(found) > 1:
        raise ConfigError(f"{path} defines several {kind}s. Start the others' names with `_`.")
    return found.pop()


def origins(kind: Kind, folders: Sequence[Path]) -> dict[str, str]:
    """Where each name that may be a plugin of this kind comes from."""
    packages = {name: target.partition(":")[0] for name, target in installed(kind).items()}
    files = {name: str(path) for name, path in plugin_files(folders).items()}
    return packages | files | dict.fromkeys(BUILT_IN[kind], "built in")


def _import_file(path: Path) -> ModuleType:
    # A name of its own, so that `csv.py` does not hide the standard library's module.
    name = f"{FILE_MODULES}{hashlib.sha256(bytes(path.resolve())).hexdigest()[:12]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except (Exception, SystemExit) as error:
            del sys.modules[name]
            raise _load_error(str(path), error) from error
    return sys.modules[name]


def _load_error(name: str, error: BaseException) -> ConfigError:
    missing = error.name if isinstance(error, ModuleNotFoundError) else None
    cure = f"Install the package that provides `{missing}`." if missing else "--debug shows where."
    return ConfigError(f"cannot load `{name}`: {type(error).__name__}: {error}. {cure}")
