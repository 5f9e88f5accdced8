"""Finds the renames that runs have suggested, and that a person can still confirm."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection, func, select

from ingest.api.errors import ConfigError, NotFoundError
from ingest.catalog.curate.move import checked_move
from ingest.catalog.read.cards import Card, card_of
from ingest.catalog.replay.likeness import SUSPECTED_RENAME
from ingest.catalog.store.model_store import types_of
from ingest.catalog.store.moves import load_moves
from ingest.catalog.store.runs import named, now
from ingest.catalog.store.tables import run
from ingest.io.times import DAY

_RECENT_RUNS, _RECENT_DAYS, _MOST = 5000, 30, 10
_COLON = re.compile(r"(?<!\\):")


class SuggestedMove(NamedTuple):
    """Describes what looks like the rename of an entity, of its columns, or of both."""

    command: str
    """The `ingest move` that confirms it."""
    run_id: str
    old: Card | None
    """None if only columns are renamed."""
    new: Card
    columns: list[tuple[str, str]]


class SuggestedMoves(NamedTuple):
    moves: list[SuggestedMove]
    more: bool
    """There may be others, which `doctor` lists."""


def move_in(command: str) -> tuple[str, str | None, list[tuple[str, str]]]:
    """Return the old name, the new name and the columns in what `move_command` gave."""
    with suppress(ValueError):
        _, verb, old, *rest = shlex.split(command)
        new = rest.pop(0) if len(rest) % 2 else None
        pairs = ([name.replace("\\:", ":") for name in _COLON.split(pair)] for pair in rest[1::2])
        if verb == "move" and {*rest[::2]} <= {"--column"}:
            return old, new, [(before, after) for before, after in pairs]
    raise ConfigError("This is not an `ingest move` command.")


def suggested_moves(connection: Connection, run_id: str | None = None) -> SuggestedMoves:
    """Return the open suggestions of one run, or else of the recent ones, newest first."""
    newest = connection.scalar(select(func.max(run.c.number))) or 0
    recent = run.c.number > newest - _RECENT_RUNS, run.c.ended_at > now() - _RECENT_DAYS * DAY
    query = select(run.c.id, run.c.report).where(*([named(run_id)] if run_id else recent))
    query = query.where(run.c.live, run.c.report.contains(SUSPECTED_RENAME))
    commands, is_cut = dict[str, str](), False
    for id, text in connection.execute(query.order_by(run.c.number.desc())):
        for group in msgspec.json.decode(text).get("warnings", ()):
            if group["message"] == SUSPECTED_RENAME:
                commands |= {each: id for each in group["examples"] if each not in commands}
                is_cut |= group["count"] > len(group["examples"])
    moves = [*islice(_possible(connection, commands), _MOST + 1)] if commands else []
    return SuggestedMoves(moves[:_MOST], is_cut or len(moves) > _MOST)


def _possible(connection: Connection, commands: dict[str, str]) -> Iterator[SuggestedMove]:
    known, types = load_moves(connection), types_of(connection)
    for command, run_id in commands.items():
        try:
            source, target, columns = checked_move(connection, known, *move_in(command))
        except (ConfigError, NotFoundError):
            continue
        if not target.removed:
            old = card_of(source, types) if source else None
            yield SuggestedMove(command, run_id, old, card_of(target, types), columns)
