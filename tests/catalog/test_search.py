import pytest

from tests.support.shop import described, owned, schema, tagged, titled, used
from tests.support.workspace import entry, urn

TERM = "urn:li:glossaryTerm:5f2a"
SHOP, PUBLIC = "urn:li:container:1", "urn:li:container:2"


def names(work, *arguments):
    return [hit["name"] for hit in work.json("search", *arguments)["hits"]]


def facet(results, name):
    return {value["name"]: value["count"] for value in results["facets"][name]}


def test_words_match_however_a_name_joins_them(work):
    tables = ["customer_orders", "CustomerOrders", "customers", "a.CUSTOMER-ORDERS", "café_été"]
    work.replay([described(urn(name)) for name in tables])
    wanted = {"customer_orders", "CustomerOrders", "a.CUSTOMER-ORDERS"}
    for text in ("customer orders", "CustomerOrders", "customer_orders", "ord cust", "customerord"):
        assert {*names(work, text, "--match", "full")} == wanted, text
    assert names(work, "cafe ETE") == names(work, "café") == ["café_été"]


def test_a_vowel_sign_is_no_accent(work):
    work.replay([described(urn("कमल")), described(urn("कोमल"))])
    assert (names(work, "कमल"), names(work, "कोम")) == (["कमल"], ["कोमल"])


def test_every_kind_of_text_and_entity_is_found(work):
    terms = {"terms": [{"urn": TERM}], "auditStamp": {"time": 0, "actor": "urn:li:corpuser:x"}}
    work.replay(
        [
            schema(urn("a"), "zip_code", ("x", "In kilograms")),
            described(urn("b"), "Loaded by hand"),
            tagged(urn("c"), "sensitive"),
            owned(urn("d"), "analyst"),
            entry(urn("e"), "glossaryTerms", terms),
            entry(TERM, "glossaryTermInfo", {"name": "Churn", "definition": "", "termSource": "x"}),
            titled("urn:li:dashboard:(looker,1)", "Weekly numbers"),
        ]
    )
    found = {
        text: names(work, text) for text in ["zip", "kilogram", "hand", "sensitive", "analyst"]
    }
    assert [*found.values()] == [["a"], ["a"], ["b"], ["c"], ["d"]]
    assert names(work, "churn") == ["Churn", "e"] and names(work, "weekly") == ["Weekly numbers"]
    assert work.json("search", "zip")["hits"][0]["columns"] == ["zip_code"]


def test_exact_names_come_first_and_then_what_is_used_most(work):
    records = [described(urn(name)) for name in ("orders", "orders_old", "orders_new")]
    work.replay([*records, described(urn("x"), "of orders"), used(urn("x"), 9000)])
    usage = work.replay([used(urn("orders_old"), 500), used(urn("orders_new"), 3)], name="usage")
    assert names(work, "orders") == ["orders", "orders_old", "orders_new", "x"]
    work.rollback(usage)
    assert names(work, "orders") == ["orders", "orders_new", "orders_old", "x"]


def test_a_typo_gets_a_suggestion_and_names_complete(work):
    work.replay([described(urn("shop.customers"), "payments"), described(urn("shop.payments"))])
    assert work.json("search", "custmoers")["suggestion"] == "customers"
    assert "Did you mean `customers`?" in work.cli("search", "custmoers").output
    assert work.json("search", "zzzzzz")["suggestion"] is None
    assert [card["name"] for card in work.json("search", "--complete", "pay")] == ["shop.payments"]


def test_quotes_operators_and_wildcards_are_just_text(work):
    work.replay([described(urn("orders")), described(urn("refunds"), "not 100% final")])
    for text in ('"orders', "'orders'", "orders*", "(orders)", "+orders", "%orders%", "orders\\"):
        assert names(work, text) == ["orders"], text
    for text in ("%", "_", "*", "orders OR refunds", "name:orders", "'; DROP TABLE entity", "\0"):
        assert names(work, text, "--match", "full") == [], text
    assert names(work, "NOT 100%") == ["refunds"]
    many = [f"w{chr(97 + n % 26)}{n}" for n in range(40)]
    assert "32 words" in work.cli("search", "--complete", *many, code=2).output
    assert "2,000 characters" in work.cli("search", "x" * 2001, code=2).output


def test_filters_narrow_and_facets_count_the_alternatives(work):
    hive, looker = urn("t2", "hive"), "urn:li:dashboard:(looker,1)"
    work.replay([tagged(urn("t1"), "a"), tagged(hive, "a", "b"), titled(looker, "t3")])
    work.replay([described(urn("t4"))], name="other")
    assert names(work, "--platform", "HIVE") == ["t2"] and names(work, "--type", "dashboard") == [
        "t3"
    ]
    assert {*names(work, "--platform", "hive", "--platform", "looker")} == {"t2", "t3"}
    assert names(work, "--tag", "a", "--platform", "sqlite") == ["t1"]
    assert names(work, "--pipeline", "other") == ["t4"] and names(work, "--env", "dev") == []
    results = work.json("search", "--platform", "hive")
    assert facet(results, "tag") == {"a": 1, "b": 1}
    assert facet(results, "platform") == {"sqlite": 2, "hive": 1, "looker": 1}
    assert "`platform`" in work.cli("search", "--filter", "platfrom=hive", code=2).output


def test_pages_cover_everything_once(work):
    work.replay(
        [r for n in range(350) for r in (described(urn(f"t_{n}")), used(urn(f"t_{n}"), n % 2))]
    )
    pages = [names(work, "t", "--limit", 100, "--offset", at) for at in range(0, 400, 100)]
    assert sorted(name for page in pages for name in page) == sorted(f"t_{n}" for n in range(350))


def test_the_index_follows_changes_deletes_and_rollbacks(work):
    work.replay([described(urn("t"), "apple")])
    second = work.replay([described(urn("t"), "pear")])
    assert (names(work, "apple"), names(work, "pear")) == ([], ["t"])
    work.rollback(second)
    assert (names(work, "apple"), names(work, "pear")) == (["t"], [])
    work.cli("delete", "t", "--yes")
    assert (names(work, "apple"), names(work, "apple", "--deleted")) == ([], ["t"])


@pytest.fixture
def nested(work):
    def container(entity, name):
        platform = {"platform": "urn:li:dataPlatform:sqlite"}
        yield entry(entity, "containerProperties", {"name": name})
        yield entry(entity, "dataPlatformInstance", platform)

    work.replay(
        [
            *container(SHOP, "shop"),
            *container(PUBLIC, "public"),
            entry(PUBLIC, "container", {"container": SHOP}),
            *(entry(urn(name), "container", {"container": PUBLIC}) for name in ("b", "A")),
            entry(urn("b"), "browsePaths", {"paths": ["/finance/reports", "/sales"]}),
        ]
    )
    return work


def inside(work, path):
    listing = work.json("browse", path)
    return [entry["name"] for entry in (*listing["folders"], *listing["entities"])]


def test_browse_goes_down_containers_and_every_chosen_path(nested):
    assert inside(nested, "") == ["sqlite", "finance", "sales"]
    assert inside(nested, "sqlite") == ["shop"] and inside(nested, "sqlite/shop") == ["public"]
    assert inside(nested, "sqlite/shop/public") == inside(nested, PUBLIC) == ["A", "b"]
    assert inside(nested, "/finance") == ["reports"]
    assert inside(nested, "/finance/reports/") == inside(nested, "/sales") == ["b"]
    assert "no `private`" in nested.cli("browse", "sqlite/shop/private", code=1).output
    assert {*names(nested, "--container", "shop")} == {"public", "A", "b"}


def test_what_lies_in_a_deleted_container_can_still_be_browsed(nested):
    nested.cli("delete", PUBLIC, "--yes")
    assert inside(nested, "sqlite") == ["A", "b", "shop"]
