"""Replacing the secrets in SQL with `***`, and leaving every other character as it is."""

import re
from collections.abc import Sequence

from ingest.sql.secrets import calls, settings
from ingest.sql.secrets.tokens import Regions
from ingest.sql.secrets.values import Findings

MASK = "***"
_MIN_REPEATED_LENGTH = 4
_MAX_REPEATED = 100
_PLAIN_WORDS = re.compile(r"[A-Za-z_ ]*|.{0,7}", re.DOTALL)


def mask_secrets(text: str, *, is_code: bool = True) -> str:
    """Mask keys and passwords in SQL, which may be cut short or hold Jinja or LookML.

    Without `is_code`, it is a message or a property, which may quote SQL or a connection string.
    """
    return mask_together([text], is_code=is_code)[0]


def mask_together(texts: Sequence[str], *, is_code: bool = True) -> list[str]:
    """Mask texts about one thing. What is a secret in one is masked wherever any has it.

    So a key that only a dbt model's compiled SQL shows to be one is masked in its source too.
    """
    findings = [_find(text, is_code) for text in texts]
    secrets = {found.text[start:end]: None for found in findings for start, end in found.spans}
    repeated = [secret for secret in secrets if len(secret) >= _MIN_REPEATED_LENGTH]
    for secret in repeated[:_MAX_REPEATED]:
        for found in findings:
            _find_again(found, secret)
    return [_masked(found) for found in findings]


def may_hold_secret(text: str) -> bool:
    """A quick test. If it is false, masking would change nothing."""
    lowered = text.lower()
    return any(hint in lowered for hint in (*settings.HINTS, *calls.HINTS))


def _find(text: str, is_code: bool) -> Findings:
    found, regions, lowered = Findings(text), Regions(text), text.lower()
    if any(hint in lowered for hint in calls.HINTS):
        calls.find_in_calls(found, regions)
    if is_named := any(hint in lowered for hint in settings.HINTS):
        settings.find_in_urls(found)
        settings.find_in_settings(found, regions, is_code=is_code)
    if is_named or found.names:
        settings.find_in_definitions(found)
    return found


def _find_again(found: Findings, secret: str) -> None:
    """One that could be a column's name or a part of a sentence counts only as a whole string."""
    text, anywhere = found.text, not _PLAIN_WORDS.fullmatch(secret)
    start = text.find(secret)
    while start >= 0:
        end = start + len(secret)
        around = text[start - 1 : start] + text[end : end + 1]
        if anywhere or around == "''" or (around == '""' and _in_template(text, start)):
            found.spans.append((start, end))
        start = text.find(secret, end)


def _in_template(text: str, position: int) -> bool:
    before = text[max(position - 1000, 0) : position]
    return before.rfind("{") > before.rfind("}")


def _masked(found: Findings) -> str:
    parts, position = [], 0
    for start, end in sorted(found.spans):
        if start > position or not parts:
            parts += found.text[position:start], MASK
        position = max(position, end)
    return "".join([*parts, found.text[position:]])
