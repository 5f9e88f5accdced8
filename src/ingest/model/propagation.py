"""How far a tag or a term travels along column lineage."""

from typing import Literal, get_args

from ingest.model import Json

PROPAGATION = "labelPropagation"
"""The aspect of a tag or a term that holds its `mode`."""
Mode = Literal["none", "copies", "sensitive"]
"""It stays on its column, follows copies, or also follows the expressions that show its values."""
MODES: tuple[Mode, ...] = get_args(Mode)
PERSONAL_PREFIX, SECRET_PREFIX = "pii:", "secret:"
"""The starts of the names of the tags that `classify` gives. By default they are sensitive."""

_SENSITIVE_TAGS = (f"urn:li:tag:{PERSONAL_PREFIX}", f"urn:li:tag:{SECRET_PREFIX}")


def mode_of(urn: str, setting: Json | None) -> Mode:
    """Return the mode of a tag or a term, given its `PROPAGATION` aspect if it has one."""
    default: Mode = "sensitive" if urn.startswith(_SENSITIVE_TAGS) else "copies"
    return (setting or {}).get("mode") or default
