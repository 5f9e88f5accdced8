"""The tags, terms and descriptions that columns inherit along lineage."""

from ingest.catalog.index.derived import Derivation


def update_inheritance(derivation: Derivation) -> None:
    """Bring what is inherited into line with the entities that have changed."""
