"""Fill the generated parts of the docs from the code: python -m docs.generate

For the options of any config class, put `<!-- generated: options MODULE:CLASS -->` and
`<!-- end -->` on lines of their own. After the class may come a prefix for its keys, such as
`monitor.`, and `-KEY` for each section whose own keys are described elsewhere.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from pkgutil import resolve_name

import click

from docs.public_api import reference
from ingest.api.config import StatefulIngestion
from ingest.api.plugins import config_class
from ingest.catalog.curate.model_file import FieldEntry
from ingest.catalog.sql.tables import TABLES
from ingest.classification.info_types import Classification
from ingest.classification.kinds import KINDS, tag_of
from ingest.cli import GROUPS, main
from ingest.config.match import Match
from ingest.config.options import nested_model
from ingest.pipeline.executor import ExecutorConfig
from ingest.pipeline.lookup import BUILT_IN, REFUSED, TRANSLATED, Kind, find_plugin
from ingest.pipeline.recipe import STATEFUL_KEY, Top
from ingest.pipeline.reference import Option, options_in, options_of, summary
from ingest.server.settings import Settings
from ingest.server.table import ROUTES
from ingest.transformers.base import AddingConfig, Semantics

DOCS = Path(__file__).parent
_BLOCK = re.compile(r"(<!-- generated: ([\w .:-]+) -->\n).*?(<!-- end -->)", re.DOTALL)


def _table(*rows: tuple[str, ...]) -> Iterator[str]:
    for number, row in enumerate(rows):
        yield "| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |"
        if number == 0:
            yield "|---" * len(row) + "|"


def _rows(options: Iterable[Option]) -> Iterator[str]:
    rows = [
        (f"`{o.key}`", o.type, "required" if o.required else _code(o.default_text), o.description)
        for o in options
    ]
    yield from _table(("Key", "Type", "Default", "Meaning"), *rows) if rows else ["No options."]


def _options(kind: Kind, name: str) -> Iterator[str]:
    """Without those that are described once for all."""
    plugin = find_plugin(kind, name)
    shared = {(o.key, o.description) for o in options_in(AddingConfig, "", set())}
    if kind == "transformer":
        yield f"{summary(plugin)}\n"
    yield from _rows(
        o
        for o in options_of(plugin)
        if (o.key, o.description) not in shared
        and not o.key.startswith((STATEFUL_KEY, "classification."))
    )
    yield from _by_reason("Ignored, with a warning", config_class(plugin).ignored_keys)
    yield from _by_reason("Refused", config_class(plugin).refused_keys)


def _class_options(name: str, *words: str) -> Iterator[str]:
    prefix = "".join(word for word in words if not word.startswith("-"))
    elsewhere = [f".{word[1:]}." for word in words if word.startswith("-")]
    options = options_in(resolve_name(name), prefix, set())
    return _rows(o for o in options if not any(section in f".{o.key}" for section in elsewhere))


def _translations() -> Iterator[str]:
    plugins = {name: find_plugin("transformer", name) for name in TRANSLATED}
    rows = (
        (
            f"`{name}`",
            summary(plugin),
            _listed(o.key for o in options_of(plugin) if "." not in o.key),
        )
        for name, plugin in plugins.items()
    )
    yield from _table(("Type", "What it does", "Keys"), *rows)


def _supported() -> Iterator[str]:
    ours = {"duckdb", "sqlite", "bigquery-audit", "catalog"}
    named = BUILT_IN | {"transformer": [*TRANSLATED, "set_browse_path"]}
    rows = (
        (f"{kind.capitalize()}s", _listed(sorted({*names} - ours))) for kind, names in named.items()
    )
    yield from _table(("Kind", "Types"), *rows)


def _refused_plugins() -> Iterator[str]:
    rows = (row for kind, names in REFUSED.items() for row in _grouped(names, kind))
    yield from _table(("Kind", "Types", "Why, and what to use"), *rows)


def _keys() -> Iterator[str]:
    configs = {"the recipe": Top, "`stateful_ingestion`": StatefulIngestion}
    for kind, names in BUILT_IN.items():
        configs |= {f"`{name}`": config_class(find_plugin(kind, name)) for name in names}
    places: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for place, config in configs.items():
        for fate in ("ignored", "refused"):
            for row in _grouped(dict(_excused(config, fate, "")), fate):
                places[row].append(place)
    rows = ((", ".join(names), keys, fate, why) for (fate, keys, why), names in places.items())
    yield from _table(("In", "Keys", "Are", "Because"), *rows)


def _excused(config: type, fate: str, prefix: str) -> Iterator[tuple[str, str]]:
    yield from ((prefix + key, why) for key, why in getattr(config, f"{fate}_keys", {}).items())
    for name, field in config.model_fields.items():
        if nested := nested_model(field.annotation):
            yield from _excused(nested, fate, f"{prefix}{name}.")


def _grouped(reasons: Mapping[str, str], label: str) -> Iterator[tuple[str, str, str]]:
    for reason in dict.fromkeys(reasons.values()):
        yield label, _listed(key for key in reasons if reasons[key] == reason), reason


def _listed(names: Iterable[str]) -> str:
    return ", ".join(map(_code, names))


def _code(text: str) -> str:
    return f"`{text}`" if text else ""


def _by_reason(title: str, keys: Mapping[str, str]) -> Iterator[str]:
    if keys:
        yield f"\n{title}:\n"
    yield from (f"- {names}: {reason}." for _, names, reason in _grouped(keys, title))


def _index() -> Iterator[str]:
    pages = {page: page.read_text("utf-8") for page in sorted(DOCS.glob("plugins/*.md"))}
    rows = []
    for kind, names in BUILT_IN.items():
        for name in (name for name in names if name not in TRANSLATED):
            (page,) = (p for p, text in pages.items() if f"generated: {kind} {name} -->" in text)
            link = f"[`{name}`]({page.name})"
            rows.append((kind, link, summary(find_plugin(kind, name))))
    yield from _table(("Kind", "Type", "What it does"), *rows)


def _commands() -> Iterator[str]:
    root = click.Context(main, info_name="ingest", terminal_width=96, **main.context_settings)
    for group, names in GROUPS.items():
        yield f"## {group}\n"
        for name in names:
            command = main.get_command(root, name)
            assert command
            own = click.Context(command, root, name)
            below = getattr(command, "commands", {})
            for ctx in [click.Context(c, own, n) for n, c in below.items()] or [own]:
                title = ctx.command_path.removeprefix("ingest ")
                yield f"### {title}\n\n```text\n{ctx.get_help()}\n```\n"


def _kinds() -> Iterator[str]:
    rows = (
        (
            _code(tag_of(name)),
            _listed([*kind.anywhere.split()[:2], *kind.last.split()[:2]]),
            _listed(kind.of_people.split()[:2]),
        )
        for name, kind in KINDS.items()
    )
    yield from _table(("Tag", "Names such as", "And, of a person"), *rows)


def _routes() -> Iterator[str]:
    listed = (r for r in ROUTES if r.tag and "uploads" not in r.path)
    rows = ((f"`{r.name}`", r.role, r.handler.__doc__.partition("\n")[0]) for r in listed)
    yield from _table(("Route", "Role", "Gives or does"), *rows)


def _flat_tables() -> Iterator[str]:
    for table in TABLES.values():
        yield f"### {table.name}\n\n{table.description}\n"
        rows = ((_code(c.name), c.type, c.description) for c in table.columns)
        yield from (*_table(("Column", "Type", "Holds"), *rows), "")


def _fill(block: re.Match[str]) -> str:
    match block[2].split():
        case ["plugins"]:
            lines = _index()
        case ["commands"]:
            lines = _commands()
        case ["options", name, *words]:
            lines = _class_options(name, *words)
        case ["stateful"]:
            lines = _rows(options_in(StatefulIngestion, f"{STATEFUL_KEY}.", set()))
        case ["fields"]:
            lines = _rows(o for o in options_in(FieldEntry, "", {FieldEntry}) if "." not in o.key)
        case ["settings"]:
            lines = _rows(options_in(Settings, "", set()))
        case ["executor"]:
            lines = _rows(options_in(ExecutorConfig, "executor.", set()))
        case ["classification"]:
            lines = _rows(options_in(Classification, "", set()))
        case ["flat", "tables"]:
            lines = _flat_tables()
        case ["kinds"]:
            lines = _kinds()
        case ["routes"]:
            lines = _routes()
        case ["match"]:
            lines = _rows(options_in(Match, "match.", set()))
        case ["semantics"]:
            lines = _rows(options_in(Semantics, "", set()))
        case ["translations"]:
            lines = _translations()
        case ["supported"]:
            lines = _supported()
        case ["refused", "plugins"]:
            lines = _refused_plugins()
        case ["public", "names"]:
            lines = reference()
        case ["keys"]:
            lines = _keys()
        case [kind, name]:
            lines = _options(kind, name)
    return block[1] + "\n".join(lines) + "\n" + block[3]


def regenerated(page: Path) -> str:
    return _BLOCK.sub(_fill, page.read_text("utf-8"))


if __name__ == "__main__":
    for path in DOCS.rglob("*.md"):
        path.write_text(regenerated(path), "utf-8")
