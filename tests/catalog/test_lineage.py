from tests.support.shop import CLEAN, JOB, RAW, described, reads, shop
from tests.support.workspace import urn


def reached(work, *arguments):
    nodes = work.json("lineage", *arguments)["nodes"]
    return {".".join(filter(None, [n["name"], n["column"]])): n["depth"] for n in nodes}


def test_it_goes_through_jobs_charts_and_dashboards(work):
    work.replay(shop())
    chain = [
        "shop.raw_orders",
        "shop.orders",
        "sum_up",
        "shop.revenue",
        "Revenue by day",
        "Finance",
    ]
    assert reached(work, RAW) == {name: hops for hops, name in enumerate(chain)}
    assert reached(work, "Finance") == {name: hops - 5 for hops, name in enumerate(chain)}
    assert [*reached(work, "sum_up", "--upstream", "--depth", 1)] == ["sum_up", "shop.orders"]
    assert [*reached(work, "revenue", "--downstream")] == chain[3:]
    assert "            └─ Finance  looker Dashboard" in work.cli("lineage", RAW).output


def test_a_column_is_followed_through_a_job_to_the_dashboard(work):
    work.replay(shop())
    assert [*reached(work, RAW, "--column", "AMOUNT")] == [
        "shop.raw_orders.amount",
        "shop.orders.amount",
        "shop.revenue.total",
        "Revenue by day",
        "Finance",
    ]
    edges = work.json("lineage", "revenue", "--column", "total", "--upstream")["edges"]
    assert [edge["via"] for edge in edges] == [JOB, None]
    assert [*reached(work, RAW, "--column", "note")] == ["shop.raw_orders.note"]
    assert "`amount`" in work.cli("lineage", RAW, "--column", "amont", code=1).output


def test_cycles_end(work):
    a, b, c = map(urn, "abc")
    work.replay([reads(a, c, x="x"), reads(b, a, x="x"), reads(c, b, c, x="x")])
    assert reached(work, a, "--downstream") == {"a": 0, "b": 1, "c": 2}
    assert reached(work, a, "--upstream", "--column", "x") == {"a.x": 0, "c.x": -1, "b.x": -2}
    assert work.cli("lineage", a).output.count("[cycle]") == 2


def test_a_deleted_table_shows_as_such_and_leads_no_further(work):
    work.replay(shop())
    work.cli("delete", CLEAN, "--yes")
    assert [*reached(work, RAW)] == ["shop.raw_orders"]
    assert "shop.orders  sqlite Table  (deleted)" in work.cli("lineage", JOB).output


def test_it_says_where_it_was_cut(work):
    work.replay([described(urn("hub")), *(reads(urn(f"t{n}"), urn("hub")) for n in range(9))])
    graph = work.json("lineage", "hub", "--limit", 3)
    assert graph["truncated"] and len(graph["nodes"]) == 4
    assert not work.json("lineage", "hub", "--limit", 9)["truncated"]


def test_names_stay_text_in_mermaid(work):
    work.replay([reads(urn('a"]-->x<b>'), urn("plain"))])
    assert work.cli("lineage", urn("plain"), "--mermaid").stdout.splitlines()[:4] == [
        "flowchart LR",
        '  n0["plain<br>sqlite Table"]',
        '  n1["a#34;#93;--#62;x#60;b#62;<br>sqlite Table"]',
        "  n0 --> n1",
    ]


def test_doctor_finds_dead_ends_twins_stopped_pipelines_and_gaps(work):
    work.replay([*shop(), reads(urn("x"), urn("SHOP.ORDERS")), described(urn("X"), "Said")])
    work.replay("not JSON", name="broken", code=1)
    for _ in range(3):
        work.replay([described(urn("X"), "Said")], name="hourly")
    found = work.json("doctor")
    assert [(end["urn"], end["near_matches"]) for end in found["dead_ends"]] == [
        (urn("SHOP.ORDERS"), [CLEAN])
    ]
    assert found["case_twins"] == [[urn("X"), urn("x")]]
    assert found["coverage"] == {"datasets": 5, "with_owners": 1, "with_descriptions": 1}
    assert [stopped["pipeline"] for stopped in found["stopped"]] == ["broken"]

    work.query("UPDATE run SET started_at = started_at - (7 - number) * 86400000")
    assert [stopped["pipeline"] for stopped in work.json("doctor")["stopped"]] == [
        "broken",
        "hourly",
    ]
    assert "20% have an owner" in work.cli("doctor").output
