"""Real Chromium, and the demo's catalog behind a server."""

import pytest
from playwright.sync_api import expect

from tests.support import portal, shop
from tests.support.portal import Visitor
from tests.support.workspace import urn

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser_server():
    with portal.chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    return portal.fill_with_demo(tmp_path_factory.mktemp("demo"))


@pytest.fixture
def visit(browser_server, demo, work, serve):
    """Opens a page on a new server, which may write nothing to the console."""
    portal.copy_demo(demo, work)
    problems, contexts = [], []

    def visit(path, settings=None, **options):
        contexts.append(browser_server.new_context(base_url=serve(**settings or {}).url, **options))
        page = contexts[-1].new_page()
        page.on("console", lambda m: m.type in ("error", "warning") and problems.append(m.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("request", lambda r: "//127.0.0.1:" in r.url or problems.append(r.url))
        page.goto(path)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert problems == []


@pytest.fixture
def visitor(work, api):
    work.replay([shop.schema(urn("a"), "id")], name="first")
    return Visitor(api)
