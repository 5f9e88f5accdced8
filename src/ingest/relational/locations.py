"""Names the files that a table is loaded from, or that hold an external table."""

from ingest.api.context import Context
from ingest.lineage.lakes import lake_finder
from ingest.lineage.storage import holder_urns, storage_name
from ingest.model.urn import dataset_urn


def storage_urn(location: str, env: str = "PROD", ctx: Context | None = None) -> str | None:
    """Return the URN that tracing gives the files at a URL, or None if it gives them none.

    With `ctx`, that is `lake_urn` if there is one. Otherwise it names their folder, up to a date,
    a partition or a wildcard.
    """
    if ctx and (listed := lake_urn(location, env, ctx)):
        return listed
    found = storage_name(location)
    return dataset_urn(*found, env=env) if found else None


def lake_urn(location: str, env: str, ctx: Context) -> str | None:
    """Return the URN of the nearest dataset in the catalog that holds the files at a URL."""
    found = map(lake_finder(ctx), holder_urns(location, env))
    return next((known.urn for known in found if known), None)
