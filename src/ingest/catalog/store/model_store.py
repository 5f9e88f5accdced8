"""The entity types and aspects that a catalog's users have declared."""

from functools import lru_cache

import msgspec
from sqlalchemy import Connection, delete

from ingest.catalog.store.bulk import insert_rows
from ingest.catalog.store.remembered import fetch_once
from ingest.catalog.store.tables import declaration
from ingest.model.declared import AspectSpec, EntitySpec, Model
from ingest.model.registry import Registry

_Rows = tuple[tuple[str, str, str], ...]


def load_model(connection: Connection) -> Model:
    """Return the declared types and aspects."""
    return _decoded(_rows(connection))


def save_model(connection: Connection, model: Model) -> None:
    """Store the declared types and aspects, and adopt them."""
    connection.execute(delete(declaration))
    specs = [("entity", *item) for item in model.entities.items()]
    rows = [*specs, *(("aspect", *item) for item in model.aspects.items())]
    encoded = ((kind, name, msgspec.json.encode(spec).decode()) for kind, name, spec in rows)
    insert_rows(connection, declaration, encoded)
    adopt_model(connection)


def adopt_model(connection: Connection) -> None:
    """Read the catalog's types. Each transaction starts with this, so a new type holds at once."""
    connection.info["types"] = _registry(_rows(connection))


def types_of(connection: Connection) -> Registry:
    """Return the entity types and aspects that the catalog has in this transaction."""
    types: Registry = connection.info["types"]
    return types


def _rows(connection: Connection) -> _Rows:
    return tuple(sorted(fetch_once(connection, "SELECT kind, name, json FROM declaration")))


def _decoded(rows: _Rows) -> Model:
    model = Model()
    for kind, name, text in rows:
        if kind == "entity":
            model.entities[name] = msgspec.json.decode(text, type=EntitySpec)
        else:
            model.aspects[name] = msgspec.json.decode(text, type=AspectSpec)
    return model


@lru_cache(maxsize=16)
def _registry(rows: _Rows) -> Registry:
    return _decoded(rows).registry()
