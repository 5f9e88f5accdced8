"""Naming the system that a source reads, in a way that no login or password changes."""

import re
from pathlib import Path
from urllib.parse import unquote_plus

from pydantic import SecretStr

from ingest.api.config import Config, Filter
from ingest.api.provenance import short_digest

_PLACE_KEY = re.compile(
    r"(?:^|_)(?:hosts?|hostname|port|ur[il]|dsn|servers?|endpoint|address|account|tenant|cluster"
    r"|region|site|workspace|project|catalog|database|dbname|db|keyspace|namespace|bucket|socket)"
    r"(?:_id|_name|(?<=project)_key)?$",
    re.IGNORECASE,
)
FILE_KEY = re.compile(r"(?:^|_)(?:path|file|filename|folder|dir|directory)$", re.IGNORECASE)
LOGIN_KEY = re.compile(
    r"pass(?:word|wd|phrase)|token|secret|cookie|(?<![a-z])(?:o?auth(?!or(?!iz))\w*|login"
    r"|user(?:name|id)?|creds?|credentials?|(?:ssl|tls)\w*|certs?|certificate|ca|proxy|session|pass"
    r"|(?:api|access|private)key|key(?:file|tab)|(?<!project_)(?<!space_)key)(?![a-z])",
    re.IGNORECASE,
)
# A password may hold any character, so the last @ ends it. Digits alone are a port.
_LOGIN = re.compile(r"^[^/?:]*(?::(?!\d+[/?]).*)?@", re.DOTALL)
# Also those inside another, as in `odbc_connect=Server=db;PWD=secret`.
_OPTION = re.compile(r"(\w+)=([^&;=]*)(?=[&;]|$)")
_DEFAULT_PORTS = {"postgresql": 5432, "mysql": 3306, "mongodb": 27017, "http": 80, "https": 443}


def address(url: str) -> str:
    """A URL without its login, its driver, its usual port and options that name no place."""
    scheme, _, rest = url.strip().partition("://")
    scheme = scheme.partition("+")[0].lower()
    place, _, query = _LOGIN.sub("", rest).partition("?")
    hosts, _, path = place.partition("/")
    usual_port = f":{_DEFAULT_PORTS.get(scheme)}"
    hosts = ",".join(sorted(host.removesuffix(usual_port) for host in hosts.lower().split(",")))
    options = _OPTION.findall(unquote_plus(query))
    named = sorted(f"{key}={value}" for key, value in options if _names_a_place(key))
    whole = f"{scheme}://{hosts}/{path}".rstrip("/")
    return f"{whole}?{'&'.join(named)}" if named else whole


def system_in_options(config: Config, *, files: bool) -> str | Path:
    """Guess the system from options such as `host` and `database`, and with `files`, from paths."""
    found: dict[str, str | Path] = {}
    for key, value in vars(config).items():
        if isinstance(value, Filter) or LOGIN_KEY.search(key):
            continue
        if isinstance(value, Config):
            found[key] = system_in_options(value, files=files)
        elif isinstance(value, SecretStr):
            # Only in a URL can the login be told from the rest, and that may be secret too.
            is_url = _names_a_place(key) and "://" in value.get_secret_value()
            found[key] = short_digest(address(value.get_secret_value())) if is_url else ""
        elif isinstance(value, Path) or (isinstance(value, str) and FILE_KEY.search(key)):
            is_url = "://" in str(value)
            found[key] = "" if not files else address(str(value)) if is_url else Path(value)
        elif _names_a_place(key) and value not in (None, True, False):
            found[key] = address(str(value)) if "://" in str(value) else str(value)
    named = {key: value for key, value in sorted(found.items()) if value}
    if len(named) == 1 and isinstance(only := next(iter(named.values())), Path):
        return only
    return " ".join(f"{key}={_absolute(value)}" for key, value in named.items())


def file_in_options(config: Config) -> Path | None:
    """The first local file or folder that the options name, logins aside."""
    for key, value in vars(config).items():
        is_file = isinstance(value, Path) or (isinstance(value, str) and FILE_KEY.search(key))
        if is_file and "://" not in str(value) and not LOGIN_KEY.search(key):
            return Path(value)
    return None


def _names_a_place(key: str) -> bool:
    return bool(_PLACE_KEY.search(key)) and not LOGIN_KEY.search(key)


def _absolute(value: str | Path) -> str | Path:
    return value.expanduser().absolute() if isinstance(value, Path) else value
