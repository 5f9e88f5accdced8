"""The API's OpenAPI description, which comes from the handlers' annotations."""

import inspect
import re
from collections.abc import Sequence
from importlib.metadata import version

import msgspec

from ingest.model import Json
from ingest.server.routing import JSON, Problem, Route

_REFERENCE = "#/components/schemas/{name}"
_ABOUT = (
    "Every error has a `message`. A 4xx is the request's fault; after a 503, send it again. "
    "DataHub's own routes are served too, and are not listed here."
)


def describe(routes: Sequence[Route]) -> Json:
    """Return the OpenAPI description of those routes that have a tag."""
    routes = [route for route in routes if route.tag]
    types = [Problem, *(kind for r in routes for kind in r.types.values())]
    schemas, components = msgspec.json.schema_components(types, ref_template=_REFERENCE)
    schema_of, paths = dict(zip(map(repr, types), schemas, strict=True)), dict[str, Json]()
    queries = set()
    for route in routes:
        schema = {name: schema_of[repr(kind)] for name, kind in route.types.items()}
        summary, _, more = (inspect.getdoc(route.handler) or "").partition("\n\n")
        operation: Json = {
            "operationId": route.handler.__name__,
            "tags": [route.tag],
            "summary": summary,
            "description": f"{more}\n\nIt needs the {route.role} role.".strip(),
            "responses": {
                "200": _content("Done.", schema["return"]),
                "4XX": _content("Refused. Nothing was stored.", schemas[0]),
                "503": _content("Busy. Try again.", schemas[0]),
            },
        }
        if "query" in schema:
            queries.add(name := schema["query"]["$ref"].rpartition("/")[2])
            operation["parameters"] = _parameters(route, components[name])
        if "body" in schema:
            content = {JSON: {"schema": schema["body"]}}
            operation["requestBody"] = {"required": True, "content": content}
        paths.setdefault(route.path, {})[route.method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {"title": "ingest", "version": version("ingest"), "description": _ABOUT},
        "paths": paths,
        "security": [{"token": []}],
        "components": {
            "schemas": {name: each for name, each in components.items() if name not in queries},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _content(description: str, schema: Json) -> Json:
    return {"description": description, "content": {JSON: {"schema": schema}}}


def _parameters(route: Route, query: Json) -> list[Json]:
    in_path, listed = re.findall(r"{(\w+)}", route.path), []
    for name, schema in query["properties"].items():
        # A URL has no null: such a parameter is left out.
        if "anyOf" in schema:
            schema = next(each for each in schema["anyOf"] if each.get("type") != "null")
        place = {"name": name, "in": "path" if name in in_path else "query"}
        told = {"description": schema["description"]} if "description" in schema else {}
        listed.append(place | told | {"required": name in query["required"], "schema": schema})
    return listed
