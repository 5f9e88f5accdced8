"""What is gathered while one statement is traced."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from sqlglot import exp

from ingest.lineage.dialects import Traits
from ingest.lineage.parse import UnreadableError
from ingest.lineage.tables import Connection, Lookups, Path, Tables
from ingest.lineage.values import Origin, Table
from ingest.model.naming import NamingRule

MAX_STEPS = 1_000_000


@dataclass
class Trace:
    dialect: str
    traits: Traits
    rule: NamingRule
    tables: Tables
    connection: Connection
    shape: str
    stand_ins: Mapping[str, Table] = field(default_factory=dict)
    """Tables to put in place of the CTEs with these names."""
    lookups: Lookups = field(default_factory=dict)
    """The result holds for as long as these names mean these tables."""
    inputs: set[Table] = field(default_factory=set)
    reads: set[Origin] = field(default_factory=set)
    undecided: int = 0
    """Assignments that could be to either of two tables."""
    steps: int = 0
    uses_literal: bool = False
    """The result hangs on a literal, so it holds for this very text only."""

    def spend(self, steps: int) -> None:
        """A few lines of `SELECT *, *` can stand for billions of columns."""
        self.steps += steps
        if self.steps > MAX_STEPS:
            raise UnreadableError(f"tracing it takes over {MAX_STEPS:,} steps")

    def key(self, name: str) -> str:
        """An alias or a CTE's name, equal to another just if the database takes it for the same."""
        by_case = self.traits.exact_columns and self.rule.unquoted != "keep"
        return name if by_case and not self.rule.lowercase else name.lower()

    def column_name(self, node: exp.Expr) -> str:
        identifier = node.this if isinstance(node, exp.Column | exp.ColumnDef) else node
        name = self.rule.identifier(identifier.name, quoted=bool(identifier.args.get("quoted")))
        return name.lower() if self.rule.lowercase else name

    def table_name(self, node: exp.Expr) -> Path:
        if isinstance(node.this, exp.DynamicIdentifier) and node.this.this.is_string:
            self.uses_literal = True
            node = exp.to_table(node.this.this.name, dialect=self.dialect)
        parts = node.parts if isinstance(node, exp.Table) else []
        if not parts or not all(isinstance(p, exp.Identifier | exp.Literal) for p in parts):
            raise UnreadableError("a table's name is only made when it runs")
        if len(parts) == 2 and node.args.get("catalog"):
            # `database..table` means the usual schema.
            usual = "PUBLIC" if self.dialect == "snowflake" else "dbo"
            parts = [parts[0], exp.to_identifier(usual), parts[1]]
        return tuple(
            "#" * bool(part.args.get("temporary") or part.args.get("global_"))
            + self.rule.identifier(part.name, quoted=bool(part.args.get("quoted")))
            for part in parts
        )

    def lookup(self, name: Path) -> Table:
        table = self.lookups[name] = self.tables.lookup(name, self.connection)
        return table

    def lookup_lasting(self, name: Path) -> Table:
        self.lookup(name)
        return self.tables.lookup_lasting(name, self.connection.defaults)

    def is_incomplete(self, name: Path) -> bool:
        return not self.tables.locate(name, self.connection.defaults)[1]

    @contextmanager
    def collecting(self) -> Iterator[set[Table]]:
        """The tables read inside, which are kept apart from those read outside."""
        outer, self.inputs = self.inputs, set()
        try:
            yield self.inputs
        finally:
            self.inputs = outer
