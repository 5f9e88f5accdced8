"""Which writer a recipe is, and what happens where two of them meet."""

import shutil

import pytest
import yaml

from ingest import Config
from ingest.catalog.write import identity
from ingest.io.addresses import LOGIN_KEY, address
from ingest.pipeline.systems import system_in_options
from tests.support.workspace import Workspace, messages, step, urn

ORDERS = urn("main.orders")
PLUGIN = """
from pydantic import SecretStr
from ingest import Config, Source, column, dataset
class Options(Config):
    host: str
    username: str = "me"
    password: SecretStr
class Remote(Source):
    config: Options
    def read(self, ctx):
        yield dataset("remote", f"{self.config.host}.t", columns=[column("id")])
"""


def unnamed(work, path, source, *tags):
    transformers = [step("add_tags", tags=[*tags])] if tags else []
    return work.write(path, yaml.safe_dump({"source": source, "transformers": transformers}))


def region(work, name, columns="id int"):
    recipe = unnamed(work, f"{name}/recipe.yml", step("sqlite", path="${RECIPE_DIR}/shop.db"), name)
    work.sql(f"create table orders ({columns}); create table {name} (id int)", f"{name}/shop.db")
    return recipe


def writer(work, recipe, **options):
    return work.run(recipe, **options)["pipeline"]


def test_recipes_of_one_name_that_read_two_systems_are_two_writers(anywhere):
    work = anywhere
    eu, us = region(work, "eu"), region(work, "us")
    for _ in range(2):
        reports = [work.run(eu), work.run(us)]
        assert [report["pipeline"] for report in reports] == ["sqlite:recipe", "sqlite:recipe~2"]
        assert [report["warnings"] for report in reports] == [[], []]
    assert work.tags(ORDERS) == ["eu", "us"]
    assert not work.removed("main.eu")
    assert work.json("plan", "-c", us)["entities"] == []


def test_two_new_recipes_may_start_at_the_same_moment(work):
    work.replay([], name="other")
    processes = [work.spawn("run", "-c", region(work, name)) for name in ("eu", "us", "asia")]
    outputs = [process.communicate()[0] for process in processes]
    assert [process.returncode for process in processes] == [0, 0, 0], outputs
    assert work.tags(ORDERS) == ["asia", "eu", "us"]


def test_a_name_that_is_taken_between_choosing_and_locking_is_given_up(anywhere, monkeypatch):
    work, choose = anywhere, identity.choose_writer
    work.replay([], name="other")
    rivals = [region(work, "eu")]

    def choose_and_dawdle(*arguments):
        name = choose(*arguments)
        if rivals:
            work.spawn("run", "-c", rivals.pop()).communicate()
        return name

    monkeypatch.setattr(identity, "choose_writer", choose_and_dawdle)
    assert writer(work, region(work, "us")) == "sqlite:recipe~2"
    assert work.tags(ORDERS) == ["eu", "us"]


@pytest.mark.parametrize("place", ["elsewhere/shop.yml", "renamed.yml", "elsewhere/renamed.yml"])
def test_a_moved_recipe_is_the_same_writer(work, place):
    work.sql("create table orders (id int)")
    recipe = unnamed(work, "shop.yml", step("sqlite", path="shop.db"))
    work.run(recipe)
    (work.folder / "elsewhere").mkdir()
    assert writer(work, recipe.rename(work.folder / place)) == "sqlite:shop"


def test_a_recipe_may_be_moved_and_edited_at_once(work):
    work.sql("create table orders (id int)")
    old = unnamed(work, "shop.yml", step("sqlite", path="shop.db"), "old")
    work.run(old)
    old.unlink()
    work.run(unnamed(work, "elsewhere/shop.yml", step("sqlite", path="shop.db"), "new"))
    assert work.tags(ORDERS) == ["new"]


def test_a_folder_may_move_with_its_database(work):
    work.run(region(work, "eu"))
    shutil.move(work.folder / "eu", work.folder / "europe")
    work.sql("drop table eu", "europe/shop.db")
    report = work.run(work.folder / "europe/recipe.yml")
    assert report["pipeline"] == "sqlite:recipe"
    assert work.removed("main.eu")
    assert report["warnings"] == []


def test_two_recipes_of_one_name_on_one_system_keep_their_own_tags(work):
    work.sql("create table orders (id int)")
    for team in ("red", "blue", "red"):
        work.run(unnamed(work, f"{team}/recipe.yml", step("sqlite", path="shop.db"), team))
    assert work.tags(ORDERS) == ["blue", "red"]


def test_a_failed_run_takes_no_name(work):
    work.sql("create table orders (id int)")
    work.run(unnamed(work, "shop.yml", step("sqlite", path="misspelt.db")), code=1)
    assert writer(work, unnamed(work, "shop.yml", step("sqlite", path="shop.db"))) == "sqlite:shop"


def test_a_plugin_is_known_by_its_host_and_not_by_its_login(work):
    work.write("plugins/remote.py", PLUGIN)

    def run(**options):
        return writer(work, unnamed(work, "r.yml", step("remote", **options)))

    assert run(host="eu", password="first-secret") == "remote:r"
    assert run(host="us", password="first-secret") == "remote:r~2"
    assert run(host="eu", password="second-secret", username="you") == "remote:r"
    assert "secret" not in str(work.query("SELECT provenance FROM run"))


def test_postgres_is_known_by_its_server_and_database(tmp_path, monkeypatch, postgres_server):
    monkeypatch.chdir(tmp_path)
    work, (one, two) = Workspace(tmp_path), (postgres_server.new_database() for _ in range(2))
    one.sql("CREATE TABLE t (id int)")
    two.sql("CREATE TABLE t (id int)")
    one.sql(f"CREATE ROLE reader_{one.database} LOGIN PASSWORD 'another'")
    url = one.url.set(username=f"reader_{one.database}", password="another")
    options = [one.config, two.config, {"sqlalchemy_uri": url.render_as_string(False)}]
    recipes = (unnamed(work, "r.yml", step("postgres", **each)) for each in options)
    assert [writer(work, r) for r in recipes] == ["postgres:r", "postgres:r~2", "postgres:r"]


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("postgresql+psycopg://me:p@/s?s@DB:5432/shop?sslmode=require", "postgresql://db/shop"),
        ("postgresql://me@/shop?host=/run/pg&password=x", "postgresql:///shop?host=/run/pg"),
        ("mongodb://me:x@b:27017,a:27018/?authSource=admin", "mongodb://a:27018,b"),
        ("mssql:///?odbc_connect=Server%3Ddb%3BPWD%3Dx", "mssql:?Server=db"),
        ("https://looker.example/", "https://looker.example"),
        ("https://api.example/v1?token=a@b", "https://api.example/v1"),
    ],
)
def test_an_address_has_no_login(url, expected):
    assert address(url) == expected


def test_unnamed_recipes_into_files_keep_their_own_state(work):
    counting = PLUGIN + "        ctx.state['n'] = ctx.state.get('n', 0) + 1\n"
    work.write("plugins/remote.py", counting + "        ctx.warn(str(ctx.state['n']))")
    counts = []
    for host in ("eu", "us", "eu"):
        recipe = {"source": step("remote", host=host, password="secret"), "sink": step("blackhole")}
        counts.append(work.run(work.write("r.yml", recipe))["warnings"][0]["message"])
    assert counts == ["1", "1", "2"]


def named(work, name, **options):
    return work.recipe(step("sqlite", path=f"{name}/shop.db", **options), name=name)


def test_a_urn_of_another_system_fails_in_the_newcomer(anywhere):
    work = anywhere
    region(work, "eu", "id int, eu_only int")
    region(work, "us", "id int, us_only int")
    for _ in range(2):
        work.run(named(work, "eu"))
        assert "platform_instance" in work.cli("plan", "-c", named(work, "us"), code=3).output
        report = work.run(named(work, "us"), code=3)
        assert ORDERS in messages(report, "failures")
        assert [*work.fields(ORDERS)] == ["id", "eu_only"]
    assert not work.removed("main.us")

    report = work.run(named(work, "us", platform_instance="us"))
    assert [*work.fields(urn("us.main.orders"))] == ["id", "us_only"]
    work.cli(*messages(report).rpartition("withdraw them: ingest ")[2].split(), "--yes")
    assert work.removed(urn("main.us"))
    assert not work.removed(ORDERS)
    assert work.run(named(work, "us", platform_instance="us"))["warnings"] == []


def test_a_replica_is_fine_until_its_columns_differ(work):
    for name in ("eu", "us"):
        region(work, name)
        assert work.run(named(work, name))["warnings"] == []
    work.sql("alter table orders add column added int", "us/shop.db")
    work.run(named(work, "us"), code=3)
    assert [*work.fields(ORDERS)] == ["id"]
    work.sql("alter table orders add column added int", "eu/shop.db")
    work.run(named(work, "eu"))
    work.run(named(work, "us"))
    assert [*work.fields(ORDERS)] == ["id", "added"]


def test_the_newcomer_gets_a_urn_that_the_other_has_dropped(work):
    region(work, "eu", "eu_only int")
    region(work, "us", "us_only int")
    work.run(named(work, "eu"))
    work.sql("drop table orders", "eu/shop.db")
    work.run(named(work, "eu"))
    work.run(named(work, "us"))
    assert [*work.fields(ORDERS)] == ["us_only"]


@pytest.mark.parametrize(
    ("keys", "is_login"),
    [
        ("username db_user api_key sslmode private_key_path authMechanism accessToken", True),
        ("keyspace project_key author space_key passengers category", False),
    ],
)
def test_a_login_is_known_by_whole_words(keys, is_login):
    assert [key for key in keys.split() if bool(LOGIN_KEY.search(key)) != is_login] == []


def test_a_side_file_names_no_system_but_an_address_does():
    class Options(Config):
        output_url: str = "https://me:secret@one/api"
        log_path: str = "today.log"

    assert system_in_options(Options(), files=True) == "output_url=https://one/api"
