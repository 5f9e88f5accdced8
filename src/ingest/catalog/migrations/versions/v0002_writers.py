"""Add runs' origins, renames, warnings, checkpoints, derived state, the feed and holders."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
_INLINE_SHORT_VALUES = """
    UPDATE point SET digest = body.json FROM body
    WHERE body.digest = point.digest AND NOT point.tally
    AND length(body.json) <= 300 AND replace(body.json, '[', '') = body.json
"""


def upgrade() -> None:
    op.add_column("run", sa.Column("provenance", _TEXT))
    op.add_column("run", sa.Column("former_writer", _TEXT))
    op.add_column("run", sa.Column("scope", _TEXT))
    op.add_column("run", sa.Column("position", sa.Integer))
    op.add_column("run", sa.Column("project_run", _TEXT))
    op.execute("UPDATE run SET position = seq")
    op.add_column("listing", sa.Column("scope", _TEXT))
    op.add_column("listing", sa.Column("expired", sa.BigInteger))
    op.add_column("listing", sa.Column("system_id", _TEXT))
    op.add_column("listing", sa.Column("column_ids", _TEXT))
    op.add_column("entity", sa.Column("kind", _TEXT))
    _create_feed()
    _create_holdings()
    op.execute(_INLINE_SHORT_VALUES)
    op.create_index("run_by_kind", "run", ["writer", "kind", "number"])
    for name, table, columns, having in (
        ("run_by_former_writer", "run", ["former_writer", "seq"], "former_writer"),
        ("run_by_scope", "run", ["writer", "scope", "seq"], "scope"),
        ("run_with_state", "run", ["writer", "seq"], "state"),
        ("run_by_newest_event", "run", ["writer", "newest_event"], "newest_event"),
        ("run_by_position", "run", ["position"], "position"),
        ("run_by_project_run", "run", ["project_run"], "project_run"),
        ("message_waiting", "message", ["reader", "number"], "due_at"),
        ("listing_by_oldest", "listing", ["writer", "oldest"], "oldest"),
        ("listing_by_expired", "listing", ["writer", "expired"], "expired"),
    ):
        condition = sa.text(f"{having} IS NOT NULL")
        op.create_index(name, table, columns, sqlite_where=condition, postgresql_where=condition)
    op.create_table(
        "checkpoint",
        sa.Column("urn", _TEXT, primary_key=True),
        sa.Column("level", sa.Integer, primary_key=True),
        sa.Column("seq", sa.Integer, nullable=False),
        sa.Column("json", _TEXT, nullable=False),
    )
    op.create_index("checkpoint_by_seq", "checkpoint", ["urn", "seq", "level"])
    op.create_table(
        "move",
        sa.Column("seq", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("old", _TEXT, primary_key=True),
        sa.Column("old_column", _TEXT, primary_key=True),
        sa.Column("new", _TEXT, nullable=False),
        sa.Column("new_column", _TEXT, nullable=False),
        sa.Column("writer", _TEXT, nullable=False),
        sa.Column("time", sa.BigInteger, nullable=False),
        sa.Column("pending", sa.Boolean, nullable=False),
        sa.Column("until", sa.Integer),
        sa.Column("changed", sa.Integer, nullable=False),
    )
    for column in ("old", "new", "changed"):
        op.create_index(f"move_by_{column}", "move", [column])
    op.create_table(
        "derived",
        sa.Column("kind", _TEXT, primary_key=True),
        sa.Column("entity", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("json", _TEXT, nullable=False),
    )
    op.add_column("delivered", sa.Column("seq", sa.Integer))
    op.add_column("delivered", sa.Column("scope", _TEXT))
    op.create_table(
        "known_warning",
        sa.Column("pipeline", _TEXT, primary_key=True),
        sa.Column("digest", _TEXT, primary_key=True),
    )


def _create_holdings() -> None:
    """Let editors' tokens go on writing as any pipeline, and note the ones that each has used."""
    holding = op.create_table(
        "holding",
        sa.Column("holder", _TEXT, primary_key=True),
        sa.Column("pipeline", _TEXT, primary_key=True),
        sa.Column("basis", _TEXT, nullable=False),
    )
    sql = op.get_bind().exec_driver_sql
    tokens = sql("SELECT name, role, revoked_at FROM token WHERE role != 'reader'").all()
    names, held = {f"@{name}": name for name, _, _ in tokens}, {}
    reports = "SELECT writer, report FROM run WHERE kind IN ('run', 'push') AND report IS NOT NULL"
    for writer, report in sql(reports) if names else ():
        for by in names.keys() & str(json.loads(report).get("by")).split(", "):
            held[names[by], writer] = "first"
    for name, role, revoked_at in tokens:
        if role == "editor" and revoked_at is None:
            held[name, "*"] = "upgrade"
    rows = [{"holder": h, "pipeline": p, "basis": basis} for (h, p), basis in held.items()]
    op.bulk_insert(holding, rows)


def _create_feed() -> None:
    op.create_table(
        "feed_note",
        sa.Column("seq", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("urn", _TEXT, primary_key=True),
        sa.Column("json", _TEXT, nullable=False),
    )
    op.create_table(
        "feed_gap",
        sa.Column("position", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("changes", sa.Integer, nullable=False),
        sa.Column("runs", sa.Integer, nullable=False),
    )
    op.create_table(
        "feed_reader",
        sa.Column("name", _TEXT, primary_key=True),
        sa.Column("cursor", _TEXT, nullable=False),
    )
    op.create_table(
        "message",
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("reader", _TEXT, nullable=False),
        sa.Column("problem", _TEXT, nullable=False),
        sa.Column("recipient", _TEXT, nullable=False),
        sa.Column("json", _TEXT, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("due_at", sa.BigInteger),
        sa.Column("sent_at", sa.BigInteger),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("error", _TEXT),
    )
    op.create_index("message_by_problem", "message", ["problem"])
