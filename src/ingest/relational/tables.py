"""What a reader says of tables, columns and routines, and of what it cannot read."""

from typing import Literal, get_args

from msgspec import Struct

from ingest.api.builders import ColumnType

Kind = Literal["table", "view", "materialized view", "external", "snapshot"]
"""The kinds of table. Both kinds of view follow `view_pattern`, and a plain one is not profiled."""
Path = tuple[str, ...]
_KINDS = (*get_args(Kind), None)


class ReadError(Exception):
    """Says that one request to the server failed, and that others may yet work.

    What was asked for is reported and keeps its earlier metadata. A request about several tables or
    columns is made again in halves, unless the error is `final`.
    """

    def __init__(self, message: str, *, final: bool = False) -> None:
        super().__init__(message)
        self.final = final


class Column(Struct):
    """Describes a column."""

    name: str
    native_type: str = ""
    """As the platform writes it, with any fields inside: `STRUCT<a INT>` or `STRUCT(a INT)[]`."""
    type: ColumnType | None = None
    """Set it to have `native_type` taken as mere text. By default, that is parsed."""
    nullable: bool = True
    description: str | None = None
    tags: tuple[str, ...] = ()
    """Names or URNs."""
    terms: tuple[str, ...] = ()
    """Names or URNs."""
    partition_key: bool = False
    sensitive: bool = False
    """A profile shows only counts of it, whatever its name and tags are."""
    fields: "dict[str, Column] | None" = None
    """Descriptions, tags and terms of the fields inside, by lower-case name, as `home.zip`."""
    enum_values: tuple[str, ...] = ()
    """The values of an enum in their order, if `native_type` does not list them."""
    may_be_profiled: bool = True
    """False if no query can select it."""
    system_id: str | None = None
    """An id that outlasts a rename, and that its table never gives to another column."""


class ForeignKey(Struct):
    """Describes a reference from some columns of a table to those of another."""

    name: str | None
    columns: list[str]
    table: Path
    """The other table's path. Leading parts that it shares with this table may be left out."""
    referred_columns: list[str]

    def __post_init__(self) -> None:
        if any(isinstance(each, str) for each in (self.columns, self.table, self.referred_columns)):
            raise TypeError('a foreign key takes lists of columns, and a path like ("sales", "t")')


class Table(Struct):
    """Describes a table or a view. A reader may subclass it to carry more to its own methods."""

    name: str
    """Without its database and schema."""
    kind: Kind | None = "table"
    """None in a listing that cannot tell. `Reader.describe` must then set it."""
    columns: list[Column] = []
    description: str | None = None
    definition: str | None = None
    """A view's SQL: the query, or the whole CREATE statement."""
    primary_key: list[str] = []
    foreign_keys: list[ForeignKey] = []
    properties: dict[str, object] | None = None
    """Facts to show. Leave out counts and clock times, which would make each run a change."""
    subtypes: list[str] = []
    """Default: by its kind."""
    traced_sql: str | None = None
    """The SQL to trace, if not `definition`. Empty means that it cannot be traced."""
    default_schema: str | None = None
    """The schema of bare names in a view's SQL, if it is not the view's own."""
    copy_of: Path | None = None
    """The full path of the table that a snapshot or a clone was taken of."""
    sql_path: Path | None = None
    """How a query names it, if not by its full name."""
    row_count: int | None = None
    """The exact number of rows, if that is known, so that a profile need not count them."""
    shards: int = 0
    """How many date shards it stands for. `name` is then the family's, `sql_path` the newest's."""
    error: str | None = None
    """Why it cannot be described."""
    reads: dict[Path, list[str]] | None = None
    """What the database says that a view reads: each table's path, with the columns that it uses.

    `*` among them says that there may be others. Tracing adds to this, and never gives less.
    """
    may_have_cut_sql: bool = False
    """Parts of a view's SQL may be missing, so it may use any column of its tables."""
    stored_rows: int | None = None
    """The row count that the server keeps, which may be an estimate. It makes a profile."""
    stored_bytes: int | None = None
    """The size that the server keeps. It makes a profile too."""
    last_changed: int | None = None
    """When its rows last changed, in milliseconds since 1970. It makes an `operation`."""
    fed_by: dict[str, list[str]] = {}
    """For a table, the URNs of datasets that fill it, each with the columns that pass by name."""
    may_be_profiled: bool = True
    """False if a query of it does harm, as when that consumes a queue."""
    untraced_reason: str | None = None
    """Why `traced_sql` is empty, for the warning. Default: the SQL is in a legacy dialect."""
    system_id: str | None = None
    """An id that outlasts a rename, and that no other table will ever get, on any server."""
    write_count: tuple[int, int] | None = None
    """In place of `last_changed`: a number for its storage, and how many rows were written to it.

    A run that finds either changed makes an `operation` with its own time.
    """
    has_rough_count: bool = False
    """Whether `stored_rows` may be off by a tenth or more, which monitors then allow for."""

    def __post_init__(self) -> None:
        if self.kind not in _KINDS:
            raise ValueError(f"a table's kind is one of {get_args(Kind)}, and not {self.kind!r}")

    @property
    def is_view(self) -> bool:
        """Whether it is a view, materialized or not."""
        return self.kind in ("view", "materialized view")


class Routine(Struct):
    """Describes a stored procedure or a function."""

    name: str
    """Without its database and schema."""
    definition: str | None
    """Its whole CREATE statement, or None if the login may not read that."""
    kind: Literal["procedure", "function"] = "procedure"
    description: str | None = None
    signature: str = ""
    """What tells it from others with its name, such as its parameters. Its URN holds a digest."""
    search_path: tuple[str, ...] = ()
    """The schemas in which its bare names are looked up. Default: its own."""
    triggers: list[str] = []
    """For a trigger's function, each CREATE TRIGGER that runs it. These are traced in its place."""
    reads: dict[Path, list[str]] = {}
    """The columns that it is known to need, by their table's path. Tracing adds to these."""
    system_id: str | None = None
    """As for a table."""
