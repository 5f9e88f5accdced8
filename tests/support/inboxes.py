"""A real SMTP server and a webhook on loopback, which keep what they are sent."""

import base64
import email
import email.policy
import json
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from aiosmtpd.controller import Controller

SIGNING_SECRET = "whsec_" + base64.b64encode(b"a signing key of 32 bytes, exact").decode()
TOKEN = "T0KEN-in-the-path"


class Posted(NamedTuple):
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Inbox:
    """`refuse` may give a status for what arrives. Number `hold_at` waits for `release`."""

    def __init__(self):
        self.got, self.refused = [], []
        self.refuse = lambda item: None
        self.hold_at, self.holding, self.release = None, threading.Event(), threading.Event()

    def take(self, item):
        status = self.refuse(item)
        (self.refused if status else self.got).append(item)
        return status

    def must_hold(self):
        if len(self.got) != self.hold_at:
            return False
        self.holding.set()
        return True


class Hook(Inbox):
    def channel(self, path="hook"):
        return {"webhook": f"{self.url}/{path}/{TOKEN}", "secret": SIGNING_SECRET}

    def ids(self):
        return [posted.headers["webhook-id"] for posted in self.got]

    def titles(self):
        return [posted.json["data"]["title"] for posted in self.got]


class Mail(Inbox):
    def channel(self, to="team@example.com", more=""):
        return {"url": f"mailto://127.0.0.1:{self.port}?from=ingest@example.com&to={to}{more}"}

    def ids(self):
        return [message["X-Ingest-Id"] for message in self.got]

    def subjects(self):
        return [(*message.envelope, message["Subject"]) for message in self.got]

    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        message.envelope = envelope.rcpt_tos
        status = self.take(message)
        if self.must_hold():
            await server.loop.run_in_executor(None, self.release.wait)
        return f"{status or 250} Said"


@contextmanager
def webhook():
    hook = Hook()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            status = hook.take(Posted(self.path, dict(self.headers), body))
            if hook.must_hold():
                hook.release.wait()
            self.send_response(status or 200)
            self.send_header("Location", f"{hook.url}/elsewhere")
            self.end_headers()
            self.wfile.write(f"Nothing at {self.path}".encode() if status else b"ok")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None
        hook.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield hook
        finally:
            hook.release.set()
            server.shutdown()


@contextmanager
def closed_port():
    """A port of ours on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@contextmanager
def smtp():
    mail = Mail()
    with closed_port() as mail.port:
        pass
    controller = Controller(mail, "127.0.0.1", mail.port, server_hostname="mail.test")
    controller.start()
    try:
        yield mail
    finally:
        mail.release.set()
        controller.stop()
