"""The forms by which people change things, or suggest a change."""

from dataclasses import replace
from typing import Literal

import msgspec

from ingest.catalog import REFERENCE_FACETS, EditKind, EditRequest, TextChangedError
from ingest.server.limits import Text
from ingest.server.portal.rendering import address, redirect, render
from ingest.server.routing import Call, Reply, Routes, Strict

routes = Routes(pages=True)

_CHOICES = 10
_NO_RUN = "-"
"""Tells the next page that it follows a form, though there was nothing to save."""


class Change(Strict):
    urn: Text
    kind: EditKind
    value: str = ""
    """What the person has typed."""
    item: Text = ""
    """What they have pressed a button for, which comes before `value`."""
    column: Text | None = None
    shown: Text = ""
    """The fingerprint of the description or deprecation that the person started from."""
    detail: Text = ""
    remove: bool = False
    is_new: bool = False
    """The person has been told that the name is new, and wants it."""
    reason: str = ""

    def request(self) -> EditRequest:
        value = self.value.rstrip() if self.kind == "description" else self.value.strip()
        detail = self.detail.strip() or None
        return EditRequest(self.kind, self.item or value, self.remove, detail, self.shown or None)

    def page(self, **query: object) -> str:
        """Return the address of the page that the form is on."""
        path = "/entity/column" if self.column else "/entity"
        return address(path, urn=self.urn, column=self.column, **query)


class Typed(msgspec.Struct):
    kind: Literal["owner", "tag", "term", "domain"]
    q: Text = ""


@routes.add("POST /entity/edit", "editor", "write")
def edit(call: Call, form: Change) -> Reply:
    """Make one edit, and go back to the page that it came from."""
    if question := _about_name(call, form):
        return question
    try:
        done = call.catalog.edit(
            call.person, form.urn, [form.request()], form.column, missing_ok=True
        )
    except TextChangedError as error:
        return _conflict(call, form, error)
    return redirect(form.page(done=done.run_id or _NO_RUN))


@routes.add("POST /entity/suggest", "reader", "write")
def suggest(call: Call, form: Change) -> Reply:
    """Propose one edit, and show the suggestion."""
    if question := _about_name(call, form):
        return question
    try:
        made = call.catalog.suggest(
            call.person, form.urn, [form.request()], form.column, form.reason
        )
    except TextChangedError as error:
        return _conflict(call, form, error)
    return redirect(address("/suggestion", id=made.id))


@routes.add("GET /entity/suggestions", "reader")
def choices(call: Call, query: Typed) -> dict[str, str]:
    """Return the labels like what has been typed, each as what to type and what that is."""
    found = call.catalog.choices(query.kind, query.q, _CHOICES)
    return {each.typed: " · ".join(filter(None, [each.title, each.place])) for each in found}


def _about_name(call: Call, form: Change) -> Reply | None:
    """Return a page that asks, if a typed name is new or fits several."""
    if form.kind not in REFERENCE_FACETS or form.item or form.remove or form.is_new:
        return None
    doubt = call.catalog.doubt_about(form.kind, form.value.strip())
    return doubt and _again(call, form, "choose", doubt=doubt)


def _conflict(call: Call, form: Change, error: TextChangedError) -> Reply:
    page = _again(call, form, "conflict", kind=form.kind, present=error.present)
    return replace(page, status=409)


def _again(call: Call, form: Change, template: str, **values: object) -> Reply:
    action = address(call.request.route.split()[1], back=form.page())
    return render(call, template, None, form=form, action=action, **values)
