"""Reads dbt's JSON files, reduced to the fields that we use."""

import hashlib
import io
import json
import os
import re
from collections.abc import Iterator
from sys import intern
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, field

from ingest import Context, IngestError, Json
from ingest.io import AwsConnection, GcsConnection, is_in_bucket, is_url, opened, shown

MAX_BYTES = 512 * 2**20

_Logins = tuple[AwsConnection | GcsConnection | None, ...]
_T = TypeVar("_T")
_SCHEMA_VERSION = re.compile(r"/([a-z-]+)/v(\d+)\.json")
_OLDEST_MANIFEST = 7
# dbt Fusion has also written the layout of v12 under the number 20.
_MANIFESTS = (*range(_OLDEST_MANIFEST, 13), 20)
_NODE_SECTIONS = ("nodes", "sources", "semantic_models", "metrics", "functions", "exposures")
_REBUILT = ("", "table", "view", "ephemeral", "materialized_view", "dynamic_table", "external")
_ALTERS_COLUMNS = re.compile(
    r"\balter\s+table\b.*\b(?:add|rename)\s+"
    r"(?!\s|(?:constraint|primary|foreign|unique|check|index|key|row|search|partition|to)\b)",
    re.IGNORECASE | re.DOTALL,
)


class Settings(Struct, frozen=True):
    """Holds a node's or a column's `config`."""

    enabled: bool = True
    materialized: str = ""
    severity: str = ""
    meta: Json = {}
    tags: tuple[str, ...] | str = ()
    query_tag: Any = None
    snapshot_meta_column_names: Json = {}
    on_schema_change: str = ""
    contract: Any = None
    delimiter: str = ","
    post_hooks: Any = field(default=None, name="post-hook")


_NO_SETTINGS = Settings()
"""Shared, since a large project has many thousands of columns without any."""


class Described(Struct, kw_only=True):
    name: str
    description: str = ""
    meta: Json = {}
    tags: tuple[str, ...] | str = ()
    config: Settings = _NO_SETTINGS

    @property
    def has_tags_or_meta(self) -> bool:
        return bool(self.tags or self.meta or self.config.tags or self.config.meta)

    @property
    def all_meta(self) -> Json:
        return self.config.meta | self.meta

    @property
    def all_tags(self) -> list[str]:
        given = self.tags, self.config.tags
        return [tag for tags in given for tag in ([tags] if isinstance(tags, str) else tags)]


class Constraint(Struct):
    type: str = ""
    columns: list[str] = []


class DeclaredColumn(Described):
    data_type: str = ""
    constraints: tuple[Constraint, ...] = ()

    def __post_init__(self) -> None:
        # A project repeats few values in very many columns, so those are shared.
        self.name, self.data_type = intern(self.name), intern(self.data_type)
        self.meta = self.meta or _NO_SETTINGS.meta


class SemanticField(Described):
    type: str = ""
    agg: str = ""
    expr: Any = None
    """SQL, which YAML may have made a number. Without it, the name is a column's."""


class DependsOn(Struct):
    nodes: list[str] = []
    macros: list[str] = []


class Macro(Struct):
    macro_sql: str = ""
    depends_on: DependsOn = field(default_factory=DependsOn)

    @property
    def digest(self) -> str:
        text = " ".join(self.macro_sql.split()).encode(errors="replace")
        return hashlib.sha256(text).hexdigest()[:16]


class GenericTest(Struct):
    name: str
    kwargs: Json = {}


class Node(Described, kw_only=True):
    unique_id: str
    resource_type: str
    package_name: str = ""
    original_file_path: str = ""
    root_path: str = ""
    checksum: Json = {}
    depends_on: DependsOn = field(default_factory=DependsOn)

    database: str = ""
    schema: str = ""
    alias: str = ""
    identifier: str = ""
    relation_name: str = ""
    columns: dict[str, DeclaredColumn] = {}
    constraints: tuple[Constraint, ...] = ()
    language: str = ""
    raw_code: str = ""
    compiled_code: str = ""
    version: str | int | float | None = None
    latest_version: str | int | float | None = None
    access: str = ""
    group: str = ""
    deprecation_date: str = ""
    query_tag: Any = None

    test_metadata: GenericTest | None = None
    column_name: str = ""
    attached_node: str = ""
    freshness: Json = {}

    label: str = ""
    type: str = ""
    url: str = ""
    maturity: str = ""
    owner: Any = None

    entities: tuple[SemanticField, ...] = ()
    dimensions: tuple[SemanticField, ...] = ()
    measures: tuple[SemanticField, ...] = ()

    @property
    def is_ephemeral(self) -> bool:
        return self.config.materialized == "ephemeral"

    @property
    def has_code(self) -> bool:
        return self.resource_type in ("model", "snapshot")

    @property
    def has_contract(self) -> bool:
        """Whether dbt refuses to build it with other columns than the declared ones."""
        contract = self.config.contract
        return isinstance(contract, dict) and contract.get("enforced") is True

    @property
    def keeps_old_columns(self) -> bool:
        """Whether its table may have more columns than its SQL selects."""
        config = self.config
        if config.post_hooks and _ALTERS_COLUMNS.search(str(config.post_hooks).replace("\\n", " ")):
            return True
        if config.materialized == "incremental":
            return config.on_schema_change != "sync_all_columns"
        return self.has_code and config.materialized not in _REBUILT


class Manifest(Struct):
    adapter: str
    nodes: dict[str, Node]
    macros: dict[str, Macro]
    """Those of the project and its packages, without dbt's own."""


class BuiltColumn(Struct):
    name: str
    type: str = ""
    index: float = 0
    comment: str = ""

    def __post_init__(self) -> None:
        self.name, self.type = intern(self.name), intern(self.type)


class BuiltPlace(Struct):
    database: str = ""
    schema: str = ""
    name: str = ""
    comment: str = ""


class BuiltTable(Struct):
    """Describes a table as dbt found it in the warehouse."""

    metadata: BuiltPlace = field(default_factory=BuiltPlace)
    columns: dict[str, BuiltColumn] = {}


class Timing(Struct):
    name: str = ""
    started_at: str = ""
    completed_at: str = ""


class Result(Struct):
    """Holds the result of a build, a test or a freshness check."""

    unique_id: str
    status: str
    timing: list[Timing] = []
    message: Any = None
    error: Any = None
    failures: int | None = None
    snapshotted_at: str = ""
    max_loaded_at: str = ""
    criteria: Json = {}


class Invocation(Struct):
    file: str
    id: str
    time: str
    command: str
    results: list[Result]


def read_manifest(location: str, logins: _Logins, ctx: Context) -> Manifest:
    document, version = _load(location, "manifest_path", "manifest", logins)
    if version < _OLDEST_MANIFEST:
        raise IngestError(
            f"{shown(location)} is a manifest v{version}. The oldest that can be read is "
            f"v{_OLDEST_MANIFEST}, which dbt 1.3 writes."
        )
    if version not in _MANIFESTS:
        ctx.warn("The manifest is newer than any that is known, and is read as v12", f"v{version}")
    if not isinstance(document.get("nodes"), dict):
        raise IngestError(f"{shown(location)} has no `nodes`. Have dbt write it again.")
    metrics = document.get("metrics")
    for metric in metrics.values() if isinstance(metrics, dict) else ():
        # Before v10 these are bare names. Only what a metric depends on is used.
        if isinstance(metric, dict):
            metric.pop("dimensions", None)
    nodes = _entries(document, _NODE_SECTIONS, Node, shown(location), ctx)
    adapter = str(document["metadata"].get("adapter_type", ""))
    macros = _entries(document, ("macros",), Macro, shown(location), ctx)
    built_in = "macro.dbt.", f"macro.dbt_{adapter}."
    return Manifest(
        adapter,
        {node.unique_id: node for _, node in nodes},
        {key: macro for key, macro in macros if not key.startswith(built_in)},
    )


def read_catalog(location: str, logins: _Logins, ctx: Context) -> dict[str, BuiltTable]:
    document, _ = _load(location, "catalog_path", "catalog", logins)
    if errors := document.get("errors"):
        ctx.warn("dbt could not read all of the warehouse for its catalog", str(errors)[:300])
    return dict(_entries(document, ("nodes", "sources"), BuiltTable, shown(location), ctx))


def read_results(
    location: str, option: str, kind: str, logins: _Logins, ctx: Context
) -> Invocation:
    document, _ = _load(location, option, kind, logins)
    about, arguments, name = document["metadata"], document.get("args"), shown(location)
    time = str(about.get("generated_at", ""))
    command = arguments.get("which", "") if isinstance(arguments, dict) else ""
    results = [result for _, result in _entries(document, ("results",), Result, name, ctx)]
    return Invocation(name, str(about.get("invocation_id", time)), time, str(command), results)


def _load(location: str, option: str, kind: str, logins: _Logins) -> tuple[Json, int]:
    name = shown(location)
    try:
        # dbt writes null for whatever is not set, and NaN where a user's YAML had one.
        document = json.loads(_decoded(_read(location, option, logins)), object_hook=_without_nulls)
    except MemoryError:
        raise IngestError(
            f"There is not enough memory to read {name}, which takes about six times its size."
        ) from None
    except json.JSONDecodeError as error:
        if not error.doc.strip():
            cause = "is empty"
        elif error.doc.lstrip().startswith("{") and not error.doc.rstrip().endswith("}"):
            cause = "is truncated"
        else:
            cause = f"is not valid JSON in line {error.lineno} ({error.msg})"
        raise IngestError(f"{name} {cause}. Have dbt write it again.") from None
    except (ValueError, RecursionError):
        raise IngestError(f"{name} is not JSON in UTF-8. Check `{option}`.") from None
    about = document.get("metadata") if isinstance(document, dict) else None
    found = isinstance(about, dict) and _SCHEMA_VERSION.search(str(about.get("dbt_schema_version")))
    if not found or found[1] != kind:
        actual = f"dbt's {found[1]} file" if found else "not one of dbt's artifacts"
        wanted = f"{kind.replace('-', '_')}.json"
        raise IngestError(
            f"{name} is {actual}. `{option}` takes {wanted} from dbt's target folder."
        )
    return document, int(found[2])


def _decoded(data: bytes) -> str:
    """Decode as `json.loads` would, which keeps the bytes in memory beside the text."""
    return data.decode(json.detect_encoding(data), "surrogatepass")


def _without_nulls(found: Json) -> Json:
    return {k: v for k, v in found.items() if v is not None} if None in found.values() else found


def _read(location: str, option: str, logins: _Logins) -> bytes:
    """Read an artifact whole, but refuse one that is too large as soon as that shows."""
    with opened(location, option, logins=logins) as file, io.BytesIO() as data:
        if is_url(location) or is_in_bucket(location):
            stated = getattr(file.raw, "length", None) or 0
        else:
            stated = os.fstat(file.fileno()).st_size
        while max(stated, data.tell()) <= MAX_BYTES:
            if not data.write(file.read(2**20)):
                return data.getvalue()
    raise IngestError(
        f"{shown(location)} is over {MAX_BYTES >> 20} MiB, the limit for a dbt artifact. "
        f"Check `{option}`, or split the project."
    )


def _entries(
    document: Json, sections: tuple[str, ...], shape: type[_T], name: str, ctx: Context
) -> Iterator[tuple[str, _T]]:
    for section in sections:
        entries = document.pop(section, {})
        if not isinstance(entries, dict | list):
            raise IngestError(f"`{section}` in {name} is damaged. Have dbt write it again.")
        if isinstance(entries, list):
            entries = dict(enumerate(entries, 1))
        for key in [*entries]:
            try:
                # Taken out, so that the next entry can use its memory.
                yield str(key), msgspec.convert(entries.pop(key), shape)
            except msgspec.ValidationError as error:
                ctx.fail("An entry in a dbt artifact is malformed", f"{name}, {key}: {error}")
