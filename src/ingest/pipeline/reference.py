"""A plugin's options, read from its config class: for `plugins`, `init` and the docs."""

import inspect
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, SecretStr
from pydantic_core import to_jsonable_python

from ingest.api.config import AllowDeny, StatefulIngestion
from ingest.api.plugins import Plugin, Source, config_class
from ingest.config.options import keys_of, nested_model
from ingest.pipeline.recipe import STATEFUL_KEY

_TYPE_NAMES = {
    str: "text",
    int: "integer",
    float: "number",
    bool: "boolean",
    Path: "path",
    SecretStr: "secret",
    AllowDeny: "allow/deny",
    Any: "any",
}


@dataclass(frozen=True)
class Option:
    key: str
    type: str
    required: bool
    default: Any
    description: str
    example: Any = None

    @property
    def default_text(self) -> str:
        if self.required:
            return "required"
        return "" if self.default in (None, [], {}) else json.dumps(self.default).strip('"')


def summary(plugin: type[Plugin]) -> str:
    return " ".join(inspect.cleandoc(plugin.__doc__ or "").partition("\n\n")[0].split())


def options_of(plugin: type[Plugin]) -> list[Option]:
    """Return a plugin's options, first those that a first recipe needs."""
    options = list(options_in(config_class(plugin), "", set()))
    options.sort(key=lambda o: "." in o.key or not (o.required or o.example is not None))
    if issubclass(plugin, Source):
        options += options_in(StatefulIngestion, f"{STATEFUL_KEY}.", set())
    return options


def options_in(model: type[BaseModel], prefix: str, shown: set[type]) -> Iterator[Option]:
    for name, field in model.model_fields.items():
        key, *others = keys_of(name, field)
        nested, required = nested_model(field.annotation), field.is_required()
        default = None if required or nested else field.get_default(call_default_factory=True)
        also = f" Also spelt `{'` or `'.join(others)}`." if others else ""
        yield Option(
            key=prefix + key,
            type=_type_name(field.annotation),
            required=required,
            default=to_jsonable_python(default, fallback=str),
            description=f"{field.description or ''}{also}".strip(),
            example=field.examples[0] if field.examples else None,
        )
        if nested and nested not in (AllowDeny, model, *shown):
            is_map = get_origin(field.annotation) is dict
            shown |= {nested} if is_map else set()
            yield from options_in(nested, f"{prefix}{key}.{'KEY.' * is_map}", shown)


def _type_name(annotation: Any) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _type_name(arguments[0])
    if origin in (Union, UnionType):
        return " or ".join(dict.fromkeys(_type_name(a) for a in arguments if a is not NoneType))
    if origin is Literal:
        return " or ".join(json.dumps(choice).strip('"') for choice in arguments)
    if origin in (list, set, tuple):
        return f"list of {_type_name(arguments[0])}"
    if origin is dict:
        return f"map of {_type_name(arguments[1])}"
    fallback = "section" if nested_model(annotation) else getattr(annotation, "__name__", "any")
    return _TYPE_NAMES.get(annotation, fallback)
