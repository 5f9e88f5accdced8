"""Whatever is done to a catalog, a reader that applies the feed ends up with the same."""

import random

from click.testing import CliRunner

from ingest.cli import main
from tests.support.feed import changes, exported, mirrored
from tests.support.identified import identified
from tests.support.seeds import each_seed
from tests.support.workspace import entry, step, urn

NAMES = "abcd"


def some_tables(chance):
    """The same ids turn up under other names, so tables and columns are renamed and swapped."""
    pairs = zip(chance.sample(NAMES, chance.randint(2, 4)), chance.sample("1234", 4), strict=False)
    return identified(**{name: f"{id} id {chance.choice('xy')}=2" for name, id in pairs})


def some_lineage(work, chance):
    source, target = map(urn, chance.sample(NAMES, 2))
    body = {"upstreams": [{"dataset": source, "type": "TRANSFORMED"}]}
    return step("file", path=str(work.write("in.json", [entry(target, "upstreamLineage", body)])))


def some_command(work, chance):
    one, other = map(urn, chance.sample(NAMES, 2))
    tables = work.recipe(some_tables(chance), name="tables")
    lineage = work.recipe(some_lineage(work, chance), name="lineage")
    run = chance.choice(work.runs()[:4])
    id = chance.choice([run["run_id"], run.get("project_run") or run["run_id"]])
    return chance.choice(
        [
            ("run", "-c", tables, "--allow-removals"),
            ("run", "-c", tables, "--allow-removals"),
            ("run", "-c", lineage, "--allow-removals"),
            ("edit", one, "--add-tag", chance.choice(["gold", "pii"])),
            ("move", one, other),
            ("delete", one, "--yes"),
            ("delete", chance.choice([one, "urn:li:tag:gold"]), "--hard", "--yes"),
            ("rollback", "--run-id", id, "--yes"),
            ("rollback", "--run-id", id, "--yes"),
            ("restore", "--run-id", id, "--yes"),
        ]
    )


@each_seed(2)
def test_a_reader_that_keeps_up_has_what_export_gives(work, seed):
    chance, read = random.Random(seed), []
    work.run(some_tables(chance), name="tables")
    for _ in range(25):
        words = ["--catalog", work.catalog, *some_command(work, chance)]
        # Many are refused, such as the move of what is not there.
        result = CliRunner().invoke(main, [*map(str, words)], catch_exceptions=False)
        assert "Traceback" not in result.output
        # A real project's run would start a process for each recipe.
        work.query("UPDATE run SET project_run = 'night' || (number / 4) WHERE kind = 'run'")
        while page := changes(work, "--bodies", "--reader", "mirror", "--limit", 3):
            read += page
        assert mirrored(read) == exported(work)
    assert changes(work, "--bodies") == read
    work.cli("prune", "--yes")
    read += changes(work, "--bodies", "--reader", "mirror")
    assert mirrored(read) == exported(work)
    assert mirrored(changes(work, "--bodies")) == exported(work)
    work.cli("prune", "--history", work.runs("--all")[6]["ended_at"], "--yes")
    assert mirrored(changes(work, "--bodies")) == exported(work)
