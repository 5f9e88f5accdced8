"""All requests to a Trino coordinator."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event, Timer
from typing import Any

import requests
from trino.auth import Authentication, BasicAuthentication, JWTAuthentication
from trino.dbapi import Connection
from trino.exceptions import Error, HttpError, TrinoQueryError

from ingest import IngestError
from ingest.io import root_cause
from ingest.relational import ReadError
from ingest.sources.trino.config import TrinoConfig

_REFUSED = re.compile(r"error 40[13]\b")


class _Session(requests.Session):
    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        """Let the recipe's `verify` outrank `REQUESTS_CA_BUNDLE`, which a session's does not."""
        if self.verify is not True:
            options["verify"] = self.verify
        return super().send(request, **options)


class Server:
    """Runs queries. A fault of one query is a `ReadError`, and any other an `IngestError`."""

    source = "ingest"
    """What the server records as the source of our queries."""

    def __init__(self, config: TrinoConfig) -> None:
        self._config, self._session = config, _Session()
        arguments = config.options.connect_args
        self._session.verify = arguments.verify
        self._timeouts = config.connect_timeout, config.query_timeout
        self._connection = Connection(
            config.url,
            user=config.username,
            source=self.source,
            auth=_login(config),
            http_session=self._session,
            session_properties=arguments.session_properties,
            roles=arguments.roles or None,
            request_timeout=self._timeouts,
            timezone="UTC",
            # Python lacks some of Trino's times, so values stay as the server spells them.
            legacy_primitive_types=True,
        )

    def close(self) -> None:
        self._session.close()

    def rows(self, sql: str, seconds: int | None = None) -> list[Any]:
        """Return a query's rows. It is cancelled after `seconds`, or else `query_timeout`."""
        return self._run(self._connection.cursor(), sql, seconds or self._config.query_timeout)

    def referenced_tables(self, sql: str) -> list[tuple[str, ...]]:
        """Run a query, and return a path for each use of a table in it or in its views."""
        cursor = self._connection.cursor()
        self._run(cursor, sql, self._config.query_timeout)
        with self._get(f"/v1/query/{cursor.query_id}") as query:
            return [(t["catalog"], t["schema"], t["table"]) for t in query["referencedTables"]]

    def query_defaults(self) -> dict[str, tuple[str | None, str | None]]:
        """Return the catalog and schema in which each recent query ran, by its id."""
        with self._get("/v1/query") as queries:
            sessions = {query["queryId"]: query["session"] for query in queries}
            return {id: (each.get("catalog"), each.get("schema")) for id, each in sessions.items()}

    @contextmanager
    def _get(self, path: str) -> Iterator[Any]:
        """Give a page's JSON. If the block finds it in another shape, that is a `ReadError` too."""
        url, user = self._config.url + path, {"X-Trino-User": self._config.username}
        try:
            reply = self._session.get(url, headers=user, timeout=self._timeouts)
            reply.raise_for_status()
            yield reply.json()
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise ReadError(f"{url}: {root_cause(error)}") from None

    def _run(self, cursor: Any, sql: str, seconds: int) -> list[Any]:
        is_late = Event()

        def cancel() -> None:
            is_late.set()
            with suppress(Error, HttpError, OSError):
                cursor.cancel()

        timer = Timer(seconds, cancel)
        timer.start()
        try:
            rows: list[Any] = cursor.execute(sql).fetchall()
        except (Error, HttpError, OSError, ValueError) as error:
            if not is_late.is_set():
                raise self._explained(error) from None
        finally:
            timer.cancel()
        # A cancelled query may end quietly, with only some of its rows.
        if is_late.is_set():
            raise ReadError(f"it took more than {seconds} seconds", final=True)
        return rows

    def _explained(self, error: Exception) -> Exception:
        config = self._config
        if isinstance(error, TrinoQueryError):
            message = error.message.partition("\n")[0]
            if error.error_name == "PERMISSION_DENIED":
                message += f". Grant that to `{config.username}`."
            return ReadError(message)
        if isinstance(error, HttpError) and _REFUSED.match(str(error)):
            return IngestError(
                f"{config.url} refuses the login `{config.username}`. "
                "Check `username`, and `password` or `token`."
            )
        cause = root_cause(error).partition("\n")[0][:200]
        return IngestError(
            f"Cannot reach Trino at {config.url}: {cause}. "
            "Check `host_port`, and `http_scheme` and `verify` in `options.connect_args`."
        )


def _login(config: TrinoConfig) -> Authentication | None:
    if config.token:
        return JWTAuthentication(config.token.get_secret_value())
    if config.password:
        return BasicAuthentication(config.username, config.password.get_secret_value())
    return None
