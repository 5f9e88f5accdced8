"""Completion in a real bash, and the JSON Schema that gives it in an editor."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml
from click.testing import CliRunner

from ingest.cli import main
from ingest.pipeline.project.contents import is_project_file
from tests.pipeline.test_datahub_recipes import recipes
from tests.support.workspace import PROJECT, step
from tests.test_docs import PAGES, blocks


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("r", "run related report rollback restore"),
        ("run --d", "--dry-run --debug"),
        ("token re", "revoke"),
        ("init my", "mysql"),
        ("run -c x", "-o default"),
    ],
)
def test_bash_completes_commands_flags_plugins_and_files(typed, offered):
    words = ["ingest", *typed.split()]
    script = f"""
        {blocks(PROJECT / "docs/reference/commands.md", "sh")[0]}
        compopt() {{ echo "$@"; }}
        COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
        _ingest_completion ingest
        echo "${{COMPREPLY[@]}}"
    """
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-c", script], env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.stdout.split() == offered.split(), done.stderr


@pytest.fixture(scope="module")
def editor():
    schema = json.loads(
        CliRunner().invoke(main, ["schema", "--plugins-dir", str(PROJECT / "plugins")]).stdout
    )
    jsonschema.Draft7Validator.check_schema(schema)
    return jsonschema.Draft7Validator(schema)


def test_the_schema_accepts_our_recipes_and_datahubs(editor, work):
    of_projects = jsonschema.Draft7Validator(json.loads(work.cli("schema", "--project").stdout))
    texts = [path.read_text() for path in PROJECT.glob("recipes/*.yml")]
    texts += (text for page in PAGES for text in blocks(page, "yaml"))
    texts += (recipe.values[0] for recipe in recipes())
    assert len(texts) > 30
    for text in texts:
        if is_project_file(work.write("block.yml", text)):
            of_projects.validate(yaml.safe_load(text))
        else:
            editor.validate({"source": step("file")} | yaml.safe_load(text))


@pytest.mark.parametrize(
    "recipe",
    [
        {"slip": 1},
        {"source": step("postgres", slip=1)},
        {"source": step("postgres", table_pattern={"slip": []})},
        {"source": step("csv_folder", slip=1)},
        {"transformers": [step("add_tags", match={"slip": 1})]},
        {"sink": step("datahub-rest", slip=1)},
        {"executor": {"slip": 1}},
    ],
)
def test_the_schema_marks_an_unknown_key_at_any_depth(editor, recipe):
    (error,) = editor.iter_errors({"source": step("file")} | recipe)
    assert error.validator == "additionalProperties"
    assert "'slip'" in error.message
