"""`ingest token set`, which a deployment repeats at every start."""

import pytest

from tests.support.workspace import Workspace

FIRST, SECOND = "a1" * 16, "b2" * 16


@pytest.fixture
def work(work, new_catalog):
    return Workspace(work.folder, new_catalog())


@pytest.fixture
def set_token(work, monkeypatch):
    def run(secret, *flags, name="job", code=0):
        monkeypatch.setenv("TOKEN", secret)
        output = work.cli("token", "set", name, "--from-env", "TOKEN", *flags, code=code).output
        assert not secret or secret.strip() not in output
        return output

    return run


def test_it_repeats_replaces_and_never_brings_a_revoked_token_back(work, api, set_token):
    set_token(f"{FIRST}\r\n")
    set_token(FIRST)
    assert len(work.json("token", "list")) == 1
    api.using(FIRST).get("runs")
    set_token(SECOND)
    assert "revoked" in set_token(FIRST)
    api.using(FIRST).get("runs", 401)
    api.using(SECOND).get("runs")
    work.cli("token", "revoke", "job")
    assert "revoked" in set_token(SECOND)
    api.using(SECOND).get("runs", 401)


def test_it_narrows_the_role_and_the_pipelines(work, set_token):
    set_token(FIRST, "--role", "admin", "--pipeline", "*")
    set_token(FIRST, "--pipeline", "shop-*")
    (listed,) = work.json("token", "list")
    assert (listed["role"], listed["pipelines"]) == ("editor", ["shop-*"])


def test_a_weak_or_shared_secret_changes_nothing(work, set_token):
    set_token(FIRST)
    before = work.json("token", "list")
    assert "not set" in set_token("", code=2)
    assert "32" in set_token("hunter2", code=2)
    assert "token of job" in set_token(FIRST, name="other", code=2)
    assert work.json("token", "list") == before
