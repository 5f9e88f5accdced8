"""What every page about one entity shows at its top."""

from contextlib import suppress
from typing import Any

import msgspec

from ingest.api.errors import NotFoundError
from ingest.catalog import (
    LABEL_TYPES,
    LocalCatalog,
    RunRecord,
    SchemaColumn,
    card_of,
    columns_of,
    facet_value,
)
from ingest.model.builtin import REGISTRY
from ingest.model.links import holder_of
from ingest.model.registry import values_at
from ingest.server.limits import Text
from ingest.server.portal.rendering import PageNumber, render
from ingest.server.routing import Call, Reply

_MAX_BANNERS = 3


class About(msgspec.Struct):
    urn: Text
    page: PageNumber = 1
    done: Text = ""
    """The run that the person has just made."""


class EntityPage:
    def __init__(self, call: Call, query: About) -> None:
        self._call, self._query, self.catalog = call, query, call.catalog
        self.row = self.catalog.find(holder_of(self.catalog.resolve(query.urn)), referred=True)
        self.urn, self.card = self.row.urn, card_of(self.row)
        self.aspects = self.catalog.aspects_of([self.row])[self.urn]
        self.kind = REGISTRY.entity(self.card.type)
        for platform in values_at(self.aspects, "dataPlatformInstance.platform"):
            self.card.platform = self.card.platform or facet_value("platform", platform)
        self.siblings = self.catalog.siblings(self.aspects)
        self.ids = [self.row.id, *(row.id for row in self.siblings)]
        self.series = self.catalog.series_names(self.urn)

    @property
    def is_declared(self) -> bool:
        return self.card.type in REGISTRY.entities.keys() - REGISTRY.built_in_entities.keys()

    @property
    def is_editable(self) -> bool:
        return self.row.exists or self.card.type in LABEL_TYPES

    def columns(self) -> list[SchemaColumn]:
        return columns_of(self.aspects, self.catalog.aspects_of(self.siblings).values())

    def render(self, template: str, tab: str, /, **values: Any) -> Reply:
        catalog = self.catalog
        own, inherited = catalog.active_incidents(self.ids)
        # A pipeline's lineage is that of its tasks.
        is_traceable = self.kind.asset and self.card.type != "dataFlow"
        is_visit = tab == "Overview" and self._query.page == 1 and not self._query.done
        return render(
            self._call,
            template,
            tab,
            [("view", self.urn)] if is_visit else [],
            subject=self,
            card=self.card,
            siblings=[*map(card_of, self.siblings)],
            ancestors=catalog.ancestors(self.row.id),
            subtype=next(iter(values_at(self.aspects, "subTypes.typeNames")), None),
            has_lineage=is_traceable or catalog.has_lineage(self.row.id),
            test_count=len(catalog.tests(self.ids)),
            own_count=len(own),
            own=catalog.load_incidents(own[-_MAX_BANNERS:]),
            inherited_count=len(inherited),
            inherited=catalog.load_incidents(inherited[-_MAX_BANNERS:]),
            done=just_done(catalog, self._query.done),
            **values,
        )


def just_done(catalog: LocalCatalog, run_id: str) -> RunRecord | None:
    with suppress(NotFoundError):
        return catalog.find_run(run_id) if run_id else None
    return None
