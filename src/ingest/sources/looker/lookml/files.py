"""One project's files, parsed and with its constants filled in."""

import io
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ingest import Context
from ingest.sources.looker.lookml.config import GitInfo
from ingest.sources.looker.lookml.constants import Filler, values_of
from ingest.sources.looker.lookml.damage import DAMAGED, outline
from ingest.sources.looker.lookml.syntax import Block, LookMLError, parse

MAX_FILE_BYTES = 20_000_000


@dataclass(eq=False)
class File:
    project: "Project"
    path: str
    content: Block
    lacks_an_import: bool = False

    def at(self, line: int | None = None) -> str:
        return f"{self.project.prefix}{self.path}" + (f":{line}" if line else "")


class Project:
    """`overrides` outrank the manifest's constants, and `others` are other projects' folders."""

    def __init__(
        self,
        name: str,
        root: Path,
        ctx: Context,
        *,
        overrides: Mapping[str, str],
        others: Collection[Path] = (),
        git: GitInfo | None = None,
        imported: bool = False,
    ) -> None:
        self.name, self.git = name, git
        self.prefix = f"//{name}/" * imported
        self._root, self._others, self._ctx = root.resolve(), others, ctx
        self._files: dict[str, File] = {}
        self._constants: dict[str, str] = {}
        self.manifest = self._parsed("manifest.lkml").content
        self._constants = values_of(self.manifest.all("constant")) | dict(overrides)
        try:
            for dependency in self.manifest.all("local_dependency", "remote_dependency"):
                Filler(self._constants).fill(dependency)
        except LookMLError as error:
            ctx.fail("A LookML file cannot be read", f"{self.prefix}manifest.lkml: {error}")
        self.lock = self._parsed("manifest_lock.lkml").content

    @cached_property
    def paths(self) -> list[str]:
        def unlisted(error: OSError) -> None:
            self._ctx.fail("A folder cannot be read", f"{error.filename}: {error.strerror}")

        found = []
        for folder, inner, names in os.walk(self._root, onerror=unlisted):
            inner[:] = [n for n in inner if n[0] != "." and Path(folder, n) not in self._others]
            for name in inner:
                if Path(folder, name).is_symlink():
                    self._ctx.warn("A link to a folder is not followed", Path(folder, name))
            names = [name for name in names if name.endswith(".lkml") and name[0] != "."]
            found += [Path(folder, name).relative_to(self._root).as_posix() for name in names]
        return sorted(found)

    def file(self, path: str) -> File:
        if path not in self._files:
            file = self._files[path] = self._parsed(path)
            if DAMAGED in self.manifest.values:
                for block in file.content.blocks:
                    block.values[DAMAGED] = ""
        return self._files[path]

    def views_in(self, path: str) -> list[str]:
        """The names of the views that a file seems to declare, without parsing it."""
        try:
            views = outline(self._bytes(self._root / path)).all("view")
        except LookMLError:
            return []
        return [view.name for view in views if not view.name.startswith("+")]

    def _parsed(self, path: str) -> File:
        file, data = File(self, path, Block("")), b""
        if path not in self.paths:
            return file
        try:
            data = self._bytes(self._root / path)
            file.content, repeats = parse(_text(data))
            if "connection" in file.content.values:
                # A recipe may map the connection as it is written.
                file.content.lists["connection"] = [file.content.values["connection"]]
            Filler(self._constants).fill(file.content)
        except LookMLError as error:
            self._ctx.fail("A LookML file cannot be read", f"{file.at(error.line)}: {error}")
            file.content = outline(data)
            return file
        for repeat in repeats:
            self._ctx.warn("Of two values, the last counts", f"{file.at(repeat.line)}: {repeat}")
        return file

    def _bytes(self, path: Path) -> bytes:
        try:
            if not path.resolve().is_relative_to(self._root):
                raise LookMLError(0, "it is a link to a file outside the project")
            if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
                raise LookMLError(0, f"it is not a file of at most {MAX_FILE_BYTES:,} bytes")
            return path.read_bytes()
        except (OSError, RuntimeError) as error:
            raise LookMLError(0, str(getattr(error, "strerror", error))) from None


def _text(data: bytes) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise LookMLError(line, "it is not UTF-8; save it as that") from None
