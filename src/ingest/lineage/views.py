"""The lineage of views, traced once every table that they may name has been seen."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import msgspec

from ingest.api.context import Context
from ingest.api.views import KnownDataset
from ingest.api.work_unit import WorkUnit
from ingest.io.scratch import scratch_database
from ingest.lineage.dialects import dialect_of
from ingest.lineage.engine import Engine
from ingest.lineage.lineage import upstream_lineage
from ingest.lineage.tables import Defaults, table_of
from ingest.lineage.tracer import Definition
from ingest.lineage.values import Table
from ingest.model.naming import Namer

_SCHEMA = """
CREATE TABLE relation (urn TEXT PRIMARY KEY, folded TEXT, columns BLOB, plain INT);
CREATE INDEX by_folded ON relation (folded);
CREATE TABLE view (urn TEXT, path BLOB, sql TEXT, kind TEXT, schema TEXT);
"""


class _View(NamedTuple):
    urn: str
    path: list[str]
    kind: str
    query: tuple[str, Defaults, Definition]


class Views:
    """`elsewhere` finds the tables that this run has not seen."""

    def __init__(
        self, namer: Namer, elsewhere: Callable[[str], KnownDataset | None] = lambda _: None
    ) -> None:
        self._namer, self._elsewhere = namer, elsewhere
        self._db = scratch_database(_SCHEMA)

    def close(self) -> None:
        self._db.close()

    def add_name(self, urn: str) -> None:
        """Even a table that is left out shows how its name is spelt."""
        self._db.execute(
            "INSERT OR IGNORE INTO relation VALUES (?, ?, NULL, 0)", (urn, urn.lower())
        )

    def add_columns(self, urn: str, columns: Sequence[str], *, plain: bool = False) -> None:
        row = msgspec.json.encode(columns), plain, urn
        self._db.execute("UPDATE relation SET columns = ?, plain = ? WHERE urn = ?", row)

    def add_view(
        self, urn: str, path: Sequence[str], sql: str, kind: str = "VIEW", schema: str | None = None
    ) -> None:
        """`schema` is that of bare names in the SQL, if it is not the view's own."""
        row = urn, msgspec.json.encode(path), sql, kind, schema or path[-2]
        self._db.execute("INSERT INTO view VALUES (?, ?, ?, ?, ?)", row)

    def was_seen(self, urn: str) -> bool:
        return self.was_taken(urn) is not None

    def was_taken(self, urn: str) -> bool | None:
        """False for a table that was left out, and None for one that was not seen."""
        row = self._db.execute("SELECT columns FROM relation WHERE urn = ?", (urn,)).fetchone()
        return row and row[0] is not None

    def known(self, urn: str) -> KnownDataset | None:
        query = "SELECT urn, columns, plain FROM relation WHERE folded = ?"
        alike = self._db.execute(query, (urn.lower(),)).fetchall()
        alike = [row for row in alike if row[0] == urn] or alike
        if len(alike) != 1:
            return None if alike else self._elsewhere(urn)
        found, columns, plain = alike[0]
        return KnownDataset(found, columns and msgspec.json.decode(columns), bool(plain))

    def lineage(
        self, backend: str, database: str | None, ctx: Context, *, columns: bool
    ) -> Iterator[WorkUnit]:
        if not (first := self._db.execute("SELECT path FROM view").fetchone()):
            return
        engine = Engine(
            self._namer,
            self._find,
            dialect=dialect_of(backend),
            name_parts=len(msgspec.json.decode(first[0])),
            executor=ctx._executor,
        )
        views = engine.ahead(self._views(database), lambda view: engine.questions_of(*view.query))
        for urn, path, kind, query in views:
            found = engine.define(*query)
            name = self._namer.name(path)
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

    def _views(self, database: str | None) -> Iterator[_View]:
        for urn, encoded, sql, kind, schema in self._db.execute("SELECT * FROM view"):
            path = msgspec.json.decode(encoded)
            defaults = Defaults(path[0] if len(path) > 2 else database, (schema,))
            definition = Definition(self._find(urn) or Table(urn), by_position=True)
            yield _View(urn, path, kind, (sql, defaults, definition))

    def _find(self, urn: str) -> Table | None:
        known = self.known(urn)
        return table_of(known) if known else None
