"""Aspect bodies, each stored once under a digest of its canonical JSON."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any

import msgspec
from sqlalchemy import Connection

from ingest.catalog.store import tables
from ingest.catalog.store.bulk import fetch_among, insert_rows
from ingest.catalog.store.model_store import types_of

canonical = msgspec.json.Encoder(order="sorted").encode

Staged = Callable[[set[str]], dict[str, str]]
"""Returns the JSON of those of the given bodies that a run has brought, stored or not."""

_MAX_INLINE = 300


def digest_of(encoded: bytes) -> str:
    """Return the digest of a body's canonical JSON."""
    return hashlib.sha256(encoded).hexdigest()[:32]


def stands_for_itself(text: str) -> bool:
    """Return whether a time-series value is stored in the place of its digest.

    Monitors read millions of short values, and looking each up would take most of their time.
    """
    return len(text) <= _MAX_INLINE and "[" not in text


def save_bodies(connection: Connection, bodies: Iterable[Sequence[str]]) -> None:
    """Store (digest, JSON) pairs, except those that are there already."""
    insert_rows(connection, tables.body, bodies, "keep")


def load_texts(connection: Connection, digests: Iterable[str]) -> dict[str, str]:
    """Return the JSON of these bodies, by digest."""
    wanted = {*digests}
    texts = {text: text for text in wanted if text.startswith("{")}
    query = "SELECT digest, json FROM body WHERE digest"
    texts.update(fetch_among(connection, query, wanted - texts.keys()))
    return texts


class Bodies:
    """Gives the bodies for one transaction: stored ones, staged ones, and those made by merging.

    What `get` returns is shared, and must not be changed.
    """

    def __init__(self, connection: Connection, staged: Staged = lambda _: {}) -> None:
        self._connection = connection
        self.types = types_of(connection)
        self._staged = staged
        self._made: dict[str, str] = {}
        self._fetched: dict[str, str] = {}
        self.get = lru_cache(maxsize=128)(self._get)

    def _get(self, digest: str) -> Any:
        text = self._made.get(digest) or self._fetched.get(digest) or self._load({digest})[digest]
        return msgspec.json.decode(text)

    def _load(self, digests: set[str]) -> dict[str, str]:
        staged = self._staged(digests)
        return staged | load_texts(self._connection, digests - staged.keys())

    def fetch(self, digests: Iterable[str]) -> None:
        """Read in one query those that are about to be needed, in place of the last lot."""
        self._fetched = self._load({*digests})

    def put(self, body: Any) -> str:
        """Return the digest of a new body, and remember the body until `release`."""
        encoded = canonical(body)
        digest = digest_of(encoded)
        self._made[digest] = encoded.decode()
        return digest

    def keep(self, digests: Iterable[str]) -> None:
        """Store those of these bodies that `put` has made."""
        made = sorted(self._made.keys() & digests) if self._made else ()
        save_bodies(self._connection, [(digest, self._made[digest]) for digest in made])

    def release(self) -> None:
        """Forget the bodies that `put` has made."""
        self._made.clear()
