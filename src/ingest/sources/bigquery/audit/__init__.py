"""Reads lineage, usage and operations from the record of BigQuery's jobs."""
