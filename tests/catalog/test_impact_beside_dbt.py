"""What names a dbt node reads the node's table too: exposures, tests and semantic models."""

import pytest

from tests.support.dbt import dbt_urn, model, node, project, source
from tests.support.served import serving
from tests.support.workspace import counts, urn

RAW = source("raw")
TYPES = {"id": "integer", "total": "numeric", "note": "text"}
TABLE = urn("db.s.orders", "postgres")
BOARD = node("exposure.shop.weekly", "model.shop.orders", type="dashboard")
TEST = node(
    "test.shop.not_null_total",
    "model.shop.orders",
    column_name="total",
    test_metadata={"name": "not_null", "kwargs": {}},
)
MEASURES = node(
    "semantic_model.shop.sales",
    "model.shop.orders",
    entities=[{"name": "id", "type": "primary"}],
    measures=[{"name": "note", "agg": "sum", "expr": "TOTAL * 2"}, {"name": "n", "expr": 1}],
)


def shop(work, *others, columns="id, total, note"):
    sql = f"select {columns} from db.s.raw"
    orders = model("orders", sql, RAW, raw_code=sql, meta={"owner": "olga"})
    return project(work, RAW, orders, *others, built=[(RAW, TYPES), (orders, TYPES)])


def readers(work, start, column):
    graph = work.json("lineage", start, "--column", column, "--downstream")
    return {(hit["name"], *hit["uses"]) for hit in graph["nodes"][1:] if hit["urn"] != TABLE}


def test_the_table_has_the_exposures_and_the_owners_of_its_node(work):
    work.run(shop(work, BOARD))
    assert readers(work, TABLE, "note") == {("weekly", "unknown")}
    text = work.cli("lineage", TABLE, "--downstream").stdout
    assert "weekly" in text
    assert "tell olga" in text
    with serving(work) as api:
        page = api.session.get(f"{api.url}/entity/lineage", params={"urn": TABLE}).text
    assert "weekly" in page
    assert "olga" in page


@pytest.mark.parametrize("start", [TABLE, dbt_urn("orders"), urn("db.s.raw", "postgres")])
def test_a_test_reads_just_its_column(work, start):
    work.run(shop(work, TEST))
    assert ("not_null_total", "test") in readers(work, start, "total")
    assert "not_null_total" not in dict(readers(work, start, "note"))


def test_a_plan_lists_a_test_last_unless_it_goes_too(work):
    work.run(shop(work, TEST, BOARD))

    def hits(*others):
        text = work.cli("plan", "-c", work.recipe(shop(work, *others, columns="id, note"))).stdout
        return [line.strip() for line in text.splitlines() if " hits " in line]

    assert hits(TEST, BOARD)[-1] == "hits not_null_total (test)"
    assert hits(BOARD) == hits(TEST, BOARD)[:-1]


def test_a_semantic_model_reads_the_columns_that_its_expressions_name(work):
    work.run(shop(work, MEASURES))
    named = {name: [use for _, use in readers(work, TABLE, name)] for name in TYPES}
    assert named == {"id": ["mention"], "total": ["mention"], "note": []}


def test_a_semantic_model_stays_as_it_is_until_it_loses_a_measure(work):
    work.run(shop(work, MEASURES))
    assert counts(work.run(shop(work, MEASURES)))[:2] == (0, 0)
    recipe = work.recipe(shop(work, MEASURES | {"measures": MEASURES["measures"][:1]}))
    (broken,) = work.json("plan", "-c", recipe, "--fail-on", "breaking", code=4)["breaking"]
    assert broken["column"] == "n"
