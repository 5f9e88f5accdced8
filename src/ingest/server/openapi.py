"""The API's own documentation: its OpenAPI description, and the pages that explore it.

The description comes from the handlers' annotations. The browser fetches Swagger UI and GraphiQL,
at pinned digests.
"""

import base64
import hashlib
import inspect
import re
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.metadata import version

import msgspec

from ingest.model import Json
from ingest.server.routing import JSON, Call, Problem, Reply, Route, Routes

_REFERENCE = "#/components/schemas/{name}"
_ABOUT = (
    "Every error has a `message`. A 4xx is the request's fault; after a 503, send it again. "
    "DataHub's own routes are served too, and are not listed here."
)
_CDN = "https://cdn.jsdelivr.net/npm"
SWAGGER = {
    "swagger-ui-dist@5.17.14/swagger-ui.css": (
        "wxLW6kwyHktdDGr6Pv1zgm/VGJh99lfUbzSn6HNHBENZlCN7W602k9VkGdxuFvPn"
    ),
    "swagger-ui-dist@5.17.14/swagger-ui-bundle.js": (
        "wmyclcVGX/WhUkdkATwhaK1X1JtiNrr2EoYJ+diV3vj4v6OC5yCeSu+yW13SYJep"
    ),
}
GRAPHIQL = {
    "graphiql@3.8.3/graphiql.min.css": (
        "Mq3vbRBY71jfjQAt/DcjxUIYY33ksal4cgdRt9U/hNPvHBCaT2JfJ/PTRiPKf0aM"
    ),
    "react@18.3.1/umd/react.production.min.js": (
        "DGyLxAyjq0f9SPpVevD6IgztCFlnMF6oW/XQGmfe+IsZ8TqEiDrcHkMLKI6fiB/Z"
    ),
    "react-dom@18.3.1/umd/react-dom.production.min.js": (
        "gTGxhz21lVGYNMcdJOyq01Edg0jhn/c22nsx0kyqP0TxaV5WVdsSH1fSDUf5YJj1"
    ),
    "graphiql@3.8.3/graphiql.min.js": (
        "HbRVEFG0JGJZeAHCJ9Xm2+tpknBQ7QZmNlO/DgZtkZ0aJSypT96YYGRNod99l9Ie"
    ),
}
_START_SWAGGER = "SwaggerUIBundle({url: '/api/openapi.json', dom_id: '#app', validatorUrl: null})"
_WITHOUT_GRAPHIQL = "Any GraphQL client can use this address."
_START_GRAPHIQL = """
ReactDOM.createRoot(document.getElementById('app')).render(React.createElement(GraphiQL, {
  fetcher: GraphiQL.createFetcher({url: '/api/graphql', enableIncrementalDelivery: false}),
  defaultQuery: '{\\n  search(query: "") {\\n    total\\n    entities { urn name }\\n  }\\n}\\n',
}))
"""


def routes_for(described: Sequence[Route]) -> Routes:
    """Return the routes that serve these routes' description, and the pages that explore them."""
    routes, made = Routes("/api"), cache(lambda: describe(described))

    @routes.add("GET /openapi.json", None)
    def description(call: Call) -> Json:
        return made()

    @routes.add("GET /docs", None)
    def swagger(call: Call) -> Reply:
        return _page("REST API", SWAGGER, _START_SWAGGER, "/api/openapi.json describes the API.")

    @routes.add("GET /graphql", None)
    def graphiql(call: Call) -> Reply:
        return _page("GraphQL", GRAPHIQL, _START_GRAPHIQL, _WITHOUT_GRAPHIQL)

    return routes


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


def _page(title: str, files: Mapping[str, str], script: str, otherwise: str) -> Reply:
    tags = []
    for name, digest in files.items():
        place = f'"{_CDN}/{name}" integrity="sha384-{digest}" crossorigin="anonymous"'
        link, loader = f'<link rel="stylesheet" href={place}>', f"<script src={place}></script>"
        tags.append(link if name.endswith(".css") else loader)
    html = (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title>'
        '<link rel="icon" href="data:,"><body style="margin:0"><div id="app" style="height:100vh">'
        f"This page loads its scripts from the internet. {otherwise}</div>"
        f"{''.join(tags)}<script>{script}</script>"
    )
    own = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    scripts = " ".join(f"{_CDN}/{name}" for name in files if name.endswith(".js"))
    policy = (
        f"default-src 'self' data:; script-src {scripts} 'sha256-{own}'; "
        f"style-src {_CDN}/ 'unsafe-inline'; frame-ancestors 'none'"
    )
    return Reply(html.encode(), 200, "text/html", [("Content-Security-Policy", policy)])
