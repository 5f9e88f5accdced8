"""Finds a project's recipes, names them and puts them in order. None of them is loaded here."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ingest.api.errors import ConfigError, did_you_mean
from ingest.api.plugins import Stage, config_class
from ingest.config.document import read_document
from ingest.config.options import keys_of
from ingest.config.redaction import Redactor
from ingest.model.typed_text import as_seen
from ingest.pipeline.bridge.options import BridgeConfig
from ingest.pipeline.lookup import find_plugin
from ingest.pipeline.outline import UNREADABLE, Outline, outline_of
from ingest.pipeline.project.file import ProjectFile, name_of_folder
from ingest.pipeline.project.finding import find_files
from ingest.pipeline.project.order import in_order, stage_of
from ingest.pipeline.project.salvage import salvage_project_file
from ingest.pipeline.project.settings import ProjectSettings, settings_of
from ingest.pipeline.recipe import STATEFUL_KEY, Recipe, load_recipe

DEFAULT_PARALLEL = 4


@dataclass(frozen=True)
class ProjectRecipe:
    """Holds one recipe of a project, with its place in the order. It may well not load."""

    name: str
    """Its `pipeline_name`, or else its file's name without the ending."""
    path: Path
    text: str | None
    """None if the file cannot be read."""
    outline: Outline
    project: ProjectFile | None
    """Whose shared settings it gets."""
    plugin_folders: tuple[Path, ...]
    stage: Stage = "databases"
    after: tuple[str, ...] = ()
    """It is skipped if one of these fails or is skipped."""
    waits_for: tuple[str, ...] = ()
    """It starts when all of these have ended, however they end."""

    @property
    def location(self) -> str:
        """Its path as messages give it."""
        return _shown(self.path)

    def load(
        self, redactor: Redactor, *, catalog: str | None = None, into_catalog: bool = False
    ) -> Recipe:
        """Load it with the shared settings, as `load_recipe` does. Give each its own `redactor`."""
        return load_recipe(
            self.location,
            redactor,
            plugin_folders=self.plugin_folders,
            catalog=catalog,
            into_catalog=into_catalog,
            text=self.text,
            project=self.project,
        )

    def source_folders(self) -> list[Path]:
        """Return the folders that may hold its source."""
        folders = [self.path.parent, *([self.project.folder] if self.project else [])]
        return [*self.plugin_folders, *(folder / "plugins" for folder in folders)]


@dataclass(frozen=True)
class Project:
    """Holds the recipes that a command was given, in an order in which they can run one by one."""

    name: str
    recipes: list[ProjectRecipe]
    files: list[ProjectFile]
    """The project files that list them."""
    ignored: list[Path]
    """The files in its folders that are named like recipes, and hold something else."""

    @property
    def max_parallel(self) -> int:
        limits = (file.top.max_parallel for file in self.files)
        return min(filter(None, limits), default=DEFAULT_PARALLEL)

    def settings(
        self, redactor: Redactor, *, with_notifications: bool = True
    ) -> list[ProjectSettings]:
        """Check and return the settings of each project file, or the defaults if there is none."""
        found = [
            settings_of(f, redactor, with_notifications=with_notifications) for f in self.files
        ]
        return found or [ProjectSettings(self.name)]


def load_project(
    locations: Sequence[str], *, only: Sequence[str] = (), plugin_folders: Sequence[Path] = ()
) -> Project:
    """Find and order the recipes of these folders, project files and recipes.

    It raises a `ConfigError` for what is wrong with the whole, and not for a broken recipe.
    """
    found = find_files(locations)
    recipes: dict[Path, ProjectRecipe] = {}
    wishes: dict[Path, list[tuple[str, str]]] = {}
    for file, project in found.listed:
        if not file.is_recipe:
            continue
        real = file.path.resolve()
        if real not in recipes:
            recipes[real] = _read(file.path, project, tuple(plugin_folders))
            wishes[real] = _own_after(recipes[real].outline)
        elif project and (other := recipes[real].project) and other is not project:
            raise ConfigError(
                f"{_shown(real)} is in two projects: {other.path} and {project.path}."
            )
        wishes[real] += [(name, file.place) for name in file.after]
    _refuse_rivals([*recipes.values()])
    named = _with_distinct_names([*recipes.values()])
    ordered = _ordered(_with_after(named, [*wishes.values()]))
    for project_file in found.projects.values():
        _check_source_defaults(project_file, [r for r in ordered if r.project is project_file])
    ordered = _just({r.name for r in ordered if r.path.resolve() in found.wanted}, ordered)
    if only:
        ordered = _just({_meant(name, "--only", ordered).name for name in only}, ordered)
    others = found.wanted - recipes.keys() - found.projects.keys()
    ignored = {file.path: None for file, _ in found.listed if file.path.resolve() in others}
    return _project_of(ordered, [*ignored], named)


def salvage_project(locations: Sequence[str], only: Sequence[str]) -> Project | None:
    """Return what would have run had the project loaded, as far as that can be told."""
    recipes: dict[Path, ProjectRecipe] = {}
    for location in locations:
        with suppress(ConfigError, OSError):
            found = find_files([location], salvage_project_file)
            for file, project in found.listed:
                if file.is_recipe and (real := file.path.resolve()) in found.wanted:
                    recipes.setdefault(real, _read(file.path, project, ()))
    every = [*recipes.values()]
    asked = [r for r in every if not only or any(r in _called(name, every) for name in only)]
    return _project_of(asked, [], every) if asked else None


def _project_of(
    recipes: list[ProjectRecipe], ignored: list[Path], every: Sequence[ProjectRecipe]
) -> Project:
    """Return these recipes as a project. `every` has those too that were not asked for."""
    folder = Path(os.path.commonpath([recipe.path.parent for recipe in every]))
    files = [*{r.project.path: r.project for r in recipes if r.project}.values()]
    name = "+".join(file.name for file in files) or name_of_folder(folder)
    return Project(name, recipes, files, ignored)


def _read(path: Path, project: ProjectFile | None, folders: tuple[Path, ...]) -> ProjectRecipe:
    try:
        text = read_document(str(path))
    except ConfigError:
        text = None
    outline = outline_of(text or "", _shown(path), project)
    return ProjectRecipe(outline.pipeline_name or path.stem, path, text, outline, project, folders)


def _shown(path: Path) -> str:
    here = Path.cwd()
    shown = str(path.relative_to(here) if path.is_relative_to(here) else path)
    return str(path) if shown == "-" else shown


def _own_after(outline: Outline) -> list[tuple[str, str]]:
    """Return the names in a recipe's `after`, each with its place. Loading reports a bad value."""
    given = outline.sections.get("after")
    names = given if isinstance(given, list) else [given]
    return [(n, outline.document.place_of(("after",))) for n in names if isinstance(n, str)]


def _refuse_rivals(recipes: Sequence[ProjectRecipe]) -> None:
    """Refuse two recipes of which each would undo the other's work."""
    seen: dict[tuple[str, str], ProjectRecipe] = {}
    errors = []
    for recipe in recipes:
        for claim, fault in _claims(recipe):
            if (first := seen.setdefault(claim, recipe)) is not recipe:
                errors.append(f"{first.location} and {recipe.location} {fault}")
    if errors:
        raise ConfigError("\n".join(errors))


def _claims(recipe: ProjectRecipe) -> Iterator[tuple[tuple[str, str], str]]:
    sections, cure = (
        recipe.outline.sections,
        "Give each a `pipeline_name` of its own, or remove one.",
    )
    if name := recipe.outline.pipeline_name:
        yield ("name", name), f"would be one writer, as both are called `{name}`. {cure}"
    elif "pipeline_name" not in sections and recipe.outline.document.data:
        content = [sections.get(key) or None for key in ("source", "transformers", "sink")]
        if isinstance(content[0], dict):
            claim = repr([recipe.path.stem, content, recipe.project and recipe.project.path])
            yield ("content", claim), f"would be one writer, as one is a copy of the other. {cure}"
    match sections.get("sink"):
        case {"type": "file", "config": {"filename": str(file)}}:
            output = os.path.realpath(os.path.expanduser(file))  # noqa: PTH111
            yield ("output", output), "write to the same file. Give each a `sink` of its own."


def _with_distinct_names(recipes: Sequence[ProjectRecipe]) -> list[ProjectRecipe]:
    """Call a recipe by its path if it has no `pipeline_name`, and its file's name is taken."""
    times = Counter(recipe.name for recipe in recipes)
    root = os.path.commonpath([recipe.path.parent for recipe in recipes])
    return [
        recipe
        if times[recipe.name] == 1 or recipe.outline.pipeline_name
        else replace(recipe, name=str(recipe.path.relative_to(root)))
        for recipe in recipes
    ]


def _with_after(
    recipes: Sequence[ProjectRecipe], wishes: Sequence[Sequence[tuple[str, str]]]
) -> list[ProjectRecipe]:
    # A name that is not found may be that of a broken recipe, which must not stop all the others.
    nameless = [
        recipe
        for recipe in recipes
        if recipe.text is None or recipe.outline.sections.get("pipeline_name") is UNREADABLE
    ]
    result, errors = [], []
    for recipe, names in zip(recipes, wishes, strict=True):
        after: list[ProjectRecipe] = []
        own = [other for other in recipes if other.project is recipe.project]
        for name, place in names:
            if not _called(name, recipes) and nameless:
                after += [] if recipe in nameless else nameless
                continue
            try:
                among = _called(name, own) or recipes
                after.append(_meant(name, f"{place}: `after`", among))
            except ConfigError as error:
                errors.append(str(error))
        result.append(replace(recipe, after=tuple(dict.fromkeys(other.name for other in after))))
    if errors:
        raise ConfigError("\n".join(dict.fromkeys(errors)))
    return result


def _called(name: str, recipes: Sequence[ProjectRecipe]) -> list[ProjectRecipe]:
    """Return the recipes with this name, or else those whose path ends so."""
    name = as_seen(name)
    ending = Path(name).parts
    return [recipe for recipe in recipes if recipe.name == name] or [
        recipe
        for recipe in recipes
        for path in (recipe.path, recipe.path.with_suffix(""))
        if ending and path.parts[-len(ending) :] == ending
    ]


def _meant(name: str, asker: str, recipes: Sequence[ProjectRecipe]) -> ProjectRecipe:
    found = _called(name, recipes)
    if len(found) == 1:
        return found[0]
    names = [recipe.name for recipe in found or recipes]
    if found:
        raise ConfigError(f"{asker} names `{name}`, which may be {' or '.join(names)}. Say which.")
    hint = did_you_mean(name, names) or f" It has {', '.join(names)}."
    raise ConfigError(f"{asker} names `{name}`, and the project has no such recipe.{hint}")


def _ordered(recipes: Sequence[ProjectRecipe]) -> list[ProjectRecipe]:
    by_name = {recipe.name: recipe for recipe in recipes}
    stages = {r.name: stage_of(r.outline.source_type, r.source_folders()) for r in recipes}
    ordered: list[ProjectRecipe] = []
    for name, stage in in_order(stages, {r.name: r.after for r in recipes}).items():
        recipe = by_name[name]
        waits_for = tuple(
            earlier.name
            for earlier in ordered
            if earlier.stage != stage
            or earlier.name in recipe.after
            # Of two descriptions, the later one is shown.
            or stages[name] == stages[earlier.name] == "annotations"
            or _take_turns(earlier, recipe)
        )
        ordered.append(replace(recipe, stage=stage, waits_for=waits_for))
    return ordered


def _take_turns(one: ProjectRecipe, other: ProjectRecipe) -> bool:
    """Return whether two recipes would race for the console, or for a writer's name."""
    if prints_records(one) and prints_records(other):
        return True
    if one.outline.pipeline_name or other.outline.pipeline_name:
        return False
    return (one.outline.source_type, one.path.stem) == (other.outline.source_type, other.path.stem)


def prints_records(recipe: ProjectRecipe) -> bool:
    """Return whether a recipe's sink is the console."""
    sink = recipe.outline.sections.get("sink")
    return isinstance(sink, dict) and sink.get("type") == "console"


def _just(names: set[str], recipes: Sequence[ProjectRecipe]) -> list[ProjectRecipe]:
    return [
        replace(
            recipe,
            after=tuple(name for name in recipe.after if name in names),
            waits_for=tuple(name for name in recipe.waits_for if name in names),
        )
        for recipe in recipes
        if recipe.name in names
    ]


def _check_source_defaults(project: ProjectFile, recipes: Sequence[ProjectRecipe]) -> None:
    """Refuse an option that no source of the project has, as it is most likely misspelt."""
    known = {"env", "platform_instance", STATEFUL_KEY}
    for recipe in recipes:
        if project.top.source_defaults.keys() <= known:
            return
        try:
            source = find_plugin(
                "source", recipe.outline.source_type or "", recipe.source_folders()
            )
            model = config_class(source)
        except (ConfigError, TypeError):
            return
        if model is BridgeConfig:
            return
        known.update(key for name, f in model.model_fields.items() for key in keys_of(name, f))
    document = project.new_document()
    for key in project.top.source_defaults.keys() - known:
        message = f"no source of the project has the option `{key}`.{did_you_mean(key, known)}"
        document.add_error(("source_defaults", key), message)
    document.raise_errors()
