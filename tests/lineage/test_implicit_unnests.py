"""Skipping the parser's search for `FROM o, o.items` changes no tree, and no other caller's."""

import pytest
from sqlglot import Dialect, exp, parse_one

from ingest.lineage.errors import UnreadableError
from ingest.lineage.parse import parse
from ingest.lineage.text import Lexer

SHORT_UNNEST = "select i.sku from shop.orders o, o.items i"


def tree_of(sql, dialect):
    lexer = Lexer(Dialect.get_or_raise(dialect))
    return parse(lexer, sql, lexer.shape(sql))


@pytest.mark.parametrize("dialect", ["bigquery", "redshift"])
@pytest.mark.parametrize(
    ("sql", "unnests"),
    [
        (SHORT_UNNEST, 1),
        ("select 1 from shop.orders, orders.items", 1),
        ("select 1 from shop.orders O cross join o.items i left join i.parts p", 2),
        ("select 1 from (select * from shop.orders) o, o.a.b", 1),
        (f"with c as ({SHORT_UNNEST}) select * from c", 1),
        (f"insert into shop.sold {SHORT_UNNEST}", 1),
        (f"{SHORT_UNNEST} where i.sku in ({', '.join(map(str, range(3000)))})", 1),
        ("select 1 from shop.orders o, shop.items i", 0),
        ("select 1 from shop.orders o join shop.items i using (id)", 0),
        ("select 1 from shop.orders o join o.items i on true", 0),
    ],
    ids=lambda value: str(value)[:70],
)
def test_the_tree_is_the_parsers_own(sql, unnests, dialect):
    tree = tree_of(sql, dialect)
    assert len([*tree.find_all(exp.Unnest)]) == unnests
    assert tree == parse_one(sql, dialect=dialect)


def test_other_callers_still_get_the_search_after_a_failure():
    with pytest.raises(UnreadableError):
        tree_of("select from where (", "bigquery")
    assert parse_one(SHORT_UNNEST, dialect="bigquery").find(exp.Unnest)
