"""What every page about one entity shows at its top."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import msgspec
from sqlalchemy import Connection

from ingest.api.errors import NotFoundError
from ingest.catalog.index.current import Current, by_id, by_urn
from ingest.catalog.index.entries import DOWNSTREAM, UPSTREAM, facet_value
from ingest.catalog.index.graph import edges_at
from ingest.catalog.read import incidents
from ingest.catalog.read.cards import Card, bodies_of, card_of, description_of
from ingest.catalog.read.filters import present
from ingest.catalog.read.names import LABEL_TYPES, find, resolve
from ingest.catalog.store.runs import RunRecord, find_run
from ingest.catalog.store.series import series_names
from ingest.model.builtin import REGISTRY
from ingest.model.links import holder_of
from ingest.model.registry import values_at
from ingest.server.limits import Text
from ingest.server.portal.columns import Column, columns_of
from ingest.server.portal.rendering import PageNumber, render
from ingest.server.routing import Call, Reply

_MAX_ANCESTORS, _MAX_TWINS, _MAX_BANNERS = 10, 5, 3


class About(msgspec.Struct):
    urn: Text
    page: PageNumber = 1
    done: Text = ""
    """The run that the person has just made."""


class Subject:
    def __init__(self, call: Call, connection: Connection, query: About) -> None:
        self._call, self.connection, self._query = call, connection, query
        self.row = find(connection, holder_of(resolve(connection, query.urn)), referred=True)
        self.urn, self.card = self.row.urn, card_of(self.row)
        self.aspects = bodies_of(connection, [self.row])[self.urn]
        self.kind = REGISTRY.entity(self.card.type)
        for platform in values_at(self.aspects, "dataPlatformInstance.platform"):
            self.card.platform = self.card.platform or facet_value("platform", platform)
        twins = by_urn(connection, values_at(self.aspects, "siblings.siblings")[:_MAX_TWINS])
        self.twins = [row for row in twins.values() if row.exists and not row.removed]
        """The same table as another tool describes it, such as its dbt model."""
        self.ids = [self.row.id, *(row.id for row in self.twins)]
        self.series = series_names(connection, self.urn)

    @property
    def description(self) -> str | None:
        return description_of(self.aspects)

    @property
    def is_declared(self) -> bool:
        return self.card.type in REGISTRY.entities.keys() - REGISTRY.built_in_entities.keys()

    @property
    def is_editable(self) -> bool:
        return self.row.exists or self.card.type in LABEL_TYPES

    def cards(self, urns: Iterable[str]) -> dict[str, Card]:
        return {urn: card_of(row) for urn, row in by_urn(self.connection, {*urns}).items()}

    def columns(self) -> list[Column]:
        return columns_of(self.aspects, bodies_of(self.connection, self.twins).values())

    def tests(self) -> list[int]:
        edges = edges_at(self.connection, "target", self.ids, 0)
        live = present(self.connection)
        return sorted({e.source for e in edges if e.relationship == "Asserts" and e.source in live})

    def page(self, template: str, tab: str, /, **values: Any) -> Reply:
        own, inherited = incidents.active_at(self.connection, self.ids)
        is_visit = tab == "Overview" and self._query.page == 1 and not self._query.done
        return render(
            self._call,
            template,
            tab,
            [("view", self.urn)] if is_visit else [],
            subject=self,
            card=self.card,
            twins=[*map(card_of, self.twins)],
            ancestors=[*self._ancestors()][::-1],
            subtype=next(iter(values_at(self.aspects, "subTypes.typeNames")), None),
            has_lineage=self._has_lineage(),
            test_count=len(self.tests()),
            own_count=len(own),
            own=incidents.load_incidents(self.connection, own[-_MAX_BANNERS:]),
            inherited_count=len(inherited),
            inherited=incidents.load_incidents(self.connection, inherited[-_MAX_BANNERS:]),
            done=just_done(self._call, self.connection, self._query.done),
            **values,
        )

    def _ancestors(self) -> Iterator[Card]:
        row: Current = self.row
        seen = {row.id}
        for _ in range(_MAX_ANCESTORS):
            edges = edges_at(self.connection, "source", [row.id], 0)
            parents = {e.target for e in edges if e.relationship == "IsPartOf"} - seen
            if not parents:
                return
            seen.add(parent := min(parents))
            yield card_of(row := by_id(self.connection, [parent])[parent])

    def _has_lineage(self) -> bool:
        # A pipeline's lineage is that of its tasks.
        return (self.kind.asset and self.card.type != "dataFlow") or any(
            any(edges_at(self.connection, end, [self.row.id], UPSTREAM, DOWNSTREAM))
            for end in ("source", "target")
        )


@contextmanager
def looking_at(call: Call, query: About) -> Iterator[Subject]:
    with call.catalog.database.reading() as connection:
        yield Subject(call, connection, query)


def just_done(call: Call, connection: Connection, run_id: str) -> RunRecord | None:
    with suppress(NotFoundError):
        return find_run(call.catalog.database, connection, run_id) if run_id else None
    return None
