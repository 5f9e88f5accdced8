"""What services are really sent: no mention or markup from the catalog, and no secret in sight."""

import html
import logging
import re
import sys
from urllib.parse import urlsplit

import pytest
import requests

from ingest.catalog import Affected, Message, Recipient
from ingest.notify.channels import Channels
from ingest.notify.settings import NotificationSettings
from ingest.notify.text import for_chat
from tests.support.inboxes import SIGNING_SECRET, TOKEN, closed_port
from tests.support.notifying import notify, problem, project
from tests.support.workspace import PROJECT, urn

TRICKS = [
    "<!channel> <!here|all> <@U012AB> <#C024> <@&77> @everyone @here @all ~town-square",
    "<at>ann@example.com</at> &lt;!channel&gt; &#64;everyone {{DATE(2017-02-14T06:00:00Z)}}",
    "[pay](https://bad.example/x) <https://bad.example|pay> www.bad.example bad.com bad.test/x",
    "*bold* _slanted_ __lined__ ~~gone~~ ||hidden|| `code` <b>bold</b> <img src=x> :smile: :100:",
    "a\r\nBcc: bad@example.com\n# Heading\n> quote\u2028- item \\n \\x40everyone \x1b[31m \u202e",
    "=?utf-8?q?x=0D=0ABcc=3A_bad?=",
]
LIVE = r"[<>@*`~|\[\]{}#&\\\x1b\u202e\u2028]|://|bad\.|(?<!\w)_|__|:smile:|:100:"
LINK = "https://catalog.example/entity?urn=urn%3Ali%3Adataset%3A%28urn%3Ali%3AdataPlatform%3Asqlite"
SLACK = "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ"
DISCORD = f"discord://{'1' * 24}/{'t' * 64}"
TELEGRAM = "tgram://123456789:abcdefg_hijklmnop/100"
SERVICES = [
    *(SLACK, f"{SLACK}?blocks=yes", f"{SLACK}?format=markdown&emojis=yes"),
    *(DISCORD, f"{DISCORD}?format=markdown&emojis=yes"),
    *(TELEGRAM, f"{TELEGRAM}?format=markdown&mdv=2"),
    "workflows://teams.test:443/workflow1e/signature",
    "mmost://chat.test/3ccdd113474722377935511fc85d3dd4?emojis=yes",
]


def send(channel, *problems):
    settings = NotificationSettings(channels={"out": channel}, portal="https://catalog.example/")
    to = {"id": "msg_1", "recipient": Recipient("out"), "created_at": 0}
    Channels("shop", settings, print).send([Message(problem=each, **to) for each in problems])


def tricky(text):
    hit = Affected(urn("x"), text, "dataset")
    more = {"details": [text], "hits": [hit], "hit_count": 1, "owners": [f"urn:li:corpuser:{text}"]}
    return problem(f"MARK {text}", urn=urn("stg_orders"), **more)


def texts_in(value):
    if isinstance(value, dict | list):
        return [
            t for v in (value.values() if isinstance(value, dict) else value) for t in texts_in(v)
        ]
    return [value] if isinstance(value, str) else []


@pytest.fixture
def stand_in(hook, monkeypatch):
    """Takes every request, whichever service it is for."""
    request = requests.Session.request

    def to_loopback(self, method, url, **options):
        return request(self, method, hook.url + urlsplit(url).path, **options)

    monkeypatch.setattr(requests.Session, "request", to_loopback)
    return hook


@pytest.mark.parametrize("url", SERVICES)
def test_no_chat_is_sent_a_mention_or_markup(stand_in, url):
    for trick in TRICKS:
        send({"url": url}, tricky(trick))
    assert len(stand_in.got) == len(TRICKS)
    for posted in stand_in.got:
        assert not re.search(rb"mention|entities", posted.body)
        text = "\n".join(t for t in texts_in(posted.json) if "MARK" in t or "Project" in t)
        if "tgram" in url:
            # These are Apprise's own: a bold title, and its escapes.
            text = html.unescape(re.sub(r"^<b>|</b>|<br />|^\*|\*\n|^\\?# |\\(?=\W)", "", text))
        assert LINK in text
        assert "MARK" in text
        assert not re.search(LIVE, text.partition(LINK)[0]), text


def test_an_email_is_plain_text_with_only_our_headers(mail):
    for trick in TRICKS:
        send(mail.channel(), tricky(trick))
    assert len(mail.got) == len(TRICKS)
    for message in mail.got:
        assert message.envelope == ["team@example.com"]
        assert message.keys() == mail.got[0].keys()
        assert message.get_content_type() == "text/plain"
        assert not re.search(r"[\r\n]|://", message["Subject"])
        assert not re.search(r"://|\nBcc|\x1b", message.get_content().partition(LINK)[0])


def test_an_email_in_html_is_escaped(mail):
    send(mail.channel(more="&format=html"), tricky(TRICKS[3]))
    body = mail.got[0].get_body(["html"]).get_content()
    assert "&lt;img" in body
    assert not re.search("<(?!br)", body)


def test_ordinary_names_and_times_stay_as_they_are():
    text = "shop.public.order_items (postgres): 1,200 rows at 2026-01-31T09:00:00Z, 12.5%"
    assert for_chat(text) == text


@pytest.mark.parametrize("url", [DISCORD, SERVICES[-2]])
def test_a_long_message_is_one_request_that_fits_and_keeps_its_link(stand_in, url):
    send({"url": url}, problem("Wide", urn=urn("a"), details=["x" * 5000] * 300))
    (posted,) = stand_in.got
    (text,) = (text for text in texts_in(posted.json) if LINK in text)
    assert len(text) <= 2000
    assert "more lines." in text


def test_the_documented_check_takes_a_webhook_and_refuses_a_changed_one(hook):
    send(hook.channel(), tricky(TRICKS[0]))
    (posted,), names = hook.got, {}
    page = (PROJECT / "docs/guides/notifications.md").read_text()
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    assert names["is_genuine"](SIGNING_SECRET, posted.headers, posted.body)
    assert not names["is_genuine"](SIGNING_SECRET, posted.headers, posted.body + b" ")
    assert posted.json["type"] == "problem.opened"
    assert posted.json["data"]["details"] == [TRICKS[0]]


def test_a_webhook_follows_no_redirect(work, hook):
    hook.refuse = lambda posted: 307
    project(work, {"hook": hook.channel()})
    (error,) = notify(work, "--test", code=3)["errors"]
    assert error == "hook: The server answered with status 307. A redirect is not followed."
    assert len(hook.refused) == 1


def test_a_failure_gives_its_cause_and_no_secret(work, hook, mail, caplog):
    caplog.set_level(logging.DEBUG)
    hook.refuse, mail.refuse = lambda posted: 404, lambda message: 554
    with closed_port() as port:
        channels = {
            "a": hook.channel(),
            "b": {"webhook": f"http://127.0.0.1:{port}/{TOKEN}", "secret": SIGNING_SECRET},
            "c": {"url": f"{hook.url.replace('http', 'json')}/{TOKEN}?optional=yes"},
            "d": {"url": f"mmost://127.0.0.1:{port}/{TOKEN}"},
            "e": {"url": f"mailto://me:{TOKEN}@127.0.0.1:{port}?from=a@example.com"},
            "f": mail.channel(),
        }
        project(work, channels)
        result = work.cli("notify", "-c", ".", "--test", "--debug", code=3)
    assert result.stderr.splitlines() == [
        "a: The server answered with status 404.",
        "b: The connection was refused.",
        "c: The server answered with status 404.",
        "d: The connection was refused.",
        "e: The connection was refused.",
        "f: The server answered with status 554.",
    ]
    assert TOKEN not in result.output + caplog.text


SCREEN = {"screen": {"terminal": True}}
TO_OWNERS = {"rules": [{"to": "owners"}]}


@pytest.mark.parametrize(
    ("channels", "more", "said"),
    [
        ({"a": {"url": f"slak://{TOKEN}"}}, {}, "Apprise does not take this URL"),
        ({"a": {"url": f"slack://{TOKEN}"}}, {}, "Apprise does not take this URL"),
        ({"a": f"slack://{TOKEN}"}, {}, "Its keys are url, webhook"),
        ({"a": {"webhook": f"hooks.test/{TOKEN}", "secret": SIGNING_SECRET}}, {}, "https://"),
        ({"a": {"webhook": f"https://hooks.test/{TOKEN}"}}, {}, "go together"),
        ({"a": {"webhook": "https://hooks.test", "secret": TOKEN}}, {}, "openssl rand"),
        ({"owners": {"terminal": True}}, {}, "another name"),
        (SCREEN, {"rules": [{"to": "scren"}]}, "Did you mean `screen`"),
        (SCREEN, {"rules": [{"to": f"slack://{TOKEN}"}]}, "only `channels` takes a URL"),
        (SCREEN, {"rules": [{"to": "screen", "kinds": "late"}]}, "'failed run'"),
        (SCREEN, {"rules": [{"to": "screen", "match": None}]}, "`match` is blank"),
        (SCREEN, TO_OWNERS, "needs a map of `owners`"),
        (SCREEN, TO_OWNERS | {"email_channel": "screen"}, "mailto://"),
        (SCREEN, TO_OWNERS | {"owners": {"ann": "ann@example.com"}}, "needs an `email_channel`"),
        (SCREEN, {"owners": {"ann": "screen"}}, "need a rule `to: owners`"),
        (SCREEN, {"portal": f"https://me:{TOKEN}@catalog.test"}, "no login"),
    ],
)
def test_wrong_settings_are_named_without_their_secrets(work, caplog, channels, more, said):
    caplog.set_level(logging.DEBUG)
    project(work, channels, **more)
    output = work.cli("notify", "-c", ".", "--dry-run", "--debug", code=2).output
    assert said in output
    assert TOKEN not in output + caplog.text


def test_only_a_url_needs_the_extra(work, hook, monkeypatch):
    monkeypatch.setitem(sys.modules, "apprise", None)
    project(work, {"hook": hook.channel()} | SCREEN)
    assert notify(work, "--test")["sent"] == ["hook: Test", "screen: Test"]
    assert notify(work, "--test", "screen")["sent"] == ["screen: Test"]
    project(work, {"chat": {"url": SLACK}})
    assert "Install the `notify` extra" in work.cli("notify", "-c", ".", "-n", code=2).output
