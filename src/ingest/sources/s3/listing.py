"""Finds a path spec's datasets, and the file of each that its schema is read from."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Literal, NamedTuple

from ingest.io import Bucket, StorageError, StoredObject
from ingest.sources.s3.path_spec import PathSpec, Pattern, is_pattern, named_type

PAGE = 1000

TableFormat = Literal["delta", "iceberg"]
_MARKS: dict[TableFormat, tuple[str, re.Pattern[str]]] = {
    "delta": ("_delta_log", re.compile(r"\d{20}\.[^/]*(?:json|parquet)")),
    "iceberg": ("metadata", re.compile(r"v?\d+[^/]*\.metadata\.json(?:\.gz)?")),
}


class Log(NamedTuple):
    """The metadata files of a Delta or an Iceberg table."""

    format: TableFormat
    files: Iterable[StoredObject]


def tables(bucket: Bucket, spec: PathSpec) -> Iterator[str | StorageError]:
    """Yield the key of each table's folder, and an error for each folder that cannot be listed."""
    if missing := _missing_folder(bucket, spec):
        yield missing
    else:
        yield from _folders(bucket, spec, "", spec.levels)


def _missing_folder(bucket: Bucket, spec: PathSpec) -> StorageError | None:
    """Return an error for a local folder that is not there, whose listing would only be empty."""
    if spec.place.bucket or Path(start := bucket.url(spec.start)).is_dir():
        return None
    return StorageError(f"Cannot read {start}: there is no such folder. Check `include`.")


def _folders(
    bucket: Bucket, spec: PathSpec, parent: str, levels: list[str]
) -> Iterator[str | StorageError]:
    if not levels:
        yield parent
    elif not is_pattern(levels[0]):
        yield from _folders(bucket, spec, f"{parent}/{levels[0]}".lstrip("/"), levels[1:])
    else:
        try:
            found = bucket.folders(parent)
        except StorageError as error:
            yield error
            return
        pattern = Pattern(levels[0])
        for key in found:
            if pattern.match(key.rpartition("/")[2]) is not None and not spec.is_hidden(key):
                yield from _folders(bucket, spec, key, levels[1:])


def files(bucket: Bucket, spec: PathSpec) -> Iterator[StoredObject | StorageError]:
    """Yield each file that is a dataset of its own, and last an error if the listing broke off."""
    try:
        if spec.is_one_file:
            found: Iterable[StoredObject] = [bucket.find(spec.start)]
        elif missing := _missing_folder(bucket, spec):
            raise missing
        else:
            found = bucket.objects(spec.start)
        yield from (each for each in found if _is_data(spec, each))
    except StorageError as error:
        yield error


def _is_data(spec: PathSpec, stored: StoredObject) -> bool:
    # An empty object without an extension stands for a folder.
    return bool(spec.type_of(stored.key) and (stored.size or named_type(stored.key)))


def data_files(spec: PathSpec, listed: Iterable[StoredObject]) -> Iterator[StoredObject]:
    """Yield those of a table's objects that hold its rows."""
    return (each for each in listed if _is_data(spec, each) and not spec.excludes(each.key))


def contents(bucket: Bucket, spec: PathSpec, table: str) -> Log | StoredObject | None:
    """Return a table's log, or else its file to sample, or None if it has no file to take."""
    first, rest = _first_page(bucket, table)
    for format, (name, mark) in _MARKS.items():
        folder = f"{table}/{name}/"
        listed = first if rest is None else bucket.objects(folder[:-1])
        own = _marked(listed, folder, mark)
        if found := next(own, None):
            return Log(format, chain([found], own)) if spec.takes_table_formats else None
    return _sample(bucket, spec, table, first, rest)


def _marked(
    listed: Iterable[StoredObject], folder: str, mark: re.Pattern[str]
) -> Iterator[StoredObject]:
    return (o for o in listed if o.key.startswith(folder) and mark.fullmatch(o.key, len(folder)))


def _first_page(
    bucket: Bucket, folder: str
) -> tuple[list[StoredObject], Iterator[StoredObject] | None]:
    """Return a folder's first objects, and the others if there may be any."""
    listing = bucket.objects(folder)
    first = [*islice(listing, PAGE)]
    return first, listing if len(first) == PAGE else None


def _sample(
    bucket: Bucket,
    spec: PathSpec,
    folder: str,
    first: list[StoredObject],
    rest: Iterator[StoredObject] | None,
) -> StoredObject | None:
    """Return the newest file of the last partition. Of a large table, only that one is listed."""
    by_partition = spec.traversal_method != "ALL"
    # Asking for folders returns all the files beside them at once, so there must be few of those.
    loose = sum("/" not in each.key[len(folder) + 1 :] for each in first)
    if rest and by_partition and loose < PAGE // 10:
        for inner in sorted(bucket.folders(folder), key=_order, reverse=True):
            if not (spec.is_hidden(inner) or spec.excludes(inner)):
                found = _sample(bucket, spec, inner, *_first_page(bucket, inner))
                if found and found.size:
                    return found

    def rank(file: StoredObject) -> tuple[object, ...]:
        partition = _order(file.key.rpartition("/")[0]) if by_partition else ()
        return file.size > 0, partition, file.modified, file.key

    return max(data_files(spec, chain(first, rest or ())), key=rank, default=None)


@lru_cache(64)
def _order(folder: str) -> tuple[str | int, ...]:
    """Order folders so that `month=10` follows `month=9`, and the partition of nulls is first."""
    parts = re.split(r"(\d{1,30})", folder.replace("__HIVE_DEFAULT_PARTITION__", "0"))
    return tuple(int(part) if number % 2 else part for number, part in enumerate(parts))
