"""Remembers which learned checks the projects turn off, so that a call without one obeys them."""

from pyroaring import BitMap
from sqlalchemy import Connection

from ingest.catalog.monitor.finding import MONITOR, Finding
from ingest.catalog.monitor.rules.rulebook import Rulebook
from ingest.catalog.monitor.settings import MonitorSettings
from ingest.catalog.store.succession import load_state
from ingest.model import Json


class Exemptions:
    """Says whether a learned finding counts. `book` holds the `settings` of this call.

    `among` is as for a `Rulebook`.
    """

    def __init__(
        self,
        connection: Connection,
        project: str | None,
        settings: MonitorSettings,
        book: Rulebook,
        at: int,
        among: BitMap | None = None,
    ) -> None:
        before = load_state(connection, MONITOR)
        self._books: dict[str | None, Rulebook] = {project: book}
        self.to_save: Json | None = None
        """The settings of all projects, if this call changes them."""
        self.is_urgent = False
        """They are worth a run of their own. A new rule can wait until an incident changes."""
        if project is None:
            for name, saved in before.items():
                theirs = MonitorSettings.model_validate(saved)
                self._books[name] = Rulebook(connection, theirs, at, among)
            return
        replacing = [rule for rule in settings.rules if rule.needs_readings]
        own = settings.model_copy(update={"rules": replacing})
        after = {name: saved for name, saved in before.items() if name != project}
        if replacing or settings.do_not_learn or not settings.learn:
            after[project] = own.model_dump(mode="json")
        if after != before:
            self.to_save = after
            self.is_urgent = project in before or bool(settings.do_not_learn) or not settings.learn

    def turned_off_by(self, finding: Finding) -> list[str | None]:
        """Return the projects that do not want this finding."""
        place = finding.urn, finding.check, finding.column
        return [name for name, book in self._books.items() if not book.learns(*place)]
