"""`ingest run` and `ingest check` for a project."""
