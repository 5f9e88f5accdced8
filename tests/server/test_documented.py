"""The examples in the server's docs."""

import re
import shlex
import subprocess

from ingest.server.settings import load_settings
from tests.support.workspace import PROJECT
from tests.test_docs import PAGES, blocks


def test_the_requests_in_the_guide_work_on_the_sample_shop(work, api, monkeypatch):
    page = PROJECT / "docs/reference/api.md"
    work.sql((PROJECT / "recipes/shop/shop.sql").read_text())
    monkeypatch.setenv("SHOP_DB", "shop.db")
    work.run(PROJECT / "recipes/sqlite.yml")
    for command in re.split(
        r"\n(?=curl)", blocks(page, "sh")[0].replace("localhost:8080", api.url)
    ):
        words = [*shlex.split(command), "--fail-with-body", "--noproxy", "*"]
        done = subprocess.run(words, capture_output=True)
        assert done.returncode == 0, done.stdout
    found, edited = (api.graphql(text) for text in blocks(page, "graphql"))
    assert found["search"]["total"] and edited["edit"]["entity"]["tags"] == [{"name": "pii"}]


def test_the_settings_in_the_docs_are_valid(work, monkeypatch):
    monkeypatch.setattr("os.environ", {"KAFKA_PASSWORD": "x", "OIDC_SECRET": "x"})
    examples = [text for page in PAGES for text in blocks(page, "yaml title=server.yml")]
    assert examples and all(load_settings(str(work.write("s.yml", text))) for text in examples)
