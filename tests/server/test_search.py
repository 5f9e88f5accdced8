from tests.support.portal import Visitor
from tests.support.shop import described
from tests.support.workspace import Workspace, urn


def test_every_door_says_what_is_partial_and_why(work, api):
    work.replay(
        [described(urn("customer_orders")), *(described(urn(n)) for n in ("cust_notes", "x", "y"))]
    )
    text = "the orders of a customer"
    found = api.get("search", q=text)
    reasons = [{"partial": hit["partial"], "why": hit["why"]} for hit in found["hits"]]
    assert reasons == [
        {"partial": False, "why": ["name: orders, customer"]},
        {"partial": True, "why": ["name: customer (cust)"]},
    ]
    assert found["hits"] == work.json("search", text)["hits"]
    assert api.get("search", q=text, filter="match=full")["total"] == 1
    assert Workspace(work.folder, api.url).json("search", text) == work.json("search", text)

    reply = api.graphql(f'{{ search(query: "{text}") {{ total partial hits {{ partial why }} }} }}')
    assert reply["search"] == {"total": 2, "partial": 1, "hits": reasons}

    page = Visitor(api).read(f"/search?q={text}")
    assert page.count("partial match") == 1
    assert "Why: name: customer (cust)" in page


def test_datahubs_search_gives_no_partial_match(work, api):
    work.replay([described(urn("cust_orders"))])
    for text, total in [("orders", 1), ("customer orders", 0), ("the orders", 0), ("ordres", 0)]:
        reply = api.call(
            "POST", "/entities?action=search", json={"entity": "dataset", "input": text}
        )
        assert reply["value"]["numEntities"] == total, text
        for field in ("searchAcrossEntities", "scrollAcrossEntities"):
            query = f'{{ {field}(input: {{query: "{text}"}}) {{ total }} }}'
            reply = api.call("POST", "/api/graphql", json={"query": query})
            assert reply["data"][field]["total"] == total, text
