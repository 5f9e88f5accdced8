"""The head that all pages about one entity share."""

from functools import cached_property
from typing import Any

import msgspec

from ingest.api.errors import NotFoundError
from ingest.catalog import (
    LABEL_TYPES,
    REFERENCE_FACETS,
    Blamed,
    Current,
    FormerName,
    SchemaColumn,
    ThreadFilter,
    card_of,
    member_to_edit,
)
from ingest.model import Json
from ingest.model.builtin import BUILT_IN_TYPES
from ingest.model.links import holder_of
from ingest.model.urn import entity_type_of
from ingest.server.limits import Text
from ingest.server.portal.rendering import PageNumber, render
from ingest.server.routing import Call, Reply

_MAX_BANNERS = 3


class About(msgspec.Struct):
    urn: Text
    page: PageNumber = 1


class EntityPage:
    """Loads an entity for any of its pages, and renders that page under the shared head.

    Any member of an asset leads to the representative, except on a page that is `of_member`.
    """

    def __init__(self, call: Call, query: About, *, of_member: bool = False) -> None:
        self._call, self._query, self.catalog, self.types = call, query, call.catalog, call.types
        self.found = self.catalog.look_up(query.urn, getattr(query, "column", None))
        asked = self._find(holder_of(self.found.urn))
        self.members = self.catalog.members([asked])[asked.urn]
        self.row = asked if of_member else self.members[0]
        self.edited = member_to_edit(self.members)
        self.heading = self.catalog.heading(self.row, self.members)
        self.urn, self.card = self.row.urn, self.heading.card
        self.kind = call.types.entity(self.card.type)
        self.siblings = [row for row in self.members if row.id != self.row.id]
        self.ids = [self.row.id, *(row.id for row in self.siblings)]
        self.series = self.catalog.series_names(self.urn)

    def _find(self, urn: str) -> Current:
        """Return an entity's row. Logs and edits name people of whom nothing else is known."""
        try:
            return self.catalog.find(urn, referred=True)
        except NotFoundError:
            if entity_type_of(urn) not in REFERENCE_FACETS["owner"]:
                raise
            return Current(0, urn)

    @cached_property
    def aspects(self) -> Json:
        """Its own aspects, without its siblings'."""
        return self.catalog.aspects_of([self.row])[self.urn]

    @cached_property
    def former_names(self) -> list[FormerName]:
        return self.catalog.former_names(self.members)

    @property
    def is_declared(self) -> bool:
        return self.card.type in self.types.entities.keys() - BUILT_IN_TYPES.entities.keys()

    @property
    def is_editable(self) -> bool:
        return self.row.exists or (self.card.type in LABEL_TYPES and bool(self.row.id))

    def columns(self) -> list[SchemaColumn]:
        """Return the asset's columns, with people's notes and what they inherit."""
        return self.catalog.asset_columns(self.row) if self.row.id else []

    def hidden(self, columns: list[SchemaColumn]) -> list[Blamed]:
        """List what people have hidden, but not a column's label that shows for another reason."""
        shown = {(column.path, urn) for column in columns for urn in (*column.tags, *column.terms)}
        found = [each for row in self.members for each in self.catalog.hidden_items(row.urn)]
        return [each for each in found if (each.column, each.item) not in shown]

    def render(self, template: str, tab: str, /, **values: Any) -> Reply:
        """Render a template with the head's values added. `tab` is the one to mark as open."""
        catalog = self.catalog
        own, inherited = catalog.active_incidents(self.ids)
        # A pipeline's lineage is that of its tasks.
        is_traceable = self.kind.asset and self.card.type != "dataFlow"
        is_visit = tab == "Overview" and self._query.page == 1
        open_threads = ThreadFilter(subject=self.urn, state="open")
        return render(
            self._call,
            template,
            tab,
            [("view", self.urn)] if is_visit else [],
            subject=self,
            card=self.card,
            heading=self.heading,
            siblings=[card_of(row, self.types) for row in self.siblings],
            has_lineage=is_traceable or catalog.has_lineage(self.row.id),
            test_count=len(catalog.tests(self.ids)),
            thread_count=catalog.count_threads(open_threads) if self.row.id else 0,
            is_following=catalog.is_following(self._call.person, self.row),
            own_count=len(own),
            own=catalog.load_incidents(own[-_MAX_BANNERS:]),
            inherited_count=len(inherited),
            inherited=catalog.load_incidents(inherited[-_MAX_BANNERS:]),
            **values,
        )
