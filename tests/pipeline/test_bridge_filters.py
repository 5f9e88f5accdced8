"""What becomes of the entities that a DataHub source no longer lists, and what it may read."""

import pytest

from ingest.api.config import StatefulIngestion
from ingest.api.context import Context
from ingest.api.errors import ConfigError
from ingest.api.findings import Findings
from ingest.api.run import Run
from ingest.api.views import CatalogView, PipelinePast
from ingest.pipeline.bridge.answers import answer
from ingest.pipeline.bridge.filters import Filters, definition_of
from tests.support.workspace import urn

DB, HR = "urn:li:container:1", "urn:li:container:2"
STAFF, NAMESAKE, BOARD = urn("db.hr.staff"), urn("db.hr"), "urn:li:dashboard:(acme,7)"
QUERY = definition_of(STAFF)
PARENTS = {DB: None, HR: DB, STAFF: HR, NAMESAKE: DB, QUERY: None, BOARD: None}
MISSING = PARENTS.keys() - {DB}


class Known(CatalogView):
    def aspect(self, urn, name):
        return {DB: {"name": "db"}, HR: {"name": "HR"}, BOARD: {"title": "Sales"}}.get(urn)


class Pipeline(PipelinePast):
    """Its first run had these options."""

    def __init__(self, **options):
        self.state = {}
        self.run(options, missing=())

    def load_state(self):
        return self.state

    def run(self, options, *refusals, missing=MISSING, fails=False, **flags):
        """The mark of each entity that has one."""
        run = Run("1", "main", stateful=StatefulIngestion(enabled=True), **flags)
        ctx = Context(run, findings := Findings(), catalog=Known(), past=self)
        filters = Filters(ctx, options)
        for pattern, name, is_denied in refusals:
            filters.note_refusal([pattern], name, is_denied)
        if fails:
            ctx.fail("Cannot list")
        filters.mark({*missing}, PARENTS)
        self.state = findings.state_to_save(False)
        return {each: mark for each in PARENTS if (mark := ctx.mark_of(each))}


@pytest.mark.parametrize(
    ("pattern", "name", "marked"),
    [
        ("table_pattern", "DB.hr.Staff", [STAFF, QUERY]),
        ("table_pattern", "staff", [STAFF, QUERY]),
        ("schema_pattern", "hr", [HR, STAFF, QUERY]),
        ("schema_pattern", "db.hr", [HR, STAFF, QUERY]),
        ("dashboard_pattern", "Sales", [BOARD]),
        ("dashboard_pattern", "7", [BOARD]),
    ],
)
def test_a_refused_name_marks_its_entity_and_what_is_in_it(pattern, name, marked):
    marks = Pipeline().run({pattern: {"allow": ["x"]}}, (pattern, name, False))
    assert marks == dict.fromkeys(marked, "filtered")
    marks = Pipeline().run({pattern: {"deny": [name]}}, (pattern, name, True))
    assert marks == dict.fromkeys(marked, "denied")


def test_a_denial_in_doubt_withdraws_nothing():
    denial = ("table_pattern", "staff", True)
    assert Pipeline().run({}, denial, fails=True) == {}
    assert Pipeline().run({}, ("profile_pattern", "staff", True)) == {}
    assert Pipeline().run({}, denial, ("view_pattern", "staff", False))[STAFF] == "filtered"


@pytest.mark.parametrize(
    ("before", "now", "is_kept"),
    [
        ({}, {"include_views": False}, True),
        ({"include_views": "true"}, {"include_views": "False"}, True),
        ({"ingest_sheets": True}, {}, True),
        ({}, {"skip_personal_folders": True}, True),
        ({}, {"projects": ["a"]}, True),
        ({"projects": ["a", "b"]}, {"projects": ["a"]}, True),
        ({"exclude": ["a"]}, {"exclude": ["a", "b"]}, True),
        ({}, {"project_pattern": {"allow": ["a"]}}, True),
        ({"include_views": False}, {"include_views": False}, False),
        ({"include_views": False}, {}, False),
        ({"projects": ["a"]}, {"projects": ["b", "a"]}, False),
        ({"projects": ["a"]}, {}, False),
        ({}, {"project_pattern": {"deny": ["a"]}}, False),
        ({}, {"include_view_lineage": False, "profiling": {"enabled": False}}, False),
        ({"scopes": ["a"]}, {"scopes": ["b"]}, False),
        ({"password": "a"}, {"password": "b"}, False),
    ],
)
def test_what_goes_missing_as_the_options_narrow_is_kept(before, now, is_kept):
    marks = Pipeline(**before).run(now, missing=[BOARD])
    assert marks == ({BOARD: "filtered"} if is_kept else {})


def test_it_stays_kept_until_removals_are_allowed_and_a_later_drop_is_not():
    pipeline, options = Pipeline(), {"projects": ["not-for-the-state"]}
    pipeline.run(options, missing=[BOARD], fails=True)
    assert "not-for-the-state" not in str(pipeline.state)
    assert pipeline.run(options) == {BOARD: "filtered"}
    assert pipeline.run(options, allow_removals=True) == {}
    assert pipeline.run(options) == {}


def test_a_source_that_merges_needs_a_server_to_read():
    def ask(target, datahub=None):
        ctx = Context(Run("1", "main", target), catalog=Known(), datahub=datahub)
        return answer(ctx, "aspect", BOARD, "globalTags", merges=True)

    assert ask("catalog", Known()) is None
    assert ask("datahub", Known()) == ask("other", Known()) == {"title": "Sales"}
    with pytest.raises(ConfigError, match="datahub_api"):
        ask("datahub")
