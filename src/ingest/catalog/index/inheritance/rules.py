"""Works out an asset's marks from what is said of it and the marks of the assets that feed it."""

from collections.abc import Collection, Iterator

from ingest.catalog.index.inheritance.bodies import Flow, Flows
from ingest.catalog.index.inheritance.loading import Asset, Loader
from ingest.catalog.index.inheritance.marks import (
    DESCRIPTION,
    NO_MARKS,
    Mark,
    Marks,
    column_key,
    outwards,
)
from ingest.model.links import column_of
from ingest.model.operations import is_copy, shows_values

Offer = tuple[str, str, Mark]
"""A column's name, and a label or `DESCRIPTION` with the way by which it reaches that column."""


def prepare(
    loader: Loader, assets: Collection[Asset], redescribed: Collection[Asset] = ()
) -> dict[Asset, Flows]:
    """Load all that the rules read for these assets, and return the edges into each.

    `redescribed` are those of them whose descriptions are to be worked out too.
    """
    incoming = loader.flows_into(assets)
    sources = {source for flows in incoming.values() for source in flows}
    loader.learn(urns=sources)
    members = (row.id for asset in assets for row in asset.members)
    loader.learn_marks([*members, *(loader.ids[urn] for urn in sources if urn in loader.ids)])
    describing = {
        loader.ids[source]
        for asset in redescribed
        for source, flows in incoming[asset].items()
        if source in loader.ids and any(_may_describe(asset, flow) for flow in flows)
    }
    loader.load_assets(describing)
    return incoming


def marks_for(loader: Loader, asset: Asset, flows: Flows, *, redescribes: bool) -> Marks:
    """Return the marks that an asset has, given the present marks of those that feed it.

    Without `redescribes`, it keeps the descriptions that it inherits now.
    """
    kept = NO_MARKS if redescribes else loader.marks[asset.members[0].id]
    columns = {key: {DESCRIPTION: mark} for key, mark in kept.descriptions().items()}
    names = {key: asset.names[key] for key in columns}
    for key, labels in asset.labels.items():
        if labels:
            names[key] = asset.names.get(key) or asset.unlisted[key]
            columns.setdefault(key, {}).update(
                dict.fromkeys(labels, Mark(0, asset.urn, names[key]))
            )
    for name, label, mark in _offers(loader, asset, flows, describes=redescribes):
        key = asset.key(name)
        if label not in asset.stops.get(key, ()):
            marks = columns.setdefault(key, {})
            marks[label] = _better(marks[label], mark) if label in marks else mark
            names[key] = min(name, names.get(key, name))
    if not (columns or asset.stops):
        return NO_MARKS
    stops = {key: sorted(labels) for key, labels in asset.stops.items()}
    spelt = {key: name for key, name in names.items() if name != key}
    return Marks(asset.urn, columns, stops, spelt, asset.clashes)


def _offers(loader: Loader, asset: Asset, flows: Flows, *, describes: bool) -> Iterator[Offer]:
    """Yield every label and description that reaches the asset, whether it is stopped or not."""
    for source, edges in flows.items():
        if (id := loader.ids.get(source)) is None:
            continue
        upstream, described = loader.marks[id], loader.assets.get(id)
        if upstream:
            yield from _labels(loader, asset, upstream, edges)
        if describes and described and (upstream or described.descriptions):
            yield from _descriptions(asset, described, upstream, edges)


def labels_offered(loader: Loader, asset: Asset, column: str) -> set[str]:
    """Return the labels that reach a column from other columns, whether it stops them or not."""
    key, flows = asset.key(column), prepare(loader, [asset])[asset]
    offers = _offers(loader, asset, flows, describes=False)
    return {
        label
        for name, label, mark in offers
        if asset.key(name) == key
        and (mark.origin, asset.key(mark.origin_column)) != (asset.urn, key)
    }


def _better(one: Mark, other: Mark) -> Mark:
    """Return the nearer mark. Two descriptions that are equally near and differ leave none."""
    best = min(one, other)
    if one.hops == other.hops and one.text != other.text:
        return Mark(best.hops, best.origin, best.origin_column, best.source, best.source_column)
    return best


def _labels(loader: Loader, asset: Asset, upstream: Marks, flows: list[Flow]) -> Iterator[Offer]:
    labelled = {key for key, own in upstream.columns.items() if len(own) > (DESCRIPTION in own)}
    nested = [key for key in labelled if "." in key]
    for flow in flows if labelled else ():
        key = column_key(flow.column, upstream.clashes)
        if not (nested or key in labelled or "." in key):
            continue
        copies = _copies(flow)
        for holder, label, field in _labels_within(upstream, key, nested):
            mode = loader.mode(label)
            if mode == "none" or not (copies or (mode == "sensitive" and _shows(flow))):
                continue
            if name := _landing(asset, flow.target, field if copies else ""):
                mark = upstream.columns[holder][label]
                step = upstream.asset, upstream.name(holder)
                yield name, label, Mark(mark.hops + 1, mark.origin, mark.origin_column, *step)


def _labels_within(marks: Marks, key: str, nested: list[str]) -> Iterator[tuple[str, str, str]]:
    """Yield the labels on a column's values: its own, its structs', and those of its fields.

    Each comes after the column that has it, and before the rest of a field's path.
    """
    stopped = {DESCRIPTION}
    for holder in outwards(key):
        for label in marks.columns.get(holder, ()):
            if label not in stopped:
                yield holder, label, ""
        stopped.update(marks.stops.get(holder, ()))
    for holder in nested:
        if holder.startswith(f"{key}."):
            yield from (
                (holder, label, holder[len(key) :]) for label in marks.columns[holder] if label
            )


def _landing(asset: Asset, target: str, field: str) -> str | None:
    """Return the column that holds a field of `target`, or None if the schema has lost it."""
    if not asset.names:
        return target
    for key in outwards(asset.key(target + field)):
        if key in asset.names:
            return asset.names[key]
    return None


def _descriptions(asset: Asset, source: Asset, marks: Marks, flows: list[Flow]) -> Iterator[Offer]:
    for flow in flows:
        if not _may_describe(asset, flow):
            continue
        target = asset.key(flow.target)
        fields = [key[len(target) :] for key in asset.nested if key.startswith(f"{target}.")]
        for field in ("", *fields):
            name = asset.names.get(target + field) if asset.names else flow.target
            if not name or target + field in asset.descriptions:
                continue
            key = source.key(flow.column + field)
            if text := source.descriptions.get(key):
                step = source.urn, source.names.get(key) or source.unlisted[key]
                yield name, DESCRIPTION, Mark(1, *step, *step, text)
            elif mark := marks.columns.get(key, {}).get(DESCRIPTION):
                way = mark.origin, mark.origin_column, source.urn, marks.name(key)
                yield name, DESCRIPTION, Mark(mark.hops + 1, *way, mark.text)


def _may_describe(asset: Asset, flow: Flow) -> bool:
    """Return whether an edge is a copy into a dataset's column that may lack a description."""
    is_described = asset.key(flow.target) in asset.descriptions and not asset.nested
    return not is_described and asset.urn.startswith("urn:li:dataset:") and _copies(flow)


def _copies(flow: Flow) -> bool:
    return is_copy(flow.operation, flow.column, len(flow.upstreams))


def _shows(flow: Flow) -> bool:
    names = [column_of(urn).name for urn in flow.upstreams]
    return shows_values(flow.operation, flow.column, names)
