"""What a dbt dataset is: its properties, code and columns."""

from collections import defaultdict
from collections.abc import Iterator

import ingest
from ingest import Json, WorkUnit, field_urn
from ingest.relational.column_types import column_type
from ingest.sources.dbt.annotations import Annotator, as_text
from ingest.sources.dbt.artifacts import BuiltColumn, DeclaredColumn, Node
from ingest.sources.dbt.config import DbtConfig
from ingest.sources.dbt.project import Dataset
from ingest.sources.dbt.tracing import Traced, declared_name, speller

_IN_SCHEMA = ("globalTags", "glossaryTerms")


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
    def __init__(self, config: DbtConfig, annotator: Annotator) -> None:
        self._config = config
        self._annotator = annotator

    def units(self, dataset: Dataset, traced: Traced) -> Iterator[WorkUnit]:
        """The dataset, and those of its columns that have more than a schema can hold."""
        node, config = dataset.node, self._config
        column_units: list[WorkUnit] = []
        fields = [*self._fields(dataset, traced, column_units)] or [*_semantic_fields(node)]
        comment = dataset.built.metadata.comment if dataset.built else None
        unit = ingest.dataset(
            "dbt",
            node.unique_id,
            platform_instance=config.platform_instance,
            columns=fields or None,
            display_name=(node.identifier if config.use_identifiers else "")
            or node.alias
            or node.name,
            description=next((n.description for n in dataset.nodes if n.description), comment),
            properties=_properties(dataset),
            subtype=node.resource_type.replace("_", " ").title(),
        )
        unit.urn = dataset.urn
        if node.has_code and node.raw_code:
            unit.aspects["viewProperties"] = self._code(node)
        for described in dataset.nodes:
            self._annotator.annotate_node(unit, described)
        yield unit
        yield from column_units

    def _code(self, node: Node) -> Json:
        code: Json = {
            "materialized": node.config.materialized not in ("view", "ephemeral"),
            "viewLogic": node.raw_code,
            "viewLanguage": "Python" if node.language == "python" else "SQL",
        }
        if self._config.include_compiled_code and node.compiled_code.strip():
            code["formattedViewLogic"] = node.compiled_code.strip()
        return code

    def _fields(self, dataset: Dataset, traced: Traced, extra: list[WorkUnit]) -> Iterator[Json]:
        built = {c.name: c for c in dataset.built.columns.values()} if dataset.built else {}
        declared: dict[str, list[tuple[DeclaredColumn, Node]]] = defaultdict(list)
        spelling = speller(traced.columns)
        for node in dataset.nodes:
            for column in node.columns.values():
                declared[spelling(declared_name(column))].append((column, node))
        for name in traced.columns:
            if self._config.infer_dbt_schemas or name in (built or declared):
                path = name.lower() if self._config.lowercases_columns else name
                field = _field(path, built.get(name), declared[name])
                if declared[name]:
                    notes = WorkUnit(field_urn(dataset.urn, path), annotates=True)
                    for column, node in declared[name]:
                        self._annotator.annotate_column(notes, column, node)
                    field |= {a: notes.aspects.pop(a) for a in _IN_SCHEMA if a in notes.aspects}
                    extra += [notes] if notes.aspects else []
                yield field


def _field(path: str, built: BuiltColumn | None, said: list[tuple[DeclaredColumn, Node]]) -> Json:
    built = built or BuiltColumn(path)
    native = built.type or next((column.data_type for column, _ in said if column.data_type), "")
    constraints = {
        constraint.type
        for column, node in said
        for constraint in (*column.constraints, *node.constraints)
        if constraint in column.constraints or column.name in constraint.columns
    }
    return ingest.column(
        path,
        column_type(native),
        native_type=native,
        description=next((c.description for c, _ in said if c.description), built.comment),
        nullable=constraints.isdisjoint(("not_null", "primary_key")),
        primary_key="primary_key" in constraints,
    )


def _semantic_fields(node: Node) -> Iterator[Json]:
    seen = set()
    kinds = {"entity": node.entities, "dimension": node.dimensions, "measure": node.measures}
    for kind, members in kinds.items():
        for member in members:
            # The three kinds have separate names, but a schema has one list.
            name = f"{member.name} ({kind})" if member.name in seen else member.name
            seen.add(name)
            yield ingest.column(
                name,
                "number" if kind == "measure" else "time" if member.type == "time" else "null",
                native_type=f"{kind}:{member.agg or member.type}",
                description=member.description,
            )


def _properties(dataset: Dataset) -> dict[str, str]:
    node = dataset.node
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
        dbt_source_ids=", ".join(source.unique_id for source in dataset.joined),
    )
