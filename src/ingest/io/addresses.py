"""Naming a server in a way that no login or password changes."""

import re
from urllib.parse import unquote_plus

_PLACE_KEY = re.compile(
    r"(?:^|_)(?:hosts?|hostname|port|ur[il]|dsn|servers?|endpoint|address|account|tenant|cluster"
    r"|region|site|workspace|project|catalog|database|dbname|db|keyspace|namespace|bucket|socket)"
    r"(?:_id|_name|(?<=project)_key)?$",
    re.IGNORECASE,
)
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
    """Return a URL without its login, its driver, its usual port and options that name no place."""
    scheme, _, rest = url.strip().partition("://")
    scheme = scheme.partition("+")[0].lower()
    place, _, query = _LOGIN.sub("", rest).partition("?")
    hosts, _, path = place.partition("/")
    usual_port = f":{_DEFAULT_PORTS.get(scheme)}"
    hosts = ",".join(sorted(host.removesuffix(usual_port) for host in hosts.lower().split(",")))
    options = _OPTION.findall(unquote_plus(query))
    named = sorted(f"{key}={value}" for key, value in options if names_a_place(key))
    whole = f"{scheme}://{hosts}/{path}".rstrip("/")
    return f"{whole}?{'&'.join(named)}" if named else whole


def names_a_place(key: str) -> bool:
    return bool(_PLACE_KEY.search(key)) and not LOGIN_KEY.search(key)
