"""Against the replies of Apache Hive's own driver."""

import pytest

from ingest.sources.hive.text import ViewText, unescaped, view_text
from tests.support.hive import Hive, hive_driver, serving_thrift
from tests.support.lineage import catalog_edges
from tests.support.workspace import messages, step, urn

pytestmark = pytest.mark.xdist_group("hive_driver")

TEXT = 'A "b"\r\n\tit\'s C:\\new\\u0041\\ größe 金额 😀 a/b\b.'
LITERAL = r"""'A "b"\r\n\tit\'s C:\\new\\u0041\\ größe 金额 😀 a/b\b.'"""
_JOIN = "select\n{0}o.id,\n{0}r.amount\nfrom shop.orders o\n{0}join shop.refunds r on o.id = r.id"
VIEWS = {
    "spaces": _JOIN.format("  "),
    "one_tab": _JOIN.format("\t").replace("\n", "\r\n"),
    "two_tabs": _JOIN.format("\t\t"),
    "three_tabs": _JOIN.format("\t\t\t"),
    "aligned": _JOIN.format("").replace(" ", "\t"),
    "one_line": _JOIN.format("").replace("\n", " ") + r" where o.note != 'a\nb\\c'",
}
SHOP = [
    f"create database shop comment {LITERAL}",
    f"""create table shop.orders (id int, note string comment {LITERAL}, `a"b` int)
    comment {LITERAL} partitioned by (day string comment {LITERAL})
    tblproperties ('a\\nb' = 'c', 'team' = {LITERAL})""",
    "create table shop.refunds (id int, amount decimal(10,2))",
    *(f"create view shop.{name} as {sql}" for name, sql in VIEWS.items()),
]


@pytest.fixture(scope="module")
def driver():
    with hive_driver() as run:
        for statement in SHOP:
            assert run(statement) == []
        yield run


@pytest.fixture
def source(driver, request):
    allows_settings = getattr(request, "param", True)

    class Front(Hive):
        def answer(self, request):
            if request.confOverlay and not allows_settings:
                return "Cannot modify hive.ddl.output.format at runtime."
            return driver(request.statement, request.confOverlay)

    for address in serving_thrift(lambda: Front({})):
        options = {"connect_args": {"auth": "nosasl"}}
        yield step("hive", host_port=address, database="shop", options=options)


def edges_of(*views):
    ends = [("", "orders"), ("", "refunds"), (".id", "orders.id"), (".amount", "refunds.amount")]
    return {(view + column, upstream) for view in views for column, upstream in ends}


def sql_of(work, view):
    return work.get(urn(f"shop.{view}", "hive"))["viewProperties"]["viewLogic"]


def test_views_comments_and_properties_are_read_as_they_were_written(work, source):
    assert messages(work.run(source)) == ""
    assert catalog_edges(work, "shop.") == edges_of(*VIEWS)
    for name, sql in VIEWS.items():
        assert sql_of(work, name).replace("`", "") == sql
    orders, fields = work.get(urn("shop.orders", "hive")), work.fields(urn("shop.orders", "hive"))
    assert [*fields] == ["id", "note", 'a"b', "day"]
    assert fields["note"]["description"] == TEXT
    assert fields["day"]["description"] == TEXT
    assert orders["datasetProperties"]["description"] == TEXT
    assert orders["datasetProperties"]["customProperties"]["Table Parameters: team"] == TEXT
    assert work.get(orders["container"]["container"])["containerProperties"]["description"] == TEXT


@pytest.mark.parametrize("source", [False], indirect=True)
def test_without_json_a_view_is_whole_or_is_reported(work, source):
    warnings = messages(work.run(source))
    assert catalog_edges(work, "shop.") == edges_of("spaces", "one_tab", "two_tabs", "one_line")
    assert {name for name in VIEWS if name in warnings} == {"two_tabs", "three_tabs", "aligned"}
    assert sql_of(work, "one_line").replace("`", "") == VIEWS["one_line"]


def test_hive_3_escapes_a_views_sql():
    table = r"Table(tableName:v, viewExpandedText:select\n\t\t\t\"a\\tb\", tableType:VIRTUAL_VIEW)"
    rows = [("Detailed Table Information", table, "")]
    assert view_text(rows, "select") == ViewText('select\n\t\t\t"a\\tb"')


def test_escaped_surrogates_are_joined():
    assert unescaped(r"\uD83D\uDE00 \uD83D a\/b") == "😀 \ufffd a/b"
