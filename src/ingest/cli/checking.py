"""Checks one recipe, alone or in a project."""

from collections.abc import Callable

from ingest.pipeline.recipe import Recipe
from ingest.pipeline.report import Report
from ingest.pipeline.runner import Runner


def check_recipe(load: Callable[[], Recipe], report: Report, connect: bool) -> Recipe | None:
    """Return the recipe that `load` gives, or None with the error in the report."""
    try:
        recipe = load()
        runner = Runner(recipe, report, catalog=recipe.catalog)
        if connect:
            runner.check_connections()
    except Exception as error:
        report.stop_on(error)
        return None
    return recipe


def steps_of(recipe: Recipe, report: Report) -> str:
    """Return a recipe's source, transformers and destination on one line."""
    steps = [recipe.source.type, *(step.type for step in recipe.transformers)]
    return f"{' -> '.join(steps)} -> {report.destination}"
