"""Keeps a restore from giving a suggestion a second outcome."""

from collections.abc import Iterable

import msgspec
from sqlalchemy import Connection, select

from ingest.api.errors import ConflictError
from ingest.catalog.store.run_record import RunRecord
from ingest.catalog.store.runs import PERSON
from ingest.catalog.store.tables import run
from ingest.model.discussion import RUN_KIND

_KINDS = ("edit", RUN_KIND)


def refuse_second_decision(connection: Connection, restored: Iterable[RunRecord]) -> None:
    """Raise if one of these runs decided a suggestion that a live run has decided since."""
    for record in restored:
        if record.kind not in _KINDS or not (id := record.report.get("suggestion")):
            continue
        naming_it = select(run.c.id, run.c.writer, run.c.report).where(
            run.c.live, run.c.kind.in_(_KINDS), run.c.report.contains(id, autoescape=True)
        )
        for other in connection.execute(naming_it).all():
            if msgspec.json.decode(other.report).get("suggestion") == id:
                raise ConflictError(
                    f"{other.writer.removeprefix(PERSON)} has decided that suggestion anew, in run "
                    f"{other.id}. Roll that back first. Nothing was changed."
                )
