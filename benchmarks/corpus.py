"""Real SQL from public projects, side by side with DataHub: python -m benchmarks.corpus FOLDER"""

import argparse
import compileall
import json
import re
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import ingest
from benchmarks.agreement import Facts, lineage_facts
from benchmarks.audit import measured
from benchmarks.environments import datahub_command
from benchmarks.run import INGEST
from benchmarks.standin import standin
from benchmarks.workloads import EPOCH

_DERIVED_TABLE = re.compile(
    r"\bview: *\+?(\w+)\s*{[^{}]*?derived_table:\s*{[^;]*?\bsql:(.*?);;", re.S
)
# Its row shows what each program takes to start.
_ONE_STATEMENT = "create table built.shop.copy as select id from raw.shop.orders"
_CONSTANT = re.compile(r"@{(\w+)}")
_OTHER_VIEW = re.compile(r"\${(\w+)\.SQL_TABLE_NAME}")


def statements(corpus: Path) -> Iterator[tuple[str, str]]:
    """Each statement, after its platform. A model or a derived table becomes a CREATE."""
    for entry in json.loads((corpus / "query-logs/bigquery-query-log.json").read_bytes()):
        yield "bigquery", entry["query"]
    for path in sorted(corpus.glob("dbt/*/manifest.json")):
        manifest = json.loads(path.read_bytes())
        for node in manifest["nodes"].values():
            if (sql := node.get("compiled_code")) and node.get("language") != "python":
                if node["resource_type"] != "test":
                    sql = f"create table built.{node['schema']}.{node['name']} as\n{sql}"
                yield manifest["metadata"]["adapter_type"], sql
    for path in sorted(corpus.glob("lookml/**/*.lkml")):
        text = re.sub(r"(?m)^\s*#.*", "", path.read_text("utf-8"))
        for view, template in _DERIVED_TABLE.findall(text):
            sql = _OTHER_VIEW.sub(r"built.looker.\1", _CONSTANT.sub(r"\1", template))
            # The others need Liquid.
            if "{" not in sql:
                yield "bigquery", f"create table built.looker.{view} as\n{sql}"


def write_log(queries: list[str], path: Path) -> None:
    entries = (
        {"query": sql, "timestamp": EPOCH + second, "user": "analyst"}
        for second, sql in enumerate(queries)
    )
    path.write_text("".join(f"{json.dumps(entry)}\n" for entry in entries), "utf-8")


def recipe(platform: str, log: Path, output: Path, server: str) -> str:
    config = {
        "query_file": str(log),
        "platform": platform,
        "default_db": "warehouse",
        "default_schema": "public",
        "use_schema_resolver": False,
        "usage": {"start_time": "2023-11-14T00:00:00Z", "end_time": "2023-11-16T00:00:00Z"},
    }
    source = {"type": "sql-queries", "config": config}
    sink = {"type": "file", "config": {"filename": str(output)}}
    return json.dumps({"datahub_api": {"server": server}, "source": source, "sink": sink})


def _edges(output: Path) -> Facts:
    """In lower case, in which DataHub gives most columns."""
    return {tuple(map(str.lower, edge)) for edge in lineage_facts(output)}


def compare(platform: str, queries: list[str], folder: Path, repeats: int) -> list[str]:
    """The cells of one row."""
    write_log(queries, log := folder / "queries.jsonl")
    commands = {"ours": [INGEST, "run"], "peer": [*datahub_command(), "ingest"]}
    samples: dict[str, list[float]] = {side: [] for side in commands}
    with standin() as (server, _):
        for _ in range(repeats):
            for side, command in commands.items():
                (output := folder / f"{side}.json").unlink(missing_ok=True)
                (folder / "recipe.yml").write_text(recipe(platform, log, output, server))
                samples[side].append(measured(folder, *command, "-c", folder / "recipe.yml")[0])
    ours, peer = map(statistics.median, samples.values())
    cells = [platform, str(len(queries)), f"{ours:.2f}", f"{peer:.2f}", f"{peer / ours:.1f}x"]
    edges = [_edges(folder / f"{side}.json") for side in commands]
    for prefix in ("urn:li:dataset:", "urn:li:schemafield:"):
        mine, theirs = ({edge for edge in side if edge[0].startswith(prefix)} for side in edges)
        cells += (f"{len(each):,}" for each in (mine, theirs, mine & theirs))
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="holds dbt/, lookml/ and query-logs/")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    # pip has compiled DataHub, but not an editable install.
    compileall.compile_dir(Path(ingest.__file__).parent, quiet=1)
    logs = defaultdict(list)
    for platform, sql in dict.fromkeys(statements(arguments.corpus)):
        logs[platform].append(sql)

    print("| SQL | Statements | CPU s | Peer | Ratio | Table edges | Peer | Both ", end="")
    print("| Column edges | Peer | Both |", "|---" * 11 + "|", sep="\n")
    for platform, queries in [*sorted(logs.items()), ("bigquery", [_ONE_STATEMENT])]:
        with tempfile.TemporaryDirectory() as folder:
            cells = compare(platform, queries, Path(folder), arguments.repeats)
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
