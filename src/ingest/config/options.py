"""Checking a part of a recipe against a config class, in words that its author can act on."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar, get_args

from pydantic import AliasChoices, BaseModel, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from ingest.api.config import Config, walk_options
from ingest.api.errors import did_you_mean
from ingest.config.document import Document, KeyPath, Unquoted
from ingest.config.redaction import is_secret_key
from ingest.model.typed_text import hidden_in

_C = TypeVar("_C", bound=Config)
_MAPPING = "should be a mapping of keys to values; check the indentation, and a space after `:`"
_PLAINLY = {
    "model_type": _MAPPING,
    "dict_type": _MAPPING,
    "list_type": "should be a list, with `- ` before each item",
    "string_type": "should be text; put it in single quotes",
    "path_type": "should be a path",
    "bool_parsing": "should be true or false",
    "bool_type": "should be true or false",
    "int_parsing": "should be a whole number",
    "float_parsing": "should be a number",
}


def keys_of(name: str, field: FieldInfo) -> list[str]:
    """The spellings of an option, the usual one first."""
    alias = field.validation_alias
    if isinstance(alias, AliasChoices):
        return [choice for choice in alias.choices if isinstance(choice, str)]
    return [alias if isinstance(alias, str) else name]


def spellings_in(model: type[BaseModel], key: str) -> list[str]:
    """Return all spellings of a config class's option, or none if it has no such key."""
    options = (keys_of(name, field) for name, field in model.model_fields.items())
    return next((spellings for spellings in options if key in spellings), [])


def nested_model(annotation: Any) -> type[BaseModel] | None:
    """The config class inside a type such as `list[Rule] | None`."""
    if not get_args(annotation):
        is_model = isinstance(annotation, type) and issubclass(annotation, BaseModel)
        return annotation if is_model else None
    return next(filter(None, map(nested_model, get_args(annotation))), None)


def _fields(model: type[BaseModel]) -> dict[str, FieldInfo]:
    return {key: f for name, f in model.model_fields.items() for key in keys_of(name, f)}


def _model_at(model: type[BaseModel], path: KeyPath) -> type[BaseModel]:
    for step in path:
        if field := _fields(model).get(str(step)):
            model = nested_model(field.annotation) or model
    return model


def _is_off(value: Any) -> bool:
    """Switching off what we do not do asks for nothing."""
    if isinstance(value, dict):
        return not value or _is_off(value.get("enabled", True))
    return value in (None, False, []) or str(value).lower() in ("false", "no", "off")


def dotted(path: KeyPath) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return "".join(steps).removeprefix(".")


class OptionChecker:
    """Builds configs from parts of a document, and notes each error at its line."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self.warnings: list[str] = []
        self.unresolved: set[KeyPath] = set()
        """Values that are already reported, for a variable that is not set."""

    def build(self, model: type[_C], data: Any, at: KeyPath, also: Iterable[str] = ()) -> _C | None:
        """The config, or None with its errors in the document. `also`: more keys to suggest."""
        try:
            config = model.model_validate(data)
        except ValidationError as error:
            found = error.errors(include_url=False)
        else:
            unclear = [*_thousands(config, data, at)]
            for path in unclear:
                message = "may be in thousands. Write it without a dot."
                self._document.add_error(path, f"`{dotted(path)}` {message}")
            return None if unclear else config
        if [fault for fault in found if self._set_aside(model, data, at, fault)]:
            return self.build(model, data, at, also)
        faults = [(fault, self._explain(model, data, at, fault, also)) for fault in found]
        suggested = " ".join(text for fault, text in faults if fault["type"] == "extra_forbidden")
        for fault, text in faults:
            path = (*at, *fault["loc"])
            misspelt = fault["type"] == "missing" and f"mean `{path[-1]}`" in suggested
            reported = any(path[: len(p)] == p for p in self.unresolved)
            if fault["type"] == "extra_forbidden" or not (misspelt or reported):
                self._document.add_error(path, text)
        return None

    def _set_aside(self, model: type[Config], data: Any, at: KeyPath, fault: ErrorDetails) -> bool:
        """Take a key that is known to have no effect out of `data`."""
        if fault["type"] != "extra_forbidden":
            return False
        *parents, key = fault["loc"]
        owner = _model_at(model, tuple(parents))
        reason = getattr(owner, "ignored_keys", {}).get(key)
        off = _is_off(fault["input"])
        if not reason and not (off and key in getattr(owner, "refused_keys", {})):
            return False
        holder = _descend(data, tuple(parents))
        if key not in holder:
            return False
        del holder[key]
        if not off:
            line = self._document.line_of((*at, *fault["loc"]))
            self.warnings.append(f"{self._document.name}:{line}: `{key}`: {reason}")
        return True

    def _explain(
        self, model: type[Config], data: Any, at: KeyPath, fault: ErrorDetails, also: Iterable[str]
    ) -> str:
        loc, kind = fault["loc"], fault["type"]
        if kind == "extra_forbidden":
            where = dotted((*at, *loc[:-1])) or f"the {self._document.kind}"
            owner, given = _model_at(model, loc[:-1]), _descend(data, loc[:-1])
            also, is_recipe = also if len(loc) == 1 else (), self._document.kind == "recipe"
            return _unknown_key(str(loc[-1]), where, owner, given, also, is_recipe)
        name = dotted((*at, *loc)) or f"the {self._document.kind}"
        if kind == "missing":
            field = _fields(_model_at(model, loc[:-1])).get(str(loc[-1]))
            return f"`{name}` is missing. {(field and field.description) or ''}".rstrip()
        if kind == "model_type" and len(keys := _fields(_model_at(model, loc))) <= 5:
            return f"`{name}` {_MAPPING}. Its keys are {', '.join(keys)}."
        if kind == "value_error":
            return f"`{name}`: {fault['msg'].removeprefix('Value error, ')}."
        return f"`{name}` {_PLAINLY.get(kind) or fault['msg'].removeprefix('Input ')}."


def _thousands(config: BaseModel, data: Any, at: KeyPath) -> Iterator[KeyPath]:
    """Whole numbers that are written as 5.000, which pydantic takes for 5."""
    for name, field in type(config).model_fields.items() if isinstance(data, dict) else ():
        for key in data.keys() & keys_of(name, field):
            value = getattr(config, name)
            if isinstance(value, BaseModel):
                yield from _thousands(value, data[key], (*at, key))
            elif type(value) is int and re.fullmatch(r"[1-9]\d{0,2}\.000", str(data[key])):
                yield (*at, key)


def _descend(data: Any, path: KeyPath) -> dict[str, Any]:
    for step in path:
        if (isinstance(data, dict) and step in data) or (type(data), type(step)) == (list, int):
            data = data[step]
    return data if isinstance(data, dict) else {}


def _unknown_key(
    key: str,
    where: str,
    owner: type[BaseModel],
    given: dict[str, Any],
    also: Iterable[str],
    is_recipe: bool,
) -> str:
    if reason := getattr(owner, "refused_keys", {}).get(key):
        return f"`{key}` is not supported: {reason}."
    if key.startswith("__DATAHUB_TO_FILE_"):
        name = key.removeprefix("__DATAHUB_TO_FILE_")
        return f"`{key}` is not supported: it would store a secret. Give `{name}` a file's path."
    if hidden := hidden_in(key):
        return f"a key in {where} holds {hidden}. Type it again, with plain spaces."
    if ":" in key:
        return f"`{key.partition(':')[0]}:` needs a space after the colon."
    for name, field in owner.model_fields.items():
        spellings = [spelling for spelling in keys_of(name, field) if spelling in given]
        if key in spellings[1:]:
            return f"`{key}` is another name for `{spellings[0]}`. Keep one of the two."
    known = [*_fields(owner), *also]
    hint = did_you_mean(key, [*known, *getattr(owner, "ignored_keys", ())])
    if not hint and (len(known) <= 8 or not is_recipe):
        hint = f" It takes {', '.join(known) or 'no keys'}."
    return f"unknown key `{key}` in {where}.{hint or ' `ingest plugins TYPE` lists the keys.'}"


def type_free_values(config: Config) -> None:
    """Give numbers and booleans their type where the config class declares none."""
    for _, holder in list(walk_options(config)):
        holder = vars(holder) if isinstance(holder, BaseModel) else holder
        if isinstance(holder, dict | list):
            for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
                if isinstance(value, Unquoted):
                    holder[key] = str(value) if is_secret_key(key) else value.typed()
