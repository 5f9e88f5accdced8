"""The pages and forms by which people raise and resolve incidents."""

import msgspec

from ingest.catalog import (
    ACTIVE,
    INCIDENT_KINDS,
    MAX_TITLE,
    RESOLVED,
)
from ingest.server.limits import Text
from ingest.server.portal.entity import About, EntityPage
from ingest.server.portal.rendering import PageNumber, Pager, address, redirect, render
from ingest.server.routing import Call, Reply, Routes, Strict

routes = Routes(pages=True)

_LISTED = 30


class Listed(msgspec.Struct):
    resolved: bool = False
    page: PageNumber = 1


class Raising(Strict):
    urn: Text
    title: Text
    kind: Text = INCIDENT_KINDS[0]
    description: str = ""


class Resolving(Strict):
    urn: Text
    at: Text = ""
    """The entity whose page the person is on."""
    message: str = ""
    reopen: bool = False


@routes.add("GET /incidents", "reader")
def all_incidents(call: Call, query: Listed) -> Reply:
    """Show the active incidents, or the resolved ones."""
    newest_first = [*call.catalog.incidents_in_state(RESOLVED if query.resolved else ACTIVE)][::-1]
    pager = Pager(query.page, _LISTED, len(newest_first))
    found = call.catalog.load_incidents(newest_first[pager.part])
    values = {"incidents": found, "pager": pager, "resolved": query.resolved}
    return render(call, "incidents", "Incidents", **values)


@routes.add("GET /entity/incidents", "reader")
def of_entity(call: Call, query: About) -> Reply:
    """Show an entity's active incidents, those upstream of it, and its past ones."""
    page = EntityPage(call, query)
    active, upstream = call.catalog.active_incidents(page.ids)
    past = call.catalog.incidents_on(page.ids) - active
    ids = [id for each in (active, upstream, past) for id in [*each][::-1]]
    pager = Pager(query.page, _LISTED, len(ids))
    found = call.catalog.load_incidents(ids[pager.part])
    values = {"incidents": found, "pager": pager, "kinds": INCIDENT_KINDS, "max_title": MAX_TITLE}
    return page.render("entity_incidents", "Incidents", **values)


@routes.add("POST /incidents", "editor", "write")
def raise_one(call: Call, form: Raising) -> Reply:
    """Raise an incident."""
    done = call.catalog.raise_incident(
        call.person, form.urn, form.title, form.description, form.kind
    )
    return redirect(address("/entity/incidents", urn=form.urn, done=done.run_id))


@routes.add("POST /incidents/resolve", "editor", "write")
def resolve_one(call: Call, form: Resolving) -> Reply:
    """Resolve or reopen an incident."""
    done = call.catalog.set_incident(call.person, form.urn, form.message, active=form.reopen)
    path = "/entity/incidents" if form.at else "/entity"
    return redirect(address(path, urn=form.at or form.urn, done=done.run_id))
