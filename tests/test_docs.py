import re

import pytest

from docs.generate import regenerated
from docs.public_api import PACKAGES, entries
from tests.support.workspace import PROJECT

PAGES = [*sorted(PROJECT.glob("*.md")), *sorted(PROJECT.glob("docs/**/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@each_page
def test_generated_parts_are_current(page):
    assert page.read_text() == regenerated(page), "run `make docs`"


@each_page
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (file or page.name)
        assert target.exists()
        text = target.read_text() if anchor else ""
        headings = [
            re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
            for heading in re.findall(r"(?m)^#+ (.*)", text)
        ]
        assert not anchor or anchor in headings


@each_page
@pytest.mark.usefixtures("example_secrets")
def test_recipes_in_the_docs_are_valid(work, page):
    for text in blocks(page, "yaml"):
        source = "" if "source:" in text else "source: {type: file, config: {path: x}}\n"
        assert "is valid" in work.cli("check", "-c", "-", input=source + text).output


def test_the_source_in_the_guide_is_the_tested_one():
    example = blocks(PROJECT / "docs/writing-a-plugin.md", "python")[0]
    assert example == (PROJECT / "plugins/csv_folder.py").read_text()


@pytest.mark.parametrize("package", PACKAGES)
def test_every_public_name_says_what_it_does(package):
    assert [name for name, text in entries(package) if not text] == []
