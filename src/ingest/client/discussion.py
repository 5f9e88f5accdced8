"""The client's threads and following."""

from typing import get_args

from ingest.catalog import PAGE, Card, Catalog, Followed, Posted, Thread, ThreadFilter
from ingest.client.arguments import choice, limit_or_all, optional_text, text as checked
from ingest.model.discussion import ThreadState


class Threads:
    """Reads and writes threads, and follows assets. It is a part of `Client`."""

    _catalog: Catalog
    _user: str

    def threads(
        self,
        name: str | None = None,
        *,
        column: str | None = None,
        state: ThreadState | None = None,
        person: str | None = None,
        words: str = "",
        limit: int | None = 50,
    ) -> list[Thread]:
        """List threads with their comments, newest first. A `limit` of None gives all."""
        wanted = ThreadFilter(
            subject=optional_text(name, "name"),
            column=optional_text(column, "column"),
            state=None if state is None else choice(state, "state", get_args(ThreadState)),
            person=optional_text(person, "person"),
            words=checked(words, "words"),
        )
        most, found = limit_or_all(limit), list[Thread]()
        while True:
            page = self._catalog.threads(wanted, len(found), min(PAGE, most - len(found)))
            found += page.threads
            if not page.threads or len(found) >= min(most, page.total):
                return found

    def thread(self, id: str) -> Thread:
        """Return one thread with its comments."""
        return self._catalog.thread(checked(id, "id"))

    def start_thread(self, name: str, text: str, *, column: str | None = None) -> Posted:
        """Start a thread on an entity or a column. The text is Markdown, with @mentions."""
        name, column = checked(name, "name"), optional_text(column, "column")
        return self._catalog.start_thread(self._user, name, checked(text, "text"), column)

    def reply(self, thread: str, text: str) -> Posted:
        """Add a comment to the thread with this id."""
        return self._catalog.reply(self._user, checked(thread, "thread"), checked(text, "text"))

    def resolve_thread(self, thread: str, text: str = "", *, resolved: bool = True) -> Posted:
        """Resolve a thread, or reopen it, with a last comment if there is `text`."""
        thread, text = checked(thread, "thread"), checked(text, "text")
        return self._catalog.resolve_thread(self._user, thread, text, resolved=resolved)

    def change_comment(self, id: str, text: str, *, previous_text: str | None = None) -> Posted:
        """Change a comment. Raise `ConflictError` if it no longer has the `previous_text`."""
        id, text = checked(id, "id"), checked(text, "text")
        previous = optional_text(previous_text, "previous_text")
        return self._catalog.change_comment(self._user, id, text, previous, is_admin=True)

    def delete_comment(self, id: str) -> Posted:
        """Delete a comment. Through a server, only its author or an admin may."""
        return self._catalog.delete_comment(self._user, checked(id, "id"), is_admin=True)

    def follow(self, name: str, *, following: bool = True) -> Followed:
        """Follow an asset, to hear of its problems and threads, or no longer."""
        return self._catalog.follow(self._user, checked(name, "name"), following=following)

    def followed(self) -> list[Card]:
        """List the assets that you follow."""
        return self._catalog.followed(self._user)
