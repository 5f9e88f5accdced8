"""Serves the tools over standard input and output."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractContextManager

from mcp.server.stdio import stdio_server

from ingest.catalog import Catalog
from ingest.mcp.protocol import build_server
from ingest.mcp.tool import Tool
from ingest.model import Json

_CALLS_AT_A_TIME = 2
"""Each may be a query, with all the memory that one is allowed."""


async def serve(opened: Callable[[], AbstractContextManager[Catalog]], person: str, *, edits: bool) -> None:
    """Answer until standard input ends. With `edits`, the assistant may edit for `person`.

    Each call opens the catalog, which may have been created or replaced since the last one.
    """
    turns = asyncio.Semaphore(_CALLS_AT_A_TIME)

    def call(tool: Tool, arguments: Json) -> str:
        with opened() as catalog:
            return tool.call(catalog, arguments, person)

    async def run(tool: Tool, arguments: Json) -> str:
        async with turns:
            return await asyncio.to_thread(call, tool, arguments)

    server = build_server(run, edits=edits)
    # While it is open, whatever else is printed goes to standard error.
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())
