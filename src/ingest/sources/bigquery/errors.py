"""Failed calls to BigQuery, in a form that needs none of Google's libraries."""

from collections.abc import Iterator
from contextlib import contextmanager

from ingest import IngestError
from ingest.relational import ReadError


class ApiError(ReadError):
    """Says that one call failed, with its HTTP status, and that others may yet work."""

    def __init__(self, message: str, code: int | None = None) -> None:
        # Each call has been retried already, and each further query would be billed.
        super().__init__(message, final=True)
        self.code = code


class Probes:
    """Tries every feature for `check --connect`, and then names all that fail."""

    def __init__(self) -> None:
        self._faults: list[str] = []

    @contextmanager
    def trying(self, feature: str) -> Iterator[None]:
        try:
            yield
        except ApiError as error:
            self._faults.append(f"{feature}: {error}")

    def conclude(self) -> None:
        if self._faults:
            raise IngestError("\n".join(["These will not work:", *self._faults]))
