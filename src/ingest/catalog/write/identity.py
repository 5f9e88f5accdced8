"""Which writer a recipe without a `pipeline_name` is."""

import os
import shlex
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import TypeVar

import msgspec
from sqlalchemy import ColumnElement, Connection, select

from ingest.api.errors import ConfigError, PipelineBusyError
from ingest.api.provenance import Provenance
from ingest.api.run import Run
from ingest.catalog.store.run_record import decode_provenance
from ingest.catalog.store.tables import live_runs, run

KnownWriters = Mapping[str, Provenance | None]
"""Each with the provenance of its last run. Format 0001 recorded none."""

RUN_ID_TAKEN = "The recipe's run_id was taken, so this run's is numbered"

_T = TypeVar("_T")
# Long enough for a run that has just taken its lock to record its start.
_SECONDS_TO_RECORD = 0.5
_COUNTS = run.c.seq.is_not(None) | (run.c.status == "running")


def known_writers(connection: Connection, prefix: str) -> dict[str, Provenance | None]:
    """Return the writers whose names start so, and that have published a run or are running."""
    running = select(run.c.writer).where(run.c.status == "running")
    names = connection.scalars(select(live_runs.c.writer).union(running))
    return {
        name: last_provenance(connection, name, _COUNTS)
        for name in sorted(names)
        if name.startswith(prefix)
    }


def _with_moves(now: Provenance, scopes: Mapping[str, Provenance]) -> Provenance:
    """Note which of the writer's scopes read a file that is no longer where it was."""
    moved = [
        scope
        for scope, then in scopes.items()
        if then.file and then.machine == now.machine and _is_gone(then.file, now.file)
    ]
    return msgspec.structs.replace(now, moved_from=tuple(sorted({*moved} - {now.scope})[:1000]))


def last_provenance(
    connection: Connection, writer: str, *conditions: ColumnElement[bool]
) -> Provenance | None:
    """Return the provenance of the writer's last run that meets the conditions."""
    query = select(run.c.provenance).filter_by(writer=writer, kind="run")
    query = query.where(run.c.provenance.is_not(None))
    text = connection.scalar(query.where(*conditions).order_by(run.c.number.desc()).limit(1))
    return decode_provenance(text) if text else None


def take_pipeline(
    run: Run, known: Callable[[str], KnownWriters], take: Callable[[str, bool], _T]
) -> tuple[str, _T]:
    """Choose the run's writer, and return it with the result of `take`, which locks it.

    `take` is also told whether no recipe had that name. Two new recipes may choose one name at
    once, and the one that finds it taken chooses again.
    """
    if run.is_named:
        return run.writer, take(run.writer, False)

    def choose() -> tuple[str, bool]:
        writers = known(run.writer[: run.writer.index(":") + 1])
        writer = choose_writer(run.writer, run.provenance, writers)
        return writer, writers.get(writer) is None

    choice = choose()
    while True:
        try:
            return choice[0], take(*choice)
        except PipelineBusyError:
            time.sleep(_SECONDS_TO_RECORD)
            refused, choice = choice, choose()
            if choice == refused:
                raise


def for_catalog(run: Run, writer: str, scopes: Mapping[str, Provenance]) -> Run:
    """Return the run as the catalog takes it. `scopes` are those that the writer holds."""
    _refuse_without_project(run, scopes)
    stateful = run.stateful.on_by_default() if run.lists else run.stateful
    provenance = _with_moves(run.provenance, scopes)
    return replace(run, target="catalog", writer=writer, stateful=stateful, provenance=provenance)


def _refuse_without_project(run: Run, scopes: Mapping[str, Provenance]) -> None:
    """Refuse a recipe that is run alone, and would withdraw what its project's settings gave."""
    now = run.provenance
    if now.project or run.allow_removals:
        return
    for then in [scopes[now.scope]] if now.scope in scopes else scopes.values():
        is_same = then.machine == now.machine and os.path.isfile(then.project)  # noqa: PTH113
        if then.project and is_same and os.path.realpath(then.path) == os.path.realpath(now.path):
            words = shlex.join(["-c", then.project, "--only", Path(now.path).name])
            raise ConfigError(
                "This recipe last ran with a project's shared settings, and alone it would "
                f"withdraw what they gave. Use {words}, or --allow-removals if it has left the "
                "project."
            )


def confirm_free(connection: Connection, writer: str, recipe: Provenance) -> None:
    """Raise if another recipe has run under this name since it was chosen. Call under its lock."""
    if last_provenance(connection, writer, _COUNTS) not in (None, recipe):
        raise PipelineBusyError(f"Another recipe has just taken the name {writer}.")


def choose_writer(wanted: str, recipe: Provenance, known: KnownWriters) -> str:
    """Return the writer that this recipe was before, or else `wanted`, numbered if taken."""
    earlier = {name: then for name, then in known.items() if then and then.place == recipe.place}
    for is_same in (_is_in_place, _has_moved, _has_moved_with_its_file):
        for name, then in earlier.items():
            if is_same(then, recipe):
                return name
    if known.get(wanted) is None:
        return wanted
    return next(name for number in count(2) if (name := f"{wanted}~{number}") not in known)


def _is_in_place(then: Provenance, now: Provenance) -> bool:
    return (then.path, then.system) == (now.path, now.system)


def _has_moved(then: Provenance, now: Provenance) -> bool:
    """Return whether this is the same recipe in another place.

    Any two of these show it: the same file name, the same content, the old file is gone.
    """
    signs = (
        Path(then.path).stem == Path(now.path).stem,
        (then.source, then.transformers) == (now.source, now.transformers),
        bool(then.path) and _is_gone(then.path, now.path),
    )
    return then.system == now.system and sum(signs) >= 2


def _has_moved_with_its_file(then: Provenance, now: Provenance) -> bool:
    """Return whether the database's file has moved, alone or with the recipe."""
    paths = then.path, then.system, now.path, now.system
    if then.machine != now.machine or not all(Path(path).is_absolute() for path in paths):
        return False
    if then.path == now.path:
        return Path(then.system).name == Path(now.system).name and _is_gone(then.system, now.system)
    return (
        Path(then.path).name == Path(now.path).name
        and os.path.relpath(then.system, then.path) == os.path.relpath(now.system, now.path)
        and _is_gone(then.path, now.path)
        and _is_gone(then.system, now.system)
    )


def _is_gone(old: str, new: str) -> bool:
    """Return whether there is no file at `old` any more, other than the one at `new`."""
    try:
        Path(old).stat()
        return Path(old).samefile(new)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError) and bool(new)
