"""What an entity is called, and what kind of thing it is, in the words of a data team."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from ingest.model.builtin import BUILT_IN_TYPES
from ingest.model.discussion import COMMENT, COMMENT_INFO, THREAD
from ingest.model.field_paths import simple_path
from ingest.model.registry import Registry, values_at
from ingest.model.urn import PREFIX, dataset_name, entity_type_of, platform_of, unescape

SUBTYPES, TEST_INFO = "subTypes", "assertionInfo"
NAMING_ASPECTS = (SUBTYPES, TEST_INFO, COMMENT_INFO)
"""Those that bear on a name or a kind, besides the aspects that have a title."""

_TYPES = {
    COMMENT: "Comment",
    THREAD: "Thread",
    "assertion": "Test",
    "container": "Folder",
    "corpGroup": "Group",
    "corpuser": "Person",
    "dataFlow": "Pipeline",
    "dataJob": "Task",
    "dataPlatform": "Platform",
    "dataPlatformInstance": "Platform instance",
    "dataProcessInstance": "Task run",
    "glossaryNode": "Term group",
    "glossaryTerm": "Term",
    "schemaField": "Column",
}
_FILE_STORES = ("abs", "adlsGen1", "adlsGen2", "file", "gcs", "hdfs", "s3")
_TABLE_STORES = """
    athena bigquery clickhouse cockroachdb databricks db2 delta-lake druid duckdb dynamodb glue hana
    hive iceberg mariadb mssql mysql oracle postgres presto redshift snowflake sqlite teradata trino
    vertica
"""
# For a dataset whose source has not said what it is, or that is only referred to.
_USUAL = {
    **dict.fromkeys(_TABLE_STORES.split(), "Table"),
    **dict.fromkeys(_FILE_STORES, "File"),
    **dict.fromkeys(("kafka", "pubsub", "pulsar"), "Topic"),
    "dbt": "Model",
    "elasticsearch": "Index",
    "mongodb": "Collection",
}
_TOOLS = {"dbt": "dbt", "looker": "Looker"}
_SPELLINGS = {"ml": "ML", "lookml": "LookML", "bigquery": "BigQuery", "dag": "DAG"}
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|_")
_FILE_NAME = re.compile(r"\.(csv|tsv|jsonl?|ndjson|parquet|avro|orc|xlsx?|txt|gz|zip)$", re.I)
_FIELD = re.compile(r"urn:li:schemaField:\(.*,([^,]+)\)")
_MAX_TEST_NAME = 200


def kind_in_words(urn: str, subtype: str | None = None) -> str:
    """Return what an entity is, such as `Table`, `dbt model` or `Schema`."""
    entity_type = entity_type_of(urn)
    if entity_type != "dataset":
        return _kind(entity_type, None, subtype)
    platform = urn.partition(",")[0].rpartition(":")[2]
    if platform == "looker" and not subtype:
        subtype = "Explore" if ".explore." in urn else "View"
    return _kind(entity_type, platform, subtype)


def stated_kind(urn: str, digests: Mapping[str, str], body: Callable[[str], Any]) -> str:
    """Return the kind of an entity that has these aspects. `body` reads a digest."""
    stated = values_at(body(digests[SUBTYPES]), "typeNames") if SUBTYPES in digests else []
    return kind_in_words(urn, next(filter(str.strip, stated), None))


@lru_cache(maxsize=1024)
def _kind(entity_type: str, platform: str | None, subtype: str | None) -> str:
    if subtype == "Dataset" and entity_type == "container":
        return "BigQuery dataset"
    name = subtype or _USUAL.get(platform or "") or _TYPES.get(entity_type)
    words = (name or _HUMP.sub(" ", entity_type)).replace("\0", "")[:100].split()
    text = " ".join(_SPELLINGS.get(w.lower(), w.lower() if w.istitle() else w) for w in words)
    if tool := _TOOLS.get(platform or ""):
        return text if text.lower().startswith(tool.lower()) else f"{tool} {text}"
    return text[:1].upper() + text[1:]


def split_name(urn: str, name: str) -> tuple[str, str]:
    """Split an entity's name into where it is, and what it is called there.

    The dots of a file's name and of a topic's are no steps of a path.
    """
    if "origin" not in BUILT_IN_TYPES.entity(entity_type_of(urn)).key:
        return "", name
    usual = _USUAL.get(platform_of(urn) or "")
    if usual == "Topic":
        return "", name
    is_path = usual == "File" or (usual is None and "/" in name)
    is_file = _FILE_NAME.search(name) and ("/" in name or usual is None)
    place, _, own = name.rstrip("/").rpartition("/" if is_path or is_file else ".")
    return place, own or name


def title_in(digests: Mapping[str, str], body: Callable[[str], Any], types: Registry) -> str | None:
    """Return the title that these aspects give their entity. `body` reads a digest."""
    if TEST_INFO in digests:
        return _test_title(body(digests[TEST_INFO]))
    if COMMENT_INFO in digests:
        authors = values_at(body(digests[COMMENT_INFO]), "created.by")
        return next((f"Comment by {author}" for author in authors), None)
    return types.title_of(digests, lambda name: body(digests[name]))


def given_name_of_test(info: Mapping[str, Any]) -> str:
    """Return the name that a test has in its tool, or else its description. It may be empty."""
    return _in_test(info, "nativeType") or " ".join(str(info.get("description") or "").split())


def name_of_test(info: Mapping[str, Any]) -> str:
    """Return what a test is called beside its table: its given name, or else its check."""
    paths = "operator", "fieldValuesAssertion.operator", "fieldMetricAssertion.metric"
    if not (check := _in_test(info, *paths)) or check.startswith("_"):
        check = str(info.get("type", "")).replace("DATA_SCHEMA", "SCHEMA")
    return given_name_of_test(info) or check.replace("_", " ").capitalize()


def columns_of_test(info: Mapping[str, Any]) -> list[str]:
    """Return the names of the columns that a test checks."""
    fields = (_FIELD.fullmatch(urn) for urn in _all_in_test(info, "field", "fields"))
    paths = _all_in_test(info, "fieldValuesAssertion.field.path", "fieldMetricAssertion.field.path")
    names = [*(unescape(field[1]) for field in fields if field), *paths]
    return [*dict.fromkeys(filter(None, map(simple_path, names)))]


def _test_title(info: Mapping[str, Any]) -> str | None:
    """Return the test's name, with what it tests unless the name says so."""
    name, subject = name_of_test(info), _in_test(info, "entity", "dataset")
    if len(name) > _MAX_TEST_NAME:
        name = f"{name[:_MAX_TEST_NAME]}…"
    if not subject.startswith(f"{PREFIX}dataset:("):
        return name or None
    table = split_name(subject, unescape(dataset_name(subject)))[1]
    if table.lower() in name.lower() and table.lower() != name.lower():
        return name
    return f"{name} on {'.'.join([table, *columns_of_test(info)[:1]])}"


def _in_test(info: Mapping[str, Any], *paths: str) -> str:
    return next(iter(_all_in_test(info, *paths)), "")


def _all_in_test(info: Mapping[str, Any], *paths: str) -> list[str]:
    """Return the texts at these paths in the part of `assertionInfo` that defines the check."""
    parts = [part for key, part in info.items() if key.endswith("Assertion")]
    found = (value for path in paths for part in parts for value in values_at(part, path))
    return [value for value in found if isinstance(value, str)]
