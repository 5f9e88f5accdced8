"""AWS's profiles and roles, against a stand-in for STS and S3."""

import os
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import pytest

from tests.support.workspace import step

ROLE = "arn:aws:iam::123456789012:role/"
KEY = {"aws_access_key_id": "recipe", "aws_secret_access_key": "dummy-secret"}
ASSUMED = """<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>{}</AccessKeyId>
<SecretAccessKey>dummy-secret</SecretAccessKey><SessionToken>token</SessionToken>
<Expiration>2099-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>"""
DENIED = "<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>"


class Aws(BaseHTTPRequestHandler):
    """Notes who asks for what. A role's key is named after it, and every bucket is empty."""

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        role = form["RoleArn"].removeprefix(ROLE)
        self.server.calls.append((self.key(), role + form.get("ExternalId", "")))
        self.answer(*((403, DENIED) if role == "closed" else (200, ASSUMED.format(role))))

    def do_GET(self):
        self.server.calls.append((self.key(), "list"))
        self.answer(200, "<ListBucketResult></ListBucketResult>")

    def key(self):
        return re.search(r"Credential=(\w+)/\d+/eu-west-1/", self.headers["Authorization"])[1]

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def calls(work, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Aws)
    server.calls = []
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    profiles = {
        "default": "aws_access_key_id=usual\naws_secret_access_key=dummy-secret",
        "profile work": "aws_access_key_id=work\naws_secret_access_key=dummy-secret",
        "profile admin": f"role_arn={ROLE}admin\nsource_profile=work",
    }
    text = "".join(f"[{name}]\nregion=eu-west-1\n{keys}\n" for name, keys in profiles.items())
    monkeypatch.setenv("AWS_CONFIG_FILE", str(work.write("aws", text)))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
    yield server.calls
    server.shutdown()
    server.server_close()


def source(login):
    return step("s3", path_specs=["s3://lake/{table}"], aws_config=login)


@pytest.mark.parametrize(
    ("login", "expected"),
    [
        ({}, [("usual", "list")]),
        ({"aws_profile": "work"}, [("work", "list")]),
        ({"aws_profile": "admin"}, [("work", "admin"), ("admin", "list")]),
        ({"aws_role": f"{ROLE}a", **KEY}, [("recipe", "a"), ("a", "list")]),
        (
            {"aws_role": [f"{ROLE}a", {"RoleArn": f"{ROLE}b", "ExternalId": "-id"}]},
            [("usual", "a"), ("a", "b-id"), ("b", "list")],
        ),
    ],
)
def test_the_bucket_is_read_as_the_profile_or_the_last_role(work, calls, login, expected):
    work.run(source(login))
    assert calls == expected


def test_the_recipes_profile_outranks_the_environments_key(work, calls, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "environment")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy-secret")
    work.run(source({"aws_profile": "work"}))
    assert calls == [("work", "list")]


@pytest.mark.parametrize(
    ("login", "remedy"),
    [
        ({"aws_profile": "typo"}, "(typo) could not be found. Check `aws_profile`"),
        ({"aws_role": f"{ROLE}closed"}, "that the role trusts this login"),
    ],
)
def test_a_failed_login_names_the_remedy(work, calls, login, remedy):
    output = " ".join(work.run(source(login), code=1)["output"].split())
    assert remedy in output
    assert "dummy-secret" not in output
