"""Sums up what one routine reads and writes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from ingest.lineage.merging import merged_writes
from ingest.lineage.results import Dependency, Lineage, Write
from ingest.lineage.routines.blocks import Create
from ingest.lineage.routines.headers import Header
from ingest.lineage.routines.language import Language
from ingest.lineage.routines.registry import Routine
from ingest.lineage.routines.step import Step
from ingest.lineage.tables import Connection, Defaults
from ingest.lineage.transient.folding import without_transient_tables
from ingest.model.joins import TableJoin, among
from ingest.model.uses import in_order


@dataclass
class RoutineLineage:
    """Says what a routine reads, writes and calls, down all of its branches.

    Temporary tables are left out, and so are those that it makes and drops again.
    """

    writes: list[Write] = field(default_factory=list)
    """One for each table, with all that feeds it."""
    reads: dict[str, list[str]] = field(default_factory=dict)
    """The URNs of the tables that it reads, each with the columns that it is certain to use."""
    dependencies: list[Dependency] = field(default_factory=list)
    """How it uses columns apart from their values, those of the tables that it changes too."""
    uncertain: list[str] = field(default_factory=list)
    """The tables of which it may use more columns than could be told. After a problem, all."""
    calls: list[tuple[str, ...]] = field(default_factory=list)
    """The routines that it calls itself, each as the parts of its full name.

    A function in an expression counts only if `add_routine` has been given it.
    """
    problems: list[str] = field(default_factory=list)
    """Why parts of it could not be traced. The rest still holds."""
    untraced: list[str] = field(default_factory=list)
    """Written columns with an origin that could not be told."""
    incomplete_names: list[str] = field(default_factory=list)
    """The names in it that lack a database or a schema, so that their URNs may be wrong."""
    joins: tuple[TableJoin, ...] = ()
    """How it joins tables."""


def add_routine(language: Language, sql: str, defaults: Defaults) -> None:
    for node in language.parse(sql, False):
        if isinstance(node, Create):
            language.define(node, defaults)


def trace_routine(language: Language, sql: str, defaults: Defaults) -> RoutineLineage:
    match language.parse(sql, False):
        case [Create() as node, *_]:
            routine = language.define(node, defaults)
        case _:
            routine = Routine(Header("procedure"), language.code(sql), defaults)
    return lineage_of(language, routine)


def lineage_of(language: Language, routine: Routine) -> RoutineLineage:
    # Most logs define no routine, and it is slow to load.
    from ingest.lineage.routines.runner import Runner

    runner = Runner(language, Connection(routine.defaults))
    with language.tables.undoing():
        runner.routine(routine)
    return summed_up(runner.steps, runner.calls)


def as_one(steps: Sequence[Step]) -> Lineage:
    """Return the lineage of several statements as that of a single one."""
    whole = summed_up(steps, ())
    return Lineage(
        whole.writes,
        whole.reads,
        whole.untraced,
        dependencies=whole.dependencies,
        uncertain=whole.uncertain,
        joins=whole.joins,
    )


def summed_up(steps: Sequence[Step], calls: Sequence[tuple[str, ...]]) -> RoutineLineage:
    lineages = without_transient_tables([step.lineage for step in steps])
    writes = merged_writes(write for each in lineages for write in each.writes)
    named = {write.table for step in steps for write in step.lineage.writes}
    passing = named - {write.table for write in writes}
    reads: dict[str, set[str]] = defaultdict(set)
    uses: dict[tuple[str, str], set[str]] = defaultdict(set)
    for each in lineages:
        for urn in each.reads.keys() - passing:
            reads[urn].update(each.reads[urn])
        for table, column, how in each.dependencies:
            if table not in passing:
                uses[table, column].update(how)
    problems = {
        f"{step.routine}: " * bool(step.routine) + problem: None
        for step in steps
        if (problem := step.lineage.problem)
    }
    uncertain = {urn for each in lineages for urn in each.uncertain} - passing
    joins = [join for each in lineages for join in each.joins]
    joins += (join for write in writes for join in write.joins)
    return RoutineLineage(
        writes,
        {urn: sorted(reads[urn]) for urn in sorted(reads)},
        [Dependency(*column, (*in_order(how),)) for column, how in sorted(uses.items())],
        sorted(uncertain.union(reads if problems else ())),
        [*calls],
        [*problems],
        sorted({name for each in lineages for name in each.untraced}),
        sorted({name for each in lineages for name in each.incomplete_names}),
        among(joins, {*reads, *(urn for w in writes for urn in (w.table, *w.upstreams))}),
    )
