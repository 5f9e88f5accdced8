"""Sums a catalog up: what is wrong or missing in it, how much it holds, and how it is used."""

import difflib
from collections import defaultdict
from itertools import chain
from typing import NamedTuple

import msgspec
from pyroaring import BitMap
from sqlalchemy import ColumnElement, Connection, select

from ingest.catalog.access import activity
from ingest.catalog.index.current import Current, by_id, by_urn
from ingest.catalog.index.entries import DESCRIBED, EXACT, STATE, USES, key_facets, short_name
from ingest.catalog.index.postings import ids_of, sets_starting, union
from ingest.catalog.index.words import joined
from ingest.catalog.read.browse import browse
from ingest.catalog.read.cards import Card, card_of
from ingest.catalog.read.filters import listed, present
from ingest.catalog.read.left_behind import LeftBehind, left_behind
from ingest.catalog.read.lost_columns import LostColumn, lost_columns
from ingest.catalog.read.names import nearest
from ingest.catalog.read.search import most_used, search
from ingest.catalog.read.stopped import Stopped, stopped_pipelines
from ingest.catalog.store.model_store import types_of
from ingest.catalog.store.runs import PERSON, count_edits, now
from ingest.catalog.store.tables import edge, entity, live_runs, run
from ingest.io.times import DAY
from ingest.model import Json
from ingest.model.discussion import DISCUSSION_TYPES

MAX_LISTED = 200
MAX_UNCURATED = 10_000
_MAX_COMPARED = 200
_TOP, _WEEKS, _CANDIDATES = 10, 12, 500


class DeadEnd(msgspec.Struct):
    urn: str
    deleted: bool
    referred_to_by: list[str]
    near_matches: list[str]


class Coverage(msgspec.Struct):
    datasets: int
    with_owners: int
    with_descriptions: int


class Uncurated(Card, kw_only=True):
    uses: int


class Diagnosis(msgspec.Struct):
    dead_end_count: int
    dead_ends: list[DeadEnd]
    """Lineage that points at nothing."""
    case_twins: list[list[str]]
    stopped: list[Stopped]
    coverage: Coverage
    lost_column_count: int
    lost_columns: list[LostColumn]
    """Lineage that points at a column which has gone."""
    left_behind_count: int
    left_behind: list[LeftBehind]
    """Curation on an entity or a column which has gone."""
    without_owners: list[Uncurated]
    without_descriptions: list[Uncurated]
    """These two have the most used first, and `MAX_UNCURATED` at most."""


def diagnose(connection: Connection) -> Diagnosis:
    """Find dead lineage, names that differ by case, stopped pipelines and missing curation."""
    live = present(connection)
    pointing: dict[int, list[int]] = defaultdict(list)
    edges = select(edge.c.source, edge.c.target).join(entity, entity.c.id == edge.c.target)
    dead = edges.where(edge.c.flow != 0, entity.c.label.is_(None) | entity.c.removed).distinct()
    for source, target in connection.execute(dead):
        if source in live:
            pointing[target].append(source)
    worst = sorted(pointing, key=lambda target: (-len(pointing[target]), target))[:MAX_LISTED]
    examples = {target: sorted(pointing[target])[:5] for target in worst}
    rows, dead_ends = by_id(connection, chain(worst, *examples.values())), []
    for target, sources in examples.items():
        row, named_by = rows[target], sorted(rows[source].urn for source in sources)
        near = _near_matches(connection, row, live)
        dead_ends.append(DeadEnd(row.urn, row.removed, named_by, near))
    datasets, owned, described = covered(connection)
    coverage = Coverage(len(datasets), len(owned), len(described))
    lacking = _uncurated(connection, datasets - owned), _uncurated(connection, datasets - described)
    stopped = [*stopped_pipelines(connection, now())]
    twins, lost = _case_twins(connection), lost_columns(connection, live)
    left = left_behind(connection, live, MAX_LISTED)
    return Diagnosis(
        len(pointing),
        dead_ends,
        twins,
        stopped,
        coverage,
        len(lost),
        lost[:MAX_LISTED],
        *left,
        *lacking,
    )


def _uncurated(connection: Connection, ids: BitMap) -> list[Uncurated]:
    rows = sorted(most_used(connection, ids, MAX_UNCURATED), key=lambda row: (-row.uses, row.urn))
    return [card_of(row, types_of(connection)).extended(Uncurated, uses=row.uses) for row in rows]


def covered(connection: Connection) -> tuple[BitMap, BitMap, BitMap]:
    """Return all live datasets, those with an owner, and those with a description.

    An asset counts once, with what any of its members has.
    """
    datasets = listed(connection) & ids_of(connection, "type", "dataset")
    owned = union(sets_starting(connection, "owner").values())
    return datasets, datasets & owned, datasets & ids_of(connection, STATE, DESCRIBED)


def _near_matches(connection: Connection, missing: Current, live: BitMap) -> list[str]:
    """Find the same name in another case, place or environment, or else one a typo away."""
    types = types_of(connection)
    name = joined(short_name(missing.urn, types).rpartition(".")[2])
    kin = live & ids_of(connection, "type", missing.urn.split(":")[2])
    ids = kin & ids_of(connection, EXACT, name, said=True)
    if not ids and (other := nearest(connection, name, (EXACT,))):
        ids = kin & ids_of(connection, EXACT, other, said=True)
    platform = key_facets(missing.urn, types).get("platform")

    def distance(urn: str) -> tuple[bool, float]:
        ratio = difflib.SequenceMatcher(None, urn.lower(), missing.urn.lower()).quick_ratio()
        return key_facets(urn, types).get("platform") != platform, -ratio

    urns = sorted(row.urn for row in by_id(connection, ids[:_MAX_COMPARED]).values())
    return sorted(urns, key=distance)[:3]


def _case_twins(connection: Connection) -> list[list[str]]:
    groups: dict[str, list[str]] = defaultdict(list)
    for urn in connection.scalars(select(entity.c.urn).where(~entity.c.removed, _is_in_use())):
        groups[urn.casefold()].append(urn)
    return sorted(sorted(urns) for urns in groups.values() if len(urns) > 1)[:MAX_LISTED]


def _is_in_use() -> ColumnElement[bool]:
    """Return the condition that an entity is described, or is used as a label.

    A tag or an owner is often only referred to. A table that is, is a dead end instead.
    """
    labels = select(edge.c.source).where(edge.c.target == entity.c.id, edge.c.flow == 0)
    return entity.c.label.is_not(None) | labels.exists()


class Census(NamedTuple):
    entities: dict[str, int]
    """By type."""
    last_published: dict[str, int]
    """By pipeline."""


def census(connection: Connection) -> Census:
    """Count the live entities by type, and find when each pipeline last published."""
    live = present(connection)
    counts = {name: len(ids & live) for name, ids in sets_starting(connection, "type").items()}
    own = select(run.c.ended_at).where(run.c.writer == live_runs.c.writer, run.c.live)
    newest = own.order_by(run.c.seq.desc()).limit(1).scalar_subquery()
    rows = connection.execute(select(live_runs.c.writer, newest))
    return Census(
        {name: count for name, count in counts.items() if count and name not in DISCUSSION_TYPES},
        {writer: time for writer, time in rows if time and not writer.startswith(PERSON)},
    )


def highlights(connection: Connection, count: int) -> Json:
    """Return the number of entities, the top folders and the most used assets."""
    assets = ids_of(connection, "type", "dataset", "dashboard")
    return {
        "total": len(listed(connection)),
        "folders": browse(connection).folders,
        "popular": search(connection, within=assets, limit=count, facets=False).hits,
    }


def analytics(connection: Connection, days: int) -> Json:
    """Return how the portal was used in these days, and which used datasets lack curation."""
    since = activity.today() + 1 - days
    datasets, owned, described = covered(connection)
    viewed = activity.commonest(connection, "view", since, _CANDIDATES)
    used = union(sets_starting(connection, USES).values())
    lacking = (datasets - (owned & described)) & used
    neglected = search(connection, within=lacking, limit=_TOP, facets=False).hits
    rows = by_urn(connection, {*dict(viewed), *(hit.urn for hit in neglected)})
    most_viewed = [(rows[urn], n) for urn, n in viewed if urn in rows and rows[urn].id in datasets]
    return {
        "people": activity.people_by_week(connection, _WEEKS),
        "searches": activity.by_day(connection, "search", since),
        "top_searches": activity.commonest(connection, "search", since, _TOP),
        "misses": activity.commonest(connection, "miss", since, _TOP),
        "sections": activity.commonest(connection, "section", since, 2 * _TOP),
        "viewed": [(card_of(row, types_of(connection)), n) for row, n in most_viewed[:_TOP]],
        "edits": count_edits(connection, since * DAY).most_common(),
        "dataset_count": len(datasets),
        "owned": len(owned),
        "described": len(described),
        "neglected": [(h, rows[h.urn].id in owned, rows[h.urn].id in described) for h in neglected],
    }
