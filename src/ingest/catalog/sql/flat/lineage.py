"""Builds `lineage`, `column_lineage` and `joins`."""

from collections.abc import Callable, Iterator

import msgspec
from pyroaring import BitMap

from ingest.catalog.index.entries import DELETED, STATE, UPSTREAM
from ingest.catalog.index.postings import ids_of
from ingest.catalog.read.joins import all_joins
from ingest.catalog.read.walker import Walker
from ingest.catalog.sql.flat.estate import Estate
from ingest.catalog.store.bulk import chunks, fetch_rows
from ingest.model import Json
from ingest.model.links import Column, column_edges, column_uses, names_columns
from ingest.model.urn import entity_type_of
from ingest.model.uses import ANY_COLUMN, VALUE

_ROWS_AT_A_TIME = 5000
_Hop = tuple[Column, Column, str, str, str]
"""Its two ends, its kind, its expression and its job."""


def lineage(estate: Estate, wanted: set[str]) -> Iterator[list[Json]]:
    """Yield the rows of `lineage`."""
    urns, deleted = estate.urns, ids_of(estate.connection, STATE, DELETED)
    query = "SELECT source, target, flow FROM edge WHERE flow <> 0 AND source <> target"
    edges = fetch_rows(estate.connection, query)
    live = BitMap([edge[0] for edge in edges] + [edge[1] for edge in edges]) - deleted
    assets = sorted({*map(estate.asset_of, live)}, key=urns.__getitem__)
    # A hop is one number, made of its ends' places among those: numbers sort much faster than URNs.
    count, place_of = len(assets), {id: place for place, id in enumerate(assets)}
    places = {id: place_of[estate.asset_of(id)] for id in live}
    hops = set[int]()
    for source, target, flow in edges:
        here, there = places.get(source), places.get(target)
        if here is not None and there is not None and here != there:
            hops.add(there * count + here if flow == UPSTREAM else here * count + there)
    own_urns = [urns[id] for id in assets]
    details: dict[str, Callable[[int], str]] = {
        "name": estate.name,
        "type": lambda id: entity_type_of(urns[id]),
    }
    filled = [
        (f"{end}_{detail}", side, [*map(value_of, assets)])
        for side, end in enumerate(("upstream", "downstream"))
        for detail, value_of in details.items()
        if f"{end}_{detail}" in wanted
    ]
    for some in chunks(sorted(hops), _ROWS_AT_A_TIME):
        ends = [divmod(hop, count) for hop in some]
        batch: list[Json] = [{"upstream": own_urns[a], "downstream": own_urns[b]} for a, b in ends]
        for column, side, values in filled:
            for row, hop in zip(batch, ends, strict=True):
                row[column] = values[hop[side]]
        yield batch


def column_lineage(estate: Estate, wanted: set[str]) -> Iterator[list[Json]]:
    """Yield the rows of `column_lineage`, by the asset that states them."""
    aspects = [name for name, each in estate.types.aspects.items() if names_columns(each)]
    sources = fetch_rows(estate.connection, "SELECT DISTINCT source FROM edge WHERE flow <> 0")
    stating = BitMap(estate.asset_of(id) for (id,) in sources) & estate.listed
    deleted, joined = estate.deleted, estate.joined
    for ids in estate.batches(stating):
        walker, batch = Walker(estate.connection), list[Json]()
        stated = [[*_hops(estate, *each)] for each in estate.texts(ids, aspects).items()]
        walker.learn({end.urn for own in stated for hop in own for end in hop[:2]} & joined)
        for own in stated:
            hops = dict[_Hop, None]()
            for up, down, kind, expression, job in own:
                start = walker.place(up) if up.urn in joined else up
                end = walker.place(down) if down.urn in joined else down
                is_within = up.urn != down.urn and start.urn == end.urn
                is_itself = start == end or (is_within and not end.name)
                if not is_itself and up.urn not in deleted and down.urn not in deleted:
                    hops[start, end, kind, expression, job] = None
            batch += (_row(estate, hop, wanted) for hop in hops)
        yield batch


def _hops(estate: Estate, id: int, members: list[dict[str, str]]) -> Iterator[_Hop]:
    for member, texts in zip(estate.members_of(id), members, strict=True):
        urn = estate.urns[member]
        whole = Column(urn, "")
        for name, text in texts.items():
            aspect, body = estate.types.aspect(name), msgspec.json.decode(text)
            for up, down, edge in column_edges(aspect, body):
                job = urn if down and down.urn != urn else ""
                if up.name:
                    yield up, down or whole, VALUE, edge.get("transformOperation") or "", job
            for column, uses in column_uses(aspect, body):
                if column.name != ANY_COLUMN:
                    yield from ((column, whole, use, "", "") for use in uses)


def _row(estate: Estate, hop: _Hop, wanted: set[str]) -> Json:
    up, down, kind, expression, job = hop
    row = {
        "upstream": up.urn,
        "upstream_column": up.name,
        "downstream": down.urn,
        "downstream_column": down.name or None,
        "kind": kind,
        "expression": expression or None,
        "job": job or None,
    }
    if "upstream_name" in wanted or "downstream_name" in wanted:
        row |= {
            "upstream_name": estate.name_of(up.urn),
            "downstream_name": estate.name_of(down.urn),
        }
    return row


def joins(estate: Estate, wanted: set[str]) -> Iterator[list[Json]]:
    """Yield the rows of `joins`."""
    for some in chunks(all_joins(estate.connection), _ROWS_AT_A_TIME):
        yield [
            {
                "dataset": urn,
                "dataset_name": estate.name_of(urn),
                "partner": join.urn,
                "partner_name": join.name,
                "dataset_columns": [own for own, _ in join.keys],
                "partner_columns": [other for _, other in join.keys],
                "evidence": join.evidence,
                "uses": join.count,
            }
            for urn, join in some
        ]
