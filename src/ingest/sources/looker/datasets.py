"""Views and explores as work units, in one form for both sources."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ingest import ColumnType, Json, WorkUnit, column, dataset, make_urn
from ingest.lineage import ColumnEdge, Dependency, TableJoin, Write, upstream_lineage
from ingest.sources.looker.config import NamingConfig
from ingest.sources.looker.names import Names

# The first that matches Looker's type decides.
_TYPES: list[tuple[str, ColumnType]] = [
    (r"yesno|date_yesno", "boolean"),
    (r"list", "array"),
    (r"location", "record"),
    (r"tier|bin|zipcode|date_(day_of_week|month_name|\w*quarter_of_year)", "enum"),
    (r"date_(\w+_num|\w+_index|(?!time)\w+_of_\w+)", "number"),
    (r"date|date_(date|week|month|\w*quarter|\w*year)", "date"),
    (r"time|date_\w+", "time"),
    (r"string|unquoted", "string"),
    (
        r"number|int|distance|min|max|running_total|period_over_period"
        r"|(duration|count|sum|average|median|percent)\w*",
        "number",
    ),
]
_TAGS = {
    "Dimension": "A Looker field to group or filter by.",
    "Measure": "A Looker field that aggregates rows.",
    "Temporal": "A Looker field that holds a time or a duration.",
}
_TAGS_OF_KIND = {
    "dimension": ["Dimension"],
    "dimension_group": ["Dimension", "Temporal"],
    "measure": ["Measure"],
}


@dataclass(frozen=True)
class Field:
    name: str
    kind: str
    """dimension, dimension_group, measure, filter or parameter."""
    type: str
    label: str | None = None
    description: str | None = None
    primary_key: bool = False
    tags: Sequence[str] = ()


@dataclass
class Reads:
    """Holds how a view or an explore uses its upstreams, apart from the flow of values."""

    dependencies: set[tuple[str, str, str]] = field(default_factory=set)
    """Each is a dataset's URN, a column or a field, and a use as in `Dependency`."""
    uncertain: set[str] = field(default_factory=set)
    """The upstreams of which it may use more than could be told."""
    joins: set[TableJoin] = field(default_factory=set)

    @property
    def upstreams(self) -> set[str]:
        return {urn for urn, _, _ in self.dependencies} | self.uncertain


@dataclass
class Explore:
    name: str
    model: str
    project: str
    label: str | None = None
    description: str | None = None
    file: str | None = None
    views: list[str] = field(default_factory=list)
    fields: list[Field] = field(default_factory=list)
    origins: dict[str, tuple[str, str]] = field(default_factory=dict)
    """For each field, its view's URN and its name there."""
    tables: list[str] = field(default_factory=list)
    """The tables and other views that its own SQL reads."""
    reads: Reads | None = None
    """None if its joins and filters are not known."""


class Datasets:
    """Builds the work units of views and explores."""

    def __init__(self, config: NamingConfig) -> None:
        self._config = config
        self.names = Names(config)

    def explore(self, explore: Explore) -> WorkUnit:
        names, facts = self.names, {"project": explore.project, "model": explore.model}
        for key in ("name", "label", "file"):
            facts[f"looker.explore.{key}"] = getattr(explore, key)
        urn = names.explore(explore.name, explore.project, explore.model)
        unit = self.described(urn, explore.name, explore.fields, facts, explore.description)
        unit.aspects["datasetProperties"]["name"] = explore.label or _title(explore.name)
        unit.aspects |= names.placement("Explore", "Explore", names.model(explore.model).urn)
        edges = (ColumnEdge(name, (origin,)) for name, origin in explore.origins.items())
        unit.aspects |= self.lineage(urn, [*explore.views, *explore.tables], edges, explore.reads)
        return unit

    def described(
        self,
        urn: str,
        name: str,
        fields: Iterable[Field],
        properties: Mapping[str, object],
        description: str | None = None,
        definition: str | None = None,
        materialized: bool = False,
    ) -> WorkUnit:
        columns = [self.column(each) for each in fields]
        aspects = dataset(
            self.names.platform,
            name,
            columns=columns,
            description=description,
            properties=properties,
            definition=definition,
            language="lookml",
            materialized=materialized,
        ).aspects
        if keys := [each["fieldPath"] for each in columns if each["isPartOfKey"]]:
            aspects["schemaMetadata"]["primaryKeys"] = keys
        return WorkUnit(urn, aspects)

    def lineage(
        self, urn: str, upstreams: Iterable[str], edges: Iterable[ColumnEdge], reads: Reads | None
    ) -> Json:
        write = Write(urn, "CREATE", tuple(sorted(set(upstreams))), kind="VIEW")
        if self._config.extract_column_level_lineage:
            write = write._replace(columns=tuple(edges))
            write = _with_reads(write, reads) if reads else write
        return {"upstreamLineage": upstream_lineage(write)} if write.upstreams else {}

    def column(self, field: Field) -> Json:
        made = column(
            field.name,
            _column_type(field.type),
            native_type=field.type,
            description=field.description,
            nullable=not field.primary_key,
            primary_key=field.primary_key,
        )
        if field.label:
            made["label"] = field.label
        own = _TAGS_OF_KIND.get(field.kind, []) if self._config.tag_measures_and_dimensions else []
        if tags := dict.fromkeys(filter(None, [*own, *map(str.strip, field.tags)])):
            made["globalTags"] = {"tags": [{"tag": make_urn("tag", tag)} for tag in tags]}
        return made

    def tags(self) -> Iterator[WorkUnit]:
        for name in _TAGS if self._config.tag_measures_and_dimensions else ():
            properties = {"name": name, "description": _TAGS[name]}
            yield WorkUnit(make_urn("tag", name), {"tagProperties": properties})


def _with_reads(write: Write, reads: Reads) -> Write:
    flowing = {origin for edge in write.columns for origin in edge.upstreams}
    dependencies = [
        Dependency(urn, name, (use,))
        for urn, name, use in sorted(reads.dependencies)
        if use != "mention" or (urn, name) not in flowing
    ]
    used = reads.upstreams | {urn for urn, _ in flowing}
    dependencies += (Dependency(urn, "*", ("none",)) for urn in write.upstreams if urn not in used)
    return write._replace(
        dependencies=tuple(dependencies),
        uncertain=tuple(sorted(reads.uncertain)),
        joins=tuple(reads.joins),
    )


def _column_type(looker_type: str) -> ColumnType:
    return next((type for pattern, type in _TYPES if re.fullmatch(pattern, looker_type)), "null")


def _title(name: str) -> str:
    """Looker's label for what has none."""
    return " ".join(word[:1].upper() + word[1:] for word in name.split("_") if word)
