"""Serves the styles, the scripts and the logo."""

import hashlib
from functools import cache
from importlib.resources import files
from pathlib import PurePath

import msgspec

from ingest.api.errors import NotFoundError
from ingest.server.routing import Call, Reply, Routes
from ingest.server.settings import IMAGE_TYPES

routes = Routes()

_TYPES = {".css": "text/css", ".js": "text/javascript", **IMAGE_TYPES}
# An SVG that is opened by itself could run scripts.
_INERT = ("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; sandbox")


class Asset(msgspec.Struct):
    name: str
    v: str = ""


@cache
def _contents() -> dict[str, bytes]:
    folder = files(__package__ or "") / "static"
    found = {file.name: file.read_bytes() for file in folder.iterdir() if file.is_file()}
    # One request brings all styles, with the shared ones first so that a page's own override them.
    styles = sorted((n for n in found if n.endswith(".css")), key=lambda n: (n != "base.css", n))
    return found | {"portal.css": b"\n".join(found[name] for name in styles)}


@cache
def versioned(name: str) -> str:
    """Return a file's address, which changes when its content does."""
    return f"/static/{name}?v={hashlib.sha256(_contents()[name]).hexdigest()[:10]}"


@routes.add("GET /static/{name}", None)
def asset(call: Call, query: Asset) -> Reply:
    """Return a file. A browser may keep it for a year if its address has the right version."""
    portal, name, seconds = call.settings.portal, query.name, 60
    if name == "accent.css":
        content = f":root {{ --brand: {portal.accent} }}".encode()
    elif name == "logo" and portal.logo and portal.logo.is_file():
        content, name = portal.logo.read_bytes(), portal.logo.name
    elif name in _contents():
        content = _contents()[name]
        seconds = 365 * 86_400 if versioned(name).endswith(f"={query.v}") else 0
    else:
        raise NotFoundError("There is no such file.")
    headers = [("Cache-Control", f"max-age={seconds}"), _INERT]
    return Reply(content, 200, _TYPES[PurePath(name).suffix.lower()], headers)
