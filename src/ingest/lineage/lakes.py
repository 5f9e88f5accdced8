"""Finds the datasets that a lake's source has listed, under whatever platform instance."""

from collections.abc import Callable
from functools import lru_cache
from weakref import WeakKeyDictionary

from ingest.api.context import Context
from ingest.api.errors import ConfigError, NotFoundError
from ingest.api.views import CatalogView, KnownDataset
from ingest.model.urn import dataset_name, escape, unescape

LAKE_PLATFORMS = ("s3", "gcs", "abs", "file")

_CACHED = 20_000
_FINDERS = WeakKeyDictionary[Context, "_Lakes"]()
_UNSURE = "It is not certain which dataset holds some files, so their edge names their folder"
_ASKS_FOR_URN = "Give the URN of one:"


def lake_finder(ctx: Context) -> Callable[[str], KnownDataset | None]:
    """Return what gives the listed dataset for a URN that has no platform instance.

    Its answers are remembered for the run.
    """
    if ctx not in _FINDERS:
        _FINDERS[ctx] = _Lakes(ctx.catalog)
    lakes = _FINDERS[ctx]

    def find(urn: str) -> KnownDataset | None:
        known = lakes.find(urn)
        while lakes.problems:
            ctx.warn(_UNSURE, lakes.problems.pop())
        return known

    return find


class _Lakes:
    def __init__(self, catalog: CatalogView) -> None:
        self._catalog, self.problems = catalog, list[str]()
        self.find = lru_cache(_CACHED)(self._find)
        self._has_folder = lru_cache(_CACHED)(self._search_folder)

    def _find(self, urn: str) -> KnownDataset | None:
        return self._listed(urn) or self._in_an_instance(urn)

    def _listed(self, urn: str) -> KnownDataset | None:
        """Return a live dataset that a source has described, unlike one that edges refer to."""
        known = self._catalog.find_dataset(urn)
        if not (known and (known.columns or known.plain)):
            return None
        if dataset_name(known.urn) not in _spellings(urn):
            return None
        return None if (self._catalog.aspect(known.urn, "status") or {}).get("removed") else known

    def _in_an_instance(self, urn: str) -> KnownDataset | None:
        top, slash, _ = unescape(dataset_name(urn)).partition("/")
        # A search is slow, and would otherwise be made for each file of a log.
        if slash and not self._has_folder(top):
            return None
        start, env = urn[: urn.index(",") + 1], urn[urn.rindex(",") :]
        for name in _spellings(urn):
            end = f".{name}{env}"
            try:
                found = self._catalog.find(unescape(name), "dataset", start, end)
            except NotFoundError:
                continue
            except ConfigError as error:
                self.problems.append(" ".join(str(error).replace(_ASKS_FOR_URN, "").split()))
                return None
            # The bucket `old.lake` is not the bucket `lake` of an instance `old`.
            home = self._catalog.aspect(found, "dataPlatformInstance") or {}
            prefix = found.removeprefix(start).removesuffix(end)
            if home.get("instance", "").lower().endswith(f",{prefix.lower()})"):
                return self._listed(found)
        return None

    def _search_folder(self, name: str) -> bool:
        try:
            self._catalog.find(name, "container")
        except NotFoundError:
            return False
        except ConfigError:
            pass
        return True


def _spellings(urn: str) -> list[str]:
    """Return the names that a path may have. Case counts, unless the lake's recipe lowers it."""
    name = dataset_name(urn)
    return [*dict.fromkeys([name, escape(unescape(name).lower())])]
