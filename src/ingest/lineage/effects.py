"""What a statement does, as its tracing finds it."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ingest.lineage.tables import Defaults, Path
from ingest.lineage.values import Relation, Table

Operation = Literal["CREATE", "INSERT", "UPDATE", "DELETE", "ALTER", "DROP", "UNKNOWN"]


class Destination(NamedTuple):
    """A table that takes a query's rows although the SQL does not name it."""

    name: Path
    replaces: bool


@dataclass
class Effect:
    name: Path
    table: Table
    """As it was before."""
    operation: Operation
    inputs: set[Table] = field(default_factory=set)
    written: Relation = field(default_factory=lambda: Relation([]))
    """The values that go in, under the target's names. A name may come more than once."""
    replaces: bool = False
    """Nothing that the table held before is left."""
    defines: bool = False
    """`written` has all of the table's columns."""
    temporary: bool = False
    view: bool = False
    assumed: bool = False
    """The target's column names are those of the SELECT, since nothing says otherwise."""
    certain: Relation = field(default_factory=lambda: Relation([]))
    """What is left of `written` without that assumption."""


@dataclass
class Effects:
    tables: list[Effect] = field(default_factory=list)
    defaults: Defaults | None = None
    variables: set[str] = field(default_factory=set)
