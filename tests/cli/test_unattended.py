"""What a run from cron leaves behind and mails: failed loads, and new warnings."""

import json
from pathlib import Path

import pytest

from ingest.api import findings
from ingest.api.provenance import Provenance
from ingest.catalog.store import runs
from ingest.catalog.store.runs import iso_time, now
from tests.support.served import serving
from tests.support.workspace import Workspace, step

WARNING_SOURCE = """
import json, pathlib
from ingest import IngestError, Source, dataset

class Warns(Source):
    def read(self, ctx):
        yield dataset("sqlite", "t")
        for example in json.loads(pathlib.Path("examples.json").read_text()):
            if example == "fail":
                raise IngestError("It broke.")
            ctx.warn("Odd", example.replace("RUN", ctx.run_id))
"""
GOOD = "source: {type: sqlite, config: {path: shop.db}}\n"


@pytest.fixture(params=["direct", "served"])
def tracked(request, work, new_catalog):
    """A workspace on each database, and through a server on each."""
    work.catalog = new_catalog()
    if request.param == "direct":
        yield work
    else:
        with serving(work) as api:
            yield Workspace(work.folder, api.url)


def fail(work, text, name="shop.yml", *flags):
    return work.cli("run", "-c", work.write(name, text), *flags, code=2)


def listed(work):
    return [(run["pipeline"], run["status"]) for run in work.runs()]


def test_a_recipe_that_does_not_load_is_a_failed_run_without_its_secrets(work, tracked):
    config = "{host_port: 'db:1', password: hunter2hunter2, hunter2hunter2: 1}"
    fail(tracked, f"pipeline_name: shop\nsource: {{type: postgres, config: {config}}}")
    assert listed(tracked) == [("shop", "failed")]
    shown = tracked.cli("show", "--run-id", tracked.runs()[0]["run_id"]).output
    assert "shop.yml:2" in shown
    assert "hunter2" not in shown
    assert [each["pipeline"] for each in work.json("doctor")["stopped"]] == ["shop"]


@pytest.mark.parametrize(
    ("name", "text", "pipeline"),
    [
        ("a.yml", "source:\n  type: 'sqlite\npipeline_name: shop # ours\n", "shop"),
        ("a.yml", "source:\n  type: sqlite\n  config: {path: [}\n", "sqlite:a"),
        ("a.yml", "source: {type: sqlite, config: {path: '${UNSET}'}}", "sqlite:a"),
        ("a.yml", "pipeline_name: ${UNSET:-shop}\nnonsense: 1\n" + GOOD, "shop"),
        ("a.yml", "pipeline_name: '@ann'\n" + GOOD, "sqlite:a"),
        ("a.yml", b"\xff", "unknown:a"),
        ("a.json", '{"pipeline_name": "shop", "source": {"type": "sqlite",}}', "shop"),
        ("a.toml", 'pipeline_name = "shop"\n[source]\ntype = sqlite\n', "shop"),
    ],
)
def test_it_is_listed_under_what_can_be_read_of_its_name(work, name, text, pipeline):
    fail(work, text, name)
    assert listed(work) == [(pipeline, "failed")]


def test_a_recipe_on_standard_input_keeps_its_name(work):
    work.cli("run", "-c", "-", input="pipeline_name: shop\n", code=2)
    assert listed(work) == [("shop", "failed")]


def test_a_missing_recipe_fails_as_the_pipeline_that_it_was(tracked):
    tracked.sql("CREATE TABLE t (i INT)")
    tracked.run(recipe := tracked.write("a.yml", "pipeline_name: shop\n" + GOOD))
    recipe.unlink()
    assert tracked.run(recipe, code=2)["pipeline"] == "shop"
    assert listed(tracked) == [("shop", "failed"), ("shop", "succeeded")]


def test_an_unnamed_recipe_fails_as_its_own_writer(work):
    for place in ("eu", "us"):
        work.sql(f"CREATE TABLE {place} (i INT)", f"{place}.db")
        report = work.run(work.write(f"{place}/shop.yml", GOOD.replace("shop", place)))
    fail(work, GOOD + "nonsense: 1", "us/shop.yml")
    assert listed(work)[0] == (report["pipeline"], "failed")


def test_doctor_forgets_a_guessed_name_once_the_recipe_runs(work):
    work.sql("CREATE TABLE t (i INT)")
    fail(work, "source: {type: sqlit}")
    work.run(work.write("shop.yml", GOOD))
    assert work.json("doctor")["stopped"] == []


@pytest.mark.parametrize("source", ["source: {type: sqlit}", "source: {type: [}"])
def test_it_goes_to_the_catalog_that_the_recipe_names(work, source):
    fail(work, f"pipeline_name: shop\n{source}\nsink:\n  type: catalog\n  config: {{url: own.db}}")
    assert listed(Workspace(work.folder, "own.db")) == [("shop", "failed")]
    assert not work.catalog.exists()


@pytest.mark.parametrize(
    ("command", "sink"),
    [
        ("check", ""),
        ("plan", ""),
        ("run --dry-run", ""),
        ("run", "sink: {type: file, config: {filename: out.json}}"),
        ("run", "sink: {type: catalog, config: {url: '${UNSET}'}}"),
    ],
)
def test_nothing_is_recorded_where_no_run_would_be(work, command, sink):
    work.cli(*command.split(), "-c", work.write("a.yml", f"source: 1\n{sink}"), code=2)
    assert [path.name for path in work.folder.iterdir()] == ["a.yml"]


def test_a_run_under_way_is_left_alone(work, new_catalog):
    work.catalog = new_catalog()
    fail(work, "pipeline_name: other")
    with work.open() as catalog, catalog.database.lock("shop"):
        with catalog.database.writing() as connection:
            runs.start_run(connection, "slow", "shop", Provenance())
        fail(work, "pipeline_name: shop")
        assert listed(work)[:2] == [("shop", "failed"), ("shop", "running")]


def test_a_catalog_that_cannot_record_it_changes_nothing(work):
    usual = fail(work, "source: 1").output
    assert (
        fail(Workspace(work.folder, work.write("junk.db", "junk" * 99)), "source: 1").output
        == usual
    )


def mail(work, *examples, code=0, flags=("--quiet",), **top):
    work.write("plugins/warns.py", WARNING_SOURCE)
    work.write("examples.json", json.dumps(examples))
    return work.run(step("warns"), flags=flags, code=code, **top)["output"]


def check_that_only_new_warnings_are_mailed(work, **top):
    many = [f"table_{number}" for number in range(30)]
    assert "table_29" in mail(work, *many, **top)
    assert mail(work, *reversed(many), **top) == ""
    mail(work, "late", "fail", code=1, **top)
    said = mail(work, *many, "late", **top)
    assert "late" in said
    assert "table_" not in said
    assert mail(work, **top) == ""
    assert "late" in mail(work, "late", **top)


def test_quiet_prints_only_new_warnings(tracked):
    check_that_only_new_warnings_are_mailed(tracked)


@pytest.mark.parametrize("sink", [step("file", filename="out.json"), step("blackhole")])
def test_quiet_prints_only_new_warnings_with_other_sinks(work, sink):
    check_that_only_new_warnings_are_mailed(work, sink=sink)
    assert not work.catalog.exists()


def test_the_servers_own_warnings_count_beyond_ten(work, api):
    remote = Workspace(work.folder, api.url)
    work.sql("".join(f"CREATE TABLE t{number:02} (i INT);" for number in range(40)))

    def allowing(pattern):
        options = {"table_pattern": {"allow": [pattern]}, "stateful_ingestion": {"enabled": True}}
        return remote.run(step("sqlite", path="shop.db", **options), flags=["-q"])["output"]

    allowing(".*")
    allowing(".*t[23].")
    said = allowing(".*t(2.|3[0-8])")
    assert "t39" in said
    assert "t19" not in said


def test_a_prune_brings_no_warning_back(work):
    mail(work, "old")
    work.cli("prune", "--history", iso_time(now()), "--yes")
    assert mail(work, "old") == ""


def test_the_previous_run_need_not_be_quiet_but_must_be_real(work):
    mail(work, "old", flags=())
    assert "fresh" in mail(work, "old", "fresh", flags=["-q", "--dry-run"])
    said = mail(work, "old", "fresh")
    assert "fresh" in said
    assert "old" not in said


@pytest.mark.parametrize(
    ("first", "second", "is_new"),
    [
        ("job at 2025-01-31T09:00:00Z", "job at 2025-02-01T09:00:07.5+01:00", False),
        ("t: profile at 1738314000000", "t: profile at 1738400400000", False),
        ("no reply in 3.2 s", "no reply in 12 s", False),
        ("in RUN", "in RUN", False),
        ("shop.orders_2024", "shop.orders_2025", True),
        ("shop.t_1738314000", "shop.t_1738400400", True),
    ],
)
def test_times_and_run_ids_make_no_warning_new(work, first, second, is_new):
    mail(work, first)
    assert bool(mail(work, second)) == is_new


def test_a_numbered_run_id_is_mailed_once(work):
    assert [bool(mail(work, run_id="nightly")) for _ in range(3)] == [False, True, False]


def test_a_new_warning_past_the_limit_is_noticed(work, monkeypatch):
    monkeypatch.setattr(findings, "_MAX_DISTINCT", 2)
    mail(work, "a", "b", "c")
    assert mail(work, "a", "b", "c") == ""
    assert "There are over 2" in mail(work, "a", "b", "c", "d")


def test_a_warning_that_could_not_be_printed_stays_new(work):
    mail(work)
    work.write("examples.json", ["unseen"])
    with Path("/dev/full").open("w") as full:
        assert work.spawn("run", "-qc", "main.yml", stderr=full).wait() == 0
    assert "unseen" in mail(work, "unseen")
