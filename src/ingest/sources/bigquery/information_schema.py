"""Reading a dataset in a few queries, however many tables it has."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING

from sqlglot import Dialect, TokenType
from sqlglot.errors import SqlglotError

from ingest import Json
from ingest.relational import Column, ForeignKey, Kind
from ingest.sources.bigquery.access import quoted
from ingest.sources.bigquery.errors import ApiError
from ingest.sources.bigquery.tables import BigQueryTable, Size, annotate, kind_of, table_of

if TYPE_CHECKING:
    from ingest.sources.bigquery.api import Api

METADATA = "bigquery.jobs.create, bigquery.tables.list or bigquery.tables.get"
KEYS_UNREAD = "Some keys cannot be read"
_LISTING = f"{METADATA}, or else bigquery.routines.list or bigquery.routines.get"
_SIZES = "bigquery.tables.getData"
_DIALECT = Dialect.get_or_raise("bigquery")
_STRINGS = (TokenType.STRING, TokenType.RAW_STRING)
_PARTITIONING = re.compile(r"^PARTITION BY (.*)", re.MULTILINE)
_QUERY = re.compile(r"^AS\s(.*?)[\s;]*\Z", re.MULTILINE | re.DOTALL)

# `*` takes the columns that only newer servers have, such as `policy_tags` and `ddl`.
_TABLES = "SELECT * FROM {}.TABLES"
_COLUMNS = """
    SELECT c.table_name AS name, c.column_name AS top_name, c.data_type AS top_type,
        c.is_nullable, c.is_hidden, c.is_partitioning_column, c.clustering_ordinal_position, p.*
    FROM {0}.COLUMNS AS c LEFT JOIN {0}.COLUMN_FIELD_PATHS AS p
        ON p.table_name = c.table_name AND p.column_name = c.column_name
    WHERE {1} ORDER BY c.table_name, c.ordinal_position, c.column_name
"""
_OPTIONS = "SELECT table_name, option_name, option_value FROM {}.TABLE_OPTIONS AS c WHERE {}"
_VIEWS = "SELECT table_name, view_definition, use_standard_sql FROM {}.VIEWS AS c WHERE {}"
_SNAPSHOTS = "SELECT * FROM {}.TABLE_SNAPSHOTS AS c WHERE {}"
_KEYS = """
    SELECT table_name, constraint_name, column_name, position_in_unique_constraint AS place
    FROM {}.KEY_COLUMN_USAGE ORDER BY table_name, constraint_name, ordinal_position
"""
_REFERRED = "SELECT * FROM {}.CONSTRAINT_COLUMN_USAGE"


class InformationSchemaReader:
    """Reads one dataset through the views of INFORMATION_SCHEMA."""

    def __init__(self, api: "Api", project: str, dataset: str, *, keys: bool) -> None:
        self._api, self._place, self._wants_keys = api, (project, dataset), keys
        self._views = f"{quoted(project, dataset)}.INFORMATION_SCHEMA"
        self._tables: dict[str, BigQueryTable] = {}
        self._may_have_keys = False
        self._chosen: dict[str, list[str]] = {}
        self.gaps: dict[str, str] = {}
        """Why a feature is missing from all tables."""

    def kinds(self) -> dict[str, Kind]:
        for row in self._api.rows(self._place[0], _TABLES.format(self._views), _LISTING):
            name = row["table_name"]
            table = self._tables[name] = BigQueryTable(name, kind_of(row["table_type"]))
            ddl = row.get("ddl") or ""
            self._may_have_keys |= not ddl or " KEY" in ddl
            _take_base(table, row)
            if partitioning := _PARTITIONING.search(_QUERY.sub("", ddl)):
                table.partition_unit = _unit(partitioning[1])
            if table.kind == "materialized view" and (query := _QUERY.search(ddl)):
                table.definition = query[1]
        return {name: table.kind or "table" for name, table in self._tables.items()}

    def sizes(self) -> dict[str, Size]:
        columns = "table_id, row_count, size_bytes, last_modified_time"
        sql = f"SELECT {columns} FROM {quoted(*self._place)}.__TABLES__"
        try:
            rows = map(dict.values, self._api.rows(self._place[0], sql, _SIZES))
            return {name: Size(*(number or 0 for number in numbers)) for name, *numbers in rows}
        except ApiError as error:
            self.gaps["Row counts and sizes cannot be read"] = str(error)
            return {}

    def describe(self, names: Sequence[str]) -> Iterator[BigQueryTable]:
        if not names:
            return
        # Thousands of old shards would otherwise be read for nothing.
        self._chosen = {"names": [*names]} if len(names) < len(self._tables) else {}
        tables = self._tables = {name: self._tables[name] for name in names}
        self._add_options()
        self._add_definitions()
        if self._wants_keys and self._may_have_keys:
            try:
                self._add_keys()
            except ApiError as error:
                self.gaps[KEYS_UNREAD] = str(error)
        for name, rows in groupby(self._ask(_COLUMNS), itemgetter("name")):
            if table := tables.pop(name, None):
                _add_columns(table, rows)
                yield table
        # Either it has no schema, as some external tables, or it has just been dropped.
        yield from (table for table in tables.values() if table.kind != "view" or table.definition)

    def _ask(self, template: str) -> Iterator[Json]:
        condition = "c.table_name IN UNNEST(@names)" if self._chosen else "TRUE"
        sql = template.format(self._views, condition)
        return self._api.rows(
            self._place[0], sql, METADATA, **self._chosen if "@names" in sql else {}
        )

    def _rows_by_table(self, template: str) -> Iterator[tuple[BigQueryTable, Json]]:
        rows = self._ask(template)
        return ((self._tables[r["table_name"]], r) for r in rows if r["table_name"] in self._tables)

    def _add_options(self) -> None:
        for table, row in self._rows_by_table(_OPTIONS):
            option, value = row["option_name"], row["option_value"] or ""
            if option == "description":
                table.description = "".join(_strings(value))
            elif option == "friendly_name":
                table.friendly_name = "".join(_strings(value))
            elif option == "labels":
                texts = _strings(value)
                table.labels = dict(zip(texts[::2], texts[1::2], strict=False))
            elif option == "uris":
                table.uris = _strings(value)
            elif option == "format":
                table.file_format = value.strip('"')
            elif option == "require_partition_filter":
                table.requires_partition_filter = value.lower() == "true"

    def _add_definitions(self) -> None:
        tables = self._tables.values()
        if any(table.kind == "view" for table in tables):
            for table, row in self._rows_by_table(_VIEWS):
                table.definition = row["view_definition"] or ""
                table.traced_sql = "" if row["use_standard_sql"] == "NO" else None
        if any(table.kind == "snapshot" and not table.copy_of for table in tables):
            for table, row in self._rows_by_table(_SNAPSHOTS):
                _take_base(table, row)
        for table in tables:
            if table.kind == "materialized view" and not table.definition:
                with suppress(ApiError):
                    table.definition = table_of(
                        self._api.table(*self._place, table.name)
                    ).definition

    def _add_keys(self) -> None:
        primary: dict[str, list[str]] = defaultdict(list)
        foreign: dict[tuple[str, str], list[Json]] = defaultdict(list)
        for row in self._ask(_KEYS):
            if row["place"] is None:
                primary[row["table_name"]].append(row["column_name"])
            else:
                foreign[row["table_name"], row["constraint_name"]].append(row)
        for name, table in self._tables.items():
            table.primary_key = primary.get(name, [])
        referred: dict[str, list[Json]] = defaultdict(list)
        for row in self._ask(_REFERRED) if foreign else ():
            referred[row["constraint_name"]].append(row)
        for (name, constraint), rows in foreign.items():
            try:
                if name in self._tables and (others := referred.get(constraint)):
                    key = self._foreign_key(constraint, rows, others, primary)
                    self._tables[name].foreign_keys.append(key)
            except ApiError as error:
                self.gaps[KEYS_UNREAD] = f"{constraint}: {error}"

    def _foreign_key(
        self, name: str, rows: list[Json], others: list[Json], primary: dict[str, list[str]]
    ) -> ForeignKey:
        path = itemgetter("table_catalog", "table_schema", "table_name")(others[0])
        targets = [row["column_name"] for row in others]
        # That view has no order, so with several columns it must come from the primary key.
        if len(targets) > 1:
            targets = primary.get(path[2], []) if path[:2] == self._place else []
            targets = targets or table_of(self._api.table(*path)).primary_key
        referred = [targets[row["place"] - 1] for row in rows if row["place"] <= len(targets)]
        return ForeignKey(name.rpartition(".")[2], [r["column_name"] for r in rows], path, referred)


def _take_base(table: BigQueryTable, row: Json) -> None:
    if row.get("base_table_name"):
        table.copy_of = row["base_table_catalog"], row["base_table_schema"], row["base_table_name"]


def _unit(partitioning: str) -> str:
    if partitioning.startswith("RANGE_BUCKET"):
        return "RANGE"
    unit = re.search(r", (HOUR|MONTH|YEAR)\)", partitioning)
    return unit[1] if unit else "DAY"


def _strings(value: str) -> list[str]:
    """An option's value is SQL."""
    try:
        return [token.text for token in _DIALECT.tokenize(value) if token.token_type in _STRINGS]
    except SqlglotError:
        return [value]


def _add_columns(table: BigQueryTable, rows: Iterable[Json]) -> None:
    clustering = {}
    for name, alike in groupby(rows, itemgetter("top_name")):
        paths = [*alike]
        row = paths[0]
        if row["is_partitioning_column"] == "YES":
            table.partition_column = "_PARTITIONTIME" if row["is_hidden"] == "YES" else name
        if row["is_hidden"] == "YES":
            continue
        column = Column(name, row["top_type"], nullable=row["is_nullable"] != "NO")
        table.columns.append(column)
        if row["clustering_ordinal_position"]:
            clustering[row["clustering_ordinal_position"]] = name
        for path in paths:
            annotate(column, path["field_path"], path["description"], path.get("policy_tags"))
    table.clustering = [clustering[place] for place in sorted(clustering)]
