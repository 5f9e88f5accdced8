"""Recipes and project files as a JSON Schema, for editors.

It is strict about keys alone. Any value may be a variable, be left empty, or be a shorthand.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from ingest.api.config import StatefulIngestion
from ingest.api.errors import ConfigError
from ingest.api.plugins import config_class
from ingest.config.options import keys_of
from ingest.config.variables import ANCHORS
from ingest.datahub.config import ServerConfig
from ingest.model import Json
from ingest.pipeline import lookup
from ingest.pipeline.executor import ExecutorConfig
from ingest.pipeline.project.file import ProjectTop
from ingest.pipeline.recipe import STATEFUL_KEY, Top
from ingest.pipeline.reference import summary


def recipe_schema(folders: Sequence[Path]) -> Json:
    """Return the schema of a recipe."""
    builder = _Builder(folders)
    schema = builder.document("An ingest recipe", Top, {"source": builder.step("source")})
    return schema | {"required": ["source"]}


def project_schema(folders: Sequence[Path]) -> Json:
    """Return the schema of a project file."""
    from ingest.catalog import MonitorSettings
    from ingest.notify.settings import NotificationSettings

    builder = _Builder(folders)
    sections = {
        "executor": builder.of(ExecutorConfig),
        "monitor": builder.of(MonitorSettings),
        "notifications": builder.of(NotificationSettings),
    }
    return builder.document("An ingest project", ProjectTop, sections)


class _Builder:
    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = folders
        self.named: dict[str, Json] = {}

    def document(self, title: str, model: type[BaseModel], sections: Json) -> Json:
        top = self.section(model)
        top["properties"] |= sections | {
            "transformers": {"items": self.step("transformer")},
            "sink": self.step("sink"),
            "datahub_api": self.of(ServerConfig),
        }
        head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": title}
        anchors = {f"^{ANCHORS}": {"description": "Holds YAML anchors, and is not read."}}
        rest = {"type": "object", "patternProperties": anchors, "definitions": self.named}
        return head | top | rest

    def step(self, kind: lookup.Kind) -> Json:
        types, cases = [], []
        for name, plugin in self._plugins(kind):
            config = self.section(config_class(plugin))
            if kind == "source":
                config["properties"][STATEFUL_KEY] = self.of(StatefulIngestion)
            types.append({"const": name, "description": summary(plugin)})
            is_this = {"properties": {"type": {"const": name}}, "required": ["type"]}
            cases.append({"if": is_this, "then": {"properties": {"config": config}}})
        # Any other text may be an import path.
        keys = {"type": {"anyOf": [*types, {"type": "string"}]}, "config": {}}
        return {"properties": keys, "additionalProperties": False, "allOf": cases}

    def section(self, model: type[BaseModel]) -> Json:
        keys: Json = {}
        for fate in ("ignored", "refused"):
            for key, reason in getattr(model, f"{fate}_keys", {}).items():
                keys[key] = {"deprecationMessage": f"It is {fate}: {reason}."}
        for name, field in model.model_fields.items():
            told = {"description": field.description, "examples": field.examples}
            if not field.is_required() and isinstance(field.default, str | int | float):
                told["default"] = to_jsonable_python(field.default)
            schema: Json = {"allOf": [self.of(field.annotation)]}
            schema |= {key: value for key, value in told.items() if value is not None}
            keys |= dict.fromkeys(keys_of(name, field), schema)
        is_open = model.model_config.get("extra") != "forbid"
        return {"properties": keys, "additionalProperties": is_open}

    def of(self, annotation: Any) -> Json:
        origin, arguments = get_origin(annotation), get_args(annotation)
        if origin is Annotated:
            return self.of(arguments[0])
        if origin in (Union, UnionType):
            choices = [self.of(each) for each in arguments if each is not type(None)]
            return choices[0] if len(choices) == 1 else {"anyOf": choices}
        if origin is Literal or annotation is bool:
            return {"anyOf": [{"enum": [*arguments] or [True, False]}, {}]}
        if origin in (list, set, tuple):
            return {"items": self.of(arguments[0])}
        if origin is dict:
            return {"additionalProperties": self.of(arguments[1])}
        if isinstance(annotation, type) and issubclass(annotation, BaseModel):
            name = f"{annotation.__module__}.{annotation.__name__}"
            if name not in self.named:
                # First, since a section may hold its own kind.
                self.named[name] = {}
                self.named[name] = self.section(annotation)
            return {"$ref": f"#/definitions/{name}"}
        return {}

    def _plugins(self, kind: lookup.Kind) -> Iterator[tuple[str, Any]]:
        for name in lookup.origins(kind, self._folders):
            with suppress(ConfigError):
                yield name, lookup.find_plugin(kind, name, self._folders)
