"""Records that DataHub would accept and discard, or has no place for."""

import json
from urllib.parse import quote

import pytest

from ingest.datahub import server
from ingest.datahub.own_aspects import OWN_ASPECTS
from ingest.model.builtin import BUILT_IN_TYPES
from tests.support.datahub import assert_datahub_accepts, datahub_python
from tests.support.served import serving
from tests.support.workspace import Workspace, entry, messages, step, urn

TABLE = urn("a/b é")
TAGGED = entry(TABLE, "globalTags", {"tags": []})
UNTAGGED = {"entityUrn": TABLE, "changeType": "DELETE", "aspectName": "globalTags"}
JOB = "urn:li:dataJob:(urn:li:dataFlow:(airflow,nightly,prod),load)"
STATUS = entry(JOB, "runStatus", {"timestampMillis": 1, "runId": "r", "status": "FAIL"})


def test_an_aspect_is_deleted_after_what_came_before_is_stored(work, gms):
    work.replay([TAGGED, entry(TABLE, "status", {}), UNTAGGED], sink=gms.sink())
    assert gms.aspects[TABLE] == {"status": {}}
    assert [body["async"] for _, body in gms.requests] == ["false"]
    work.replay([UNTAGGED, TAGGED], sink=gms.sink())
    assert "globalTags" in gms.aspects[TABLE]


@pytest.mark.parametrize("answer", [404, 405, 501, 403, b"{}"])
def test_a_deletion_that_does_not_happen_is_a_failure(work, gms, answer):
    gms.fault = lambda path, _: answer if path.startswith("/openapi") else None
    report = work.replay([TAGGED, UNTAGGED, entry(urn("t"), "status", {})], sink=gms.sink(), code=3)
    assert f"{TABLE}: globalTags" in messages(report, "failures")
    assert "globalTags" in gms.aspects[TABLE]
    assert "status" in gms.aspects[urn("t")]


def test_a_restate_is_stored(work, gms):
    work.replay([entry(TABLE, "status", {"removed": True}, "RESTATE")], sink=gms.sink())
    assert gms.removed() == {TABLE}


@pytest.mark.parametrize("change", ["CREATE", "DELETE"])
def test_a_time_series_takes_upserts_only(work, gms, change):
    profile = entry(TABLE, "datasetProfile", {"timestampMillis": 1}, change)
    report = work.replay([TAGGED, profile], sink=gms.sink(), code=3)
    assert "takes UPSERT only" in messages(report, "failures")
    assert [proposal["aspectName"] for proposal in gms.applied] == ["globalTags"]


def test_a_urn_is_measured_as_the_server_measures_it(work, gms):
    tildes, spaces = urn("~" * 160), urn("a " * 150 + "a")
    assert len(quote(tildes, safe="")) < 512 < len(quote(spaces, safe=""))
    work.replay([entry(u, "status", {}) for u in (tildes, spaces)], sink=gms.sink(), code=3)
    assert [proposal["entityUrn"] for proposal in gms.applied] == [spaces]


def test_an_aspect_of_our_own_is_not_sent(work, gms):
    report = work.replay([TAGGED, STATUS], sink=gms.sink())
    assert "no aspect `runStatus`" in messages(report)
    assert [proposal["aspectName"] for proposal in gms.applied] == ["globalTags"]


@pytest.mark.parametrize(("window", "shown"), [(200, 200), (1000, 250)])
def test_show_ends_at_the_servers_window(work, gms, monkeypatch, window, shown):
    monkeypatch.setattr(server, "_WINDOW", 200)
    gms.window = window
    tables = [entry(urn(f"t{number}"), "status", {}) for number in range(250)]
    run_id = work.replay(tables, sink=gms.sink())["run_id"]
    result = work.cli("show", "--run-id", run_id, "--catalog", gms.url, "--json")
    answer = json.loads(result.stdout)
    assert (len(answer["entities"]), answer["truncated"]) == (shown, shown < 250)
    assert ("no more rows" in result.stderr) == (shown < 250)


def test_datahub_has_every_built_in_aspect_but_our_own(tmp_path):
    script = "from datahub.metadata.schema_classes import ASPECT_NAME_MAP as m; print(*m)"
    theirs = datahub_python(tmp_path, "-c", script).split()
    assert BUILT_IN_TYPES.aspects.keys() - theirs == OWN_ASPECTS


def test_an_export_after_openlineage_loads_in_datahub_and_here(work):
    job = {"namespace": "prod", "name": "load"}
    event = {"job": job, "run": {"runId": "1"}, "producer": "https://example.com"}
    event["outputs"] = [{"namespace": "postgres://db:5432", "name": "shop.public.é"}]
    with serving(work) as api:
        for minute, kind in enumerate(("START", "COMPLETE")):
            time = f"2025-01-01T00:0{minute}:00Z"
            api.post("lineage", event | {"eventType": kind, "eventTime": time})
    work.cli("export", "-o", "export.json")
    assert_datahub_accepts(work.folder / "export.json")
    source = step("file", path="export.json")
    work.to_file(source, name="copy")
    assert_datahub_accepts(work.folder / "out.json")
    other = Workspace(work.folder, work.folder / "other.db")
    other.run(step("file", path="out.json"))
    assert other.export() == work.export()
    (task,) = other.urns("dataJob")
    assert other.get(task, "-a", "runStatus")["runStatus"]["status"] == "COMPLETE"


def test_links_and_domains_load_in_datahub_whatever_has_them(work):
    parts = {"platform": "urn:li:dataPlatform:hive", "origin": "PROD", "parent": urn("t")}
    parts["flow"] = "urn:li:dataFlow:(airflow,nightly,prod)"
    bodies = {"domains": {"domains": ["urn:li:domain:d"]}, "institutionalMemory": {"elements": []}}
    entries = []
    for name, entity in BUILT_IN_TYPES.entities.items():
        key = ",".join(parts.get(part, "a") for part in entity.key)
        holder = f"urn:li:{name}:({key})" if entity.key[1:] else f"urn:li:{name}:{key}"
        entries += (entry(holder, *aspect) for aspect in bodies.items())
    work.replay(entries)
    work.cli("export", "-o", "export.json")
    assert_datahub_accepts(work.folder / "export.json")
    other = Workspace(work.folder, work.folder / "other.db")
    other.run(step("file", path="export.json"))
    assert other.get("urn:li:tag:a")["domains"] == bodies["domains"]
    assert other.export() == work.export()


def test_a_broken_carrier_is_a_malformed_record(work):
    broken = entry(JOB, "status", {}, systemMetadata={"properties": {"ingestProposal": "{"}})
    assert "A record is malformed" in messages(work.replay([TAGGED, broken], code=3), "failures")


def test_an_export_names_declared_types_and_can_leave_them_out(work):
    model = "entity: service\nkey: [name]\naspects: {serviceInfo: {fields: {tier: string}}}"
    work.cli("model", "add", work.write("service.yml", model))
    costs = "entity: dataset\naspects: {cost: {fields: {euros: number}}}"
    work.cli("model", "add", work.write("cost.yml", costs))
    cost = entry(urn("t"), "cost", {"euros": 2})
    work.replay(
        [
            cost,
            entry(urn("t"), "status", {}),
            entry("urn:li:service:a", "serviceInfo", {"tier": "gold"}),
        ]
    )
    whole, plain = work.cli("export"), work.cli("export", "--no-declared")
    assert {e["entityType"] for e in json.loads(whole.stdout)} == {"dataset", "service"}
    assert "`--no-declared` leaves them out: cost, service, serviceInfo." in whole.stderr
    assert [e["aspectName"] for e in json.loads(plain.stdout)] == ["status"]
    assert plain.stderr == "Left out: cost, service, serviceInfo.\n"
    assert_datahub_accepts(work.write("plain.json", plain.stdout))
    other = Workspace(work.folder, work.folder / "other.db")
    other.run(step("file", path=str(work.write("whole.json", whole.stdout))))
    assert other.get(urn("t"))["cost"] == {"euros": 2}
