"""All requests to a ClickHouse server."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import clickhouse_connect
from clickhouse_connect.driver.exceptions import ClickHouseError, StreamFailureError
from urllib3.exceptions import HTTPError

from ingest import IngestError
from ingest.io import root_cause
from ingest.relational import ReadError
from ingest.sources.clickhouse.config import ClickHouseConfig

_SERVERS_ERROR = re.compile(
    r"Code: (\d+)\. (?:DB::Exception: )?(.*?)(?: \((?:version|for url) .*)?$", re.MULTILINE
)
_WRONG_LOGIN = ("192", "193", "194", "516")
_TIMED_OUT, _DENIED = "159", "497"

# It logs each error that it raises, and the run reports those.
logging.getLogger("clickhouse_connect").setLevel(logging.CRITICAL)


class Server:
    """Runs queries. A fault of one query is a `ReadError`, and any other an `IngestError`."""

    mark = "/* ingest */ "
    """What each of our queries starts with, so that the history can leave them out."""

    def __init__(self, config: ClickHouseConfig) -> None:
        self._config, verify = config, config.uri_opts.verify
        host = config.place.hostname or ""
        try:
            with self._explained(is_login=True):
                self._client = clickhouse_connect.get_client(
                    host=f"[{host}]" if ":" in host else host,
                    port=config.place.port or (8443 if config.is_secure else 8123),
                    interface="https" if config.is_secure else "http",
                    username=config.username,
                    password=config.password.get_secret_value() if config.password else "",
                    verify=bool(verify),
                    ca_cert=verify if isinstance(verify, str) else None,
                    connect_timeout=config.connect_timeout,
                    send_receive_timeout=config.query_timeout,
                    client_name="ingest",
                    autogenerate_session_id=False,
                )
        except ReadError as error:
            raise IngestError(f"Cannot use ClickHouse at {config.host_port}: {error}") from None

    def close(self) -> None:
        self._client.close()

    def rows(self, sql: str, **parameters: object) -> list[Any]:
        """Return a query's rows. `{name:Type}` in it stands for a parameter."""
        return [*self.stream(sql, **parameters)]

    def stream(self, sql: str, **parameters: object) -> Iterator[Sequence[Any]]:
        """Yield a query's rows as they come."""
        with self._explained(), self._client.query_rows_stream(self.mark + sql, parameters) as rows:
            yield from rows

    def limited_rows(self, sql: str, seconds: int) -> list[Sequence[Any]]:
        """Return the rows of a query that stops after a time, if the login may set such a limit."""
        known = self._client.server_settings.get("max_execution_time")
        settings = {"max_execution_time": seconds} if known and not known.readonly else {}
        with self._explained():
            return [*self._client.query(self.mark + sql, settings=settings).result_rows]

    @contextmanager
    def _explained(self, *, is_login: bool = False) -> Iterator[None]:
        config = self._config
        try:
            yield
        except (ClickHouseError, StreamFailureError, HTTPError, OSError) as error:
            found = _SERVERS_ERROR.search(str(error))
            if not found:
                cause = root_cause(error).partition("\n")[0][:200]
                raise IngestError(
                    f"Cannot reach ClickHouse at {config.host_port}: {cause}. Check `uri_opts`, "
                    "and that `host_port` has the HTTP port, such as 8123 or 8443."
                ) from None
            code, message = found.groups()
            # Later, it is a dictionary or a `Distributed` table whose own login is refused.
            if is_login and code in _WRONG_LOGIN:
                raise IngestError(
                    f"ClickHouse at {config.host_port} refuses the login `{config.username}`. "
                    "Check `username` and `password`."
                ) from None
            remedy = f" Grant that to `{config.username}`." if code == _DENIED else ""
            raise ReadError(message[:300] + remedy, final=code == _TIMED_OUT) from None
