"""Finds keys and passwords in SQL of any dialect, without parsing it."""
