"""Working storage for a run, so that memory stays flat however large the input."""

import sqlite3


def scratch_database(schema: str) -> sqlite3.Connection:
    """Open a private SQLite database that spills to disk and vanishes when it is closed."""
    db = sqlite3.connect("", isolation_level=None)
    db.executescript(
        f"PRAGMA page_size=16384; PRAGMA journal_mode=OFF; PRAGMA cache_size=-4000; {schema}"
    )
    db.execute("BEGIN")
    return db
