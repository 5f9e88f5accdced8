import itertools
import shutil
import time

import pytest

from ingest import Config, Record, Sink, Source, Transformer, WorkUnit, dataset
from ingest.pipeline.lookup import BUILT_IN, find_plugin
from ingest.pipeline.reference import options_of
from ingest.testing import assert_golden, check_sink, check_source, check_transformer
from tests.support.audit import current, job
from tests.support.workspace import PROJECT, entry, urn

CHECKS = {"source": check_source, "transformer": check_transformer, "sink": check_sink}
# Only plugins that connect to nothing, since the docs' addresses are not ours. The others pass it
# in their own tests, against the servers that those start.
OFFLINE = {
    "source": [
        *("file", "sqlite", "sqlalchemy", "sql-queries", "dbt", "bigquery-audit", "lookml"),
        *("csv-enricher", "datahub-business-glossary", "datahub-lineage-file", "sql-files"),
        "yaml-enricher",
    ],
    "transformer": BUILT_IN["transformer"],
    "sink": ["blackhole", "catalog", "console", "file"],
}
BESIDES = {
    **{f"add_column_{labels}": {"match": {"column": ".*"}} for labels in ("tags", "terms")},
    "call": {"function": "mine.py:keep"},
    "filter": {"match": {"entity_types": ["chart"]}},
}


@pytest.mark.parametrize(("kind", "name"), [(k, n) for k, names in OFFLINE.items() for n in names])
def test_built_ins_pass_with_the_options_that_their_docs_show(work, kind, name):
    work.sql("CREATE TABLE orders (id INT)")
    work.write("metadata.json", [entry(urn("a"), "status", {})])
    work.write("queries.jsonl", {"query": "select id from orders", "timestamp": 1_700_000_000})
    work.write("audit-logs/a.json", current(job("create table d.t as select k from d.a")))
    shutil.copytree(PROJECT / "recipes/shop/artifacts", "target")
    shutil.copytree(PROJECT / "recipes/shop", ".", dirs_exist_ok=True)
    work.write("annotations.csv", f'resource,tags\n"{urn("a")}",pii')
    work.write("metadata/shop.yml", f'tables: {{"{urn("a")}": {{tags: pii}}}}')
    work.write("sql/orders.sql", "create table orders (id int)")
    work.write("mine.py", "def keep(unit): pass")
    plugin = find_plugin(kind, name)
    shown = (option for option in options_of(plugin) if "." not in option.key)
    config = {option.key: option.example for option in shown if option.example is not None}
    assert CHECKS[kind](plugin, config | BESIDES.get(name, {}))


def test_the_example_plugins_pass(work):
    work.write("csv/a.csv", "id\n")
    folders = [PROJECT / "plugins", PROJECT / "plugins/ingest-markdown"]
    assert check_source(find_plugin("source", "csv_folder", folders), {"folder": "csv"})
    assert check_transformer(find_plugin("transformer", "ingest_markdown", folders))
    assert check_sink(find_plugin("sink", "ingest_markdown", folders), {"filename": "a.md"})


class Misspelling(Source):
    def read(self, ctx):
        yield WorkUnit(urn("a"), {"globalTag": {"tags": []}})


class Clocked(Source):
    ticks = itertools.count()

    def read(self, ctx):
        yield dataset("x", "a", properties={"seen": next(self.ticks)})


class Malformed(Source):
    def read(self, ctx):
        yield WorkUnit(urn("a"), {"ownership": {}})


class OpenConfig(Config):
    password: str = "x"


class Open(Malformed):
    config: OpenConfig


class Duplicating(Transformer):
    def transform(self, unit, ctx):
        unit.aspects.setdefault("globalTags", {"tags": []})["tags"].append({"tag": "urn:li:tag:x"})
        return unit


class Forgetful(Transformer):
    def transform(self, unit, ctx):
        unit.add_tags("x")


class Presuming(Transformer):
    def transform(self, unit, ctx):
        return unit.aspects["schemaMetadata"] and unit


class Consuming(Sink):
    def write(self, batch):
        batch[0].aspects.clear()


@pytest.mark.parametrize(
    ("check", "plugin", "message"),
    [
        (check_source, Clocked, "Two reads differ"),
        (check_source, Malformed, "missing required field `owners`"),
        (check_source, Misspelling, "globalTag, for globalTags"),
        (check_source, Open, "SecretStr"),
        (check_transformer, Duplicating, "second pass"),
        (check_transformer, Forgetful, "return the unit"),
        (check_transformer, Presuming, "KeyError"),
        (check_sink, Consuming, "changed the work units"),
    ],
)
def test_a_breach_of_the_contract_is_named(check, plugin, message):
    with pytest.raises(AssertionError, match=message):
        check(plugin)


def test_a_golden_file_ignores_order_and_shows_a_difference(tmp_path, monkeypatch):
    units, golden = [dataset("x", "a"), dataset("x", "b")], tmp_path / "golden.json"
    with monkeypatch.context() as updating:
        updating.setenv("INGEST_UPDATE_GOLDEN", "1")
        assert_golden(units, golden)
    assert_golden(units[::-1], golden)
    with pytest.raises(AssertionError, match=r'(?s)b,PROD\) datasetProperties.*\+ +"description"'):
        assert_golden([units[0], dataset("x", "b", description="new")], golden)


def test_a_golden_file_bears_the_clock_but_not_another_date(tmp_path, monkeypatch):
    def units(profiled, used, rows=3):
        profile = Record("datasetProfile", {"timestampMillis": profiled, "rowCount": rows})
        usage = Record("datasetUsageStatistics", {"timestampMillis": used})
        return [WorkUnit(urn("a"), series=[profile, usage])]

    golden, long_ago, now = tmp_path / "golden.json", 1_700_000_000_000, int(time.time() * 1000)
    with monkeypatch.context() as updating:
        updating.setenv("INGEST_UPDATE_GOLDEN", "1")
        assert_golden(units(long_ago, long_ago), golden)
    assert_golden(units(now, long_ago), golden)
    with pytest.raises(AssertionError, match="rowCount"):
        assert_golden(units(now, long_ago, rows=4), golden)
    with pytest.raises(AssertionError, match="datasetUsageStatistics"):
        assert_golden(units(now, long_ago + 1), golden)


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        *[("globalTag", "globalTags"), ("SubTypes", "subTypes"), ("ownreship", "ownership")],
        *[("domain", "domains"), ("gadgetInfo", None), ("mlModelProperties", None)],
    ],
)
def test_a_run_warns_of_a_misspelt_aspect(work, name, meant):
    report = work.replay([entry(urn("a"), name, {})], sink={"type": "blackhole"})
    examples = [example for group in report["warnings"] for example in group["examples"]]
    assert examples == ([f"{name}, for {meant}"] if meant else [])
