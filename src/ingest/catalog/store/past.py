"""All that has been said of an entity, and done to it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from sqlalchemy import Connection

from ingest.catalog.replay.statement import Deletion, Past, Span, decode_statement
from ingest.catalog.store.bulk import fetch_among

_SPANS = "SELECT urn, writer, since, until, json FROM statement WHERE urn"
_DELETIONS = 'SELECT urn, seq, writer, kind, aspect, start, "end" FROM deletion WHERE urn'


def load_pasts(connection: Connection, urns: Sequence[str]) -> dict[str, Past]:
    deletions = load_deletions(connection, urns)
    pasts = {urn: Past(defaultdict(list), deletions.get(urn, [])) for urn in urns}
    for urn, writer, since, until, text in sorted(fetch_among(connection, _SPANS, pasts)):
        pasts[urn].spans[writer].append(Span(since, until, decode_statement(text)))
    return pasts


def load_deletions(connection: Connection, urns: Iterable[str]) -> dict[str, list[Deletion]]:
    found = defaultdict(list)
    for urn, *rest in fetch_among(connection, _DELETIONS, urns):
        found[urn].append(Deletion(*rest))
    return found
