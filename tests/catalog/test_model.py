import re
import shlex

import pytest

from tests.support.shop import TIME, described
from tests.support.workspace import PROJECT, Workspace, entry, messages, urn

GUIDE = (PROJECT / "docs/guides/entity-types.md").read_text()
FILES = dict(re.findall(r"```\w+ title=(\S+)\n(.*?)```", GUIDE, re.DOTALL))
SERVICE = "urn:li:service:checkout"


def info(**body):
    return entry(SERVICE, "serviceInfo", {"tier": "gold", **body})


def declare(work, text, code=0):
    return work.cli("model", "add", work.write("model.yml", text), code=code).output


def test_the_walk_through_in_the_docs(work):
    for name, text in FILES.items():
        work.write(name, text)
    session = "".join(re.findall(r"```console\n(.*?)```", GUIDE, re.DOTALL))
    steps = [step.splitlines() for step in session.split("$ ingest ")[1:]]
    for command, *shown in steps:
        output = work.cli(*shlex.split(command)).output
        assert not [line for line in shown if line not in output], output
    assert len(steps) == 10


def test_reading_another_catalog_leaves_this_ones_types_alone(work):
    declare(work, FILES["service.yml"])
    work.replay([info()])
    plain = Workspace(work.folder, work.folder / "plain.db")
    plain.replay([described(urn("a"))])
    with work.open() as catalog, catalog.snapshot() as state, plain.open() as other:
        assert "serviceInfo" not in other.types().aspects
        assert "serviceInfo" in state.types().aspects
        assert state.search("", {"tier": ["gold"]}).total == 1


def test_bodies_are_validated_and_writers_lists_unite(work):
    declare(work, FILES["service.yml"])
    for record, cause in [
        (info(tier="bronze"), "bronze"),
        (info(teir="gold"), "teir"),
        (info(calls=[urn("t")]), "should name a service"),
        (entry("urn:li:service:(a,b)", "status", {"removed": False}), "should have the form"),
        (entry(urn("t"), "serviceInfo", {"tier": "gold"}), "aspect of service"),
    ]:
        report = work.replay([record, described(urn("good"))], code=3)
        assert cause in messages(report, "failures")
    health = entry(SERVICE, "serviceHealth", {"timestampMillis": TIME, "uptime": 0.99})
    work.replay([info(writes=[urn("a")]), health])
    work.replay([info(writes=[urn("b")])], name="other")
    got = work.get(SERVICE, "-a", "serviceInfo", "-a", "serviceHealth")
    assert got["serviceInfo"]["writes"] == [urn("a"), urn("b")]
    assert got["serviceHealth"]["uptime"] == 0.99


def test_an_aspect_for_a_built_in_type_indexes_what_was_stored_before(work):
    work.replay([entry(urn("t"), "retention", {"reason": "audits", "days": 30})])
    assert work.json("search", "audits")["total"] == 0
    fields = "{reason: {searchable: true}, days: {type: integer, filter: true}}"
    declare(work, f"entity: dataset\naspects:\n  retention:\n    fields: {fields}")
    assert work.json("search", "audits", "--filter", "days=30")["total"] == 1


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("key: [name]", "key: [team, name]"),
        ("      description: {searchable: true}\n", ""),
        ("[gold, silver]", "[silver]"),
        ("calls: {", "calls: {required: true, "),
    ],
)
def test_a_change_that_would_orphan_data_is_refused_until_that_is_erased(work, before, after):
    declare(work, FILES["service.yml"])
    run, model = work.replay([info(description="x")]), work.json("model", "list")
    changed = FILES["service.yml"].replace(before, after)
    work.rollback(run)
    assert f"would orphan data of {SERVICE}" in declare(work, changed, code=1)
    assert "orphan" in work.cli("model", "remove", "service", code=1).output
    assert work.json("model", "list") == model
    work.restore(run)
    work.cli("delete", SERVICE, "--hard", "--yes")
    work.cli("prune", "--yes")
    declare(work, changed)
    assert work.json("model", "list") != model


def test_all_faults_of_a_file_come_at_once_with_their_lines(work):
    text = FILES["service.yml"].replace("to: dataset", "to: datset")
    output = declare(work, text.replace("uptime: number", "uptime: {searchable: true}"), code=2)
    assert "model.yml:9" in output and "`dataset`" in output and "model.yml:14" in output
    assert work.json("model", "list") == {"entities": {}, "aspects": {}}
