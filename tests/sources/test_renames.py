"""Curation follows the renames that lake tables, dbt and query logs show."""

import json
import shutil

import pytest

from ingest import Source, column, dataset
from ingest.sources.s3.source import S3Source
from ingest.testing import check_source
from tests.support import dbt
from tests.support.curation import tag, tagged
from tests.support.workspace import entry, step, urn


def delta(work, table, id="d-1", **columns):
    """Add a commit. Each column has its physical name, or None without column mapping."""
    key = "delta.columnMapping.physicalName"
    fields = [
        {"name": name, "type": "string", "metadata": {key: physical} if physical else {}}
        for name, physical in columns.items()
    ]
    schema = json.dumps({"type": "struct", "fields": fields})
    version = len([*work.folder.glob(f"lake/{table}/_delta_log/*")])
    commit = {"metaData": {"id": id, "schemaString": schema}}
    work.write(f"lake/{table}/_delta_log/{version:020}.json", commit)


def iceberg(work, table, outer, inner, id=2):
    struct = {"type": "struct", "fields": [{"id": id, "name": inner, "type": "string"}]}
    schema = {"type": "struct", "fields": [{"id": 1, "name": outer, "type": struct}]}
    version = len([*work.folder.glob(f"lake/{table}/metadata/*")]) + 1
    content = {"table-uuid": "i-1", "schema": schema}
    work.write(f"lake/{table}/metadata/v{version}.metadata.json", content)


@pytest.fixture
def lake(work):
    for number in range(3):
        work.write(f"lake/other{number}/a.csv", "n\n1\n")
    return step("s3", path_specs=[{"include": f"{work.folder}/lake/{{table}}"}])


def in_lake(work, name):
    [found] = (each for each in work.urns() if f"/{name}," in each)
    return found


def test_a_delta_table_that_is_moved_and_gets_column_mapping(work, lake):
    delta(work, "people", email=None, phone=None)
    work.run(lake)
    tag(work, in_lake(work, "people"), "gold")
    tag(work, in_lake(work, "people"), "pii", "email")
    tag(work, in_lake(work, "people"), "dropped", "phone")
    delta(work, "people", mail="email", fax="col-7")
    (work.folder / "lake/people").rename(work.folder / "lake/clients")
    work.run(lake)
    assert tagged(work) == {"gold": "clients", "pii": "clients:mail", "dropped": "clients:phone"}


def test_copies_of_a_table_are_not_taken_for_it(work, lake):
    delta(work, "people", email="col-1")
    work.run(lake)
    tag(work, in_lake(work, "people"), "gold")
    for copy in ("first", "second"):
        shutil.copytree(work.folder / "lake/people", work.folder / "lake" / copy)
    shutil.rmtree(work.folder / "lake/people")
    check_source(S3Source, lake["config"])
    work.run(lake)
    tag(work, in_lake(work, "first"), "pii", "email")
    delta(work, "first", mail="col-1")
    work.run(lake)
    assert tagged(work) == {"gold": "people", "pii": "first:mail"}


def test_icebergs_nested_fields_are_followed(work, lake):
    iceberg(work, "people", "home", "zip")
    check_source(S3Source, lake["config"])
    work.run(lake)
    tag(work, in_lake(work, "people"), "pii", "home.zip")
    iceberg(work, "people", "address", "code")
    work.run(lake)
    assert tagged(work) == {"pii": "people:address.code"}
    iceberg(work, "people", "address", "city", id=3)
    work.run(lake)
    assert tagged(work) == {"pii": "people:address.code"}


def test_a_dbt_node_is_followed_and_its_table_is_left_to_the_warehouse(work):
    def run(**more):
        others = [dbt.model(f"m{number}", "select 1 as n") for number in range(3)]
        work.run(dbt.project(work, dbt.model("orders", "select 1 as n", **more), *others))

    table = urn("db.s.orders", "postgres")
    run()
    work.replay([entry(table, "status", {"removed": False})], name="warehouse")
    tag(work, table, "stored")
    tag(work, dbt.dbt_urn("orders"), "gold")
    run(alias="sales")
    assert tagged(work) == {"gold": "sales", "stored": "orders"}


SQLITE = step("sqlite", path="shop.db")
LOG = step("sql-queries", query_file="log.jsonl", platform="sqlite", default_db="main")


def execute(work, *statements):
    """Run the statements on the database, and add them to its log."""
    log = work.folder / "log.jsonl"
    lines = log.read_text().splitlines() if log.exists() else []
    for sql in statements:
        work.sql(sql)
        lines.append(json.dumps({"query": sql, "timestamp": 1_700_000_000 + 60 * len(lines)}))
    work.write("log.jsonl", "\n".join(lines))


@pytest.fixture
def shop(work):
    work.sql("".join(f"CREATE TABLE {name} (email text);" for name in ("people", "a", "b", "c")))
    work.run(SQLITE)
    tag(work, "people", "gold")
    tag(work, "people", "pii", "email")


@pytest.mark.parametrize("log_is_first", [True, False])
def test_a_logged_rename_counts_once_the_old_name_has_gone(work, shop, log_is_first):
    runs = [lambda: work.run(LOG, name="log"), lambda: work.run(SQLITE)]
    first, second = runs if log_is_first else runs[::-1]
    execute(work, "ALTER TABLE people RENAME TO clients")
    first()
    assert tagged(work) == {"gold": "people", "pii": "people:email"}
    report = second()
    assert tagged(work) == {"gold": "clients", "pii": "clients:email"}
    work.rollback(report)
    assert tagged(work) == {"gold": "people", "pii": "people:email"}


def test_a_log_that_ends_in_the_middle_of_a_swap_moves_nothing(work, shop):
    execute(work, "ALTER TABLE people RENAME TO people_old")
    work.run(LOG, name="log")
    execute(work, "CREATE TABLE people (email text)")
    work.run(SQLITE)
    work.run(LOG, name="log")
    assert tagged(work) == {"gold": "people", "pii": "people:email"}
    work.sql("DROP TABLE people")
    work.run(SQLITE)
    assert tagged(work) == {"gold": "people", "pii": "people:email"}


def test_scripts_only_describe_a_rename(work, shop):
    work.write("sql/one.sql", "ALTER TABLE people RENAME TO clients")
    work.sql("ALTER TABLE people RENAME TO clients")
    work.run(SQLITE)
    work.run(step("sql-files", path="sql", platform="sqlite", default_db="main"), name="scripts")
    assert tagged(work) == {"gold": "people", "pii": "people:email"}


@pytest.mark.parametrize(
    ("ids", "complaint"),
    [
        ([("1", {}), ("1", {})], "have one `system_id`"),
        ([("1", {"a": "1", "b": "1"})], "Two columns"),
        ([("1", {"z": "1"})], "not in its schema: z"),
        ([(None, {"a": "1"})], "only with a `system_id`"),
    ],
)
def test_the_contract_refuses_unsound_ids(ids, complaint):
    class Tables(Source):
        def read(self, ctx):
            for number, (own, column_ids) in enumerate(ids):
                unit = dataset("acme", f"t{number}", columns=[column("a"), column("b")])
                unit.system_id, unit.column_ids = own, column_ids
                yield unit

    with pytest.raises(AssertionError, match=complaint):
        check_source(Tables)
