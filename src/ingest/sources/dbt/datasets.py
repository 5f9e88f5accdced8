"""Builds the work units of models, sources and exposures."""

from collections import defaultdict
from collections.abc import Container, Iterator

from ingest import Json, WorkUnit, column, dataset, field_urn, make_urn, no_stamp, platform_aspect
from ingest.relational import column_type
from ingest.sources.dbt.annotations import Annotator, ColumnNotes, as_text
from ingest.sources.dbt.artifacts import BuiltColumn, DeclaredColumn, Node
from ingest.sources.dbt.columns import declared_name, speller
from ingest.sources.dbt.config import DbtConfig
from ingest.sources.dbt.earlier import CATALOG, COLUMNS_FROM
from ingest.sources.dbt.project import Dataset, Project

_Said = list[tuple[DeclaredColumn, Node]]
"""The declarations of one column, each with the node that has it."""


def custom_properties(node: Node, **more: object) -> dict[str, str]:
    facts = {
        "dbt_unique_id": node.unique_id,
        "dbt_package_name": node.package_name,
        "dbt_file_path": node.original_file_path,
        **more,
    }
    stated = node.all_meta | {key: value for key, value in facts.items() if value not in (None, "")}
    return {key: as_text(value) for key, value in stated.items()}


class Describer:
    """Builds a dataset's properties, code and columns."""

    def __init__(self, config: DbtConfig, annotator: Annotator) -> None:
        self._config = config
        self._annotator = annotator

    def units(self, item: Dataset) -> Iterator[WorkUnit]:
        """Yield the dataset, and those of its columns that have more than a schema can hold."""
        node, config = item.node, self._config
        column_units: list[WorkUnit] = []
        fields = [*self._fields(item, column_units)] or [*_semantic_fields(node)]
        comment = item.built.metadata.comment if item.built else None
        identifier = node.identifier if config.use_identifiers else ""
        unit = dataset(
            "dbt",
            node.unique_id,
            platform_instance=config.platform_instance,
            columns=fields or None,
            display_name=identifier or node.alias or node.name,
            description=next((n.description for n in item.nodes if n.description), comment),
            properties=_properties(item),
            subtype=node.resource_type.replace("_", " ").title(),
            definition=node.raw_code if node.has_code and node.raw_code else None,
            compiled=node.compiled_code.strip() if config.include_compiled_code else None,
            language="Python" if node.language == "python" else "SQL",
            materialized=node.config.materialized not in ("view", "ephemeral"),
            urn=item.urn,
        )
        # The same project in another environment or instance has the same ids for other nodes.
        unit.system_id = f"{config.env}/{config.platform_instance or ''}/{node.unique_id}"
        for described in item.nodes:
            self._annotator.annotate_node(unit, described)
        yield unit
        yield from column_units

    def _fields(self, item: Dataset, extra: list[WorkUnit]) -> Iterator[Json]:
        built = {c.name: c for c in item.built.columns.values()} if item.built else {}
        declared: dict[str, _Said] = defaultdict(list)
        spelling = speller(item.columns)
        for node in item.nodes:
            for stated in node.columns.values():
                declared[spelling(declared_name(stated))].append((stated, node))
        as_built, lowercases = speller([*built]), self._config.lowercases_columns
        for name in item.columns:
            found = built.get(as_built(name)) or BuiltColumn(name)
            if self._config.infer_dbt_schemas or _is_stated(item, name, built or declared):
                path, said = name.lower() if lowercases else name, declared[name]
                notes = self._notes(item, path, said)
                if notes and notes.aspects:
                    extra.append(notes.unit)
                yield _field(item, path, name, found, said, notes)

    def _notes(self, item: Dataset, path: str, said: _Said) -> ColumnNotes | None:
        """Return what a column's tags and `meta` give it, or None if it has neither."""
        notes = None
        for stated, node in said:
            if stated.has_tags_or_meta:
                notes = notes or ColumnNotes(field_urn(item.urn, path))
                self._annotator.annotate_column(notes, stated, node)
        return notes


def _is_stated(item: Dataset, name: str, stated: Container[str]) -> bool:
    if name in stated:
        return True
    had = map(str.lower, item.earlier.columns)
    return not item.built and item.earlier.was_built and name.lower() in had


def _type_of(item: Dataset, name: str, built: str, declared: str) -> str:
    """Return the warehouse's type as it was last seen, or else the declared one.

    YAML spells types loosely, so even a contract's counts against the warehouse's only if it is of
    another kind.
    """
    if not built and (item.earlier.was_built or not declared):
        built = item.earlier.type_of(name)
    if built and declared and item.node.has_contract:
        kinds = {column_type(built), column_type(declared)}
        if len(kinds) > 1 and "null" not in kinds:
            return declared
    return built or declared


def _field(
    item: Dataset, path: str, name: str, built: BuiltColumn, said: _Said, notes: ColumnNotes | None
) -> Json:
    declared_type, description, constraints = "", "", set()
    for stated, node in said:
        declared_type = declared_type or stated.data_type
        description = description or stated.description
        for constraint in (*stated.constraints, *node.constraints):
            if constraint in stated.constraints or stated.name in constraint.columns:
                constraints.add(constraint.type)
    native = _type_of(item, name, built.type, declared_type)
    return column(
        path,
        column_type(native),
        native_type=native,
        description=description or built.comment,
        nullable=constraints.isdisjoint(("not_null", "primary_key")),
        primary_key="primary_key" in constraints,
        tags=notes.tags if notes else (),
        terms=notes.terms if notes else (),
    )


def _semantic_fields(node: Node) -> Iterator[Json]:
    seen = set()
    kinds = {"entity": node.entities, "dimension": node.dimensions, "measure": node.measures}
    for kind, members in kinds.items():
        for member in members:
            # The three kinds have separate names, but a schema has one list.
            name = f"{member.name} ({kind})" if member.name in seen else member.name
            seen.add(name)
            yield column(
                name,
                "number" if kind == "measure" else "time" if member.type == "time" else "null",
                native_type=f"{kind}:{member.agg or member.type}",
                description=member.description,
            )


def _properties(item: Dataset) -> dict[str, str]:
    node = item.node
    origin = {COLUMNS_FROM: CATALOG} if item.built or item.earlier.was_built else {}
    return custom_properties(
        node,
        node_type=node.resource_type,
        materialization=node.config.materialized,
        language=node.language,
        dbt_version=node.version,
        dbt_latest_version=node.latest_version,
        dbt_access=node.access,
        dbt_group=node.group,
        dbt_deprecation_date=node.deprecation_date,
        dbt_source_ids=", ".join(source.unique_id for source in item.joined),
        **origin,
    )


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
    name = ".".join(filter(None, (instance, node.unique_id, config.distinct_env)))
    aspects = {
        "dashboardInfo": info,
        "subTypes": {"typeNames": [kind]},
        "dataPlatformInstance": platform_aspect("dbt", instance),
    }
    return WorkUnit(make_urn("dashboard", "dbt", name), aspects)
