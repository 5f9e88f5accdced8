"""The `health` tool."""

from typing import Annotated

from msgspec import Meta

from ingest.catalog import Asset, Catalog, Problem
from ingest.mcp.answers import Answer, Page, present
from ingest.mcp.tool import Arguments, Limit, Offset, Text
from ingest.mcp.tools.naming import entity, find_table, health_in_words, short_names
from ingest.model import Json

_HITS_SHOWN = 5


class Health(Arguments):
    name: Annotated[Text, Meta(description="A name or a URN. Empty for the whole catalog.")] = ""
    offset: Offset = 0
    limit: Limit = 20


def health(catalog: Catalog, asked: Health) -> Answer:
    """Say whether a table or a dashboard is fresh and can be trusted, and if not, why.

    Gives its tests, its last update and the problems of it or upstream of it. Without a name, it
    lists all that is broken now: failed runs and tests, late tables, breaking changes and
    incidents, each with what it hits and who owns that. `healthy` means that no problem is known.
    """
    urn, notes = find_table(catalog, asked.name) if asked.name else ("", [])
    asset = catalog.describe(urn) if urn else None
    problems, facts = catalog.status(None), Json()
    if asset:
        own = {asset.urn, *asset.siblings}
        causes = own | {card.urn for card in asset.health.upstream}
        causes |= {reason.urn for reason in asset.health.reasons}
        problems = [
            problem
            for problem in problems
            if causes & {problem.urn, problem.incident} or own & {hit.urn for hit in problem.hits}
        ]
        facts = _of_asset(asset)
    page = Page.of("problems", [*map(_problem, problems)], asked.offset, asked.limit)
    has_more_hits = any(problem.hit_count > _HITS_SHOWN for problem in problems)
    notes += ["`lineage` lists all that a problem's asset hits."] * has_more_hits
    if asset and asset.type == "dataset" and not asset.last_updated:
        notes.append("No last update is known, so this answer cannot tell whether it is fresh.")
    return Answer(facts, page, notes)


def _of_asset(asset: Asset) -> Json:
    return entity(asset) | present(
        health=health_in_words(asset.health.state),
        reasons=[reason.title for reason in asset.health.reasons],
        failing_upstream=[*map(entity, asset.health.upstream)],
        last_updated=asset.last_updated,
        last_run=asset.last_run,
        tests=[
            present(name=t.name, result=t.result, time=t.time, detail=t.detail) for t in asset.tests
        ],
    )


def _problem(problem: Problem) -> Json:
    hits = [hit.name for hit in problem.hits[:_HITS_SHOWN]]
    count = f"over {problem.hit_count}" if problem.more_hits else problem.hit_count
    return present(
        kind=problem.kind,
        title=problem.title,
        details=problem.details,
        severity=problem.severity,
        since=problem.since,
        urn=problem.urn,
        run_id=problem.run_id,
        hit_count=count or None,
        main_hits=hits,
        owners=short_names(problem.owners),
    )
