"""Finds the datasets that a run has really renamed."""

from collections.abc import Iterable, Mapping

from ingest.lineage.transient.lifetimes import DBT_SUFFIX

Event = tuple[Mapping[str, str], Mapping[str, str]]
"""By URN, each dataset's `lifecycleStateChange`, and each renamed one's former URN."""


def real_renames(events: Iterable[Event]) -> dict[str, str]:
    """Return by its last URN the first of each dataset that has left one name for an unused one.

    One that the run built under a passing name, swapped or set aside is not among them. The events
    come oldest first, and may repeat what earlier ones said.
    """
    first: dict[str, str] = {}
    seen, used, built, in_use = set[tuple[str, str]](), set[str](), set[str](), set[str]()
    for changes, renames in events:
        fresh = {new: old for new, old in renames.items() if (new, old) not in seen}
        seen.update(fresh.items())
        stated = {urn: change for urn, change in changes.items() if urn not in renames}
        built.update(urn for urn, change in stated.items() if change == "CREATE")
        used |= {*fresh.values()}
        # The renames of one event happen at once.
        moved = {new: first.pop(old, old) for new, old in fresh.items()}
        first |= {new: old for new, old in moved.items() if new not in used}
        used |= {*changes}
        in_use = (in_use - {*fresh.values()}) | {*fresh}
        in_use = (in_use | {*stated}) - {urn for urn in stated if stated[urn] == "DROP"}
    return {
        new: old
        for new, old in first.items()
        if new in in_use and old not in in_use and old not in built
        if not (DBT_SUFFIX.search(old) or DBT_SUFFIX.search(new))
    }
