"""Errors, classed by what the runner does about them."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class IngestError(Exception):
    """Stops a run. The message is shown as it is, so it should give the cause and the cure.

    `in_portal` is what a web page says in its place, if the message speaks of commands or fields.
    """

    exit_code = 1

    def __init__(self, *args: object, in_portal: str | None = None) -> None:
        super().__init__(*args)
        self.in_portal = in_portal


class ConfigError(IngestError):
    """Says that the recipe or the command line is wrong."""

    exit_code = 2


class LocalOnlyError(ConfigError):
    """Says that a server was asked for what needs the catalog's own file or database."""


class NotFoundError(IngestError):
    """Says that the catalog has no such entity, column, run or other named thing."""


class ConflictError(IngestError):
    """Refuses a change, because what it was based on has changed since it was read."""


class ForbiddenError(IngestError):
    """Refuses a change that this person may not make."""


class PipelineBusyError(IngestError):
    """Says that another run of the pipeline is under way."""

    exit_code = 5


ERROR_HEADER = "Ingest-Error"
"""The HTTP header in which `ingest serve` names the kind of an error."""
ERROR_KINDS: dict[str, type[IngestError]] = {
    "invalid": ConfigError,
    "not-found": NotFoundError,
    "conflict": ConflictError,
    "forbidden": ForbiddenError,
    "pipeline-busy": PipelineBusyError,
}


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that suggests the closest choice, or nothing if none is close."""
    by_lower = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word.lower(), by_lower, n=1, cutoff=0.8)
    close = close or [choice for choice in by_lower if len(word) > 3 and word.lower() in choice]
    close = close or difflib.get_close_matches(word.lower(), by_lower, n=1, cutoff=0.7)
    return f" Did you mean `{by_lower[close[0]]}`?" if close else ""


@contextmanager
def needing_extra(extra: str) -> Iterator[None]:
    """Turn a failed import of a driver into an error that names the extra to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise IngestError(
            f"`{error.name}` is missing. "
            f"Install the `{extra}` extra: pip install '.[{extra}]' in a clone"
        ) from None
