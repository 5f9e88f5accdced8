"""Refusing an option that is given twice, where click would silently take the last."""

from collections import Counter
from collections.abc import Sequence

import click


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
    if (
        isinstance(command, click.Group)
        and rest
        and (named := command.get_command(lenient, rest[0]))
    ):
        refuse_repeated_options(click.Context(named, ctx, rest[0]), rest[1:])


def _names_one_thing(option: click.Parameter) -> bool:
    """A later number, such as a --limit, may override an earlier one: no request is lost."""
    if not isinstance(option, click.Option) or option.multiple or option.is_flag:
        return False
    return not isinstance(option.type, click.IntRange)
