"""The `s3` source: from path specs to datasets and their folders."""

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from ingest import (
    Context,
    IngestError,
    Json,
    Record,
    Source,
    WorkUnit,
    column,
    container,
    dataset,
    simple_path,
)
from ingest.io import Bucket, StorageError, StoredObject, address
from ingest.sources.s3 import listing
from ingest.sources.s3.config import S3Config
from ingest.sources.s3.formats import file_sample
from ingest.sources.s3.path_spec import PathSpec
from ingest.sources.s3.profiles import TooManyFilesError, file_totals, profile
from ingest.sources.s3.table_formats import Described, delta, iceberg
from ingest.sources.s3.totals import Totals

_THREADS, _BATCH = 8, 64
_BUCKETS = {"s3": "S3 bucket", "gcs": "GCS bucket", "abs": "ABS container"}
_TABLE_FORMATS = {"delta": delta, "iceberg": iceberg}


class S3Source(Source):
    """Files and tables in S3, Google Cloud Storage, Azure's blob storage or local folders."""

    config: S3Config

    def identify_system(self) -> str:
        places = [spec.place for spec in self.config.path_specs]
        names = {
            place.root if place.bucket else str(Path(place.root, spec.start).resolve())
            for place, spec in zip(places, self.config.path_specs, strict=True)
        }
        endpoint = self.config.aws_config and self.config.aws_config.aws_endpoint_url
        return " ".join([*sorted(names), *([address(endpoint)] if endpoint else [])])

    def read(self, ctx: Context) -> Iterator[WorkUnit]:
        tally, has_units = _Tally(), False
        with ThreadPoolExecutor(_THREADS) as pool:
            for spec in self.config.path_specs:
                for unit in _SpecReader(self.config, spec, ctx, tally).units(pool):
                    has_units = True
                    yield unit
        yield from tally.id_units()
        if tally.errors and not has_units:
            raise tally.errors[0]
        for error in tally.errors:
            ctx.fail("A folder cannot be listed", error)
        # Only now, since one spec may take what another leaves out.
        for urn, denied in tally.left_out.items():
            if urn not in tally.taken:
                ctx.filtered(urn, denied=denied)


class _Tally:
    """What the path specs of a run have found so far."""

    def __init__(self) -> None:
        self.errors: list[StorageError] = []
        self.taken: set[str] = set()
        self.left_out: dict[str, bool] = {}
        """Whether the recipe names each as unwanted."""
        self.tables: dict[str, dict[str, dict[str, str]]] = defaultdict(dict)
        """By the id in their metadata, the URNs of tables, each with its columns' ids."""

    def id_units(self) -> Iterator[WorkUnit]:
        """Yield the tables' ids. Copies share one, so theirs hold only for where they are."""
        for shared, copies in self.tables.items():
            for urn, column_ids in copies.items():
                own = shared if len(copies) == 1 else f"{shared} at {urn}"
                yield WorkUnit(urn, system_id=own, column_ids=column_ids)


class _Outcome(NamedTuple):
    """What was learnt of a dataset, and why the rest was not. It has neither if it is none."""

    described: Described | None = None
    error: str | None = None
    doubt: str | None = None
    damage: str | None = None
    """These two are those of the file's `Sample`."""
    measured: Totals | None = None
    unmeasured: str | None = None
    """Why the profile is missing or partial."""


class _SpecReader:
    """Reads the datasets of one path spec."""

    def __init__(self, config: S3Config, spec: PathSpec, ctx: Context, tally: _Tally) -> None:
        self._config, self._spec, self._ctx = config, spec, ctx
        self._tally, self._matched = tally, False
        self._namer = config.namer_for(config.platform or spec.place.platform)
        logins = config.aws_config, config.gcs_config, config.azure_config
        self._bucket = Bucket(spec.place, logins, config.verify_ssl)
        self._parents: dict[str, str] = {}

    def units(self, pool: ThreadPoolExecutor) -> Iterator[WorkUnit]:
        wanted = self._wanted()
        while batch := [*islice(wanted, _BATCH)]:
            for found, outcome in zip(batch, pool.map(self._read, batch), strict=True):
                if outcome.described or outcome.error:
                    self._matched = True
                    yield from self._units(_key(found), outcome)
        if not self._matched:
            self._ctx.warn("A path spec matches no file", self._spec.include)

    def _wanted(self) -> Iterator[str | StoredObject]:
        """Yield the folders or the files that the recipe takes, and note the others."""
        spec = self._spec
        for found in (listing.tables if spec.has_tables else listing.files)(self._bucket, spec):
            if isinstance(found, StorageError):
                self._matched = True
                self._tally.errors.append(found)
                continue
            key, names = _key(found), spec.tables_filter_pattern
            urn, name = self._urn(key), spec.display_name(key)
            if (is_excluded := spec.excludes(key)) or not names.allows(name):
                self._matched = True
                self._tally.left_out[urn] = is_excluded or names.denies(name)
            elif urn in self._tally.taken:
                self._matched = True
            else:
                yield found

    def _read(self, found: str | StoredObject) -> _Outcome:
        """List and read one dataset. It runs in a thread, and so reports nothing itself."""
        config, key, outcome = self._config, _key(found), self._describe(found)
        measure = outcome.described and outcome.described.measure
        is_wanted = config.profiling.enabled and config.profile_patterns.allows(self._name(key))
        if not (measure and is_wanted):
            return outcome
        try:
            return outcome._replace(measured=measure())
        except TooManyFilesError as error:
            return outcome._replace(measured=error.totals, unmeasured=self._reason(key, error))
        except Exception as error:
            return outcome._replace(unmeasured=self._reason(key, error))

    def _describe(self, found: str | StoredObject) -> _Outcome:
        bucket, spec, config = self._bucket, self._spec, self._config
        known, key = None, _key(found)
        try:
            inside = listing.contents(bucket, spec, found) if isinstance(found, str) else found
            if isinstance(inside, listing.Log):
                if config.enable_schema_inference:
                    return _Outcome(_TABLE_FORMATS[inside.format](bucket, inside.files))
                return _Outcome(Described(inside.format, max(f.modified for f in inside.files)))
            if inside is None or (type := spec.type_of(key := inside.key)) is None:
                return _Outcome()
            known = Described(type, inside.modified, None, spec.partition_keys(key))
            if not (config.enable_schema_inference and inside.size):
                return _Outcome(known)
            sample = file_sample(bucket, inside, type, config.max_rows)
            fields = sample.fields
            if fields and config.add_partition_columns_to_schema:
                fields = _with_partitions(fields, known.partition_keys)
            stated = None if isinstance(found, str) else Totals(found.size, sample.rows)
            return _Outcome(
                known._replace(fields=fields, stated=stated, measure=partial(self._sum, found)),
                doubt=sample.doubt and f"{bucket.url(key)}: {sample.doubt}",
                damage=sample.damage and f"{bucket.url(key)}: {sample.damage}",
            )
        except Exception as error:
            return _Outcome(known, self._reason(key, error))

    def _sum(self, found: str | StoredObject) -> Totals:
        listed = self._bucket.objects(found) if isinstance(found, str) else [found]
        files = listing.data_files(self._spec, listed)
        return file_totals(self._bucket, self._spec, files, self._config)

    def _reason(self, key: str, error: Exception) -> str:
        """Return one line on why a file cannot be read. An error that ends the run is raised."""
        if isinstance(error, StorageError):
            return str(error)
        if isinstance(error, IngestError):
            raise error
        # Each parser and decompressor has errors of its own for a damaged file.
        reason = str(error).partition("\n")[0][:200] or error.__class__.__name__
        return f"{self._bucket.url(key)}: {reason}"

    def _name(self, key: str) -> str:
        name = f"{self._spec.place.bucket}/{key}".strip("/")
        return name.lower() if self._config.convert_urns_to_lowercase else name

    def _urn(self, key: str) -> str:
        return self._namer.urn_of(self._name(key))

    def _units(self, key: str, outcome: _Outcome) -> Iterator[WorkUnit]:
        config, ctx, found = self._config, self._ctx, outcome.described
        name, urn, folder = self._name(key), self._urn(key), key.rpartition("/")[0]
        # With one spec nothing can come twice, and so a million files need not be remembered.
        if len(config.path_specs) > 1:
            self._tally.taken.add(urn)
        yield from self._containers(folder)
        if found is None:
            ctx.unreadable(urn, "A table cannot be read", outcome.error)
            return
        fields = self._schema(key, found.fields, outcome)
        unit = dataset(
            self._namer.platform,
            name,
            urn=urn,
            platform_instance=config.platform_instance,
            # A column `a.b` and a field `b` in `a` have one path.
            columns={field["fieldPath"]: field for field in fields}.values() if fields else None,
            display_name=self._spec.display_name(key),
            description=found.description,
            properties={
                "format": found.format,
                "partition_keys": ", ".join(found.partition_keys) or None,
            },
            subtype="Table" if self._spec.has_tables else "File",
            parent=self._parents.get(folder),
        )
        unit.add_domains(*(id for id, names in config.domain.items() if names.allows(name)))
        if found.table_id:
            self._tally.tables[str(found.table_id)][urn] = found.column_ids
        changed = int(found.modified.timestamp() * 1000)
        times = dict.fromkeys(("timestampMillis", "lastUpdatedTimestamp"), changed)
        unit.series.append(Record("operation", {"operationType": "UPDATE", **times}))
        if outcome.unmeasured:
            ctx.warn("A table cannot be profiled", outcome.unmeasured)
        if outcome.measured:
            unit.series.append(profile(name, outcome.measured, fields or [], config))
        elif found.stated and found.stated != Totals(None, None):
            # Dated by the last change, so that a dataset at rest adds nothing.
            unit.series.append(profile(name, found.stated, fields or [], config, changed))
        yield unit

    def _schema(self, key: str, fields: list[Json] | None, outcome: _Outcome) -> list[Json] | None:
        """Report what is amiss with a dataset's fields, and return those to publish."""
        config, ctx, urn = self._config, self._ctx, self._urn(key)
        if outcome.doubt:
            ctx.warn("A file's header does not fit its rows", outcome.doubt)
        if outcome.error:
            ctx.unreadable(urn, "A file cannot be read", outcome.error, aspect="schemaMetadata")
        elif not config.enable_schema_inference:
            ctx.filtered(urn, aspect="schemaMetadata")
        elif not fields:
            ctx.warn("A file is empty, so it gives no schema", self._bucket.url(key))
            ctx.keep(urn, aspect="schemaMetadata")
        elif outcome.damage and self._lacks_known_fields(urn, fields):
            message = "A file has damaged lines and lacks some fields, so its schema is kept"
            ctx.unreadable(urn, message, outcome.damage, aspect="schemaMetadata")
        else:
            if outcome.damage:
                ctx.warn("A file has damaged lines, so its schema is from the rest", outcome.damage)
            by_path = itemgetter("fieldPath")
            return sorted(fields, key=by_path) if config.sort_schema_fields else fields
        return None

    def _lacks_known_fields(self, urn: str, fields: list[Json]) -> bool:
        known = self._ctx.find_dataset(urn)
        earlier = known.columns if known and known.urn == urn else None
        return not {field["fieldPath"] for field in fields}.issuperset(earlier or ())

    def _containers(self, folder: str) -> Iterator[WorkUnit]:
        """Yield a folder and those above it, up to the bucket, unless they have come already."""
        place = self._spec.place
        if folder in self._parents or not (folder or place.bucket):
            return
        above, _, name = folder.rpartition("/")
        if folder:
            yield from self._containers(above)
        path = f"{place.bucket}/{folder}" if place.bucket else place.root + folder
        unit = container(
            self._namer.platform,
            {"folder_abs_path": path} if folder else {"bucket_name": place.bucket},
            env=self._config.env,
            platform_instance=self._config.platform_instance,
            name=name or place.bucket,
            subtype="Folder" if folder else _BUCKETS[place.platform],
            parent=self._parents.get(above),
        )
        self._parents[folder] = unit.urn
        yield unit


def _key(found: str | StoredObject) -> str:
    return found if isinstance(found, str) else found.key


def _with_partitions(fields: list[Json], keys: list[str]) -> list[Json]:
    """Mark the columns that are partition keys, and add those that only the folders name."""
    prefix = "[version=2.0].[type=string]." * fields[0]["fieldPath"].startswith("[version=")
    present = {simple_path(field["fieldPath"]) for field in fields}
    added = [column(prefix + key, nullable=False) for key in keys if key not in present]
    return [
        field | {"isPartitioningKey": True} if simple_path(field["fieldPath"]) in keys else field
        for field in fields + added
    ]
