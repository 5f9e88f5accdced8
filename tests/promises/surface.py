"""The public surface. To promise what is new: python -m tests.promises.surface

Nothing ever leaves surface.txt. `!` marks what a caller has to give.
"""

import inspect
from collections import defaultdict
from importlib import import_module
from pathlib import Path
from typing import get_origin

import click
import msgspec
from graphql import GraphQLObjectType, is_required_argument

import ingest
from docs.public_api import PACKAGES
from ingest.api.plugins import config_class
from ingest.catalog.sql.tables import TABLES
from ingest.cli import main
from ingest.datahub.config import ServerConfig
from ingest.pipeline.lookup import BUILT_IN, find_plugin
from ingest.pipeline.recipe import Top
from ingest.pipeline.reference import options_in, options_of
from ingest.pipeline.report import Report
from ingest.server.graphql.schema import schema_for
from ingest.server.settings import Settings
from ingest.server.table import ROUTES

FROZEN = Path(__file__).with_name("surface.txt")


def frozen():
    lines = (line.partition(": ") for line in FROZEN.read_text().splitlines())
    return {
        promise
        for owner, _, listed in lines
        for promise in _parts(owner, ((p.rstrip("!"), "!" in p) for p in listed.split(", ") if p))
    }


def current():
    typed = {*_commands(main, "ingest"), *_options(), *_flat_tables()}
    return {*_python(), *typed, *_routes(), *_graphql()}


def new_demands(old, new):
    """What has become required of something that could be used without it."""
    known = {line.partition(": ")[0] for line in old}
    return {line for line in new - old if line.endswith("!") and line.partition(": ")[0] in known}


def _parts(owner, parts):
    yield owner
    for part, is_required in parts:
        yield f"{owner}: {part}"
        if is_required:
            yield f"{owner}: {part}!"


def _python():
    for module in map(import_module, PACKAGES):
        for name in module.__all__:
            yield from _member(f"{module.__name__}.{name}", getattr(module, name))


def _member(name, value):
    value = inspect.unwrap(value) if hasattr(value, "cache_info") else value
    if not (inspect.isclass(value) or inspect.isfunction(value)) or get_origin(value):
        yield name
        return
    if inspect.isclass(value):
        ours = [base for base in value.__mro__ if base.__module__.startswith("ingest.")]
        members = {m for base in ours for m in (*vars(base), *inspect.get_annotations(base))}
        public = sorted(m for m in members if not m.startswith(("_", "model_")))
        abstract = getattr(value, "__abstractmethods__", ())
        yield from _parts(f"{name} has", ((m, m in abstract) for m in public))
        for member in public:
            if inspect.isfunction(method := getattr(value, member, None)):
                yield from _member(f"{name}.{member}", method)
        if value is ingest.Context or issubclass(value, Exception | ingest.Config):
            return
    yield from _parts(name, _parameters(value))


def _parameters(function):
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.name == "self" or each.name.startswith("_"):
            continue
        is_variadic = each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        where = "keyword" if each.kind is each.KEYWORD_ONLY else place
        yield (
            f"{where} {'*' * is_variadic}{each.name}",
            each.default is each.empty and not is_variadic,
        )
        if isinstance(each.default, str | int):
            yield f"{each.name} = {each.default!r}", False


def _commands(command, name):
    ctx, parts = click.Context(command), []
    arguments = [p for p in command.params if isinstance(p, click.Argument)]
    parts += ((f"argument {place}", p.required) for place, p in enumerate(arguments))
    for option in (p for p in command.params if isinstance(p, click.Option)):
        values = [*getattr(option.type, "choices", ())] or ["" if option.is_flag else "VALUE"]
        for flag in (*option.opts, *option.secondary_opts):
            parts += ((f"{flag} {value}".strip(), option.required) for value in values)
    yield from _parts(name, parts)
    for below in command.list_commands(ctx) if isinstance(command, click.Group) else ():
        yield from _commands(command.get_command(ctx, below), f"{name} {below}")


def _options():
    def keys(options):
        return ((option.key, option.required and "." not in option.key) for option in options)

    for name, model in (("recipe", Top), ("datahub_api", ServerConfig), ("settings", Settings)):
        yield from _parts(name, keys(options_in(model, "", set())))
    for kind, names in BUILT_IN.items():
        for name in names:
            plugin = find_plugin(kind, name)
            ignored = ((key, False) for key in config_class(plugin).ignored_keys)
            yield from _parts(f"{kind} {name}", [*keys(options_of(plugin)), *ignored])
    yield from _parts("report", ((key, False) for key in Report().as_json()))


def _routes():
    """Of the portal, only what people bookmark."""
    for route in (r for r in ROUTES if r.method == "GET" or not r.is_page):
        parts = [(f"role {route.role}", False)]
        for place in ("query",) if route.is_page else ("query", "body", "return"):
            kind = route.types.get(place)
            if inspect.isclass(kind) and issubclass(kind, msgspec.Struct):
                fields = msgspec.structs.fields(kind)
                parts += (
                    (f"{place} {f.encode_name}", f.required and place != "return") for f in fields
                )
        yield from _parts(route.name, parts)


def _flat_tables():
    for name, table in TABLES.items():
        yield from _parts(f"sql {name}", ((f"{c.name} {c.type}", False) for c in table.columns))


def _graphql():
    for name, kind in schema_for(ingest.BUILT_IN_TYPES).type_map.items():
        if isinstance(kind, GraphQLObjectType) and not name.startswith("__"):
            yield from _parts(f"graphql {name}", ((field, False) for field in kind.fields))
            for field in (field for field in kind.fields if kind.fields[field].args):
                given = kind.fields[field].args.items()
                needed = ((key, is_required_argument(argument)) for key, argument in given)
                yield from _parts(f"graphql {name}.{field}", needed)


if __name__ == "__main__":
    before = frozen() if FROZEN.exists() else set()
    assert not new_demands(before, current()), new_demands(before, current())
    promises, owners = {p for p in before if not p.endswith("!")} | current(), defaultdict(list)
    for owner, _, part in sorted(p.partition(": ") for p in promises if f"{p}!" not in promises):
        owners[owner] += filter(None, [part])
    FROZEN.write_text(
        "".join(f"{o}: {', '.join(p)}".rstrip(": ") + "\n" for o, p in owners.items())
    )
