"""From a recipe's options to Google's credentials."""

import json
import os
from typing import Any

import google.auth
from google.auth import aws, identity_pool, pluggable
from google.auth.credentials import AnonymousCredentials
from google.auth.exceptions import GoogleAuthError
from google.oauth2 import service_account

from ingest import IngestError, Json
from ingest.io import opened
from ingest.sources.bigquery.config import SharedConfig

_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]


def endpoint_of(config: SharedConfig) -> str | None:
    """Return the address that stands in for Google's, if there is one."""
    return config.extra_client_options.api_endpoint or os.environ.get("BIGQUERY_EMULATOR_HOST")


def credentials_for(config: SharedConfig) -> Any:
    """Return the credentials that the recipe names, or else the environment's."""
    federated = ("gcp_wif_configuration", "gcp_wif_configuration_json")
    options = ("credential", "credential_file", *federated)
    if option := next((name for name in options if getattr(config, name)), None):
        try:
            return _named(config, option)
        except (GoogleAuthError, ValueError, TypeError, LookupError, AttributeError):
            # Their messages may quote the key.
            kind = (
                "service account's key" if "credential" in option else "federation's configuration"
            )
            raise IngestError(
                f"`{option}` is not a whole {kind}. Get it from Google again."
            ) from None
    if config.auth_type == "anonymous" or (endpoint_of(config) or "").startswith("http://"):
        return AnonymousCredentials()
    try:
        return google.auth.default(scopes=_SCOPES)[0]
    except GoogleAuthError:
        raise IngestError(
            "There are no usable Google credentials. Set `credential_file`, point "
            "GOOGLE_APPLICATION_CREDENTIALS at a key, or "
            "run `gcloud auth application-default login`."
        ) from None


def _named(config: SharedConfig, option: str) -> Any:
    if key := config.credential:
        info: Json = key.model_dump() | {
            "private_key": key.private_key.get_secret_value().replace("\\n", "\n"),
            "private_key_id": key.private_key_id and key.private_key_id.get_secret_value(),
        }
    elif config.gcp_wif_configuration_json:
        info = json.loads(config.gcp_wif_configuration_json.get_secret_value())
    else:
        with opened(getattr(config, option), option) as file:
            info = json.load(file)
    if "credential_source" not in info:
        return service_account.Credentials.from_service_account_info(info, scopes=_SCOPES)
    source = info["credential_source"]
    other = pluggable if "executable" in source else identity_pool
    return (aws if "environment_id" in source else other).Credentials.from_info(
        info, scopes=_SCOPES
    )
