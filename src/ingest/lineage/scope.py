"""Resolves the names in one statement to tables and columns.

sqlglot's own scopes and `lineage` are not used. They follow one output column of one query at a
time, after rewriting the tree against a schema. We need every column in one pass, for INSERT, MERGE
and temporary tables too, and to tell a certain origin from a guess when only some schemas are
known.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from sqlglot import exp

from ingest.lineage.dialects import dialect_of, traits_of
from ingest.lineage.errors import UnreadableError
from ingest.lineage.evidence import Evidence, Fact
from ingest.lineage.remote_config import RemoteSystem
from ingest.lineage.table_names import OPTION, path_of
from ingest.lineage.tables import (
    UNSEEN_TEMPORARY,
    VARIABLE,
    YES,
    Connection,
    Lookups,
    Path,
    Question,
    Tables,
    Urn,
    defaults_of,
)
from ingest.lineage.values import (
    AMBIGUOUS,
    CONSTANT,
    DOUBT,
    NO_COLUMNS,
    Col,
    How,
    Origin,
    Relation,
    Star,
    TableState,
    Use,
    Value,
)
from ingest.model.joins import TableJoin
from ingest.model.naming import Namer, NamingRule, Traits
from ingest.model.uses import UNKNOWN

MAX_STEPS = 1_000_000
_PSEUDO_COLUMN = re.compile(
    r"_partition(time|date)|_table_suffix|_file_name|_metadata|metadata\$\w+|\$\w+|rowid|_rowid_"
    r"|rownum|ctid|tableoid|xmin|xmax|input__file__name|grouping__id|sysdate|systimestamp"
    r"|(current|session)_(user|role|schema|catalog|date|time|timestamp)|localtime(stamp)?"
)
_USUAL_SCHEMAS = {"postgres": "public", "redshift": "public", "tsql": "dbo", "snowflake": "PUBLIC"}
_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.In)
# What takes no struct.
_ON_SCALARS = (
    *(exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Sum, exp.Avg, exp.Min, exp.Max, exp.Like, exp.DPipe),
    *(exp.Concat, exp.Lower, exp.Upper, exp.Trim, exp.Length, exp.Split, exp.Substring),
    *(exp.RegexpLike, exp.RegexpExtract, exp.StartsWith),
)


@dataclass
class Trace:
    """Gathers the tables and columns that one statement uses, while it is traced."""

    dialect: str
    traits: Traits
    rule: NamingRule
    tables: Tables
    connection: Connection
    shape: str
    stand_ins: Mapping[str, TableState] = field(default_factory=dict)
    """Tables to put in place of the CTEs with these names."""
    lookups: Lookups = field(default_factory=dict)
    """The result holds for as long as these names mean these tables."""
    inputs: set[TableState] = field(default_factory=set)
    reads: set[Origin] = field(default_factory=set)
    uses: set[Use] = field(default_factory=set)
    """The reads that pick, match, group or order rows."""
    matches: dict[tuple[int, int, str, str], tuple[object, set[tuple[str, str]]]] = field(
        default_factory=dict
    )
    """By the ids of two items of FROM and their tables' URNs: those items, and the equal keys."""
    uncertain: bool = False
    """It may use columns that could not be told."""
    ambiguous: bool = False
    """It may do so, but only in tables whose schemas are unknown."""
    undecided: int = 0
    """Assignments that could be to either of two tables."""
    steps: int = 0
    uses_literal: bool = False
    """The result hangs on a literal, so it holds for this very text only."""
    remotes: Mapping[str, RemoteSystem] = field(default_factory=dict)
    """A recipe's `connection_to_platform_map`, with its names in lower case."""
    gaps: dict[str, None] = field(default_factory=dict)
    """What may hide tables from it, in words for a warning."""
    evidence: Evidence = field(init=False)

    def __post_init__(self) -> None:
        # No method of its own, since a cycle would keep the syntax tree until the next collection.
        self.evidence = Evidence(
            partial(_is_established, self.tables, self.connection, self.lookups)
        )

    def spend(self, steps: int) -> None:
        """Count work against the limit, as a little `SELECT *, *` can mean billions of columns."""
        self.steps += steps
        if self.steps > MAX_STEPS:
            raise UnreadableError(f"tracing it takes over {MAX_STEPS:,} steps")

    def use(self, value: Value, how: str) -> None:
        """Note that the columns behind a value are used in one of the ways in `model.uses`."""
        self.reads |= value.origins
        self.uses.update([(origin, how) for origin in value.origins])
        if value.doubtful:
            self.doubt(value)

    @property
    def joins(self) -> frozenset[TableJoin]:
        found = self.matches.items()
        return frozenset(TableJoin.of(*place[2:], keys) for place, (_, keys) in found)

    def doubt(self, value: Value) -> None:
        """Note that a value which is used is `doubtful`."""
        self.ambiguous = True
        self.uncertain |= not value.only_ambiguous

    def use_rows(self, rows: Relation, how: str = "mention") -> None:
        """Note the use of all columns of a relation. Those behind a star are unknown."""
        for item in rows.items:
            if isinstance(item, Star):
                origins = item.row.origins
                self.uses.update((origin, how if origin.path else UNKNOWN) for origin in origins)
                if item.row.doubtful:
                    self.doubt(item.row)
            elif how == "mention":
                self.reads |= item.value.origins
                if item.value.doubtful:
                    self.doubt(item.value)
            else:
                self.use(item.value, how)

    def key(self, name: str) -> str:
        """Return an alias or a CTE's name in the form by which the database compares it."""
        by_case = self.traits.exact_columns and self.rule.unquoted != "keep"
        return name if by_case and not self.rule.lowercase else name.lower()

    def column_name(self, node: exp.Expr) -> str:
        if type(node) is not exp.Identifier and isinstance(node, exp.Column | exp.ColumnDef):
            node = node.this
        name = node.name
        if self.rule.unquoted != "keep":
            name = self.rule.identifier(name, quoted=bool(node.args.get("quoted")))
        return name.lower() if self.rule.lowercase else name

    def table_name(self, node: exp.Expr) -> Path:
        return path_of(self, node)

    def remote(self, name: str) -> RemoteSystem | None:
        """Return the system that the recipe gives for a connection's name."""
        return self.remotes.get(name.lower())

    @contextmanager
    def elsewhere(self, system: RemoteSystem) -> Iterator["Trace"]:
        """Yield a trace for SQL that runs on another system. What it reads, this one reads."""
        own = self.tables.namer
        env = system.platform_env or own.env
        lowercase = own.lowercase if system.platform == own.platform else None
        namer = Namer(system.platform, env, system.platform_instance, lowercase)
        dialect = dialect_of(system.platform) or ""
        traits = traits_of(dialect)
        tables = Tables(namer, dialect, traits, lambda urn: self.lookup((Urn(urn),)), (), None)
        schema = system.default_schema or _USUAL_SCHEMAS.get(dialect)
        defaults = defaults_of(system.default_db, schema)
        there = Trace(dialect, traits, namer.rule, tables, Connection(defaults), "")
        there.steps, there.reads, there.uses = self.steps, self.reads, self.uses
        there.gaps, there.evidence, there.matches = self.gaps, self.evidence, self.matches
        try:
            yield there
        finally:
            self.steps = there.steps
        self.inputs |= there.inputs
        self.uncertain |= there.uncertain
        self.ambiguous |= there.ambiguous
        for name, table in there.lookups.items():
            if table.urn and type(name[0]) is not Urn and not tables.is_complete(name, defaults):
                self.gaps[f"a remote table's name is incomplete (set defaults in {OPTION})"] = None

    def lookup(self, name: Path) -> TableState:
        table = self.lookups[name] = self.tables.lookup(name, self.connection)
        return table

    def variable(self, name: str) -> Value:
        """Return what a script's variable holds: a constant, unless it was read from a table."""
        if name.lower() not in self.connection.variables:
            return CONSTANT
        if (held := self.lookup((VARIABLE + name.lower(),))) is UNSEEN_TEMPORARY:
            return CONSTANT
        self.inputs.add(held)
        return held.relation.by_position(1)[0]

    def lookup_permanent(self, name: Path) -> TableState:
        self.lookup(name)
        return self.tables.lookup_permanent(name, self.connection.defaults)

    def is_incomplete(self, name: Path) -> bool:
        return not self.tables.locate(name, self.connection.defaults)[1]

    @contextmanager
    def collecting(self) -> Iterator[set[TableState]]:
        """Gather the tables that are read inside the block apart from those read outside."""
        outer, self.inputs = self.inputs, set()
        try:
            yield self.inputs
        finally:
            self.inputs = outer


def _is_established(tables: Tables, connection: Connection, lookups: Lookups, fact: Fact) -> bool:
    question = Question("?"), *fact
    lookups[question] = tables.lookup(question, connection)
    return lookups[question] is YES


class FromItem(NamedTuple):
    """Describes one item of a FROM clause."""

    name: tuple[str, ...]
    """Its alias, or else a table's name as it was written, as `Trace.key`s."""
    relation: Relation
    table: TableState | None = None
    element: Value | None = None
    """What its name stands for, if it is an array's element."""
    is_file: bool = False
    """It is a stage, whose columns have places and no names."""


class Cte(NamedTuple):
    relation: Relation
    inputs: set[TableState]


@dataclass
class Scope:
    """Holds what the names in one SELECT, UPDATE or MERGE can refer to."""

    trace: Trace
    subquery: Callable[[exp.Expr, "Scope"], Relation]
    outer: "Scope | None" = None
    ctes: dict[str, Callable[[], Cte | None]] = field(default_factory=dict)
    sources: list[FromItem] = field(default_factory=list)
    visible: Relation = NO_COLUMNS
    """What `*` gives, and where a bare name is looked up."""
    aliases: dict[str, Value] = field(default_factory=dict)
    self_contained: bool = False
    """A name that its own tables may hold is not from an outer query."""
    prefers_aliases: bool = False
    """In this clause, a name that may be a projection's alias is taken for that."""
    picked: Value | None = None
    """The column that `COLUMNS(...)` stands for, while an expression is traced for each in turn."""

    def inner(self) -> "Scope":
        return Scope(self.trace, self.subquery, self, self.ctes)

    def beside(self) -> "Scope":
        """Return a scope that sees what this one sees from outside, and none of its tables."""
        return Scope(self.trace, self.subquery, self.outer, self.ctes)

    def add(self, source: FromItem, *, visible: bool = True) -> None:
        self.sources.append(source)
        if visible:
            self.trace.spend(len(self.visible.items) + len(source.relation.items))
            self.visible = Relation([*self.visible.items, *source.relation.items])

    def alias(self, node: exp.Expr) -> tuple[str, list[str]]:
        """Return the alias of an item of FROM, and the names that it gives the columns."""
        alias = node.args.get("alias")
        if not isinstance(alias, exp.TableAlias):
            return "", []
        name = self.trace.column_name(alias.this) if alias.this else ""
        return name, [self.trace.column_name(column) for column in alias.columns]

    def aliased(self, node: exp.Expr, relation: Relation, *name: str) -> FromItem:
        """Return rows as the item of FROM that `node` is. Without an alias it goes by `name`."""
        alias, columns = self.alias(node)
        known_as = (alias,) if alias else name
        return FromItem(tuple(map(self.trace.key, known_as)), self.renamed(relation, columns))

    def renamed(self, relation: Relation, names: Sequence[str]) -> Relation:
        """Apply a list of names, which holds only while the columns keep their places."""
        if names:
            self.trace.use_rows(Relation(relation.items[: len(names)]))
        return relation.renamed(names)

    def unlisted(self, relation: Relation, name: str, how: How = None) -> Col | None:
        """Return a column that a star holds. Among several, what other SQL has shown decides."""
        # ClickHouse lets two tables have the name, and takes the first.
        narrow = None if self.trace.dialect == "clickhouse" else self.trace.evidence.holders
        return relation.unlisted(name, how, narrow)

    def source(self, name: Sequence[str]) -> FromItem | None:
        """Return the nearest item of FROM with this name, unless two are as near."""
        return self._source(tuple(map(self.trace.key, name))) if name else None

    def _source(self, wanted: tuple[str, ...]) -> FromItem | None:
        found = [source for source in self.sources if source.name == wanted] or [
            source for source in self.sources if _ends_alike(source.name, wanted)
        ]
        if found:
            return found[0] if len(found) == 1 else None
        return self.outer._source(wanted) if self.outer else None

    def column(self, parts: Sequence[str], node: exp.Expr) -> Col:
        """Resolve a dotted name: perhaps a table, then a column, then fields."""
        if len(parts) == 1:
            return self._bare(parts[0], node)
        for split in range(min(3, len(parts) - 1), 0, -1):
            if source := self.source(parts[:split]):
                return self.of_source(source, parts[split:], node)
        variables = self.trace.connection.variables
        if not self.trace.traits.dotted_fields:
            if parts[0].lower() in variables:
                return Col(parts[-1], self.trace.variable(parts[0]).member(parts[1], node))
            if parts[-1].lower() in variables:
                # It is qualified by the name of its routine or its block.
                return Col(parts[-1], self.trace.variable(parts[-1]))
            sequence = parts[-1].lower() in ("nextval", "currval")
            return Col(parts[-1], CONSTANT if sequence else DOUBT)
        return _field_of(self._bare(parts[0], node), parts[1:], node)

    def of_source(self, source: FromItem, parts: Sequence[str], node: exp.Expr) -> Col:
        """Resolve a column of one item of FROM, and then its fields."""
        column = self._of_source(source, parts[0], node)
        return _field_of(column, parts[1:], node) if len(parts) > 1 else column

    def _outwards(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.outer

    def _of_source(self, source: FromItem, name: str, node: exp.Expr) -> Col:
        relation = source.relation
        if found := relation.named(name, exact=self.trace.traits.exact_columns):
            return found
        if source.element:
            return Col(name, source.element.member(name, node))
        if _PSEUDO_COLUMN.fullmatch(name.lower()):
            return Col(name, CONSTANT)
        if found := self.unlisted(relation, name, node):
            return found
        # The statement ran, so the column is newer than the schema that we know.
        table = source.table
        permanent = table and table.content is None and relation is table.relation
        return Col(name, Value(frozenset([Origin(table, name)])) if table and permanent else DOUBT)

    def _bare(self, name: str, node: exp.Expr) -> Col:
        traits, key, own = self.trace.traits, name.lower(), (self.trace.key(name),)
        if key in traits.keywords and not node.args["this"].args.get("quoted"):
            return Col(name, CONSTANT)
        is_variable = key in self.trace.connection.variables
        if is_variable and self.trace.dialect == "mysql":
            return Col(name, self.trace.variable(key))
        for scope in self._outwards():
            source = next((s for s in scope.sources if s.name[-1:] == own), None)
            if source and source.element:
                if source.relation.stars and _is_used_as_scalar(node):
                    self.trace.evidence.note_no_fields(source.element)
                return Col(name, source.element)
            if found := scope.visible.named(name, exact=traits.exact_columns):
                return found
            if source and traits.row_values:
                return Col(name, source.relation.as_value(node))
            # In a query of Snowflake's, a variable has a colon before it.
            if is_variable and not (scope.sources and self.trace.dialect == "snowflake"):
                return Col(name, self.trace.variable(key))
            if _PSEUDO_COLUMN.fullmatch(key):
                return Col(name, CONSTANT)
            alias, found = scope.aliases.get(key), scope.unlisted(scope.visible, name, node)
            if found is None and alias is None:
                continue
            if found is None or (alias and scope.prefers_aliases):
                return Col(name, alias or DOUBT)
            rival = alias and traits.lateral_aliases and alias.origins != found.value.origins
            if rival or scope._may_come_from_outside(name):
                is_settled = self.trace.dialect != "clickhouse" and self.trace.evidence.exists(
                    found.value
                )
                if is_settled:
                    return found
                # An alias's own columns are read anyway, unlike a known one of an outer query.
                outside = scope.outer._outwards() if scope.outer else ()
                is_known = any(s.visible.named(name, exact=False) for s in outside)
                return Col(name, DOUBT if is_known or found.value.doubtful else AMBIGUOUS)
            return found
        return Col(name, DOUBT)

    def _may_come_from_outside(self, name: str) -> bool:
        if self.self_contained or self.outer is None:
            return False
        return any(scope.visible.find(name, exact=False) for scope in self.outer._outwards())


def _field_of(column: Col, fields: Sequence[str], node: exp.Expr) -> Col:
    for name in fields:
        column = Col(name, column.value.member(name, node))
    return column


def _is_used_as_scalar(node: exp.Expr) -> bool:
    parent = node.parent
    if not isinstance(node, exp.Column) or node.table or parent is None:
        return False
    if isinstance(parent, _COMPARISONS):
        return any(isinstance(other, exp.Literal) for other in parent.iter_expressions())
    return isinstance(parent, _ON_SCALARS)


def _ends_alike(own: tuple[str, ...], wanted: tuple[str, ...]) -> bool:
    """Return whether two names may mean one table, as `orders` and `shop.orders` may."""
    shared = min(len(own), len(wanted))
    return bool(shared) and own[-shared:] == wanted[-shared:]
