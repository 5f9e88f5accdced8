"""Which catalog a command means."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from ingest.api.errors import ConfigError

ENVIRONMENT_VARIABLE = "INGEST_CATALOG"

# A password may hold any character, so the last @ before the host ends it.
_POSTGRES = re.compile(
    r"postgres(?:ql)?(?:\+psycopg2?)?://"
    r"(?:(?P<user>[^:/?]*?)(?::(?P<password>.*))?@)?(?P<place>[^@?]*)(?:\?(?P<query>.*))?",
    re.IGNORECASE | re.DOTALL,
)
_LIKE_A_URL = re.compile(r"(?i)(postgres\w*)[:+]|(host|dbname|user)=|.*://")


@dataclass(frozen=True)
class PostgresLocation:
    """Holds the address of a catalog in PostgreSQL, with its secrets apart."""

    url: str
    """Without any secret, so it can be shown."""
    secrets: tuple[tuple[str, str], ...] = field(default=(), repr=False, compare=False)
    given: str = field(default="", repr=False, compare=False)

    def __str__(self) -> str:
        return self.url


Location = Path | PostgresLocation


def server_named(named: str | None) -> str | None:
    """Return the URL, if the catalog that is meant is a server."""
    location = named or os.environ.get(ENVIRONMENT_VARIABLE, "")
    return location if location.lower().startswith(("http://", "https://")) else None


def local_catalog(named: str | None) -> Location:
    """Return where a run into another sink keeps its state."""
    return default_path() if server_named(named) else catalog_location(named)


def catalog_location(named: str | None) -> Location:
    """Return the named catalog, else the environment's, else the one in the user's data folder."""
    location = named or os.environ.get(ENVIRONMENT_VARIABLE)
    if not location:
        return default_path()
    if url := _POSTGRES.fullmatch(location.strip()):
        return _postgres(url)
    location = location.removeprefix("sqlite:///")
    if server_named(location):
        raise ConfigError(
            "This needs a catalog. On a DataHub server, `run`, `list-runs`, "
            "`show`, `rollback` and `get` work."
        )
    if re.fullmatch(r"[\w.-]+:\d+/?", location):
        raise ConfigError(f"For a server, write http://{location}. For a file, write ./{location}.")
    if _LIKE_A_URL.match(location):
        raise ConfigError(
            "A catalog is the path of a SQLite file, or postgresql://USER@HOST:PORT/DATABASE."
        )
    return Path(location).expanduser().resolve()


def is_same_catalog(one: str, other: str) -> bool:
    """Return whether two spellings name one catalog."""
    try:
        return catalog_location(one) == catalog_location(other)
    except ConfigError:
        return one == other


def as_given(location: Location) -> str:
    """Return the location with its secrets, to be opened again."""
    return str(location) if isinstance(location, Path) else location.given


def is_missing(location: Location) -> bool:
    """Return whether the location is a file that does not exist."""
    return isinstance(location, Path) and not location.exists()


def default_path() -> Path:
    """Return the catalog's file in the user's data folder."""
    from platformdirs import user_data_path

    return (user_data_path("ingest", appauthor=False) / "catalog.db").resolve()


def _postgres(url: re.Match[str]) -> PostgresLocation:
    secrets = {"password": unquote(url["password"])} if url["password"] else {}
    options = []
    for option in filter(None, (url["query"] or "").split("&")):
        name, _, value = option.partition("=")
        if "password" in name.lower():
            secrets[name] = unquote(value)
        else:
            options.append(option)
    user = f"{url['user'].replace('@', '%40')}@" if url["user"] else ""
    shown = f"postgresql://{user}{url['place']}{'?' if options else ''}{'&'.join(options)}"
    return PostgresLocation(shown, tuple(secrets.items()), url[0])
