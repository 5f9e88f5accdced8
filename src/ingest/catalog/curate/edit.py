"""A person changes an entity's owners, tags, terms, links, domains, description or deprecation."""

from collections.abc import Iterable, Mapping, Sequence
from typing import get_args

from sqlalchemy import Connection

from ingest.api.errors import ConfigError
from ingest.catalog.curate.asset_draft import MAX_TEXT, AssetDraft, fingerprint
from ingest.catalog.curate.differences import summary_of
from ingest.catalog.curate.draft import EditKind, EditRequest
from ingest.catalog.curate.manual_run import ManualRun, RunResult
from ingest.catalog.replay.statement import Statement
from ingest.catalog.write.refold import EVERY_CHANGE
from ingest.model import Json

__all__ = ["MAX_TEXT", "edit", "edit_requests", "fingerprint", "stage"]


def edit_requests(
    add: Mapping[str, Iterable[str] | None],
    remove: Mapping[str, Iterable[str] | None],
    description: str | None = None,
    owner_type: str | None = None,
    link_label: str | None = None,
    replaces: str | None = None,
    propagation: str | None = None,
    deprecated: bool | None = None,
    deprecation_note: str | None = None,
    replacement: str | None = None,
) -> list[EditRequest]:
    """Return the requests for these changes, removals first.

    `add` and `remove` have `owners`, `tags`, `terms`, `links` and `domains`. A deprecation's note
    or replacement implies `deprecated`.
    """
    details = {"owner": owner_type, "link": link_label}
    requests = [
        EditRequest(kind, value, removes, details.get(kind))
        for removes, items in ((True, remove), (False, add))
        for kind in get_args(EditKind)
        for value in items.get(f"{kind}s") or ()
    ]
    if description is not None:
        requests.append(EditRequest("description", description, replaces=replaces))
    elif replaces is not None:
        raise ConfigError("The previous description needs a new `description` with it.")
    if propagation is not None:
        requests.append(EditRequest("propagation", propagation))
    if deprecated is False and (deprecation_note or replacement):
        raise ConfigError("Only what is deprecated has a note of that, or a replacement.")
    if deprecated is not None or deprecation_note or replacement:
        ends = deprecated is False
        requests.append(EditRequest("deprecation", deprecation_note or "", ends, replacement))
    return requests


def edit(
    connection: Connection,
    person: str,
    name: str,
    requests: Sequence[EditRequest],
    column: str | None = None,
    *,
    missing_ok: bool = False,
) -> RunResult:
    """Make all of the requested changes to an entity or a column, as one run if there are any.

    To remove what is not there is an error, unless that is `missing_ok`.
    """
    draft = AssetDraft(connection, name, requests, column, missing_ok=missing_ok)
    act = ManualRun(connection, person, "edit", detailed=EVERY_CHANGE)
    statements, report = stage(draft)
    if not statements:
        return RunResult(None, "Nothing has changed.")
    act.store(statements)
    act.apply([*statements])
    effective = (each for each in draft.differences if each.has_effect)
    done = act.record(summary_of(effective, draft.place), report)
    done.notes = draft.notes
    return done


def stage(draft: AssetDraft) -> tuple[dict[str, Statement], Json]:
    """Return a draft's statements by entity, if it has any effect, and its run's report."""
    kinds = [*dict.fromkeys(each.kind for each in draft.differences if each.has_effect)]
    edited = [part for part in draft.parts if part.edits or part is draft.main] if kinds else []
    report = {"urn": draft.main.row.urn, "edited": kinds, "notes": draft.notes}
    return {part.row.urn: Statement(edits=part.edits) for part in edited}, report
