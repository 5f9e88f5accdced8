"""The outbox: nothing is lost or doubled, whatever happens to an endpoint or the sender."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from ingest.catalog import Attempt
from ingest.catalog.feed import messages
from ingest.datahub.client import connect
from ingest.notify import delivery, sending
from ingest.notify.settings import NotificationSettings
from ingest.remote import RemoteCatalog
from tests.support.inboxes import SIGNING_SECRET, TOKEN, closed_port
from tests.support.notifying import incident, notify, owned, project, report
from tests.support.served import serving, wait_until
from tests.support.workspace import Workspace, step

READER = "notify:shop"
SCREEN = {"screen": {"terminal": True}}


@pytest.fixture(params=["sqlite", "postgres", "server"])
def anywhere(request, work):
    """A workspace with the table `orders`, on each database and through a server."""
    if request.param == "postgres":
        work = Workspace(work.folder, request.getfixturevalue("postgres_server").new_schema())
    work.replay(owned("orders", "ann"))
    if request.param == "server":
        with serving(work) as api:
            yield Workspace(work.folder, api.url)
    else:
        yield work


def listening(work, channels, **settings):
    work.replay(owned("orders", "ann"))
    project(work, channels, **settings)
    assert notify(work)["sent"] == []


def opened(work):
    is_served = str(work.catalog).startswith("http")
    return RemoteCatalog(connect(work.catalog)) if is_served else work.open()


def several(count):
    return [incident(f"Fault{number:03}") for number in range(count)]


def test_after_a_kill_the_next_call_sends_the_rest(anywhere, hook, mail):
    work, hook.hold_at, mail.hold_at = anywhere, 3, 3
    listening(work, {"hook": hook.channel(), "mail": mail.channel()})
    report(work, *several(6))
    with work.spawn("notify", "-c", ".") as sender:
        wait_until(lambda: hook.holding.is_set() and mail.holding.is_set())
        sender.kill()
    hook.release.set()
    mail.release.set()

    assert notify(work)["waiting"] == 0
    for ids in (hook.ids(), mail.ids()):
        assert len(ids) == 7
        assert len({*ids}) == 6
        assert ids[2] == ids[3]
    assert hook.got[2].body == hook.got[3].body
    assert notify(work)["sent"] == []


def test_two_senders_send_each_message_once(anywhere, hook):
    listening(anywhere, {"hook": hook.channel()})
    report(anywhere, *several(12))
    settings = NotificationSettings(channels={"hook": hook.channel()})

    def send(_):
        with opened(anywhere) as catalog:
            return sending.notify(catalog, "shop", settings)

    with ThreadPoolExecutor(2) as pool:
        results = [*pool.map(send, range(2))]
    assert [result.errors for result in results] == [[], []]
    assert len(hook.got) == 12
    assert len({*hook.titles()}) == 12


def test_a_dead_endpoint_loses_nothing_and_holds_up_no_other(anywhere, hook):
    work = anywhere
    with closed_port() as port:
        dead = {"webhook": f"http://127.0.0.1:{port}/{TOKEN}", "secret": SIGNING_SECRET}
        rule = {"match": {"name": "orders"}, "pipelines": "main", "to": ["hook", "screen"]}
        listening(work, {"hook": dead} | SCREEN, rules=[rule])
        report(work, incident("Late"))
        report(work, incident("Late", state="RESOLVED"))
        assert len(notify(work, "--dry-run")) == 4
        result = notify(work, code=3)
    assert result["errors"] == ["hook: The connection was refused."]
    assert len(result["sent"]) == 2
    assert result["waiting"] == 2

    project(work, {"hook": hook.channel()} | SCREEN)
    assert len(notify(work)["sent"]) == 2
    assert [posted.json["type"] for posted in hook.got] == ["problem.opened", "problem.resolved"]


def test_no_secret_is_stored_and_status_says_who_was_told(work, hook):
    hook.refuse = lambda posted: 500
    listening(work, {"hook": hook.channel()} | SCREEN)
    report(work, incident("Late"))
    notify(work, code=3)
    stored = str(work.query("SELECT * FROM message"))
    assert TOKEN not in stored
    assert "127.0.0.1" not in stored
    with work.open() as catalog:
        (problem,) = catalog.status(None)
    assert {(told.recipient, bool(told.sent_at), told.error) for told in problem.told} == {
        ("hook", False, "The server answered with status 500."),
        ("screen", True, None),
    }


def test_an_endpoint_that_never_answers_is_left(work, hook):
    hook.hold_at = 1
    listening(work, {"hook": hook.channel()}, timeout=0.3)
    report(work, *several(3))
    assert notify(work, code=3)["errors"] == ["hook: The server did not answer in time."]
    assert len(hook.got) == 1


def test_a_passing_failure_is_retried_in_the_same_call(work, hook, monkeypatch):
    monkeypatch.setattr(delivery, "RETRY_SECONDS", 1)
    monkeypatch.setattr(messages, "FIRST_PAUSE_MILLISECONDS", 10)
    hook.refuse = lambda posted: 503 if len(hook.refused) < 2 else None
    listening(work, {"hook": hook.channel()})
    report(work, incident("Late"))
    assert notify(work)["errors"] == []
    assert [posted.headers["webhook-id"] for posted in hook.refused] == hook.ids() * 2


def test_pauses_double_and_a_late_renewal_keeps_the_lease(work, hook, monkeypatch):
    hook.refuse, clock = lambda posted: 500, [2**41]
    monkeypatch.setattr(messages, "now", lambda: clock[0])
    listening(work, {"hook": hook.channel()})
    report(work, incident("Late"))
    with work.open() as catalog:

        def claim():
            return catalog.claim_messages(READER, "hook", summary_over=None, early=False)

        for pause in (1000, 2000, 4000):
            notify(work, code=3)
            assert claim().wait == pause
        clock[0] += 4000
        (message,) = claim().messages
        clock[0] += 60_000
        assert claim().is_leased
        catalog.record_attempt(READER, Attempt([message.number], message.attempts, "sending"))
        clock[0] += 3000
        assert claim().is_leased


def test_a_renamed_channel_gets_what_waited_and_the_recovery_but_no_repeat(work, hook):
    listening(work, {"old": hook.channel()})
    report(work, incident("First"))
    notify(work)
    hook.refuse = lambda posted: 500
    report(work, incident("Second"))
    notify(work, code=3)

    hook.refuse = lambda posted: None
    project(work, {"new": hook.channel()})
    report(work, incident("First", state="RESOLVED"))
    assert [message["recipient"] for message in notify(work, "--dry-run")] == ["new", "new"]
    assert notify(work)["waiting"] == 0
    assert [posted.json["data"]["resolved"] for posted in hook.got] == [False, False, True]
    assert hook.ids()[1] == hook.refused[0].headers["webhook-id"]


@pytest.mark.parametrize(("kinds", "warnings"), [("incident", 0), ("failed run", 1)])
def test_a_removed_channel_doubles_nothing_and_a_loss_is_reported(work, hook, kinds, warnings):
    hook.refuse = lambda posted: 500
    listening(work, {"hook": hook.channel()} | SCREEN)
    report(work, incident("Late"))
    notify(work, code=3)
    project(work, SCREEN, rules=[{"kinds": kinds, "to": "screen"}])
    result = notify(work)
    assert result["sent"] == []
    assert result["waiting"] == 0
    assert len(result["warnings"]) == warnings


def test_a_flood_is_one_summary_for_people_and_single_events_for_a_webhook(work, hook, mail):
    listening(work, {"hook": hook.channel(), "mail": mail.channel()})
    report(work, *several(60))
    assert notify(work)["waiting"] == 0
    assert len({*hook.titles()}) == 60
    assert mail.subjects() == [("team@example.com", "Summary: 60 messages from shop")]
    assert mail.got[0].get_content().count("Fault") == 60


def test_follow_sends_as_things_happen_until_it_is_stopped(work, hook):
    listening(work, {"hook": hook.channel()})
    report(work, incident("First"))
    with work.spawn("notify", "-c", ".", "--follow", "--json") as sender:
        try:
            assert "First" in sender.stdout.readline()
            report(work, incident("Second"))
            assert "Second" in sender.stdout.readline()
        finally:
            sender.send_signal(signal.SIGTERM)
            sender.communicate()
    assert sender.returncode == 0
    assert len(hook.got) == 2


def test_a_dead_endpoint_fails_no_run_and_check_sends_nothing(work, hook):
    hook.refuse = lambda posted: 500
    source = step("file", path=str(work.write("in.json", [*owned("orders"), incident("Late")])))
    work.recipe(source)
    project(work, {"hook": hook.channel()} | SCREEN)
    work.cli("check", "-c", "ingest.yml")
    assert hook.refused == []
    output = work.cli("run", "-c", "ingest.yml").output
    assert "To screen: Incident: Late" in output
    assert "hook: The server answered with status 500." in output
    assert TOKEN not in output + str(work.query("SELECT * FROM run"))

    project(work, {"chat": {"url": f"slak://{TOKEN}"}})
    assert "Apprise does not take" in work.cli("check", "-c", "ingest.yml", code=2).output
