"""Sums up a sequence of writes as one for each table."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ingest.lineage.results import Write
from ingest.lineage.transient.rewiring import rewired


def merged_writes(writes: Iterable[Write]) -> list[Write]:
    """Return what feeds each table after all of these writes, which are in the order of running."""
    by_table: dict[str, list[Write]] = defaultdict(list)
    for write in writes:
        earlier = by_table[write.table]
        if write.supersedes or write.operation == "DROP":
            earlier.clear()
        earlier.append(write)
    return [as_one_write(by_table[urn]) for urn in sorted(by_table)]


def as_one_write(writes: Sequence[Write]) -> Write:
    """Return a write that has the edges of all of these, which are to one table."""
    main = next((write for write in writes if write.upstreams), writes[-1])
    whole = main._replace(
        upstreams=tuple(urn for write in writes for urn in write.upstreams),
        columns=tuple(edge for write in writes for edge in write.columns),
        supersedes=any(write.supersedes for write in writes),
        assumed=any(write.assumed for write in writes),
        dependencies=tuple(each for write in writes for each in write.dependencies),
        uncertain=tuple(urn for write in writes for urn in write.uncertain),
        joins=tuple(join for write in writes for join in write.joins),
    )
    # With nothing to rename, this only joins each column's edges, sorts and leaves out repeats.
    return rewired(whole, main.table, {}, {})
