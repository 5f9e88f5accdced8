"""What one writer has said of entities so far, for a protocol whose messages add to that."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from ingest.catalog.replay.checkpoint import last_stated
from ingest.catalog.store.bodies import Bodies
from ingest.catalog.store.bulk import fetch_among
from ingest.catalog.store.live import Timeline
from ingest.catalog.write.push import Origin, first_request
from ingest.catalog.write.refold import Replayer
from ingest.model import Json


class WriterState(NamedTuple):
    """Holds what one writer has said of an entity so far."""

    own: Json
    removed: bool
    described_by_others: bool
    """Another writer lists it, or gives its schema."""
    in_run: frozenset[str]
    """The aspects that this run gave last. Another run's could be rolled back."""


def writer_states(
    connection: Connection, origin: Origin, urns: Sequence[str]
) -> dict[str, WriterState]:
    """Return what the writer of a push has said of each of these entities."""
    writer, first = origin.writer, first_request(connection, origin)
    bodies, timeline, found = Bodies(connection), Timeline(connection), {}
    replayer = Replayer(connection, timeline, bodies)
    for urn, past in replayer.load(urns).items():
        state = replayer.fold(urn, past)
        claims = {name: each.own for name, each in state.writers.items()}
        own = claims.pop(writer).aspects if writer in claims else {}
        others = (claim for claim in claims.values() if not claim.withdrawn_at)
        last = last_stated(state, writer, timeline[writer])
        seqs = {*last.values()} if first else set()
        ids = fetch_among(connection, "SELECT seq, id FROM run WHERE seq", seqs)
        in_run = {seq for seq, id in ids if first and id == first.id}
        found[urn] = WriterState(
            {name: bodies.get(digest) for name, digest in own.items()},
            state.removed,
            any(claim.lists or "schemaMetadata" in claim.aspects for claim in others),
            frozenset(name for name, seq in last.items() if seq in in_run or not origin.run_id),
        )
    return found
