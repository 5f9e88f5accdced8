"""Reads LookML: files, then models, then lineage, then work units."""
