"""Writes people's edits as YAML that is easy to review, and that reads back exactly."""

import re
import sys
from typing import Any

import yaml

from ingest.model import Json

_HEADER = "# People's edits of the catalog. The yaml-enricher source reads this file.\n"
_TEXT = "tag:yaml.org,2002:str"
# Line breaks that a reader would change, and what nobody could see in a review.
_NEEDS_ESCAPES = re.compile("[\r\x85\xa0\u2028\u2029\ufeff]")
_CURLY_QUOTE = re.compile("[\u2018-\u201e]")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def represent_text(self, text: str) -> yaml.Node:
        style = None
        if _NEEDS_ESCAPES.search(text):
            style = '"'
        elif "\n" in text:
            style = "|"
        elif _CURLY_QUOTE.match(text):
            style = "'"
        return self.represent_scalar(_TEXT, text, style)

    def represent_items(self, items: list[Any]) -> yaml.Node:
        are_names = all(isinstance(item, str) and "://" not in item for item in items)
        return self.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=are_names)


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(list, _Dumper.represent_items)


def as_yaml(content: Json) -> bytes:
    """Return the file's bytes, with the keys in their order."""
    text = yaml.dump(
        content or {"tables": {}},
        Dumper=_Dumper,
        sort_keys=False,
        allow_unicode=True,
        width=sys.maxsize,
    )
    return (_HEADER + text).encode()
