"""Works out who is to be told of a problem."""

from ingest.api.errors import ConfigError, NotFoundError
from ingest.catalog import NOBODY, Catalog, Problem, Recipient
from ingest.model.urn import is_urn
from ingest.notify import services
from ingest.notify.settings import (
    FOLLOWERS,
    OWNERS,
    PARTICIPANTS,
    PEOPLE,
    NotificationSettings,
    Rule,
    is_address,
)
from ingest.notify.text import owner_name

_COUNTS_AS = {"missing run": "failed run", "failed test": "finding"}
# A person's own entry comes before a source's.
_WITH_EMAIL = ("corpUserEditableInfo", "corpGroupEditableInfo", "corpUserInfo", "corpGroupInfo")


class Router:
    """Applies the rules. It looks each owner and problem up once, so keep it for one round."""

    def __init__(self, catalog: Catalog, settings: NotificationSettings) -> None:
        self._catalog, self._settings = catalog, settings
        self._reached: dict[str, list[Recipient]] = {}
        self._targeted: dict[tuple[str, str], list[str]] = {}
        self._on_email_channel: set[str] = set()
        if settings.email_channel and (url := settings.channels[settings.email_channel].url):
            self._on_email_channel = services.addresses_of(services.service_at(url))

    def recipients(self, problem: Problem) -> list[Recipient]:
        """Return each recipient once. `NOBODY` stands for owners of whom none can be reached."""
        names = self._targets(problem)
        found = [Recipient(name) for name in names if name not in PEOPLE]
        for group in (group for group in PEOPLE if group in names):
            reached = [each for urn in self._people(problem, group) for each in self._reach(urn)]
            if group == OWNERS and not reached and not problem.discussion:
                reached = [*map(Recipient, self._settings.fallback)] or [NOBODY]
            found += reached
        if not problem.resolved:
            own = self._own_addresses(problem)
            found = [each for each in found if each not in own]
        if Recipient(self._settings.email_channel or "") in found:
            found = [each for each in found if each.address not in self._on_email_channel]
        return [*dict.fromkeys(found)]

    def raiser(self, problem: Problem) -> list[Recipient]:
        """Return who is to hear of an incident's end, and was not told of it as they raised it."""
        own = self._own_addresses(problem)
        return [each for each in self.recipients(problem) if each in own] if own else []

    def _own_addresses(self, problem: Problem) -> set[Recipient]:
        """Return the addresses of its author. Others may read a channel that is theirs."""
        urns = problem.discussion.by if problem.discussion else problem.raised_by
        return {each for urn in urns for each in self._reach(urn) if each.address}

    def out_of_reach(self, problem: Problem, group: str) -> list[str]:
        """Return the names in one of the `PEOPLE` who should be told, and have no address."""
        if group not in self._targets(problem):
            return []
        return [owner_name(urn) for urn in self._people(problem, group) if not self._reach(urn)]

    def _people(self, problem: Problem, group: str) -> list[str]:
        """Return the URNs in one of the `PEOPLE`."""
        urns = {OWNERS: problem.owners, FOLLOWERS: problem.followers}.get(group, [])
        if not (discussion := problem.discussion):
            return urns
        found = []
        for urn in discussion.participants if group == PARTICIPANTS else urns:
            # A group that has no address of its own is reached through its members.
            found += [urn] if self._reach(urn) else discussion.members.get(urn) or [urn]
        return [urn for urn in found if urn not in discussion.by]

    def _targets(self, problem: Problem) -> list[str]:
        if not (rules := self._settings.rules):
            return [] if problem.discussion else [*self._settings.channels]
        # The title changes when a problem grows.
        if (key := (problem.id, problem.title)) not in self._targeted:
            self._targeted[key] = [
                name
                for rule in rules
                if self._holds(rule, problem)
                for name in rule.to
                # Channels and owners get comments only from a rule that names their kind.
                if rule.kinds or not problem.discussion or name in (FOLLOWERS, PARTICIPANTS)
            ]
        return self._targeted[key]

    def _holds(self, rule: Rule, problem: Problem) -> bool:
        if rule.kinds and _COUNTS_AS.get(problem.kind, problem.kind) not in rule.kinds:
            return False
        if not rule.match and not rule.pipelines:
            return True
        match = rule.match.model_dump(mode="json") if rule.match else None
        return self._catalog.is_selected(problem, match, rule.pipelines)

    def _reach(self, owner: str) -> list[Recipient]:
        if owner not in self._reached:
            channel = self._settings.email_channel or ""
            self._reached[owner] = [
                Recipient(channel, way.lower()) if is_address(way) else Recipient(way)
                for way in self._mapped(owner) or self._address_in_catalog(owner)
            ]
        return self._reached[owner]

    def _mapped(self, owner: str) -> list[str]:
        mapped, name = self._settings.owners, owner_name(owner).casefold()
        by_name = (
            ways for key, ways in mapped.items() if not is_urn(key) and key.casefold() == name
        )
        return mapped.get(owner) or next(by_name, [])

    def _address_in_catalog(self, owner: str) -> list[str]:
        if not self._settings.email_channel:
            return []
        try:
            _, aspects, _ = self._catalog.get(owner)
        except (NotFoundError, ConfigError):
            aspects = {}
        if aspects.get("status", {}).get("removed"):
            return []
        given = [aspects.get(name, {}).get("email") for name in _WITH_EMAIL]
        addresses = (str(text).strip() for text in (*given, owner_name(owner)))
        return [address for address in addresses if is_address(address)][:1]
