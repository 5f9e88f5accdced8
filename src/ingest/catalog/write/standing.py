"""What one writer has said of entities so far, for a protocol whose messages add to that."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from ingest.catalog.replay.fold import fold
from ingest.catalog.store.bodies import Bodies
from ingest.catalog.store.live import Timeline
from ingest.catalog.store.past import load_pasts
from ingest.catalog.store.runs import seqs_of
from ingest.catalog.write.push import Origin, first_request
from ingest.model import Json


class Standing(NamedTuple):
    own: Json
    removed: bool
    described_by_others: bool
    """Another writer lists it, or gives its schema."""
    in_run: frozenset[str]
    """The aspects whose last word is this run's. Another run's could be rolled back."""


def standing_of(connection: Connection, origin: Origin, urns: Sequence[str]) -> dict[str, Standing]:
    writer, first = origin.writer, first_request(connection, origin)
    own_seqs = {*seqs_of(connection, first.id)} if first else set()
    bodies, timeline, found = Bodies(connection), Timeline(connection), {}
    for urn, past in load_pasts(connection, urns).items():
        state = fold(urn, past, timeline, bodies)
        claims = {name: each.own for name, each in state.writers.items()}
        own = claims.pop(writer).aspects if writer in claims else {}
        others = (claim for claim in claims.values() if not claim.withdrawn_at)
        last = {
            name: span.since
            for span in past.spans.get(writer, ())
            for name in span.statement.aspects
        }
        found[urn] = Standing(
            {name: bodies.get(digest) for name, digest in own.items()},
            state.removed,
            any(claim.lists or "schemaMetadata" in claim.aspects for claim in others),
            frozenset(name for name, seq in last.items() if seq in own_seqs or not origin.run_id),
        )
    return found
