"""Asking the SQL engine about one view, and noting the tables that the answers name."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from ingest import dataset_name
from ingest.lineage import ResultColumn, Rows, TableSchema
from ingest.sources.looker.lookml.constants import UNKNOWN
from ingest.sources.looker.lookml.inheritance import Warn
from ingest.sources.looker.lookml.models import Model
from ingest.sources.looker.lookml.references import (
    OWN_ALIAS,
    REFERENCES,
    References,
    explicit_references,
)
from ingest.sources.looker.lookml.templates import MAX_RENDERINGS, Templates
from ingest.sources.looker.lookml.views import View
from ingest.sources.looker.lookml.warehouse import Warehouse

_NO_EDGE = {
    "unknown": "A table's name has a part with no value, so it gives no edge",
    "incomplete": "A table's name is incomplete; set `default_db` and `default_schema`",
    "invalid": "A table's name is not a valid one, so it gives no edge",
}
_PRINTS = re.compile(r"\{\{|\{%-?\s*parameter\b")
_CHOOSES_A_TABLE = re.compile(
    r"\b(from|join)\s*\{%|\{%-?\s*(if|elsif|else|when|unless)\b[^%]*+%\}[^{]*\b(from|join)\b",
    re.IGNORECASE,
)


@dataclass
class Setting:
    """What the views of one model are traced in."""

    model: Model
    warehouse: Warehouse
    templates: Templates
    warn: Warn
    reads_derived_sql: bool
    looker_tables: set[TableSchema] = field(default_factory=set)
    """Those that stand for views and explores."""


class Source(NamedTuple):
    """What follows the table of references in a FROM clause, and the view's alias in it."""

    clause: str
    alias: str = OWN_ALIAS


NO_TABLE = Source(f"CROSS JOIN (SELECT NULL AS {UNKNOWN}) AS {OWN_ALIAS}")


class Queries:
    def __init__(
        self, view: View, setting: Setting, table_of: Callable[[View], TableSchema]
    ) -> None:
        self.view, self.setting, self._warehouse = view, setting, setting.warehouse
        self.references = References(view, setting.model, setting.warehouse, table_of, self.missing)
        self.upstreams: set[str] = set()
        self.failed = False
        """Its SQL, or a file that it needs, cannot be read."""
        self._unset: dict[str, None] = {}

    def values(self, texts: list[str], source: Source) -> list[ResultColumn]:
        """All in one query, which is halved until it is known which do not parse."""
        if not texts:
            return []
        items = (self.references.as_sql(text, source.alias) for text in texts)
        rows = self.select([f"(\n{item}\n) AS v{n}" for n, item in enumerate(items)], source)
        if not rows.problem and len(rows.columns) == len(texts):
            self.note_tables(rows)
            return rows.columns
        if half := len(texts) // 2:
            return self.values(texts[:half], source) + self.values(texts[half:], source)
        parts = [part for part in explicit_references(texts[0]) if part != texts[0]]
        origins = [origin for value in self.values(parts, source) for origin in value.origins]
        return [ResultColumn("", origins, doubtful=True)]

    def select(self, items: list[str], source: Source) -> Rows:
        sql = f"SELECT {', '.join(items)} FROM {REFERENCES}\n{source.clause}"
        return self._warehouse.rows(sql, self.references.given())

    def note_tables(self, rows: Rows) -> None:
        for table in rows.upstreams:
            if table.urn != REFERENCES and (urn := self.urn_of(table)):
                self.upstreams.add(urn)

    def urn_of(self, table: TableSchema) -> str | None:
        """None for a name that may not be that of a table."""
        if table in self.setting.looker_tables:
            return table.urn
        if not self._warehouse.is_mapped:
            return None
        if doubt := self._warehouse.doubt_about(table):
            name = re.sub(UNKNOWN, "?", dataset_name(table.urn), flags=re.IGNORECASE)
            unset = f"; set {', '.join(self._unset)}" * (doubt == "unknown" and bool(self._unset))
            self.warn(_NO_EDGE[doubt], name + unset)
            return None
        return self._warehouse.urn_of(table)

    def render(
        self, sql: str, field_name: str | None = None, *, is_name: bool = False
    ) -> list[str]:
        """`is_name` says that all of it is a table's name."""
        # In a field only printed names combine, since its references count in every branch.
        combine = not field_name or len(_PRINTS.findall(sql)) > 1
        rendered = self.setting.templates.render(sql, self.references.choices, combine=combine)
        for name in rendered.constants:
            self.setting.warn(
                "A constant is undefined or blank, so the names with it give no edge",
                f"add to the recipe: lookml_constants: {{{name}: VALUE}}",
            )
            self._unset[f"lookml_constants.{name}"] = None
        if rendered.problem:
            detail = ": ".join(filter(None, [field_name, rendered.problem]))
            self.warn("Liquid cannot be rendered", detail)
        if field_name:
            return rendered.forms
        unset = [f"liquid_variables.{name}" for name in rendered.variables]
        self._unset |= dict.fromkeys(unset)
        if unset and (_CHOOSES_A_TABLE.search(f"from {sql}" if is_name else sql)):
            self.warn("A table may depend on a variable that is taken as nil", ", ".join(unset))
        if rendered.cut_short:
            self.warn(f"Only {MAX_RENDERINGS} of a template's forms are traced")
        return rendered.forms

    def missing(self, written: str) -> None:
        self.failed |= self.setting.model.is_incomplete
        if self.view.block.values.get("extension") != "required":
            self.warn("A reference names nothing in its model", written)

    def warn(self, message: str, detail: str | None = None) -> None:
        where = f"{self.view.name} ({self.view.parts[0].place})"
        self.setting.warn(message, f"{where}: {detail}" if detail else where)
