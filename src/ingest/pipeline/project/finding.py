"""Finds the files that a command's `-c` options stand for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ingest.api.errors import ConfigError
from ingest.pipeline.project.contents import is_project_file, project_file_in
from ingest.pipeline.project.file import (
    Listed,
    ProjectFile,
    listed_in,
    project_around,
    read_project_file,
)


@dataclass
class Found:
    """Holds what was asked for, and all else that the same projects list, for their order."""

    projects: dict[Path, ProjectFile] = field(default_factory=dict)
    listed: list[tuple[Listed, ProjectFile | None]] = field(default_factory=list)
    wanted: set[Path] = field(default_factory=set)
    """The real paths of the files that were asked for."""

    def add_project(self, project: ProjectFile) -> None:
        if self.projects.setdefault(project.path.resolve(), project) is project:
            self.listed += [(file, project) for file in project.listed()]


def find_files(
    locations: Sequence[str], read: Callable[[Path], ProjectFile] = read_project_file
) -> Found:
    """Return the files of these folders, project files and recipes."""
    found = Found()
    loose: list[Listed] = []
    for location in locations:
        if location == "-" or "://" in location:
            raise ConfigError("A project's recipes are files, and not standard input or a URL.")
        path = Path(location)
        if file := project_file_in(path) if path.is_dir() else is_project_file(path) and path:
            found.add_project(read(file))
        elif path.is_dir():
            loose += _in_folder(path)
        else:
            loose.append(Listed(path.absolute()))
    found.wanted = {file.path.resolve() for file, _ in found.listed if file.is_recipe}
    loose = [file for file in loose if file.path.resolve() not in found.wanted]
    found.wanted |= {file.path.resolve() for file in (*loose, *(f for f, _ in found.listed))}
    for each in loose:
        project = project_around(each.path, read) if each.is_recipe else None
        if project:
            found.add_project(project)
        found.listed.append((each, project and found.projects[project.path.resolve()]))
    return found


def _in_folder(folder: Path) -> list[Listed]:
    files = listed_in(folder.absolute())
    if not any(file.is_recipe for file in files):
        raise ConfigError(
            f"There is no recipe in the folder {folder}. `ingest init TYPE` writes one."
        )
    return files
