"""What one request may ask for. docs/reference/api.md states these."""

from typing import Annotated

from msgspec import Meta

from ingest.catalog import PAGE

BODY_BYTES = 16 * 2**20
BATCH = 1000
URL_CHARACTERS = 16_000
WAITING_REQUESTS = 256
"""For each kind of worker. Past it the server is busy, and says so."""
WRITE_PATIENCE_SECONDS = 20
"""Under the 30 seconds after which DataHub's client gives up and sends the request again."""

Offset = Annotated[int, Meta(ge=0, le=10_000_000, description="How many to skip.")]
Limit = Annotated[int, Meta(ge=0, le=PAGE, description="How many to give at most.")]
Milliseconds = Annotated[int, Meta(ge=0, le=2**47)]
# PostgreSQL's text cannot hold a NUL.
Text = Annotated[str, Meta(max_length=4000, pattern=r"^[^\x00]*$")]
