"""What the catalog keeps for Kafka: each consumer group's position, and producers' schemas."""

from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import Connection, func, insert, select

from ingest.api.errors import ConfigError
from ingest.catalog.store.bulk import insert_rows
from ingest.catalog.store.tables import avro_schema, consumed

_MAX_SCHEMAS = 1000


class Position(NamedTuple):
    """The last offset of a partition that the catalog has, and the latest time up to it."""

    offset: int = -1
    time: int = -1


def load_positions(connection: Connection, group: str, topic: str) -> dict[int, Position]:
    """Return the group's position in each partition that it has read."""
    rows = connection.execute(select(consumed).filter_by(group=group, topic=topic))
    return {row.partition: Position(row.offset, row.time) for row in rows}


def save_positions(
    connection: Connection, group: str, topic: str, positions: Mapping[int, Position]
) -> None:
    """Store the group's position in these partitions."""
    rows = [(group, topic, partition, *position) for partition, position in positions.items()]
    insert_rows(connection, consumed, rows, "replace")


def load_schema(connection: Connection, id: int) -> str | None:
    """Return the Avro schema that a producer registered under this id."""
    return connection.scalar(select(avro_schema.c.json).filter_by(id=id)) if id < 2**31 else None


def register_schema(connection: Connection, text: str, first_id: int) -> int:
    """Return the id of an Avro schema, storing it under the next one if it is new."""
    if not (id := connection.scalar(select(avro_schema.c.id).filter_by(json=text))):
        id = connection.scalar(select(func.max(avro_schema.c.id) + 1)) or first_id
        if id > _MAX_SCHEMAS:
            raise ConfigError(f"The registry holds {_MAX_SCHEMAS:,} schemas at most.")
        connection.execute(insert(avro_schema).values(id=id, json=text))
    return int(id)
