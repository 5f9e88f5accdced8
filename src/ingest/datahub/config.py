"""How to reach a DataHub server, and which one is meant when a recipe names none."""

import os
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import yaml
from pydantic import AfterValidator, Field, SecretStr

from ingest.api.config import Config, HeaderValue
from ingest.api.errors import ConfigError
from ingest.model import Json


def _server(url: str) -> str:
    url = url.strip().rstrip("/")
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("write a URL, such as http://localhost:8080")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError("leave any login and query out of it, and use `token` or `extra_headers`")
    # DataHub Cloud has its API there, and DataHub's client adds it too.
    return url + "/gms" * (parts.hostname.endswith(".acryl.io") and not parts.path)


class ServerConfig(Config):
    server: Annotated[str, AfterValidator(_server)] = Field(
        description="The URL of DataHub's metadata service.", examples=["http://localhost:8080"]
    )
    token: HeaderValue | None = Field(default=None, description="An access token.")
    timeout_sec: float = Field(default=30, gt=0, description="Seconds to wait for each reply.")
    retry_max_times: int = Field(
        default=6, ge=0, description="Tries after a lost connection, a time-out or these statuses."
    )
    retry_status_codes: list[int] = Field(
        default=[429, 500, 502, 503, 504], description="The statuses to try again after."
    )
    extra_headers: dict[str, HeaderValue] = Field(default={}, description="Sent with each request.")
    ca_certificate_path: Path | None = Field(
        default=None, description="The authorities to trust, in place of the usual ones."
    )
    client_certificate_path: Path | None = Field(default=None, description="For mutual TLS.")
    client_key_path: Path | None = Field(
        default=None, description="Its key, if that is in a file of its own."
    )
    disable_ssl_verification: bool = Field(default=False, description="Trust any certificate.")

    ignored_keys = {
        **dict.fromkeys(
            (
                *("pool_connections", "pool_maxsize", "tcp_keepalive", "client_mode"),
                *("datahub_component", "server_config_refresh_interval"),
            ),
            "they tune DataHub's own client",
        ),
        "openapi_ingestion": "records always go through Rest.li",
    }
    refused_keys = {"auth": "give `token` or `extra_headers`"}


def default_server() -> Json | None:
    """The options that DataHub's CLI would use."""
    given = os.environ
    url, host = given.get("DATAHUB_GMS_URL"), given.get("DATAHUB_GMS_HOST")
    if host and (port := given.get("DATAHUB_GMS_PORT")):
        host = f"{given.get('DATAHUB_GMS_PROTOCOL', 'http')}://{host}:{port}"
    if url or host:
        return {"server": url or host, "token": given.get("DATAHUB_GMS_TOKEN")}
    path = Path("~/.datahubenv").expanduser()
    if given.get("DATAHUB_SKIP_CONFIG", "").lower() in ("true", "1") or not path.is_file():
        return None
    try:
        saved = yaml.safe_load(path.read_text("utf-8-sig")) or {}
        options = dict(saved.get("gms") or {})
    except (OSError, ValueError, TypeError, AttributeError, yaml.YAMLError):
        # What the parser says would quote the token.
        raise ConfigError(f"Cannot read {path}. It should hold `gms: {{server: URL}}`.") from None
    known = {key: value for key, value in options.items() if key in ServerConfig.model_fields}
    return known if known.get("server") else None


def server_at(url: str) -> Json:
    """Return the settings for `--catalog URL`.

    A token that is saved or set with another server is not sent to it.
    """
    usual = default_server()
    if usual and str(usual["server"]).rstrip("/") == url.rstrip("/"):
        return usual
    is_unbound = not (os.environ.get("DATAHUB_GMS_URL") or os.environ.get("DATAHUB_GMS_HOST"))
    token = os.environ.get("DATAHUB_GMS_TOKEN") if is_unbound else None
    return {"server": url, "token": token and SecretStr(token)}
