"""Turns a path, a URL or a stage in SQL into a table for tracing.

Files belong to the known dataset that holds them, such as one that the `s3` source has listed.
Otherwise their URNs are those that BigQuery's load jobs give the same files.
"""

import re
from functools import lru_cache
from typing import TYPE_CHECKING

from ingest.lineage.errors import UnreadableError
from ingest.lineage.lakes import LAKE_PLATFORMS
from ingest.lineage.tables import Urn
from ingest.lineage.values import TableState
from ingest.model.urn import dataset_urn, platform_of

if TYPE_CHECKING:
    from ingest.lineage.scope import Trace

_PLATFORMS = {
    **dict.fromkeys(("s3", "s3a", "s3n", "s3gov", "s3china"), "s3"),
    **dict.fromkeys(("gs", "gcs"), "gcs"),
    **dict.fromkeys(("abfs", "abfss", "wasb", "wasbs", "abs", "adls", "az", "azure"), "abs"),
    **dict.fromkeys(("hdfs", "webhdfs", "viewfs"), "hdfs"),
    "dbfs": "dbfs",
    "file": "file",
}
_BUCKETS = ("s3", "gcs", "abs")
# Where a path without a scheme is, if not on a disk.
_DEFAULT_PLATFORMS = {"hive": "hdfs", "spark": "hdfs", "databricks": "dbfs"}
# The bucket is in the host's name, or else it is the path's first part.
_HOSTS = (
    (re.compile(r"(?:(.+)\.)?s3(?:[.-][\w.-]+)?\.amazonaws\.com(?:\.cn)?"), "s3"),
    (re.compile(r"(?:(.+)\.)?storage\.(?:googleapis|cloud\.google)\.com"), "gcs"),
    (re.compile(r"(?:([^:]+)@)?[\w-]+\.(?:blob|dfs)\.(?:core|fabric)\.[\w.]+"), "abs"),
)
_URL = re.compile(r"([a-z][a-z\d+]+):(?://([^/]*)|(?=/))(.*)", re.IGNORECASE | re.DOTALL)
# A secret key may hold slashes.
_LOGIN = re.compile(r"(?<=://)[^/:@]*:.*@", re.DOTALL)
_MAX_LENGTH = 4000
_MAX_DEPTH = 20
_WILDCARD = re.compile(r"(?:^|/)[^/]*[*?{\[]")
_DATE = r"(?<!\d)(?:19|20)\d\d(?:[-_]?[01]\d[-_]?[0-3]\d|[-_/][01]\d(?!\d)|/\d(?![^/]))"
# From here on, a path tells which part of a dataset is meant.
_PART = re.compile(rf"(?:^|/)[^/]*[=*?{{\[]|[-_./]*{_DATE}")
_FILE_NAME = re.compile(r"/[^/]*\.[A-Za-z]\w*$")
_STAGE = re.compile(r'@((?:"[^"]*"|[^/\s])+)(.*)', re.DOTALL)


class _Files(TableState):
    pass


def is_files(table: TableState) -> bool:
    """Return whether a table stands for files, for which no schema is to be had."""
    return isinstance(table, _Files) or platform_of(table.urn) in _PLATFORMS.values()


def is_location(text: str) -> bool:
    """Return whether a name can only be a path or a URL, and not a table's."""
    return bool(_URL.match(text)) or text.startswith(("/", "./", "../"))


def storage_table(trace: "Trace", location: str, beside: TableState | None = None) -> TableState:
    """Return the dataset that holds the files at a path, a URL or a Snowflake `@stage`.

    Its columns are unknown. The caller adds it to `trace.inputs` if it is read. Raises
    `UnreadableError` for a place that is on no known platform. `beside` is the table
    that the files are loaded into.
    """
    trace.uses_literal = True
    location = location.strip()
    if trace.dialect == "snowflake" and (stage := _STAGE.fullmatch(location)):
        return _stage(trace, stage[1], beside)
    default_platform, env = _DEFAULT_PLATFORMS.get(trace.dialect, "file"), trace.tables.namer.env
    found = storage_name(location, default_platform)
    if found is None:
        raise UnreadableError("it names files in a kind of storage that is not known")
    for urn in holder_urns(location, env, default_platform):
        if (known := trace.lookup((Urn(urn),))).columns or known.plain:
            return _table(known.urn)
    return _table(dataset_urn(*found, env=env))


def holder_urns(location: str, env: str, default_platform: str = "file") -> list[str]:
    """Return the URNs that a dataset which holds these files may have, the nearest first."""
    usual = storage_name(location, default_platform)
    if usual is None or usual[0] not in LAKE_PLATFORMS:
        return []
    platform, bucket, path = _split(location, default_platform)
    # The `s3` source starts no name with a slash.
    parts = _WILDCARD.split(bucket + path, maxsplit=1)[0].removeprefix("./").strip("/").split("/")
    names = ["/".join(parts[:count]) for count in range(1, min(len(parts), _MAX_DEPTH) + 1)]
    nearest = sorted(filter(None, dict.fromkeys([usual[1], *names])), key=len, reverse=True)
    return [dataset_urn(platform, name, env=env) for name in nearest]


def storage_name(location: str, default_platform: str = "file") -> tuple[str, str] | None:
    """Return the platform and the name of the dataset at a path or URL, or None if it has none.

    The name has no login and no signature. It ends before a date, a partition or a wildcard, so
    that each day's files are one dataset. Except on a disk, it is a file's folder.
    """
    if len(location) > _MAX_LENGTH:
        return None
    platform, bucket, path = _split(location, default_platform)
    if platform in _BUCKETS:
        name = bucket + _folder(path)
    else:
        name = (_whole(path) if platform == "file" else _folder(path)) or path
    return (platform, name) if platform and name else None


def _split(location: str, default_platform: str) -> tuple[str, str, str]:
    """Return a location's platform, its bucket if the platform has those, and the path in it."""
    url = _URL.fullmatch(re.split(r"[?#;]", _LOGIN.sub("", location))[0])
    if url is None:
        platform, bucket, path = default_platform, "", location.replace("\\", "/").split("?")[0]
    else:
        platform, bucket, path = _PLATFORMS.get(url[1].lower(), ""), url[2] or "", url[3]
        for host, host_platform in _HOSTS:
            if found := host.fullmatch(bucket):
                platform, bucket = host_platform, found[1] or ""
                break
    if platform not in _BUCKETS:
        return platform, "", path
    if not bucket:
        bucket, slash, rest = path.lstrip("/").partition("/")
        path = slash + rest
    container, _, host_name = bucket.rpartition("@")
    return platform, container if platform == "abs" and container else host_name, path


def _whole(path: str) -> str:
    return _PART.split(path, maxsplit=1)[0].rstrip("/")


def _folder(path: str) -> str:
    return _whole(_FILE_NAME.sub("", path))


def _stage(trace: "Trace", name: str, beside: TableState | None) -> TableState:
    """Return a stage as a dataset of its schema. A table's own is `%table`, and a user's `~`."""
    parts = re.findall(r'(?:"[^"]*"|[^."])+', name)
    path = tuple(trace.rule.identifier(p.replace('"', ""), quoted='"' in p) for p in parts)
    found = trace.lookup(path)
    if found.content is not None:
        return found
    # A table and a stage may have one name.
    if found.columns or found is beside:
        found = trace.lookup((*path[:-1], f"@{path[-1]}"))
    return _table(found.urn)


@lru_cache(1000)
def _table(urn: str) -> TableState:
    """Return one object for a URN, as tables are equal only to themselves."""
    return _Files(urn)
