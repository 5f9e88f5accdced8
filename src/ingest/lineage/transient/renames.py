"""Finds the tables that a run of statements has really renamed."""

from collections.abc import Iterator

from ingest.lineage.transient.lifetimes import Lifetime, Lifetimes


def real_renames(lifetimes: Lifetimes) -> Iterator[tuple[str, str]]:
    """Yield the first and the last URN of each table that has left one name for an unused one.

    A table that is built under a passing name, swapped or set aside is not among them.
    """
    for life in lifetimes.first_of_each_name():
        if not life.is_transient and _name_lasts(life) and (former := _former_name(life)):
            yield former, life.urn


def _name_lasts(life: Lifetime) -> bool:
    """Return whether the name stays in use, even if its table is built anew."""
    while life.successor:
        life = life.successor
    return life.end is None


def _former_name(life: Lifetime) -> str | None:
    """Return the earliest name that the table has given up for good."""
    former, old = None, life.origin
    while old:
        if not old.is_transient:
            if old.following:
                break
            former = old.urn
            if old.previous:
                # The name was another table's before, and what is known of it goes by the name.
                break
        old = old.origin
    return former
