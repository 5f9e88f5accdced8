"""The folders that dashboards and looks are in, with those above them."""

from collections.abc import Iterator

from ingest import Context, IngestError, WorkUnit
from ingest.sources.looker.client import Client, RequestError
from ingest.sources.looker.content.config import LookerConfig
from ingest.sources.looker.content.resources import Folder
from ingest.sources.looker.names import Names


class Folders:
    """Knows the folder tree, and which folders the recipe takes."""

    def __init__(self, client: Client, config: LookerConfig, names: Names, ctx: Context) -> None:
        self._client, self._config, self._names, self._ctx = client, config, names, ctx
        self._known: dict[str, Folder | None] = {}
        self._units: dict[str, WorkUnit] = {}

    def admits(self, folder: Folder | None) -> bool:
        if not folder:
            return True
        is_personal = folder.is_personal or folder.is_personal_descendant
        if self._config.skip_personal_folders and is_personal:
            return False
        (path, is_whole), pattern = self._path(folder), self._config.folder_path_pattern
        if pattern.deny and not is_whole:
            self._ctx.warn(
                "A folder's whole path is not known, so it is left out as it may be denied", path
            )
            return False
        return pattern.allows(path)

    def denies(self, folder: Folder | None) -> bool:
        """Whether the recipe surely denies it. What is in a hidden folder is not withdrawn."""
        pattern = self._config.folder_path_pattern
        if not (folder and pattern.deny):
            return False
        path, is_whole = self._path(folder)
        return is_whole and pattern.denies(path)

    def place(self, folder: Folder | None) -> list[str]:
        """The URNs of the folder and those above it, outermost first. `units` will have them."""
        urns: list[str] = []
        for each in self._chain(folder):
            id = each.id or ""
            if id not in self._units:
                self._units[id] = self._names.folder(id, each.name or id, urns)
            urns.append(self._units[id].urn)
        return urns

    def units(self) -> Iterator[WorkUnit]:
        yield from self._units.values()

    def _path(self, folder: Folder) -> tuple[str, bool]:
        """Its path, and whether that reaches the top."""
        chain = self._chain(folder)
        return "/".join(each.name or "" for each in chain), not (chain and chain[0].parent_id)

    def _chain(self, folder: Folder | None) -> list[Folder]:
        chain: list[Folder] = []
        while folder and folder.id and all(folder.id != each.id for each in chain):
            chain.insert(0, folder)
            self._known.setdefault(folder.id, folder)
            folder = self._folder(folder.parent_id) if folder.parent_id else None
        return chain

    def _folder(self, id: str) -> Folder | None:
        if id not in self._known:
            try:
                self._known[id] = self._client.get(Folder, "folders", id)
            except RequestError as error:
                # Paths decide what is taken, so a passing fault must not change them.
                if not error.is_refusal:
                    raise IngestError(f"Cannot read the folder {id}: {error}.") from None
                self._known[id] = None
                self._ctx.warn("A folder is hidden, so paths start below it", f"{id}: {error}")
                self._ctx.filtered(self._names.folder(id, id, []).urn, aspect="containerProperties")
        return self._known[id]
