"""Defines the options that several commands share, and refuses one that is given twice."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import reduce, wraps
from pathlib import Path
from typing import Any

import click
from click.shell_completion import CompletionItem

_Command = Callable[..., None]


def _remember(ctx: click.Context, parameter: click.Parameter, value: Any) -> None:
    """Keep an option's value, which may stand before or after the command's name."""
    if value:
        ctx.meta[f"ingest.{parameter.name}"] = value


def any_file(ctx: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    """Complete a path that may also be `-` or a URL."""
    return [CompletionItem(typed, type="file")]


def plugin_names(*kinds: Any) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    """Return a function that completes the names of plugins of these kinds."""

    def complete(ctx: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
        from ingest.pipeline.lookup import origins

        names = {name for kind in kinds for name in origins(kind, [Path("plugins")])}
        return sorted(name for name in names if name.startswith(typed))

    return complete


def named_catalog() -> str | None:
    """Return the value of `--catalog`, if it was given."""
    return click.get_current_context().meta.get("ingest.catalog")


def default_catalog(location: str | None) -> None:
    """Take this catalog, which is a project's, unless `--catalog` was given."""
    if location:
        click.get_current_context().meta.setdefault("ingest.catalog", location)


def default_person() -> str:
    """Return who is running a command that has no `--as`."""
    from ingest.config import person

    return person.default_person()


def debugging() -> bool:
    """Return whether `--debug` was given."""
    return "ingest.debug" in click.get_current_context().meta


def entity_argument(command: _Command) -> _Command:
    """Give the command `name`, from its argument or from `--urn`."""

    @click.argument("name", metavar="URN", required=False)
    @click.option("--urn", help="The same as the argument.")
    @wraps(command)
    def with_one_name(name: str | None, urn: str | None, **others: Any) -> None:
        if bool(name) == bool(urn):
            raise click.UsageError("Give one URN or name.")
        command(name=(name or urn or "").strip(), **others)

    return with_one_name


def filter_options(*names: str) -> Callable[[_Command], _Command]:
    """Give the command `filters`, from an option for each name and from `--filter`."""

    def decorate(command: _Command) -> _Command:
        @wraps(command)
        def with_filters(pairs: tuple[str, ...], **given: Any) -> None:
            filters = {name: [*values] for name in names if (values := given.pop(name))}
            for name, sign, value in (pair.partition("=") for pair in pairs):
                if not sign:
                    raise click.UsageError(f"--filter {name} should be NAME=VALUE.")
                filters.setdefault(name.strip(), []).append(value)
            command(filters=filters, **given)

        help = "Any filter by its name, those of declared types too."
        result = click.option("--filter", "pairs", multiple=True, metavar="NAME=VALUE", help=help)(
            with_filters
        )
        for name in reversed(names):
            spellings = [f"--{name}", *["--entity-type"] * (name == "type")]
            result = click.option(*spellings, name, multiple=True, help=_FILTER_HELP[name])(result)
        return result

    return decorate


_FILTER_HELP = {
    "type": "An entity type, such as dataset or dashboard.",
    "platform": "Such as postgres.",
    "env": "Such as PROD.",
    "container": "Inside this one, at any depth.",
    "pipeline": "What this pipeline describes.",
    "owner": "With this owner.",
    "tag": "With this tag, on a column too.",
    "term": "With this glossary term, on a column too.",
    "domain": "In this domain.",
    "health": "One of failing, warning, upstream (something there is failing) and healthy.",
    "missing": "With no owner, description, domain, tag, term or lineage.",
    "match": "With `full`, leave out partial matches. Default: any.",
}

catalog_option = click.option(
    "--catalog",
    metavar="PATH_OR_URL",
    expose_value=False,
    callback=_remember,
    shell_complete=any_file,
    help="A file, or the URL of PostgreSQL or a server. "
    "Default: INGEST_CATALOG, else a file in your data folder.",
)
debug_option = click.option(
    "--debug", is_flag=True, expose_value=False, callback=_remember, help="Show tracebacks."
)
recipes_option = click.option(
    "-c",
    "--config",
    "locations",
    metavar="RECIPE",
    required=True,
    multiple=True,
    shell_complete=any_file,
    help="A recipe, or - for standard input; a folder or a project file. May be repeated.",
)
only_option = click.option(
    "--only",
    metavar="NAME",
    multiple=True,
    help="Take just this recipe of a project. May be repeated.",
)
plugins_option = click.option(
    "--plugins-dir",
    "plugin_folders",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder of one-file plugins. May be repeated.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
run_id_option = click.option("--run-id", required=True, help="As shown by list-runs.")
dry_run_option = click.option(
    "-n", "--dry-run", is_flag=True, help="Say what would change, and write nothing."
)
yes_option = click.option("-y", "--yes", "-f", "--force", "yes", is_flag=True, help="Do not ask.")
person_option = click.option(
    "--as",
    "person",
    metavar="NAME",
    envvar="INGEST_USER",
    default=default_person,
    help="Who is doing this. Default: INGEST_USER, else your login name.",
)
allow_removals_option = click.option(
    "--allow-removals",
    is_flag=True,
    help="Remove newly filtered entities, and publish even an empty run or a large drop.",
)
offset_option = click.option(
    "--offset", type=click.IntRange(0, 2**31), default=0, help="Skip so many."
)


def limit_option(default: int, what: str = "At most this many.") -> Callable[[Any], Any]:
    """Return a `--limit` option with this default."""
    kind = click.IntRange(1, 2**31)
    return click.option(
        "--limit", type=kind, metavar="N", default=default, help=f"{what} Default: {default:,}."
    )


full_option = click.option(
    "--full", is_flag=True, help="List all of each new or removed entity, and all that is hit."
)


def _together(*options: Callable[[Any], Any]) -> Callable[[_Command], _Command]:
    """Return one decorator that adds these options, in this order."""
    return lambda command: reduce(lambda done, option: option(done), reversed(options), command)


on_catalog = _together(catalog_option, debug_option)
reads_catalog = _together(json_option, on_catalog)
changes_catalog = _together(dry_run_option, yes_option, person_option, json_option, on_catalog)


def refuse_repeated_options(ctx: click.Context, words: Sequence[str]) -> None:
    """Check the words of `ctx.command`, and those of the subcommand that they name."""
    command = ctx.command
    # Other mistakes are left for the real parsing to report.
    lenient = click.Context(command, ctx, resilient_parsing=True)
    _, rest, given = command.make_parser(lenient).parse_args([*words])
    for option, times in Counter(given).items():
        if times > 1 and _names_one_thing(option):
            names = " or ".join(option.opts)
            raise click.UsageError(
                f"{names} is given {times} times, and takes one value. Use a command for each.", ctx
            )
    named = rest and isinstance(command, click.Group) and command.get_command(lenient, rest[0])
    if named:
        refuse_repeated_options(click.Context(named, ctx, rest[0]), rest[1:])


def _names_one_thing(option: click.Parameter) -> bool:
    """Return whether a second value for the option would silently drop the first.

    A later number, such as a --limit, may override an earlier one: no request is lost.
    """
    if not isinstance(option, click.Option) or option.multiple or option.is_flag:
        return False
    return not isinstance(option.type, click.IntRange)
