"""Record which recipe and system each run and each listing came from, and renames of writers."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("run", sa.Column("provenance", _TEXT))
    op.add_column("run", sa.Column("former_writer", _TEXT))
    op.create_index("run_by_former_writer", "run", ["former_writer"])
    op.add_column("listing", sa.Column("scope", _TEXT))
    op.add_column("delivered", sa.Column("seq", sa.Integer))
