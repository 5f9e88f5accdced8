"""Opens the catalog that a path or a URL names, for the commands and the Python client alike."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from ingest.catalog import Catalog, LocalCatalog, catalog_location, server_named

if TYPE_CHECKING:
    from ingest.datahub.client import Client


def open_service(
    named: str | None,
    around_commit: Callable[[], AbstractContextManager[None]] = nullcontext,
    *,
    token: str | None = None,
    create: bool = False,
) -> Catalog:
    """Open the named catalog, or else the default one, directly or through its server."""
    if client := connect_if(named, ours=True, token=token):
        from ingest.remote import RemoteCatalog

        return RemoteCatalog(client, around_commit)
    return LocalCatalog.open(catalog_location(named), around_commit, create=create)


def connect_if(named: str | None, *, ours: bool, token: str | None = None) -> "Client | None":
    """Connect to the named server, if there is one and it is `ingest serve`, or else DataHub."""
    if not (url := server_named(named)):
        return None
    from ingest.datahub.client import connect

    if (client := connect(url, token)).is_ours == ours:
        return client
    client.close()
    return None
