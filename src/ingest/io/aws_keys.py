"""Gets keys for S3 from AWS's profiles and roles, through botocore."""

import os
from datetime import UTC, datetime, timedelta
from typing import Any

from botocore.config import Config
from botocore.credentials import AssumeRoleCredentialFetcher, DeferredRefreshableCredentials
from botocore.exceptions import BotoCoreError, ClientError, ProfileNotFound
from botocore.parsers import ResponseParserError
from botocore.session import Session

from ingest.io.buckets import StorageError
from ingest.io.logins import AwsConnection, AwsRole

# botocore renews a key at least ten minutes before it ends.
_ASK_AGAIN_AFTER = timedelta(minutes=8)
_ERRORS = (BotoCoreError, ClientError, ResponseParserError)
_NO_LOGIN = (
    "no login was found. Give a key or `aws_profile` in the recipe, or set AWS_ACCESS_KEY_ID and "
    "AWS_SECRET_ACCESS_KEY"
)


class AwsKeys:
    """Gives obstore the present key of a login. It logs in at once, or raises `StorageError`."""

    def __init__(self, login: AwsConnection) -> None:
        self._login, self._session = login, Session(profile=login.aws_profile)
        try:
            profile = self._session.get_scoped_config()
            self.endpoint: str | None = profile.get("endpoint_url")
            self.region: str | None = (
                login.aws_region
                or os.environ.get("AWS_REGION")
                or self._session.get_config_variable("region")
            )
            self._credentials = self._first_credentials()
            self()
        except ProfileNotFound as error:
            raise StorageError(f"{error}. Check `aws_profile`, or AWS_PROFILE.") from None
        except _ERRORS as error:
            raise StorageError(
                f"Cannot log in to AWS: {_line(error)}. Check the profile."
            ) from None
        for role in login.aws_role:
            self._assume(role)

    def __call__(self) -> Any:
        key = self._credentials.get_frozen_credentials()
        return {
            "access_key_id": key.access_key,
            "secret_access_key": key.secret_key,
            "token": key.token,
            "expires_at": datetime.now(UTC) + _ASK_AGAIN_AFTER,
        }

    def _first_credentials(self) -> Any:
        login, session = self._login, self._session
        if login.aws_access_key_id and login.aws_secret_access_key:
            secret, token = login.aws_secret_access_key, login.aws_session_token
            session.set_credentials(
                login.aws_access_key_id,
                secret.get_secret_value(),
                token.get_secret_value() if token else None,
            )
        options = Config(
            region_name=self.region,
            read_timeout=login.read_timeout,
            retries={"max_attempts": login.aws_retry_num},
            proxies={name: url.get_secret_value() for name, url in login.aws_proxy.items()} or None,
        )
        session.set_default_client_config(options)
        if (credentials := session.get_credentials()) is None:
            raise ValueError(_NO_LOGIN)
        return credentials

    def _assume(self, role: AwsRole) -> None:
        options = role.model_dump(exclude={"RoleArn", "ExternalId"}, exclude_none=True)
        if role.ExternalId:
            options["ExternalId"] = role.ExternalId.get_secret_value()
        fetcher = AssumeRoleCredentialFetcher(
            self._session.create_client, self._credentials, role.RoleArn, options
        )
        self._credentials = DeferredRefreshableCredentials(fetcher.fetch_credentials, "assume-role")
        try:
            self()
        except _ERRORS as error:
            raise StorageError(
                f"Cannot assume {role.RoleArn}: {_line(error)}. Check `aws_role`, and that the "
                "role trusts this login."
            ) from None


def _line(error: Exception) -> str:
    return " ".join(str(error).split())[:300].rstrip(".")
