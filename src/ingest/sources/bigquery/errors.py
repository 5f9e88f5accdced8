"""The failure of one call to Google."""

from ingest.relational import ReadError


class ApiError(ReadError):
    """Says that one call failed, with its HTTP status, and that others may yet work."""

    def __init__(self, message: str, code: int | None = None) -> None:
        # Each call has been retried already, and each further query would be billed.
        super().__init__(message, final=True)
        self.code = code
