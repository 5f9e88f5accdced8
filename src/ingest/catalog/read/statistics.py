"""How much a catalog holds, and how fresh it is."""

from typing import NamedTuple

from sqlalchemy import Connection, select

from ingest.catalog.access import activity
from ingest.catalog.index.current import by_urn
from ingest.catalog.index.entries import USES
from ingest.catalog.index.postings import ids_of, sets_starting, union
from ingest.catalog.read.browse import browse
from ingest.catalog.read.cards import card_of
from ingest.catalog.read.doctor import covered
from ingest.catalog.read.filters import present
from ingest.catalog.read.incidents import ACTIVE, in_state, load_incidents
from ingest.catalog.read.search import search
from ingest.catalog.store.runs import PERSON, count_edits
from ingest.catalog.store.tables import live_runs, run
from ingest.io.times import DAY
from ingest.model import Json

_TOP, _WEEKS, _CANDIDATES = 10, 12, 500


class Census(NamedTuple):
    entities: dict[str, int]
    """By type."""
    last_published: dict[str, int]
    """By pipeline."""


def census(connection: Connection) -> Census:
    live = present(connection)
    counts = {name: len(ids & live) for name, ids in sets_starting(connection, "type").items()}
    own = select(run.c.ended_at).where(run.c.writer == live_runs.c.writer, run.c.live)
    newest = own.order_by(run.c.seq.desc()).limit(1).scalar_subquery()
    rows = connection.execute(select(live_runs.c.writer, newest))
    return Census(
        {name: count for name, count in counts.items() if count},
        {writer: time for writer, time in rows if time and not writer.startswith(PERSON)},
    )


def highlights(connection: Connection, count: int) -> Json:
    """Return the number of entities, the top folders, the most used assets and new incidents."""
    assets = ids_of(connection, "type", "dataset", "dashboard")
    return {
        "total": len(present(connection)),
        "folders": browse(connection).folders,
        "popular": search(connection, within=assets, limit=count, facets=False).hits,
        "incidents": load_incidents(connection, in_state(connection, ACTIVE)[-count:]),
    }


def analytics(connection: Connection, days: int) -> Json:
    """Return how the portal was used in these days, and which used datasets lack curation."""
    since = activity.today() + 1 - days
    datasets, owned, described = covered(connection, present(connection))
    viewed = activity.commonest(connection, "view", since, _CANDIDATES)
    used = union(sets_starting(connection, USES).values())
    lacking = (datasets - (owned & described)) & used
    neglected = search(connection, within=lacking, limit=_TOP, facets=False).hits
    rows = by_urn(connection, {*dict(viewed), *(hit.urn for hit in neglected)})
    return {
        "people": activity.people_by_week(connection, _WEEKS),
        "searches": activity.by_day(connection, "search", since),
        "top_searches": activity.commonest(connection, "search", since, _TOP),
        "misses": activity.commonest(connection, "miss", since, _TOP),
        "sections": activity.commonest(connection, "section", since, 2 * _TOP),
        "viewed": [
            (card_of(rows[urn]), n) for urn, n in viewed if urn in rows and rows[urn].id in datasets
        ][:_TOP],
        "edits": count_edits(connection, since * DAY).most_common(),
        "dataset_count": len(datasets),
        "owned": len(owned),
        "described": len(described),
        "neglected": [(h, rows[h.urn].id in owned, rows[h.urn].id in described) for h in neglected],
    }
