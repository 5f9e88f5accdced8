"""Keeping the moves in step with a run: which are live, and until when each old name leads on."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from sqlalchemy import Connection, select

from ingest.catalog.replay.claim import BodyStore
from ingest.catalog.replay.history import Past
from ingest.catalog.replay.moves import Move
from ingest.catalog.replay.statement import LiveRuns, clipped, decode_statement, live_spans
from ingest.catalog.store.bulk import chunks
from ingest.catalog.store.tables import deletion, run
from ingest.catalog.write.refold import Statements


def ended_by_run(
    moves: Iterable[Move], seq: int, statements: Statements, bodies: BodyStore
) -> list[Move]:
    """Return the moves whose old name the newest run uses again, each with its new `until`."""
    ended = []
    for some in chunks(move for move in moves if move.until is None and not move.pending):
        texts = statements([*{move.old for move in some}])
        for move in some:
            if move.old in texts and move.is_ended_by(decode_statement(texts[move.old]), bodies):
                ended.append(move._replace(until=seq))
    return ended


def with_other_ends(
    connection: Connection,
    moves: Iterable[Move],
    switched: int,
    load: Callable[[Sequence[str]], Mapping[str, Past]],
    live_runs: Mapping[str, LiveRuns],
    bodies: BodyStore,
) -> list[Move]:
    """Return the moves whose `until` changes once runs from `switched` on are switched."""
    changed = []
    unsure = (m for m in moves if not m.pending and (m.until is None or m.until >= switched))
    for some in chunks(unsure):
        urns = [*{move.old for move in some}]
        pasts, erased = load(urns), _erased_up_to(connection, urns)
        for move in some:
            # A prune has erased the statements that would tell.
            if move.until and move.until < erased.get(move.old, 0):
                continue
            uses = (
                first
                for writer, spans in pasts[move.old].spans.items()
                for first, _, each in live_spans(
                    clipped(spans, max(move.seq + 1, switched)), live_runs[writer].all
                )
                if move.is_ended_by(each, bodies)
            )
            if (until := min(uses, default=None)) != move.until:
                changed.append(move._replace(until=until))
    return changed


def _erased_up_to(connection: Connection, urns: Sequence[str]) -> dict[str, int]:
    """Return each entity's last hard delete that a prune has made final."""
    hard = select(deletion.c.urn, deletion.c.seq).filter_by(kind="hard").order_by(deletion.c.seq)
    final = hard.join(run, run.c.seq == deletion.c.seq).where(run.c.sealed, run.c.live)
    return {row.urn: row.seq for row in connection.execute(final.where(deletion.c.urn.in_(urns)))}
