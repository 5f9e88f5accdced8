"""Runs that break things, and what `status` and the news say of them."""

import msgspec

from tests.support.workspace import step


def publish(work, entries, **options):
    """A run that lists its entities, so that what it leaves out is removed."""
    source = step(
        "file", path=str(work.write("in.json", entries)), stateful_ingestion={"enabled": True}
    )
    return work.run(source, flags=["--allow-removals"], **options)


def fail(work, name="main"):
    return work.replay("not JSON", name=name, code=1)


def names(problem):
    return [hit["name"].partition(" (")[0] for hit in problem["hits"]]


def owners(problem):
    return [owner.rpartition(":")[2] for owner in problem["owners"]]


class Reader:
    """Reads the news as it comes, and keeps all that it has read."""

    def __init__(self, work):
        self.work, self.cursor, self.all = work, None, []

    def read(self):
        found, more = [], True
        with self.work.open() as catalog:
            while more:
                news = catalog.news(self.cursor)
                found += msgspec.to_builtins(news.problems)
                self.cursor, more = news.cursor, news.more
        self.all += found
        return found

    def brief(self):
        return [(each["kind"], "ends" if each["resolved"] else "begins") for each in self.read()]
