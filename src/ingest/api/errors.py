"""Errors, classed by what the runner does about them."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class IngestError(Exception):
    """Stops a run. The message is shown as it is, so it should give the cause and the cure."""

    exit_code = 1


class ConfigError(IngestError):
    """The recipe or the command line is wrong."""

    exit_code = 2


class NotFoundError(IngestError):
    """There is nothing of that name."""


class PipelineBusyError(IngestError):
    exit_code = 5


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
            f"`{error.name}` is missing. Install the `{extra}` extra: pip install '.[{extra}]'"
        ) from None
