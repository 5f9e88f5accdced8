import pytest

from tests.lineage.more_cases import OTHERS, PARTLY_KNOWN, POSTGRES, SCHEMAS
from tests.support.sql import all_edges, edges, follow, short

CASES = [("postgres", *case) for case in POSTGRES] + OTHERS


@pytest.mark.parametrize(("dialect", "sql", "answer"), CASES)
def test_with_known_schemas_every_edge_is_found(dialect, sql, answer):
    found = follow(dialect, sql, SCHEMAS)
    assert [(each.problem, each.untraced) for each in found] == [(None, [])] * len(found)
    assert edges(found) == all_edges(answer)


@pytest.mark.parametrize("known", [slice(0), slice(1), slice(1, 2), slice(2, 0, -1)], ids=str)
@pytest.mark.parametrize(("dialect", "sql", "answer"), CASES)
def test_with_few_columns_known_no_edge_is_wrong_and_gaps_are_counted(dialect, sql, answer, known):
    def top_level(found):
        return {tuple(".".join(name.split(".")[:2]) for name in edge) for edge in found}

    schemas = {table: columns[known] for table, columns in SCHEMAS.items() if columns[known]}
    lineages = follow(dialect, sql, schemas, complete=False)
    found, right = top_level(edges(lineages)), top_level(all_edges(answer))
    assert found <= right
    assert found == right or any(lineage.untraced for lineage in lineages)


@pytest.mark.parametrize(("dialect", "sql", "answer", "counted"), PARTLY_KNOWN)
def test_with_some_schemas_only_what_is_certain_is_given(dialect, sql, answer, counted):
    found = follow(dialect, sql, {"a": SCHEMAS["a"]})
    assert edges(found) == all_edges(answer)
    assert (bool(found[-1].untraced), found[-1].problem) == (counted, None)


def test_an_edge_says_whether_it_is_a_copy_and_else_gives_the_masked_expression():
    sql = "create table n as select k, y from (select x * 42 || 'secret' as k, y from a) s"
    (write,) = follow("postgres", sql, SCHEMAS)[0].writes
    assert [edge.expression for edge in write.columns] == ["x * ? || ?", None]


@pytest.mark.parametrize(
    ("sql", "reads"),
    [
        ("select x from a join b using (id) where q > 0", {"a": "id x", "b": "id q"}),
        ("with s as (select * from a) select x from s", {"a": "x"}),
        ("select * from u", {"u": "d1 d2"}),
        ("select count(*) from a", {"a": ""}),
        ("select sum(k) as total from m group by j order by total", {"m": "j k"}),
        ("update t set c1 = x from a where c2 = y", {"a": "x y"}),
        ("delete from t where c1 in (select x from a)", {"a": "x"}),
        ("copy (select x from a) to stdout", {"a": "x"}),
        ("create temp table s as select x from a; select x from s", {}),
    ],
)
def test_the_columns_read(sql, reads):
    found = follow("postgres", sql, SCHEMAS)[-1].reads
    assert {short(urn): " ".join(columns) for urn, columns in found.items()} == reads


@pytest.mark.parametrize(
    ("sql", "operation", "supersedes"),
    [
        ("create or replace view t as select x from a", "CREATE", True),
        ("create table t (k int)", "CREATE", True),
        ("create table if not exists t as select x as c1 from a", "CREATE", False),
        ("create or replace table t as select c1 from t, a", "CREATE", False),
        ("insert into t values (1)", "INSERT", False),
        ("copy t (c1) from '/in.csv'", "INSERT", False),
        ("update t set c1 = 1", "UPDATE", False),
        ("merge into t using a on true when matched then delete", "UPDATE", False),
        ("delete from t", "DELETE", False),
        ("truncate table t", "DELETE", False),
        ("alter table t owner to someone", "ALTER", False),
        ("drop table if exists t cascade", "DROP", False),
    ],
)
def test_operations(sql, operation, supersedes):
    (write,) = follow("postgres", sql, SCHEMAS)[0].writes
    assert (short(write.table), write.operation, write.supersedes) == ("t", operation, supersedes)


def test_a_search_path_picks_the_first_schema_that_has_the_table():
    sql = 'set search_path to "$user", other, public; select x from a; select 1 from m'
    _, known, unknown = follow("postgres", sql, SCHEMAS)
    assert [*known.reads] == ["urn:li:dataset:(urn:li:dataPlatform:postgres,db.public.a,PROD)"]
    assert unknown.incomplete_names == ["m"]


def test_a_create_that_cannot_have_made_the_known_table_did_nothing():
    assert edges(follow("postgres", "create table if not exists t as table a", SCHEMAS)) == set()


def test_shards_and_their_wildcard_are_one_table():
    sql = "select 1 from events_20240101, `events_*`, `events_2024*`"
    assert [*map(short, follow("bigquery", sql, {})[0].reads)] == ["events"]
