"""The API's description, its reference page, and a page to try GraphQL on."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

import graphql

from ingest.model import Json
from ingest.server.graphql.schema import schema_for
from ingest.server.openapi import describe
from ingest.server.portal.rendering import render
from ingest.server.routing import Call, Reply, Route, Routes


def routes_for(described: Sequence[Route]) -> list[Route]:
    """Return the routes that serve these routes' description, and the pages that explore them."""
    routes, pages = Routes("/api"), Routes("/api", pages=True)
    made = cache(lambda: describe(described))

    @routes.add("GET /openapi.json", None)
    def description(call: Call) -> Json:
        return made()

    @pages.add("GET /docs", None)
    def reference(call: Call) -> Reply:
        by_tag = defaultdict(list)
        for path, operations in made()["paths"].items():
            for method, operation in operations.items():
                by_tag[operation["tags"][0]].append((method.upper(), path, operation))
        return render(call, "api_reference", None, api=made(), by_tag=by_tag)

    @pages.add("GET /graphql", None)
    def query_page(call: Call) -> Reply:
        return render(call, "graphql", None)

    # The schema has the types that the catalog declares, which are not for everybody to read.
    @pages.add("GET /graphql/schema", "reader")
    def query_page_with_schema(call: Call) -> Reply:
        types = {
            name: graphql.print_type(kind)
            for name, kind in sorted(schema_for(call.types).type_map.items())
            if not (name.startswith("__") or graphql.is_specified_scalar_type(kind))
        }
        roots = {name: types[name] for name in ("Query", "Mutation") if name in types}
        return render(call, "graphql", None, types=roots | types)

    return [*routes, *pages]
