"""The change feed tells of the columns that a run makes sensitive, once."""

from ingest import column, dataset
from ingest.catalog import Origin, prepare_push
from tests.catalog.test_upgrade import make_it_0001
from tests.support.feed import changes
from tests.support.flows import edge, field, table
from tests.support.identified import identified
from tests.support.workspace import entry, step, urn

PII = "pii:email"
COPIES = [
    *table("b", "x", edges=[edge("a.x", "b.x")]),
    *table("c", "y", edges=[edge("b.x", "c.y")]),
]


def told(work):
    """The columns told of since the last call."""
    entries = changes(work, "--reader", "test")
    names = ((e["urn"].split(",")[1], each) for e in entries for each in e.get("sensitive", ()))
    return [f"{name}.{each['column']}" for name, each in names]


def tag(work, name, column, label=PII):
    return work.json("edit", name, "--column", column, "--add-tag", label)


def test_said_and_inherited_columns_are_told_of_once(work):
    work.replay([*table("a", "x", field("plain", "gold")), *COPIES])
    assert told(work) == []
    edit = tag(work, "a", "x")
    own, _, inherited = (e for e in changes(work) if "sensitive" in e)
    assert own["sensitive"] == [{"column": "x", "labels": [f"urn:li:tag:{PII}"]}]
    assert (inherited["urn"], inherited["aspects"]) == (urn("c"), {})
    assert inherited["sensitive"][0]["origin"] == urn("a")
    assert told(work) == ["a.x", "b.x", "c.y"]
    work.rollback(tag(work, "a", "x", "pii:name"))
    work.rollback(edit)
    assert told(work) == []
    work.restore(edit)
    assert told(work) == ["a.x", "b.x", "c.y"]


def test_a_longer_way_from_the_origin_is_no_news_and_a_new_reader_is(work):
    a = table("a", field("x", PII))
    work.replay([*a, *COPIES[:3], *table("c", "y", edges=[edge("a.x", "c.y")])])
    told(work)
    work.replay([*a, *COPIES, *table("d", "z", edges=[edge("c.y", "d.z")])])
    assert told(work) == ["d.z"]


def test_a_label_that_becomes_sensitive_makes_its_columns_so(work):
    work.replay([*table("a", field("x", "guarded"), field("known", "guarded", PII)), *COPIES])
    told(work)
    mode = entry("urn:li:tag:guarded", "labelPropagation", {"mode": "sensitive"})
    work.replay([mode], name="modes")
    assert told(work) == ["a.x", "b.x", "c.y"]


def test_an_asset_is_told_of_once(work):
    work.replay(table("dbt:a", field("x", PII), siblings=["a"]))
    assert told(work) == ["a.x"]
    work.replay(table("a", "x", field("y", PII), siblings=["dbt:a"]), name="database")
    assert told(work) == ["a.y"]


def test_a_rename_and_its_rollback_are_no_news(work):
    work.run(identified(orders="1 id email=2"))
    tag(work, "orders", "email")
    told(work)
    for tables in ({"orders": "1 id mail=2"}, {"sales": "1 id address=2"}):
        last = work.run(identified(**tables))
    work.rollback(last)
    assert work.json("columns", "--sensitive")
    assert told(work) == []


def test_a_confirmed_move_is_no_news(work):
    source = step("sqlite", path="shop.db")
    work.sql("CREATE TABLE a (x TEXT); CREATE TABLE other (id INT)")
    work.run(source)
    tag(work, "main.a", "x")
    told(work)
    work.sql("ALTER TABLE a RENAME TO b")
    work.run(source)
    work.cli("move", urn("main.a"), urn("main.b"))
    assert work.json("columns", "--sensitive")
    assert told(work) == []


def test_an_upgrade_is_no_news(work):
    work.replay([*table("a", field("x", PII)), *COPIES])
    make_it_0001(work)
    assert told(work) == []


def test_pushes_that_are_applied_together_each_get_their_own(work):
    work.replay(table("other", "x"))
    with work.open() as catalog:
        units = [dataset("sqlite", n, columns=[column("x", "string", tags=[PII])]) for n in "ab"]
        origins = [Origin(name, None, None, "a test") for name in ("first", "second")]
        pairs = zip(origins, units, strict=True)
        catalog.push([prepare_push(origin, [unit], catalog.types()) for origin, unit in pairs])
    found = [(e["pipeline"], e["urn"]) for e in changes(work) if "sensitive" in e]
    assert found == [("first", urn("a")), ("second", urn("b"))]


def test_a_label_is_sensitive_by_its_name_as_it_is_for_the_columns_command(work):
    term, group = "urn:li:glossaryTerm:0a1b", "urn:li:glossaryNode:2c3d"
    info = {"name": "Shade", "definition": "", "termSource": "INTERNAL", "parentNode": group}
    work.replay([*table("a", "x", "y", "z"), entry(term, "glossaryTermInfo", info)])
    tag(work, "a", "x", "PII")
    tag(work, "a", "z", "gold")
    work.cli("edit", "a", "--column", "y", "--add-term", term)
    assert told(work) == ["a.x"]
    work.replay([entry(group, "glossaryNodeInfo", {"name": "PII", "definition": ""})], name="more")
    assert told(work) == ["a.y"]
    assert [each["column"] for each in work.json("columns", "--sensitive")] == ["x", "y"]
