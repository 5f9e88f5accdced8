"""Where pure work runs. This one keeps it in the process; the runner's can spread it."""

import copy
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TypeVar

_T = TypeVar("_T")
_R = TypeVar("_R")


class Executor:
    """Runs pure functions. This base class runs them in the process."""

    def __init__(self) -> None:
        self.seconds_inline = 0.0
        self.traced = {"inline": 0, "by_workers": 0}
        """SQL statements, for the report."""

    @property
    def width(self) -> int:
        """How many tasks it is worth having under way: 0 while work stays inline."""
        return 0

    def submit(
        self, function: Callable[[_T], _R], item: _T, otherwise: Callable[[], _R]
    ) -> Callable[[], _R]:
        """Start a task, and return a function that gives its result, or that of `otherwise`."""
        return otherwise

    def inline(self, function: Callable[[_T], _R], item: _T) -> _R:
        started = time.perf_counter()
        try:
            return function(item)
        finally:
            self.seconds_inline += time.perf_counter() - started

    def map(self, function: Callable[[_T], _R], items: Iterable[_T]) -> Iterator[_R]:
        under_way: deque[Callable[[], _R]] = deque()
        remaining, failure = iter(items), None
        while True:
            try:
                item = next(remaining)
            except StopIteration:
                break
            except Exception as error:
                # Inline, the earlier results would have come first.
                failure = error
                break
            # Its giver may change it before its turn.
            item = copy.deepcopy(item) if self.width else item
            under_way.append(self.submit(function, item, partial(self.inline, function, item)))
            while len(under_way) > self.width:
                yield under_way.popleft()()
        while under_way:
            yield under_way.popleft()()
        if failure:
            raise failure
