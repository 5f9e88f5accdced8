"""Replaces the secrets in SQL with `***`, and leaves every other character as it is."""

from collections.abc import Sequence

from ingest.lineage.secrets.hints import may_hold_secret

MASK = "***"


def mask_secrets(text: str, *, is_code: bool = True) -> str:
    """Return SQL with its keys and passwords masked. It may be partial, or hold Jinja or LookML.

    The runner masks every work unit, so call this only before you cut SQL short or put it in a
    description. Without `is_code`, the text is a message or a property that may quote SQL.
    """
    return mask_together([("", text)], is_code=is_code)[0]


def mask_together(named_texts: Sequence[tuple[str, str]], *, is_code: bool = True) -> list[str]:
    """Mask texts about one thing. What is a secret in one is masked wherever any has it.

    So a key that only a dbt model's compiled SQL shows to be one is masked in its source too.
    A text whose name is that of a secret is masked whole.
    """
    if not may_hold_secret("\n".join(map(" ".join, named_texts))):
        return [text for _, text in named_texts]
    # Compiling its patterns would slow the start of every run.
    from ingest.lineage.secrets.search import find_secrets

    return [_masked(found.text, found.spans) for found in find_secrets(named_texts, is_code)]


def _masked(text: str, spans: list[tuple[int, int]]) -> str:
    parts: list[str] = []
    position = 0
    for start, end in sorted(spans):
        if start > position or not parts:
            parts += text[position:start], MASK
        position = max(position, end)
    return "".join([*parts, text[position:]])
