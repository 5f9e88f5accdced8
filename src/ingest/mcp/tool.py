"""Defines a tool, without the SDK: a server's workers run tools and never import that."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal, get_type_hints

import msgspec
from msgspec import Meta

from ingest.api.errors import ConfigError, did_you_mean
from ingest.catalog import Catalog
from ingest.mcp.answers import Answer
from ingest.model import Json

MAX_OFFSET = 900_000
"""With a limit, it stays under the most rows that a query gives."""

Text = Annotated[str, Meta(max_length=4000)]
Name = Annotated[Text, Meta(description="A name such as `orders` or `shop.orders`, or a URN.")]
Offset = Annotated[int, Meta(ge=0, le=MAX_OFFSET, description="How many to skip.")]
Limit = Annotated[int, Meta(ge=1, le=500, description="How many to give at most.")]


class Arguments(msgspec.Struct, kw_only=True):
    """The base of each tool's arguments."""


@dataclass(frozen=True)
class Tool:
    """Offers a function of a catalog and `Arguments`. Its docstring is what the assistant reads."""

    name: str
    title: str
    function: Callable[..., Answer]
    """One that writes also takes the person for whom the assistant works."""
    lane: Literal["read", "write", "long", "sql"] = "read"
    """Which of a server's workers run it."""
    appendix: str = ""
    """The part of the description that is computed."""
    edits: bool = False
    """It changes an asset, and so must be allowed. Any reader may suggest and comment."""

    @property
    def writes(self) -> bool:
        return self.lane == "write"

    @property
    def description(self) -> str:
        return f"{' '.join((inspect.getdoc(self.function) or '').split())}\n{self.appendix}".strip()

    @cached_property
    def schema(self) -> Json:
        """The JSON Schema of the arguments. It has no references, which some clients refuse."""
        _, components = msgspec.json.schema_components([self._arguments])
        own = components[self._arguments.__name__]
        kept = {key: own[key] for key in ("type", "properties", "required")}
        return kept | {"additionalProperties": False}

    def call(self, catalog: Catalog, given: Json, person: str) -> str:
        """Check the arguments, and return the answer's text."""
        known = self._arguments.__struct_fields__
        for name in sorted(given.keys() - known):
            hint = did_you_mean(name, known) or f" It takes {', '.join(known)}."
            raise ConfigError(f"`{self.name}` has no argument `{name[:100]}`.{hint}")
        # Models often send null for what they leave out, and numbers as text.
        present = {name: value for name, value in given.items() if value is not None}
        try:
            arguments = msgspec.convert(present, self._arguments, strict=False)
        except msgspec.ValidationError as error:
            raise ConfigError(f"An argument is wrong: {error}.") from None
        # PostgreSQL's text can hold neither.
        for name, value in present.items():
            texts = value if isinstance(value, list) else [value]
            if any(re.search("[\0\ud800-\udfff]", str(text)) for text in texts):
                raise ConfigError(f"`{name}` holds a NUL or half of a surrogate pair.")
        return self.function(catalog, arguments, *[person] * self.writes).text()

    @cached_property
    def _arguments(self) -> type[Arguments]:
        kind: type[Arguments] = get_type_hints(self.function)["asked"]
        return kind
