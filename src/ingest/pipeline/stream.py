"""From a source, through the transformers, to valid work units: one for each entity."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import lru_cache, partial
from itertools import islice
from operator import attrgetter
from typing import Protocol

from ingest.api.config import Filter, walk_options
from ingest.api.context import Context
from ingest.api.errors import ConfigError, IngestError
from ingest.api.findings import Findings
from ingest.api.plugins import Source, Transformer
from ingest.api.work_unit import WorkUnit
from ingest.lineage.secrets.aspects import mask_unit
from ingest.model.registry import Registry
from ingest.model.urn import entity_type_of
from ingest.pipeline.boundary import decode_unit, encode_unit
from ingest.pipeline.defaults import Defaults
from ingest.pipeline.evidence import spell_out, transformed_in_place_of_evidence
from ingest.pipeline.privacy import Privacy
from ingest.pipeline.recipe import Step
from ingest.pipeline.report import explain, raised_at
from ingest.pipeline.spool import Spool

MISSPELT_ASPECT = "An aspect's name seems misspelt"
# Few enough to stay in the processor's cache until the sink has encoded them.
BATCH_SIZE = 8
_ASPECT = attrgetter("aspect")


class Progress(Protocol):
    def __call__(self, phase: str, done: int, total: int | None, /) -> None: ...


@contextmanager
def blaming(step: object) -> Iterator[None]:
    """Put the plugin's name to whatever it raises unawares."""
    try:
        yield
    except IngestError:
        raise
    except (Exception, SystemExit) as error:
        raise IngestError(f"The {step} failed: {explain(error)}") from error


def batches(units: Iterable[WorkUnit]) -> Iterator[list[WorkUnit]]:
    remaining = iter(units)
    while batch := list(islice(remaining, BATCH_SIZE)):
        yield batch


def work_units(
    source: Step[Source],
    transformers: Sequence[Step[Transformer]],
    ctx: Context,
    findings: Findings,
    progress: Progress,
) -> Generator[WorkUnit, None, None]:
    """Read the source to its end, then yield each entity checked, transformed and masked."""
    defaults, privacy = Defaults(ctx, findings), Privacy(source.plugin, ctx)
    # The built-in ones add only what their options' checks have passed, and copy no SQL.
    are_trusted = all(step.built_in and step.type != "call" for step in transformers)
    transform = partial(_transform if are_trusted else _transform_and_check, transformers, ctx)
    with closing(Spool()) as spool:
        for raw in map(defaults.without_assumptions, _read(source, ctx)):
            if data := encode_unit(raw, source, ctx):
                spool.add(raw.urn, data)
                defaults.note_container(raw)
            progress("Reading", spool.entities, None)
        for done, (urn, parts) in enumerate(spool.grouped(), 1):
            unit = decode_unit(urn, parts, ctx, unite=source.plugin.lists)
            if unit and unit._named and not _resolve_names(unit, ctx):
                unit = None
            if unit and source.plugin.lists:
                defaults.add_to(unit)
            from_log = False
            if unit and _has_evidence(unit) and ctx.run.target != "catalog":
                from_log = any(seen.aspect == "upstreamLineage" for seen in unit._observed)
                spell_out(unit)
            if unit and transformers:
                if not are_trusted:
                    # One may copy SQL to where nothing would look for secrets.
                    mask_unit(unit)
                given, annotates = set(unit.aspects), unit.annotates
                if _has_evidence(unit):
                    unit = transformed_in_place_of_evidence(unit, transform)
                else:
                    unit = transform(unit)
                if unit:
                    unit._invented = tuple(name for name in unit.aspects if name not in given)
                    unit.annotates = annotates
            if unit:
                _warn_of_misspelt_aspects(unit, ctx)
                unit._from_log = from_log
                defaults.patch_properties(unit)
                privacy.protect(unit)
                yield unit
            progress("Writing", done, spool.entities)
    _warn_of_misses(source, source.type, ctx)
    for number, step in enumerate(transformers):
        _warn_of_misses(step, f"transformers[{number}], {step.type}", ctx)
    if not findings.has_plain_state():
        raise IngestError(
            f"`ctx.state` of the {source} should hold plain JSON: text, numbers, lists, and dicts "
            "whose keys are text. That is a fault in the plugin."
        )


def _resolve_names(unit: WorkUnit, ctx: Context) -> bool:
    """Give the labels that were added to a unit by name their URNs in the catalog.

    If a name is ambiguous, report the entity as unreadable and return False.
    """
    named, unit._named = unit._named, {}
    try:
        for literal, name in named.items():
            if (urn := ctx.label_urn(name, entity_type_of(literal))) != literal:
                unit._replace_label(literal, urn)
    except ConfigError as error:
        ctx.unreadable(unit.urn, "A name cannot be resolved", " ".join(str(error).split()))
        return False
    return True


def _warn_of_misspelt_aspects(unit: WorkUnit, ctx: Context) -> None:
    """Aspects that we do not model pass through, so a slip would be stored and never shown."""
    types = ctx.types
    for name in (*unit.aspects, *map(_ASPECT, unit.series), *map(_ASPECT, unit.changes)):
        if name and name not in types.aspects and (meant := _aspect_meant(name, types)):
            ctx.warn(MISSPELT_ASPECT, f"{name}, for {meant}")


@lru_cache(1024)
def _aspect_meant(name: str, types: Registry) -> str | None:
    """Return the known aspect that differs from this name only in case, or by one letter."""
    shortened = {name[:at].lower() + name[at + 1 :].lower() for at in range(len(name[:200]) + 1)}
    for known in types.aspects:
        forms = (known[:at].lower() + known[at + 1 :].lower() for at in range(len(known) + 1))
        if not shortened.isdisjoint(forms):
            return known
    return None


def _has_evidence(unit: WorkUnit) -> bool:
    return bool(unit._observed or unit._tallies)


def _read(source: Step[Source], ctx: Context) -> Iterator[WorkUnit]:
    with blaming(source):
        yield from source.plugin.read(ctx)


def _transform(steps: Sequence[Step[Transformer]], ctx: Context, unit: WorkUnit) -> WorkUnit | None:
    urn = unit.urn
    for step in steps:
        try:
            result = step.plugin.transform(unit, ctx)
        except IngestError:
            raise
        except Exception as error:
            # Half transformed, it would lose what the later transformers give it.
            ctx.unreadable(urn, f"The {step} failed", raised_at(error))
            return None
        if result is None:
            ctx.filtered(urn)
            return None
        if not isinstance(result, WorkUnit) or result.urn != urn:
            raise IngestError(
                f"The {step} should return None or a WorkUnit with the URN that it was given. "
                "That is a fault in the plugin."
            )
        unit = result
        if unit._named and not _resolve_names(unit, ctx):
            return None
    return unit


def _transform_and_check(
    steps: Sequence[Step[Transformer]], ctx: Context, unit: WorkUnit
) -> WorkUnit | None:
    result = _transform(steps, ctx, unit)
    if result and (data := encode_unit(result, "transformers", ctx)):
        return decode_unit(result.urn, [data], ctx)
    return None


def _warn_of_misses(step: Step[Source] | Step[Transformer], label: str, ctx: Context) -> None:
    seen = set()
    for path, option in walk_options(step.plugin.config):
        if isinstance(option, Filter) and id(option) not in seen:
            seen.add(id(option))
            for miss in option.misses():
                ctx.warn("A filter matches nothing", f"{path} of {label}: {miss}")
