"""DataHub's ids for the nodes and terms of a glossary."""

import re

from ingest.model.urn import guid


def glossary_id(path: str, *, hashed: bool = False) -> str:
    """Return DataHub's id for a term or node, from its dotted path in the glossary."""
    plain = re.sub(r"[^A-Za-z0-9.-]", "", path.replace(" ", "-"))
    plain = re.sub(r"\.+", ".", re.sub("-+", "-", plain)).strip("-.")
    return guid({"path": path}) if hashed or not plain or not path.isascii() else plain
