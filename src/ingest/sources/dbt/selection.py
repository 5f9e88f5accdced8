"""Which nodes a recipe takes."""

from ingest.sources.dbt.artifacts import Node
from ingest.sources.dbt.config import DbtConfig
from ingest.sources.dbt.project import Dataset


def takes_dataset(config: DbtConfig, dataset: Dataset) -> bool:
    return _is_placed(config, dataset) and any(takes_node(config, node) for node in dataset.nodes)


def takes_node(config: DbtConfig, node: Node) -> bool:
    wanted = config.entities_enabled.wants(f"{node.resource_type}s")
    return config.node_name_pattern.allows(node.unique_id) and wanted


def takes_check(config: DbtConfig, check: Node, subject: Dataset | None) -> bool:
    """A test goes with a dataset that is denied, but may be allowed without it."""
    if not config.node_name_pattern.allows(check.unique_id):
        return False
    return subject is None or (_is_placed(config, subject) and not denies_dataset(config, subject))


def denies_dataset(config: DbtConfig, dataset: Dataset) -> bool:
    by_name = all(denies_node(config, node) for node in dataset.nodes)
    return by_name or config.materialized_node_pattern.denies(dataset.path)


def denies_node(config: DbtConfig, node: Node) -> bool:
    return config.node_name_pattern.denies(node.unique_id)


def denies_check(config: DbtConfig, check: Node, subject: Dataset | None) -> bool:
    return denies_node(config, check) or (subject is not None and denies_dataset(config, subject))


def _is_placed(config: DbtConfig, dataset: Dataset) -> bool:
    if config.only_include_if_in_catalog and dataset.twin and not dataset.built:
        return False
    return config.materialized_node_pattern.allows(dataset.path)
