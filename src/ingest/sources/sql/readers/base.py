from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from sqlalchemy import Connection

from ingest import ColumnType

Kind = Literal["table", "view", "materialized view"]


@dataclass(slots=True)
class Column:
    name: str
    type: ColumnType
    native_type: str
    nullable: bool
    comment: str | None = None


@dataclass
class ForeignKey:
    name: str | None
    columns: list[str]
    schema: str
    table: str
    referred_columns: list[str]


@dataclass
class Table:
    comment: str | None = None
    view_sql: str | None = None
    columns: list[Column] = field(default_factory=list)
    primary_key: list[str] = field(default_factory=list)
    foreign_keys: list[ForeignKey] = field(default_factory=list)


class Reader(ABC):
    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    @abstractmethod
    def schemas(self) -> dict[str, str | None]:
        """Each schema that is not the system's own, with its comment."""

    @abstractmethod
    def relations(self, schema: str) -> dict[str, Kind]: ...

    @abstractmethod
    def describe(self, schema: str, relations: Mapping[str, Kind]) -> dict[str, Table]:
        """These relations, in as few queries as the database allows. Some may have vanished."""
