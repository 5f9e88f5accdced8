"""Explores as the API describes them, and the views that they stand on."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from ingest import Context, Json, WorkUnit
from ingest.sources.looker.content import resources
from ingest.sources.looker.content.charts import ExploreName
from ingest.sources.looker.datasets import Datasets, Explore, Field
from ingest.sources.looker.names import Home

_IMPORTED = "imported_projects/"


@dataclass
class Offer:
    """What a chart can use of an explore."""

    urn: str
    fields: dict[str, Field] = field(default_factory=dict)
    """By their names, and by their former ones."""
    beneath: list[str] = field(default_factory=list)
    """The other entities that are listed for its sake."""


class Explores:
    """Reads the explores that charts use."""

    def __init__(self, datasets: Datasets, ctx: Context) -> None:
        self._datasets, self._names, self._ctx = datasets, datasets.names, ctx
        self._beneath: dict[str, Json] = {}
        self._homes: dict[tuple[str, str], Counter[Home]] = defaultdict(Counter)
        """For a model and a view, the files of its fields."""

    def described(
        self, read: dict[ExploreName, resources.Explore]
    ) -> Iterator[tuple[ExploreName, WorkUnit, Offer]]:
        for (model, name), said in read.items():
            for _, each in _fields(said):
                home = _home(each.source_file or "", said.project_name or model)
                self._homes[model, _view_of(each, said, name)][home] += 1
        for (model, name), said in read.items():
            yield (model, name), *self._explore(model, name, said)

    def units(self) -> Iterator[WorkUnit]:
        """Models, projects and views. The `lookml` source says more of the views."""
        for urn, aspects in self._beneath.items():
            yield WorkUnit(urn, aspects)

    def _explore(self, model: str, name: str, said: resources.Explore) -> tuple[WorkUnit, Offer]:
        project, containers = said.project_name or model, [self._names.model(model)]
        explore = Explore(name, model, project, said.label, said.description, said.source_file)
        owners = {each.name: _view_of(each, said, name) for _, each in _fields(said)}
        # The base's `view_name` may be only the alias of another view.
        aliases = {path.partition(".")[0]: view for path, view in owners.items()}
        base = aliases.get(said.view_name or name) or said.view_name or name
        joined = (join.view or join.name for join in said.joins or ())
        urns = {}
        for view in dict.fromkeys([base, *filter(None, joined), *owners.values()]):
            if home := self._home_of(view, project, model):
                urns[view] = self._names.view(view, home, model)
                containers.append(self._names.project(home.project))
                if home.path or urns[view] not in self._beneath:
                    self._beneath[urns[view]] = self._names.view_placement(home)
        self._beneath |= {unit.urn: unit.aspects for unit in containers}
        explore.views = [*urns.values()]
        for kind, each in _fields(said):
            explore.fields.append(_field(kind, each))
            if urn := urns.get(owners[each.name]):
                own = (each.dimension_group or each.name).rpartition(".")[2]
                explore.origins[each.name] = urn, own

        unit, fields = self._datasets.explore(explore), {each.name: each for each in explore.fields}
        former = {
            a.name: fields[a.value] for a in said.aliases or () if a.name and a.value in fields
        }
        beneath = [*explore.views, *(each.urn for each in containers)]
        return unit, Offer(unit.urn, former | fields, beneath)

    def _home_of(self, view: str, project: str, model: str) -> Home | None:
        """Fields come from the files that it extends or refines too, so its own is to be found."""
        urn = partial(self._names.view, view, model=model)
        ranked = [home for home, _ in self._homes[model, view].most_common()]
        if not ranked:
            # No field shows where it is, or even that it is a view and not an alias.
            home = Home(project, "")
            return home if self._ctx.find_dataset(urn(home)) else None
        ranked.sort(key=lambda home: home.path.rpartition("/")[2].partition(".")[0] != view)
        if len({urn(home) for home in ranked}) > 1:
            ranked.sort(key=lambda home: not self._ctx.find_dataset(urn(home)))
        if not ranked[0].path and urn(ranked[0]) != urn(ranked[0]._replace(path="any/file")):
            self._ctx.warn("The API does not give a view's file, which its URN needs", view)
            return None
        return ranked[0]


def _view_of(field: resources.ExploreField, said: resources.Explore, explore: str) -> str:
    alias = field.name.partition(".")[0]
    joined = (join.view or join.name for join in said.joins or () if join.name == alias)
    return field.original_view or next(joined, None) or said.view_name or explore


def _fields(said: resources.Explore) -> Iterator[tuple[str, resources.ExploreField]]:
    for kind in ("dimension", "measure", "filter", "parameter"):
        for each in getattr(said.fields, f"{kind}s", None) or ():
            yield "dimension_group" if each.dimension_group else kind, each


def _field(kind: str, said: resources.ExploreField) -> Field:
    type, is_key = said.type or "string", bool(said.primary_key)
    return Field(said.name, kind, type, said.label_short, said.description, is_key, said.tags or ())


def _home(file: str, project: str) -> Home:
    if not file.startswith(_IMPORTED):
        return Home(project, file)
    imported, _, path = file.removeprefix(_IMPORTED).partition("/")
    return Home(imported, path)
