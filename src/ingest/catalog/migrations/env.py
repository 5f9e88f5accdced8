"""Runs the migrations on the connection that `upgrade` was given."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table="ingest_format")
context.run_migrations()
