"""Holds a run's jobs on disk, and gives each back once, in the order in which they ended."""

import re
import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing

import msgspec

from ingest import Context
from ingest.io import DAY, scratch_database
from ingest.sources.bigquery.audit.entries import Job

# A script runs for a day at most, and logs may overlap.
_SCRIPTS_REMEMBERED = 7 * DAY
_SCHEMA = """
CREATE TABLE job (
    project TEXT, id TEXT, old INT, is_script INT, end INT, user TEXT, script TEXT, at INT, size INT
);
"""
_INDEXES = """
CREATE INDEX by_script ON job (script, project) WHERE script IS NOT NULL;
CREATE INDEX by_time ON job (user, end) WHERE script IS NOT NULL AND old
"""
# A script's statements are jobs too, and say more than its text.
_IN_ORDER = """
SELECT at, size FROM (SELECT *, MIN(old) FROM job GROUP BY id, project) AS j
WHERE NOT is_script
    OR NOT EXISTS (SELECT 1 FROM job c WHERE c.script = j.id AND c.project = j.project)
ORDER BY end, length(id) * (script IS NOT NULL), iif(script IS NULL, '', id), at
"""
_STATEMENTS_MEANWHILE = """
SELECT at, size FROM job WHERE script IS NOT NULL AND old AND user = ? AND end BETWEEN ? AND ?
"""
_UNFINISHED_SCRIPTS = """
SELECT project || ':' || script, MAX(end) FROM job WHERE script IS NOT NULL AND NOT old
    AND (project, script) NOT IN (SELECT project, id FROM job WHERE is_script)
GROUP BY project, script
"""
_STATEMENT_OF_SCRIPT = re.compile(r"(script_job_\w+)_\d+")
_decode = msgspec.msgpack.Decoder(Job).decode


class Journal:
    """Holds a log's jobs on disk, and gives them back once each and in order."""

    def __init__(self, jobs: Iterable[Job], ctx: Context) -> None:
        self._jobs, self._ctx = jobs, ctx
        self.inputs: set[str] = set()
        """Every table that a job read."""
        self.tables: set[str] = set()
        """Those, and the ones written. Both are whole before the first job comes out."""

    def __iter__(self) -> Iterator[Job]:
        with (
            closing(scratch_database(_SCHEMA)) as db,
            tempfile.TemporaryFile(buffering=2**15) as file,
        ):
            rows = self._rows(file.write)
            db.executemany("INSERT INTO job VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
            for index in _INDEXES.split(";"):
                db.execute(index)

            def jobs(query: str, *parameters: object) -> Iterator[Job]:
                for at, size in db.execute(query, parameters):
                    file.seek(at)
                    yield _decode(file.read(size))

            counted = self._counted_scripts(db)
            for job in jobs(_IN_ORDER):
                if counted and f"{job.project}:{job.id}" in counted:
                    continue
                # The old format does not name a statement's script.
                if job.old_format and job.start:
                    others = jobs(_STATEMENTS_MEANWHILE, job.user, job.start, job.time)
                    if any(other.id != job.id and other.sql in job.sql for other in others):
                        continue
                yield job

    def _counted_scripts(self, db: sqlite3.Connection) -> set[str]:
        """Return the scripts whose statements an earlier run counted, and save this run's."""
        # Only the catalog adds one run's usage to another's.
        if self._ctx.run.target != "catalog":
            return set()
        earlier = self._ctx.state.get("scripts", {})
        (newest,) = db.execute("SELECT coalesce(MAX(end), 0) FROM job").fetchone()
        scripts = earlier | dict(db.execute(_UNFINISHED_SCRIPTS).fetchall())
        self._ctx.state["scripts"] = {
            script: end for script, end in scripts.items() if end > newest - _SCRIPTS_REMEMBERED
        }
        return {*earlier}

    def _rows(self, write: Callable[[bytes], int]) -> Iterator[tuple[object, ...]]:
        at, tomorrow, encode = 0, time.time() * 1000 + DAY, msgspec.msgpack.Encoder().encode
        for job in self._jobs:
            if not job.script and (child := _STATEMENT_OF_SCRIPT.fullmatch(job.id)):
                job.script = child[1]
            data = encode(job)
            # One such job would expire all that the pipeline has ever seen.
            if not 0 < job.time < tomorrow:
                self._ctx.fail("An entry is malformed", f"{job.place}: its time is out of range")
                continue
            if job.kind != "load":
                self.inputs.update(job.inputs)
                self.tables.update(job.inputs)
            if job.destination and "._" not in job.destination:
                self.tables.add(job.destination)
            is_script = job.statement_type in ("SCRIPT", "CALL")
            user = job.user if job.script else None
            yield (
                job.project,
                job.id,
                job.old_format,
                is_script,
                job.time,
                user,
                job.script,
                at,
                len(data),
            )
            at += write(data)
