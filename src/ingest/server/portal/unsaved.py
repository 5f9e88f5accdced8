"""Gives back what a person typed into a form that has failed, whichever form and failure it is."""

import re
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

import msgspec
from starlette.requests import Request

from ingest.api.errors import ConfigError
from ingest.server.decoding import pairs_in
from ingest.server.routing import Route

_SHORT_TEXTS = ("title", "detail")
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]{0,2000}")
_LABELS = {"value": "Your text", "detail": "Label or replacement", "text": "Your text"}


class Field(NamedTuple):
    name: str
    value: str
    label: str | None
    """None for one that the page filled in, and that stays hidden."""


class Unsaved(NamedTuple):
    """Holds a form as it was sent."""

    action: str
    fields: list[Field]
    back: str | None
    """The page that the form is on."""

    @property
    def has_text(self) -> bool:
        return any(field.label for field in self.fields)


def unsaved_form(route: Route | None, request: Request) -> Unsaved | None:
    """Return the request's form, unless it is from another site or is the one to sign in with.

    What people type is the form's fields of the type `str`, its `title` and its `detail`.
    """
    body = getattr(request.state, "form", None)
    if body is None or route is None or not route.role:
        return None
    declared = msgspec.structs.fields(route.types["form"])
    typed = {f.encode_name for f in declared if f.type is str or f.name in _SHORT_TEXTS}
    with suppress(ConfigError):
        fields = [
            Field(name, value, _label(name) if name in typed and value.strip() else None)
            for name, value in pairs_in(body)
            if name != "csrf"
        ]
        return Unsaved(request.scope["path"], fields, _origin(request))
    return None


def _label(name: str) -> str:
    return _LABELS.get(name, name.capitalize())


def _origin(request: Request) -> str | None:
    """Return the page that a form is on. One that is sent a second time says so itself."""
    with suppress(ValueError):
        referrer = urlsplit(request.headers.get("referer", ""))
        page = request.query_params.get("back") or referrer._replace(scheme="", netloc="").geturl()
        return page if _OWN_PATH.fullmatch(page) else None
    return None
