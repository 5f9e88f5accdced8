"""What a project finds, in which order, and what its recipes share. All in one process."""

import json
import os

import jsonschema
import pytest
import yaml

from ingest.api.errors import ConfigError
from ingest.config.redaction import Redactor
from ingest.pipeline.bridge.environment import PYTHON_VARIABLE
from ingest.pipeline.project.loading import load_project
from ingest.pipeline.recipe import load_recipe
from ingest.server.settings import load_settings
from tests.support.datahub import datahub_cli
from tests.support.workspace import step

SQLITE = "source: {type: sqlite, config: {path: shop.db}}\n"
TAGGED = "transformers: [{type: add_tags, config: {tags: [shared]}}]\n"


def project(work, **recipes):
    for name, text in recipes.items():
        work.write(f"p/{name}.yml", text if ":" in text else f"source: {{type: {text}}}")
    return load_project(["p"])


def names(found):
    return [recipe.name for recipe in found.recipes]


def waits(found):
    return {recipe.name: sorted(recipe.waits_for) for recipe in found.recipes}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glossary.yml", "version: 1\nsource: shop\nnodes: []"),
        ("glossary.yml", "source: shop\nterms:\n  - name: 'a"),
        ("glossary.yml", "version: 1\nsource: shop\nterms:\n" + "  - name: a\n" * 9000),
        ("metadata.yml", "tables:\n  source: {description: x}"),
        ("metadata.yml", "tables:\n  a: [\n"),
        ("schema.yml", "version: 2\nsources: [{name: a}]"),
        ("report.json", {"run_id": "a", "exit_code": 0, "source": "sqlite", "sink": "catalog"}),
        ("report.json", {"run_id": "a", "exit_code": 0, "recipes": [], "monitor": None}),
        ("records.json", [{"source": {"type": "a"}}]),
        ("manifest.json", {"metadata": {"source": {"type": "x"}, "text": "x" * 2**21}}),
        ("pyproject.toml", "[project]\nname = 'a'"),
        ("staging.yml", "recipes: [a.yml]\nsink: {type: catalog}"),
        ("ingest.yml", "on: push\njobs: {}"),
        ("empty.yml", "# source: {type: sqlite}\n"),
        *((name, SQLITE) for name in (".a.yml", "a.yml~", "#a.yml", "a.bak.yml", "a.yml.orig")),
        ("sub/b.yml", SQLITE),
    ],
    ids=lambda value: str(value)[:20],
)
def test_other_files_in_a_folder_are_not_run(work, name, content):
    work.write(f"p/{name}", content)
    assert names(project(work, a=SQLITE)) == ["a"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("b.yml", "source: {type: sqlite"),
        ("b.yml", "source:\n\ttype: sqlite"),
        ("b.yml", "source: sqlite"),
        ("b.yml", "source:"),
        ("b.yml", "source:\ntype: sqlite"),
        ("b.yml", "sorce: {type: sqlite}"),
        ("b.yml", "Source: {type: sqlite}"),
        ("b.yml", "type: sqlite\nconfig: {}"),
        ("b.yml", "pipeline_name: b"),
        ("b.yml", f"```yaml\n{SQLITE}```"),
        ("b.yml", f"<<<<<<< HEAD\n{SQLITE}=======\n"),
        ("b.yml", "- source:\n    type: sqlite"),
        ("b.yml", "{{{ ["),
        ("b.YML", SQLITE.encode("utf-16")),
        ("b.yaml", f"# caf\xe9\n{SQLITE}".encode("latin-1")),
        ("b.json", '{"source": {"type": "sqlite",}}'),
        ("b.toml", "[source]\ntype = sqlite"),
    ],
)
def test_a_broken_recipe_is_never_passed_over(work, name, content):
    work.write(f"p/{name}", content)
    assert sorted(names(project(work, a=SQLITE))) == ["a", "b"]
    assert "1 of 2 recipes failed" in work.cli("check", "-c", "p", code=2).output


def test_a_recipe_may_be_called_ingest_yml(work):
    assert names(project(work, a=SQLITE, ingest=SQLITE)) == ["a", "ingest"]
    assert "The recipe is valid" in work.cli("check", "-c", "p/ingest.yml").output


def test_files_folders_and_globs_start_from_the_project_file_and_count_once(work):
    for name in ("a", "x/b", "y/deep/c", "y/.hidden/no", "unlisted"):
        work.write(f"p/{name}.yml", SQLITE)
    work.write("p/y/glossary.yml", "source: shop\nnodes: []")
    work.write("p/night.yml", "recipes: [x, a.yml, 'y/**/*.yml', ./a.yml]")
    work.write("d.yml", SQLITE)
    assert names(load_project(["p/a.yml", "p/night.yml", "d.yml"])) == ["b", "a", "c", "d"]


def test_some_recipes_of_a_project_keep_its_order(work):
    listed = "recipes: [{path: a.yml, after: [b, c]}, b.yml, c.yml]"
    project(work, a=SQLITE, b=SQLITE, c=SQLITE, ingest=listed)
    assert waits(load_project(["p/a.yml", "p/b.yml"])) == {"b": [], "a": ["b"]}
    assert waits(load_project(["p"], only=["a"])) == {"a": []}


def test_the_order_follows_the_kind_of_source(work):
    plugin = "from ingest import Source\nclass S(Source):\n {}\n def read(self, ctx): return []"
    work.write("p/plugins/notes.py", plugin.format("stage = 'annotations'"))
    work.write("p/plugins/log.py", plugin.format("lists = False"))
    found = project(
        work,
        a="csv-enricher",
        b="notes",
        c="log",
        d="tableau",
        e="dbt",
        f="oracle",
        g="source: {type: 'datahub:postgres'}",
        h="datahub-business-glossary",
    )
    assert "".join(names(found)) == "hfgecdab"
    assert waits(found)["g"] == ["h"]
    assert waits(found)["d"] == ["e", "f", "g", "h"]
    assert "a" in waits(found)["b"]


def test_after_overrides_the_order(work):
    found = project(work, a=f"{SQLITE}after: c.yml", b="postgres", c="dbt", d="lookml")
    assert waits(found) == {"b": [], "c": ["b"], "a": ["b", "c"], "d": ["a", "b", "c"]}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a": f"{SQLITE}after: [warehous]", "warehouse": SQLITE}, "a.yml:2.*mean `warehouse`"),
        ({"a": f"{SQLITE}after: b", "b": f"{SQLITE}after: a"}, "circle: a after b after a"),
        ({"a": f"{SQLITE}after: a"}, "circle: a after a"),
        (dict.fromkeys("ab", f"{SQLITE}pipeline_name: x"), "a.yml and p/b.yml would be one writer"),
        ({"x/a": SQLITE, "y/a": SQLITE, "ingest": "recipes: [x, y]"}, "one writer"),
        ({"a": SQLITE, "b": SQLITE, "ingest": "sink: {type: file, config: {filename: o}}"}, "same"),
        ({"a": SQLITE, "ingest": "recipes: ['*.yaml']"}, "ingest.yml:1: there is no recipe"),
        ({"a": SQLITE, "ingest": "recipe: [a.yml]"}, "mean `recipes`"),
        ({"a": SQLITE, "ingest": "recipes: [a.yml"}, "not valid YAML"),
        ({"a": SQLITE, "ingest": "source_defaults: {evn: DEV}"}, "has the option `evn`"),
        ({"x/a": SQLITE, "x/ingest": "recipes: .", "ingest": "recipes: x"}, "a project itself"),
        ({"glossary": "source: shop\nnodes: []"}, "no recipe in the folder"),
    ],
)
def test_errors_of_the_whole_project(work, files, message):
    with pytest.raises(ConfigError, match=message):
        project(work, **files)


def test_an_unreadable_name_does_not_stop_the_project(work):
    found = project(work, a=f"{SQLITE}after: shop", b=f"{SQLITE}pipeline_name: ${{NO_SUCH_NAME}}")
    assert found.recipes[1].after == ("b",)


def test_shared_settings_fill_in_what_a_recipe_leaves_out(work, monkeypatch):
    monkeypatch.setenv("FILE", "from-the-environment")
    found = project(
        work,
        ingest="x-env: &env {env: DEV}\nx-unused: ${NOT_SET}\ncatalog: c.db\n"
        "variables: {STEM: shop, FILE: '${PROJECT_DIR}/${STEM}.db', LACKING: '${NOT_SET}'}\n"
        "source_defaults: {<<: *env, platform_instance: eu, table_pattern: {deny: [tmp]}}\n"
        f"executor: {{type: inline}}\n{TAGGED}",
        a="source: {type: sqlite, config: {path: '${FILE}', env: QA, table_pattern: {allow: x}}}\n"
        "transformers: [{type: add_owners, config: {owners: ann}}]",
        b="source: {type: file, config: {path: x}}\nsink: {type: blackhole}",
        c="source: {type: file, config: {path: '${LACKING}'}}",
    )
    a, b = (recipe.load(Redactor()) for recipe in found.recipes[:2])
    config = a.source.plugin.config
    assert (config.env, config.platform_instance) == ("QA", "eu")
    assert (config.table_pattern.allow, config.table_pattern.deny) == (["x"], ["tmp"])
    assert str(config.path) == str(work.folder / "p/shop.db")
    assert [each.type for each in a.transformers] == ["add_owners", "add_tags"]
    assert a.sink.plugin.location == work.folder / "p/c.db"
    assert (b.sink.type, b.executor.type) == ("blackhole", "inline")
    with pytest.raises(ConfigError, match=r"LACKING, at p/ingest.yml:4: .*NOT_SET is not set"):
        found.recipes[2].load(Redactor())


def test_check_gives_the_project_files_lines(work):
    text = "transformers:\n  - type: add_tag\nmonitor: {rulez: []}\nnotifications: {chanels: {}}"
    project(work, a=SQLITE, b=SQLITE, ingest=text)
    output = work.cli("check", "-c", "p", code=2).output
    assert output.count("ingest.yml:2: there is no transformer called `add_tag`") == 1
    assert "ingest.yml:3: unknown key `rulez`" in output
    assert "ingest.yml:4: unknown key `chanels`" in output


def test_a_recipe_alone_finds_its_project(work):
    work.sql("CREATE TABLE orders (id INT)")
    work.write("p/ingest.yml", f"recipes: [db]\n{TAGGED}notifications: ${{NOT_SET}}")
    work.run(work.write("p/db/a.yml", SQLITE))
    assert work.tags("orders") == ["shared"]
    unlisted = load_recipe(str(work.write("p/b.yml", SQLITE)), Redactor())
    assert unlisted.transformers == []


@pytest.mark.parametrize(
    "saved", [b"s3 cret", b"s3 cret\n", b"s3 cret\r\n", b"\xef\xbb\xbfs3 cret\n"]
)
def test_a_secret_comes_from_a_file_and_is_masked_under_any_key(work, saved):
    work.write("secret", saved)
    recipe = work.recipe(step("file", path="${file:${RECIPE_DIR}/secret}"))
    assert str(load_recipe(str(recipe), Redactor()).source.plugin.config.path) == "s3 cret"
    report = work.run(recipe, code=1, flags=["--debug"])
    assert "***" in report["error"]
    assert "s3 cret" not in json.dumps([report, work.json("show", "--run-id", report["run_id"])])


def test_a_secrets_file_in_the_servers_settings(work):
    work.write("secret", "s3cret-value\n")
    text = "oidc: {issuer: 'https://a.example', client_id: a, client_secret: '${file:secret}'}"
    settings = load_settings(str(work.write("s.yml", text)))
    assert settings.oidc.client_secret.get_secret_value() == "s3cret-value"
    with pytest.raises(ConfigError, match=r"'\*\*\*' is not an environment"):
        load_settings(str(work.write("s.yml", "openlineage: {env: '${file:secret}'}")))
    with pytest.raises(ConfigError, match=r"s.yml:1: Cannot read the secret file .*gone"):
        load_settings(str(work.write("s.yml", "portal: {name: '${file:gone}'}")))


def test_only_top_level_keys_are_for_anchors(work):
    text = (
        f"x-tags: &tags {{tags: [a]}}\n{SQLITE}transformers:\n- {{type: add_tags, config: *tags}}\n"
    )
    text += "- {type: add_properties, config: {properties: {x-team: b}}}"
    recipe = load_recipe(str(work.write("a.yml", text)), Redactor())
    assert recipe.transformers[0].plugin.config.tags == ["a"]
    assert recipe.transformers[1].plugin.config.properties == {"x-team": "b"}


def test_init_starts_a_project_and_replaces_nothing(work):
    work.cli("init", "--project", "my shop", "sqlite")
    work.cli("init", "--project", "my shop", "file")
    assert "The project is valid" in work.cli("check", "-c", "my shop").output
    assert (
        "exists already" in work.cli("init", "--project", "my shop", "dbt", "file", code=2).output
    )
    assert sorted(os.listdir("my shop")) == ["file.yml", "ingest.yml", "sqlite.yml"]  # noqa: PTH208


@pytest.mark.parametrize(
    ("flags", "text"),
    [
        ([], f"{SQLITE}after: [a]\nx-a: 1"),
        (["--project"], f"{TAGGED}recipes: [a, {{path: b, after: a}}]\nx-a: 1\nmonitor: false"),
    ],
)
def test_the_schema_has_the_keys_of_projects(work, flags, text):
    schema = jsonschema.Draft7Validator(json.loads(work.cli("schema", *flags).stdout))
    schema.validate(yaml.safe_load(text))
    assert not schema.is_valid(yaml.safe_load(f"{text}\nother: 1"))


def test_one_of_datahubs_sources_takes_the_defaults_that_it_has(work, monkeypatch):
    monkeypatch.setenv(PYTHON_VARIABLE, datahub_cli()[0])
    monkeypatch.setenv("HOME", str(work.folder))
    source = step("datahub:sqlalchemy", platform="sqlite", connect_uri="sqlite:///shop.db")
    defaults = "source_defaults: {env: DEV, target_platform_instance: eu}"
    (recipe,) = project(work, a=json.dumps({"source": source}), ingest=defaults).recipes
    assert recipe.load(Redactor()).source.plugin.config.options == source["config"] | {"env": "DEV"}


def test_after_means_the_recipe_of_its_own_project(work):
    for name in "pq":
        work.write(f"{name}/ingest.yml", "recipes: [{path: b.yml, after: [a]}, a.yml]")
        for stem in "ab":
            work.write(f"{name}/{stem}.yml", "source: {type: sqlite, config: {path: shop.db}}")
    assert {recipe.name: recipe.after for recipe in load_project(["p", "q"]).recipes} == {
        "p/a.yml": (),
        "q/a.yml": (),
        "p/b.yml": ("p/a.yml",),
        "q/b.yml": ("q/a.yml",),
    }


@pytest.mark.parametrize(
    "text",
    [
        "recipes: [{path: a.yml, after: ['${file:secret}']}]",
        "recipes: [a.yml, '${file:secret}']",
        "variables: {X: '${file:secret}'}\nrecipes: [{path: a.yml, after: ['${X}']}]",
        "project_name: ${file:secret}",
    ],
)
def test_a_secret_cannot_be_a_name_in_a_project(work, text):
    work.write("secret", "s3cret-value\n")
    work.recipe(step("file", path="in.json"), name="a")
    work.write("ingest.yml", text)
    printed = work.cli("run", "-c", "ingest.yml", "--debug", code=2).output
    assert "cannot hold a secret" in printed
    stored = work.query("SELECT * FROM run")
    assert stored
    assert "s3cret-value" not in f"{printed}{stored}"


def test_a_project_may_have_a_secret_that_its_names_do_not_use(work):
    work.write("secret", "a\n")
    work.recipe(step("file", path=str(work.write("in.json", []))), name="a")
    work.write("ingest.yml", "variables: {X: '${file:secret}'}\nrecipes: [a.yml]")
    assert "cannot hold" not in work.cli("check", "-c", "ingest.yml").output
