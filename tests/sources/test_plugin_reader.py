"""What the walk makes of a third party's reader that fails, or is careless."""

import pytest

from ingest import dataset_urn
from ingest.relational import ForeignKey, Table
from tests.support.workspace import messages, step

ACME = """
import json, pathlib
from contextlib import nullcontext
from ingest import Record
from ingest.lineage import Execution
from ingest.relational import *

class Options(WarehouseConfig):
    path: pathlib.Path
    query_log: pathlib.Path | None = None

class Mine(Reader):
    def databases(self):
        self.now = json.loads(self.config.path.read_text())
        return ["db"]
    def refuse(self, what):
        if what in self.now.get("refused", ()):
            raise ReadError("permission denied")
    def tables(self, path):
        return [Table(name) for name in self.now["tables"]]
    def describe(self, path, tables):
        for table in tables:
            if table.name not in self.now.get("bare", ()):
                table.columns.append(Column("k", "INT", sensitive=True))
        for table in tables:
            self.refuse(table.name)
        return tables
    def is_hidden(self, path):
        return self.refuse("is_hidden")
    def profiles(self, table, measured):
        self.refuse(f"profile of {table.name}")
        fields = [{"fieldPath": "k", "max": "777123"}]
        return [Record("datasetProfile", {"timestampMillis": 1, "fieldProfiles": fields})]
    def history(self):
        self.refuse("history")
        for sql in self.now.get("log", ()):
            yield Execution(sql, time=self.now.get("time", 1_700_000_000_000), database="db")

class Acme(RelationalSource):
    config: Options
    def connect(self, ctx):
        return nullcontext(Mine("acme", self.config, ctx))
"""
NAMES = """
import pathlib
from ingest import Config, Sink
class Options(Config):
    folder: pathlib.Path
class Names(Sink):
    config: Options
    def write(self, batch):
        with self.config.folder.open("a") as file:
            file.writelines(f"{unit.urn} {unit.removed}\\n" for unit in batch)
"""
A, B = (dataset_urn("acme", f"db.{name}") for name in "ab")


@pytest.fixture
def acme(work):
    work.write("plugins/acme.py", ACME)
    work.write("plugins/names.py", NAMES)

    def run(tables="abcde", code=0, options=None, top=None, **now):
        work.write("now.json", {"tables": [*tables], **now})
        return work.run(step("acme", path="now.json", **options or {}), code=code, **top or {})

    return run


def test_a_retry_starts_from_the_tables_as_they_were_listed(work, acme):
    acme(code=3, refused=["e"])
    assert len(work.get(A)["schemaMetadata"]["fields"]) == 1


def test_columns_that_vanish_together_are_kept(work, acme):
    acme()
    assert "columns cannot be seen" in messages(acme(bare=["a"]))
    assert [*work.fields(A)] == ["k"]


def test_a_readers_own_profile_has_no_sensitive_value(work, acme):
    acme()
    assert work.get(A, "-a", "datasetProfile")["datasetProfile"]["fieldProfiles"] == [
        {"fieldPath": "k"}
    ]


@pytest.mark.parametrize(
    ("refused", "is_removed"), [("is_hidden", False), ("profile of b", True), ("history", True)]
)
def test_a_failed_request_costs_only_what_it_was_about(work, acme, refused, is_removed):
    acme("abcd")
    acme("bcde", code=3, refused=[refused])
    assert work.removed(A) is is_removed
    assert dataset_urn("acme", "db.e") in work.urns()


def test_a_reader_without_schemas_names_its_history_in_two_parts(work, acme):
    acme(log=["insert into b select k from a"])
    assert [each["dataset"] for each in work.get(B)["upstreamLineage"]["upstreams"]] == [A]


def test_seconds_are_not_taken_for_milliseconds(acme):
    assert "milliseconds" in acme(code=1, log=["select 1"], time=1_700_000_000)["error"]


def test_naming_a_log_makes_no_new_writer(acme):
    first = acme(top={"name": None})
    assert (
        acme(options={"query_log": "log.csv"}, top={"name": None})["pipeline"] == first["pipeline"]
    )


def test_each_destination_of_a_plugin_gets_each_removal_once(work, acme):
    def run(name, tables):
        top = {"name": name, "sink": step("names", folder=name)}
        options = {"stateful_ingestion": {"enabled": True}}
        work.write(name, b"")
        acme(tables, options=options, top=top, log=["insert into a select k from b"])
        return [
            line for line in (work.folder / name).read_text().splitlines() if line.startswith(A)
        ]

    assert run("one", "abcd") == run("two", "abcd") == [f"{A} False"]
    assert run("one", "bcd") == run("two", "bcd") == [f"{A} True"]


def test_slips_in_a_table_are_refused_where_they_are_made():
    with pytest.raises(TypeError, match="a path like"):
        ForeignKey(None, ["k"], "sales.customers", ["k"])
    with pytest.raises(ValueError, match="'VIEW'"):
        Table("v", "VIEW")


def test_denying_a_table_takes_back_the_queries_on_it(work, acme):
    def stored():
        queries = str([line for line in work.export().splitlines() if b'"queryProperties"' in line])
        return [name for name in ("from a", "from c") if name in queries.lower()]

    log = ["insert into b select k from a", "insert into d select k from c"]
    denial = {"table_pattern": {"deny": ["db.a"]}}
    acme(log=log)
    assert stored() == ["from a", "from c"]
    report = acme(options=denial)
    assert stored() == ["from c"]
    work.rollback(report)
    assert stored() == ["from a", "from c"]
    for _ in range(8):
        acme(options=denial, log=log)
    assert stored() == ["from c"]
    acme(log=log)
    assert stored() == ["from a", "from c"]
