"""The aspects in which DataHub stores the parts of a URN."""

from ingest.model import Json
from ingest.model.registry import Registry
from ingest.model.urn import split_urn

# The keys of types that the registry passes through, or names otherwise.
_KEYS = {
    "corpuser": "username",
    "dataPlatform": "platformName",
    "dataProcess": "name orchestrator origin",
    "metric": "platform path id",
    "mlFeature": "featureNamespace name",
    "mlFeatureTable": "platform name",
    "mlModelDeployment": "platform name origin",
    "mlPrimaryKey": "featureNamespace name",
    "notebook": "notebookTool notebookId",
    "semanticModel": "platform path id",
    "versionSet": "id entityType",
}


def key_aspect(urn: str, types: Registry) -> tuple[str, Json]:
    """Return the name and body of the aspect in which DataHub stores the parts of a URN."""
    entity_type, parts = split_urn(urn)
    names = _KEYS.get(entity_type, "").split() or types.entity(entity_type).key
    name = "corpUserKey" if entity_type == "corpuser" else f"{entity_type}Key"
    return name, dict(zip(names, parts, strict=False))
