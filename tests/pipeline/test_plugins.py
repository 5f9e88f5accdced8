import json
import os
import sys
import textwrap

import pytest

from benchmarks.environments import install_into
from tests.support.workspace import PROJECT, messages, step, urn


def source(work, body, name="mine", preamble=""):
    head = f"from ingest import *\n{preamble}\nclass Mine(Source):\n    def read(self, ctx):\n"
    work.write(f"plugins/{name}.py", head + textwrap.indent(textwrap.dedent(body), " " * 8))
    return step(name)


def transformer(work, body):
    head = "from ingest import *\nclass Mine(Transformer):\n    def transform(self, unit, ctx):\n"
    work.write("plugins/edit.py", head + textwrap.indent(textwrap.dedent(body), " " * 8))
    return step("edit")


TWO = "yield dataset('sqlite', 'a'); yield dataset('sqlite', 'b')"


def test_a_one_file_plugin_is_found_in_a_named_folder(work):
    work.write("csv/people.csv", "\ufeffid,name\r\n")
    work.run(step("csv_folder", folder="csv"), flags=["--plugins-dir", PROJECT / "plugins"])
    assert list(work.fields("people")) == ["id", "name"]


@pytest.mark.parametrize("name", ["by_path:Mine", "by_path.Mine"])
def test_a_plugin_is_found_by_import_path(work, monkeypatch, name):
    source(work, TWO, "by_path")
    monkeypatch.syspath_prepend(work.folder / "plugins")
    assert work.run(step(name), name="main")["entities"] == 2


def test_a_third_party_package_installs_and_runs(work):
    package, target = PROJECT / "plugins/ingest-markdown", work.folder / "site"
    install_into(target, package)
    work.sql("CREATE TABLE orders (id INTEGER)")
    sink = step("markdown", filename="shop.md")
    recipe = work.recipe(step("sqlite", path="shop.db"), step("tag_undocumented"), sink=sink)
    process = work.spawn("run", "-c", recipe, env=os.environ | {"PYTHONPATH": str(target)})
    assert "Writing to Markdown file" in process.communicate()[0]
    expected = "## main.orders\n\nTags: undocumented\n\n- id: INTEGER\n"
    assert (work.folder / "shop.md").read_text() == expected


def test_only_the_match_is_imported_and_a_broken_plugin_is_named(work):
    work.write("plugins/broken.py", "import no_such_driver")
    work.run(source(work, TWO))
    assert "provides `no_such_driver`" in work.run(step("broken"), code=2)["error"]
    assert "BROKEN" in work.cli("plugins").output


def test_a_missing_driver_names_its_extra(work, monkeypatch):
    monkeypatch.setitem(sys.modules, "pymysql", None)
    assert "`mysql` extra" in work.run(step("mysql", host_port="127.0.0.1:1"), code=2)["error"]


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("{}['key']", "The source mine failed: KeyError: 'key' (mine.py:"),
        ("raise SystemExit(0)", "The source mine failed: SystemExit"),
        ("raise IngestError('The API is down. Try later.')", "The API is down. Try later."),
        ("yield {'urn': 'x'}", "gave a dict"),
    ],
)
def test_a_source_that_raises_publishes_nothing(work, ending, message):
    assert message in work.run(source(work, f"{TWO}\n{ending}"), code=1)["error"]
    assert work.export() == b"[]\n"


def test_secrets_in_a_plugins_errors_are_masked_everywhere(work):
    work.write(
        "plugins/leaky.py",
        """
from pydantic import SecretStr
from ingest import *
class Options(Config):
    key: SecretStr
class Leaky(Source):
    config: Options
    def read(self, ctx):
        ctx.warn("Odd reply", self.config.key.get_secret_value())
        raise ValueError(f"refused {self.config.key.get_secret_value()!r}")
""",
    )
    report = work.run(step("leaky", key="hunter2"), flags=["--debug"], code=1)
    assert "Traceback" in report["output"] and "refused '***'" in report["error"]
    assert "hunter2" not in json.dumps(report) and b"hunter2" not in work.catalog.read_bytes()


def test_one_bad_unit_costs_only_itself(work):
    body = """
        yield WorkUnit("urn:li:dataset:oops", {"status": {}})
        yield dataset("sqlite", "odd", description=object())
        bad = dataset("sqlite", "half", description="fine")
        bad.aspects["globalTags"] = {"tags": [{"tag": "pii"}]}
        yield bad
    """
    failures = messages(work.run(source(work, body), code=3), "failures")
    assert all(
        part in failures for part in ("should have the form", "not JSON", "'pii' is not a URN")
    )
    assert work.urns() == {urn("half")} and "globalTags" not in work.get("half")


def test_a_failure_of_no_known_entity_blocks_removals(work):
    stateful = {"config": {"stateful_ingestion": {"enabled": True}}}
    work.run(source(work, TWO, "whole") | stateful)
    report = work.run(
        source(work, "yield dataset('sqlite', 'a'); ctx.fail('Lost')") | stateful, code=3
    )
    assert report["kept"] == [urn("b")] and not work.removed("b")


def test_units_for_one_entity_are_joined_before_transformers_see_them(work):
    body = f"{TWO}\nyield WorkUnit({urn('a')!r}, {{'domains': {{'domains': []}}}})"
    count = transformer(work, "unit.add_tags(f'n{len(unit.aspects)}'); return unit")
    assert work.run(source(work, body), count)["entities"] == 2
    assert (work.tags("a"), work.tags("b")) == (["n5"], ["n4"])


def test_a_transformer_that_raises_costs_that_entity_which_keeps_its_metadata(work):
    work.run(source(work, TWO), step("add_tags", tags=["kept"]))
    failing = transformer(work, "1 / (',b,' not in unit.urn); return unit")
    report = work.run(step("mine"), failing, code=3)
    assert "ZeroDivisionError" in messages(report, "failures")
    assert (work.tags("a"), work.tags("b")) == ([], ["kept"])


def test_what_a_transformer_gives_is_checked(work):
    spoiling = transformer(work, "unit.aspects['ownership'] = {'owners': 3}; return unit")
    assert "$.owners" in messages(work.run(source(work, TWO), spoiling, code=3), "failures")


def test_a_sink_that_raises_is_aborted(work):
    work.write(
        "plugins/fragile.py",
        """
import pathlib
from ingest import Sink
class Fragile(Sink):
    def write(self, batch): raise OSError("no route")
    def abort(self): pathlib.Path("aborted").touch()
""",
    )
    report = work.run(source(work, TWO), sink=step("fragile"), code=1)
    assert "The sink fragile failed: OSError: no route" in report["error"]
    assert (work.folder / "aborted").exists()


COUNTING = """
    ctx.state["n"] = ctx.state.get("n", 0) + 1
    yield dataset("sqlite", "counted", description=f"Run {ctx.state['n']}")
    assert not pathlib.Path("break").exists()
"""


@pytest.mark.parametrize("sink", [step("catalog"), step("blackhole")])
def test_state_is_saved_with_a_published_run_and_rolls_back_with_it(work, sink):
    counting = source(
        work, COUNTING + "    ctx.warn(str(ctx.state['n']))", preamble="import pathlib"
    )

    def count(**options):
        report = work.run(counting, sink=sink, **options)
        return report, report["warnings"] and report["warnings"][0]["message"]

    assert count()[1] == "1"
    second, _ = count()
    assert count(flags=["--dry-run"])[1] == "3"
    work.write("break", "")
    count(code=1)
    (work.folder / "break").unlink()
    work.rollback(second)
    assert count()[1] == "2"


def test_a_run_that_needs_no_state_never_opens_the_catalog(work):
    assert len(work.to_file(source(work, TWO))) == 8
    assert not list(work.folder.glob("catalog*"))
