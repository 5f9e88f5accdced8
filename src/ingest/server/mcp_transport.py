"""Speaks MCP's Streamable HTTP in the listening process, which imports this on the first request.

The SDK sees a request only once it has been admitted and read, and tools run in the workers.
"""

import json
from dataclasses import replace

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import Message, Scope

from ingest.mcp.protocol import build_server
from ingest.mcp.tool import Tool
from ingest.model import Json
from ingest.server.errors import Failure, HttpError, failure_of
from ingest.server.mcp import may_edit
from ingest.server.routing import JSON, Reply, WorkRequest
from ingest.server.settings import Settings
from ingest.server.workers import Lanes


async def answer(scope: Scope, request: WorkRequest, lanes: Lanes, settings: Settings) -> Reply:
    """Answer one message. Nothing outlasts it, so any server can take the next."""

    async def run(tool: Tool, arguments: Json) -> str:
        body = json.dumps({"name": tool.name, "arguments": arguments}).encode()
        work = replace(request, lane=tool.lane, headers={"content-type": JSON}, body=body)
        try:
            lanes.refuse_if_full(tool.lane)
            result = await lanes.answer(work)
        except Exception as error:
            result = failure_of(error)
        if isinstance(result, Failure):
            raise HttpError(result.status, result.message)
        return result.body.decode()

    reply = Reply()
    incoming: list[Message] = [{"type": "http.request", "body": request.body}]

    async def receive() -> Message:
        return incoming.pop() if incoming else {"type": "http.disconnect"}

    async def send(message: Message) -> None:
        if message["type"] == "http.response.start":
            reply.status = message["status"]
            reply.media_type = dict(message["headers"]).get(b"content-type", b"").decode() or JSON
        else:
            reply.body += message.get("body", b"")

    server = build_server(run, edits=may_edit(settings, request.caller))
    manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
    async with manager.run():
        await manager.handle_request(scope, receive, send)
    return reply
