"""Looking up the names of tags, terms, owners and domains during a run."""

from ingest.api.context import Context
from ingest.api.errors import ConfigError, NotFoundError
from ingest.api.references import is_urn, types_like
from ingest.api.run import Wanted
from ingest.api.work_unit import WorkUnit
from ingest.model.builtin import REGISTRY
from ingest.model.urn import entity_type_of


def look_up(ctx: Context, name: str, entity_type: str) -> str | None:
    """Return the URN that the catalog has under this name, asking it only once in a run.

    Raises `ConfigError` if the name is ambiguous.
    """
    run, wanted = ctx._run, Wanted(name.strip(), entity_type)
    if run.server and not run.keeps_evidence:
        # The run writes for a DataHub server, which the catalog's names do not apply to.
        return None
    if wanted not in run.looked_up:
        try:
            run.looked_up[wanted] = run.find_named(wanted)
        except NotFoundError:
            run.looked_up[wanted] = None
        except ConfigError as error:
            run.looked_up[wanted] = error
    if isinstance(answer := run.looked_up[wanted], ConfigError):
        raise ConfigError(str(answer))
    return answer


def label_urn(ctx: Context, text: str, entity_type: str) -> str:
    """Return a URN as it is, and for a name the URN that it has in the catalog, or a new one."""
    literal = REGISTRY.reference(text, *types_like(entity_type))
    if is_urn(text):
        return literal
    if found := look_up(ctx, text, entity_type):
        return found
    if entity_type == "domain":
        ctx._run.named_domains[literal] = text.strip()
    return literal


def resolve_names(unit: WorkUnit, ctx: Context) -> bool:
    """Give the labels that were added to a unit by name their URNs in the catalog.

    If a name is ambiguous, report the entity as unreadable and return False.
    """
    named, unit._named = unit._named, {}
    try:
        for literal, name in named.items():
            if (urn := label_urn(ctx, name, entity_type_of(literal))) != literal:
                unit._replace_label(literal, urn)
    except ConfigError as error:
        ctx.unreadable(unit.urn, "A name cannot be resolved", " ".join(str(error).split()))
        return False
    return True
