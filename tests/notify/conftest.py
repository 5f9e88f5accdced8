import pytest

from ingest.catalog.feed import messages
from ingest.notify import delivery
from tests.support import inboxes


@pytest.fixture
def hook():
    with inboxes.webhook() as started:
        yield started


@pytest.fixture
def mail():
    with inboxes.smtp() as started:
        yield started


@pytest.fixture(autouse=True)
def no_waiting_to_retry(monkeypatch):
    monkeypatch.setattr(delivery, "RETRY_SECONDS", 0)
    monkeypatch.setattr(messages, "GRACE_MILLISECONDS", 300)
