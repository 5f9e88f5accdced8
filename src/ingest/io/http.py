"""HTTP sessions that retry, for plugins that call a service."""

import ssl
from collections.abc import Collection
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3 import BaseHTTPResponse, Retry
from urllib3.exceptions import InvalidHeader, ProtocolError, ReadTimeoutError, SSLError

TRANSIENT = (429, 500, 502, 503, 504)
MAX_PAUSE_SECONDS = 120


class _Retry(Retry):
    def get_retry_after(self, response: BaseHTTPResponse) -> float | None:
        """A server may ask for hours, and the pipeline's lock is held meanwhile."""
        try:
            asked = super().get_retry_after(response)
        except InvalidHeader:
            return None
        return asked and min(asked, MAX_PAUSE_SECONDS)

    def _is_read_error(self, err: Exception) -> bool:
        """urllib3 classes a TLS connection that was cut with a certificate that was refused."""
        return _is_cut(err)


def _is_cut(error: object) -> bool:
    if isinstance(error, SSLError):
        return any(isinstance(e, ssl.SSLEOFError | ssl.SSLZeroReturnError) for e in error.args)
    return isinstance(error, ProtocolError | ReadTimeoutError)


class _Session(requests.Session):
    retries = 0

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        """urllib3 does not try again once the headers have come."""
        for _ in range(self.retries):
            try:
                return super().send(request, **options)
            except requests.RequestException as error:
                # What urllib3 has already retried comes wrapped in a MaxRetryError.
                if not any(map(_is_cut, error.args)):
                    raise
        return super().send(request, **options)


def retry_policy(retries: int, statuses: Collection[int] = TRANSIENT) -> Retry:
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
    """It retries every method, and returns the last reply when the tries run out."""
    retry = retry_policy(retries, statuses)
    session, adapter = _Session(), HTTPAdapter(max_retries=retry, pool_maxsize=threads)
    session.retries = retries
    session.mount("http://", adapter)
    session.mount("https://", adapter)
    return session


def root_cause(error: BaseException) -> str:
    """requests wraps the reason in three layers of pools and object addresses."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return str(getattr(error, "strerror", None) or error)
