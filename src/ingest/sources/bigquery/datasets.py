"""Reading datasets side by side, each into a temporary file so that memory stays flat."""

import tempfile
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import IO, TYPE_CHECKING

import msgspec

from ingest import Json
from ingest.model.naming import FAMILY_SUFFIX, shard_family
from ingest.sources.bigquery.access import ApiError
from ingest.sources.bigquery.information_schema import KEYS_UNREAD, InformationSchemaReader
from ingest.sources.bigquery.options import BigQueryConfig
from ingest.sources.bigquery.tables import Kind, Size, Table
from ingest.sources.bigquery.tables_api import TablesApiReader

if TYPE_CHECKING:
    from ingest.sources.bigquery.api import Api

_IN_MEMORY = 2**20
_decode = msgspec.json.Decoder(tuple[str, Table]).decode


@dataclass
class Dataset:
    project: str
    name: str
    resource: Json = field(default_factory=dict)
    fault: ApiError | None = None
    left_out: dict[str, bool] = field(default_factory=dict)
    """Whether each of these tables is denied, and not just not taken."""
    unread: dict[str, str] = field(default_factory=dict)
    """Why each of these tables was not read."""
    gaps: dict[str, str] = field(default_factory=dict)
    lacks_keys: bool = False
    spool: IO[bytes] = field(default_factory=partial(tempfile.SpooledTemporaryFile, _IN_MEMORY))

    def tables(self) -> Iterator[tuple[str, Table]]:
        """Each under the name that its URN has."""
        with self.spool:
            self.spool.seek(0)
            yield from map(_decode, self.spool)


def reader_for(
    api: "Api", config: BigQueryConfig, dataset: Dataset
) -> InformationSchemaReader | TablesApiReader:
    place = dataset.project, dataset.name
    # INFORMATION_SCHEMA does not cover a dataset that stands for another database.
    if config.use_tables_api or "externalDatasetReference" in dataset.resource:
        return TablesApiReader(api, *place)
    return InformationSchemaReader(api, *place, keys=config.include_table_constraints)


def read_datasets(
    api: "Api", config: BigQueryConfig, project: str, names: Iterable[str]
) -> Iterator[Dataset]:
    """In the order given."""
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
    newest: dict[str, tuple[str, list[str]]] = {}
    for name, members in _families(kinds, config).items():
        prefix = f"{dataset.project}.{dataset.name}."
        kind, names = kinds[members[-1]], (prefix + name, prefix + members[-1])
        if config.allows_table(kind, *names):
            newest[members[-1]] = name, members
        else:
            dataset.left_out[name] = config.denies_table(kind, *names)
    sizes = reader.sizes() if newest and config.include_table_statistics else {}
    for table in reader.describe([*newest]):
        name, members = newest.pop(table.name)
        if name != table.name:
            table.shards, table.size = len(members), None
        if known := [sizes[member] for member in members if member in sizes]:
            totals = sum(s.rows for s in known), sum(s.bytes for s in known)
            table.size = Size(*totals, max(size.modified for size in known))
        dataset.spool.write(msgspec.json.encode((name, table)) + b"\n")
    dataset.gaps, dataset.lacks_keys = reader.gaps, KEYS_UNREAD in reader.gaps
    dataset.unread = {
        name: reader.faults.get(t, "it has vanished") for t, (name, _) in newest.items()
    }


def _families(kinds: dict[str, Kind], config: BigQueryConfig) -> dict[str, list[str]]:
    """For each name that a URN has, its tables from old to new."""
    fold = str.lower if config.convert_urns_to_lowercase else str
    taken = {fold(name) for name in kinds if not shard_family(name)}
    families = defaultdict(list)
    for name in sorted(kinds):
        base = shard_family(name)
        if base and (fold(base) in taken or not config.enable_legacy_sharded_table_support):
            base += FAMILY_SUFFIX
        families[base or name].append(name)
    return families
