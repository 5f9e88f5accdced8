"""Keeps the set of deprecated entities."""

from ingest.catalog.index.current import by_id
from ingest.catalog.index.derived import Derivation
from ingest.catalog.index.entries import STATE, Term
from ingest.catalog.replay.facts import deprecation_details
from ingest.catalog.store.bulk import chunks

DEPRECATED = "deprecated"
"""A state."""

_ASPECT = "deprecation"
_POSTED, _NONE = frozenset([(STATE, DEPRECATED, _ASPECT)]), frozenset[Term]()


def update_deprecation(derivation: Derivation) -> None:
    """Bring the set into line with the entities whose deprecation has changed."""
    for ids in chunks(derivation.changed.among(_ASPECT)):
        rows = by_id(derivation.connection, ids)
        for id in ids:
            digest = rows[id].digests.get(_ASPECT) if id in rows else None
            if digest and deprecation_details(derivation.bodies.get(digest)) is not None:
                derivation.postings.move(id, _NONE, _POSTED)
            else:
                derivation.postings.move(id, _POSTED, _NONE)
