"""DataHub's own recipes, and every key that its classes know."""

import json
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from benchmarks.environments import datahub_command
from ingest.api.plugins import config_class
from ingest.config.options import keys_of, nested_model
from ingest.pipeline.lookup import BUILT_IN, REFUSED, find_plugin
from tests.support.servers import installing
from tests.support.workspace import CORPUS, PROJECT


def recipes():
    """Some files hold several, with or without a line between them."""
    for path in sorted((CORPUS / "recipes").glob("*")):
        text = re.sub(r"(?m)^---.*", "", path.read_text())
        first, *others = re.split(r"(?m)^(?=source:)", text)
        for number, part in enumerate(others):
            yield pytest.param(first + part, id=f"{path.name}-{number}")


@pytest.mark.parametrize("text", [*recipes()])
def test_a_recipe_of_datahubs_is_valid(work, monkeypatch, text):
    for name in re.findall(r"\$\{(\w+)", text):
        monkeypatch.setenv(name, "example")
    text = re.sub(r"<[\w ]+>", "example", text)
    assert yaml.safe_load(text)["source"]["type"] in work.cli("check", "-c", "-", input=text).output


def unknown_keys(ours, theirs, at):
    fields = {key: f for name, f in ours.model_fields.items() for key in keys_of(name, f)}
    excused = {*ours.ignored_keys, *ours.refused_keys, "stateful_ingestion"}
    for key, inner in theirs.items():
        if key not in fields and key not in excused:
            yield f"{at}.{key}"
        elif key in fields and (nested := nested_model(fields[key].annotation)):
            yield from unknown_keys(nested, inner, f"{at}.{key}")


def test_every_key_of_datahubs_is_supported_ignored_or_refused(work):
    with installing("acryl-datahub"):
        python = datahub_command()[0]
    script = PROJECT / "tests/support/datahub_keys.py"
    subprocess.run([python, "-P", script, "keys.json", *BUILT_IN["source"]], check=True)
    theirs = json.loads(Path("keys.json").read_text())
    assert {"dbt", "hive", "looker", "postgres", "csv-enricher"} <= theirs["source"].keys()
    assert len(theirs["transformer"]) == 39
    unknown = [
        key
        for kind, plugins in theirs.items()
        for name, keys in plugins.items()
        if name not in REFUSED[kind]
        for key in unknown_keys(config_class(find_plugin(kind, name)), keys, name)
    ]
    assert not unknown, " ".join(unknown)
