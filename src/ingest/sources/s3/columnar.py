"""Fields and figures from a Parquet file's footer, and the actions in a Delta checkpoint."""

from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

from pyarrow import parquet, types

from ingest import ColumnType, Json, column
from ingest.sources.s3.text import Sample
from ingest.sources.s3.totals import ColumnFigures, Totals

_KINDS: dict[ColumnType, tuple[Any, ...]] = {
    "boolean": (types.is_boolean,),
    "number": (types.is_integer, types.is_floating, types.is_decimal),
    "date": (types.is_date,),
    "time": (types.is_temporal,),
    "string": (types.is_string, types.is_large_string, types.is_string_view),
    "bytes": (
        *(types.is_binary, types.is_large_binary),
        *(types.is_fixed_size_binary, types.is_binary_view),
    ),
    "record": (types.is_struct,),
    "map": (types.is_map,),
    "array": (types.is_nested,),
}


def parquet_sample(file: IO[bytes]) -> Sample:
    opened = parquet.ParquetFile(file)
    fields = [field for top in opened.schema_arrow for field in _fields(top, "")]
    return Sample(fields, opened.metadata.num_rows)


def add_footer(file: IO[bytes], totals: Totals) -> None:
    """Add the figures of each row group, for the columns that are not nested."""
    opened = parquet.ParquetFile(file)
    kinds = {top.name: _kind(_stored_type(top.type)) for top in opened.schema_arrow}
    leaves = map(opened.schema.column, range(opened.metadata.num_columns))
    plain = {
        leaf.name: place
        for place, leaf in enumerate(leaves)
        if leaf.path == leaf.name and leaf.name in kinds and not leaf.max_repetition_level
    }
    for group in map(opened.metadata.row_group, range(opened.num_row_groups)):
        columns = {
            name: _figures(group.num_rows, group.column(place).statistics, kinds[name])
            for name, place in plain.items()
        }
        totals.add_rows(group.num_rows, columns)


def _figures(rows: int, kept: Any, kind: ColumnType) -> ColumnFigures:
    if kept is None:
        return ColumnFigures()
    nulls = kept.null_count if kept.has_null_count else None
    # Python's times have no nanoseconds, and end with the year 9999.
    with suppress(ValueError, OverflowError):
        if kind in ("number", "date", "time") and not isinstance(kept.min, bytes):
            return ColumnFigures.of(rows, nulls, kept.min, kept.max)
    return ColumnFigures(nulls)


def _fields(field: Any, prefix: str) -> Iterator[Json]:
    path, inner = prefix + field.name, _stored_type(field.type)
    yield column(path, _kind(inner), native_type=str(field.type), nullable=field.nullable)
    while _kind(inner) in ("array", "map"):
        inner = _stored_type(inner.item_type if types.is_map(inner) else inner.value_type)
    if types.is_struct(inner):
        for member in inner:
            yield from _fields(member, f"{path}.")


def _stored_type(type: Any) -> Any:
    return type.value_type if types.is_dictionary(type) else getattr(type, "storage_type", type)


def _kind(type: Any) -> ColumnType:
    return next((kind for kind, tests in _KINDS.items() if any(t(type) for t in tests)), "null")


def checkpoint_actions(file: IO[bytes], name: str) -> Iterator[Json]:
    """Yield a Delta checkpoint's actions of one kind, reading no other column."""
    checkpoint = parquet.ParquetFile(file, pre_buffer=False)
    for batch in checkpoint.iter_batches(1000, columns=[name], use_threads=False):
        for actions in batch.columns:
            yield from actions.drop_null().to_pylist()
