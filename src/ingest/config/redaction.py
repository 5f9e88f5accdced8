"""Keeping secrets out of everything that is printed or stored."""

import re
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from pydantic import SecretStr

from ingest.api.config import walk_options

_SECRET_NAME = (
    r"pass(?:word|wd|phrase)|pwd|secret|token|private_?key|api_?key|authorization|signature"
    r"|user\.info|key\.pem|(?:jaas|oauthbearer)\.config"
)
_SECRET_KEY = re.compile(rf"(?:{_SECRET_NAME})$", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"://[^:/@\s]*:([^\n]+)@")
_URL_PARAMETER = re.compile(rf"(?:{_SECRET_NAME}|[?&](?:sig|key))=([^&;\s]+)", re.IGNORECASE)


def is_secret_key(key: object) -> bool:
    return bool(_SECRET_KEY.search(str(key)))


class Redactor:
    """Learns a recipe's secrets, and masks them in any text."""

    def __init__(self) -> None:
        self._secrets: set[str] = set()

    def learn(self, options: Any) -> None:
        """Note the secrets in a config: by their type, by their key, and inside URLs."""
        for path, value in walk_options(options):
            text = value.get_secret_value() if isinstance(value, SecretStr) else value
            if not isinstance(text, str):
                continue
            found = [*_URL_PASSWORD.findall(text), *_URL_PARAMETER.findall(text)]
            if text is not value or is_secret_key(path):
                found.append(text)
            for secret in filter(None, found):
                spellings = (unquote(secret), quote(secret, safe=""), quote_plus(secret))
                self._secrets.update((secret, repr(secret)[1:-1], *spellings))

    def __call__(self, text: str) -> str:
        for secret in sorted(self._secrets, key=len, reverse=True):
            # A short one is masked only as a whole word, or it would shred the message.
            # Masking a platform's name would only show that it is the password.
            pattern = rf"(?<!dataPlatform:){re.escape(secret)}"
            text = re.sub(pattern if len(secret) > 8 else rf"(?<!\w){pattern}(?!\w)", "***", text)
        return text
