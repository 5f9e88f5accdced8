"""Judges the catalog's time series and metadata, and keeps an incident for each finding."""
