"""Platforms, from the model. A package's stub can name only modules inside it."""

from ingest.model.naming import Platform, Traits, register_platform

__all__ = ["Platform", "Traits", "register_platform"]
