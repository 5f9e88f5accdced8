"""Rewrites one write, so that it names other tables than its statement does."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from ingest.lineage.branches import edges_through, joined
from ingest.lineage.results import ColumnEdge, Dependency, Write
from ingest.model.joins import among, followed
from ingest.model.uses import ANY_COLUMN, NONE, in_order

Names = Mapping[str, str]
"""The URN to put in place of each URN."""
Contents = Mapping[str, Collection[Write]]
"""The writes that filled each staging table."""


def rewired(write: Write, table: str, names: Names, contents: Contents) -> Write:
    """Return it as a write to `table`, with upstreams renamed and staging tables passed through."""
    inner = [each for urn in write.upstreams for each in contents.get(urn, ())]

    def behind(urn: str) -> set[str]:
        if urn not in contents:
            return {names.get(urn, urn)}
        return {upstream for each in contents[urn] for upstream in each.upstreams}

    def origins(urn: str, column: str) -> Iterator[tuple[tuple[str, str], str | None]]:
        if urn not in contents:
            yield (names.get(urn, urn), column), None
            return
        wanted = column.lower(), column.lower().partition(".")[0]
        for edge in (e for each in contents[urn] for e in each.columns):
            if edge.column.lower() in wanted:
                yield from ((origin, edge.expression) for origin in edge.upstreams)

    def copied(urn: str, column: str) -> tuple[str, str] | None:
        found = {*origins(urn, column)}
        origin, expression = found.pop() if len(found) == 1 else (None, None)
        return None if expression else origin

    by_column: dict[str, list[ColumnEdge]] = defaultdict(list)
    for edge in write.columns:
        found = (pair for each in edge.upstreams for pair in origins(*each) if pair[0][0] != table)
        inputs = [ColumnEdge(edge.column, (origin,), how) for origin, how in found]
        by_column[edge.column] += edges_through(edge.column, edge.expression, inputs)
    edges = [edge for own in by_column.values() if own for edge in joined(own)]

    uses: dict[tuple[str, str], list[str]] = defaultdict(list)
    for urn, column, how in write.dependencies:
        for origin, _ in origins(urn, column):
            uses[origin] += how
    for each in inner:
        for urn, column, how in each.dependencies:
            uses[urn, column] += how
        # The statement that filled the staging table breaks without these, passed on or not.
        for origin in (origin for edge in each.columns for origin in edge.upstreams):
            uses[origin].append("mention")

    upstreams = {found for urn in write.upstreams for found in behind(urn)} - {table}
    uncertain = {found for urn in write.uncertain for found in behind(urn)}
    uncertain.update(urn for each in inner for urn in each.uncertain)
    joins = [*followed(write.joins, copied), *(join for each in inner for join in each.joins)]
    return write._replace(
        table=table,
        upstreams=(*sorted(upstreams),),
        columns=(*edges,),
        assumed=write.assumed or any(each.assumed for each in inner),
        dependencies=_dependencies(uses, edges, upstreams, uncertain),
        uncertain=(*sorted(uncertain & upstreams),),
        joins=among(joins, {table, *upstreams}),
    )


def _dependencies(
    uses: Mapping[tuple[str, str], list[str]],
    edges: list[ColumnEdge],
    upstreams: set[str],
    uncertain: set[str],
) -> tuple[Dependency, ...]:
    flowing = {origin for edge in edges for origin in edge.upstreams}
    found = [
        Dependency(*origin, (*in_order(how),))
        for origin, how in sorted(uses.items())
        if origin[0] in upstreams and origin[1] != ANY_COLUMN
        if origin not in flowing or set(how) != {"mention"}
    ]
    unused = upstreams - uncertain - {each[0] for each in (*flowing, *found)}
    return (*found, *(Dependency(urn, ANY_COLUMN, (NONE,)) for urn in sorted(unused)))
