"""The lineage of views, traced once every table that they may name has been seen."""

import pickle
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import msgspec

from ingest.api.context import Context
from ingest.api.views import KnownDataset
from ingest.api.work_unit import WorkUnit
from ingest.io.scratch import scratch_database
from ingest.lineage.declared import with_declared
from ingest.lineage.engine import Engine
from ingest.lineage.results import Write, upstream_lineage
from ingest.lineage.secrets.masking import mask_secrets
from ingest.lineage.tables import Defaults, Path, table_finder
from ingest.lineage.tracer import Definition, Options
from ingest.lineage.values import TableState
from ingest.model.naming import Namer
from ingest.model.registry import values_at
from ingest.model.uses import ANY_COLUMN

_SCHEMA = """
CREATE TABLE relation (urn TEXT PRIMARY KEY, folded TEXT, columns BLOB, plain INT, unread INT);
CREATE INDEX by_folded ON relation (folded);
CREATE TABLE view (pickled BLOB);
"""
Reads = Mapping[Path, Collection[str]]


class View(NamedTuple):
    """Describes a view, or a table that is a copy of another."""

    urn: str
    path: Path
    sql: str
    """What to trace. Empty if it is known to be untraceable."""
    definition: str | None = None
    """The SQL that is stored with it. None if that cannot be read."""
    kind: str = "VIEW"
    schema: str | None = None
    """That of bare names in the SQL, if it is not the view's own."""
    reads: Reads | None = None
    """As `Table.reads`."""
    may_be_cut: bool = False
    """Parts of the SQL may be missing."""


class Views:
    """Remembers the tables of a run, on disk, and traces its views' SQL against them.

    A table that the run has not come across, or could not read, is looked up in the catalog.
    """

    def __init__(self, namer: Namer, ctx: Context) -> None:
        self._namer, self._ctx = namer, ctx
        self._find = table_finder(self.known, namer)
        self._db = scratch_database(_SCHEMA)

    def close(self) -> None:
        self._db.close()

    def add_name(self, urn: str, *, unread: bool = False) -> None:
        """Note a table that is left out or unreadable: it still shows how its name is spelt."""
        row = urn, urn.lower(), unread
        self._db.execute("INSERT OR IGNORE INTO relation VALUES (?, ?, NULL, 0, ?)", row)

    def add_table(self, urn: str, columns: Sequence[str], *, plain: bool) -> None:
        """Note a table that the run takes. A `plain` one is no family of shards."""
        row = urn, urn.lower(), msgspec.json.encode(columns), plain
        self._db.execute("INSERT OR REPLACE INTO relation VALUES (?, ?, ?, ?, 0)", row)

    def add_view(self, view: View) -> None:
        """Queue a view."""
        self._db.execute("INSERT INTO view VALUES (?)", (pickle.dumps(view),))

    def was_seen(self, urn: str) -> bool:
        """Return whether the run has come across this table."""
        return bool(self._db.execute("SELECT 1 FROM relation WHERE urn = ?", (urn,)).fetchone())

    def was_taken(self, urn: str) -> bool | None:
        """Return False for a table that was left out, and None for one that was not read."""
        query = "SELECT columns FROM relation WHERE urn = ? AND NOT unread"
        row = self._db.execute(query, (urn,)).fetchone()
        return row and row[0] is not None

    def known(self, urn: str) -> KnownDataset | None:
        """Return the table with this URN, or else the only one that differs just by case."""
        query = "SELECT urn, columns, plain, unread FROM relation WHERE folded = ?"
        alike = self._db.execute(query, (urn.lower(),)).fetchall()
        alike = [row for row in alike if row[0] == urn] or alike
        if len(alike) != 1:
            return None if alike else self._ctx.find_dataset(urn)
        found, columns, plain, unread = alike[0]
        if unread and (known := self._ctx.find_dataset(found)) and known.urn == found:
            return known
        return KnownDataset(found, columns and msgspec.json.decode(columns), bool(plain))

    def lineage(
        self, options: Options, reads_of: Callable[[Path], Reads | None], *, columns: bool
    ) -> Iterator[WorkUnit]:
        """Trace the queued views, and yield a unit with the lineage of each.

        `reads_of` is asked about a view that has no `reads` and is not fully traced.
        """
        if not self._db.execute("SELECT 1 FROM view").fetchone():
            return
        ctx, parts = self._ctx, options.name_parts or self._namer.rule.parts
        engine = Engine(options, self.known, ctx._executor, ctx)
        views = engine.prefetch(self._views(), lambda pair: engine.requests_for(pair[0]))
        for definition, view in views:
            found, name = engine.define(definition), self._namer.name(view.path[-parts:])
            if found.problem and view.sql:
                ctx.warn("A view's lineage cannot be traced", f"{name}: {found.problem}")
            elif found.untraced and columns and view.kind == "VIEW":
                detail = f"{name}: {', '.join(found.untraced)}"
                ctx.warn("Some columns of a view cannot be traced for certain", detail)
            write = found.writes[0] if found.writes else Write(view.urn, "CREATE")
            if view.may_be_cut:
                named = tuple(each for each in write.dependencies if each.column != ANY_COLUMN)
                write = write._replace(dependencies=named, joins=(), uncertain=write.upstreams)
            reads = view.reads
            if reads is None and (found.problem or found.untraced or write.uncertain):
                reads = reads_of(view.path)
            if reads is not None:
                declared = self.by_urn(reads, view.path, parts)
                declared.pop(view.urn, None)
                write = with_declared(write, declared)
            if found.problem and self._keeps_lineage(view, None if reads is None else write):
                ctx.keep(view.urn, aspect="upstreamLineage")
            # On a DataHub server, only an empty aspect takes the earlier edges away.
            elif write.upstreams or found.problem:
                if not columns:
                    write = write._replace(
                        columns=(), dependencies=(), joins=(), uncertain=write.upstreams
                    )
                aspect = upstream_lineage(write, kind=view.kind)
                yield WorkUnit(view.urn, {"upstreamLineage": aspect})

    def _views(self) -> Iterator[tuple[Definition, View]]:
        for (pickled,) in self._db.execute("SELECT * FROM view"):
            view: View = pickle.loads(pickled)
            database = view.path[0] if len(view.path) > 2 else None
            defaults = Defaults(database, (view.schema or view.path[-2],))
            table = self._find(view.urn) or TableState(view.urn)
            yield Definition(view.sql, defaults, table, by_position=True), view

    def by_urn(self, reads: Reads, reader: Path, parts: int) -> dict[str, set[str]]:
        """Return the columns that a view or a routine reads, spelt as each table has them."""
        found: dict[str, set[str]] = {}
        for path, columns in reads.items():
            urn = self._namer.urn_among((*reader[: -len(path)], *path)[-parts:], self._find)
            table = self._find(urn) or TableState(urn)
            spelt = (c if c in table.columns else table.spelling(c, exact=False) for c in columns)
            found.setdefault(table.urn, set()).update(spelt)
        return found

    def _keeps_lineage(self, view: View, declared: Write | None) -> bool:
        """Return whether the earlier lineage of a view that cannot be traced may still be right."""
        earlier = partial(self._ctx.catalog.aspect, view.urn)
        if not view.definition:
            known = values_at(earlier("upstreamLineage") or {}, "upstreams.dataset")
            return declared is None or {*known}.issuperset(declared.upstreams)
        if declared is not None:
            return False
        stored = (earlier("viewProperties") or {}).get("viewLogic")
        return stored == mask_secrets(view.definition.strip())
