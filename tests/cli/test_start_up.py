"""Reads from the terminal spend most of their time on imports, so they must stay clear of some."""

import subprocess
import sys

from tests.support import shop
from tests.support.workspace import urn

READS = """
import sys
from ingest.cli import main

for words in ("search a", "get a", "lineage a", "list-runs", "blame b", "status"):
    assert not main(["--catalog", "catalog.db", *words.split()], standalone_mode=False)
print(*sys.modules, file=sys.stderr)
"""
SLOW = {"pydantic", "sqlglot", "yaml", "requests", "alembic", "ingest.catalog.write.apply"}


def test_reads_import_nothing_that_only_writes_need(work):
    a, b = urn("a"), urn("b")
    work.replay([shop.schema(a, "x"), shop.schema(b, "x"), shop.reads(b, a, x="x")])
    work.cli("edit", "a", "--column", "x", "--add-tag", "contact")
    done = subprocess.run(
        [sys.executable, "-c", READS], cwd=work.folder, capture_output=True, text=True, check=True
    )
    assert "inherited from" in done.stdout
    assert sorted(SLOW.intersection(done.stderr.split())) == []
