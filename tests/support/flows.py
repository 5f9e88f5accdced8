"""Builds catalogs of tables with column lineage, and reads what their columns inherit."""

from ingest.model.aspects import no_stamp
from ingest.model.urn import field_urn
from tests.support.workspace import entry, urn


def entity(name):
    """A table's URN, or with `dbt:` in front its dbt node's."""
    platform, _, table = name.rpartition(":")
    return name if name.startswith("urn:") else urn(table, platform or "sqlite")


def column_urn(name):
    table, _, column = name.partition(".")
    return field_urn(entity(table), column)


def field(path, *tags, description=None, terms=()):
    kind = {"type": {"com.linkedin.schema.StringType": {}}}
    made = {"fieldPath": path, "type": kind, "nativeDataType": "TEXT"}
    if tags:
        made["globalTags"] = {"tags": [{"tag": f"urn:li:tag:{tag}"} for tag in tags]}
    if terms:
        listed = [{"urn": f"urn:li:glossaryTerm:{term}"} for term in terms]
        made["glossaryTerms"] = {"terms": listed, "auditStamp": no_stamp()}
    return made | ({"description": description} if description else {})


def edge(upstreams, downstream, operation="COPY"):
    """`upstreams` are as in `a.x b.y`."""
    return {
        "upstreamType": "FIELD_SET",
        "downstreamType": "FIELD",
        "upstreams": [*map(column_urn, upstreams.split())],
        "downstreams": [column_urn(downstream)],
    } | ({"transformOperation": operation} if operation else {})


def table(name, *fields, edges=(), reads=(), siblings=None):
    """The entries of a table. A field may be just a name."""
    schema = {
        "schemaName": name,
        "platform": "urn:li:dataPlatform:sqlite",
        "version": 0,
        "hash": "",
        "platformSchema": {"com.linkedin.schema.OtherSchema": {"rawSchema": ""}},
        "fields": [field(each) if isinstance(each, str) else each for each in fields],
    }
    aspects = {"schemaMetadata": schema, "status": {"removed": False}}
    if edges or reads:
        upstreams = [{"dataset": entity(each), "type": "TRANSFORMED"} for each in reads]
        aspects["upstreamLineage"] = {"upstreams": upstreams, "fineGrainedLineages": [*edges]}
    if siblings is not None:
        aspects["siblings"] = {"siblings": [*map(entity, siblings)], "primary": False}
    return [entry(entity(name), aspect, body) for aspect, body in aspects.items()]


def job(name, inputs, outputs, edges=()):
    ends = {"inputDatasets": [*map(entity, inputs)], "outputDatasets": [*map(entity, outputs)]}
    task = f"urn:li:dataJob:(urn:li:dataFlow:(airflow,flow,PROD),{name})"
    return [entry(task, "dataJobInputOutput", ends | {"fineGrainedLineages": [*edges]})]


def marked(work, *arguments):
    """The columns that `ingest columns` lists, as `table.column`."""
    return [f"{row['name']}.{row['column']}" for row in work.json("columns", *arguments)]
