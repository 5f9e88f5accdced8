"""Assets: a table and the dbt node that builds it, as one thing."""

from ingest.catalog.index.derived import Derivation


def update_assets(derivation: Derivation) -> None:
    """Bring the assets into line with the entities that have changed."""
