"""The keys on which statements join tables. The cases are model-labelled."""

# ruff: noqa: E501
import json

from ingest.model.joins import stated_joins
from tests.support.shop import schema
from tests.support.workspace import step, urn

AB = "a(x) b(p)"
CASES = [
    ("select x from a where x = y", ""),
    ("select x from a join b on a.x = b.p", AB),
    ("select x from b left join a on p = x", AB),
    ("select x from a s join b t on (t.p = s.x) and s.y > 0 and t.q = 1", AB),
    ("select x from a, b where x = p and y < q", AB),
    ("select x from a join b on a.x is not distinct from b.p", AB),
    ("select x from a join b using (id)", "a(id) b(id)"),
    ("select x from a natural join b", "a(id) b(id)"),
    ("select x from a natural join nobody", ""),
    ("select x from a join b using (id) join nobody using (id)", "a(id) b(id); a(id) nobody(id)"),
    ("select 1 as n from nobody join other using (k, m)", "nobody(k,m) other(k,m)"),
    ("select 1 as n from nobody join other on k = m", ""),
    ("select x from a join b on a.y = b.q and b.p = a.x", "a(x,y) b(p,q)"),
    ("select x from a join b on a.x = b.p where a.y = b.q", "a(x,y) b(p,q)"),
    ("select x from a join b on (a.x, a.y) = (b.p, b.q)", "a(x,y) b(p,q)"),
    ("select x from a join b s on x = s.p join b t on y = t.p", f"{AB}; a(y) b(p)"),
    ("select s.x from a s join a t on s.y = t.id", "a(id) a(y)"),
    ("select x from a join b on a.x::text = cast(b.p as text)", AB),
    ("with s as (select x as k from a) select q from s join b on k = p", AB),
    ("with s as (select x::int as k from a), t as (select * from s) select q from t join b on k = p", AB),
    ("with s as (select * from nobody) select x from s join a on s.k = x", "a(x) nobody(k)"),
    ("select q from (select x from a group by x) s join b on s.x = b.p", AB),
    ("with s as (select x, q from a join b on x = p) select * from s where x = q", AB),
    ("select x from a where exists (select 1 from b where p = a.x)", AB),
    ("select x from a join b on a.x = b.p or a.y = b.q", ""),
    ("select x from a join b on not a.x = b.p", ""),
    ("select x from a join b on a.x between b.p and b.q", ""),
    ("select x from a join b on a.x + 1 = b.p", ""),
    ("select x from a join b on lower(a.x) = lower(b.p)", ""),
    ("select x from a join b on a.x = a.y", ""),
    ("select q from (select max(x) as k from a) s join b on k = p", ""),
    ("select q from (select k::int as k from (select x + 1 as k from a) r) s join b on k = p", ""),
    ("select q from (select lag(x::int) over () as k from a) s join b on k = p", ""),
    ("select q from (select first_value(x) over () as k from a) s join b on k = p", ""),
    ("select q from (select x from a union select y from a) s join b on x = p", ""),
    ("select q from (select x::int from a union select y + 1 from a) s join b on x = p", ""),
    ("select q from (select x from a union select x + 1 from a) s join b on x = p", ""),
    ("select q from a, unnest(a.x) as k, b where k = p", ""),
    ("select q from a, unnest(a.x) as u(k), b where u.k = p", ""),
    ("with s as (select x from a join b on x = p) select id from a", ""),
]  # fmt: skip
SCRIPTS = [
    ("update {} n set v = x from a where a.y = n.k", "a(y) n(k)"),
    ("create temp table w as select x from a join b on x = p; create table {} as select x from w", AB),
    ("create temp table v as select x from a; create table {} as select q from v join b on x = p", AB),
    ("insert into {0} (v) select x from a join b on x = p; insert into {0} (v) select x from a join b using (id)", f"a(id) b(id); {AB}"),
    ("create table t1 as select x from a; create table {} as select q from t1 join b on x = p; drop table t1", AB),
    ("create table t2 as select x from a join b on x = p; alter table t2 rename to {}", AB),
]  # fmt: skip


def joins_of(work, statements):
    known = {"a": ("id", "x", "y"), "b": ("id", "p", "q")}
    work.replay([schema(urn(f"db.s.{n}", "postgres"), *c) for n, c in known.items()], name="known")
    lines = (
        json.dumps({"query": sql.format(f"n{i}"), "session_id": str(i)})
        for i, sql in enumerate(statements)
    )
    log = work.write("log.jsonl", "\n".join(lines))
    place = {"platform": "postgres", "default_db": "db", "default_schema": "s"}
    work.run(step("sql-queries", query_file=str(log), **place))

    def side(table, keys):
        return f"{table.split(',')[1].removeprefix('db.s.').rstrip('0123456789')}({','.join(keys)})"

    with work.open() as catalog:
        for number in range(len(statements)):
            body = catalog.get(urn(f"db.s.n{number}", "postgres"))[1]["upstreamLineage"]
            joins = sorted(join for join, _ in stated_joins("upstreamLineage", body))
            yield "; ".join(
                " ".join(map(side, join[:2], zip(*join.keys, strict=True))) for join in joins
            )


def test_only_certain_pairs_are_given(work):
    found = joins_of(work, [f"create table {{}} as {sql}" for sql, _ in CASES])
    assert [*zip(dict(CASES), found, strict=True)] == CASES


def test_joins_pass_through_temporary_and_staging_tables(work):
    assert [*zip(dict(SCRIPTS), joins_of(work, dict(SCRIPTS)), strict=True)] == SCRIPTS
