"""Reading datasets side by side, each into a temporary file so that memory stays flat."""

import tempfile
from collections import defaultdict, deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import IO, TYPE_CHECKING

import msgspec

from ingest import Json
from ingest.relational import Kind, Table
from ingest.sources.bigquery.errors import ApiError
from ingest.sources.bigquery.information_schema import InformationSchemaReader
from ingest.sources.bigquery.options import BigQueryConfig
from ingest.sources.bigquery.tables import BigQueryTable, Size, kind_of, table_of

if TYPE_CHECKING:
    from ingest.sources.bigquery.api import Api

_IN_MEMORY = 2**20
_OUTAGE = 3
_decode = msgspec.json.Decoder(BigQueryTable).decode


@dataclass
class Dataset:
    """Holds all that was read of one dataset."""

    project: str
    name: str
    resource: Json = field(default_factory=dict)
    fault: ApiError | None = None
    listed: list[Table] = field(default_factory=list)
    """Names and kinds, with each family of shards as one table."""
    gaps: dict[str, str] = field(default_factory=dict)
    spool: IO[bytes] = field(default_factory=partial(tempfile.SpooledTemporaryFile, _IN_MEMORY))

    def tables(self) -> Iterator[BigQueryTable]:
        """Yield in full the tables that the recipe takes."""
        with self.spool:
            self.spool.seek(0)
            yield from map(_decode, self.spool)


class TablesApiReader:
    """Reads one dataset through the calls `tables.list` and `tables.get`, with no query."""

    def __init__(self, api: "Api", project: str, dataset: str) -> None:
        self._api, self._place = api, (project, dataset)
        self.gaps: dict[str, str] = {}

    def kinds(self) -> dict[str, Kind]:
        listed = self._api.tables(*self._place)
        return {t["tableReference"]["tableId"]: kind_of(t.get("type", "")) for t in listed}

    def sizes(self) -> dict[str, Size]:
        return {}

    def describe(self, names: Sequence[str]) -> Iterator[BigQueryTable]:
        in_a_row = 0
        for name in names:
            try:
                yield table_of(self._api.table(*self._place, name))
                in_a_row = 0
            except ApiError as error:
                # Each of these has been retried, so a server that is down would take hours.
                in_a_row += error.code not in (400, 403, 404)
                if in_a_row == _OUTAGE:
                    raise
                yield BigQueryTable(name, error=str(error))


def reader_for(
    api: "Api", config: BigQueryConfig, dataset: Dataset
) -> InformationSchemaReader | TablesApiReader:
    """Return the way to read this dataset."""
    place = dataset.project, dataset.name
    # INFORMATION_SCHEMA does not cover a dataset that stands for another database.
    if config.use_tables_api or "externalDatasetReference" in dataset.resource:
        return TablesApiReader(api, *place)
    return InformationSchemaReader(api, *place, keys=config.include_table_constraints)


def read_datasets(
    api: "Api", config: BigQueryConfig, project: str, names: Iterable[str]
) -> Generator[Dataset, None, None]:
    """Yield the datasets in the order given, while reading the next ones."""
    threads = config.max_threads_dataset_parallelism
    pool, pending = ThreadPoolExecutor(threads), deque[Future[Dataset]]()
    try:
        for name in names:
            pending.append(pool.submit(_read, api, config, Dataset(project, name)))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _read(api: "Api", config: BigQueryConfig, dataset: Dataset) -> Dataset:
    try:
        dataset.resource = api.dataset(dataset.project, dataset.name)
        if config.include_schema_metadata:
            _read_tables(api, config, dataset)
    except ApiError as error:
        dataset.fault = error
    return dataset


def _read_tables(api: "Api", config: BigQueryConfig, dataset: Dataset) -> None:
    reader = reader_for(api, config, dataset)
    kinds = reader.kinds()
    place, wanted = (dataset.project, dataset.name), dict[str, tuple[Table, list[str]]]()
    for name, members in _families(kinds, config).items():
        newest = members[-1]
        shards = 0 if name == newest else len(members)
        listed = Table(name, kinds[newest], shards=shards, sql_path=(*place, newest))
        dataset.listed.append(listed)
        if config.allows_table(kinds[newest], *(".".join((*place, n)) for n in (name, newest))):
            wanted[newest] = listed, members
    sizes = reader.sizes() if wanted and config.include_table_statistics else {}
    for table in reader.describe([*wanted]):
        listed, members = wanted[table.name]
        table.name, table.shards, table.sql_path = listed.name, listed.shards, listed.sql_path
        if known := [sizes[member] for member in members if member in sizes]:
            totals = sum(s.rows for s in known), sum(s.bytes for s in known)
            table.size = Size(*totals, max(size.modified for size in known))
        elif table.shards:
            table.size = None
        dataset.spool.write(msgspec.json.encode(table) + b"\n")
    dataset.gaps = reader.gaps


def _families(kinds: dict[str, Kind], config: BigQueryConfig) -> dict[str, list[str]]:
    """Return for each name that a URN has its tables, from old to new."""
    fold, namer = str.lower if config.convert_urns_to_lowercase else str, config.namer
    marking = replace(namer, marks_families=True)
    taken = {fold(name) for name in kinds if not namer.is_part(name)}
    families = defaultdict(list)
    for name in sorted(kinds):
        family = namer.name([name])
        families[marking.name([name]) if fold(family) in taken else family].append(name)
    return families
