"""Says whether a problem is about the entities or the pipelines that a notification rule names."""

from collections.abc import Collection, Iterator

from msgspec.structs import replace
from sqlalchemy import Connection, select

from ingest.api.errors import ConfigError
from ingest.catalog.feed.notes import notes_of
from ingest.catalog.index.current import by_urn
from ingest.catalog.monitor.finding import FINDING
from ingest.catalog.problems.breaking import touched_by
from ingest.catalog.problems.problem import Problem
from ingest.catalog.problems.reach import Reach
from ingest.catalog.read.assets import members_of
from ingest.catalog.read.cards import bodies_of
from ingest.catalog.read.past_index import Index
from ingest.catalog.store.bulk import chunks
from ingest.catalog.store.runs import seqs_of
from ingest.catalog.store.tables import listing, statement
from ingest.model import Json
from ingest.model.links import Column, holder_of


def is_selected(
    connection: Connection, problem: Problem, match: Json | None, pipelines: Collection[str]
) -> bool:
    """Return whether a problem is of one of the pipelines, and hits what meets a `Match`.

    Either may be empty. One that stands for unlisted problems is always selected.
    """
    # Every command loads this module, and these would slow the short ones.
    from pydantic import ValidationError

    from ingest.catalog.monitor.rules.assets import matching
    from ingest.config.match import Match

    try:
        wanted = None if match is None else Match.model_validate(match)
    except ValidationError as error:
        raise ConfigError(f"`match` is wrong: {error.errors()[0]['msg']}.") from None
    if problem.id.startswith("more:"):
        return True
    if pipelines and not _is_of(connection, problem, pipelines):
        return False
    named = [*filter(None, [problem.urn]), *(hit.urn for hit in problem.hits)]
    if not wanted or matching(connection, wanted, named):
        return True
    return any(matching(connection, wanted, urns) for urns in chunks(_hit(connection, problem)))


def _is_of(connection: Connection, problem: Problem, pipelines: Collection[str]) -> bool:
    if problem.pipeline or not problem.urn:
        return problem.pipeline in pipelines
    assets = members_of(connection, by_urn(connection, [problem.urn]).values())
    members = [row.urn for rows in assets.values() for row in rows]
    said = select(statement.c.urn).where(statement.c.until.is_(None), statement.c.urn.in_(members))
    return connection.scalar(said.where(statement.c.writer.in_(pipelines)).limit(1)) is not None


def _hit(connection: Connection, problem: Problem) -> Iterator[str]:
    """Yield all that a problem is about or hits. The problem itself names only the first."""
    is_cut = problem.hit_count > len(problem.hits)
    if problem.kind == "breaking change":
        yield from touched_by(connection, problem.run_id or "")
    elif problem.kind == "sensitive column":
        for seq in seqs_of(connection, problem.run_id or "") if is_cut else ():
            yield from (urn for urn, note in notes_of(connection, seq).items() if note.sensitive)
    elif problem.kind in ("failed run", "missing run"):
        listed = select(listing.c.urn).filter_by(writer=problem.pipeline, listed=True)
        yield from connection.scalars(listed).all() if is_cut else ()
    else:
        rows = by_urn(connection, filter(None, [problem.incident]))
        bodies = bodies_of(connection, rows.values(), [FINDING, "incidentInfo"])
        aspects = bodies.get(problem.incident or "", {})
        on = [*map(holder_of, aspects.get("incidentInfo", {}).get("entities", []))]
        yield from on
        yield from aspects.get(FINDING, {}).get("affected", [])
        if is_cut and problem.urn and aspects.get(FINDING, {}).get("check") != "metadata":
            origins = [Column(urn, "") for urn in (problem.urn, *on)]
            yield from Reach(Index(connection)).add_hits(replace(problem), origins)
