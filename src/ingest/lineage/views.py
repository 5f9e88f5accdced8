"""The lineage of views, traced once every table that they may name has been seen."""

from collections.abc import Iterator, Sequence

import msgspec

from ingest.api.context import Context
from ingest.api.views import KnownDataset
from ingest.api.work_unit import WorkUnit
from ingest.io.scratch import scratch_database
from ingest.lineage.engine import Engine
from ingest.lineage.results import upstream_lineage
from ingest.lineage.tables import Defaults, table_finder
from ingest.lineage.tracer import Definition, Options
from ingest.lineage.values import TableState
from ingest.model.naming import Namer

_SCHEMA = """
CREATE TABLE relation (urn TEXT PRIMARY KEY, folded TEXT, columns BLOB, plain INT, unread INT);
CREATE INDEX by_folded ON relation (folded);
CREATE TABLE view (urn TEXT, path BLOB, sql TEXT, kind TEXT, schema TEXT);
"""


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

    def add_view(
        self, urn: str, path: Sequence[str], sql: str, kind: str = "VIEW", schema: str | None = None
    ) -> None:
        """Queue a view. `schema` is that of bare names in the SQL, if it is not the view's own."""
        row = urn, msgspec.json.encode(path), sql, kind, schema or path[-2]
        self._db.execute("INSERT INTO view VALUES (?, ?, ?, ?, ?)", row)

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

    def lineage(self, dialect: str | None, name_parts: int, *, columns: bool) -> Iterator[WorkUnit]:
        """Trace the queued views, and yield a unit with the lineage of each."""
        if not self._db.execute("SELECT 1 FROM view").fetchone():
            return
        ctx = self._ctx
        engine = Engine(Options(self._namer, dialect or "", name_parts), self.known, ctx._executor)
        views = engine.prefetch(self._views(), lambda view: engine.requests_for(view[0]))
        for definition, urn, path, kind in views:
            found = engine.define(definition)
            name = self._namer.name(path[-name_parts:])
            if found.problem:
                ctx.warn("A view's lineage cannot be traced", f"{name}: {found.problem}")
                ctx.keep(urn, aspect="upstreamLineage")
                continue
            if found.untraced and columns and kind == "VIEW":
                detail = f"{name}: {', '.join(found.untraced)}"
                ctx.warn("Some columns of a view cannot be traced for certain", detail)
            for write in found.writes:
                if write.upstreams:
                    wanted = write if columns else write._replace(columns=())
                    yield WorkUnit(urn, {"upstreamLineage": upstream_lineage(wanted, kind=kind)})

    def _views(self) -> Iterator[tuple[Definition, str, list[str], str]]:
        """Yield each queued view's definition, URN, path and kind of edge."""
        for urn, encoded, sql, kind, schema in self._db.execute("SELECT * FROM view"):
            path = msgspec.json.decode(encoded)
            defaults = Defaults(path[0] if len(path) > 2 else None, (schema,))
            table = self._find(urn) or TableState(urn)
            yield Definition(sql, defaults, table, by_position=True), urn, path, kind
