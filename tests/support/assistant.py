"""The MCP SDK's own client, for tests that are not asynchronous."""

import json
import os
import sys
from contextlib import asynccontextmanager, contextmanager

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from ingest.mcp.answers import BUDGET


class Assistant:
    def __init__(self, portal, client):
        self._portal, self._client = portal, client

    def tools(self):
        return {tool.name: tool for tool in self._portal.call(self._client.list_tools).tools}

    def answer(self, tool, /, **arguments):
        return json.loads(self._text(tool, arguments, fails=False))

    def ask(self, tool, /, **arguments):
        return self.answer(tool, **arguments)["data"]

    def error(self, tool, /, **arguments):
        return self._text(tool, arguments, fails=True)

    def _text(self, tool, arguments, fails):
        result = self._portal.call(self._client.call_tool, tool, arguments)
        (content,) = result.content
        assert result.is_error == fails, content.text
        assert len(content.text) <= BUDGET
        return content.text


@contextmanager
def _connected(client):
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client) as entered:
        yield Assistant(portal, entered)


def over_stdio(catalog, *flags, mode="auto", **environment):
    arguments = ["-m", "ingest", "mcp", "--catalog", str(catalog), *flags]
    environment = {"DATAHUB_SKIP_CONFIG": "true", "PATH": os.environ["PATH"], **environment}
    program = StdioServerParameters(command=sys.executable, args=arguments, env=environment)
    return _connected(Client(program, mode=mode, read_timeout_seconds=120))


def over_http(api, mode="auto"):
    @asynccontextmanager
    async def client():
        headers = {"Authorization": f"Bearer {api.token}"} if api.token else {}
        async with httpx2.AsyncClient(headers=headers, timeout=120, trust_env=False) as http:
            transport = streamable_http_client(f"{api.url}/mcp", http_client=http)
            async with Client(transport, mode=mode) as entered:
                yield entered

    return _connected(client())
