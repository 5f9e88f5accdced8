"""Makes the service's methods from functions, by giving each its transaction.

A function is given through a lambda, so that its module is not imported before it is called.
"""

from collections.abc import Callable, Generator, Iterator
from typing import Concatenate, ParamSpec, Protocol, TypeVar

from sqlalchemy import Connection

from ingest.catalog.store.database import Database


class _OnDatabase(Protocol):
    database: Database


_P = ParamSpec("_P")
_R = TypeVar("_R")
_Function = Callable[[], Callable[Concatenate[Connection, _P], _R]]
_Method = Callable[Concatenate[_OnDatabase, _P], _R]


def within(transaction: str, function: _Function[_P, _R]) -> _Method[_P, _R]:
    """Make a method of a function that takes a connection, in the named kind of transaction."""

    def method(self: _OnDatabase, /, *args: _P.args, **kwargs: _P.kwargs) -> _R:
        with getattr(self.database, transaction)() as connection:
            return function()(connection, *args, **kwargs)

    return method


def reads(function: _Function[_P, _R]) -> _Method[_P, _R]:
    """Make a method of a function that takes a connection, and give it a read transaction."""
    return within("reading", function)


def writes(function: _Function[_P, _R]) -> _Method[_P, _R]:
    """Make a method of a function that takes a connection, and give it a write transaction."""
    return within("writing", function)


def manages(function: Callable[[], Callable[Concatenate[Database, _P], _R]]) -> _Method[_P, _R]:
    """Make a method of a function that takes the database, and opens its own transactions."""
    return lambda self, /, *args, **kwargs: function()(self.database, *args, **kwargs)


def yields(function: _Function[_P, Iterator[_R]]) -> _Method[_P, Generator[_R, None, None]]:
    """Like `reads`, with a transaction that lasts until the last item has been taken."""

    def method(
        self: _OnDatabase, /, *args: _P.args, **kwargs: _P.kwargs
    ) -> Generator[_R, None, None]:
        with self.database.reading() as connection:
            yield from function()(connection, *args, **kwargs)

    return method
