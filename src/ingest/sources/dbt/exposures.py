"""Exposures as dashboards."""

from ingest import Json, WorkUnit, make_urn, no_stamp, platform_aspect
from ingest.sources.dbt.artifacts import Node
from ingest.sources.dbt.config import DbtConfig
from ingest.sources.dbt.datasets import custom_properties
from ingest.sources.dbt.project import Project


def exposure_unit(node: Node, project: Project, config: DbtConfig) -> WorkUnit:
    instance = config.platform_instance
    info: Json = {
        "title": node.label or node.name,
        "description": node.description,
        "lastModified": {"created": no_stamp(), "lastModified": no_stamp()},
        "datasets": [parent.urn for parent in project.parents(node)],
        "customProperties": custom_properties(
            node, exposure_type=node.type, maturity=node.maturity
        ),
    }
    if node.url:
        info["externalUrl"] = node.url
    kind = "ML Model" if node.type == "ml" else node.type.capitalize() or "Dashboard"
    return WorkUnit(
        make_urn(
            "dashboard",
            "dbt",
            ".".join(filter(None, (instance, node.unique_id, config.distinct_env))),
        ),
        {
            "dashboardInfo": info,
            "subTypes": {"typeNames": [kind]},
            "dataPlatformInstance": platform_aspect("dbt", instance),
        },
    )
