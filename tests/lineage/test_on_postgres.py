"""The answers of the PostgreSQL cases, held to what a real server does with the values.

Each input column is nudged in turn. An edge is real if the nudge arrives in its column; and
wherever a nudge arrives without changing which rows match, there must be an edge.
"""

from decimal import Decimal

import pytest

from tests.lineage.more_cases import POSTGRES, SCHEMAS
from tests.support.sql import column_edges

ROWS = {
    "a": [(1, 1, 20), (2, 12, 21)],
    "b": [(1, 12, 40), (2, 31, 41)],
    "t": [(1, 50, 60), (7, 51, 61)],
    "u": [(70, 80), (71, 81)],
}
TARGETS = ("t", "u", "n", "N")
# Compared for equality in some cases, so that a nudge also changes which rows match.
KEYS = {"a.id", "b.id", "t.c1"}


@pytest.fixture(scope="module")
def cursor(postgres_server):
    with postgres_server.new_database().connect() as connection:
        yield connection.connection.cursor()


def outcome(cursor, sql, nudged=None):
    """The values of each column that the statements may write."""
    script = ["discard temp; drop schema public cascade; create schema public"]
    for table, rows in ROWS.items():
        names = SCHEMAS[table]
        script.append(f"create table {table} ({', '.join(f'{name} numeric' for name in names)})")
        nudges = [Decimal("0.6") if f"{table}.{name}" == nudged else 0 for name in names]
        for row in rows:
            values = (str(value + nudge) for value, nudge in zip(row, nudges, strict=True))
            script.append(f"insert into {table} values ({', '.join(values)})")
    script += ["create unique index on t (c1)"] if "on conflict" in sql else []
    cursor.execute("; ".join([*script, sql]))
    columns = {}
    for table in TARGETS:
        if cursor.execute(f"""select to_regclass('public."{table}"')""").fetchone()[0]:
            rows = cursor.execute(f'select * from public."{table}"').fetchall()
            for place, column in enumerate(cursor.description):
                columns[f"{table}.{column.name}"] = sorted(str(row[place]) for row in rows)
    return columns


@pytest.mark.parametrize(("sql", "answer"), POSTGRES)
def test_values_flow_along_the_edges_and_nowhere_else(cursor, sql, answer):
    claimed = {edge for edge in column_edges(answer) if "." in edge[0]}
    before, arrived, flowed = outcome(cursor, sql), set(), set()
    for origin in (f"{table}.{name}" for table in ROWS for name in SCHEMAS[table]):
        after = outcome(cursor, sql, origin)
        changed = {(c, origin) for c in before if after[c] != before[c] and c[0] != origin[0]}
        arrived |= changed
        if origin not in KEYS and all(len(after[c]) == len(before[c]) for c in before):
            flowed |= changed
    assert claimed - arrived == set()
    assert flowed <= claimed
