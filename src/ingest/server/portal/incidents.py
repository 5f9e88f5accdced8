"""Raising, resolving and listing incidents."""

import msgspec

from ingest.catalog.curate.incidents import KINDS, MAX_TITLE, raise_incident, set_incident
from ingest.catalog.read import incidents
from ingest.server.limits import Text
from ingest.server.portal.rendering import PageNumber, Pager, address, redirect, render
from ingest.server.portal.subject import About, looking_at
from ingest.server.routing import Call, Reply, Routes, Strict

routes = Routes(pages=True)

_LISTED = 30


class Listed(msgspec.Struct):
    resolved: bool = False
    page: PageNumber = 1


class Raising(Strict):
    urn: Text
    title: Text
    kind: Text = KINDS[0]
    description: str = ""


class Resolving(Strict):
    urn: Text
    at: Text = ""
    """The entity whose page the person is on."""
    message: str = ""
    reopen: bool = False


@routes.add("GET /incidents", "reader")
def all_incidents(call: Call, query: Listed) -> Reply:
    with call.catalog.database.reading() as connection:
        state = incidents.RESOLVED if query.resolved else incidents.ACTIVE
        newest_first = [*incidents.in_state(connection, state)][::-1]
        pager = Pager(query.page, _LISTED, len(newest_first))
        found = incidents.load_incidents(connection, newest_first[pager.part])
    values = {"incidents": found, "pager": pager, "resolved": query.resolved}
    return render(call, "incidents", "Incidents", **values)


@routes.add("GET /entity/incidents", "reader")
def of_entity(call: Call, query: About) -> Reply:
    with looking_at(call, query) as subject:
        connection = subject.connection
        active, upstream = incidents.active_at(connection, subject.ids)
        past = incidents.raised_on(connection, subject.ids) - active
        ids = [id for each in (active, upstream, past) for id in [*each][::-1]]
        pager = Pager(query.page, _LISTED, len(ids))
        found = incidents.load_incidents(connection, ids[pager.part])
        values = {"incidents": found, "pager": pager, "kinds": KINDS, "max_title": MAX_TITLE}
        return subject.page("entity_incidents", "Incidents", **values)


@routes.add("POST /incidents", "editor", "write")
def raise_one(call: Call, form: Raising) -> Reply:
    with call.catalog.database.writing() as connection:
        told = form.title, form.description, form.kind
        done = raise_incident(connection, call.person, form.urn, *told)
    return redirect(address("/entity/incidents", urn=form.urn, done=done.run_id))


@routes.add("POST /incidents/resolve", "editor", "write")
def resolve_one(call: Call, form: Resolving) -> Reply:
    with call.catalog.database.writing() as connection:
        done = set_incident(connection, call.person, form.urn, form.message, active=form.reopen)
    path = "/entity/incidents" if form.at else "/entity"
    return redirect(address(path, urn=form.at or form.urn, done=done.run_id))
