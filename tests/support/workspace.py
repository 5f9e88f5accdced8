"""A folder with a catalog, and the command line to use on it."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import yaml
from click.testing import CliRunner

from ingest.catalog import LocalCatalog
from ingest.catalog.store.location import catalog_location
from ingest.catalog.store.opening import open_database
from ingest.cli import main

PROJECT = Path(__file__).parents[2]
CORPUS = PROJECT.parent / "shared" / "corpus"


def urn(name, platform="sqlite"):
    return f"urn:li:dataset:(urn:li:dataPlatform:{platform},{name},PROD)"


def entry(entity, aspect, body, change="UPSERT", **more):
    return {
        "entityType": entity.split(":")[2],
        "entityUrn": entity,
        "changeType": change,
        "aspectName": aspect,
        "aspect": {"json": body},
        **more,
    }


def step(type, **config):
    return {"type": type, "config": config}


class Workspace:
    def __init__(self, folder, catalog=None):
        self.folder = folder
        self.catalog = catalog or folder / "catalog.db"

    def open(self):
        return LocalCatalog(open_database(catalog_location(str(self.catalog))))

    def query(self, statement):
        with self.open() as catalog, catalog.database.writing() as connection:
            result = connection.exec_driver_sql(statement)
            return result.all() if result.returns_rows else None

    def json(self, *arguments, **options):
        return json.loads(self.cli(*arguments, "--json", **options).stdout)

    def cli(self, *arguments, code=0, input=None):
        words = ["--catalog", str(self.catalog), *map(str, arguments)]
        result = CliRunner().invoke(main, words, input=input, catch_exceptions=False)
        assert result.exit_code == code, result.output
        assert "--debug" in words or "Traceback" not in result.output
        return result

    def spawn(self, *arguments, **options):
        command = [sys.executable, "-m", "ingest", "--catalog", self.catalog, *arguments]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(command, cwd=self.folder, **streams | options)

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def recipe(self, source, *transformers, name="main", **top):
        recipe = {"pipeline_name": name, "source": source, "transformers": [*transformers], **top}
        return self.write(f"{name}.yml", yaml.safe_dump(recipe, sort_keys=False))

    def run(self, source, *transformers, flags=(), code=0, **top):
        """The report, with what was printed under `output`."""
        recipe = source if isinstance(source, Path) else self.recipe(source, *transformers, **top)
        result = self.cli("run", "-c", recipe, "--report-to", "report.json", *flags, code=code)
        return json.loads((self.folder / "report.json").read_text()) | {"output": result.output}

    def replay(self, entries, *transformers, **options):
        return self.run(
            step("file", path=str(self.write("in.json", entries))), *transformers, **options
        )

    def to_file(self, source, *transformers, **options):
        self.run(source, *transformers, sink=step("file", filename="out.json"), **options)
        return self.read_json("out.json")

    def read_json(self, name):
        return json.loads((self.folder / name).read_text())

    def sql(self, script, file="shop.db"):
        with closing(sqlite3.connect(self.folder / file)) as database:
            database.executescript(script)

    def get(self, name, *flags):
        return json.loads(self.cli("get", name, *flags).stdout)

    def tags(self, name):
        found = self.get(name).get("globalTags", {"tags": []})["tags"]
        return sorted(tag["tag"].removeprefix("urn:li:tag:") for tag in found)

    def fields(self, name):
        return {field["fieldPath"]: field for field in self.get(name)["schemaMetadata"]["fields"]}

    def removed(self, name):
        return self.get(name)["status"]["removed"]

    def withdrawn(self):
        """The URNs of all that is soft-deleted."""
        statuses = (e for e in json.loads(self.export()) if e["aspectName"] == "status")
        return {e["entityUrn"] for e in statuses if e["aspect"]["json"]["removed"]}

    def export(self):
        return self.cli("export").stdout_bytes

    def urns(self, entity_type="dataset"):
        return {e["entityUrn"] for e in json.loads(self.export()) if e["entityType"] == entity_type}

    def runs(self, *flags):
        return json.loads(self.cli("list-runs", "--json", *flags).stdout)

    def rollback(self, report, *flags):
        return self.cli("rollback", "--run-id", report["run_id"], "--yes", *flags)

    def restore(self, report):
        return self.cli("restore", "--run-id", report["run_id"], "--yes")


def messages(report, kind="warnings"):
    return "\n".join(f"{g['message']}: {' | '.join(g['examples'])}" for g in report[kind])


def counts(report):
    return tuple(report["changes"][verb] for verb in ("added", "changed", "unchanged", "removed"))
