"""The entity types and aspects that ship with ingest."""

from typing import Any

from ingest.model import aspects as shapes, discussion
from ingest.model.links import FROM_QUERY
from ingest.model.propagation import PROPAGATION, STOPS
from ingest.model.registry import SERIES_KEY, AspectType, EntityType, Registry, Relationship

_TAGS, _TERMS, _OWNERS = "globalTags", "glossaryTerms", "ownership"
_UNANNOTATED = (_OWNERS, _TAGS, _TERMS)
_PLATFORM_KEY = ("platform", "name", "origin")

# DataHub's types that have no `status`, and that we know nothing else about.
_STATUSLESS = """
    dataHubAccessToken dataHubAction dataHubConnection dataHubExecutionRequest
    dataHubIngestionSource dataHubPersona dataHubPolicy dataHubRole dataHubSecret dataHubView
    form globalSettings incident post role test
"""


def _editable(kind: str) -> str:
    return f"editable{kind[0].upper()}{kind[1:]}Properties"


def _asset(name: str, key: tuple[str, ...], name_part: str | None = None) -> EntityType:
    return EntityType(name, key, name_part, asset=True, described_in=_editable(name))


def _plain(name: str, key: str, described_in: str | None, *lacks: str) -> EntityType:
    return EntityType(name, (key,), key, lacks, described_in=described_in)


_ENTITIES = [
    _asset("dataset", _PLATFORM_KEY, "name"),
    _asset("chart", ("dashboardTool", "chartId")),
    _asset("dashboard", ("dashboardTool", "dashboardId")),
    _asset("dataFlow", ("orchestrator", "flowId", "cluster"), "flowId"),
    _asset("dataJob", ("flow", "jobId"), "jobId"),
    EntityType("container", ("guid",), scaffolding=True, described_in=_editable("container")),
    EntityType("schemaField", ("parent", "fieldPath")),
    EntityType("assertion", ("assertionId",), lacks=(_TERMS,), described_in="assertionInfo"),
    EntityType("query", lacks=_UNANNOTATED, described_in="queryProperties"),
    _plain("corpuser", "username", None, _OWNERS, _TERMS),
    _plain("corpGroup", "name", "corpGroupEditableInfo", _TERMS),
    _plain("tag", "name", "tagProperties", _TAGS, _TERMS),
    _plain("glossaryTerm", "name", "glossaryTermInfo", _TERMS),
    _plain("glossaryNode", "name", "glossaryNodeInfo", _TERMS),
    _plain("domain", "id", "domainProperties", "status", _TAGS, _TERMS),
    _plain("dataPlatform", "name", None, "status", *_UNANNOTATED),
    EntityType("dataProduct", described_in="dataProductProperties"),
    EntityType("dataPlatformInstance", ("platform", "instance"), "instance", lacks=(_TERMS,)),
    EntityType("mlModel", _PLATFORM_KEY, "name", described_in=_editable("mlModel")),
    EntityType("mlModelGroup", _PLATFORM_KEY, "name", described_in=_editable("mlModelGroup")),
    *(EntityType(name, lacks=("status", *_UNANNOTATED)) for name in _STATUSLESS.split()),
]

_TAGGED = Relationship("TaggedWith", ("tag",), facet="tag")
_TERMED = Relationship("TermedWith", ("glossaryTerm",), facet="term")
_PART_OF = Relationship("IsPartOf", facet="parent")
_IN_DOMAIN = Relationship("AssociatedWith", ("domain",), facet="domain")
_CONSUMES = Relationship("Consumes", lineage="upstream")
_PRODUCES = Relationship("Produces", lineage="downstream")
_CONTAINS = Relationship("Contains", lineage="upstream")
_DOWNSTREAM_OF = Relationship("DownstreamOf", lineage="upstream")
_EDGE = ("destinationUrn",)
_COLUMN_EDGE = ("downstreams", "upstreams", "transformOperation", "query")
_RELATED_TERMS = {
    "isRelatedTerms": "IsA",
    "hasRelatedTerms": "HasA",
    "values": "HasValue",
    "relatedTerms": "IsRelatedTo",
}
_UNTITLED = {"title": "", "description": "", "lastModified": {}}


def _described(
    name: str, shape: object, title: str | None, text: str = "description", **more: Any
) -> AspectType:
    more["searchable"] = (text, *more.get("searchable", ()))
    return AspectType(name, shape, title=title, description=text, **more)


def _named(name: str, **more: Any) -> AspectType:
    more["blank"] = {"name": "", **more.get("blank", {})}
    return _described(name, shapes.Named, "name", **more)


def _columns(name: str, shape: object, columns: str, *, roster: bool) -> AspectType:
    return AspectType(
        name,
        shape,
        lists={
            columns: ("fieldPath",),
            f"{columns}.globalTags.tags": ("tag",),
            f"{columns}.glossaryTerms.terms": ("urn",),
        },
        columns=columns,
        editable=not roster,
        rosters=(columns,) if roster else (),
        about_members=("primaryKeys", "foreignKeys") if roster else (),
        searchable=(f"{columns}.fieldPath", f"{columns}.description"),
        relationships={
            f"{columns}.globalTags.tags.tag": _TAGGED,
            f"{columns}.glossaryTerms.terms.urn": _TERMED,
            "foreignKeys.foreignDataset": Relationship("ForeignKeyToDataset", ("dataset",)),
        },
        blank={columns: []},
    )


def _series(name: str, shape: object = shapes.SeriesValue, *key: str, **more: Any) -> AspectType:
    return AspectType(name, shape, indivisible=True, series_key=(*SERIES_KEY, *key), **more)


_ASPECTS = [
    AspectType("status", shapes.Status),
    AspectType(
        _OWNERS,
        shapes.Ownership,
        lists={"owners": ("owner", "type", "typeUrn")},
        relationships={
            "owners.owner": Relationship("OwnedBy", ("corpuser", "corpGroup"), facet="owner")
        },
        blank={"owners": []},
    ),
    AspectType(
        _TAGS,
        shapes.GlobalTags,
        lists={"tags": ("tag",)},
        relationships={"tags.tag": _TAGGED},
        blank={"tags": []},
    ),
    AspectType(
        _TERMS,
        shapes.GlossaryTerms,
        lists={"terms": ("urn",)},
        relationships={"terms.urn": _TERMED},
        blank={"terms": [], "auditStamp": shapes.no_stamp()},
    ),
    AspectType(
        "domains",
        shapes.Domains,
        lists={"domains": (), "domainAssociations": ("domain",)},
        relationships={"domains": _IN_DOMAIN, "domainAssociations.domain": _IN_DOMAIN},
        blank={"domains": []},
    ),
    AspectType(
        "institutionalMemory",
        shapes.InstitutionalMemory,
        lists={"elements": ("url",)},
        searchable=("elements.description",),
        blank={"elements": []},
    ),
    AspectType(
        "structuredProperties", lists={"properties": ("propertyUrn",)}, blank={"properties": []}
    ),
    AspectType(
        "subTypes",
        shapes.SubTypes,
        searchable=("typeNames",),
        facets={"typeNames": "subtype"},
        blank={"typeNames": []},
    ),
    AspectType(
        "container",
        shapes.Container,
        relationships={"container": Relationship("IsPartOf", ("container",), facet="parent")},
    ),
    AspectType(
        "dataPlatformInstance",
        shapes.DataPlatformInstance,
        indivisible=True,
        facets={"platform": "platform"},
    ),
    AspectType("browsePaths", shapes.BrowsePaths, lists={"paths": ()}, blank={"paths": []}),
    AspectType(
        "browsePathsV2",
        shapes.BrowsePathsV2,
        relationships={"path.urn": Relationship("FiledUnder")},
        blank={"path": []},
    ),
    AspectType(
        "siblings",
        shapes.Siblings,
        lists={"siblings": ()},
        relationships={"siblings": Relationship("SiblingOf")},
        blank={"siblings": [], "primary": False},
    ),
    _described(
        "datasetProperties",
        shapes.DatasetProperties,
        "name",
        lists={"tags": ()},
        searchable=("qualifiedName",),
    ),
    _columns("schemaMetadata", shapes.SchemaMetadata, "fields", roster=True),
    _columns(
        "editableSchemaMetadata",
        shapes.EditableSchemaMetadata,
        "editableSchemaFieldInfo",
        roster=False,
    ),
    *(
        _described(entity.described_in, shapes.Described, None, editable=True)
        for entity in _ENTITIES
        if entity.described_in and "editable" in entity.described_in.lower()
    ),
    AspectType(
        STOPS,
        shapes.InheritanceStops,
        lists={"columns": ("fieldPath",), "columns.stoppedTags": (), "columns.stoppedTerms": ()},
        columns="columns",
        relationships={
            "columns.stoppedTags": Relationship("Stops", ("tag",)),
            "columns.stoppedTerms": Relationship("Stops", ("glossaryTerm",)),
        },
        blank={"columns": []},
    ),
    AspectType("viewProperties", shapes.ViewProperties, indivisible=True),
    AspectType(
        "upstreamLineage",
        shapes.UpstreamLineage,
        lists={"upstreams": ("dataset",), "fineGrainedLineages": _COLUMN_EDGE},
        maps=("upstreams.properties",),
        relationships={
            "upstreams.dataset": Relationship("DownstreamOf", ("dataset",), "upstream"),
            "upstreams.query": FROM_QUERY,
        },
        blank={"upstreams": []},
    ),
    _named(
        "containerProperties",
        facets={"customProperties.env": "env", "customProperties.platform": "platform"},
    ),
    _named("tagProperties"),
    AspectType(PROPAGATION, shapes.Propagation),
    _named("domainProperties", relationships={"parentDomain": _PART_OF}),
    AspectType("corpUserInfo", title="displayName", searchable=("fullName", "email", "title")),
    AspectType("corpUserEditableInfo", indivisible=True, searchable=("email",)),
    _described("corpGroupInfo", dict, "displayName"),
    AspectType(
        "groupMembership",
        lists={"groups": ()},
        relationships={"groups": Relationship("IsMemberOf", ("corpGroup",))},
        blank={"groups": []},
    ),
    _named("dataFlowInfo"),
    _named("dataJobInfo", blank={"type": {"string": "COMMAND"}}),
    AspectType(
        "dataJobInputOutput",
        shapes.DataJobInputOutput,
        lists={
            **dict.fromkeys(("inputDatasets", "outputDatasets", "inputDatajobs"), ()),
            **dict.fromkeys(("inputDatasetFields", "outputDatasetFields"), ()),
            **dict.fromkeys(("inputDatasetEdges", "outputDatasetEdges"), _EDGE),
            "inputDatajobEdges": _EDGE,
            "fineGrainedLineages": _COLUMN_EDGE,
        },
        maps=("inputDatasetEdges.properties",),
        relationships={
            "inputDatasets": _CONSUMES,
            "inputDatasetEdges.destinationUrn": _CONSUMES,
            "outputDatasets": _PRODUCES,
            "outputDatasetEdges.destinationUrn": _PRODUCES,
            "inputDatajobs": _DOWNSTREAM_OF,
            "inputDatajobEdges.destinationUrn": _DOWNSTREAM_OF,
        },
        blank={"inputDatasets": [], "outputDatasets": []},
    ),
    _described(
        "chartInfo",
        shapes.Titled,
        "title",
        lists={"inputs": (), "inputEdges": _EDGE},
        relationships={"inputs.string": _CONSUMES, "inputEdges.destinationUrn": _CONSUMES},
        blank=_UNTITLED,
    ),
    _described(
        "dashboardInfo",
        shapes.Titled,
        "title",
        lists={
            **dict.fromkeys(("charts", "datasets"), ()),
            **dict.fromkeys(("chartEdges", "datasetEdges", "dashboards"), _EDGE),
        },
        relationships={
            "charts": _CONTAINS,
            "chartEdges.destinationUrn": _CONTAINS,
            "dashboards.destinationUrn": _CONTAINS,
            "datasets": _CONSUMES,
            "datasetEdges.destinationUrn": _CONSUMES,
        },
        blank=_UNTITLED,
    ),
    AspectType(
        "inputFields",
        shapes.InputFields,
        lists={"fields": ("schemaFieldUrn",)},
        searchable=("fields.schemaField.fieldPath",),
        relationships={
            "fields.schemaFieldUrn": Relationship("ConsumesField", ("schemaField",), "upstream")
        },
        blank={"fields": []},
    ),
    _described(
        "dataProductProperties",
        shapes.Described,
        "name",
        lists={"assets": _EDGE},
        relationships={"assets.destinationUrn": Relationship("DataProductContains")},
    ),
    *(
        _described(
            name, shape, "name", "definition", relationships={"parentNode": _PART_OF}, blank=blank
        )
        for name, shape, blank in (
            ("glossaryTermInfo", shapes.GlossaryTermInfo, {"termSource": "INTERNAL"}),
            ("glossaryNodeInfo", shapes.GlossaryNodeInfo, {}),
        )
    ),
    AspectType(
        "glossaryRelatedTerms",
        lists=dict.fromkeys(_RELATED_TERMS, ()),
        relationships={
            f: Relationship(name, ("glossaryTerm",)) for f, name in _RELATED_TERMS.items()
        },
    ),
    _described("queryProperties", shapes.QueryProperties, None, searchable=("name",)),
    AspectType(
        "querySubjects",
        shapes.QuerySubjects,
        lists={"subjects": ("entity",)},
        relationships={"subjects.entity": Relationship("IsAssociatedWith")},
        blank={"subjects": []},
    ),
    _described(
        "assertionInfo",
        shapes.AssertionInfo,
        None,
        indivisible=True,
        relationships=dict.fromkeys(
            (
                "datasetAssertion.dataset",
                *("customAssertion.entity", "fieldAssertion.entity", "freshnessAssertion.entity"),
                *("schemaAssertion.entity", "sqlAssertion.entity", "volumeAssertion.entity"),
            ),
            Relationship("Asserts"),
        ),
    ),
    _described(
        "incidentInfo",
        shapes.IncidentInfo,
        "title",
        facets={"status.state": "incident"},
        relationships={"entities": Relationship("IncidentOn")},
        blank={
            "type": "OPERATIONAL",
            "entities": [],
            "status": {"state": "ACTIVE", "lastUpdated": shapes.no_stamp()},
            "created": shapes.no_stamp(),
        },
    ),
    AspectType("findingInfo", shapes.FindingInfo, indivisible=True),
    _series(
        "operation", shapes.Operation, "operationType", "actor", "lastUpdatedTimestamp", "queries"
    ),
    _series("assertionRunEvent", shapes.AssertionRunEvent, "runId"),
    _series("dataProcessInstanceRunEvent", shapes.SeriesValue, "status"),
    _series("runStatus", shapes.RunStatus, "runId", "status", stages=("OTHER", "START", "RUNNING")),
    _series("datasetProfile"),
    _series("datahubIngestionCheckpoint"),
    _series("datahubIngestionRunSummary"),
    _series("datasetUsageStatistics", uses="totalSqlQueries"),
    _series("queryUsageStatistics"),
    *(
        _series(f"{kind}UsageStatistics", uses="viewsCount")
        for kind in ("chart", "dashboard", "document")
    ),
]

BUILT_IN_TYPES = Registry(
    [*_ENTITIES, *discussion.ENTITY_TYPES], [*_ASPECTS, *discussion.ASPECT_TYPES]
)
"""The entity types and aspects that ship with ingest. `ctx.types` adds a catalog's own."""

# Any type may have any built-in aspect, but these and those named after a type have usual homes.
_HOMES = {
    **dict.fromkeys(
        (
            *("schemaMetadata", "editableSchemaMetadata", "viewProperties"),
            *("upstreamLineage", "siblings", "operation", STOPS),
        ),
        ("dataset",),
    ),
    "container": ("dataset", "chart", "dashboard", "container", "dataFlow", "dataJob"),
    "glossaryRelatedTerms": ("glossaryTerm",),
    "groupMembership": ("corpuser",),
    "inputFields": ("chart", "dashboard"),
    "runStatus": ("dataFlow", "dataJob", "dataset"),
    "findingInfo": ("incident",),
    PROPAGATION: ("tag", "glossaryTerm"),
}
_COMMON = (
    *("status", _OWNERS, _TAGS, _TERMS, "domains", "institutionalMemory", "structuredProperties"),
    *("subTypes", "dataPlatformInstance", "browsePaths", "browsePathsV2"),
)


def aspects_of(entity: EntityType, types: Registry) -> list[AspectType]:
    """Return the aspects that an entity of this type usually has."""

    def is_usual(aspect: AspectType) -> bool:
        if aspect.name in _COMMON:
            return aspect.name not in entity.lacks
        if homes := aspect.entities or _HOMES.get(aspect.name):
            return entity.name in homes
        named_after = aspect.name.removeprefix("editable").lower().startswith(entity.name.lower())
        return named_after and entity.name in BUILT_IN_TYPES.entities

    return [*filter(is_usual, types.aspects.values())]


def to_urn(text: str, *entity_types: str) -> str:
    """Return the URN for a bare id of the first of these types, or check one that is given.

    Raises `ValueError` for a URN that is malformed or of another type.
    """
    return BUILT_IN_TYPES.reference(text, *entity_types)
