"""A plugin's line to the runner."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from ingest.api.run import KnownDataset, Run
from ingest.model import Json

_T = TypeVar("_T")
_R = TypeVar("_R")


class Context:
    """Where a plugin reports what it could not do, and finds what outlives a run.

    Keep `message` constant and put what varies in `detail`: the report groups by message.
    `aspect` narrows a mark to one aspect of the entity, and `field` to a top-level field of that.
    A mark on a container covers all that is in it.
    """

    def __init__(self, run: Run) -> None:
        self._run = run

    @property
    def run_id(self) -> str:
        return self._run.id

    @property
    def pipeline(self) -> str:
        return self._run.writer

    @property
    def state(self) -> Json:
        """A dict to change in place. A run with no failures saves it; a rollback undoes that."""
        run = self._run
        if run.state is None:
            run.state = {} if run.stateful.ignore_old_state else run.load_state()
        return run.state

    def find_dataset(self, urn: str) -> KnownDataset | None:
        """The catalog's dataset with this URN, or else the only one that differs just by case."""
        return self._run.find_dataset(urn)

    def map(self, function: Callable[[_T], _R], items: Iterable[_T]) -> Iterator[_R]:
        """Like `map`, on the recipe's executor. `function` must be pure: it may run twice."""
        return self._run.executor.map(function, items)

    def warn(self, message: str, detail: object = None) -> None:
        """Something was skipped or guessed, and the result is still usable."""
        self._run.warnings.add(message, None if detail is None else str(detail))

    def fail(self, message: str, detail: object = None) -> None:
        """Something was lost and its URN is not known. The run goes on but removes nothing."""
        self._run.failures.add(message, None if detail is None else str(detail))
        self._run.gaps.unattributed = True

    def unreadable(
        self,
        urn: str,
        message: str,
        detail: object = None,
        *,
        aspect: str | None = None,
        field: str | None = None,
    ) -> None:
        """This could not be read. It counts as a failure, and keeps its earlier metadata."""
        self._run.failures.add(message, urn if detail is None else f"{urn}: {detail}")
        self.keep(urn, aspect=aspect, field=field)

    def keep(self, urn: str, *, aspect: str | None = None, field: str | None = None) -> None:
        """This was not computed this time, which is no failure. It keeps its earlier metadata."""
        if aspect is None:
            self._run.gaps.unreadable.add(urn)
        else:
            self._run.gaps.parts.setdefault(urn, set()).add((aspect, field))

    def filtered(
        self,
        urn: str,
        *,
        aspect: str | None = None,
        field: str | None = None,
        denied: bool = False,
    ) -> None:
        """The recipe leaves this out. It keeps its earlier metadata until `--allow-removals`,
        unless it is `denied`: what the recipe names as unwanted is withdrawn."""
        self._run.left_out += aspect is None
        if denied and aspect is None:
            self._run.gaps.denied.add(urn)
        if denied or self._run.allow_removals:
            return
        if aspect is None:
            self._run.gaps.filtered.add(urn)
        else:
            if self._run.lists:
                self._run.gaps.filtered_parts.add((urn, aspect))
            self.keep(urn, aspect=aspect, field=field)
