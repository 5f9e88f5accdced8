"""Turns the catalog's news into messages in the outbox."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from ingest.api.errors import ConfigError, ConflictError
from ingest.catalog import NOBODY, Catalog, Message, News, Notice, Problem, Recipient
from ingest.notify.routing import Router
from ingest.notify.settings import PEOPLE, NotificationSettings
from ingest.notify.text import headline, one_line

# These can begin or end with no news to say so, as when a failing pipeline is retired.
_OUTSIDE_FEED = ("failed run", "missing run", "failed test")
_LASTING = (*_OUTSIDE_FEED, "finding", "incident")
_NOTICES_AT_ONCE = 200
_HITS_PREVIEWED = 10


def reader_of(project: str) -> str:
    """Return the name under which a project reads the feed."""
    return f"notify:{project}"


def end_of_feed(catalog: Catalog) -> str:
    """Return the cursor after all that has happened."""
    return catalog.changes("now", 1, runs=False, bodies=False).cursor


class Collector:
    """Queues a project's messages once, or previews them. What to report is in `warnings`."""

    def __init__(self, catalog: Catalog, project: str, settings: NotificationSettings) -> None:
        self.warnings: list[str] = []
        self._catalog, self._settings, self._reader = catalog, settings, reader_of(project)
        self._router = Router(catalog, settings)
        self._has_gap = False

    def queue(self, *, with_status: bool) -> None:
        """Queue the news, and `with_status` what is wrong now and has been told to nobody."""
        cursor = self._catalog.reader_cursor(self._reader)
        assert cursor is not None
        # On a conflict another sender has read this far, and reads on.
        with suppress(ConflictError):
            for news in self._news(cursor):
                self._add(cursor, news.cursor, [*map(self._notice, news.problems)])
                cursor = news.cursor
            if with_status or self._has_gap:
                self._add(cursor, cursor, self._from_status())
            self._add(cursor, cursor, self._redirected(self._waiting()))

    def preview(self) -> list[Message]:
        """Return the messages that wait and those that `queue` would add, and write nothing."""
        cursor = self._catalog.reader_cursor(self._reader) or end_of_feed(self._catalog)
        notices = [self._notice(each) for news in self._news(cursor) for each in news.problems]
        notices += self._from_status()
        messages = self._waiting() + self._previewed(notices)
        redirected = self._redirected(messages)
        messages = [message for message in messages if not self._is_stranded(message)]
        messages += self._previewed(redirected)
        self._report([message for message in messages if not message.number])
        once = {(m.problem.id, m.problem.resolved, m.recipient): m for m in messages}
        return [message for message in once.values() if message.recipient != NOBODY]

    def _previewed(self, notices: list[Notice]) -> list[Message]:
        # They go in one request, since a recovery depends on the notices before it.
        short = [
            replace(n, problem=replace(n.problem, hits=n.problem.hits[:_HITS_PREVIEWED]))
            for n in notices
        ]
        return self._catalog.preview_messages(self._reader, short)

    def _waiting(self) -> list[Message]:
        return self._catalog.waiting_messages(self._reader)

    def _news(self, cursor: str) -> Iterator[News]:
        try:
            self._catalog.changes(cursor, 1, runs=False, bodies=False)
        except (ConflictError, ConfigError):
            self._has_gap = True
            self.warnings.append(
                "The catalog was pruned or replaced past this project's place in the feed, so "
                "problems that began and ended in between may go untold. What is wrong now is told."
            )
        while True:
            try:
                news = self._catalog.news(cursor)
            except (ConflictError, ConfigError):
                if not self._has_gap:
                    raise
                news = News([], end_of_feed(self._catalog), more=False)
            yield news
            if not news.more:
                return
            cursor = news.cursor

    def _notice(self, problem: Problem) -> Notice:
        if problem.discussion:
            # If nobody can be reached, no message will be there to report on.
            self._warn_of_unreachable([problem])
        if problem.resolved:
            return Notice(problem, self._router.raiser(problem))
        return Notice(problem, self._router.recipients(problem))

    def _from_status(self) -> list[Notice]:
        """Return what is wrong now, and the recoveries that the feed cannot show."""
        # Read first, or what another sender tells meanwhile would look as if it were over.
        kinds = _LASTING if self._has_gap else _OUTSIDE_FEED
        announced = self._catalog.announced_problems(self._reader, kinds)
        wrong = {p.id: p for p in self._catalog.status(None) if not p.resolved}
        # A status that leaves some out does not show that the others are over.
        is_whole = not any(id.startswith("more:") for id in wrong)
        # A pipeline that was missing or partial, and now fails, has not recovered.
        failing = {
            p.pipeline for p in wrong.values() if (p.kind, p.severity) == ("failed run", "error")
        }
        over = [
            problem
            for problem in announced
            if is_whole and problem.id not in wrong and not problem.id.startswith("more:")
            if problem.pipeline not in failing
        ]
        notices = [*map(Notice, self._ended(over))]
        for problem in wrong.values():
            # A push may have gone on to break more, and so to concern people who were not told.
            may_grow = problem.kind == "breaking change"
            notices.append(
                Notice(problem, self._router.recipients(problem), "news" if may_grow else "status")
            )
        return notices

    def _ended(self, problems: Sequence[Problem]) -> Iterator[Problem]:
        """Yield the endings of problems that the status lists no more."""
        pipelines = self._catalog.pipelines() if any(p.pipeline for p in problems) else []
        gone = {each.pipeline: each.status for each in pipelines if each.status != "active"}
        for problem in problems:
            how = gone.get(problem.pipeline or "")
            details = [f"The pipeline was {how}."] if how else []
            yield replace(problem, resolved=True, withdrawn=bool(how), details=details)

    def _redirected(self, waiting: Sequence[Message]) -> list[Notice]:
        """Return notices that send stranded messages to where the rules lead now."""
        notices = [
            Notice(m.problem, self._router.recipients(m.problem), "message", m.number)
            for m in waiting
            if self._is_stranded(m)
        ]
        for notice in (notice for notice in notices if not notice.recipients):
            reason = "was not delivered. Its recipient is gone, and no rule asks for it any more."
            self._warn(notice.problem, reason)
        return notices

    def _is_stranded(self, message: Message) -> bool:
        """Return whether its channel is gone, or its address has failed and was since changed."""
        recipient: Recipient = message.recipient
        if recipient.channel not in self._settings.channels:
            return recipient != NOBODY
        if not recipient.address:
            return False
        if recipient.channel != self._settings.email_channel:
            return True
        return bool(message.error) and recipient not in self._router.recipients(message.problem)

    def _add(self, before: str, cursor: str, notices: list[Notice]) -> None:
        notices = [n for n in notices if n.recipients or n.problem.resolved or n.replaces]
        # A request has a size limit. The reader moves with the last one, so none is lost.
        while len(notices) > _NOTICES_AT_ONCE:
            some, notices = notices[:_NOTICES_AT_ONCE], notices[_NOTICES_AT_ONCE:]
            self._report(self._catalog.queue_messages(self._reader, before, before, some))
        if notices or cursor != before:
            self._report(self._catalog.queue_messages(self._reader, before, cursor, notices))

    def _report(self, added: Sequence[Message]) -> None:
        self._warn_of_unreachable([m.problem for m in added if not m.problem.resolved])
        lost = [message.problem for message in added if message.recipient == NOBODY]
        if lost:
            more = f" The same goes for {len(lost) - 1:,} more." if lost[1:] else ""
            self._warn(lost[0], f"has no owner who can be told, and there is no `fallback`.{more}")

    def _warn_of_unreachable(self, problems: Sequence[Problem]) -> None:
        for group in PEOPLE:
            if missed := {n for each in problems for n in self._router.out_of_reach(each, group)}:
                names = one_line(", ".join(sorted(missed)))
                warning = f"These {group} have no usable address, and are not told: {names}."
                self.warnings += [warning] * (warning not in self.warnings)

    def _warn(self, problem: Problem, reason: str) -> None:
        self.warnings.append(f'"{headline(problem)}" {reason}')
