"""Keeps the values of sensitive columns out of the profiles of the run that renames them.

A run judges a column by what the catalog has under its name, and the new name has nothing yet.
"""

from collections.abc import Sequence
from functools import partial

import msgspec
from sqlalchemy import Connection

from ingest.api.work_unit import WorkUnit
from ingest.catalog.read.view import column_labels, present_aspect
from ingest.catalog.replay.moves import Move
from ingest.catalog.replay.rename_diff import SCHEMA, Renames
from ingest.catalog.store.renamed import in_effect_order, taken_back
from ingest.catalog.store.series_columns import named_fields
from ingest.catalog.write.stage import Stage
from ingest.model.field_paths import simple_path
from ingest.model.links import Column
from ingest.model.record import Record

_PROFILE = "datasetProfile"
_PROFILES = f"""
    SELECT urn, digest, json FROM point JOIN body USING (digest) WHERE aspect = '{_PROFILE}'
"""


def protect_renamed_profiles(connection: Connection, stage: Stage, moves: Sequence[Move]) -> None:
    """Judge the staged profiles of what these moves rename again, under the old names."""
    if not (moves := in_effect_order(moves)):
        return
    # The classifier's vocabulary is slow to load, and few runs need it.
    from ingest.relational.profiling.privacy import ProfileGuard, drop_values

    find_aspect = partial(present_aspect, connection)
    guard = ProfileGuard(find_aspect, partial(column_labels, connection))
    back, renamed = Renames(taken_back(moves)), {move.new for move in moves}
    for urn, digest, text in [row for row in stage.db.execute(_PROFILES) if row[0] in renamed]:
        body, old_urn = msgspec.json.decode(text), back.follow(Column(urn, "")).urn
        fields = named_fields(body, "fieldProfiles")
        olds = [back.follow(Column(urn, simple_path(each["fieldPath"]))).name for each in fields]
        as_before = [field | {"fieldPath": old} for field, old in zip(fields, olds, strict=True)]
        schema = find_aspect(old_urn, SCHEMA)
        unit = WorkUnit(old_urn, {SCHEMA: schema} if schema else {})
        unit.series.append(Record(_PROFILE, {"fieldProfiles": as_before}))
        if sensitive := {*guard.drop_sensitive_values(unit)}:
            for field, old in zip(fields, olds, strict=True):
                if old in sensitive:
                    drop_values(field)
            stage.replace_value(urn, digest, body)
