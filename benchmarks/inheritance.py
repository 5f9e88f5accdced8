"""Inheritance at 100,000 datasets: python -m benchmarks.inheritance"""

import argparse
import gc
import time
from collections.abc import Callable, Iterator
from unittest.mock import patch

from benchmarks import estate
from benchmarks.catalog import locations, run_source
from ingest import Context, WorkUnit
from ingest.catalog import EditRequest, LocalCatalog
from ingest.catalog.index import writer
from ingest.catalog.index.derived import Derivation
from ingest.catalog.index.inheritance import update_inheritance
from ingest.catalog.store.location import catalog_location
from ingest.lineage import ColumnEdge, Write, upstream_lineage
from ingest.model.registry import values_at

READERS_OF_A_COPY = 10


class CopyingEstate(estate.Estate):
    """In its first tenth, each table has an undescribed copy of an earlier table's `email`."""

    def read(self, ctx: Context) -> Iterator[WorkUnit]:
        copying = {estate.table_urn(n): n for n in range(self.config.count // 10 + 1)}
        for unit in super().read(ctx):
            if (number := copying.get(unit.urn)) is not None:
                field = values_at(unit.aspects, "schemaMetadata.fields")[-1]
                field["fieldPath"] = "email"
                if number:
                    del field["description"]
                    source = estate.table_urn((number - 1) // READERS_OF_A_COPY)
                    edges = (ColumnEdge("email", ((source, "email"),)),)
                    write = Write(unit.urn, "INSERT", upstreams=(source,), columns=edges)
                    unit.aspects["upstreamLineage"] = upstream_lineage(write)
            yield unit


def cpu_time(action: Callable[[], object]) -> float:
    started = time.process_time()
    action()
    return time.process_time() - started


def measure(location: str, size: int) -> Iterator[tuple[str, str]]:
    inheriting: list[float] = []

    def timed_update(derivation: Derivation) -> None:
        inheriting.append(cpu_time(lambda: update_inheritance(derivation)))

    source = CopyingEstate(estate.EstateConfig(count=size))
    with patch.object(writer, "update_inheritance", timed_update):
        whole = cpu_time(lambda: run_source(location, "all", source))
    share = sum(inheriting) / (whole - sum(inheriting))
    yield f"First load of {size:,} datasets", f"{whole:.1f} s; inheritance adds {share:.0%}"

    with LocalCatalog.open(catalog_location(location)) as catalog:

        def tag(*, remove: bool) -> None:
            request = EditRequest("tag", "personal", remove)
            catalog.edit("benchmark", estate.table_urn(0), [request], "email")

        took = cpu_time(lambda: tag(remove=False))
        filters = {"tag": ["personal"]}
        count = len(catalog.columns(filters=filters).columns)
        yield f"Tagging a column that {count - 1:,} inherit from", f"{took:.2f} s"
        took = cpu_time(lambda: catalog.columns(filters=filters, limit=100))
        yield "`columns --tag`, the table of 100", f"{1000 * took:.0f} ms"
        took = cpu_time(lambda: catalog.columns(filters=filters))
        yield f"`columns --tag`, all {count:,}", f"{1000 * took:.0f} ms"
        yield "Removing that tag", f"{cpu_time(lambda: tag(remove=True)):.2f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=100_000)
    parser.add_argument("--database", choices=["SQLite", "PostgreSQL"], default="SQLite")
    arguments = parser.parse_args()
    gc.set_threshold(100_000)  # As the command does.
    print("| Measure | CPU time |\n|---|---|")
    with locations(arguments.database) as new_location:
        for name, figure in measure(new_location("large"), arguments.size):
            print(f"| {name} | {figure} |", flush=True)


if __name__ == "__main__":
    main()
