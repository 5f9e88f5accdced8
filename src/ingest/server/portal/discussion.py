"""The pages and forms of threads and of following."""

from dataclasses import replace
from typing import Annotated, Literal

import msgspec

from ingest.catalog import Posted, TextChangedError, ThreadFilter, short_name
from ingest.server.limits import Text
from ingest.server.portal.entity import About, EntityPage
from ingest.server.portal.rendering import PageNumber, Pager, address, redirect, render
from ingest.server.routing import Call, Reply, Routes, Strict, json_reply

routes = Routes(pages=True)

_LISTED = 30
_OwnPath = Annotated[str, msgspec.Meta(max_length=8000, pattern=r"^(/(?![/\\])[!-~]*)?\Z")]


class Listed(msgspec.Struct):
    show: Literal["open", "resolved", "mine", "waiting", "all"] = "open"
    q: Text = ""
    person: Text = ""
    page: PageNumber = 1


class OfEntity(About):
    column: Text | None = None


class OneThread(msgspec.Struct):
    id: Text


class Typed(msgspec.Struct):
    q: Text = ""


class Person(msgspec.Struct):
    urn: Text


class Starting(Strict):
    urn: Text
    column: Text = ""
    text: str = ""


class Replying(Strict):
    id: Text
    text: str = ""
    state: Literal["open", "resolved"] | None = None
    back: _OwnPath = ""


class Changing(Strict):
    id: Text
    shown: Text
    """The fingerprint of the text that the person saw."""
    text: str = ""
    back: _OwnPath = ""

    def page(self) -> str:
        """Return the address of the page that the form is on."""
        return self.back or "/discussions"


class Deleting(Strict):
    id: Text
    back: _OwnPath = ""


class Following(Strict):
    urn: Text
    stop: bool = False
    back: _OwnPath = ""


@routes.add("GET /discussions", "reader")
def all_threads(call: Call, query: Listed) -> Reply:
    """Show the open threads, the resolved ones or a person's, or search them."""
    wanted = ThreadFilter(
        state=query.show if query.show in ("open", "resolved") else None,
        person=call.person if query.show == "mine" else query.person or None,
        waiting_for=call.person if query.show == "waiting" else None,
        words=query.q,
    )
    found = call.catalog.threads(wanted, (query.page - 1) * _LISTED, _LISTED)
    values = {"threads": found.threads, "pager": Pager(query.page, _LISTED, found.total)}
    return render(call, "discussions", "Discussion", query=query, **values)


@routes.add("GET /entity/discussion", "reader")
def of_entity(call: Call, query: OfEntity) -> Reply:
    """Show the threads on an asset and its columns, or those on one column."""
    page = EntityPage(call, query)
    wanted = ThreadFilter(subject=page.urn, column=query.column)
    found = call.catalog.threads(wanted, (query.page - 1) * _LISTED, _LISTED)
    values = {"threads": found.threads, "pager": Pager(query.page, _LISTED, found.total)}
    return page.render("entity_discussion", "Discussion", on_column=page.found.column, **values)


@routes.add("GET /thread", "reader")
def one_thread(call: Call, query: OneThread) -> Reply:
    """Show a thread under the head of its asset."""
    thread = call.catalog.thread(query.id)
    if thread.suggestion is not None:
        return redirect(address("/suggestion", id=thread.id))
    page = EntityPage(call, About(thread.subject.urn))
    return page.render("thread", "Discussion", thread=thread)


@routes.add("GET /following", "reader")
def followed(call: Call) -> Reply:
    """Show what the person follows."""
    return render(call, "following", "Discussion", followed=call.catalog.followed(call.person))


@routes.add("GET /person", "reader")
def mentioned(call: Call, query: Person) -> Reply:
    """Lead to the page of a person or a group, or to the threads of one who has none."""
    if call.catalog.rows([query.urn]):
        return redirect(address("/entity", urn=query.urn))
    return redirect(address("/discussions", show="all", person=short_name(query.urn)))


@routes.add("GET /mentions", "reader")
def mentions(call: Call, query: Typed) -> Reply:
    """Offer people and groups to mention."""
    return json_reply([each._asdict() for each in call.catalog.mentionable(query.q)])


@routes.add("POST /thread", "reader", "write")
def start(call: Call, form: Starting) -> Reply:
    """Start a thread."""
    return _back(call.catalog.start_thread(call.person, form.urn, form.text, form.column or None))


@routes.add("POST /thread/reply", "reader", "write")
def reply(call: Call, form: Replying) -> Reply:
    """Reply to a thread, and with `state` resolve or reopen it."""
    if form.state is None:
        return _back(call.catalog.reply(call.person, form.id, form.text), form.back)
    resolved = form.state == "resolved"
    done = call.catalog.resolve_thread(call.person, form.id, form.text, resolved=resolved)
    return _back(done, form.back)


@routes.add("POST /comment", "reader", "write")
def change(call: Call, form: Changing) -> Reply:
    """Change a comment."""
    is_admin = call.request.caller.may("admin")
    try:
        done = call.catalog.change_comment(
            call.person, form.id, form.text, form.shown, is_admin=is_admin
        )
    except TextChangedError as error:
        values = {"kind": "comment", "action": "/comment", "present": error.present}
        return replace(render(call, "conflict", None, form=form, **values), status=409)
    return _back(done, form.back)


@routes.add("POST /comment/delete", "reader", "write")
def delete(call: Call, form: Deleting) -> Reply:
    """Delete a comment."""
    is_admin = call.request.caller.may("admin")
    done = call.catalog.delete_comment(call.person, form.id, is_admin=is_admin)
    return redirect(_with_banner(form.back or "/discussions", done.run_id))


@routes.add("POST /follow", "reader", "write")
def follow(call: Call, form: Following) -> Reply:
    """Follow an asset, or no longer."""
    done = call.catalog.follow(call.person, form.urn, following=not form.stop)
    return redirect(_with_banner(form.back or address("/entity", urn=form.urn), done.run_id))


def _back(done: Posted, path: str = "") -> Reply:
    """Lead to the comment, which shows by itself that it is saved, or to the notes about it."""
    path = path or address("/thread", id=done.thread)
    if done.notes or not done.comment:
        return redirect(_with_banner(path, done.run_id))
    return redirect(f"{path}#comment-{done.comment}")


def _with_banner(path: str, run_id: str | None) -> str:
    return f"{path}{'&' if '?' in path else '?'}done={run_id}" if run_id else path
