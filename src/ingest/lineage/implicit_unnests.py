"""Spares the parser its search for `FROM orders o, o.items` in statements that have none.

sqlglot's BigQuery and Redshift parsers copy every item of every FROM clause to look for this short
form of UNNEST, which is more than half of their work. The compiled parsers allow neither a subclass
nor a setting of their own, so the class's flag is replaced by one that only our calls turn off.
"""

from collections.abc import Callable
from contextvars import ContextVar

from sqlglot import Dialect, exp

_SEARCHES = ContextVar("searches_for_implicit_unnests", default=True)


class _Flag:
    def __get__(self, *_: object) -> bool:
        return _SEARCHES.get()


def searching_if_needed(dialect: Dialect, parse: Callable[[], exp.Expr]) -> exp.Expr:
    """Return what `parse` gives. It runs without the search, and again if that may matter."""
    if not dialect.parser_class.SUPPORTS_IMPLICIT_UNNEST:
        return parse()
    if vars(dialect.parser_class).get("SUPPORTS_IMPLICIT_UNNEST") is True:
        dialect.parser_class.SUPPORTS_IMPLICIT_UNNEST = _Flag()  # type: ignore[assignment]
    usual = _SEARCHES.set(False)
    try:
        tree = parse()
    finally:
        _SEARCHES.reset(usual)
    return parse() if _may_have_one(tree) else tree


def _may_have_one(tree: exp.Expr) -> bool:
    """Return whether a joined table's dotted name starts with that of any item of FROM."""
    names, qualifiers = set[str](), set[str]()
    for clause in tree.find_all(exp.From, exp.Join):
        if not isinstance(item := clause.this, exp.Expr):
            continue
        names.add(item.alias_or_name.lower())
        is_bare_join = isinstance(clause, exp.Join) and not clause.args.get("on")
        if is_bare_join and isinstance(item, exp.Table) and len(parts := item.parts) > 1:
            qualifiers.add(parts[0].name.lower())
    return not names.isdisjoint(qualifiers)
