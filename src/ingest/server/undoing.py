"""Decides who may roll back or restore what, for the API and the portal alike."""

from ingest.api.errors import ForbiddenError
from ingest.catalog import ASSISTANT, PERSON, SWITCH_KINDS, Breakage, RunRecord, Switch
from ingest.model import discussion
from ingest.server.routing import Call

_EDITORS_KINDS = ("edit", "move", discussion.RUN_KIND, *SWITCH_KINDS)


def may_undo(call: Call, run: RunRecord) -> bool:
    """Return whether to offer the caller a run's rollback or restore."""
    return run.seq is not None and not run.sealed and (_is_admin(call) or _is_own(call, run))


def preview(
    call: Call, run_id: str, detailed: int, offset: int, **how: bool
) -> tuple[Switch, list[Breakage]]:
    """Return what a rollback or restore would do, or refuse if the caller may not do that.

    An editor may switch their own edits and their assistant's. Like every write, that then has to
    pass the `Guard`, so it is no way round approval.
    """
    if _is_admin(call):
        return call.catalog.preview_switch(run_id, detailed=detailed, offset=offset, **how)
    shown = _preview_own(call, run_id, detailed, offset, **how)
    if call.settings.approval.labels:
        # The guard judges what is written, which a preview alone does not do.
        with call.catalog.transaction(dry_run=True) as trial:
            trial.switch(run_id, detailed=0, by=call.by, expect=None, **how)
    return shown


def switch(call: Call, run_id: str, expect: str | None, detailed: int, **how: bool) -> Switch:
    """Roll back or restore as the caller. `expect` is the fingerprint of the preview they saw."""
    if not _is_admin(call):
        allowed = _preview_own(call, run_id, 0, 0, **how)[0].fingerprint
        # Nothing but what was checked may happen, so another fingerprint must match nothing.
        expect = allowed if expect in (None, allowed) else ""
    return call.catalog.switch(run_id, detailed=detailed, by=call.by, expect=expect, **how)


def _preview_own(
    call: Call, run_id: str, detailed: int, offset: int, **how: bool
) -> tuple[Switch, list[Breakage]]:
    _require_own(call, call.catalog.find_run(run_id))
    result, breakages = call.catalog.preview_switch(run_id, detailed=detailed, offset=offset, **how)
    for run in result.runs:
        _require_own(call, run)
    return result, breakages


def _is_admin(call: Call) -> bool:
    return call.request.caller.may("admin")


def _is_own(call: Call, run: RunRecord) -> bool:
    own = (f"{PERSON}{prefix}{call.person}" for prefix in ("", ASSISTANT))
    is_editor = call.request.caller.may("editor")
    return is_editor and run.kind in _EDITORS_KINDS and run.writer in own


def _require_own(call: Call, run: RunRecord) -> None:
    if not _is_own(call, run):
        raise ForbiddenError(
            f"Run {run.id} is not an edit of {call.person}'s, so it needs the admin role."
        )
