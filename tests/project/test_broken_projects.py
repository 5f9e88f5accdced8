"""A project that does not load leaves failed runs, and tells of them."""

import pytest
from click.testing import CliRunner

from ingest.cli import main

SQLITE = "source: {type: sqlite, config: {path: shop.db}}\n"
SCREEN = "notifications: {channels: {screen: {terminal: true}}}\n"


@pytest.fixture(autouse=True)
def shop(work, monkeypatch):
    monkeypatch.setenv("INGEST_CATALOG", "")
    work.sql("CREATE TABLE orders (id INT)")
    work.write("p/a.yml", SQLITE)
    work.write("p/more/b.yml", "pipeline_name: b\n" + SQLITE)


def run(work, text, *words):
    """Run it with no catalog but the one that the project file names."""
    work.write("p/ingest.yml", text.replace("HERE", str(work.catalog)))
    result = CliRunner().invoke(main, ["run", *(words or ["-c", "p"])], catch_exceptions=False)
    assert result.exit_code == 2, result.output
    return result.output


def failed(work):
    return sorted(each["pipeline"] for each in work.runs("--status", "failed"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("transformers: [{type: add_tags\n", ["sqlite:a"]),
        ("source_defaults:\n\tenv: DEV\n", ["sqlite:a"]),
        ("max_paralel: 2\n", ["sqlite:a"]),
        ("variables: {A: 'x}\n", ["sqlite:a"]),
        ("monitor: {rulez: []}\n", ["sqlite:a"]),
        ("notifications: {channels: {a: {url: '${file:gone}'}}}\n", ["sqlite:a"]),
        ("recipes: [{path: a.yml, after: [c]}, more]\n", ["b", "sqlite:a"]),
        ("recipes: [more/*.yml, gone/*.yml]\n", ["b"]),
        ("recipes:\n  - more/b.yml\n - gone.yml  # not a.yml\n", ["b"]),
        ("recipe: [more]\n", ["b"]),
    ],
)
def test_each_recipe_gets_a_failed_run(work, text, expected):
    run(work, f"{text}catalog: HERE\n")
    assert failed(work) == expected


@pytest.mark.parametrize(
    "text", ["catalg: HERE", "catalog: 'HERE", "max_parallel: 2\n catalog: HERE", "sink: {type"]
)
def test_the_default_catalog_does_not_stand_in_for_an_unreadable_one(work, monkeypatch, text):
    monkeypatch.setenv("INGEST_CATALOG", str(work.catalog))
    run(work, text)
    assert not work.catalog.exists()


@pytest.mark.parametrize("words", [["-c", "p/a.yml"], ["-c", "p", "--only", "a"]])
def test_only_what_was_asked_for_fails(work, words):
    run(work, "catalog: HERE\nrecipes: [a.yml, more]\nmonitor: [", *words)
    assert failed(work) == ["sqlite:a"]


@pytest.mark.parametrize("flags", [["--dry-run"], ["--only", "c"]])
def test_a_dry_run_or_an_unknown_name_records_nothing(work, flags):
    run(work, "catalog: HERE\nmonitor: [", "-c", "p", *flags)
    assert not work.catalog.exists()


def test_it_is_told_and_so_is_its_recovery(work):
    assert "sqlite:a failed" in run(work, f"catalog: HERE\nmonitor: [\n{SCREEN}")
    assert "ingest.yml:" in work.cli("status").stdout
    work.write("p/ingest.yml", SCREEN)
    assert "has published" in work.cli("run", "-c", "p").output
    work.cli("status", "--fail-on", "error")
