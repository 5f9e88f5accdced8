"""What the runner adds to a listed entity, and keeps event-like input from saying unasked."""

from msgspec.structs import replace

from ingest.api.defaulted import PROPERTIES, defaults_of, filled
from ingest.api.errors import NotFoundError
from ingest.api.run import Run, Wanted
from ingest.api.work_unit import WorkUnit
from ingest.model.builtin import REGISTRY
from ingest.model.patch import pointer
from ingest.model.record import Record
from ingest.model.registry import values_at

_NAME_AND_PARENT = ("containerProperties.name", "container.container")
_CONTAINER = "containerProperties"


class Defaults:
    def __init__(self, run: Run) -> None:
        self._run, self._containers = run, run.containers

    def prepared(self, unit: WorkUnit) -> WorkUnit:
        """Return a builder's unit ready for the spool, with the defaults that may apply to it."""
        if not isinstance(unit, WorkUnit) or not (defaults := defaults_of(unit.aspects)):
            return unit
        aspects = dict(unit.aspects)
        if unit.annotates or not self._run.lists:
            if not any(unit.records()):
                aspects["dataPlatformInstance"] = defaults["dataPlatformInstance"]
            defaults = {
                name: {k: v for k, v in defaults[name].items() if k not in aspects.get(name, {})}
                for name in PROPERTIES
                if defaults.get(name) and (name in aspects or not unit.annotates)
            }
        if _CONTAINER in defaults:
            # The aspect is not valid without a name. `finished` takes it out again if need be.
            aspects[_CONTAINER] = {**defaults[_CONTAINER], **aspects.get(_CONTAINER, {})}
        return replace(unit, aspects=aspects, _defaults=defaults)

    def notice(self, unit: WorkUnit) -> None:
        """Call for every unit first, since a container may come after its contents."""
        if unit.entity_type == "container":
            earlier = self._containers.get(unit.urn, (None, None))
            name, parent = (
                next(map(str, values_at(unit.aspects, path)), known)
                for path, known in zip(_NAME_AND_PARENT, earlier, strict=True)
            )
            self._containers[unit.urn] = name, parent

    def add_to(self, unit: WorkUnit) -> None:
        """Complete a unit from a source that lists a system."""
        if unit.annotates or not (unit.aspects or unit._defaults):
            return
        aspects = unit.aspects = filled(unit.aspects, unit._defaults)
        if "status" not in REGISTRY.entity(unit.entity_type).lacks:
            aspects.setdefault("status", {"removed": False})
        parent = aspects.get("container", {}).get("container")
        if parent or unit.entity_type == "container":
            path: list[str] = []
            while parent and parent not in path:
                path.insert(0, parent)
                parent = self._containers.get(parent, (None, None))[1]
            path[:0] = values_at(aspects, "dataPlatformInstance.instance")
            aspects.setdefault("browsePathsV2", {"path": [{"id": u, "urn": u} for u in path]})

    def finished(self, unit: WorkUnit) -> WorkUnit:
        """Make a builder's properties in event-like input a patch of just the fields it was given.

        Only for the catalog, where a whole aspect would replace the writer's earlier fields.
        """
        defaults, unit._defaults = unit._defaults, {}
        if self._run.lists or not self._run.keeps_evidence:
            return unit
        for name in defaults.keys() & unit.aspects.keys() - {*unit._invented}:
            if name == _CONTAINER and not self._is_in_catalog(unit.urn):
                continue
            assumed = defaults[name] if name == _CONTAINER else {}
            patch = [
                {"op": "add", "path": pointer(field), "value": value}
                for field, value in unit.aspects.pop(name).items()
                if value is not None and value != assumed.get(field)
            ]
            if patch:
                unit.changes.insert(0, Record(name, patch, "PATCH"))
        return unit

    def _is_in_catalog(self, container: str) -> bool:
        try:
            id = container.removeprefix("urn:li:container:")
            return self._run.find_named(Wanted(id, "container")) == container
        except NotFoundError:
            return False
