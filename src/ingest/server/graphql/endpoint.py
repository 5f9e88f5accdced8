"""Parses, limits and runs a GraphQL operation, in one transaction."""

from typing import Annotated, Any

import graphql as g
import msgspec

from ingest.api.errors import ConfigError, IngestError
from ingest.model import Json, ModelError
from ingest.server.datahub import search as datahub
from ingest.server.errors import failure_of
from ingest.server.graphql import cost
from ingest.server.graphql.loading import MAX_OBJECTS, Loader, TooManyObjects
from ingest.server.graphql.schema import default_resolver, schema_for
from ingest.server.routing import Call, Reply, Routes, json_reply

routes = Routes("/api", "GraphQL")

_MAX_CHARACTERS = 500_000
_MAX_ERRORS = 20
_EXPLAINED = IngestError | ModelError | g.GraphQLError


class Operation(msgspec.Struct):
    query: Annotated[
        str, msgspec.Meta(max_length=_MAX_CHARACTERS, examples=["{ search { total } }"])
    ]
    variables: Json | None = None
    operationName: str | None = None


class _Failed(Exception):
    def __init__(self, errors: list[g.GraphQLError]) -> None:
        self.errors = errors[:_MAX_ERRORS]


@routes.add("POST /graphql", "reader", reply=Json)
def graphql(call: Call, body: Operation) -> Json | Reply:
    """A query, or a mutation, which needs the editor role.

    An error anywhere fails the whole operation. A browser gets a query page at this address.
    """
    try:
        return {"data": _execute(call, body)}
    except _Failed as failure:
        errors = failure.errors
    except (g.GraphQLError, ConfigError) as error:
        errors = [g.located_error(error)]
    except RecursionError:
        errors = [g.GraphQLError(f"A query may be {cost.MAX_DEPTH} fields deep at most.")]
    except TooManyObjects:
        errors = [g.GraphQLError(f"A query may reach {MAX_OBJECTS:,} objects at most.")]
    status, message = _explained(errors[0])
    first = errors[0].formatted | {"message": message}
    listed = [error.formatted for error in errors] if status == 400 else [first]
    return json_reply({"message": message, "status": status, "errors": listed}, status)


def _explained(error: g.GraphQLError) -> tuple[int, str]:
    cause = error.original_error
    if cause is None or isinstance(cause, g.GraphQLError) or error.path is None:
        return 400, error.message
    return failure_of(cause)[:2]


def _execute(call: Call, body: Operation) -> Any:
    document, variables = g.parse(body.query, max_tokens=cost.MAX_TOKENS), body.variables or {}
    operation = g.get_operation_ast(document, body.operationName or None)
    if operation is None or operation.operation is g.OperationType.SUBSCRIPTION:
        raise ConfigError("Send one query or mutation, or name one with `operationName`.")
    fragments = {
        d.name.value: d for d in document.definitions if isinstance(d, g.FragmentDefinitionNode)
    }
    # Whatever else the text holds, only what is checked here can run.
    document = g.DocumentNode(definitions=(operation, *fragments.values()))
    first, *others = operation.selection_set.selections
    if isinstance(first, g.FieldNode) and first.name.value in datahub.FIELDS and not others:
        cost.check_size(operation, fragments, cost.MAX_TOKENS)
        return datahub.answer(call.catalog, first, fragments, variables)
    if operation.name and operation.name.value == "IntrospectionQuery" and call.is_from_datahub:
        # It would cut its search down to the fields that this schema has.
        raise ConfigError("This schema is not DataHub's.")
    cost.check_size(operation, fragments, cost.MAX_FIELDS)
    if mutates := operation.operation is g.OperationType.MUTATION:
        call.require("editor")
        call.start_writing()
    with call.catalog.transaction() if mutates else call.catalog.snapshot() as catalog:
        schema = schema_for(catalog.types())
        if errors := g.validate(schema, _only_used(document, operation), max_errors=_MAX_ERRORS):
            raise _Failed(errors)
        cost.check_cost(schema, operation, fragments, variables)
        root, name = Loader(catalog, call.person), body.operationName or None
        result = g.execute_sync(schema, document, root, None, variables, name, default_resolver)
        for error in result.errors or ():
            # Such as the database's own, which only the transaction can explain.
            if error.path and (cause := error.original_error) and not isinstance(cause, _EXPLAINED):
                raise cause
        if result.errors:
            raise _Failed(result.errors)
        return result.data


def _only_used(document: g.DocumentNode, operation: g.OperationDefinitionNode) -> g.DocumentNode:
    """Drop what the operation does not use, which is unmeasured and could slow the validation."""
    return g.separate_operations(document)[operation.name.value if operation.name else ""]
