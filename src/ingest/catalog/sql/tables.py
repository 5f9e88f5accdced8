"""The flat tables and their columns. They are a promise: add to them, and change nothing."""

from typing import Literal, NamedTuple

TEXT, TEXTS, FLAG, COUNT = "VARCHAR", "VARCHAR[]", "BOOLEAN", "BIGINT"
SHARE, DAY, TIME = "DOUBLE", "DATE", "TIMESTAMPTZ"
FileFormat = Literal["parquet", "csv"]
MAX_ROWS = 1_000_000
"""The most that a command or a request can ask a query for."""


class FlatColumn(NamedTuple):
    """Describes a column. Its type is DuckDB's."""

    name: str
    type: str
    description: str


class FlatTable(NamedTuple):
    """Describes a table that queries can name."""

    name: str
    description: str
    columns: list[FlatColumn]

    @property
    def names(self) -> list[str]:
        """The names of its columns."""
        return [column.name for column in self.columns]


def _table(name: str, description: str, *columns: tuple[str, str, str]) -> FlatTable:
    return FlatTable(name, description, [*map(FlatColumn._make, columns)])


def _labels(kind: str) -> FlatTable:
    return _table(
        f"{kind}s",
        f"One row for each {kind} on an entity or a column, the inherited ones included.",
        *_ENTITY,
        ("column_name", TEXT, f"The column, or null if the {kind} is on the whole entity."),
        (kind, TEXT, f"The {kind}'s name."),
        (f"{kind}_urn", TEXT, "Its URN."),
        ("sensitive", FLAG, "It marks personal or secret data."),
        ("inherited", FLAG, "It came along column lineage."),
        ("origin", TEXT, "If so, the URN of the dataset where it was put."),
        ("origin_column", TEXT, "The column there."),
    )


_ENTITY = (("urn", TEXT, "The entity's URN."), ("name", TEXT, "Its name."))
_DATASET = (("dataset", TEXT, "The dataset's URN."), ("dataset_name", TEXT, "Its name."))
_CURATION = (
    ("platform", TEXT, "Such as `snowflake` or `looker`."),
    ("instance", TEXT, "The platform instance, if it has one."),
    ("env", TEXT, "Such as `PROD`."),
    ("kind", TEXT, "What its source calls it, such as `Table` or `View`."),
    ("container", TEXT, "The URN of the schema or folder that holds it."),
    ("description", TEXT, "A person's, or else a source's. Null if it has none."),
    ("domain", TEXT, "The name of its domain, or of one if it has several."),
    ("deprecated", FLAG, "It should no longer be used."),
    ("health", TEXT, "`failing`, `warning`, `upstream` (fed by a failing asset) or `healthy`."),
    ("owners", TEXTS, "Its owners' ids."),
    ("tags", TEXTS, "The names of its own tags, without its columns'."),
    ("terms", TEXTS, "The names of its own glossary terms."),
    ("uses", COUNT, "The most queries or views in one of its last 7 usage figures, or 0."),
    ("last_used", DAY, "The last day with a logged query or view."),
)

_TABLES = (
    _table(
        "datasets",
        "One row for each table, view, topic or file. A table and its dbt node are one row.",
        ("urn", TEXT, "Its URN, by which the other tables refer to it."),
        ("name", TEXT, "Its whole name, such as `shop.main.orders`."),
        *_CURATION,
        ("column_count", COUNT, "Its rows in `columns`."),
        ("row_count", COUNT, "The newest count of all its rows."),
        ("size_bytes", COUNT, "Its size, where that came with the count or after it."),
        ("last_updated", TIME, "When its rows last changed, if a source tells."),
        ("created", TIME, "When it was made, if a source tells."),
        ("first_seen", TIME, "When the catalog first had it under this name."),
        ("siblings", TEXTS, "The URNs of the other datasets that this row stands for."),
    ),
    _table(
        "entities",
        "One row for each entity that is no dataset: dashboards, jobs, containers and the rest.",
        *_ENTITY,
        ("type", TEXT, "Such as `dashboard`, `chart`, `dataJob`, `container` or `glossaryTerm`."),
        *_CURATION,
    ),
    _table(
        "columns",
        "One row for each column of a dataset.",
        *_DATASET,
        ("name", TEXT, "The column's name. A nested field's is like `address.city`."),
        ("position", COUNT, "Its place in the schema, from 1."),
        ("type", TEXT, "As its source spells it."),
        ("data_type", TEXT, "The same on all platforms: `string`, `number`, `time` and so on."),
        ("nullable", FLAG, "It may hold nulls."),
        ("is_key", FLAG, "It is a part of the primary key."),
        ("description", TEXT, "A person's, or else a source's, or else an inherited one."),
        ("sensitive", FLAG, "It has or inherits a tag or a term for personal or secret data."),
        ("tags", TEXTS, "The names of the tags that it has or inherits."),
        ("terms", TEXTS, "The names of the terms that it has or inherits."),
        ("null_count", COUNT, "Its nulls, in the dataset's newest profile of columns."),
        ("null_fraction", SHARE, "Their share of the profiled rows, from 0 to 1."),
        ("distinct_count", COUNT, "Its distinct values there."),
        ("min_value", TEXT, "Its least value there."),
        ("max_value", TEXT, "Its greatest value there."),
        ("sampled", FLAG, "That profile is of only some of the rows."),
    ),
    _table(
        "lineage",
        "One row for each hop of lineage, between datasets, jobs, charts and dashboards.",
        (
            "upstream",
            TEXT,
            "The URN that data comes from. The catalog may know nothing else of it.",
        ),
        ("upstream_name", TEXT, "Its name."),
        ("upstream_type", TEXT, "Its type, such as `dataset` or `dataJob`."),
        ("downstream", TEXT, "The URN that data goes to."),
        ("downstream_name", TEXT, "Its name."),
        ("downstream_type", TEXT, "Its type."),
    ),
    _table(
        "column_lineage",
        "One row for each hop from a column, and for each way in which it is used there.",
        ("upstream", TEXT, "The URN of the dataset that is read."),
        ("upstream_name", TEXT, "Its name."),
        ("upstream_column", TEXT, "The column that is read."),
        ("downstream", TEXT, "The URN of the reader."),
        ("downstream_name", TEXT, "Its name."),
        ("downstream_column", TEXT, "The column that the values go to, or null if there is none."),
        ("kind", TEXT, "`value` if the values flow, or a use such as `filter`, `join` or `group`."),
        ("expression", TEXT, "How the downstream column is computed, if a source tells."),
        ("job", TEXT, "The URN of the job that does it, if one does."),
    ),
    _table(
        "joins",
        "One row for each way in which a dataset is joined to another, seen from either side.",
        *_DATASET,
        ("partner", TEXT, "The other dataset's URN."),
        ("partner_name", TEXT, "Its name."),
        ("dataset_columns", TEXTS, "The dataset's columns that are compared."),
        ("partner_columns", TEXTS, "The partner's, in the same order."),
        ("evidence", TEXTS, "Where it was seen, such as `foreign key`, `view` or `query`."),
        ("uses", COUNT, "The definitions that have it, and recent runs of logged queries that do."),
    ),
    _table(
        "owners",
        "One row for each owner of an entity, in each role.",
        *_ENTITY,
        ("owner", TEXT, "The id of the person or the group."),
        ("owner_urn", TEXT, "Their URN."),
        ("is_group", FLAG, "The owner is a group."),
        ("kind", TEXT, "The role, such as `TECHNICAL_OWNER`."),
    ),
    _labels("tag"),
    _labels("term"),
    _table(
        "usage",
        "One row for each dataset, chart or dashboard and each day that a log has figures for.",
        *_ENTITY,
        ("day", DAY, "In UTC. The figures of a week or a month stand on its first day."),
        ("days", COUNT, "How many days the figures cover, which is usually 1."),
        ("uses", COUNT, "The queries or views."),
        ("feeding_uses", COUNT, "Those of the queries that lineage cites as writing a table."),
        ("users", COUNT, "How many people or accounts made them."),
    ),
    _table(
        "tests",
        "One row for each data test, with its newest result.",
        ("urn", TEXT, "The test's URN."),
        ("name", TEXT, "Its description, or else its name."),
        *_DATASET,
        ("column_name", TEXT, "The first column that it tests, if it names any."),
        ("kind", TEXT, "Such as `dbt`, `dbt Freshness` or `VOLUME`."),
        ("status", TEXT, "`passed`, `warned`, `failed` or `error`. Null if it has never run."),
        ("last_run", TIME, "The time of that result."),
    ),
    _table(
        "runs",
        "One row for each change to the catalog, newest first, as `ingest list-runs` has them.",
        ("run_id", TEXT, "Its id."),
        ("pipeline", TEXT, "Its pipeline, or a person's name after `@`."),
        ("kind", TEXT, "Such as `run`, `push`, `edit` or `delete`."),
        ("status", TEXT, "Such as `succeeded`, `partial`, `failed` or `rolled_back`."),
        ("started_at", TIME, "When it started."),
        ("ended_at", TIME, "When it ended."),
        ("summary", TEXT, "What it did, if it says."),
        ("project_run", TEXT, "The id of the project's run that it is a part of."),
    ),
)
TABLES = {table.name: table for table in _TABLES}


def table_listing() -> str:
    """Return the tables and their columns as text."""
    lines = []
    for name, description, columns in _TABLES:
        lines.append(f"{name}: {description}")
        lines += [*(f"  {c.name:<18} {c.type:<12} {c.description}" for c in columns), ""]
    return "\n".join(lines).rstrip()
