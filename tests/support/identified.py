"""A source whose tables have ids, as those of a database server do."""

from ingest import Config, Source, column, dataset
from tests.support.workspace import step


class IdentifiedConfig(Config):
    tables: dict[str, str]
    """Each table's id and then its columns, as in `7 id email=2`. A bare column is its own id."""


class Identified(Source):
    config: IdentifiedConfig

    def read(self, ctx):
        for name, text in self.config.tables.items():
            id, *columns = text.split()
            ids = {c.partition("=")[0]: c.rpartition("=")[2] for c in columns}
            unit = dataset("sqlite", name, columns=[column(each, "string") for each in ids])
            unit.system_id, unit.column_ids = id, ids
            yield unit


def identified(**tables):
    return step("tests.support.identified:Identified", tables={"other": "0 id", **tables})
