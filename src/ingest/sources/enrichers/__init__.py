"""The `csv-enricher` and `yaml-enricher` sources, which read what people say of entities.

Each turns its files into declarations, and `annotations.py` turns those into work units.
"""
