"""The options that say how to reach S3, Google Cloud Storage and Azure's blob storage."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, SecretStr, field_validator, model_validator

from ingest.api.config import Config


def _endpoint(url: str) -> str:
    if not url.strip().startswith(("http://", "https://")):
        raise ValueError("an endpoint starts with https:// or http://")
    return url.strip().rstrip("/")


class AwsRole(Config):
    RoleArn: str = Field(description="The role's ARN.")
    ExternalId: SecretStr | None = Field(default=None, description="If its policy asks for one.")
    RoleSessionName: str = Field(default="ingest", description="The name in AWS's logs.")
    DurationSeconds: int | None = Field(default=None, description="How long each key lasts.")


def _as_roles(roles: Any) -> Any:
    listed = roles if isinstance(roles, list) else [roles] if roles else []
    return [{"RoleArn": role} if isinstance(role, str) else role for role in listed]


class AwsConnection(Config):
    """Holds the options for S3. What is left out comes from the `AWS_` variables or the machine."""

    aws_access_key_id: str | None = Field(default=None, description="The key's id.")
    aws_secret_access_key: SecretStr | None = Field(default=None, description="Its secret.")
    aws_session_token: SecretStr | None = Field(default=None, description="For a temporary key.")
    aws_profile: str | None = Field(default=None, description="A profile in `~/.aws`.")
    aws_role: Annotated[list[AwsRole], BeforeValidator(_as_roles)] = Field(
        default=[], description="A role's ARN, or several roles to assume in turn."
    )
    aws_region: str | None = Field(default=None, description="The bucket's region.")
    aws_endpoint_url: str | None = Field(default=None, description="A server other than Amazon's.")
    aws_proxy: dict[str, SecretStr] = Field(default={}, description="A proxy's URL, by scheme.")
    aws_retry_num: int = Field(default=5, ge=0, description="How often to repeat a request.")
    read_timeout: float = Field(default=60, gt=0, description="Seconds to wait for an answer.")

    ignored_keys = dict.fromkeys(
        ("aws_retry_mode", "aws_advanced_config"), "objects are not read with boto3"
    )

    _is_url = field_validator("aws_endpoint_url")(_endpoint)

    @model_validator(mode="after")
    def _has_whole_key(self) -> Self:
        if bool(self.aws_access_key_id) != bool(self.aws_secret_access_key):
            raise ValueError("`aws_access_key_id` and `aws_secret_access_key` go together")
        return self


class HmacKey(Config):
    hmac_access_id: str = Field(description="The key's id.")
    hmac_access_secret: SecretStr = Field(description="Its secret.")


class GcsConnection(Config):
    """Holds the options for Cloud Storage. Without a key, Google's default credentials are used."""

    credential: HmacKey | None = Field(default=None, description="An HMAC key.")
    endpoint_url: str = Field(
        default="https://storage.googleapis.com", description="Where to use that key."
    )

    _is_url = field_validator("endpoint_url")(_endpoint)


class AzureConnection(Config):
    """Holds the options for Azure. What is left out comes from the `AZURE_` variables."""

    account_name: str | None = Field(default=None, description="Default: the one in the URL.")
    account_key: SecretStr | None = Field(default=None, description="The account's key.")
    sas_token: SecretStr | None = Field(default=None, description="A shared access signature.")
    client_id: str | None = Field(default=None, description="An application's id.")
    client_secret: SecretStr | None = Field(default=None, description="Its secret.")
    tenant_id: str | None = Field(default=None, description="Its tenant.")
    endpoint_url: str | None = Field(default=None, description="A server other than Microsoft's.")

    ignored_keys = dict.fromkeys(("container_name", "base_path"), "each URL names its own")
    refused_keys = {"connection_string": "give its parts as `account_name` and `account_key`"}

    _is_url = field_validator("endpoint_url")(_endpoint)


Login = AwsConnection | GcsConnection | AzureConnection
