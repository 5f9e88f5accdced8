"""Replies that Google documents and the emulator never gives."""

import pytest
from google.auth.credentials import AnonymousCredentials
from google.auth.exceptions import OAuthError, RefreshError

from ingest.sources.bigquery import api
from ingest.sources.bigquery.access import connected
from ingest.sources.bigquery.config import SharedConfig
from ingest.sources.bigquery.errors import ApiError
from ingest.sources.bigquery.tables import table_of
from tests.support.audit import current, job
from tests.support.bigquery import Cloud, proxied, refusal
from tests.support.workspace import messages

BY_CALLS = {
    "use_tables_api": True,
    "include_table_lineage": False,
    "include_usage_statistics": False,
}


@pytest.fixture
def google(monkeypatch):
    monkeypatch.setattr(api.bigquery, "DEFAULT_RETRY", api.bigquery.DEFAULT_RETRY.with_delay(0.01))
    yield from proxied(Cloud(None))


def listing(google, *names, **more):
    """A page of datasets, each of which has the table `t`."""
    references = [{"projectId": google.project, "datasetId": name} for name in names]
    for reference in references:
        table, path = {"tableReference": reference | {"tableId": "t"}}, reference["datasetId"]
        table["schema"] = {"fields": [{"name": "k", "type": "INTEGER"}]}
        google.answer(rf"/datasets/{path}\?", (200, {"datasetReference": reference}))
        google.answer(rf"/datasets/{path}/tables", (200, {"tables": [table], **table}))
    return 200, {"datasets": [{"datasetReference": each} for each in references], **more}


def test_the_datasets_of_an_unreachable_location_are_not_removed(work, google):
    source = google.source(**BY_CALLS, stateful_ingestion={"enabled": True})
    google.answer(r"/datasets\?", listing(google, "a", "b", "far"))
    work.run(source)
    first = listing(google, "a", "b", unreachable=["europe-west5"], nextPageToken="2")
    google.answer(r"/datasets\?", first)
    google.answer("pageToken=2", listing(google, "new"))
    assert "europe-west5" in messages(work.run(source, code=3), "failures")
    assert not work.removed(google.urn("far.t")) and work.fields(google.urn("new.t"))
    assert "europe-west5" in work.cli("check", "-c", work.recipe(source), "--connect").output
    google.answer(r"/datasets\?", listing(google, "a", "b", "new"))
    work.run(source)
    assert work.removed(google.urn("far.t"))


def test_a_dataset_is_read_without_its_access_list(work, google):
    google.answer(r"/datasets\?", listing(google, "a"))
    google.answer(r"/datasets/a\?(?!.*datasetView=METADATA)", refusal(403, "accessDenied"))
    work.run(google.source(**BY_CALLS))
    assert work.urns() == {google.urn("a.t")}


def test_a_refused_listing_of_tables_names_the_permissions_for_routines(work, google):
    google.answer(r"/datasets\?", listing(google, "a"))
    google.answer("/queries", refusal(403, "accessDenied"))
    report = work.run(google.source(**BY_CALLS | {"use_tables_api": False}), code=3)
    assert "bigquery.routines.list" in messages(report, "failures")


@pytest.mark.parametrize(("status", "code"), [(507, 0), (520, 0), (501, 1)])
def test_every_server_error_that_may_pass_is_retried(work, google, status, code):
    google.answer(r"/datasets\?", (status, {}), listing(google, "a"))
    work.run(google.source(**BY_CALLS), code=code)
    assert sum("/datasets?" in call for call in google.calls) == (1 if code else 2)


@pytest.mark.parametrize(
    ("fault", "refused"),
    [
        (RefreshError("temporarily_unavailable", retryable=True), False),
        (RefreshError("invalid_grant"), True),
        (OAuthError("invalid_grant"), True),
    ],
)
def test_a_busy_token_service_is_told_from_a_refusal(work, google, monkeypatch, fault, refused):
    faults = [fault]

    class FailingOnce(AnonymousCredentials):
        def before_request(self, *_):
            if faults:
                raise faults.pop()

    monkeypatch.setattr(api, "credentials_for", lambda _: FailingOnce())
    google.answer(r"/datasets\?", listing(google, "a"))
    report = work.run(google.source(**BY_CALLS), code=int(refused))
    assert ("refuses the credentials" in report["output"]) == refused


@pytest.mark.parametrize(
    ("reason", "lacks"), [("SERVICE_DISABLED", False), ("IAM_PERMISSION_DENIED", True)]
)
def test_a_disabled_service_is_no_missing_permission(work, google, reason, lacks):
    details = [{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": reason}]
    google.answer("entries:list", (403, {"error": {"message": "Not so.", "details": details}}))
    said = messages(work.run(google.source("bigquery-audit", input="logging"), code=1), "failures")
    assert "Not so." in said and ("the account lacks" in said) == lacks


def test_an_empty_audit_log_may_be_a_hidden_one(work, google):
    source = google.source("bigquery-audit", input="logging")
    google.answer("entries:list", (200, {"nextPageToken": "2"}), (200, {}))
    assert "may lack logging.privateLogEntries.list" in messages(work.run(source))
    first = {"entries": [current(job("select 1"))], "nextPageToken": "2"}
    google.answer("entries:list", (200, first), (200, {}))
    assert "may lack" not in messages(work.run(source))


@pytest.mark.parametrize(
    ("fault", "runs"), [(refusal(500, "internalError"), 2), (refusal(400, "invalidQuery"), 1)]
)
def test_a_job_that_fails_while_it_is_polled_is_run_once_more(google, fault, runs):
    named = {"jobReference": {"projectId": "p", "jobId": "1"}}
    google.answer(r"/queries\?", (200, named | {"jobComplete": False}))
    google.answer("/jobs/1", (200, named | {"status": {"state": "RUNNING"}}))
    google.answer("/queries/1", fault)
    config = SharedConfig(extra_client_options={"api_endpoint": google.address}, retry_timeout=0)
    with connected(config) as client, pytest.raises(ApiError, match="Refused"):
        next(client.rows("p", "SELECT 1", ""))
    assert sum("SELECT 1" in call for call in google.calls) == runs


@pytest.mark.parametrize(
    ("key", "flag", "legacy"),
    [("view", {}, True), ("view", {"useLegacySql": False}, False), ("materializedView", {}, False)],
)
def test_a_view_is_in_legacy_sql_unless_it_says_otherwise(key, flag, legacy):
    resource = {"tableReference": {"tableId": "v"}, key: {"query": "SELECT 1", **flag}}
    assert table_of(resource).traced_sql == ("" if legacy else None)


STATEFUL = {"stateful_ingestion": {"enabled": True}}


@pytest.mark.parametrize(
    ("answer", "code", "withdrawn"),
    [(refusal(403, "accessDenied"), 3, 0), (refusal(404, "notFound"), 0, 2)],
)
def test_a_dataset_that_leaves_the_list_goes_only_if_it_is_not_found(
    work, google, answer, code, withdrawn
):
    google.answer(r"/datasets\?", listing(google, "a", "b"))
    work.run(google.source(**BY_CALLS, **STATEFUL))
    google.answer(r"/datasets\?", listing(google, "a"))
    google.answer(r"/datasets/b\?", answer)
    work.run(google.source(**BY_CALLS, **STATEFUL), code=code)
    assert len(work.withdrawn()) == withdrawn
    work.run(google.source(**BY_CALLS, **STATEFUL, dataset_pattern={"deny": "b"}))
    assert len(work.withdrawn()) == 2


@pytest.mark.parametrize(
    ("options", "withdrawn", "kept"),
    [
        ({"project_id_pattern": {"deny": "two"}}, 5, 0),
        ({"project_id_pattern": {"allow": "one"}}, 0, 5),
        ({"project_ids": ["one"]}, 0, 5),
        ({"project_ids": ["one"], "project_id_pattern": {"deny": ".*"}}, 5, 0),
        ({"dataset_pattern": {"deny": "two.a"}}, 2, 0),
        ({"dataset_pattern": {"allow": "one.[ab]"}, "exclude_empty_projects": True}, 0, 5),
        ({"dataset_pattern": {"allow": "a"}, "table_pattern": {"deny": "two.b.t"}}, 1, 3),
    ],
)
def test_projects_and_datasets_go_only_if_denied(work, google, options, withdrawn, kept):
    projects = [{"id": p, "numericId": "1", "friendlyName": p} for p in ("one", "two")]
    google.answer(r"/projects\?", (200, {"projects": projects}))
    google.answer(r"/datasets\?", listing(google, "a", "b"))
    everything = {"project_ids": [], **BY_CALLS, **STATEFUL}
    work.run(google.source(**everything))
    report = work.run(google.source(**everything | options))
    assert len(work.withdrawn()) == withdrawn
    assert len(report["kept"]) == kept
