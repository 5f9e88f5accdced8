"""Tables in hidden datasets: query results, a script's or session's temporaries, and staging."""

from ingest.lineage.tables import Path
from ingest.sources.bigquery.audit.job import Job, split_table


class Temporaries:
    def __init__(self, prefix: str) -> None:
        self._mark = f".{prefix}"

    def is_hidden(self, name: str) -> bool:
        return self._mark in name and name.rsplit(".", 2)[1].startswith(self._mark[1:])

    def of(self, job: Job) -> list[str]:
        """Those that belong to its connection. The SQL names them without their dataset."""
        names = (*job.inputs, job.destination or "") if job.kind == "query" else ()
        hidden = [name for name in names if "._" in name and ".anon" not in name]
        return hidden and [name for name in hidden if self._is_private(name, job)]

    def path(self, name: str, job: Job) -> Path:
        """As the job's SQL would name it."""
        path = split_table(name)
        return (
            ("_session", path[2]) if job.kind == "query" and self._is_private(name, job) else path
        )

    def _is_private(self, name: str, job: Job) -> bool:
        _, dataset, table = split_table(name)
        return dataset.startswith("_") and not table.startswith("anon") and dataset not in job.sql


def connection_of(job: Job, temporaries: list[str]) -> str | None:
    """Only the job history names a session, but each has a hidden dataset of its own."""
    place = temporaries[0].rpartition(".")[0] if temporaries else ""
    if job.session or (place and not (job.script and "._script" in place)):
        return job.session or place
    script = job.script or (job.id if job.statement_type == "SCRIPT" else None)
    return script and f"{job.project}:{script}"
