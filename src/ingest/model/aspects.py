"""The shapes of the aspects that we model.

A body is a plain dict in DataHub's JSON form. These types only check it, so fields that they do
not name pass through.
"""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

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


class Shape(Struct, gc=False):
    """The base of every shape. msgspec checks a struct several times as fast as a `TypedDict`."""


class AuditStamp(Shape):
    time: int
    actor: str


class Status(Shape):
    removed: bool | UnsetType = UNSET


class Owner(Shape):
    owner: str
    type: OwnerType
    typeUrn: str | UnsetType = UNSET


class Ownership(Shape):
    owners: list[Owner]
    lastModified: AuditStamp | UnsetType = UNSET


class Tag(Shape):
    tag: str


class GlobalTags(Shape):
    tags: list[Tag]


class Term(Shape):
    urn: str


class GlossaryTerms(Shape):
    terms: list[Term]
    auditStamp: AuditStamp


class Domains(Shape):
    domains: list[str]


class Link(Shape):
    url: str
    description: str
    createStamp: AuditStamp


class InstitutionalMemory(Shape):
    elements: list[Link]


class SubTypes(Shape):
    typeNames: list[str]


class Container(Shape):
    container: str


class DataPlatformInstance(Shape):
    platform: str
    instance: str | UnsetType = UNSET


class BrowsePaths(Shape):
    paths: list[str]


class BrowsePathEntry(Shape):
    id: str
    urn: str | UnsetType = UNSET


class BrowsePathsV2(Shape):
    path: list[BrowsePathEntry]


class Siblings(Shape):
    siblings: list[str]
    primary: bool


class Described(Shape):
    description: str | UnsetType = UNSET
    externalUrl: str | UnsetType = UNSET
    customProperties: dict[str, str] | UnsetType = UNSET


class DatasetProperties(Described):
    name: str | UnsetType = UNSET
    qualifiedName: str | UnsetType = UNSET


class Named(Described, kw_only=True):
    name: str


class Titled(Shape):
    title: str
    description: str
    lastModified: dict[str, Any]
    customProperties: dict[str, str] | UnsetType = UNSET


class GlossaryNodeInfo(Described, kw_only=True):
    definition: str
    name: str | UnsetType = UNSET


class GlossaryTermInfo(GlossaryNodeInfo, kw_only=True):
    termSource: str


class FieldType(Shape):
    type: Annotated[dict[FieldTypeName, dict[str, Any]], _ONE_MEMBER]


class FieldNotes(Shape):
    fieldPath: str
    description: str | UnsetType = UNSET
    globalTags: GlobalTags | UnsetType = UNSET
    glossaryTerms: GlossaryTerms | UnsetType = UNSET


class SchemaField(FieldNotes, kw_only=True):
    type: FieldType
    nativeDataType: str
    nullable: bool | UnsetType = UNSET
    isPartOfKey: bool | UnsetType = UNSET


class ForeignKey(Shape):
    name: str
    sourceFields: list[str]
    foreignFields: list[str]
    foreignDataset: str


class SchemaMetadata(Shape):
    schemaName: str
    platform: str
    version: int
    hash: str
    platformSchema: Annotated[dict[str, dict[str, Any]], _ONE_MEMBER]
    fields: list[SchemaField]
    primaryKeys: list[str] | UnsetType = UNSET
    foreignKeys: list[ForeignKey] | UnsetType = UNSET


class EditableSchemaMetadata(Shape):
    editableSchemaFieldInfo: list[FieldNotes]


class ColumnStops(Shape):
    fieldPath: str
    stoppedTags: list[str] | UnsetType = UNSET
    stoppedTerms: list[str] | UnsetType = UNSET


class InheritanceStops(Shape):
    columns: list[ColumnStops]


class InputField(Shape):
    schemaFieldUrn: str
    schemaField: SchemaField | UnsetType = UNSET


class InputFields(Shape):
    fields: list[InputField]


class ViewProperties(Shape):
    materialized: bool
    viewLogic: str
    viewLanguage: str


class Upstream(Shape):
    dataset: str
    type: Literal["COPY", "TRANSFORMED", "VIEW"]


class FineGrainedLineage(Shape):
    upstreamType: Literal["FIELD_SET", "DATASET", "NONE"]
    downstreamType: Literal["FIELD", "FIELD_SET"]
    upstreams: list[str] | UnsetType = UNSET
    downstreams: list[str] | UnsetType = UNSET
    transformOperation: str | UnsetType = UNSET


class UpstreamLineage(Shape):
    upstreams: list[Upstream]
    fineGrainedLineages: list[FineGrainedLineage] | UnsetType = UNSET


class DataJobInputOutput(Shape):
    inputDatasets: list[str]
    outputDatasets: list[str]
    fineGrainedLineages: list[FineGrainedLineage] | UnsetType = UNSET


class QueryStatement(Shape):
    value: str


class QueryProperties(Described, kw_only=True):
    statement: QueryStatement
    source: Literal["MANUAL", "SYSTEM"]
    created: AuditStamp
    lastModified: AuditStamp


class QuerySubject(Shape):
    entity: str


class QuerySubjects(Shape):
    subjects: list[QuerySubject]


class AssertionInfo(Described, kw_only=True):
    type: str


class IncidentStatus(Shape, kw_only=True):
    state: str
    message: str | UnsetType = UNSET
    lastUpdated: AuditStamp


class IncidentInfo(Shape, kw_only=True):
    type: str
    title: str | UnsetType = UNSET
    description: str | UnsetType = UNSET
    entities: list[str]
    status: IncidentStatus
    created: AuditStamp


class FindingInfo(Shape):
    """Ours: what a monitor has found, on the incident that it has opened."""

    urn: str
    check: Literal["freshness", "volume", "nulls", "job", "test", "ingestion", "schema", "metadata"]
    message: str
    expected: str
    seen: str


class SeriesValue(Shape):
    timestampMillis: Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]


class Operation(SeriesValue):
    operationType: str
    lastUpdatedTimestamp: int


class RunStatus(SeriesValue):
    """Ours: an event in a run of a pipeline, a task or a dbt model."""

    runId: str
    status: str
    inputDatasets: list[str] | UnsetType = UNSET
    outputDatasets: list[str] | UnsetType = UNSET


class AssertionRunEvent(SeriesValue):
    runId: str
    asserteeUrn: str
    assertionUrn: str
    status: str


class Propagation(Shape):
    mode: Literal["none", "copies", "sensitive"]
