"""Makes obstore's client for a bucket from a recipe's options."""

import os
from collections.abc import Iterable
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from obstore.store import AzureStore, GCSStore, LocalStore, S3Store
from pydantic import SecretStr

from ingest.api.errors import needing_extra
from ingest.io.logins import AwsConnection, AzureConnection, GcsConnection, Login

if TYPE_CHECKING:
    from ingest.io.buckets import Place

_AWS_LOGIN_VARIABLES = (
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_SKIP_SIGNATURE",
)


def client_for(place: "Place", logins: Iterable[Login | None], verify: bool | str) -> Any:
    """Return the store for a place's bucket. It connects only when it is used."""
    if place.platform == "file":
        return LocalStore(place.root or Path.cwd())
    given: dict[type, Any] = {type(login): login for login in logins}
    http: Any = {"allow_invalid_certificates": verify is False}
    if isinstance(verify, str):
        http["root_certificate"] = Path(verify).expanduser().read_bytes()
    if place.platform == "s3":
        return _s3(place.bucket, given.get(AwsConnection) or AwsConnection(), http)
    if place.platform == "gcs":
        return _gcs(place.bucket, given.get(GcsConnection) or GcsConnection(), http)
    return _azure(place, given.get(AzureConnection) or AzureConnection(), http)


def _s3(bucket: str, login: AwsConnection, http: Any) -> S3Store:
    variables, keys, region = os.environ, None, login.aws_region
    has_key = not login.aws_profile and any(map(variables.get, _AWS_LOGIN_VARIABLES))
    if login.aws_role or not (login.aws_access_key_id or has_key):
        # It is slow to load, and obstore reads a plain key by itself.
        with needing_extra("s3"):
            from ingest.io.aws_keys import AwsKeys
        keys = AwsKeys(login)
        region = keys.region
    endpoint = (
        login.aws_endpoint_url
        or variables.get("AWS_ENDPOINT_URL_S3")
        or variables.get("AWS_ENDPOINT_URL")
        or (keys.endpoint if keys else None)
    )
    is_plain = bool(endpoint and endpoint.startswith("http://"))
    http |= _set(
        allow_http=is_plain,
        timeout=timedelta(seconds=login.read_timeout),
        proxy_url=login.aws_proxy.get("http" if is_plain else "https"),
    )
    key: Any = None
    if login.aws_access_key_id:
        key = {"expires_at": None} | _set(
            access_key_id=login.aws_access_key_id,
            secret_access_key=login.aws_secret_access_key,
            token=login.aws_session_token,
        )
    return S3Store(
        bucket,
        config=_set(endpoint=endpoint, aws_endpoint_url_s3=endpoint, region=region),
        client_options=http,
        retry_config={"max_retries": login.aws_retry_num},
        # As plain options, the key would be mixed with a session token from the environment.
        credential_provider=keys or ((lambda: key) if key else None),
    )


def _gcs(bucket: str, login: GcsConnection, http: Any) -> S3Store | GCSStore:
    if not login.credential:
        return GCSStore(bucket, client_options=http, retry_config={"max_retries": 5})
    # Google takes HMAC keys through S3's protocol.
    as_aws = AwsConnection(
        aws_access_key_id=login.credential.hmac_access_id,
        aws_secret_access_key=login.credential.hmac_access_secret,
        aws_endpoint_url=login.endpoint_url,
        aws_region="auto",
    )
    return _s3(bucket, as_aws, http)


def _azure(place: "Place", login: AzureConnection, http: Any) -> AzureStore:
    config = _set(
        account_name=login.account_name or place.account,
        account_key=login.account_key,
        sas_key=login.sas_token,
        client_id=login.client_id,
        client_secret=login.client_secret,
        tenant_id=login.tenant_id,
        endpoint=login.endpoint_url,
    )
    http["allow_http"] = (login.endpoint_url or "").startswith("http://")
    return AzureStore(
        place.bucket, config=config, client_options=http, retry_config={"max_retries": 5}
    )


def _set(**options: object) -> Any:
    """Return the options that have a value, with secrets as text."""
    return {
        name: value.get_secret_value() if isinstance(value, SecretStr) else value
        for name, value in options.items()
        if value is not None
    }
