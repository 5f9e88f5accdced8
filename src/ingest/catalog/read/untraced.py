"""Finds the readers of an asset whose lineage does not say which of its columns they take."""

from collections import defaultdict
from collections.abc import Collection

import msgspec

from ingest.catalog.index.entries import DOWNSTREAM, UPSTREAM
from ingest.catalog.index.graph import edges_at
from ingest.catalog.index.inheritance.bodies import LINEAGE
from ingest.catalog.index.inheritance.loading import CONSUMES_FIELD, Asset, Loader
from ingest.model.builtin import BUILT_IN_TYPES
from ingest.model.links import READS_COLUMNS, column_uses
from ingest.model.uses import ANY_COLUMN, UNKNOWN


def untraced_readers(loader: Loader, assets: Collection[Asset]) -> dict[Asset, list[str]]:
    """Return the URNs of each asset's direct readers that may have any of its columns.

    What a job among them writes counts too.
    """
    owners = {row.id: asset for asset in assets for row in asset.members}
    names_columns: dict[tuple[Asset, int], bool] = defaultdict(bool)
    for edge in edges_at(loader.connection, "target", owners, UPSTREAM):
        if owners.get(edge.source) is not owners[edge.target]:
            is_column = edge.relationship in (READS_COLUMNS.name, CONSUMES_FIELD)
            names_columns[owners[edge.target], edge.source] |= is_column
    loader.learn(readers := {id for _, id in names_columns})
    live = {id for id in readers if not loader.rows[id].removed}
    texts = loader.texts((loader.rows[id] for id in live), LINEAGE)

    doubtful, silent = [], []
    for (asset, id), is_traced in names_columns.items():
        if id in live:
            uses = _uses_of(asset, texts[id], only_vague=is_traced)
            if UNKNOWN in uses:
                doubtful.append((asset, id))
            elif not (is_traced or uses):
                silent.append((asset, id))
    outputs = defaultdict(list)
    for edge in edges_at(loader.connection, "source", {id for _, id in silent}, DOWNSTREAM):
        outputs[edge.source].append(edge.target)
    silent += [(asset, output) for asset, id in silent for output in outputs[id]]

    # A reader's column edges may be stated by its sibling, or by the job that writes it.
    loader.load_assets({id for _, id in doubtful})
    flows = loader.flows_into(loader.load_assets({id for _, id in silent}))
    found: dict[Asset, set[Asset]] = {asset: set() for asset in assets}
    for asset, id in silent:
        if not any(row.urn in flows[loader.assets[id]] for row in asset.members):
            doubtful.append((asset, id))
    for asset, id in doubtful:
        found[asset].add(loader.assets[id])
    return {
        asset: sorted(each.urn for each in own - {asset} if not each.is_deleted)
        for asset, own in found.items()
    }


def _uses_of(asset: Asset, texts: dict[str, str], *, only_vague: bool) -> set[str]:
    """Return how a reader uses the asset's columns, apart from the flow of their values."""
    urns = [row.urn for row in asset.members]
    return {
        use
        for name, text in texts.items()
        if not only_vague or f':{ANY_COLUMN}"' in text
        for column, uses in column_uses(BUILT_IN_TYPES.aspect(name), msgspec.json.decode(text))
        if column.urn in urns
        for use in uses
    }
