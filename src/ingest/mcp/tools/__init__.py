"""The tools. Each is written once, against the `Catalog` protocol."""

from ingest.api.errors import ConfigError
from ingest.mcp.tool import Tool
from ingest.mcp.tools import assets, changes, discussion, editing, finding, health, lineage, queries

_TOOLS = (
    Tool("search", "Search the catalog", finding.search),
    Tool("describe", "Describe an asset", assets.describe),
    Tool("lineage", "Lineage and impact", lineage.lineage),
    Tool("joins", "Joins and common queries", assets.joins),
    Tool("health", "Health", health.health, "long"),
    Tool("changes", "Changes", changes.changes),
    Tool("threads", "Threads", discussion.threads),
    Tool("comment", "Comment in a thread", discussion.comment, "write"),
    Tool("sql", "Query the catalog, or run a report", queries.sql, "sql", queries.APPENDIX),
    Tool("suggest", "Suggest an edit", editing.suggest, "write"),
    Tool("edit", "Edit an asset", editing.edit, "write", edits=True),
)


def tools(*, edits: bool) -> list[Tool]:
    """List the tools: with `edits`, the one that edits too."""
    return [tool for tool in _TOOLS if edits or not tool.edits]


def tool_named(name: str, *, edits: bool) -> Tool:
    """Return one of `tools`, or raise."""
    offered = {tool.name: tool for tool in tools(edits=edits)}
    if name not in offered:
        raise ConfigError(f"There is no tool `{name[:100]}`. There are {', '.join(offered)}.")
    return offered[name]
