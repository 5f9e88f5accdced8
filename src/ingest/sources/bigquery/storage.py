"""Files in Cloud Storage, as upstreams."""

import re
from collections.abc import Iterable

from ingest import dataset_urn
from ingest.sources.bigquery.config import SharedConfig


def storage_urns(uris: Iterable[str], config: SharedConfig) -> tuple[str, ...]:
    """Return the URNs of those files, or of their folders, that are in Cloud Storage."""
    paths = [uri.removeprefix("gs://") for uri in uris if uri.startswith("gs://")]
    if config.gcs_lineage_config.strip_urls:
        paths = [re.sub(r"/[^/]*$", "", path.partition("*")[0]) for path in paths]
    return tuple(sorted({dataset_urn("gcs", path, env=config.env) for path in paths if path}))
