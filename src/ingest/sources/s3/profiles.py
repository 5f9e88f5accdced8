"""A dataset's profile, from the figures that its files keep."""

import time
from collections.abc import Iterable

from ingest import Json, Record, needing_extra, simple_path
from ingest.io import Bucket, StoredObject
from ingest.relational import value_text
from ingest.sources.s3.config import S3Config
from ingest.sources.s3.formats import file_sample
from ingest.sources.s3.path_spec import PathSpec
from ingest.sources.s3.totals import ColumnFigures, Totals


class TooManyFilesError(Exception):
    """Says that a table has over `max_files`, and carries its size."""

    def __init__(self, totals: Totals, limit: int) -> None:
        super().__init__(f"it has over {limit:,} files, so only its size is given; see `max_files`")
        self.totals = totals


def file_totals(
    bucket: Bucket, spec: PathSpec, files: Iterable[StoredObject], config: S3Config
) -> Totals:
    """Sum the sizes of a dataset's files, and what their footers or samples say of their rows."""
    totals, limit, to_open = Totals(), config.profiling.max_files, list[StoredObject]()
    for stored in files:
        totals.add_bytes(stored.size)
        if stored.size and len(to_open) <= limit:
            to_open.append(stored)
    if len(to_open) > limit:
        raise TooManyFilesError(Totals(totals.size, None), limit)
    for stored in to_open:
        type = spec.type_of(stored.key)
        assert type
        try:
            if type == "parquet":
                with needing_extra("s3"), bucket.open(stored) as file:
                    from ingest.sources.s3.columnar import add_footer

                    add_footer(file, totals)
            else:
                totals.add_rows(file_sample(bucket, stored, type, config.max_rows).rows, {})
        except ValueError as error:
            raise ValueError(f"{stored.key.rpartition('/')[2]}: {error}") from None
        if totals.rows is None:
            break
    return totals


def profile(
    name: str, totals: Totals, fields: list[Json], config: S3Config, at: int | None = None
) -> Record:
    """Return a profile for the time `at`, or else for now."""
    options, paths = config.profiling, [field["fieldPath"] for field in fields]
    figures = {"rowCount": totals.rows, "sizeInBytes": totals.size}
    body: Json = {"timestampMillis": at or int(time.time() * 1000)}
    body |= {key: value for key, value in figures.items() if value is not None}
    body |= {"columnCount": _count_columns(paths)} if paths else {}
    if totals.rows and not options.profile_table_level_only:
        known = (path for path in paths if path in totals.columns)
        chosen = [path for path in known if not config.profile_patterns.denies(f"{name}.{path}")]
        measured = (
            (path, _measures(totals.columns[path], totals.rows, config))
            for path in chosen[: options.max_number_of_fields_to_profile]
        )
        if columns := [{"fieldPath": path, **found} for path, found in measured if found]:
            body["fieldProfiles"] = columns
    return Record("datasetProfile", body)


def _count_columns(paths: list[str]) -> int:
    """Count the fields that are inside no other."""
    simple = {*map(simple_path, paths)}
    return sum(path.rpartition(".")[0] not in simple for path in simple)


def _measures(figures: ColumnFigures, rows: int, config: S3Config) -> Json:
    options, found = config.profiling, Json()
    if figures.nulls is not None and options.include_field_null_count:
        found |= {"nullCount": figures.nulls, "nullProportion": figures.nulls / rows}
    if figures.extremes and options.include_field_min_value:
        found["min"] = value_text(figures.extremes[0])
    if figures.extremes and options.include_field_max_value:
        found["max"] = value_text(figures.extremes[1])
    return found
