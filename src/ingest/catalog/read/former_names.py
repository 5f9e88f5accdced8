"""Lists the names that an asset and its columns have had."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select

from ingest.catalog.index.current import Current, decode_digests
from ingest.catalog.index.entries import label_of
from ingest.catalog.index.naming import title_in
from ingest.catalog.read.cards import Card
from ingest.catalog.read.old_names import column_moves
from ingest.catalog.read.relations import ancestors_of
from ingest.catalog.store.bodies import Bodies
from ingest.catalog.store.model_store import types_of
from ingest.catalog.store.renamed import moves_about
from ingest.catalog.store.tables import version
from ingest.model.links import Column


class FormerName(NamedTuple):
    """Holds a name that an entity had, up to a time in milliseconds."""

    urn: str
    name: str
    until: int
    renamed_with: Card | None
    """The schema or database whose rename changed the name, if that is what happened."""


def former_names(connection: Connection, members: Sequence[Current]) -> list[FormerName]:
    """Return the earlier names of an asset's members, the latest first."""
    urns = {member.urn for member in members}
    moves = moves_about(connection, urns)
    made = sorted(move for urn in moves.earlier_names(urns) for move in moves.into(urn))
    if not made:
        return []
    # A database's rename renames its schemas too, so the outermost is the cause.
    causes = {
        move.seq: parent
        for parent in reversed(ancestors_of(connection, members[0].id))
        for urn in moves.earlier_names([parent.urn])
        for move in moves.into(urn)
    }
    latest = {move.old: move for move in made if move.old not in urns}
    return [
        FormerName(move.old, _name(connection, move.old, move.seq), move.time, causes.get(move.seq))
        for move in sorted(latest.values(), reverse=True)
    ]


def former_column_names(connection: Connection, members: Sequence[str]) -> dict[str, list[str]]:
    """Return the columns' earlier names, the latest first, by their present ones in lower case."""
    moves, found = moves_about(connection, members), defaultdict[str, list[str]](list)
    made = (move for urn in members for move in column_moves(moves, urn))
    for move in sorted(made, reverse=True):
        name = moves.follow(Column(move.new, move.new_column), move.seq).name
        if move.old_column not in (name, *found[name.lower()]):
            found[name.lower()].append(move.old_column)
    return found


def _name(connection: Connection, urn: str, seq: int) -> str:
    """Return what an entity was called before a run. A schema's URN does not say."""
    earlier = select(version.c.aspects).where(version.c.urn == urn, version.c.seq < seq)
    last = earlier.where(version.c.aspects != "{}").order_by(version.c.seq.desc()).limit(1)
    digests, types = decode_digests(connection.scalar(last) or "{}"), types_of(connection)
    return label_of(urn, title_in(digests, Bodies(connection).get, types), types)
