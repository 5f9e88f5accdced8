"""The `sql` tool, which runs the reports too."""

from typing import Annotated

from msgspec import Meta

from ingest.api.errors import ConfigError
from ingest.catalog import REPORTS, TABLES, Catalog, ReportRequest
from ingest.mcp.answers import Answer, Page, present
from ingest.mcp.tool import Arguments, Limit, Offset, Text
from ingest.mcp.tools.naming import find

_REPORTS = "\n".join(f"{name}: {report.description}" for name, report in REPORTS.items())
# Without the types, since a client may cut a long description short.
_TABLES = "\n".join(
    f"{name}({', '.join(c.name + '[]' * c.type.endswith('[]') for c in table.columns)})"
    for name, table in TABLES.items()
)
APPENDIX = f"Reports:\n{_REPORTS}\nTables:\n{_TABLES}"


class Sql(Arguments):
    query: Annotated[str, Meta(description="One SELECT. ORDER it to page it.")] = ""
    report: Annotated[Text, Meta(description="In place of a query: a report's name.")] = ""
    dataset: Annotated[Text, Meta(description="For `similar`: only the copies of this.")] = ""
    offset: Offset = 0
    limit: Limit = 50


def sql(catalog: Catalog, asked: Sql) -> Answer:
    """Run a report, or a read-only DuckDB query over the catalog's own tables, listed below.

    Use it to count, group or list across many assets, or to find personal data. It cannot read the
    rows of the tables that the catalog describes. DESCRIBE gives types.
    """
    if bool(asked.query) == bool(asked.report) or (asked.query and asked.dataset):
        raise ConfigError("Give either `query` or `report`. `dataset` goes with a report.")
    end = asked.offset + asked.limit
    if asked.query:
        found = catalog.sql(asked.query, end)
    else:
        dataset = find(catalog, asked.dataset) if asked.dataset else None
        found = catalog.report(ReportRequest(name=asked.report, limit=end, dataset=dataset))
    rows = [*map(tuple, found.rows[asked.offset :])]
    page = Page("rows", rows, asked.offset, None if found.truncated else len(found.rows))
    return Answer(present(about=found.notes, columns=tuple(found.columns)), page)
