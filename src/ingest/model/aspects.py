"""The shapes of the aspects that we model.

A body is a plain dict in DataHub's JSON form. These types only check it, so fields that they do
not name pass through.
"""

from typing import Annotated, Any, Literal, NotRequired, TypedDict

from msgspec import Meta

from ingest.model import Json

OwnerType = Literal[
    "TECHNICAL_OWNER",
    "BUSINESS_OWNER",
    "DATA_STEWARD",
    "DATAOWNER",
    "DEVELOPER",
    "DELEGATE",
    "PRODUCER",
    "CONSUMER",
    "STAKEHOLDER",
    "CUSTOM",
    "NONE",
]
FieldTypeName = Literal[
    "com.linkedin.schema.ArrayType",
    "com.linkedin.schema.BooleanType",
    "com.linkedin.schema.BytesType",
    "com.linkedin.schema.DateType",
    "com.linkedin.schema.EnumType",
    "com.linkedin.schema.FixedType",
    "com.linkedin.schema.MapType",
    "com.linkedin.schema.NullType",
    "com.linkedin.schema.NumberType",
    "com.linkedin.schema.RecordType",
    "com.linkedin.schema.StringType",
    "com.linkedin.schema.TimeType",
    "com.linkedin.schema.UnionType",
]
_ONE_MEMBER = Meta(min_length=1, max_length=1)


def no_stamp() -> Json:
    """Return a blank audit stamp, since a real clock time would make every run a change."""
    return {"time": 0, "actor": "urn:li:corpuser:unknown"}


class AuditStamp(TypedDict):
    time: int
    actor: str


class Status(TypedDict, total=False):
    removed: bool


class Owner(TypedDict):
    owner: str
    type: OwnerType
    typeUrn: NotRequired[str]


class Ownership(TypedDict):
    owners: list[Owner]
    lastModified: NotRequired[AuditStamp]


class Tag(TypedDict):
    tag: str


class GlobalTags(TypedDict):
    tags: list[Tag]


class Term(TypedDict):
    urn: str


class GlossaryTerms(TypedDict):
    terms: list[Term]
    auditStamp: AuditStamp


class Domains(TypedDict):
    domains: list[str]


class Link(TypedDict):
    url: str
    description: str
    createStamp: AuditStamp


class InstitutionalMemory(TypedDict):
    elements: list[Link]


class SubTypes(TypedDict):
    typeNames: list[str]


class Container(TypedDict):
    container: str


class DataPlatformInstance(TypedDict):
    platform: str
    instance: NotRequired[str]


class BrowsePaths(TypedDict):
    paths: list[str]


class BrowsePathEntry(TypedDict):
    id: str
    urn: NotRequired[str]


class BrowsePathsV2(TypedDict):
    path: list[BrowsePathEntry]


class Siblings(TypedDict):
    siblings: list[str]
    primary: bool


class Described(TypedDict, total=False):
    description: str
    externalUrl: str
    customProperties: dict[str, str]


class DatasetProperties(Described, total=False):
    name: str
    qualifiedName: str


class Named(Described):
    name: str


class Titled(TypedDict):
    title: str
    description: str
    lastModified: dict[str, Any]
    customProperties: NotRequired[dict[str, str]]


class GlossaryNodeInfo(Described):
    definition: str
    name: NotRequired[str]


class GlossaryTermInfo(GlossaryNodeInfo):
    termSource: str


class FieldType(TypedDict):
    type: Annotated[dict[FieldTypeName, dict[str, Any]], _ONE_MEMBER]


class FieldNotes(TypedDict):
    fieldPath: str
    description: NotRequired[str]
    globalTags: NotRequired[GlobalTags]
    glossaryTerms: NotRequired[GlossaryTerms]


class SchemaField(FieldNotes):
    type: FieldType
    nativeDataType: str
    nullable: NotRequired[bool]
    isPartOfKey: NotRequired[bool]


class ForeignKey(TypedDict):
    name: str
    sourceFields: list[str]
    foreignFields: list[str]
    foreignDataset: str


class SchemaMetadata(TypedDict):
    schemaName: str
    platform: str
    version: int
    hash: str
    platformSchema: Annotated[dict[str, dict[str, Any]], _ONE_MEMBER]
    fields: list[SchemaField]
    primaryKeys: NotRequired[list[str]]
    foreignKeys: NotRequired[list[ForeignKey]]


class EditableSchemaMetadata(TypedDict):
    editableSchemaFieldInfo: list[FieldNotes]


class ColumnStops(TypedDict):
    fieldPath: str
    stoppedTags: NotRequired[list[str]]
    stoppedTerms: NotRequired[list[str]]


class InheritanceStops(TypedDict):
    columns: list[ColumnStops]


class InputField(TypedDict):
    schemaFieldUrn: str
    schemaField: NotRequired[SchemaField]


class InputFields(TypedDict):
    fields: list[InputField]


class ViewProperties(TypedDict):
    materialized: bool
    viewLogic: str
    viewLanguage: str


class Upstream(TypedDict):
    dataset: str
    type: Literal["COPY", "TRANSFORMED", "VIEW"]


class FineGrainedLineage(TypedDict):
    upstreamType: Literal["FIELD_SET", "DATASET", "NONE"]
    downstreamType: Literal["FIELD", "FIELD_SET"]
    upstreams: NotRequired[list[str]]
    downstreams: NotRequired[list[str]]
    transformOperation: NotRequired[str]


class UpstreamLineage(TypedDict):
    upstreams: list[Upstream]
    fineGrainedLineages: NotRequired[list[FineGrainedLineage]]


class DataJobInputOutput(TypedDict):
    inputDatasets: list[str]
    outputDatasets: list[str]
    fineGrainedLineages: NotRequired[list[FineGrainedLineage]]


class QueryStatement(TypedDict):
    value: str


class QueryProperties(Described):
    statement: QueryStatement
    source: Literal["MANUAL", "SYSTEM"]
    created: AuditStamp
    lastModified: AuditStamp


class QuerySubject(TypedDict):
    entity: str


class QuerySubjects(TypedDict):
    subjects: list[QuerySubject]


class AssertionInfo(Described):
    type: str


class IncidentStatus(TypedDict):
    state: str
    message: NotRequired[str]
    lastUpdated: AuditStamp


class IncidentInfo(TypedDict):
    type: str
    title: NotRequired[str]
    description: NotRequired[str]
    entities: list[str]
    status: IncidentStatus
    created: AuditStamp


class FindingInfo(TypedDict):
    """Ours: what a monitor has found, on the incident that it has opened."""

    urn: str
    check: Literal["freshness", "volume", "nulls", "job", "test", "ingestion", "schema", "metadata"]
    message: str
    expected: str
    seen: str


class SeriesValue(TypedDict):
    timestampMillis: Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]


class Operation(SeriesValue):
    operationType: str
    lastUpdatedTimestamp: int


class RunStatus(SeriesValue):
    """Ours: an event in a run of a pipeline, a task or a dbt model."""

    runId: str
    status: str
    inputDatasets: NotRequired[list[str]]
    outputDatasets: NotRequired[list[str]]


class AssertionRunEvent(SeriesValue):
    runId: str
    asserteeUrn: str
    assertionUrn: str
    status: str


class Propagation(TypedDict):
    mode: Literal["none", "copies", "sensitive"]
