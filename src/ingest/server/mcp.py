"""The route for assistants, and its part in the workers: one call of a tool."""

import msgspec

from ingest.catalog import Caller
from ingest.model import Json
from ingest.server.routing import Call, Reply, Routes
from ingest.server.settings import Settings

routes = Routes()


class ToolCall(msgspec.Struct):
    name: str
    arguments: Json


def may_edit(settings: Settings, caller: Caller) -> bool:
    """Return whether this caller's assistant gets the tool that edits."""
    return settings.mcp.allow_edits and caller.may("editor")


@routes.add("POST /mcp", "reader")
def call_tool(call: Call, body: ToolCall) -> Reply:
    """Return a tool's answer. `mcp_transport` has taken the call out of the protocol's message."""
    from ingest.mcp.tools import tool_named

    tool = tool_named(body.name, edits=may_edit(call.settings, call.request.caller))
    return Reply(tool.call(call.catalog, body.arguments, call.person).encode())
