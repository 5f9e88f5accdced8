"""What the builders share: the assets in the order of their URNs, and their names and aspects."""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache, cached_property, lru_cache, partial
from typing import Any, TypeVar

import msgspec
from msgspec.structs import astuple
from pyroaring import BitMap
from sqlalchemy import Connection

from ingest.catalog.index.assets import HAS_SIBLING, load_members
from ingest.catalog.index.entries import DELETED, STATE, short_name
from ingest.catalog.index.postings import ids_of
from ingest.catalog.read.filters import listed
from ingest.catalog.read.view import present_aspect
from ingest.catalog.store.bodies import load_texts
from ingest.catalog.store.bulk import chunks, execute, fetch_among, fetch_rows
from ingest.catalog.store.database import Database
from ingest.catalog.store.model_store import types_of
from ingest.catalog.store.series_scan import LAST_TIME, SeriesScanner, Window
from ingest.classification.caution import marks_sensitive_data

_T = TypeVar("_T")
Texts = dict[str, str]
"""An entity's aspects as JSON, by name."""

_ASSETS_AT_A_TIME = 1200
_DEPTHS = (1, 10, 500)


class Estate:
    """Reads one state of the catalog in bulk. It keeps every entity's URN and name, and no body.

    An asset goes by the id of the member that represents it.
    """

    def __init__(self, database: Database, connection: Connection) -> None:
        self.database, self.connection = database, connection
        self.types = types_of(connection)
        if connection.dialect.name == "sqlite":
            # Bodies lie in no order, and each is found through the same pages of their index.
            execute(connection, "PRAGMA cache_size=-64000")
        find_aspect = cache(partial(present_aspect, connection))
        self.is_sensitive: Callable[[str], bool] = cache(partial(marks_sensitive_data, find_aspect))
        """Judges a tag or a term as profiling does."""
        self.decode: Callable[[str], Any] = lru_cache(maxsize=2048)(msgspec.json.decode)
        """What it returns is shared, and must not be changed."""

    @cached_property
    def listed(self) -> BitMap:
        """The live entities, with one member of each asset."""
        return listed(self.connection)

    @cached_property
    def datasets(self) -> BitMap:
        """The datasets among those."""
        return self.of_type("dataset")

    @cached_property
    def members(self) -> dict[int, list[int]]:
        """For each dataset that is not alone, its asset's members, the representative first."""
        return load_members(self.connection, ids_of(self.connection, STATE, HAS_SIBLING))

    @cached_property
    def joined(self) -> set[str]:
        """The URNs of those."""
        return {self.urns[id] for id in self.members}

    @cached_property
    def deleted(self) -> set[str]:
        """The URNs of the soft-deleted entities."""
        return {self.urns[id] for id in ids_of(self.connection, STATE, DELETED)}

    @cached_property
    def scanner(self) -> SeriesScanner:
        """Reads time series."""
        return SeriesScanner(self.connection, LAST_TIME)

    @cached_property
    def urns(self) -> dict[int, str]:
        """The URN of each entity, described or not."""
        return dict(fetch_rows(self.connection, "SELECT id, urn FROM entity"))

    @cached_property
    def ids(self) -> dict[str, int]:
        """The id of each URN."""
        return {urn: id for id, urn in self.urns.items()}

    @cached_property
    def _labels(self) -> dict[int, str | None]:
        return dict(fetch_rows(self.connection, "SELECT id, label FROM entity"))

    def name(self, id: int) -> str:
        """Return what an entity is called."""
        return self._labels[id] or short_name(self.urns[id], self.types)

    def name_of(self, urn: str) -> str:
        """Return what a URN is called, which the catalog need not have."""
        return self.name(self.ids[urn]) if urn in self.ids else short_name(urn, self.types)

    def lists_label(self, urn: str) -> bool:
        """Return whether a tag or a term is listed. Deleting one must not hide sensitive data."""
        return urn not in self.deleted or self.is_sensitive(urn)

    def of_type(self, *types: str) -> BitMap:
        """Return the listed entities of these types."""
        return self.listed & ids_of(self.connection, "type", *types)

    def asset_of(self, id: int) -> int:
        """Return the entity that stands for this one."""
        return self.members[id][0] if id in self.members else id

    def members_of(self, id: int) -> list[int]:
        """Return the members of an entity's asset."""
        return self.members.get(id) or [id]

    def batches(self, ids: Iterable[int]) -> Iterator[list[int]]:
        """Yield these ids a few at a time, in the order of their URNs."""
        return chunks(sorted(ids, key=self.urns.__getitem__), _ASSETS_AT_A_TIME)

    def texts(self, assets: list[int], names: Collection[str]) -> dict[int, list[Texts]]:
        """Return, for each member of each asset, those of these aspects that it has."""
        if not names:
            return {id: [] for id in assets}
        members = [member for id in assets for member in self.members_of(id)]
        rows = fetch_among(self.connection, "SELECT id, aspects FROM entity WHERE id", members)
        decode = _digests_decoder(names := tuple(names))
        digests = {
            id: [pair for pair in zip(names, astuple(decode(aspects)), strict=True) if pair[1]]
            for id, aspects in rows
        }
        texts = load_texts(self.connection, (d for own in digests.values() for _, d in own))
        return {
            id: [{name: texts[d] for name, d in digests[m]} for m in self.members_of(id)]
            for id in assets
        }

    def recent(
        self,
        assets: list[int],
        aspect: str,
        kind: type[_T],
        time_of: Callable[[_T], int | None],
        *,
        with_lists: bool = False,
    ) -> dict[str, list[_T]]:
        """Return each member's last values in a series, back to one that `time_of` gives a time."""
        pending = [self.urns[member] for id in assets for member in self.members_of(id)]
        found: dict[str, list[_T]] = {}
        for depth in _DEPTHS:
            window = Window(0, depth, depth, with_lists=with_lists)
            read = self.scanner.read(pending, aspect, kind, window)
            found |= {urn: series.values for urn, series in read.items()}
            full = (urn for urn in read if len(found[urn]) >= depth)
            pending = [urn for urn in full if not any(map(time_of, found[urn]))]
        return found

    def latest(
        self,
        assets: list[int],
        values: dict[str, list[_T]],
        time_of: Callable[[_T], int | None],
        lead: int = 0,
    ) -> dict[int, _T]:
        """Return each asset's latest among those values that `time_of` gives a time.

        A later member's has to be more than `lead` milliseconds newer than an earlier one's.
        """
        found = {}
        for id in assets if values else ():
            to_beat = 0
            for member in self.members_of(id):
                newest = to_beat
                for value in values.get(self.urns[member], ()):
                    if (time := time_of(value)) is not None and time >= newest:
                        found[id], newest, to_beat = value, time, time + lead + 1
        return found

    def newest(
        self, assets: list[int], aspect: str, kind: type[_T], time_of: Callable[[_T], int | None]
    ) -> dict[int, _T]:
        """Return each asset's latest value in a series, of those that `time_of` gives a time."""
        return self.latest(assets, self.recent(assets, aspect, kind, time_of), time_of)


@lru_cache(maxsize=32)
def _digests_decoder(names: tuple[str, ...]) -> Callable[[str], Any]:
    """Return a decoder of `entity.aspects` that passes over all aspects but these."""
    renamed = {f"aspect_{place}": name for place, name in enumerate(names)}
    kind = msgspec.defstruct(
        "Digests", [(field, str, "") for field in renamed], rename=renamed, gc=False
    )
    return msgspec.json.Decoder(kind).decode
