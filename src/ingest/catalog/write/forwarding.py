"""Keeping the moves in step with a run: which are live, and until when each old name leads on."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from ingest.catalog.replay.claim import BodyStore
from ingest.catalog.replay.history import Past
from ingest.catalog.replay.moves import Move
from ingest.catalog.replay.statement import LiveRuns, clipped, decode_statement, live_spans
from ingest.catalog.store.bulk import chunks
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
    moves: Iterable[Move],
    load: Callable[[Sequence[str]], Mapping[str, Past]],
    live_runs: Mapping[str, LiveRuns],
    bodies: BodyStore,
) -> list[Move]:
    """Return those of the moves whose `until` the live runs do not bear out, each with its own."""
    changed = []
    for some in chunks(move for move in moves if not move.pending):
        pasts = load([*{move.old for move in some}])
        for move in some:
            uses = (
                first
                for writer, spans in pasts[move.old].spans.items()
                for first, _, each in live_spans(
                    clipped(spans, move.seq + 1), live_runs[writer].all
                )
                if move.is_ended_by(each, bodies)
            )
            if (until := min(uses, default=None)) != move.until:
                changed.append(move._replace(until=until))
    return changed
