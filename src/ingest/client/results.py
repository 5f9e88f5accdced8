"""The types of the client's results."""

from ingest.catalog.read.describe import (
    Asset as Asset,
    AssetColumn as AssetColumn,
    AssetTest as AssetTest,
    Label as Label,
    Owner as Owner,
    Reach as Reach,
)
