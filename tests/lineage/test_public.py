"""Lineage through the public names alone, as a plugin uses it."""

import re
import weakref

import pytest

from ingest import Context, KnownDataset, Namer, Run, field_urn
from ingest.lineage import (
    ColumnEdge,
    Query,
    QueryLog,
    ResultColumn,
    Rows,
    SqlTracer,
    TableSchema,
)
from tests.support.workspace import PROJECT, messages, step, urn

EXAMPLES = re.findall(
    r"```python\n(.*?)```", (PROJECT / "docs/concepts/lineage.md").read_text(), re.DOTALL
)
REPORTS, HISTORY = EXAMPLES
ORDERS, TOTALS = (urn(f"shop.public.{name}", "postgres") for name in ("orders", "totals"))
REVENUE = urn("revenue", "reports")


def plugin(work, name, code, **config):
    work.write(f"plugins/{name}.py", code)
    return step(name, **config)


def column_edges(work, dataset):
    edges = work.get(dataset)["upstreamLineage"]["fineGrainedLineages"]
    return {edge["downstreams"][0]: edge["upstreams"] for edge in edges}


def tracer(**options):
    return SqlTracer(Context(Run("run", "writer")), Namer("postgres"), **options)


def test_a_long_run_frees_the_cycles_that_outlive_a_statement(monkeypatch):
    monkeypatch.setattr("ingest.lineage.engine._TRACES_PER_FULL_COLLECTION", 3, raising=False)
    sql, target = tracer(find=lambda _: None), TableSchema(TOTALS, ["n"])
    sql.trace(Query("select 1 as n", target))
    first = weakref.ref(target)
    del target
    for _ in range(2):
        sql.trace(Query("select 1 as n", TableSchema(REVENUE, ["n"])))
    assert first() is None


def test_the_example_traces_a_query(work):
    report = work.run(plugin(work, "reports", REPORTS))
    assert report["warnings"] == []
    assert column_edges(work, REVENUE) == {
        field_urn(REVENUE, "customer"): [field_urn(ORDERS, "customer")],
        field_urn(REVENUE, "total"): [field_urn(ORDERS, "amount")],
    }


def test_a_query_that_cannot_be_traced_is_reported_and_keeps_no_edge_of_another(work):
    work.run(plugin(work, "reports", REPORTS))
    assert column_edges(work, REVENUE)
    report = work.run(plugin(work, "broken", REPORTS.replace("group by", "group by (")))
    assert f"A query cannot be traced: {REVENUE}: it does not parse" in messages(report)
    assert "upstreamLineage" not in work.get(REVENUE)


def test_what_is_guessed_is_reported(work):
    code = REPORTS.replace("from orders", "from orders, refunds").replace(', schema="public"', "")
    warnings = messages(work.run(plugin(work, "reports", code)))
    assert f"cannot be traced for certain: {REVENUE}: customer, total" in warnings
    assert f"its URN may be wrong: {REVENUE}: orders, refunds" in warnings


def test_the_example_log_gives_what_sql_queries_gives(work):
    entries = [
        {"timestamp": time, "user": user, "query": sql}
        for time, user, sql in re.findall(r'\("(2024.*?)", "(.*?)", "(.*?)"\)', HISTORY)
    ]
    names = {"platform": "postgres", "default_db": "shop", "default_schema": "public"}
    built_in = step("sql-queries", query_file=str(work.write("log.json", entries)), **names)
    expected, found = (
        [(each["entityUrn"], each["aspectName"], each["aspect"]) for each in work.to_file(source)]
        for source in (built_in, plugin(work, "history", HISTORY))
    )
    assert found == expected
    kinds = {name for dataset, name, _ in found if dataset == TOTALS}
    assert kinds >= {"upstreamLineage", "operation", "datasetUsageStatistics"}


def test_a_plugins_log_adds_up_and_counts_an_execution_once(work):
    work.run(plugin(work, "history", HISTORY))
    once = work.export()
    assert work.run(plugin(work, "history", HISTORY))["changes"]["changed"] == 0
    assert work.export().count(b'"totalSqlQueries":1') == once.count(b'"totalSqlQueries":1') == 2
    later = HISTORY.replace("05-01", "05-02").replace("from orders", "from refunds")
    work.run(plugin(work, "later", later))
    upstreams = {each["dataset"] for each in work.get(TOTALS)["upstreamLineage"]["upstreams"]}
    assert upstreams == {ORDERS, urn("shop.public.refunds", "postgres")}


def test_a_time_in_the_future_fails_and_expires_nothing(work):
    code = HISTORY.replace("2024-05-01 09:30", "2999-05-01 09:30")
    report = work.run(plugin(work, "history", code), code=3)
    assert "query history: its time is out of range" in messages(report, "failures")
    assert column_edges(work, TOTALS) == {field_urn(TOTALS, "total"): [field_urn(ORDERS, "amount")]}


def test_a_log_takes_schemas_from_its_source(work):
    code = HISTORY.replace("totals (total)", "totals").replace("Namer, ", "KnownDataset, Namer, ")
    known = f"{{{TOTALS!r}: KnownDataset({TOTALS!r}, ['grand'])}}"
    work.run(plugin(work, "history", code.replace("self.config)", f"find={known}.get)")))
    assert column_edges(work, TOTALS) == {field_urn(TOTALS, "grand"): [field_urn(ORDERS, "amount")]}


def test_a_misspelt_output_is_refused():
    with pytest.raises(ValueError, match="'query' cannot be omitted"):
        QueryLog(Context(Run("run", "writer")), Namer("postgres"), omit=["query"])


def test_a_tracer_expands_a_star_by_the_schemas_that_it_is_given():
    sql = tracer(find={ORDERS: KnownDataset(ORDERS, ["id"])}.get)
    query = Query("select * from orders", TableSchema(TOTALS), "shop", "public")
    assert sql.trace(query).edges == [ColumnEdge("id", ((ORDERS, "id"),))]
    sql.set_schema(TableSchema(ORDERS, ["key"], complete=True))
    assert sql.trace(query).edges == [ColumnEdge("key", ((ORDERS, "key"),))]


def test_a_query_can_select_from_the_result_of_another():
    sql, orders = tracer(), TableSchema(ORDERS, ["amount"], complete=True)
    doubled = sql.select("select amount * 2 as twice from given", {"given": orders})
    rows = sql.select("select * from doubled", {"doubled": doubled})
    assert rows.columns == [ResultColumn("twice", [(orders, "amount")], "amount * 2")]
    assert rows.upstreams == [orders]
    assert rows.complete
    by_hand = Rows([ResultColumn("a", [(orders, "amount")])])
    (column,) = sql.select("select a as b from t", {"t": by_hand}).columns
    assert column == ResultColumn("b", [(orders, "amount")])
    assert "does not parse" in sql.select("select (", {}).problem
