"""The `ingest` command. Each subcommand's module is imported only when it is called."""

import gc
import os
from importlib import import_module
from typing import Any

import click
from click.shell_completion import CompletionItem

from ingest.cli.options import catalog_option, debug_option, refuse_repeated_options
from ingest.cli.process import Process
from ingest.pipeline.signals import Stopped

# By what the user is doing. Each has its module, where it is `NAME_command`, and its line of help.
GROUPS = {
    "Fill the catalog": {
        "init": ("plugins", "Write a starter recipe."),
        "check": ("run", "Validate a recipe, and optionally try its connections."),
        "plan": ("plan", "Show what a run would change, and what that breaks."),
        "run": ("run", "Carry out a recipe, or a project of many."),
        "plugins": ("plugins", "List the plugins, or show the options of one."),
        "schema": ("plugins", "Print a JSON Schema of recipes, for an editor."),
    },
    "Find and understand": {
        "search": ("entities", "Find entities by name, column, description, tag, term or owner."),
        "describe": ("describe", "Sum up an asset: its columns, owners, health and use."),
        "columns": ("columns", "Find columns by tag, term or words, with what they inherit."),
        "browse": ("entities", "List the catalog by platform, container or path."),
        "lineage": ("lineage", "Follow lineage from an entity or a column."),
        "joins": ("joins", "Show which tables a table is joined to, and on what."),
        "related": ("entities", "List what an entity refers to, and what refers to it."),
        "get": ("entities", "Print an entity's aspects."),
        "timeline": ("history", "Show how an entity has changed."),
        "blame": ("history", "Show who gave each owner, tag, description and edge."),
    },
    "Ask across the catalog": {
        "sql": ("sql", "Query the catalog with SQL."),
        "report": ("report", "List what is unowned, unused, stale, sensitive or similar."),
        "mcp": ("mcp", "Give an assistant the catalog, over standard input and output."),
    },
    "Watch for trouble": {
        "status": ("status", "Show what is broken, what it hits and who owns it."),
        "monitor": ("monitor", "Find what is late, short or against a rule."),
        "notify": ("notify", "Send the notifications that are due."),
        "changes": ("feed", "Print the change feed, or send it to Kafka."),
    },
    "Curate": {
        "edit": ("curate", "Change an entity's owners, tags, terms, links, domain or description."),
        "suggestion": ("suggestion", "List, accept and decline suggested edits."),
        "move": ("move", "Confirm a rename, so that curation follows it."),
        "delete": ("curate", "Delete entities or time series, undoably."),
        "model": ("model", "Declare entity types and aspects."),
    },
    "Discuss": {
        "thread": ("discussion", "Read and write the threads on assets and columns."),
        "follow": ("discussion", "Follow an asset, to hear of its problems and threads."),
    },
    "Review and undo runs": {
        "list-runs": ("runs", "List runs, newest first."),
        "show": ("runs", "Show a run's report and what it changed."),
        "rollback": ("undo", "Undo a run."),
        "restore": ("undo", "Undo a rollback."),
        "pipeline": ("pipeline", "List, rename and retire pipelines."),
    },
    "Serve a team": {
        "serve": ("daemons", "Serve the web portal, REST, GraphQL and OpenLineage."),
        "token": ("token", "Create, list and revoke the server's access tokens."),
        "consume": ("daemons", "Apply proposals from a Kafka topic to the catalog."),
    },
    "Look after the catalog": {
        "doctor": ("upkeep", "Find broken lineage, stopped pipelines and gaps."),
        "prune": ("upkeep", "Erase old history and what was hard-deleted, for good."),
        "export": ("upkeep", "Write the whole catalog as a DataHub metadata file."),
        "catalog": ("upkeep", "Copy a catalog."),
    },
}
COMMANDS = {name: entry for group in GROUPS.values() for name, entry in group.items()}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        from ingest.api.errors import did_you_mean

        if cmd_name in COMMANDS:
            with ctx.ensure_object(Process).loading():
                module = import_module(f"ingest.cli.{COMMANDS[cmd_name][0]}")
            command: click.Command = getattr(module, f"{cmd_name.replace('-', '_')}_command")
            return command
        if not ctx.resilient_parsing:
            ctx.fail(f"There is no command `{cmd_name}`.{did_you_mean(cmd_name, COMMANDS)}")
        return None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for title, group in GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), text) for name, (_, text) in group.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        """Complete a command's name without importing every command, as click would."""
        names = (name for name in COMMANDS if name.startswith(incomplete))
        commands = [CompletionItem(name, help=COMMANDS[name][1]) for name in names]
        return [*commands, *click.Command.shell_complete(self, ctx, incomplete)]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["ingest.words"] = [*args]
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        process = ctx.ensure_object(Process)
        try:
            refuse_repeated_options(ctx, ctx.meta["ingest.words"])
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, click.Abort):
            raise
        except (Exception, Stopped) as error:
            process.signals.disarm()
            if error is process.output_failure:
                ctx.exit(1)
            ctx.exit(_explain(error, process))
        finally:
            process.signals.disarm()


def _explain(error: BaseException, process: Process) -> int:
    """Print what ended a command, and return the exit code."""
    from ingest.cli.output import print_error
    from ingest.pipeline.report import EXIT_PARTIAL, Report

    report = Report()
    report.stop_on(error)
    if process.has_committed:
        report.error = f"The change was made, but a later step failed.\n{report.error}"
    print_error(report)
    return EXIT_PARTIAL if process.has_committed else report.exit_code


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@catalog_option
@debug_option
@click.version_option(package_name="ingest", prog_name="ingest")
@click.pass_context
def main(ctx: click.Context) -> None:
    """Fill a data catalog from recipes, and undo any run."""
    # A run lets signals in once it can write a report of them.
    if ctx.invoked_subcommand != "run":
        ctx.ensure_object(Process).signals.arm()


def program() -> None:
    """Run `main` as a process of its own, tuned so that a short run takes a tenth less time."""
    # Finding pydantic's plugins reads every installed package, and they would see the secrets.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    # A run makes millions of small dicts and few cycles, so most collections find nothing.
    gc.set_threshold(100_000)
    process = Process()
    try:
        with process.in_charge():
            main(obj=process)
    finally:
        # The interpreter would search every imported object for cycles on its way out.
        gc.freeze()
