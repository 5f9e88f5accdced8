"""The digests of the warnings that each pipeline's last finished run had.

They are rows of `delivered`, as they have no history either, and no rollback or prune changes them.
"""

from collections.abc import Iterable

from sqlalchemy import Connection

from ingest.catalog import delivered

# So that they count as no pipeline's listing.
_NO_PIPELINE = ""


def load_warnings(connection: Connection, pipeline: str) -> set[str]:
    return {digest for digest, _ in delivered.listed_by(connection, _place(pipeline), _NO_PIPELINE)}


def save_warnings(connection: Connection, pipeline: str, digests: Iterable[str]) -> None:
    rows = ((digest, None) for digest in set(digests))
    delivered.replace_listing(connection, _place(pipeline), _NO_PIPELINE, rows)


def _place(pipeline: str) -> str:
    return f"warnings of {pipeline}"
