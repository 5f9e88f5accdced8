import json

import pytest

from ingest.config.redaction import Redactor
from ingest.config.variables import expand
from ingest.pipeline.recipe import load_recipe
from tests.support.workspace import PROJECT, messages, step

POSTGRES = "source:\n  type: postgres\n  config:\n    host_port: 127.0.0.1:1\n"


def load(work, text, name="recipe.yml"):
    return load_recipe(str(work.write(name, text)), Redactor(), catalog=str(work.catalog))


def errors(work, text, name="recipe.yml"):
    work.write(name, text)
    return work.cli("check", "-c", name, code=2).output


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x${A}y", "xvay"),
        ("$A/x", "va/x"),
        ("x$A", "x$A"),
        ("$NOPE", "$NOPE"),
        ("${NOPE:-d}", "d"),
        ("${NOPE:-${A}}", "va"),
        ("${EMPTY:-d}${EMPTY-e}", "d"),
        ("${A:+z}", "z"),
        ("\\${A}", "${A}"),
        ("^${A}$", "^va$"),
        ("${A}$A", "vava"),
        ("$$@#", "$$@#"),
        ("${INDIRECT}", "${A}"),
    ],
)
def test_variables(text, expected):
    assert expand(text, {"A": "va", "EMPTY": "", "INDIRECT": "${A}"}) == (expected, [])


@pytest.mark.parametrize(
    "typed",
    [
        "012345",
        "1_000",
        "0x1F",
        "1e3",
        "1.10",
        "12:30:45",
        "yes",
        "2020-01-01",
        "p$@#x",
        "$@#",
        "$x",
    ],
)
def test_a_password_is_exactly_what_was_typed(work, typed):
    text = f"{POSTGRES}    password: {typed}\n    database: {typed}\n"
    config = load(work, text).source.plugin.config
    assert (config.password.get_secret_value(), config.database) == (typed, typed)


def test_options_of_no_declared_type_get_numbers_and_booleans(work):
    text = POSTGRES + "    options: {echo: false, connect_args: {n: 5, pin: 007, password: 12}}"
    options = load(work, text).source.plugin.config.options
    assert options == {"echo": False, "connect_args": {"n": 5, "pin": "007", "password": "12"}}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("r.yml", "\ufeffsource:\r\n  type: file\r\n  config:\r\n    path: 2024\r\nsink:\r\n"),
        ("r.yml", "---\nsource: {type: file, config: {<<: {path: x}, path: 2024}}\ntransformers:"),
        ("r.json", '\ufeff{\n\t"source": {"type": "file", "config": {"path": 2024}}}'),
        ("r.TOML", '[source]\r\ntype = "file"\r\n[source.config]\r\npath = 2024\r\n'),
    ],
)
def test_every_format_and_way_of_saving_reads_alike(work, name, text):
    recipe = load(work, text, name)
    assert (recipe.source.plugin.config.path, recipe.sink.type) == ("2024", "catalog")
    assert recipe.writer == "file:r"


def test_all_errors_come_at_once_each_with_its_line(work):
    text = """\
pipline_name: x
source:
  type: postgres
  config:
    hostport: ${HOST}
    username: ${USER_NOT_SET}
    username: again
    table_pattern:
      allow: ["*.orders"]
      denny: []
    env: LIVE
    stateful_ingestion: {enabled: true}
    aws_config: {aws_region: eu}
transformers:
  - type: add_tag
  - type: add_owners
    config:
      owners: ["urn:li:tag:x", "urn:li:corpuser"]
      ownership_type: technical_ownr
sink:
  type: file
  config:
    filname: ${OUT_NOT_SET}
"""
    lines = [line.removeprefix("Error:").strip() for line in errors(work, text).splitlines()]
    expected = [
        (1, "Did you mean `pipeline_name`?"),
        (5, "HOST is not set"),
        (5, "Did you mean `host_port`?"),
        (7, "already set on line 6"),
        (6, "USER_NOT_SET is not set"),
        (9, "not a regular expression"),
        (10, "Did you mean `deny`?"),
        (11, "not an environment"),
        (12, "needs a `pipeline_name`"),
        (13, "generate-db-auth-token"),
        (15, "Did you mean `add_tags`?"),
        (18, "wrong kind of URN"),
        (18, "is not a URN"),
        (19, "Did you mean `TECHNICAL_OWNER`?"),
        (23, "OUT_NOT_SET is not set"),
        (23, "Did you mean `filename`?"),
    ]
    for number, part in expected:
        assert any(line.startswith(f"recipe.yml:{number}: ") and part in line for line in lines), (
            part
        )
    assert len(lines) == len(expected)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("r.yml", "", "`source` is missing"),
        ("r.yml", "- a", "should be a mapping"),
        ("r.yml", "source: postgres", "r.yml:1: `source` should be a mapping"),
        ("r.yml", "source:\n\ttype: file", "r.yml:2: it is indented with a tab"),
        ("r.yml", "sink:\xa0x\nsource: {}", "r.yml:1: it holds a non-breaking space"),
        ("r.yml", "source: {type: sqlite.}", "Did you mean `sqlite`?"),
        ("r.yml", "source: {}\n---\nsource: {}", "a second recipe"),
        ("r.yml", 'source:\n  type: "a\\.b"', "single quotes"),
        ("r.yml", "source:\n  type: file\n  config:\n", "`source.config.path` is missing"),
        (
            "r.yml",
            "source: {type: file, config: {path: a, filename: b}}",
            "another name for `path`",
        ),
        ("r.yml", "source: {type: caf\xe9}".encode("latin-1"), "not UTF-8"),
        ("r.yml", "source: {}".encode("utf-16"), "not UTF-8"),
        ("r.yml", "a: &a [*a]", "nested 40 deep"),
        ("r.yml", "[" * 5000, "nested more than"),
        ("r.yml", "#" * 2**20 + "\n", "over 1 MiB"),
        ("r.json", '{"source": {},\n"source": {}}', "r.json:2: `source` is already set"),
        ("r.json", '{\n"source": }', "r.json:2: this is not valid JSON"),
        (
            "r.toml",
            '[source]\ntype = "file"\n[source.config]\n\npth = "x"',
            "r.toml:5: unknown key",
        ),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_recipe_names_its_fault(work, name, text, message):
    assert message in errors(work, text, name)


@pytest.mark.parametrize(
    "typed", ["*hunter2", "!hunter2", "@hunter2", "{hunter2}", "[hunter2", '"hunter2', "a${hunter2"]
)
def test_a_password_that_breaks_the_recipe_is_not_printed(work, typed):
    output = errors(work, f"{POSTGRES}    password: {typed}\n")
    assert "recipe.yml:" in output and "hunter2" not in output


def test_a_key_that_only_asks_for_more_warns_unless_it_is_off(work):
    work.sql("CREATE TABLE a (id INT)")
    source = step("sqlite", path="shop.db", use_file_backed_cache=True, usage=False)
    report = work.run(source, flags=["--strict-warnings"], code=3)
    assert report["warnings"][0]["count"] == 1 and "`use_file_backed_cache`" in messages(report)


def test_a_recipe_on_standard_input_knows_its_folder(work):
    work.sql("CREATE TABLE a (id INT)")
    work.cli(
        "run", "-c", "-", input=json.dumps({"source": step("sqlite", path="${RECIPE_DIR}/shop.db")})
    )
    assert work.runs()[0]["pipeline"] == "sqlite:stdin"


def test_the_report_is_written_for_a_bad_recipe(work):
    report = work.run(step("sqllite"), code=2)
    assert (report["status"], report["exit_code"]) == ("failed", 2)
    assert "Did you mean `sqlite`?" in report["error"]


@pytest.mark.parametrize("recipe", sorted(PROJECT.glob("recipes/*.yml")), ids=lambda p: p.name)
@pytest.mark.usefixtures("example_secrets")
def test_the_example_recipes_are_valid(work, recipe):
    assert "Warnings  none" in work.cli("check", "-c", recipe).output
