"""Run records: starting and ending them, and which of them are live."""

import re
import secrets
import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import fields
from itertools import count
from typing import Any, Literal, NamedTuple

import msgspec
from sqlalchemy import ColumnElement, Connection, Row, case, delete, func, select, update

from ingest.api.errors import ConfigError, IngestError, NotFoundError, did_you_mean
from ingest.api.provenance import Provenance
from ingest.catalog.store.bulk import chunks, highest, insert_rows, update_rows
from ingest.catalog.store.database import Database
from ingest.catalog.store.live import SWITCH_KINDS, Timeline, save_live_runs
from ingest.catalog.store.run_record import (
    RunRecord as RunRecord,
    iso_time as iso_time,
    project_record,
)
from ingest.catalog.store.tables import baseline, run, switch, upload, upload_part
from ingest.io.locks import busy
from ingest.model import Json, discussion

PERSON = "@"
"""A person's name has this before it, to make the writer of their edits and deletes."""
RunGroup = Literal["pipelines", "edits", "rollbacks", "comments"]

_IS_SWITCH = run.c.kind.in_(SWITCH_KINDS)
_NAME = re.compile(r"[^@\s\x00-\x1f\x7f\ud800-\udfff][^\x00-\x1f\x7f\ud800-\udfff]{0,199}")


def check_name(name: str, what: str) -> None:
    """Raise unless this can be a pipeline's name or a run id. `what` starts the message."""
    if not _NAME.fullmatch(name):
        raise ConfigError(
            f"{what} is 1 to 200 characters on one line, and starts with no space or {PERSON}."
        )


def now() -> int:
    """Return the time, in milliseconds since 1970."""
    return time.time_ns() // 1_000_000


def _is_uploading(connection: Connection, writer: str) -> bool:
    leased = select(upload.c.id).where(_open_uploads(writer), upload.c.expires_at > now())
    return connection.scalar(leased) is not None


def _open_uploads(writer: str) -> ColumnElement[bool]:
    return (upload.c.writer == writer) & upload.c.run_id.is_not(None) & upload.c.result.is_(None)


def _is_under_way(database: Database, connection: Connection, writer: str) -> bool:
    return _is_uploading(connection, writer) or database.lock(writer).is_held()


def _record(database: Database, connection: Connection, row: Row[Any]) -> RunRecord:
    status = row.status
    if status == "running" and not _is_under_way(database, connection, row.writer):
        status = "abandoned"
    elif row.seq is not None and not row.live and row.kind not in SWITCH_KINDS:
        status = "rolled_back"
    report = msgspec.json.decode(row.report or "{}")
    stored = {field.name: getattr(row, field.name) for field in fields(RunRecord)}
    return RunRecord(**stored | {"status": status, "report": report})


def list_runs(
    database: Database,
    *,
    writer: str | None = None,
    limit: int = 0,
    offset: int = 0,
    switches: bool = False,
    statuses: Collection[str] = (),
    start: int | None = None,
    end: int | None = None,
    project_run: str | None = None,
    only: RunGroup | None = None,
) -> list[RunRecord]:
    """Return the runs, newest first. `switches` adds rollbacks and restores.

    Comments, of which there are many, are listed only when `only` asks for them.
    `statuses` are as the records show them. A run's start is from `start` on and before `end`.
    """
    with database.reading() as connection:
        query = select(run).where(
            *_listed(connection, writer),
            _of_group(only, switches),
            *_filtered(database, connection, statuses, start, end, project_run),
        )
        query = query.order_by(run.c.number.desc()).limit(limit or None).offset(offset)
        return [_record(database, connection, row) for row in connection.execute(query).all()]


def each_run(database: Database, connection: Connection) -> Iterator[RunRecord]:
    """Yield all runs but rollbacks and restores, without holding their reports together."""
    query = select(run.c.number).where(*_listed(connection, None), ~_IS_SWITCH)
    for numbers in chunks(sorted(connection.scalars(query), reverse=True)):
        some = select(run).where(run.c.number.in_(numbers)).order_by(run.c.number.desc())
        yield from (_record(database, connection, row) for row in connection.execute(some).all())


def count_listed(
    database: Database,
    *,
    writer: str | None = None,
    switches: bool = False,
    statuses: Collection[str] = (),
    start: int | None = None,
    end: int | None = None,
    project_run: str | None = None,
    only: RunGroup | None = None,
) -> int:
    """Return how many runs `list_runs` has in all."""
    with database.reading() as connection:
        query = select(func.count()).where(
            *_listed(connection, writer),
            _of_group(only, switches),
            *_filtered(database, connection, statuses, start, end, project_run),
        )
        return connection.scalar(query) or 0


def count_edits(connection: Connection, since: int) -> Counter[str]:
    """Count people's live edits from that time on, by what they changed."""
    edits = select(run.c.report).where(run.c.kind == "edit", run.c.live, run.c.ended_at >= since)
    reports = (msgspec.json.decode(text or "{}") for text in connection.scalars(edits))
    return Counter(kind for report in reports for kind in report.get("edited", ()))


def _listed(connection: Connection, writer: str | None) -> Iterator[ColumnElement[bool]]:
    yield ~run.c.continues
    yield run.c.seq.is_(None) | (run.c.seq > baseline_of(connection).seq)
    if writer is not None:
        yield run.c.writer == writer


def _of_group(only: RunGroup | None, switches: bool) -> ColumnElement[bool]:
    is_comment = run.c.kind == discussion.RUN_KIND
    by_person = (func.substr(run.c.writer, 1, 1) == PERSON) & (run.c.kind != "monitor")
    return {
        None: ~is_comment if switches else ~is_comment & ~_IS_SWITCH,
        "pipelines": ~by_person & ~_IS_SWITCH,
        "edits": by_person & ~is_comment & ~_IS_SWITCH,
        "rollbacks": _IS_SWITCH,
        "comments": is_comment,
    }[only]


def _filtered(
    database: Database,
    connection: Connection,
    statuses: Collection[str],
    start: int | None,
    end: int | None,
    project_run: str | None,
) -> Iterator[ColumnElement[bool]]:
    if statuses:
        is_running = run.c.status == "running"
        writers = connection.scalars(select(run.c.writer).where(is_running)).all()
        dead = [name for name in writers if not _is_under_way(database, connection, name)]
        is_undone = run.c.seq.is_not(None) & ~run.c.live & run.c.kind.not_in(SWITCH_KINDS)
        shown = (is_running & run.c.writer.in_(dead), "abandoned"), (is_undone, "rolled_back")
        yield case(*shown, else_=run.c.status).in_(statuses)
    if start is not None:
        yield run.c.started_at >= start
    if end is not None:
        yield run.c.started_at < end
    if project_run is not None:
        yield run.c.project_run == project_run


def find_run(database: Database, connection: Connection, run_id: str) -> RunRecord:
    """Return the run, or the project's run, with this id, or raise."""
    if row := connection.execute(select(run).filter_by(id=run_id, continues=False)).first():
        return _record(database, connection, row)
    parts = select(run).filter_by(project_run=run_id).order_by(run.c.number)
    if rows := connection.execute(parts).all():
        return project_record(run_id, [_record(database, connection, row) for row in rows])
    newest = select(run.c.id, run.c.project_run).order_by(run.c.number.desc()).limit(200)
    recent = {id for ids in connection.execute(newest) for id in ids if id}
    message = f"There is no run {run_id}.{did_you_mean(run_id, sorted(recent))}"
    raise NotFoundError(f"{message} `ingest list-runs` shows them.", in_portal=message)


def named(run_id: str) -> ColumnElement[bool]:
    """Return the condition for the rows of a run, or of all the parts of a project's run."""
    return (run.c.id == run_id) | (run.c.project_run == run_id)


def records_at(database: Database, connection: Connection, seqs: Iterable[int]) -> list[RunRecord]:
    """Return one record for each run id at these places, which are sorted."""
    first: dict[str, Row[Any]] = {}
    for chunk in chunks(seqs):
        for row in connection.execute(select(run).where(run.c.seq.in_(chunk)).order_by(run.c.seq)):
            first.setdefault(row.id, row)
    return [_record(database, connection, row) for row in first.values()]


def seqs_of(connection: Connection, run_id: str) -> list[int]:
    """Return a run's places in the replay. A push and a project's run have several."""
    return sorted(filter(None, connection.scalars(select(run.c.seq).where(named(run_id)))))


class Mark(NamedTuple):
    """Says how far the catalog had come: its last run, and its last published one."""

    number: int
    seq: int


def mark(connection: Connection) -> Mark:
    """Return how far the catalog has come."""
    return Mark(highest(connection, run.c.number), next_seq(connection) - 1)


def take_over(connection: Connection, writer: str) -> None:
    """Give up the writer's unfinished runs, so that none can publish. Needs the writer's lock."""
    refuse_while_uploading(connection, writer)
    for id in connection.scalars(select(upload.c.id).where(_open_uploads(writer))).all():
        connection.execute(delete(upload_part).filter_by(upload=id))
        connection.execute(delete(upload).filter_by(id=id))
    abandon(connection, run.c.writer == writer)


def abandon(connection: Connection, which: ColumnElement[bool]) -> None:
    """Mark as abandoned the unfinished runs that meet a condition."""
    running = select(run.c.number).where(which, run.c.status == "running").order_by(run.c.number)
    for number in connection.scalars(running).all():
        ending = {"status": "abandoned", "position": next_position(connection)}
        connection.execute(update(run).filter_by(number=number).values(ending))


def start_run(
    connection: Connection,
    wanted_id: str,
    writer: str,
    provenance: Provenance,
    *,
    at: int = 0,
    project_run: str | None = None,
) -> str:
    """Record a run under the wanted id, numbered if that is taken."""
    run_id = _free_id(connection, wanted_id)
    text = msgspec.json.encode(provenance).decode()
    given = {"provenance": text, "scope": provenance.scope, "project_run": project_run}
    given["status"] = "running"
    _insert(connection, id=run_id, writer=writer, kind="run", started_at=at or now(), **given)
    return run_id


def confirm_lock(connection: Connection, run_id: str, writer: str) -> None:
    """Raise unless the run still holds its pipeline.

    A lock can be lost unnoticed. But whoever takes it next calls `take_over`, and that shows here.
    """
    if not connection.scalar(select(run.c.number).filter_by(id=run_id, status="running")):
        raise _lost_lock(writer)


def confirm_no_rival(connection: Connection, writer: str, since: Mark) -> None:
    """Raise if the pipeline was taken since a run got its lock but could not record that."""
    started = select(run).where(run.c.status == "running", run.c.number > since.number)
    rivals = started.union_all(select(run).where(run.c.seq > since.seq))
    switched = select(switch.c.target).where(switch.c.seq > since.seq)
    undone = select(run.c.number).where(run.c.seq.in_(switched), run.c.writer == writer)
    if connection.scalar(undone.limit(1)) or any(
        (row.writer == writer and row.kind != "push") or row.former_writer == writer
        for row in connection.execute(rivals).all()
    ):
        raise _lost_lock(writer)


def _lost_lock(writer: str) -> IngestError:
    return IngestError(
        f"This run lost its lock on {writer}, and another run or command has taken that pipeline "
        "since. What it read may be out of date, so nothing was published."
    )


def end_run(connection: Connection, run_id: str, report: Json, **published: Any) -> None:
    """Store the report of an unfinished run. With `published`, call `confirm_lock` first."""
    unfinished = run.c.id == run_id, run.c.status.in_(["running", "abandoned"])
    if writer := connection.scalar(select(run.c.writer).where(*unfinished)):
        # An abandoned run has its position already. It can still report a failure, but not publish.
        position = func.coalesce(run.c.position, next_position(connection))
        ending = _ending(report) | published | {"position": position}
        connection.execute(update(run).where(*unfinished).values(ending))
        _count_if_live(connection, writer, published)


def record_failure(connection: Connection, report: Json) -> str:
    """Record a run that failed before it could start, and return its id.

    It needs no lock, and leaves alone a run of the same writer that is under way.
    """
    run_id = _free_id(connection, report["run_id"])
    row = {"id": run_id, "writer": report["pipeline"], "kind": "run", "started_at": now()}
    row["project_run"] = report.get("project_run")
    _insert(connection, **row, **_ending(report | {"run_id": run_id}))
    return run_id


def record_whole_run(
    connection: Connection,
    seq: int,
    writer: str,
    kind: str,
    report: Json,
    *,
    wanted_id: str | None = None,
    **published: Any,
) -> str:
    """Record a run that begins and ends within this transaction, and return its id."""
    run_id = _free_id(connection, wanted_id or f"{kind}-{secrets.token_hex(4)}")
    published |= _ending({"status": "succeeded"} | report) | {"seq": seq}
    _insert(connection, id=run_id, writer=writer, kind=kind, started_at=now(), **published)
    _count_if_live(connection, writer, published)
    return run_id


def continue_run(
    connection: Connection, first: Row[Any], seq: int, report: Json, by: str | None
) -> None:
    """Record a further request of a push. `report` is that of the whole run."""
    update_rows(connection, run, "report", [(_text(report), first.number)])
    published = _ending({"status": "succeeded", "by": by}) | {"seq": seq, "live": True}
    same = {"id": first.id, "writer": first.writer, "kind": first.kind}
    _insert(connection, continues=True, started_at=now(), **same, **published)
    _count_if_live(connection, first.writer, published)


def refuse_while_uploading(connection: Connection, writer: str) -> None:
    """Raise if a client is sending a run of this writer to a server."""
    if _is_uploading(connection, writer):
        raise busy(writer)


def _free_id(connection: Connection, wanted: str) -> str:
    if connection.scalar(select(run.c.number).where(named(wanted)).limit(1)) is None:
        return wanted
    alike = select(run.c.id).where(run.c.id > wanted, run.c.id < f"{wanted}.", ~run.c.continues)
    taken = set(connection.scalars(alike))
    return next(id for number in count(2) if (id := f"{wanted}-{number}") not in taken)


def _insert(connection: Connection, **given: Any) -> None:
    row = dict.fromkeys(("live", "sweeps", "sealed", "continues"), False) | given
    row["number"] = highest(connection, run.c.number) + 1
    if row["status"] != "running":
        row["position"] = next_position(connection)
    insert_rows(connection, run, [[*map(row.get, run.c.keys())]])


def _ending(report: Json) -> Json:
    return {"status": report["status"], "ended_at": now(), "report": _text(report)}


def _text(report: Json) -> str:
    return msgspec.json.encode(report).decode()


def _count_if_live(connection: Connection, writer: str, row: Json) -> None:
    if row.get("live"):
        log = row.get("newest_event"), row.get("lifetime")
        after = Timeline(connection)[writer].followed_by(row["seq"], row.get("sweeps", False), *log)
        save_live_runs(connection, writer, after)


def next_seq(connection: Connection) -> int:
    """Return the next free place in the replay."""
    return highest(connection, run.c.seq) + 1


def next_position(connection: Connection) -> int:
    """Return the next free place in the change feed."""
    return highest(connection, run.c.position) + 1


class Baseline(NamedTuple):
    """Says where history starts after a prune."""

    seq: int = 0
    time: int = 0


def baseline_of(connection: Connection) -> Baseline:
    """Return where history starts."""
    return Baseline(*connection.execute(select(baseline)).first() or ())


def refuse_pruned(connection: Connection, milliseconds: int) -> None:
    """Raise if the history at that time has been pruned."""
    if (start := baseline_of(connection)).seq and milliseconds < start.time:
        raise IngestError(f"The history before {iso_time(start.time)} has been pruned.")


def seq_at(connection: Connection, milliseconds: int) -> int:
    """Return the place of the last run that was published by then."""
    refuse_pruned(connection, milliseconds)
    return connection.scalar(select(func.max(run.c.seq)).where(run.c.ended_at <= milliseconds)) or 0
