"""The schemas that Delta and Iceberg tables keep in their own metadata."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import partial
from heapq import nlargest
from typing import Any, NamedTuple

from ingest import ColumnType, Json, column
from ingest.io import Bucket, StoredObject
from ingest.sources.s3.delta_log import delta_actions, delta_totals
from ingest.sources.s3.formats import MAX_METADATA, unpacked
from ingest.sources.s3.manifests import iceberg_totals, snapshot_totals
from ingest.sources.s3.totals import Totals

_MOST_LOG_FILES = 10_000
_COMMIT_OR_CHECKPOINT = re.compile(r"/\d{20}\.(?:json|checkpoint\.[^/]+)$")
_KINDS: dict[str, ColumnType] = {
    **dict.fromkeys(("byte", "short", "int", "integer", "long"), "number"),
    **dict.fromkeys(("float", "double", "decimal"), "number"),
    **dict.fromkeys(("time", "timestamp", "timestamptz"), "time"),
    **dict.fromkeys(("string", "varchar", "char", "uuid"), "string"),
    **dict.fromkeys(("struct", "variant"), "record"),
    **dict.fromkeys(("array", "list"), "array"),
    "map": "map",
    "boolean": "boolean",
    "date": "date",
    "binary": "bytes",
    "fixed": "fixed",
}
# Where each format keeps the type of a list's elements and of a map's values.
_CONTENT_KEYS = ("elementType", "valueType", "element", "value")


class Described(NamedTuple):
    """What a dataset's files say of it."""

    format: str
    modified: datetime
    fields: list[Json] | None = None
    partition_keys: list[str] = []
    description: str | None = None
    stated: Totals | None = None
    """The figures that came with the schema."""
    measure: Callable[[], Totals] | None = None
    """Reads the figures for a profile."""
    table_id: str | None = None
    """A copy of the table's folder has the same."""
    column_ids: dict[str, str] = {}


def delta(bucket: Bucket, log: Iterable[StoredObject]) -> Described:
    """Read the log backwards, as far as the last commit or checkpoint that holds the schema."""
    own = (file for file in log if _COMMIT_OR_CHECKPOINT.search(file.key))
    newest = nlargest(_MOST_LOG_FILES, own, key=lambda file: file.key)
    for file in newest:
        for found in delta_actions(bucket, file, "metaData"):
            keys, schema = found.get("partitionColumns") or [], json.loads(found["schemaString"])
            fields = [*_fields(schema, "", keys, [])]
            known = Described("delta", newest[0].modified, fields, keys, found.get("description"))
            return known._replace(
                measure=partial(delta_totals, bucket, newest, schema),
                table_id=found.get("id"),
                column_ids=dict(_ids(schema, _physical_name)),
            )
    raise ValueError("its Delta log holds no schema")


def iceberg(bucket: Bucket, log: Iterable[StoredObject]) -> Described:
    """Read the current schema from the metadata file with the highest version."""

    def version(file: StoredObject) -> tuple[int, datetime, str]:
        return int(re.findall(r"\d+", file.key.rpartition("/")[2])[0]), file.modified, file.key

    newest = max(log, key=version)
    with bucket.open(newest) as file:
        content = unpacked(file)
        blocks = iter(lambda: content.read(2**20), b"")
        data = b"".join(block for _, block in zip(range(MAX_METADATA >> 20), blocks, strict=False))
    table = json.loads(data)
    schema = _current(table, "schemas", "schema-id", "current-schema-id") or table["schema"]
    spec = _current(table, "partition-specs", "spec-id", "default-spec-id")
    parts = spec["fields"] if spec else table.get("partition-spec", [])
    sources = {part.get("source-id") for part in parts if part["transform"] != "void"}
    keys = [field["name"] for field in schema["fields"] if field["id"] in sources]
    fields = [*_fields(schema, "", keys, schema.get("identifier-field-ids", []))]
    comment = table.get("properties", {}).get("comment")
    snapshot = _current(table, "snapshots", "snapshot-id", "current-snapshot-id")
    measure = partial(iceberg_totals, bucket, newest.key.rpartition("/")[0], snapshot, schema)
    stated = snapshot_totals(snapshot)
    known = Described("iceberg", newest.modified, fields, keys, comment, stated, measure)
    column_ids = dict(_ids(schema, lambda member: str(member["id"])))
    return known._replace(table_id=table.get("table-uuid"), column_ids=column_ids)


def _current(table: Json, listed: str, id: str, chosen: str) -> Json | None:
    return next((each for each in table.get(listed, ()) if each[id] == table.get(chosen)), None)


def _fields(struct: Json, prefix: str, partitions: list[str], key_ids: list[int]) -> Iterator[Json]:
    """Yield the fields of a struct, which both formats write in nearly the same way."""
    for member in struct["fields"]:
        path, native = prefix + member["name"], _type_text(member["type"])
        field = column(
            path,
            _KINDS.get(re.split(r"[^a-z]", native)[0], "null"),
            native_type=native,
            description=member.get("doc") or (member.get("metadata") or {}).get("comment"),
            nullable=member.get("nullable", not member.get("required")),
            primary_key=member.get("id") in key_ids,
        )
        yield field | {"isPartitioningKey": True} if path in partitions else field
        if inner := _struct_in(member["type"]):
            yield from _fields(inner, f"{path}.", partitions, key_ids)


def _ids(struct: Json, id_of: Callable[[Json], str]) -> Iterator[tuple[str, str]]:
    """Yield each field's dotted name with its id, which starts with those of the fields above."""
    for member in struct["fields"]:
        name, own = member["name"], id_of(member)
        yield name, own
        if inner := _struct_in(member["type"]):
            yield from ((f"{name}.{path}", f"{own}/{id}") for path, id in _ids(inner, id_of))


def _physical_name(member: Json) -> str:
    """Return the name that a Delta column has in the files.

    Unlike its number, it is there before column mapping is turned on, and a table that is replaced
    does not hand it out again.
    """
    mapped = (member.get("metadata") or {}).get("delta.columnMapping.physicalName")
    return str(mapped or member["name"])


def _struct_in(type: Any) -> Json | None:
    """Return the struct that a type is, or that its lists and maps hold."""
    while isinstance(type, dict) and type["type"] != "struct":
        type = _content(type)
    return type if isinstance(type, dict) else None


def _content(type: Json) -> Any:
    return next((type[key] for key in _CONTENT_KEYS if key in type), "unknown")


def _type_text(type: Any) -> str:
    if isinstance(type, str):
        return type
    if type["type"] == "struct":
        inside = [f"{member['name']}:{_type_text(member['type'])}" for member in type["fields"]]
    else:
        key = type.get("keyType") or type.get("key")
        inside = [_type_text(each) for each in (key, _content(type)) if each]
    return f"{type['type']}<{','.join(inside)}>"
