"""HTTP sessions that retry, for plugins that call a service."""

import ssl
from collections.abc import Collection
from typing import Any, Self

import requests
from requests.adapters import HTTPAdapter
from urllib3 import BaseHTTPResponse, Retry
from urllib3.exceptions import InvalidHeader, ProtocolError, ReadTimeoutError, SSLError

TRANSIENT = (429, 500, 502, 503, 504)
MAX_PAUSE_SECONDS = 120


class _Retry(Retry):
    def get_retry_after(self, response: BaseHTTPResponse) -> float | None:
        """Limit the pause, since the pipeline's lock is held meanwhile."""
        try:
            asked = super().get_retry_after(response)
        except InvalidHeader:
            return None
        return asked and min(asked, MAX_PAUSE_SECONDS)

    def increment(self, *arguments: Any, **options: Any) -> Self:
        """Retry a TLS connection that was cut, which urllib3 classes with a bad certificate."""
        retry = self.new(other=None) if _is_cut(options.get("error")) else self
        return Retry.increment(retry, *arguments, **options).new(other=self.other)


def _is_cut(error: object) -> bool:
    if isinstance(error, SSLError):
        return any(isinstance(e, ssl.SSLEOFError | ssl.SSLZeroReturnError) for e in error.args)
    return isinstance(error, ProtocolError | ReadTimeoutError)


class _Session(requests.Session):
    retries = 0

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        """Also retry a reply that is cut after its headers, which urllib3 does not."""
        for _ in range(self.retries):
            try:
                return super().send(request, **options)
            except requests.RequestException as error:
                # What urllib3 has already retried comes wrapped in a MaxRetryError.
                if not any(map(_is_cut, error.args)):
                    raise
        return super().send(request, **options)


def retry_policy(retries: int, statuses: Collection[int] = TRANSIENT) -> Retry:
    """Return the retry rules of `retrying_session`, for a client that makes its own."""
    return _Retry(
        total=retries,
        other=0,
        backoff_factor=0.5,
        backoff_max=8,
        status_forcelist=statuses,
        allowed_methods=None,
        raise_on_status=False,
    )


def retrying_session(
    retries: int, threads: int, statuses: Collection[int] = TRANSIENT
) -> requests.Session:
    """Return a session that retries every method, and gives the last reply if all tries fail."""
    retry = retry_policy(retries, statuses)
    session, adapter = _Session(), HTTPAdapter(max_retries=retry, pool_maxsize=threads)
    session.retries = retries
    session.mount("http://", adapter)
    session.mount("https://", adapter)
    return session


def root_cause(error: BaseException) -> str:
    """Return the innermost reason for an error, without the layers that a client puts round it."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return str(getattr(error, "strerror", None) or error)
