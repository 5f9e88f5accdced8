"""Reads a dbt project, and decides which of its nodes the recipe takes."""

from collections.abc import Iterator

from ingest import Context, Source, WorkUnit
from ingest.lineage import dialect_of
from ingest.sources.dbt.annotations import Annotator
from ingest.sources.dbt.artifacts import Node, read_catalog, read_manifest
from ingest.sources.dbt.assertions import Checks, Results
from ingest.sources.dbt.config import DbtConfig
from ingest.sources.dbt.datasets import Describer, exposure_unit
from ingest.sources.dbt.gate import check_for_plan
from ingest.sources.dbt.lineage import Linker, ProjectTracer
from ingest.sources.dbt.project import Dataset, Project

# Other adapters, such as Trino's or Spark's, may well write to another platform's tables.
_SELF_CONTAINED = ("bigquery", "duckdb", "postgres", "redshift", "snowflake", "sqlite")


class DbtSource(Source):
    """Models, sources, tests and column lineage from the artifacts of a dbt project."""

    config: DbtConfig

    def identify_system(self) -> str:
        return ""

    def check(self, ctx: Context) -> None:
        self._load(ctx)

    def read(self, ctx: Context) -> Iterator[WorkUnit]:
        project, results = self._load(ctx)
        ProjectTracer(project, self.config, ctx).trace()
        annotator = Annotator(self.config, ctx)
        yield from self._datasets(project, annotator, ctx)
        yield from self._builds(project, results, ctx)
        yield from self._assertions(Checks(project, self.config), results, ctx)
        yield from self._exposures(project, annotator, ctx)

    def _load(self, ctx: Context) -> tuple[Project, Results]:
        config = self.config
        # The smaller file first, so that the larger one uses its memory again.
        catalog = (
            read_catalog(config.catalog_path, config.logins, ctx) if config.catalog_path else {}
        )
        manifest = read_manifest(config.manifest_path, config.logins, ctx)
        adapter, target = manifest.adapter, dialect_of(config.target_platform)
        if adapter in _SELF_CONTAINED and target not in (None, adapter):
            detail = f"{adapter}, not {config.target_platform}"
            ctx.warn("The manifest is for another warehouse than `target_platform`", detail)
        if config.target_platform == "dbt":
            ctx.warn("No node is linked to its table, as `target_platform` names no warehouse")
        return Project(manifest, catalog, config, ctx), Results(config, manifest, ctx)

    def _datasets(self, project: Project, annotator: Annotator, ctx: Context) -> Iterator[WorkUnit]:
        config = self.config
        describer, linker = Describer(config, annotator), Linker(project, config, ctx)
        for dataset in project.datasets:
            if dataset.is_foreign:
                continue
            if not takes_dataset(config, dataset):
                denied = denies_dataset(config, dataset)
                ctx.filtered(dataset.urn, denied=denied)
                if dataset.twin:
                    ctx.filtered(dataset.twin, aspect="siblings", denied=denied)
                continue
            if config.catalog_path and dataset.twin:
                _check_catalog_entry(dataset, ctx)
            if ctx.run.is_plan:
                check_for_plan(dataset, project, ctx)
            yield from describer.units(dataset)
            yield from linker.units(dataset)

    def _builds(self, project: Project, results: Results, ctx: Context) -> Iterator[WorkUnit]:
        config = self.config
        # DataHub has no aspect for the runs of a model.
        if ctx.run.target == "catalog" and config.entities_enabled.wants("model_performance"):
            for dataset in project.datasets:
                series = results.builds.of(dataset.nodes)
                if series and not dataset.is_foreign and takes_dataset(config, dataset):
                    yield WorkUnit(dataset.urn, series=series)

    def _assertions(self, checks: Checks, results: Results, ctx: Context) -> Iterator[WorkUnit]:
        wants = self.config.entities_enabled.wants
        for check in (*checks.of_tests(), *checks.of_freshness(results.criteria)):
            taken = takes_check(self.config, check.node, check.subject)
            if taken and wants("test_definitions"):
                yield checks.unit(check)
            else:
                ctx.filtered(check.urn, denied=denies_check(self.config, check.node, check.subject))
            if taken and wants("test_results") and (series := results.of(check)):
                yield WorkUnit(check.urn, series=series)

    def _exposures(
        self, project: Project, annotator: Annotator, ctx: Context
    ) -> Iterator[WorkUnit]:
        for node in project.manifest.nodes.values():
            if node.resource_type == "exposure":
                unit = exposure_unit(node, project, self.config)
                if takes_node(self.config, node):
                    annotator.annotate_node(unit, node)
                    yield unit
                else:
                    ctx.filtered(unit.urn, denied=denies_node(self.config, node))


def _check_catalog_entry(dataset: Dataset, ctx: Context) -> None:
    unique_id = dataset.node.unique_id
    if not dataset.built:
        ctx.warn("catalog.json lacks a table, so its columns come from the manifest", unique_id)
        return
    place = dataset.built.metadata
    if place.name and f"{place.schema}.{place.name}".lower() != ".".join(dataset.path[-2:]).lower():
        message = "catalog.json gives the columns of another table; is it from another target?"
        ctx.warn(message, f"{unique_id}: {place.schema}.{place.name}")


def takes_dataset(config: DbtConfig, dataset: Dataset) -> bool:
    return _is_placed(config, dataset) and any(takes_node(config, node) for node in dataset.nodes)


def takes_node(config: DbtConfig, node: Node) -> bool:
    wanted = config.entities_enabled.wants(f"{node.resource_type}s")
    return config.node_name_pattern.allows(node.unique_id) and wanted


def takes_check(config: DbtConfig, check: Node, subject: Dataset | None) -> bool:
    """Return whether a test is taken. It goes with a denied dataset, but needs no allowed one."""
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
