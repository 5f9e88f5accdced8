"""Keeps the answers that reads often repeat, for as long as the catalog does not change."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection

from ingest.catalog.store.bulk import fetch_rows

_P = ParamSpec("_P")
_T = TypeVar("_T")
_Read = Callable[Concatenate[Connection, _P], _T]
_IN_USE, _KEPT = "answers in use", "answers kept"
_MAX_ANSWERS = 200


@contextmanager
def remembering(connection: Connection, state: object) -> Iterator[None]:
    """Let `remembered` functions keep their answers in a block that changes no data.

    The connection's next block starts with these answers if it sees the same `state`.
    """
    info = connection.info
    earlier, answers = info.get(_KEPT, (None, {}))
    info[_IN_USE] = answers if earlier == state and len(answers) <= _MAX_ANSWERS else {}
    info[_KEPT] = state, info[_IN_USE]
    try:
        yield
    finally:
        info.pop(_IN_USE, None)


def remembered(read: _Read[_P, _T]) -> _Read[_P, _T]:
    """Make a read ask the database only once within `remembering`.

    Callers share its answer, so they must not change it.
    """

    @wraps(read)
    def recall(connection: Connection, /, *arguments: _P.args, **options: _P.kwargs) -> _T:
        answers: dict[tuple[Any, ...], _T] = connection.info.get(_IN_USE, {})
        if (key := (read, *arguments, *options.items())) not in answers:
            answers[key] = read(connection, *arguments, **options)
        return answers[key]

    return recall


fetch_once = remembered(fetch_rows)
