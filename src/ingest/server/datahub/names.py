"""DataHub's names for aspects and entity types."""

import re
from functools import cache
from importlib.resources import files

from ingest.model import Json
from ingest.model.builtin import REGISTRY
from ingest.model.urn import split_urn

# The keys of types that the registry passes through, or names otherwise.
_KEYS = {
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


@cache
def _records() -> dict[str, str]:
    """By the aspect's name in lower case."""
    found = {}
    for line in files(__package__).joinpath("records.txt").read_text("utf-8").splitlines():
        package, _, entries = line.partition(": ")
        for entry in () if line.startswith("#") else entries.split():
            aspect, _, record = entry.rpartition("=")
            found[(aspect or record).lower()] = f"com.linkedin.{package}.{record}"
    return found


def record_name(aspect: str) -> str:
    return _records().get(aspect.lower(), aspect)


def key_aspect(urn: str) -> tuple[str, Json]:
    """DataHub stores the parts of a URN as an aspect, and its client asks for that."""
    entity_type, parts = split_urn(urn)
    names = _KEYS.get(entity_type, "").split() or REGISTRY.entity(entity_type).key
    name = "corpUserKey" if entity_type == "corpuser" else f"{entity_type}Key"
    return name, dict(zip(names, parts, strict=False))


def enum_name(entity_type: str) -> str:
    odd = {"corpuser": "CORP_USER", "mlModel": "MLMODEL", "mlModelGroup": "MLMODEL_GROUP"}
    return odd.get(entity_type) or re.sub(r"(?<=.)(?=[A-Z])", "_", entity_type).upper()
