"""Says which token, or which signed-in person, may write as which pipeline."""

import re
import shlex
from typing import Literal, NamedTuple, get_args

from sqlalchemy import ColumnElement, Connection, delete, select

from ingest.api.errors import ConfigError, ForbiddenError, NotFoundError, did_you_mean
from ingest.api.provenance import INTO
from ingest.catalog.access.tokens import usual_spelling
from ingest.catalog.monitor.finding import MONITOR
from ingest.catalog.store import runs, tables
from ingest.catalog.store.bulk import fetch_rows, insert_rows
from ingest.catalog.store.succession import of_pipeline
from ingest.catalog.store.tables import holding
from ingest.catalog.write import uploads

Basis = Literal["given", "upgrade", "first"]
"""An admin gave it, the token is older than the rule, or its holder used it first."""

ANY = "*"
MONITOR_PIPELINE = "monitor"
"""The name under which the monitor is held. All projects share its incidents."""

_NAMED_OR_PATTERN = "SELECT * FROM holding WHERE pipeline = ? OR pipeline LIKE ?"


class Holding(NamedTuple):
    """Lets a holder write under one name, or under all that match a pattern."""

    holder: str
    pipeline: str
    basis: Basis

    def covers(self, name: str) -> bool:
        """Return whether this is for that name. A name that was only used is no pattern."""
        if self.basis == "first":
            return name == self.pipeline
        return bool(re.fullmatch(".*".join(map(re.escape, self.pipeline.split(ANY))), name))


def pipeline_of(writer: str) -> str | None:
    """Return the name that a writer is held under, or None for a person."""
    if writer == MONITOR:
        return MONITOR_PIPELINE
    return None if writer.startswith(runs.PERSON) else writer.partition(INTO)[0]


def list_holdings(connection: Connection, holder: str | None = None) -> list[Holding]:
    """List what everybody holds, or one holder, by holder and pipeline."""
    query = select(holding) if holder is None else select(holding).filter_by(holder=holder)
    return sorted(Holding(*row) for row in connection.execute(query))


def give_pipeline(connection: Connection, holder: str, pattern: str) -> list[str]:
    """Let a token or a person write under a name or a pattern. Return who else may."""
    runs.check_name(pattern := pattern.strip(), "A pipeline's name")
    holder = _known_holder(connection, holder)
    given = Holding(holder, pattern.partition(INTO)[0], "given")
    insert_rows(connection, holding, [given], "replace")
    others = (each for each in list_holdings(connection) if each.holder != holder)
    return sorted({h.holder for h in others if given.covers(h.pipeline) or h.covers(pattern)})


def take_pipeline(connection: Connection, holder: str, pattern: str) -> list[str]:
    """Take a name or a pattern away. Return the holder's other patterns that still cover it."""
    holder, pattern = _known_holder(connection, holder), pattern.strip()
    own = {each.pipeline: each for each in list_holdings(connection, holder)}
    if (taken := own.pop(pattern, None)) is None:
        raise NotFoundError(
            f"{holder} does not hold `{pattern}`. It has {', '.join(own) or 'none'}."
        )
    connection.execute(delete(holding).filter_by(holder=holder, pipeline=pattern))
    # A run under way could not be published now, but would keep others out while it is renewed.
    c = tables.upload.c
    sending = (c.by == runs.PERSON + holder) & c.run_id.is_not(None) & c.result.is_(None)
    for row in connection.execute(select(tables.upload).where(sending)).all():
        name = pipeline_of(row.writer) or ""
        if taken.covers(name) and not any(each.covers(name) for each in own.values()):
            uploads.discard(connection, c.id == row.id)
            runs.abandon(connection, tables.run.c.id == row.run_id)
    return [name for name, each in own.items() if each.covers(pattern)]


def follow_rename(connection: Connection, old: str, new: str) -> None:
    """Let those who hold a pipeline hold its new name. They keep the old one, for a rollback."""
    for each in _covering(connection, old):
        if each.pipeline != ANY:
            basis = "first" if ANY in new else each.basis
            row = Holding(each.holder, new, basis)
            insert_rows(connection, holding, [row], "replace" if basis == "given" else "keep")


def basis_for(
    connection: Connection, holder: str, name: str, *, is_admin: bool, last_run: int | None = None
) -> Basis | None:
    """Return why the holder may write as this pipeline, or None if the name is free.

    Raises `ForbiddenError` if they may not. Runs numbered after `last_run` do not count as its use.
    """
    covering = _covering(connection, name)
    own = {each.basis for each in covering if each.holder == holder}
    # Whoever may use every name does not keep the new ones from others.
    named = sorted({each.holder for each in covering if each.pipeline != ANY})
    if "given" not in own and not named and not _is_in_use(connection, name, last_run):
        return None
    if is_admin or own:
        return "given" if is_admin else min(own, key=get_args(Basis).index)
    reason = f"is held by {', '.join(named)}" if named else "is in use without a token of its own"
    raise ForbiddenError(
        f"{holder} may not write as the pipeline {name}, which {reason}. Use another name, or "
        f"have an admin type: {command_to_give(holder, name)}"
    )


def claim(
    connection: Connection, holder: str, name: str, *, is_admin: bool, last_run: int | None = None
) -> Basis:
    """Return why the holder may write as this pipeline, and make a free name theirs."""
    if basis := basis_for(connection, holder, name, is_admin=is_admin, last_run=last_run):
        return basis
    if name == ANY:
        raise ConfigError(f"A pipeline cannot be named {ANY}, which stands for all of them.")
    insert_rows(connection, holding, [(holder, name, "first")], "keep")
    return basis_for(connection, holder, name, is_admin=is_admin) or "first"


def command_to_give(holder: str, name: str) -> str:
    """Return the command that gives a pipeline to a token or a person."""
    return shlex.join(["ingest", "token", "give", holder, "--pipeline", name])


def _covering(connection: Connection, name: str) -> list[Holding]:
    found = (Holding(*row) for row in fetch_rows(connection, _NAMED_OR_PATTERN, name, f"%{ANY}%"))
    return [each for each in found if each.covers(name)]


def _is_in_use(connection: Connection, name: str, last_run: int | None) -> bool:
    ran = select(tables.run.c.number).where(_runs_of(name))
    uses = (
        ran if last_run is None else ran.where(tables.run.c.number <= last_run),
        select(tables.feed_reader.c.name).filter_by(name=name),
        select(tables.known_warning.c.pipeline).filter_by(pipeline=name),
    )
    return any(connection.execute(query.limit(1)).first() for query in uses)


def _runs_of(name: str) -> ColumnElement[bool]:
    own = of_pipeline(name)
    return own | (tables.run.c.writer == MONITOR) if name == MONITOR_PIPELINE else own


def _known_holder(connection: Connection, typed: str) -> str:
    """Return the holder that an admin means. A person need not have signed in yet."""
    tokens = {*connection.scalars(select(tables.token.c.name))}
    if typed in tokens:
        return typed
    people = select(tables.sign_in.c.name).union(select(holding.c.holder))
    known = {*connection.scalars(people)} - tokens
    if (name := usual_spelling(connection, typed)) in known or "@" in name[1:]:
        return name
    raise NotFoundError(
        f"No token or person is named {typed}.{did_you_mean(typed, tokens | known)}"
    )
