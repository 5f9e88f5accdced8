"""How far a tag or a term travels along column lineage."""

from typing import Literal, get_args

from ingest.model import Json

PROPAGATION = "labelPropagation"
"""The aspect of a tag or a term that holds its `mode`."""
Mode = Literal["none", "copies", "sensitive"]
"""It stays on its column, follows copies, or also follows the expressions that show its values."""
MODES: tuple[Mode, ...] = get_args(Mode)
STOPS = "inheritanceStops"
"""The aspect that lists, for an entity's columns, the labels that they do not inherit."""
STOPPED = {"tag": "stoppedTags", "term": "stoppedTerms"}
"""The lists in a column's entry there."""
PERSONAL_PREFIX, SECRET_PREFIX = "pii:", "secret:"
"""The starts of the names of the tags that `classify` gives. By default they are sensitive."""

_SENSITIVE_TAGS = (f"urn:li:tag:{PERSONAL_PREFIX}", f"urn:li:tag:{SECRET_PREFIX}")


def label_kind(urn: str) -> Literal["tag", "term"]:
    """Return whether a label is a tag or a term."""
    return "tag" if urn.startswith("urn:li:tag:") else "term"


def mode_of(urn: str, setting: Json | None) -> Mode:
    """Return the mode of a tag or a term, given its `PROPAGATION` aspect if it has one."""
    default: Mode = "sensitive" if urn.startswith(_SENSITIVE_TAGS) else "copies"
    return (setting or {}).get("mode") or default
