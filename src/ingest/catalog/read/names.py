"""From what a person typed to a URN."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable

from sqlalchemy import Connection, select

from ingest.api.errors import ConfigError, NotFoundError, did_you_mean
from ingest.api.views import Wanted
from ingest.catalog.index.current import Current, by_id, by_urn
from ingest.catalog.index.entries import EXACT, short_name, storable
from ingest.catalog.index.postings import ids_of, sets_of
from ingest.catalog.index.words import joined
from ingest.catalog.read.labels import find_label
from ingest.catalog.read.spelling import nearest
from ingest.catalog.store.bodies import Bodies
from ingest.catalog.store.tables import purge
from ingest.model import ModelError
from ingest.model.builtin import REGISTRY
from ingest.model.registry import values_at
from ingest.model.urn import entity_type_of, make_urn, platform_of, unescape

LABEL_TYPES = ("tag", "glossaryTerm", "domain", "corpuser", "corpGroup")
"""Often only referred to, and never described."""

_MAX_CANDIDATES = 10


def checked(urn: str) -> str:
    try:
        REGISTRY.check_urn(urn)
    except ModelError as error:
        raise ConfigError(f"{error}.") from None
    return urn


def resolve(connection: Connection, text: str, among: str = "", *, strict: bool = False) -> str:
    """A URN as it is, or the one entity with this name, or with this end of a dotted name.

    `among` is a regex for the start of its URN. With `strict`, no likelier one is chosen among
    several, and what is hard-deleted counts: a repeated delete must not move on to a namesake.
    """
    text = text.strip()
    if text.lower().startswith("urn:"):
        return checked(text)
    erased = connection.scalars(select(purge.c.urn)).all() if strict else ()
    rows = _named(connection, text, among, erased) or _only_referred_to(connection, text, among)
    if not rows:
        raise NotFoundError(f"No entity is named {text}.{_hint(connection, text)}")
    if not strict:
        # Looker's views and explores are named after their tables as a rule.
        rows = [row for row in rows if platform_of(row.urn) != "looker"] or rows
        # OpenLineage gives a lone job a pipeline of the same name.
        rows = [r for r in rows if not any(f"({r.urn}," in task.urn for task in rows[:2])]
        rows = _without_twin(connection, rows) if len(rows) == 2 else rows
        rows = [row for row in rows if not row.removed] or rows
        rows = _without_twin(connection, rows) if len(rows) == 2 else rows
    if len(rows) > 1:
        shown = "".join(f"\n  {row.urn}" for row in rows[:_MAX_CANDIDATES])
        raise ConfigError(f"{len(rows)} entities are named {text}. Give the URN of one:{shown}")
    return rows[0].urn


def find(connection: Connection, text: str, *, referred: bool = False) -> Current:
    """With `referred`, also an entity that others name and that has no aspects itself."""
    urn = resolve(connection, text)
    row = by_urn(connection, [urn]).get(urn)
    if row is None or not (row.exists or referred):
        raise NotFoundError(f"{urn} is not in the catalog.")
    return row


def no_column(row: Current, typed: str, names: Collection[str]) -> NotFoundError:
    some = sorted(names)[:_MAX_CANDIDATES]
    listed = f" It has {', '.join(some)}{' and more' * (len(names) > len(some))}." * bool(some)
    hint = did_you_mean(typed, names) or listed
    return NotFoundError(f"{row.label or row.urn} has no column `{typed}`.{hint}")


def find_named(connection: Connection, wanted: Wanted) -> str:
    """Return the URN of the one entity that a run means by a name."""
    if wanted.entity_type in LABEL_TYPES:
        if urn := find_label(connection, wanted.name, wanted.entity_type):
            return urn
        raise NotFoundError(f"No {wanted.entity_type} is named {wanted.name}.")
    prefix = f"urn:li:{wanted.entity_type}:"
    exact = by_urn(connection, [prefix + wanted.name]).get(prefix + wanted.name)
    if exact and exact.exists:
        return exact.urn
    return resolve(connection, wanted.name, wanted.pattern)


def _named(
    connection: Connection, text: str, among: str, erased: Iterable[str] = ()
) -> list[Current]:
    """The best of them: a whole dotted name before the end of one, then in the same letter case."""
    ids = ids_of(connection, EXACT, joined(text), joined(text.rpartition(".")[2]))
    wanted, best = f".{unescape(text)}", defaultdict(list)
    gone = (Current(0, urn, short_name(urn)) for urn in erased)
    for row in (*by_id(connection, ids).values(), *gone):
        names = [f".{row.label}"]
        if REGISTRY.entity(entity_type_of(row.urn)).name_part or row.label == short_name(row.urn):
            names.append(f".{short_name(row.urn)}")
        if re.match(among, row.urn) and any(n.lower().endswith(wanted.lower()) for n in names):
            is_whole = "." in text and wanted in names
            best[not is_whole, not any(name.endswith(wanted) for name in names)].append(row)
    return sorted(best[min(best)], key=lambda row: row.urn) if best else []


def _only_referred_to(connection: Connection, text: str, among: str) -> list[Current]:
    urns = (make_urn(name, storable(text)) for name in LABEL_TYPES)
    return sorted(by_urn(connection, [urn for urn in urns if re.match(among, urn)]).values())


def _hint(connection: Connection, text: str) -> str:
    last = joined(text.rpartition(".")[2])
    name = last if sets_of(connection, EXACT, [last]) else nearest(connection, last, (EXACT,))
    if not name or not (ids := ids_of(connection, EXACT, name)):
        return ""
    label = by_id(connection, [ids.min()])[ids.min()].label or ""
    return f" Did you mean `{label if '.' in text else label.rpartition('.')[2]}`?"


def _without_twin(connection: Connection, pair: list[Current]) -> list[Current]:
    """A dbt node and its table share a name. It means the table, unless only dbt describes that."""
    node, table = sorted(pair, key=lambda row: platform_of(row.urn) != "dbt")
    siblings = table.digests.get("siblings")
    twins = values_at(Bodies(connection).get(siblings), "siblings") if siblings else []
    if platform_of(node.urn) != "dbt" or node.urn not in twins:
        return pair
    return [table if table.digests.keys() & {"datasetProperties", "schemaMetadata"} else node]
