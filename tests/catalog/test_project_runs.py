import random

import pytest

from ingest.api.errors import PipelineBusyError
from ingest.api.provenance import Provenance
from ingest.catalog.store import runs
from ingest.config.redaction import Redactor
from ingest.pipeline.recipe import load_recipe
from ingest.pipeline.report import Report
from ingest.pipeline.runner import Runner
from tests.support.shop import CLEAN, RAW, described, profiled, reads, schema, tagged
from tests.support.workspace import step, urn


def night(work, id, **records):
    """Runs a pipeline for each keyword as a part of a project's run. None makes it fail."""
    ids = {}
    for name, said in records.items():
        path = work.write(f"{name}.json", "[" if said is None else said)
        file = work.recipe(
            step("file", path=str(path), stateful_ingestion={"enabled": True}), name=name
        )
        recipe, report = load_recipe(str(file), Redactor(), catalog=str(work.catalog)), Report()
        Runner(recipe, report, allow_removals=True, project_run=id).run()
        assert bool(report.error) == (said is None), report.error
        ids[name] = report.run_id
    return ids


def switch(work, command, id, *flags):
    return work.json(command, "--run-id", id, "--yes", *flags)


def statuses(work, id):
    return {run["pipeline"]: run["status"] for run in work.runs("--project-run", id)}


MONDAY = {"db": [schema(RAW, "id"), described(CLEAN)], "bi": [tagged(RAW, "old")]}
TUESDAY = {
    "db": [schema(RAW, "id", "day"), profiled(RAW, 5), described(urn("new"))],
    "dbt": None,
    "bi": [tagged(RAW, "new")],
}


def test_one_id_shows_previews_undoes_and_restores_a_night(work, anywhere):
    night(anywhere, "monday", **MONDAY)
    before = work.export()
    ids = night(anywhere, "tuesday", **TUESDAY)
    after = work.export()
    assert statuses(anywhere, "tuesday") == {"db": "succeeded", "dbt": "failed", "bi": "succeeded"}
    assert "PROJECT RUN" in anywhere.cli("list-runs").stdout
    shown = anywhere.json("show", "--run-id", "tuesday")
    assert shown["status"] == "partial"
    assert {e["urn"]: e["change"] for e in shown["entities"]} == {
        RAW: "changed",
        CLEAN: "removed",
        urn("new"): "added",
    }
    assert ids["dbt"] in anywhere.cli("show", "--run-id", "tuesday").stdout

    preview = switch(anywhere, "rollback", "tuesday", "--dry-run")
    assert work.export() == after
    assert [(b["urn"], b["column"]) for b in preview["breaking"]] == [
        (urn("new"), None),
        (RAW, "day"),
    ]
    done = switch(anywhere, "rollback", "tuesday")
    assert done["entities"] == preview["entities"]
    assert done["runs"] == [ids["db"], ids["bi"]]
    assert work.export() == before
    assert anywhere.json("show", "--run-id", "tuesday")["status"] == "rolled_back"
    assert [run["kind"] for run in anywhere.runs("--all")[:2]] == ["rollback", "run"]
    assert switch(anywhere, "rollback", "tuesday")["runs"] == []

    said = anywhere.cli("restore", "--run-id", "tuesday", "--yes").stdout
    assert "Restored tuesday (2 runs)" in said
    assert work.export() == after
    switch(anywhere, "rollback", said.split("--run-id ")[1].split()[0])
    assert work.export() == before


def test_a_part_is_restored_without_the_other_pipelines(work):
    ids = night(work, "monday", **MONDAY)
    switch(work, "rollback", "monday")
    switch(work, "restore", ids["db"])
    assert statuses(work, "monday") == {"db": "succeeded", "bi": "rolled_back"}


def test_and_later_takes_the_later_nights_and_leaves_peoples_edits(work):
    night(work, "monday", **MONDAY)
    night(work, "tuesday", **TUESDAY)
    night(work, "wednesday", **TUESDAY | {"dbt": [reads(CLEAN, RAW)]})
    work.cli("edit", RAW, "--add-tag", "mine")
    after = work.export()
    assert switch(work, "rollback", "tuesday", "--dry-run")["later_runs"] == 3
    switch(work, "rollback", "tuesday", "--and-later")
    assert set(statuses(work, "wednesday").values()) == {"rolled_back"}
    assert work.tags(RAW) == ["mine", "old"]
    switch(work, "restore", "tuesday")
    assert work.export() == after


def test_nothing_is_undone_while_one_of_its_pipelines_runs(work):
    night(work, "monday", **MONDAY)
    with work.open() as catalog, catalog.database.lock("db"):
        result = work.cli(
            "rollback", "--run-id", "monday", "--yes", code=PipelineBusyError.exit_code
        )
    assert "db" in result.output
    assert set(statuses(work, "monday").values()) == {"succeeded"}


@pytest.mark.parametrize("seed", range(3))
def test_it_equals_rolling_back_each_part(work, seed):
    choice, names = random.Random(seed), [urn(name) for name in "abcd"]

    def said():
        makers = (
            lambda u: tagged(u, choice.choice("xyz")),
            lambda u: schema(u, choice.choice("pq")),
        )
        return [choice.choice(makers)(name) for name in choice.sample(names, 2)]

    nights = [night(work, f"n{n}", a=said(), b=said(), c=said()) for n in range(3)]
    listings = "SELECT writer, urn FROM listing WHERE listed ORDER BY 1, 2"
    switch(work, "rollback", f"n{seed}")
    at_once = work.export(), work.query(listings)
    switch(work, "restore", f"n{seed}")
    for id in nights[seed].values():
        switch(work, "rollback", id)
    assert (work.export(), work.query(listings)) == at_once


def test_runs_are_filtered_by_the_status_shown_and_by_time(work, anywhere):
    ids = night(anywhere, "tuesday", **TUESDAY)
    switch(anywhere, "rollback", ids["bi"])
    with work.open() as catalog, catalog.database.writing() as connection:
        runs.start_run(connection, "killed", "gone", Provenance(), at=1000)

    def listed(*flags):
        return [run["pipeline"] for run in anywhere.runs(*flags)]

    assert listed("--status", "succeeded") == ["db"]
    assert listed("--status", "failed", "--status", "rolled_back") == ["bi", "dbt"]
    assert listed("--status", "abandoned") == ["gone"]
    assert listed("--status", "running") == []
    assert listed("--since", "1h") == ["bi", "dbt", "db"]
    assert listed("--until", "2020-01-01") == ["gone"]


def test_each_run_gets_the_next_position_when_it_ends_and_keeps_it(work):
    night(work, "monday", db=MONDAY["db"])
    with work.open() as catalog, catalog.database.writing() as connection:
        runs.start_run(connection, "killed", "db", Provenance())
        runs.start_run(connection, "slow", "other", Provenance())
    night(work, "tuesday", dbt=None, db=TUESDAY["db"])
    with work.open() as catalog, catalog.database.writing() as connection:
        runs.end_run(connection, "killed", {"status": "failed"})
    assert work.query("SELECT writer, status, position FROM run ORDER BY number") == [
        ("db", "succeeded", 1),
        ("db", "failed", 3),
        ("other", "running", None),
        ("dbt", "failed", 2),
        ("db", "succeeded", 4),
    ]


def test_the_failure_of_a_killed_recipe_ends_its_run(work):
    night(work, "monday", db=MONDAY["db"])
    report = Report(run_id="other", pipeline="db", error="It was killed.").as_json()
    with work.open() as catalog:
        with catalog.database.writing() as connection:
            runs.start_run(connection, "killed", "db", Provenance(), project_run="tuesday")
        catalog.add_failed_load(report | {"project_run": "tuesday"}, name_prefix=None)
    listed = work.runs("--project-run", "tuesday")
    assert [(run["run_id"], run["status"]) for run in listed] == [("killed", "failed")]
