"""Tests lower-case text quickly, which spares nearly all of it the search for secrets.

A test spells out every name in the search's patterns, and fails if one has no hint here.
"""

import re

KEY_KINDS = (
    *("api", "access", "private", "master", "symmetric", "cryption", "crypt", "signing", "crypto"),
    *("cipher", "aes", "hmac", "subscription", "aws"),
)
"""The words that make a `key` after them a secret."""

_IN_CALLS = (
    *("crypt", "hmac", "cipher", "aead.", "keys.", "password", "signby", "dblink", "openrowset"),
    *("mysql", "postgresql", "mongodb", "redis", "remote", "s3", "gcs"),
    *("cosn", "iceberg", "deltalake", "hudi", "azureblob", "externaldist", "parquet_key"),
)
_IN_SETTINGS = (
    *("pass", "pwd", "secret", "token", "salt", "pepper", "credential", "identified", "pragma"),
    *("sig=", "signature", "jdbc:", "bearer ", "basic ", "-----begin", "env_var"),
    *("authorization", "curl "),
)
_KEY_ENDINGS = (*KEY_KINDS, "account", "?", "&")
# These are too often a part of another word.
_SHORT_CALL = re.compile(r"(?:code|oss\w{0,7})[\"`\]]?\s*+\(")


def hints_at_call(lowered: str) -> bool:
    """Return whether it may call a function that takes a secret."""
    return "(" in lowered and (
        any(map(lowered.__contains__, _IN_CALLS)) or bool(_SHORT_CALL.search(lowered))
    )


def hints_at_setting(lowered: str) -> bool:
    """Return whether it may give a secret by its name, or in a URL."""
    return (
        any(map(lowered.__contains__, _IN_SETTINGS))
        or _names_key(lowered)
        or ("://" in lowered and "@" in lowered)
    )


def may_hold_secret(text: str) -> bool:
    """Return False only if masking would change nothing."""
    lowered = text.lower()
    return hints_at_setting(lowered) or hints_at_call(lowered)


def _names_key(lowered: str) -> bool:
    """Return whether it names a key of a secret kind. Most keys are those of tables."""
    return "key" in lowered and any(
        before.rstrip("_.-").endswith(_KEY_ENDINGS) for before in lowered.split("key")[:-1]
    )
