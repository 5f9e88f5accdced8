"""Reads a dbt project's artifacts as datasets, lineage and assertions."""
