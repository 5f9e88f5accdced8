"""Answering, from the catalog, what a DataHub source would ask its server."""

from typing import Any

from ingest.api.context import Context
from ingest.api.errors import ConfigError
from ingest.model.urn import entity_type_of

UNANSWERED = "The source asked for what only a DataHub server can give"
# Not tags, owners or lineage. A source reads those to write them back with its own added, and
# would then own what others said. The catalog merges writers itself.
_READABLE = frozenset(
    (
        *("schemaMetadata", "status", "subTypes", "dataPlatformInstance", "container"),
        *("domainProperties", "glossaryTermInfo", "glossaryNodeInfo", "propertyDefinition"),
    )
)
_SIGNS_OF_LIFE = ("status", "domainProperties", "glossaryTermInfo", "tagProperties")


def answer(ctx: Context, question: str, subject: str, aspect: str = "", *, merges: bool) -> Any:
    """Return an entity's `aspect`, whether it `exists`, or the URN of a `domain` by its name.

    `merges` says that the source's options promise to keep what others have written.
    """
    if question == "domain":
        return ctx.label_urn(subject, "domain")
    if question == "exists":
        if subject.startswith("urn:li:") and entity_type_of(subject) == "dataset":
            known = ctx.find_dataset(subject)
            return known is not None and known.urn == subject
        return any(ctx.catalog.aspect(subject, name) is not None for name in _SIGNS_OF_LIFE)
    # On a DataHub server the last write wins, so there the source has to merge.
    if ctx.datahub and ctx.run.target != "catalog":
        return ctx.datahub.aspect(subject, aspect)
    if aspect in _READABLE:
        return ctx.catalog.aspect(subject, aspect)
    if ctx.run.target == "datahub":
        if merges:
            raise ConfigError(
                f"The source adds to the `{aspect}` that DataHub has, which this sink cannot read. "
                "Name the server in `datahub_api`."
            )
        ctx.warn(UNANSWERED, aspect)
    return None
