"""Works out who is to be told of a problem."""

from ingest.api.errors import ConfigError, NotFoundError
from ingest.catalog import NOBODY, Catalog, Problem, Recipient
from ingest.model.urn import is_urn
from ingest.notify import services
from ingest.notify.settings import OWNERS, NotificationSettings, Rule, is_address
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
        found = [Recipient(name) for name in names if name != OWNERS]
        if OWNERS in names:
            owners = [each for owner in problem.owners for each in self._reach(owner)]
            found += owners or [*map(Recipient, self._settings.fallback)] or [NOBODY]
        if Recipient(self._settings.email_channel or "") in found:
            found = [each for each in found if each.address not in self._on_email_channel]
        return [*dict.fromkeys(found)]

    def out_of_reach(self, problem: Problem) -> list[str]:
        """Return the names of the owners who should be told, and have no usable address."""
        if OWNERS not in self._targets(problem):
            return []
        return [owner_name(owner) for owner in problem.owners if not self._reach(owner)]

    def _targets(self, problem: Problem) -> list[str]:
        if not (rules := self._settings.rules):
            return [*self._settings.channels]
        # The title changes when a problem grows.
        if (key := (problem.id, problem.title)) not in self._targeted:
            holding = (rule for rule in rules if self._holds(rule, problem))
            self._targeted[key] = [name for rule in holding for name in rule.to]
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
