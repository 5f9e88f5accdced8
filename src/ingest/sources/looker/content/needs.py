"""What is listed for the sake of what, so that a kept dashboard keeps its tiles and explores."""

from collections.abc import Callable, Iterable

from ingest import Context
from ingest.sources.looker.content.listing import Listing

LOOKS, UNUSED_EXPLORES = "independent looks", "unused explores"
"""The keys for what is listed because an option asks for it."""
_UNATTRIBUTED = "unattributed"
_CHART, _DASHBOARD = "urn:li:chart:", "urn:li:dashboard:"


class Needs:
    """Remembers what each dashboard needs, so that this is kept with it.

    Only an earlier run knows the tiles of a dashboard that cannot be read now.
    """

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._needs: dict[str, list[str]] = {}
        self._earlier: dict[str, list[str]] = {}
        self._settled: set[str] = set()

    def add(self, key: str, urns: Iterable[str]) -> None:
        self._needs[key] = [*dict.fromkeys([*self._needs.get(key, ()), *urns])]

    def settle(self, listing: Listing, *, in_part: list[str], switched_off: list[str]) -> None:
        """Mark what this run has not emitted, and save the needs for the next.

        `in_part` are emitted, or are no entities, so just what they needed is kept. The same goes
        for the options that are `switched_off`.
        """
        ctx, run = self._ctx, self._ctx.run
        self._earlier = dict(ctx.state.get("needs", {})) if run.stateful.enabled else {}
        self._settled = {urn for urns in self._needs.values() for urn in urns}
        self._deny(listing)
        self._guess_needs({*listing.filtered, *listing.unread})
        for urns, mark in (listing.filtered, ctx.filtered), (listing.unread, ctx.keep):
            for urn in urns:
                mark(urn)
            self._keep_needs(urns, mark)
        self._keep_needs(in_part, ctx.keep)
        self._keep_needs(switched_off, ctx.filtered)
        if run.stateful.enabled:
            ctx.state["needs"] = self._needs
            ctx.checkpoint()

    def _deny(self, listing: Listing) -> None:
        """A denied dashboard takes its tiles, even out of a folder that is kept."""
        earlier = self._earlier
        tiles = (u for key in listing.denied for u in earlier.get(key, ()) if u.startswith(_CHART))
        named = (urn for urns in earlier.values() for urn in urns if listing.denies_tile(urn))
        for urn in {*listing.denied, *tiles, *named} - self._settled:
            self._ctx.filtered(urn, denied=True)
            self._settled.add(urn)
            earlier.pop(urn, None)

    def _guess_needs(self, left_out: set[str]) -> None:
        """A dashboard that was listed with no record of its needs may need all that has none."""
        unrecorded = {urn for urn in left_out if urn.startswith(_DASHBOARD)} - {*self._earlier}
        listed = {urn for urn, _ in self._ctx.listed_earlier()} if unrecorded else set()
        if dashboards := unrecorded & listed:
            recorded = {urn for urns in self._earlier.values() for urn in urns} | self._settled
            others = sorted(urn for urn in listed - recorded if not urn.startswith(_DASHBOARD))
            self._earlier[_UNATTRIBUTED] = self._earlier.get(_UNATTRIBUTED, []) + others
            self._earlier |= {urn: [_UNATTRIBUTED] for urn in dashboards}

    def _keep_needs(self, keys: list[str], mark: Callable[[str], None]) -> None:
        waiting, seen = [*keys], self._settled | set(keys)
        for key in waiting:
            if needed := self._earlier.get(key):
                self.add(key, needed)
                for urn in (urn for urn in needed if urn not in seen):
                    if urn != _UNATTRIBUTED:
                        mark(urn)
                    waiting.append(urn)
                seen.update(needed)
