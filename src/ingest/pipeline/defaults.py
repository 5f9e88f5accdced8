"""What the runner adds to a listed entity, and keeps event-like input from saying unasked."""

from msgspec.structs import replace

from ingest.api.context import Context
from ingest.api.errors import NotFoundError
from ingest.api.findings import Findings
from ingest.api.work_unit import WorkUnit
from ingest.model.patch import pointer
from ingest.model.record import Record
from ingest.model.registry import values_at

_NAME_AND_PARENT = ("containerProperties.name", "container.container")
_DATASET, _CONTAINER = "datasetProperties", "containerProperties"


class Defaults:
    """Adds a status and a browse path to listed entities, and strips defaults from others."""

    def __init__(self, ctx: Context, findings: Findings) -> None:
        self._run, self._catalog, self._containers = ctx.run, ctx.catalog, findings.containers

    def without_assumptions(self, unit: WorkUnit) -> WorkUnit:
        """Return a builder's unit with only what it was given, unless it lists its entity."""
        if not isinstance(unit, WorkUnit) or (self._run.lists and not unit.annotates):
            return unit
        if not unit._assumed:
            return unit
        aspects = dict(unit.aspects)
        for name in unit._assumed.keys() & aspects.keys():
            given = unit._given(name) if isinstance(aspects[name], dict) else aspects[name]
            if name == _DATASET and given:
                aspects[name] = given
            # A container needs a name. `patch_properties` takes it out if the catalog has one.
            elif not given and (name != _CONTAINER or unit.annotates):
                del aspects[name]
        if not (aspects or unit.series or unit.changes):
            aspects = {n: body for n, body in unit.aspects.items() if n == "dataPlatformInstance"}
        return replace(unit, aspects=aspects)

    def note_container(self, unit: WorkUnit) -> None:
        """Remember a container. All are noted first, as one may come after its contents."""
        if unit.entity_type == "container":
            earlier = self._containers.get(unit.urn, (None, None))
            name, parent = (
                next(map(str, values_at(unit.aspects, path)), known)
                for path, known in zip(_NAME_AND_PARENT, earlier, strict=True)
            )
            self._containers[unit.urn] = name, parent

    def add_to(self, unit: WorkUnit) -> None:
        """Complete a unit from a source that lists a system."""
        aspects = unit.aspects
        if unit.annotates or not aspects:
            return
        if "status" not in self._catalog.types.entity(unit.entity_type).lacks:
            aspects.setdefault("status", {"removed": False})
        parent = aspects.get("container", {}).get("container")
        if parent or unit.entity_type == "container":
            path: list[str] = []
            while parent and parent not in path:
                path.insert(0, parent)
                parent = self._containers.get(parent, (None, None))[1]
            path[:0] = values_at(aspects, "dataPlatformInstance.instance")
            aspects.setdefault("browsePathsV2", {"path": [{"id": u, "urn": u} for u in path]})

    def patch_properties(self, unit: WorkUnit) -> None:
        """Make a builder's properties in event-like input a patch of just the fields it was given.

        Only for the catalog, where a whole aspect would replace the writer's earlier fields.
        """
        is_event = not self._run.lists and self._run.target == "catalog"
        for name in (_DATASET, _CONTAINER) if is_event and unit._assumed else ():
            if name not in unit._assumed or name not in unit.aspects or name in unit._invented:
                continue
            if name == _CONTAINER and not self._is_in_catalog(unit.urn):
                continue
            fields = ((k, v) for k, v in unit._given(name).items() if v is not None)
            if patch := [{"op": "add", "path": pointer(k), "value": v} for k, v in fields]:
                unit.changes.insert(0, Record(name, patch, "PATCH"))
            del unit.aspects[name]
        unit._assumed = {}

    def _is_in_catalog(self, container: str) -> bool:
        try:
            id = container.removeprefix("urn:li:container:")
            return self._catalog.find(id, "container") == container
        except NotFoundError:
            return False
