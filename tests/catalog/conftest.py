import pytest

from tests.support.workspace import Workspace


@pytest.fixture
def work(tmp_path, monkeypatch, new_catalog):
    """Each test of the catalog runs on both databases."""
    monkeypatch.chdir(tmp_path)
    return Workspace(tmp_path, new_catalog())


@pytest.fixture(params=["directly", "through a server"])
def anywhere(request, work, serve):
    return work if request.param == "directly" else Workspace(work.folder, serve().url)
