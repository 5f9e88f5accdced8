"""Run in the emulator's environment: its command, with one more route that forgets a project.

Each project is a database that stays attached, and the emulator searches them all for any table.
"""

import sys

import duckdb
from local_bigquery import app
from local_bigquery.cli import main
from local_bigquery.engine import database


@app.delete("/projects/{project}")
def forget(project: str):
    database.execute(f"DETACH DATABASE IF EXISTS {database.quote(project)}")


def connect_with_one_thread(config=(), connect=duckdb.connect):
    """Its queries are tiny, so more threads only add work."""
    return connect(config={**dict(config), "threads": 1})


duckdb.connect = connect_with_one_thread
# Otherwise DuckDB searches for this missing package at each parameter of a query.
sys.modules["pandas"] = None
main()
