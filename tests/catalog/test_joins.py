"""How tables join: from each kind of evidence, through changes, and as derived state."""

import json
import random

from sqlalchemy import delete, select

from ingest.catalog.index.current import by_urn
from ingest.catalog.index.joins import JOINS, MAY_STATE_JOINS, STATED
from ingest.catalog.index.writer import Indexer
from ingest.catalog.read.joins import all_joins, partners_of
from ingest.catalog.store.bodies import Bodies
from ingest.catalog.store.tables import derived, posting
from ingest.lineage import TableJoin, Write, upstream_lineage
from ingest.model.urn import field_urn
from tests.catalog.test_assets_derived import Allowed
from tests.catalog.test_upgrade import make_it_0001
from tests.support import dbt, shop
from tests.support.seeds import each_seed
from tests.support.workspace import entry, step, urn

SHOP = """
create table customers (id integer primary key, name text);
create table orders (id integer primary key, customer_id references customers (id), note text);
create view named as select name from orders o join customers c on c.id = o.customer_id;
"""
A, B, C = TABLES = [urn(f"db.s.{name}", "postgres") for name in "abc"]


def joins(work, table):
    return [
        (
            join["name"].rpartition(".")[2],
            " ".join(map("=".join, join["keys"])),
            ", ".join(join["evidence"]),
            join["count"],
        )
        for join in work.json("joins", table)
    ]


def log(work, *queries, **top):
    lines = (
        json.dumps({"query": sql, "timestamp": 1_700_000_000 + number})
        for number, sql in enumerate(queries)
    )
    place = {"platform": "postgres", "default_db": "db", "default_schema": "s"}
    path = work.write("log.jsonl", "\n".join(lines))
    return work.run(step("sql-queries", query_file=str(path), **place), name="log", **top)


def know_tables(work, **columns):
    schemas = [shop.schema(t, *columns.get(n, "xy")) for n, t in zip("abc", TABLES, strict=True)]
    work.replay(schemas, name="tables")


def test_a_key_and_a_view_are_one_join_from_either_side(anywhere):
    anywhere.sql(SHOP)
    anywhere.run(step("sqlite", path=str(anywhere.folder / "shop.db")))
    assert joins(anywhere, "orders") == [("customers", "customer_id=id", "foreign key, view", 2)]
    assert joins(anywhere, "customers") == [("orders", "id=customer_id", "foreign key, view", 2)]
    assert joins(anywhere, "named") == []
    assert "customer_id = id" in anywhere.cli("joins", "orders").stdout


def test_queries_count_by_their_runs_and_roll_back(work):
    know_tables(work)
    report = log(
        work,
        *["select 1 from a join b on a.x = b.y"] * 3,
        *["insert into c select a.x, a.y from b, a where b.y = a.x"] * 2,
        "select 1 from a join c using (x, y)",
    )
    assert joins(work, A) == [("b", "x=y", "query", 5), ("c", "x=x y=y", "query", 1)]
    with work.open() as catalog, catalog.database.reading() as connection:
        a, b, c = (by_urn(connection, TABLES)[table].id for table in TABLES)
        assert {id: {*found} for id, found in partners_of(connection, [a, b]).items()} == {
            a: {b, c},
            b: {a},
        }
        assert [(table, join.urn) for table, join in all_joins(connection)] == [
            (A, B), (A, C), (B, A), (C, A)
        ]  # fmt: skip
    query = min(work.urns("query"))
    assert "join:" not in work.cli("timeline", query).stdout + work.cli("timeline", C).stdout
    work.rollback(report)
    assert joins(work, A) == []


def test_deleted_tables_and_dropped_columns_do_not_show(work):
    know_tables(work)
    log(work, "select 1 from a join b on a.x = b.y join c on c.x = a.y")
    know_tables(work, b="x")
    assert joins(work, A) == [("c", "y=x", "query", 1)]
    work.cli("delete", C, "--yes")
    assert joins(work, A) == []
    know_tables(work)
    work.cli("delete", B, "--hard", "--yes")
    assert "b" not in [name for name, *_ in joins(work, A)]


def test_joins_follow_renames(work):
    know_tables(work)
    log(
        work,
        "select 1 from a join b on a.x = b.y",
        "create view v as select 1 as n from a, b where a.y = b.y",
    )
    new = urn("db.s.new", "postgres")
    schemas = [shop.schema(A, "k", "y"), shop.schema(new, "x", "y"), shop.schema(C, "x", "y")]
    work.replay(schemas, name="tables", flags=["--allow-removals"])
    work.cli("move", B, new)
    work.cli("move", A, "--column", "x:k")
    assert sorted(each[:2] for each in joins(work, A)) == [("new", "k=y"), ("new", "y=y")]


def relationship(name, own, column, other, field):
    arguments = {"column_name": column, "to": f"ref('{other['name']}')", "field": field}
    arguments["model"] = f"{{{{ get_where_subquery(ref('{own['name']}')) }}}}"
    return dbt.node(
        f"test.shop.{name}",
        other["unique_id"],
        own["unique_id"],
        column_name=column,
        attached_node=own["unique_id"],
        test_metadata={"name": "relationships", "kwargs": arguments},
    )


def test_a_dbt_node_and_its_table_are_one_partner(work):
    a, b = (dbt.model(name, "select 1 as x, 2 as y") for name in "ab")
    c = dbt.model("c", "select a.x, b.y from db.s.a join db.s.b on a.x = b.y", a, b)
    tests = relationship("ab", a, "x", b, "y"), relationship("aa", a, "y", a, "x")
    know_tables(work)
    work.run(dbt.project(work, a, b, c, *tests), name="dbt")
    log(work, "select 1 from a join b on a.x = b.y")
    expected = [("b", "x=y", "dbt test, model, query", 3), ("a", "x=y", "dbt test", 1)]
    assert joins(work, A) == expected
    assert joins(work, dbt.dbt_urn("a")) == expected


def test_keys_and_tests_show_after_an_upgrade(work):
    work.sql(SHOP.partition("create view")[0])
    work.run(step("sqlite", path="shop.db"))
    a, b = (dbt.model(name, "select 1 as x") for name in "ab")
    work.run(dbt.project(work, a, b, relationship("ab", a, "x", b, "x")), name="dbt")
    make_it_0001(work, f"DELETE FROM posting WHERE origin = '{MAY_STATE_JOINS}'")
    assert joins(work, "orders") == [("customers", "customer_id=id", "foreign key", 1)]
    assert joins(work, A) == [("b", "x=x", "dbt test", 1)]


def test_sql_files_and_their_procedures_have_joins(work):
    work.write(
        "all.sql",
        """create table a (x int, y int); create table b (x int, y int);
        create table c as select a.x from a join b on a.x = b.y;
        create procedure p() language plpgsql as $$ begin
            insert into c select a.x from a join b on a.y = b.y; end $$;""",
    )
    place = {"platform": "postgres", "default_db": "db", "default_schema": "s"}
    work.run(step("sql-files", path="all.sql", **place))
    assert joins(work, A) == [("b", "x=y", "job", 1), ("b", "y=y", "job", 1)]


def said(chance):
    """Yield what one run says: keys, views' joins and ends of tests."""
    for number, table in enumerate(TABLES):
        other, (own, theirs) = chance.choice(TABLES), chance.choices("xy", k=2)
        schema = shop.schema(table, "x", "y")
        key = {
            "name": "key",
            "sourceFields": [field_urn(table, own)],
            "foreignFields": [field_urn(other, theirs)],
            "foreignDataset": other,
        }
        schema["aspect"]["json"]["foreignKeys"] = [key] * chance.randint(0, 1)
        join = TableJoin.of(*chance.choices(TABLES, k=2), [(own, theirs)])
        lineage = upstream_lineage(Write(table, "CREATE", (other,), kind="VIEW", joins=(join,)))
        test = {"type": "dbt", "entity": table, "field": field_urn(table, own)}
        info = {
            "type": "CUSTOM",
            "customAssertion": test | {"nativeParameters": {"to": "t", "field": theirs}},
            "customProperties": {"dbt_unique_id": chance.choice("ab")},
        }
        assertion = entry(f"urn:li:assertion:{number}", "assertionInfo", info)
        yield from chance.sample([schema, entry(table, "upstreamLineage", lineage), assertion], 2)


def state(connection):
    rows = connection.execute(select(derived).where(derived.c.kind.in_([JOINS, STATED])))
    return sorted(map(tuple, rows))


@each_seed(2)
def test_the_index_equals_a_fresh_computation(work, seed):
    chance, seen = random.Random(seed), set()
    for number in range(20):
        kind = chance.choice(["run", "run", "delete", "rollback", "restore"]) if number else "run"
        if kind == "run":
            work.replay([*said(chance)], name=chance.choice("pq"), flags=["--allow-removals"])
        elif kind == "delete":
            name = chance.choice([*TABLES, "urn:li:assertion:0"])
            work.cli(kind, name, "--yes", *["--hard"] * (number % 2), code=Allowed((0, 1, 2)))
        else:
            run = chance.choice(work.runs())["run_id"]
            work.cli(kind, "--run-id", run, "--yes", code=Allowed((0, 1, 2)))
        with work.open() as catalog, catalog.database.writing() as connection:
            kept = state(connection)
            connection.execute(delete(derived).where(derived.c.kind.in_([JOINS, STATED])))
            connection.execute(delete(posting).where(posting.c.origin == MAY_STATE_JOINS))
            indexer = Indexer(connection, Bodies(connection))
            indexer.derive_all()
            indexer.flush()
            assert state(connection) == kept
            seen.update(kind for _, join in all_joins(connection) for kind in join.evidence)
    assert seen == {"foreign key", "dbt test", "view"}
