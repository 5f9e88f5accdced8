"""Keeping users' data out of a run's work units, whichever source and sink it has."""

from functools import cached_property
from typing import TYPE_CHECKING

from ingest.api.context import Context
from ingest.api.errors import IngestError
from ingest.api.plugins import Source
from ingest.api.work_unit import WorkUnit
from ingest.lineage.edge_literals import mask_unstored_literals
from ingest.lineage.secrets.aspects import mask_unit
from ingest.model import Json
from ingest.model.propagation import PROPAGATION

if TYPE_CHECKING:
    from ingest.relational.profiling.privacy import ProfileGuard


class Privacy:
    """Masks secrets in SQL, and drops the values of sensitive columns from profiles."""

    def __init__(self, source: Source, ctx: Context) -> None:
        self._ctx = ctx
        profiling = getattr(source.config, "profiling", None)
        self._measures = profiling is not None
        self._keeps_values = getattr(profiling, "include_sensitive_field_values", False)

    def protect(self, unit: WorkUnit) -> None:
        """Clean a unit after the transformers, which may tag a column or drop a view's SQL."""
        mask_unit(unit)
        unit._sampled = {}
        # An expression that a file states is its author's to choose.
        if "upstreamLineage" in unit.aspects and self._ctx.run.lists and not unit.annotates:
            mask_unstored_literals(unit)
        if (unit.series or unit.changes) and not self._keeps_values and _has_profile(unit):
            self._protect_profiles(unit)

    @cached_property
    def _guard(self) -> "ProfileGuard":
        # It loads the classifier, which most runs do not need.
        from ingest.relational.profiling.privacy import ProfileGuard

        return ProfileGuard(self._find_aspect, self._ctx.catalog.column_labels)

    def _find_aspect(self, urn: str, name: str) -> Json | None:
        try:
            return self._ctx.catalog.aspect(urn, name)
        except IngestError:
            # DataHub has no such aspect, and may answer with an error.
            if name == PROPAGATION and self._ctx.datahub and self._ctx.run.target != "catalog":
                return None
            raise

    def _protect_profiles(self, unit: WorkUnit) -> None:
        from ingest.relational.profiling.privacy import drop_values, fields_with_values

        try:
            dropped = self._guard.drop_sensitive_values(unit)
        except IngestError as error:
            for field in fields_with_values(unit):
                drop_values(field)
            message = "A table's tags cannot be looked up, so its profile has only counts"
            self._ctx.warn(message, f"{unit.urn}: {error}")
            return
        if dropped and not self._measures:
            message = "A profile's values are left out for personal or secret columns"
            self._ctx.warn(message, f"{unit.urn}: {', '.join(dict.fromkeys(dropped))}")


def _has_profile(unit: WorkUnit) -> bool:
    return any(record.aspect == "datasetProfile" for record in (*unit.series, *unit.changes))
