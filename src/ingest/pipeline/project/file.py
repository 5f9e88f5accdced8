"""A project's file: the recipes that it lists, and the settings that they share."""

import glob
import os
import re
import stat
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, Field, model_validator

from ingest.api.config import Config, OneOrMany
from ingest.api.errors import ConfigError
from ingest.config.document import Document, KeyPath, parse, read_document
from ingest.config.options import OptionChecker
from ingest.config.variables import ANCHORS, NAME, Defined, Variables, expanded
from ingest.model import Json
from ingest.model.typed_text import as_seen
from ingest.pipeline.project.contents import (
    is_project_file,
    is_recipe,
    may_be_a_recipe,
    project_file_in,
)

MOST_PARALLEL = 64
# These are expanded by whatever uses them, so that nothing else needs their secrets.
_SHOWN = ("project_name", "recipes")
_EXPANDED_LATER = {
    *("variables", "catalog", "source_defaults", "transformers", "sink", "datahub_api"),
    *("executor", "monitor", "notifications"),
}


def _variable_name(name: str) -> str:
    if not re.fullmatch(NAME, name):
        raise ValueError("a variable's name has only letters, digits and `_`")
    return name


class Entry(Config):
    """Names one or more of a project's recipes."""

    path: str = Field(
        min_length=1, description="A file, a folder or a glob, from the project file."
    )
    after: OneOrMany[str] = Field(
        default=[], description="The recipes that have to succeed before these."
    )

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, data: Any) -> Any:
        return {"path": data} if isinstance(data, str) else data


class ProjectTop(Config):
    """Holds the keys of a project file."""

    project_name: str | None = Field(
        default=None, min_length=1, max_length=100, description="By default, its folder's name."
    )
    recipes: OneOrMany[Entry] | None = Field(
        default=None, description="Files, folders and globs. By default, the project's folder."
    )
    max_parallel: int | None = Field(
        default=None,
        ge=1,
        le=MOST_PARALLEL,
        description="How many recipes run at once. Default: 4.",
    )
    catalog: str | None = Field(default=None, description="As `--catalog`, which overrides it.")
    variables: dict[Annotated[str, AfterValidator(_variable_name)], str] = Field(
        default={}, description="Values for `${NAME}`, here and in the recipes."
    )
    source_defaults: dict[str, Any] = Field(
        default={}, description="Options, such as `env`, for each source that has them."
    )
    transformers: list[Any] = Field(default=[], description="Applied after each recipe's own.")
    sink: Any = Field(default=None, description="For each recipe that has none.")
    datahub_api: Any = Field(default=None, description="For each recipe that has none.")
    executor: Any = Field(default=None, description="For each recipe that has none.")
    monitor: Any = Field(default=None, description="Rules for the monitors, or `false`.")
    notifications: Any = Field(default=None, description="Who hears of what.")

    refused_keys = {
        "source": "a project lists recipes, and each of those has a source",
        "after": "give it to an entry of `recipes`, or to a recipe",
    }


class Listed(NamedTuple):
    """A file that a project or a folder lists."""

    path: Path
    is_recipe: bool = True
    after: Sequence[str] = ()
    place: str = ""
    """The file and the line of its `after`."""


@dataclass(frozen=True)
class ProjectFile:
    """Holds a project file whose keys are checked. Their values are checked where they are used."""

    path: Path
    top: ProjectTop
    _document: Document

    @property
    def folder(self) -> Path:
        return self.path.parent

    @property
    def name(self) -> str:
        return as_seen(self.top.project_name or "") or name_of_folder(self.folder)

    def new_document(self) -> Document:
        """Return the file's document, for the errors and the secrets of one use."""
        return replace(self._document, errors=[], secrets=[])

    def sections(self, keys: Sequence[str], document: Document, unresolved: set[KeyPath]) -> Json:
        """Return those of these keys that the file has, with their variables put in."""
        data = self._document.data or {}
        given = {key: data[key] for key in keys if data.get(key) not in (None, {})}
        found: Json = expanded(given, variables_for(self.folder, self), document, unresolved)
        return found

    def catalog(self) -> str | None:
        """Return the project's `catalog`. A relative path starts from the project's folder."""
        document = self.new_document()
        location = self.sections(["catalog"], document, set()).get("catalog")
        document.raise_errors()
        if not location or re.search("[:=]", location):
            return location or None
        return str(self.folder / Path(location).expanduser())

    def listed(self) -> Iterator[Listed]:
        """Yield the files that `recipes` names. An entry that finds no recipe is an error."""
        document = self.new_document()
        entries = [Entry(path=".")] if self.top.recipes is None else self.top.recipes
        for index, entry in enumerate(entries):
            at = ("recipes", index)
            try:
                found = [*self._files_of(entry)]
                if not any(file.is_recipe for file in found):
                    raise ConfigError(f"there is no recipe in {self._path_of(entry)}.")
            except ConfigError as error:
                document.add_error(at, str(error))
                continue
            place = document.place_of((*at, "after"))
            yield from (file._replace(after=entry.after, place=place) for file in found)
        if not entries:
            document.add_error(("recipes",), "`recipes` is empty. Leave it out for the folder's.")
        document.raise_errors()

    def lists(self, recipe: Path) -> bool:
        """Return whether `recipes` names this file, without reading any other."""
        real = recipe.resolve()
        for entry in [Entry(path=".")] if self.top.recipes is None else self.top.recipes:
            for path in self._matches(entry):
                files = [*filter(may_be_a_recipe, _children(path))] if path.is_dir() else [path]
                if any(file.resolve() == real for file in files):
                    return True
        return False

    def is_found_from(self, recipe: Path) -> bool:
        """Return whether a recipe that runs alone comes upon this file."""
        is_above = Path(os.path.normpath(self.folder)) in Path(os.path.normpath(recipe)).parents
        return is_above and self.path == project_file_in(self.folder)

    def _path_of(self, entry: Entry) -> Path:
        return Path(os.path.normpath(self.folder / Path(entry.path).expanduser()))

    def _is_glob(self, entry: Entry) -> bool:
        return bool(re.search(r"[*?\[]", entry.path)) and not self._path_of(entry).exists()

    def _matches(self, entry: Entry) -> list[Path]:
        if not self._is_glob(entry):
            return [self._path_of(entry)]
        pattern = os.path.expanduser(entry.path)  # noqa: PTH111
        # Unlike pathlib's, this glob stays out of hidden folders.
        names = glob.glob(pattern, root_dir=self.folder, recursive=True)  # noqa: PTH207
        paths = (Path(os.path.normpath(self.folder / name)) for name in sorted(names))
        return [path for path in paths if path.is_dir() or may_be_a_recipe(path)]

    def _files_of(self, entry: Entry) -> Iterator[Listed]:
        is_glob = self._is_glob(entry)
        for path in self._matches(entry):
            other = project_file_in(path) if path.is_dir() else not is_glob and path
            if other and is_project_file(other) and not other.samefile(self.path):
                raise ConfigError(
                    f"{other} is a project itself. Give each project with its own -c."
                )
            if path.is_dir():
                yield from listed_in(path)
            else:
                yield Listed(path, is_recipe(path) if is_glob else path != self.path)


def read_project_file(location: str | Path) -> ProjectFile:
    """Read a project file, or raise a `ConfigError` with the errors in its keys."""
    path = Path(location).absolute()
    document = parse(read_document(str(location), "project"), str(location), "project")
    checker, data = OptionChecker(document), document.data or {}
    if isinstance(data, dict):
        later = {key: data[key] for key in data.keys() & _EXPANDED_LATER}
        now = {key: data[key] for key in data if key not in later and not key.startswith(ANCHORS)}
        variables = _variables(path.parent, path.parent, document)
        for key in (key for key in _SHOWN if key in now):
            _refuse_secrets(key, now[key], variables, document)
        data = later | expanded(now, variables, document, checker.unresolved)
    top = checker.build(ProjectTop, data, ())
    document.raise_errors()
    assert top
    return ProjectFile(path, top, document)


def _refuse_secrets(key: str, value: Any, variables: Variables, document: Document) -> None:
    """Note an error if a key's value takes anything from a secret's file."""
    trial = replace(document, errors=[], secrets=[])
    expanded({key: value}, variables, trial, set())
    if trial.secrets:
        message = f"`{key}` is shown and stored, so it cannot hold a secret from a file."
        document.add_error((key,), message)


def project_around(
    recipe: Path | None, read: Callable[[Path], ProjectFile] = read_project_file
) -> ProjectFile | None:
    """Return the nearest project that lists a recipe from its folder, or from one above it."""
    if recipe is None or not recipe.is_file():
        return None
    for folder in Path(os.path.normpath(recipe)).parents:
        found = project_file_in(folder)
        if found and not _is_a_strangers(found):
            project = read(found)
            if project.lists(recipe):
                return project
    return None


def _is_a_strangers(file: Path) -> bool:
    """Return whether another user has left the file in a folder such as /tmp."""
    is_public = file.parent.stat().st_mode & stat.S_ISVTX
    return bool(is_public) and file.lstat().st_uid != os.getuid()


def listed_in(folder: Path) -> list[Listed]:
    """Return the files in a folder that have a recipe's name."""
    files = filter(may_be_a_recipe, _children(folder))
    return [Listed(path, is_recipe(path)) for path in files]


def _children(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError as error:
        raise ConfigError(f"Cannot read the folder {folder}: {error.strerror}.") from None


def name_of_folder(folder: Path) -> str:
    """Return the name of a project that gives itself none."""
    return Path(os.path.normpath(folder.absolute())).name or "project"


def variables_for(folder: Path, project: ProjectFile | None) -> Variables:
    """Return the variables of a file in this folder: its project's, and the environment's."""
    if project is None:
        return {**os.environ, "RECIPE_DIR": str(folder)}
    return _variables(folder, project.folder, project.new_document())


def _variables(folder: Path, project_folder: Path, project: Document) -> Variables:
    own = dict.fromkeys(("RECIPE_DIR", "PROJECT_DIR"), str(project_folder))
    variables: Variables = {**os.environ, **own}
    section = (project.data or {}).get("variables")
    for name, text in section.items() if isinstance(section, dict) else ():
        # Each sees only those before it, so `A: ${A:-x}` takes the environment's.
        defined = Defined(str(text), project.place_of(("variables", name)), variables)
        variables = {**variables, name: defined}
    return {**variables, "RECIPE_DIR": str(folder)}
