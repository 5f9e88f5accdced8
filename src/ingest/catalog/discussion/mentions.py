"""Finds whom a comment mentions, and offers people and groups to mention."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from pyroaring import BitMap
from sqlalchemy import Connection, func, select

from ingest.api.errors import ConfigError
from ingest.catalog.index.current import by_id, by_urn
from ingest.catalog.index.entries import NAME, short_name
from ingest.catalog.index.postings import ids_of, words_starting
from ingest.catalog.index.words import words_in
from ingest.catalog.read.people import identities, person_key, users_named, with_id
from ingest.catalog.store.tables import entity, posting, sign_in, token
from ingest.model.discussion import BY_PARTICIPANT
from ingest.model.urn import PREFIX, entity_type_of, make_urn

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_core import StateCore
    from markdown_it.token import Token

MAX_MENTIONS = 30
_OFFERED = 8
_NAME = r"\w(?:[\w.@+-]{0,198}\w)?"
_MENTION = re.compile(rf'(?<![\w@/.+=-])(@(?:{_NAME}|"[^"\n]{{1,200}}"))')
_TYPES = ("corpuser", "corpGroup")


class Mentionable(NamedTuple):
    """Offers a person or a group. `handle` is what to type, such as `@ann` or `@"Data team"`."""

    handle: str
    name: str
    is_group: bool


def resolve_mentions(connection: Connection, text: str) -> tuple[dict[str, str], list[str]]:
    """Return the URN for each name after an `@`, and a note for each that is nobody's."""
    blocks = _reader().parse(text) if "@" in text else []
    found = (each for block in blocks for each in block.children or () if each.type == "mention")
    names = [*dict.fromkeys(each.meta["name"] for each in found)]
    if len(names) > MAX_MENTIONS:
        raise ConfigError(f"A comment may mention {MAX_MENTIONS} names at most. Mention a group.")
    urns = {name: _mentioned(connection, name) for name in names}
    unknown = (name for name, urn in urns.items() if not urn)
    notes = [f"No person or group is called {name}, so that is no mention." for name in unknown]
    return {name: urn for name, urn in urns.items() if urn}, notes


def mentionable(connection: Connection, typed: str) -> list[Mentionable]:
    """Return some people and groups whose id, or a word of whose name, begins as typed."""
    start, urn = typed.lower().lstrip('@"'), entity.c.urn
    signed_in = sorted(name for name in _signed_in(connection) if name.startswith(start))
    words = words_in(start)[:3]
    ids = ids_of(connection, "type", *_TYPES) if words else BitMap()
    for word in words:
        ids &= words_starting(connection, NAME, word, 200)[1]
    rows = by_id(connection, islice(ids, _OFFERED))
    for kind in _TYPES:
        beginning = func.lower(urn).contains(f":{kind.lower()}:{start}", autoescape=True)
        query = select(entity.c.id).where(urn > f"{PREFIX}{kind}:", urn < f"{PREFIX}{kind};")
        query = query.where(beginning).order_by(urn).limit(_OFFERED)
        rows |= by_id(connection, connection.scalars(query).all())
    offers = {name: Mentionable(_handle(name), name, False) for name in signed_in[:_OFFERED]}
    for row in (row for row in rows.values() if not row.removed):
        id, is_group = short_name(row.urn), entity_type_of(row.urn) == "corpGroup"
        offers[id.lower()] = Mentionable(_handle(id), row.label or id, is_group)
    order = sorted(offers, key=lambda id: (not id.startswith(start), id))
    return [offers[id] for id in order[:_OFFERED]]


def add_mentions(reader: "MarkdownIt") -> None:
    """Have a Markdown reader make a `mention` token of each, outside code and links."""
    # After that rule, an escaped `\@` could not be told from a plain one.
    reader.core.ruler.before("text_join", "mention", _split_mentions)


@cache
def _reader() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("js-default", {"html": False}).use(add_mentions)


def _split_mentions(state: "StateCore") -> None:
    for block in state.tokens:
        if block.children:
            block.children = [*_with_mentions(block.children)]


def _with_mentions(tokens: list["Token"]) -> Iterator["Token"]:
    in_link = False
    for each in tokens:
        in_link = each.type == "link_open" or (in_link and each.type != "link_close")
        if each.type != "text" or in_link:
            yield each
            continue
        for at, piece in enumerate(_MENTION.split(each.content)):
            if at % 2:
                yield each.copy(type="mention", content=piece, meta={"name": piece[1:].strip('"')})
            else:
                yield each.copy(content=piece)


def _mentioned(connection: Connection, name: str) -> str | None:
    """Return the user with this id or email, else the group, else a name known otherwise."""
    urns = [*users_named(connection, name), *with_id(connection, "corpGroup", name)]
    rows = by_urn(connection, urns)
    known = [urn for urn in urns if urn in rows and not rows[urn].removed]
    if known := sorted(known, key=lambda urn: not rows[urn].exists):
        return known[0]
    is_member = any(entity_type_of(urn) == "corpGroup" for urn in identities(connection, name))
    is_known = is_member or person_key(name) in _signed_in(connection)
    return make_urn("corpuser", person_key(name)) if is_known else None


def _signed_in(connection: Connection) -> set[str]:
    """Return the names that have a token or a session, or that have commented."""
    queries = (
        select(token.c.name).filter_by(revoked_at=None),
        select(sign_in.c.name).distinct(),
        select(posting.c.value).filter_by(kind=BY_PARTICIPANT),
    )
    return {person_key(name) for query in queries for name in connection.scalars(query)}


def _handle(id: str) -> str:
    return f"@{id}" if re.fullmatch(_NAME, id) else f'@"{id}"'
