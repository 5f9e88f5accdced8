import os
import re
import shutil

import pytest
import yaml

from docs.generate import regenerated
from docs.public_api import PACKAGES, entries
from ingest.pipeline.project.contents import is_project_file
from tests.support.workspace import PROJECT

PAGES = [*sorted(PROJECT.glob("*.md")), *sorted(PROJECT.glob("docs/**/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def example_for(variable, text):
    """A value that suits the key before the variable."""
    key = re.search(rf"(\w+): *[\"']?\$\{{{variable}\}}", text)
    values = {
        "url": "json://127.0.0.1/hook",
        "webhook": "http://127.0.0.1/hook",
        "secret": "whsec_" + "A" * 44,
    }
    return values.get(key and key[1], "example")


def check_project_file(work, text):
    """Check it with a recipe for each entry that it lists."""
    shutil.rmtree(work.folder / "project", ignore_errors=True)
    for entry in yaml.safe_load(text).get("recipes", ["a.yml"]):
        path = (entry if isinstance(entry, str) else entry["path"]).replace("*", "a")
        name = path if path.endswith(".yml") else f"{path}/b.yml"
        work.write(f"project/{name}", "source: {type: sqlite, config: {path: x}}")
    work.write("project/ingest.yml", text)
    assert "is valid" in work.cli("check", "-c", "project").output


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
def test_recipes_and_projects_in_the_docs_are_valid(work, page, monkeypatch):
    for text in blocks(page, "yaml"):
        text = re.sub(r"\$\{file:[^}]*?(\w+)\}", lambda found: f"${{{found[1].upper()}}}", text)
        for name in re.findall(r"\$\{(\w+)\}", text):
            if name not in os.environ and not name.endswith("_DIR"):
                monkeypatch.setenv(name, example_for(name, text))
        if is_project_file(work.write("block.yml", text)):
            check_project_file(work, text)
            continue
        source = "" if "source:" in text else "source: {type: file, config: {path: x}}\n"
        assert "is valid" in work.cli("check", "-c", "-", input=source + text).output


def test_the_source_in_the_guide_is_the_tested_one():
    example = blocks(PROJECT / "docs/guides/writing-a-plugin.md", "python")[0]
    assert example == (PROJECT / "plugins/csv_folder.py").read_text()


@pytest.mark.parametrize("package", PACKAGES)
def test_every_public_name_says_what_it_does(package):
    assert [name for name, text in entries(package) if not text] == []


def test_the_index_lists_every_page():
    docs = PROJECT / "docs"
    linked = {docs / path for path in re.findall(r"\]\(([^)#]+)", (docs / "README.md").read_text())}
    # The plugins have an index of their own.
    pages = {page for page in docs.glob("**/*.md") if page.parent.name != "plugins"}
    assert pages - linked == {docs / "README.md"}
