"""`ingest describe`: an asset summed up."""

import pytest

import ingest
from ingest.catalog import iso_time
from ingest.client import ConfigError
from tests.support.monitored import count, result, table, when, write
from tests.support.shop import schema
from tests.support.workspace import entry, urn

A, B, NODE = urn("a"), urn("b"), urn("a", "dbt")
JOB = "urn:li:dataJob:(urn:li:dataFlow:(airflow,nightly,prod),load)"


def test_a_table_and_its_model_are_described_as_one(work, anywhere):
    copy = {"upstreamType": "FIELD_SET", "downstreamType": "FIELD"}
    copy |= {"upstreams": [f"urn:li:schemaField:({A},mail)"]}
    copy |= {"downstreams": [f"urn:li:schemaField:({B},mail)"]}
    lineage = {"upstreams": [{"dataset": A, "type": "COPY"}], "fineGrainedLineages": [copy]}
    part = {"type": "PARTITION", "partition": "today"}
    work.replay(
        [
            *table("a"),
            *table("b"),
            *table("c", "b"),
            *table("gone", "a"),
            entry(B, "upstreamLineage", lineage),
            *(schema(each, "mail") for each in (A, B)),
            entry(NODE, "datasetProperties", {"description": "From dbt."}),
            entry(NODE, "siblings", {"siblings": [A], "primary": True}),
            entry(A, "siblings", {"siblings": [NODE], "primary": False}),
            entry(
                NODE,
                "deprecation",
                {"deprecated": True, "note": "Use b.", "actor": "urn:li:corpuser:x"},
            ),
            write(A, when(-3)),
            write(A, when(-2), operationType="ALTER"),
            count("a", when(-3), 1200),
            count("a", when(-2), 7, partitionSpec=part),
            *result("fine", "a", when(-2), "SUCCESS"),
            *result("unique", "a", when(-3), "SUCCESS"),
            *result("unique", "a", when(-2), "FAILURE"),
        ]
    )
    work.cli("edit", A, "--add-owner", "ann")
    work.cli("edit", A, "--column", "mail", "--add-tag", "contact", "--description", "Theirs.")
    work.cli("delete", "gone", "--yes")
    asset = anywhere.json("describe", "a")
    assert anywhere.json("describe", NODE) == asset
    assert (asset["urn"], asset["siblings"]) == (A, [NODE])
    assert (asset["description"], asset["deprecation"]) == ("From dbt.", "Use b.")
    assert asset["owners"] == [
        {"urn": "urn:li:corpuser:ann", "name": "ann", "roles": ["TECHNICAL_OWNER"]}
    ]
    assert asset["health"]["state"] == "failing"
    assert [(t["name"], t["result"]) for t in asset["tests"]] == [
        ("unique", "failed"),
        ("fine", "passed"),
    ]
    assert (asset["last_updated"], asset["rows"]["count"]) == (iso_time(when(-3)), 1200)
    assert (asset["downstream"]["direct"], asset["downstream"]["total"]) == (1, 2)
    printed = anywhere.cli("describe", "b").stdout
    assert "failing upstream" in printed
    assert "[contact] (from a.mail); Theirs. (from a.mail)" in printed
    assert anywhere.json("describe", "urn:li:tag:contact")["labelled"] == 2


def test_a_job_and_a_table_that_it_only_names_are_described(work):
    ended = {"timestampMillis": when(-1), "runId": "1", "status": "FAIL"}
    ends = {"inputDatasets": [A], "outputDatasets": [B]}
    started = {"timestampMillis": when(-3), "runId": "0", "status": "START", "outputDatasets": [B]}
    events = [started, {"timestampMillis": when(-2), "runId": "0", "status": "COMPLETE"}, ended]
    work.replay(
        [entry(JOB, "dataJobInputOutput", ends), *(entry(JOB, "runStatus", e) for e in events)]
    )
    assert work.json("describe", B)["last_updated"] == iso_time(when(-2))
    job = work.json("describe", JOB)
    assert job["last_run"] == {"status": "FAIL", "time": iso_time(when(-1))}
    assert [card["urn"] for card in job["upstream"]["nearest"]] == [A]
    assert "not in the catalog" in work.cli("describe", A).stdout
    assert "is not in the catalog" in work.cli("describe", urn("z"), code=1).output


def test_an_empty_name_is_not_the_end_of_one_with_a_full_stop(work):
    work.replay([entry(A, "datasetProperties", {"name": "Ends in a dot."})])
    with ingest.connect(work.catalog) as catalog, pytest.raises(ConfigError, match="empty"):
        catalog.describe(" ")
