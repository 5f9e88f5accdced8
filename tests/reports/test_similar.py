from itertools import combinations
from random import Random

from tests.support.reports import job, named, profile, short, siblings, table

ORDERS = "id:number customer_id:number total:number placed_at:time channel coupon"


def pairs(work, *arguments):
    rows = work.json("report", "similar", *arguments)
    found = {(short(row["name"]), short(row["other_name"])): row for row in rows}
    assert len(found) == len(rows)
    return found


def test_profiles_and_types_rank_the_copies(work):
    work.replay(
        [
            *table("orders", ORDERS),
            *profile("orders", 1000, id=1000, channel=4),
            *table("same", ORDERS),
            *profile("same", 1000, id=1000, channel=4),
            *table("unprofiled", ORDERS.replace("customer_id", "CustomerID")),
            *table("small", ORDERS),
            *profile("small", 10, id=10, channel=1),
            *table("wider", ORDERS.replace("total:number", "total") + " note"),
            *table("half", "id customer_id total rating review"),
        ]
    )
    found = pairs(work, "orders")
    assert [(other, row["score"]) for (_, other), row in found.items()] == [
        ("same", 1.0),
        ("unprofiled", 0.9),
        ("small", 0.81),
        ("wider", 0.75),
    ]
    assert found["orders", "same"]["reason"] == (
        "6 of 6 columns shared; same types; 1,000 rows each; same distinct counts"
    )
    assert found["orders", "wider"]["reason"] == "6 of 7 columns shared; 1 of another type"
    assert len(pairs(work)) == 10


def test_commonplace_columns_and_an_assets_own_members_make_no_pair(work):
    usual = "id name created_at"
    work.replay(
        [
            *table("colours", usual),
            *table("sizes", usual),
            *table("brands", f"{usual} logo"),
            *table("users", f"{usual} updated_at status email"),
            *table("shops", f"{usual} updated_at status street"),
            *table("it's", ORDERS),
            *table("dbt:orders", ORDERS),
            *siblings("it's", "dbt:orders"),
        ]
    )
    assert pairs(work) == {}
    assert pairs(work, named("dbt:orders")) == {}


def test_a_pair_says_whether_lineage_links_it(work):
    copies = [*table("b", ORDERS, reads=["a"]), *table("c", ORDERS), *job("copy", ["b"], ["c"])]
    work.replay([*table("a", ORDERS), *copies, *table("hive:db.d", ORDERS)])
    linked = {pair for pair, row in pairs(work).items() if row["linked"]}
    assert linked == {("a", "b"), ("a", "c"), ("b", "c")}
    assert len(pairs(work, "--platform", "hive")) == 3


def test_large_families_give_few_rows_and_leave_no_table_out(work):
    shards = [each for n in range(200) for each in table(f"shard{n:03}", ORDERS)]
    wide = " ".join(f"c{n}" for n in range(30))
    variants = [each for n in range(200) for each in table(f"variant{n}", f"{wide} own{n}")]
    work.replay([*shards, *variants, *profile("shard100", 7), *profile("shard150", 7)])
    found = pairs(work)
    assert sum(name.startswith("shard") for name, _ in found) == 199
    assert len(found) < 1500
    assert len({name for pair in found for name in pair}) == 400
    assert found["shard100", "shard150"]["score"] == 1
    assert len(pairs(work, "shard123")) == 199


def test_it_finds_what_comparing_all_pairs_does(work):
    rng, schemas = Random(21), {}
    words = [f"word{number}" for number in range(150)]
    for family in range(80):
        original = rng.sample(words, rng.randint(2, 40))
        for member in range(rng.randint(1, 6)):
            kept = [name for name in original if rng.random() > 0.1] or original
            schemas[f"t{family:02}_{member}"] = {*kept, *rng.sample(words, rng.randint(0, 2))}
    work.replay([e for name, each in schemas.items() for e in table(name, " ".join(sorted(each)))])
    overlaps = {
        (a, b): len(schemas[a] & schemas[b]) / len(schemas[a] | schemas[b])
        for a, b in combinations(schemas, 2)
    }
    expected = {pair: overlap for pair, overlap in overlaps.items() if overlap >= 0.7}
    assert 200 < len(expected) < len(overlaps) / 20
    found = pairs(work)
    assert found.keys() == expected.keys()
    assert all(abs(found[pair]["score"] - 0.9 * expected[pair]) < 0.0051 for pair in found)
    subject = min(expected)[1]
    partners = {name for pair in expected if subject in pair for name in pair} - {subject}
    assert {other for _, other in pairs(work, subject)} == partners
