"""Says whether a problem is about the entities or the pipelines that a notification rule names."""

from collections.abc import Collection, Iterator

from sqlalchemy import Connection, select

from ingest.api.errors import ConfigError
from ingest.catalog.index.current import by_urn
from ingest.catalog.monitor.finding import FINDING
from ingest.catalog.problems.problem import Problem
from ingest.catalog.problems.reach import MAX_FOLLOWED
from ingest.catalog.read.assets import members_of
from ingest.catalog.read.cards import bodies_of
from ingest.catalog.read.lineage import lineage
from ingest.catalog.store.bulk import chunks
from ingest.catalog.store.tables import listing, statement
from ingest.model import Json


def is_selected(
    connection: Connection, problem: Problem, match: Json | None, pipelines: Collection[str]
) -> bool:
    """Return whether a problem is of one of the pipelines, and hits what meets a `Match`.

    Either may be empty. A problem too large to say is selected, as silence would be worse.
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
    if problem.hit_count <= len(problem.hits):
        return False
    if not problem.urn and problem.kind not in ("failed run", "missing run"):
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
    """Yield all that a problem hits. The problem itself names only the first."""
    if not problem.urn:
        listed = select(listing.c.urn).filter_by(writer=problem.pipeline, listed=True)
        yield from connection.scalars(listed).all()
        return
    rows = by_urn(connection, [problem.urn, problem.incident or problem.urn])
    incident = bodies_of(connection, rows.values(), [FINDING, "incidentInfo"])
    aspects = incident.get(problem.incident or "", {})
    yield from aspects.get("incidentInfo", {}).get("entities", [])
    yield from aspects.get(FINDING, {}).get("affected", [])
    spreads = aspects.get(FINDING, {}).get("check") != "metadata"
    if spreads and problem.urn in rows and rows[problem.urn].exists:
        graph = lineage(connection, problem.urn, None, ["downstream"], None, MAX_FOLLOWED)
        yield from (node.urn for node in graph.nodes)
