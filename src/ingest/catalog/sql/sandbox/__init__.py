"""Runs DuckDB in a process of its own, which has limits and reaches nothing outside."""
