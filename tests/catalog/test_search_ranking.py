from random import Random

import pytest
from pyroaring import BitMap

from ingest.catalog.read.ranking.forms import DERIVED, forms_of
from ingest.catalog.read.ranking.question import read_question
from ingest.catalog.read.ranking.tally import Tally
from tests.support.monitored import result, when
from tests.support.shop import described, owned, reads, schema, tagged, used
from tests.support.workspace import entry, step, urn

STAMP = {"time": 0, "actor": "urn:li:corpuser:x"}
TERM = "urn:li:glossaryTerm:5f2a"


def hits(work, *arguments):
    return work.json("search", *arguments)["hits"]


def names(work, *arguments):
    return [hit["name"] for hit in hits(work, *arguments)]


def deprecation(entity, is_on=True):
    return entry(entity, "deprecation", {"deprecated": is_on, "note": "", "actor": STAMP["actor"]})


def test_full_matches_come_first_and_stop_words_do_not_count(work):
    work.replay(
        [
            schema(urn("scores"), "customer_id", "lifetime_value"),
            schema(urn("customers"), "id", "email"),
            schema(urn("weather"), "rain"),
            used(urn("customers"), 9000),
        ]
    )
    results = work.json("search", "Which table has each customer's lifetime value?")
    found = [(hit["name"], hit["partial"]) for hit in results["hits"]]
    assert found == [("scores", False), ("customers", True)]
    assert (results["total"], results["partial"]) == (2, 1)
    assert results["hits"][0]["why"] == [
        "column lifetime_value: lifetime, value",
        "column customer_id: customer",
    ]
    assert results["hits"][1]["why"] == ["name: customer", "shares a key with scores"]
    assert names(work, "customer lifetime value", "--match", "full") == ["scores"]
    output = work.cli("search", "the lifetime value of a customer").stdout
    assert output.count("partial match") == 1
    assert "why: name: customer" in output
    assert "2 results, 1 partial" in output


def test_other_spellings_match_in_part(work):
    wanted = {
        "customer": ("cust_dim", "name: customer (cust)"),
        "amt": ("amounts", "name: amt (amounts)"),
        "shipping": ("shipped", "name: shipping (shipped)"),
        "language": ("countrylanguage", "name: language (countrylanguage)"),
        "stockledger": ("ledger_of_stock", "name: ledger, stock"),
        "invocies": ("invoices", "name: invocies (invoices)"),
        "patinet": ("patients", "name: patinet (patients)"),
        "regoins": ("region", "name: regoins (region)"),
        "lifetime value": ("ltv", "name: lifetime (ltv), value (ltv)"),
        "mrr": ("monthly_recurring_revenue", "name: monthly, recurring, revenue"),
        "supplier": ("vendors", "name: supplier (vendors)"),
    }
    tables = ["country", "corporate", *(name for name, _ in wanted.values())]
    work.replay([described(urn(name)) for name in tables])
    for text, (name, why) in wanted.items():
        found = [(hit["name"], hit["partial"], hit["why"]) for hit in hits(work, text)]
        assert found == [(name, True, [why])], text
    assert names(work, "rate") == []


@pytest.mark.parametrize(
    ("word", "other", "is_related"),
    [
        ("rating", "rated", True),
        ("planned", "plans", True),
        ("categories", "category", True),
        ("location", "located", True),
        ("people", "person", True),
        ("rating", "rat", False),
        ("caring", "car", False),
        ("status", "statue", False),
    ],
)
def test_stems_go_both_ways(word, other, is_related):
    assert (forms_of(word).get(other, 0) >= DERIVED) is is_related
    assert (forms_of(other).get(word, 0) >= DERIVED) is is_related


def test_acronyms_and_parts_of_names_are_no_stop_words():
    assert read_question("IT tickets is_open").required == "IT tickets is_open"
    assert read_question("WHERE ARE THE TICKETS").required == "TICKETS"
    assert read_question("price list").required == "price list"


def test_rare_words_and_names_weigh_most(work):
    common = [described(urn(f"daily_{letter}")) for letter in "abcdefg"]
    rare = [described(urn("z_churn")), schema(urn("y"), "churn"), described(urn("x"), "Of churn")]
    work.replay([*common, *rare])
    found = names(work, "daily churn zzz")
    assert found[:2] == ["z_churn", "y"]
    assert found.index("y") < found.index("x")


def test_a_term_leads_to_what_carries_it(work):
    info = {"name": "Churn", "definition": "Subscribers who cancel", "termSource": "x"}
    terms = {"terms": [{"urn": TERM}], "auditStamp": STAMP}
    work.replay([entry(TERM, "glossaryTermInfo", info), entry(urn("t"), "glossaryTerms", terms)])
    [hit] = hits(work, "who cancelled?", "--type", "dataset")
    assert hit["why"] == ["definition of term Churn: cancelled (cancel)"]
    [hit] = hits(work, "churn zzz", "--type", "dataset")
    assert hit["why"] == ["term Churn: churn"]


def test_use_lifts_and_deprecation_sinks_until_it_is_undone(work):
    tables = [urn(f"orders_{letter}") for letter in "abc"]
    test = entry("urn:li:assertion:1", "assertionInfo", {"type": "CUSTOM", "description": "orders"})
    work.replay([*map(described, tables), used(tables[1], 90), used(tables[2], 9000), test])
    run = work.replay([deprecation(tables[2]), deprecation(tables[0], False)], name="notes")
    for text in ("orders", "orders zzz"):
        assert names(work, text) == ["orders_b", "orders_a", "orders_c"], text
    assert [(h["name"], h["deprecated"]) for h in hits(work, "--deprecated")] == [
        ("orders_c", True)
    ]
    assert "orders_c" not in names(work, "--filter", "deprecated=false")
    work.rollback(run)
    assert names(work, "--deprecated") == []
    assert names(work, "orders zzz")[0] == "orders_c"


def test_a_failing_table_follows_a_healthy_one(work):
    work.replay([described(urn("orders_a")), described(urn("orders_b"))])
    question = "orders zzz", "--type", "dataset"
    assert names(work, *question) == ["orders_a", "orders_b"]
    work.replay(result("fresh", "orders_a", when(0), "FAILURE"), name="tests")
    assert names(work, *question) == ["orders_b", "orders_a"]


def test_an_abbreviation_is_not_corrected(work):
    work.replay([schema(urn("orders"), "amount", "paid_at")])
    assert work.json("search", "order amt")["suggestion"] is None
    assert work.json("search", "order amuont")["suggestion"] == "order amount"


def test_a_plural_names_the_column_that_has_its_singular(work):
    work.replay([schema(urn("people"), "id", "email", "category")])
    for text, column in (("emails", "email"), ("categories", "category")):
        [hit] = hits(work, text)
        assert hit["columns"] == [column]
        assert hit["why"] == [f"column {column}: {text}"]


def test_an_old_name_leads_on_after_its_table_was_deleted(work):
    work.replay([described(urn("s.old")), described(urn("s.new"))])
    work.cli("delete", "old", "--yes")
    run = work.json("move", "old", "new")
    with work.open() as catalog:
        assert catalog.resolve("old") == urn("s.new")
        assert catalog.resolve("s.old") == urn("s.new")
    assert "has been renamed to" in work.cli("joins", "old").output
    assert "No entity is named" in work.cli("delete", "old", "--yes", code=1).output
    work.rollback(run)
    with work.open() as catalog:
        assert catalog.resolve("old") == urn("s.old")


def test_a_table_that_shares_a_key_with_a_good_match_rises(work):
    work.replay(
        [
            schema(urn("crm.subscribers"), "subscriber_id"),
            schema(urn("crm.homes"), "subscriber_id", "city"),
            schema(urn("atlas.places"), "city"),
        ]
    )
    found = names(work, "subscribers in each city of Peru")
    assert found.index("crm.homes") < found.index("atlas.places")


def test_partial_matches_do_not_flood_keywords(work):
    partial = [described(urn(f"red_{n}")) for n in range(30)]
    partial += [described(urn(f"fox_{n}")) for n in range(30)]
    work.replay([*partial, described(urn("red_fox"))])
    results = work.json("search", "red fox")
    assert (results["total"], results["partial"]) == (11, 10)
    assert names(work, "red_fox") == ["red_fox"]
    assert work.json("search", "red")["partial"] == 0


def test_pages_and_facets_agree_with_the_total(work):
    tables = [urn(f"s{n % 7}.fox_{n}", ("hive", "sqlite")[n % 2]) for n in range(130)]
    others = [urn(f"{word}_{n}") for n in range(100) for word in ("red", "hen")]
    work.replay([*map(described, tables + others), described(urn("red_fox"))])
    with work.open() as catalog:
        whole = catalog.search("the red fox", limit=500)
        pages = [catalog.search("the red fox", offset=at, limit=17) for at in range(0, 240, 17)]
        on_hive = catalog.search("the red fox", {"platform": ["hive"]}, limit=500)
        every = catalog.search("a fox in snow", limit=500)
        every_page = [catalog.search("a fox in snow", offset=at, limit=45) for at in (0, 45, 90)]
    assert [hit for page in pages for hit in page.hits] == whole.hits
    assert {page.total for page in pages} == {len(whole.hits)}
    assert on_hive.hits == [hit for hit in whole.hits if hit.platform == "hive"]
    assert {each.value: each.count for each in whole.facets["platform"]}["hive"] == on_hive.total
    assert [hit for page in every_page for hit in page.hits] == every.hits
    assert len({hit.urn for hit in every.hits}) == every.total == every.partial == 131


def test_a_long_question_is_answered(work):
    work.replay([described(urn("refunds"))])
    filler = " ".join(f"w{a}{b}" for a in "abcdefgh" for b in "abcdefgh")
    assert names(work, f"Where are the refunds {filler}?") == ["refunds"]
    assert names(work, f"Where are {filler} and the refunds?") == ["refunds"]


def test_only_search_itself_gives_partial_matches(work):
    work.replay([schema(urn("cust_orders"), "amt"), tagged(urn("cust_orders"), "cust")])
    for text in ("customer orders", "the orders", "ordres", "amount"):
        assert names(work, text)[:1] == ["cust_orders"], text
        assert work.json("search", "--complete", text) == []
        assert work.json("columns", text) == []
        for command in (["get"], ["delete", "--yes"], ["edit", "--add-tag", "x"]):
            assert "No entity is named" in work.cli(*command, text, code=1).output
        with work.open() as catalog:
            assert catalog.search(text, said=True).total == 0
            assert not catalog.matching_text(text, catalog.ids_matching(None, [], False))
    for pair in ("match=any", "missing=owner"):
        work.cli("delete", "--filter", pair, "--yes", code=2)
    assert names(work, "cust_orders") == ["cust_orders"]


def test_filters_ask_for_what_is_missing(work):
    table, node = urn("built"), urn("built", "dbt")
    work.replay(
        [
            described(urn("bare")),
            described(urn("raw"), "Text"),
            tagged(urn("raw"), "x"),
            described(urn("clean")),
            reads(urn("clean"), urn("raw")),
            described(table),
            reads(table, node),
            owned(node, "ana"),
            entry(node, "siblings", {"siblings": [table], "primary": False}),
        ]
    )
    wanted = {
        "owner": {"bare", "raw", "clean"},
        "description": {"bare", "clean", "built"},
        "tags": {"bare", "clean", "built"},
        "lineage": {"bare", "built"},
        "term": {"bare", "raw", "clean", "built"},
        "domain": {"bare", "raw", "clean", "built"},
    }
    for part, tables in wanted.items():
        assert {*names(work, "--missing", part)} == tables, part
    assert "`owner`" in work.cli("search", "--missing", "onwer", code=2).output


def test_any_edge_to_a_present_table_is_lineage(anywhere):
    gone, one, two, mart, lonely = tables = [*map(urn, ("gone", "one", "two", "mart", "lonely"))]
    anywhere.replay([described(gone)], name="first")
    anywhere.replay([*map(described, tables[1:]), reads(mart, gone, one, two), reads(lonely, gone)])
    anywhere.cli("delete", gone, "--yes")
    assert names(anywhere, "--missing", "lineage") == ["lonely"]


def test_a_tally_adds_as_numbers_do():
    rng, tally, sums = Random(0), Tally(), dict.fromkeys(range(200), 0)
    for _ in range(6):
        offers = [(rng.randint(1, 100), BitMap(rng.sample(range(200), 40))) for _ in range(3)]
        tally.add_best(offers)
        for id in sums:
            sums[id] += max((points for points, ids in offers if id in ids), default=0)
    tally.halve(BitMap(range(50)))
    sums |= {id: sums[id] // 2 for id in range(50)}
    falling = [(points, id) for points, ids in tally.falling(BitMap(sums)) for id in ids]
    assert falling == sorted(((n, id) for id, n in sums.items() if n), key=lambda p: (-p[0], p[1]))
    for least in (1, 64, 150, 5000):
        assert {*tally.at_least(least, BitMap(sums))} == {id for id in sums if sums[id] >= least}


def test_a_table_that_joins_a_good_match_is_found_without_a_word(work):
    work.sql(
        """
        CREATE TABLE pilots (id INTEGER PRIMARY KEY);
        CREATE TABLE roster (who INTEGER REFERENCES pilots (id));
        CREATE TABLE weather (rain REAL);
        """
    )
    work.run(step("sqlite", path="shop.db"))
    found = hits(work, "which pilots flew today?", "--type", "dataset")
    assert [hit["name"].rpartition(".")[2] for hit in found] == ["pilots", "roster"]
    assert found[1]["why"] == [f"joins {found[0]['name']}"]
