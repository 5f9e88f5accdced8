"""Judges the catalog's time series and metadata, and keeps an incident for each finding."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
