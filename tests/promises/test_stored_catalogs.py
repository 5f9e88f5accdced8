"""What users stored with a release opens, whole, in every later one."""

import gzip
import json

import pytest

from ingest.catalog.store.tables import FORMAT
from tests.promises.catalog import FIXTURES, TOKEN, answers_of, ask
from tests.support.served import serving
from tests.support.workspace import Workspace


def as_then(now, then):
    """Without the keys that later releases have added."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: as_then(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return [*map(as_then, now, then)]
    return now


def check_answer(now, then, question):
    """Compare two answers. One from before assets lists a table and its dbt node apart."""
    key = {"search": "hits", "lineage": "nodes"}.get(question[0])
    if not key or "siblings" in then[key][0] or not any(each["siblings"] for each in now[key]):
        assert as_then(now, then) == then, question
        return
    assets = {urn: each["urn"] for each in now[key] for urn in (each["urn"], *each["siblings"])}
    found = {assets.get(each["urn"]) for each in then[key]}
    # A page of results now has room for more.
    assert found <= {*assets.values()} if key == "hits" else found == {*assets.values()}, question


def test_the_current_format_has_a_fixture():
    assert FIXTURES[-1].name == f"format-{FORMAT}.db.gz"


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
def test_it_gives_the_same_answers_and_its_runs_still_roll_back(work, new_catalog, fixture):
    work.catalog.write_bytes(gzip.decompress(fixture.read_bytes()))
    if isinstance(location := new_catalog(), str):
        work.cli("catalog", "copy", work.catalog, location)
        work = Workspace(work.folder, location)
    then = json.loads(gzip.decompress(answers_of(fixture).read_bytes()))

    for question, answer in then["answers"]:
        check_answer(ask(work, question), answer, question)
    with serving(work) as api:
        assert api.using(TOKEN).get("search", q="customer")["total"]
    assert len(then["undone"]) > 8
    for verb, run_id in then["undone"]:
        work.cli(verb, "--run-id", run_id, "--yes")
    assert ask(work, ["export"]) == then["export_then"]
