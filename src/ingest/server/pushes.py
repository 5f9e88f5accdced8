"""Turns records from any protocol into pushes."""

import re
from collections.abc import Iterable

import msgspec

from ingest.api.errors import ForbiddenError
from ingest.api.work_unit import WorkUnit
from ingest.catalog import Origin, Push, prepare_push
from ingest.lineage.secrets.aspects import mask_unit
from ingest.model import ModelError
from ingest.model.discussion import is_discussion
from ingest.model.record import Record
from ingest.model.registry import Registry, values_at
from ingest.model.urn import entity_type_of
from ingest.model.wire import may_need_respelling
from ingest.pipeline.boundary import check_record
from ingest.relational.profiling.privacy import ProfileGuard
from ingest.server.routing import Call

_ASPECT_NAME = re.compile(r"[A-Za-z_][\w.-]{0,199}")
_SECRETS = ("dataHubSecret", "dataHubAccessToken", "dataHubConnection")


def refuse_secret(urn: str) -> None:
    """Raise for an entity of a type that holds secrets."""
    if (entity_type := entity_type_of(urn)) in _SECRETS:
        raise ModelError(f"{urn}: a {entity_type} holds a secret, which the catalog does not store")


def refuse_forgery(call: Call, urn: str, records: Iterable[Record]) -> None:
    """Raise for what speaks for another: a person's comments, or the state of their pipeline."""
    if call.request.caller.may("admin"):
        return
    records = [*records]
    # A run that only lists a thread could withdraw it later.
    if is_discussion(urn) or any(is_discussion(urn, record.aspect) for record in records):
        raise ForbiddenError(f"{urn}: only an admin can load what people have said or follow.")
    for record in records:
        if record.aspect == "datahubIngestionCheckpoint":
            for name in values_at(record.body, "pipelineName"):
                call.require_pipeline(str(name))


class PushBuilder:
    """Checks records and groups them into pushes, keeping the order of each entity's.

    Kafka's messages come with no `call`, and are trusted as direct access to the catalog is.
    """

    def __init__(self, types: Registry, call: Call | None = None) -> None:
        self._types, self._call = types, call
        self._runs: dict[Origin, dict[str, WorkUnit]] = {}
        self._earlier: list[tuple[Origin, dict[str, WorkUnit]]] = []

    def add(self, origin: Origin, urn: str, records: Iterable[Record]) -> None:
        """Take all of one entity's records, or raise and take none."""
        entity_type, records = self._types.check_urn(urn), [*records]
        refuse_secret(urn)
        for record in records:
            try:
                if record.aspect is not None and not _ASPECT_NAME.fullmatch(record.aspect):
                    raise ModelError("that is not the name of an aspect")
                respell = may_need_respelling(msgspec.json.encode(record.body))
                check_record(record, entity_type, respell, self._types)
            except ModelError as error:
                raise ModelError(f"{urn}: {str(record.aspect)[:200]}: {error}") from None
        if self._call:
            refuse_forgery(self._call, urn, records)
        # What two runs say of one entity has to stay in order.
        if any(urn in units for other, units in self._runs.items() if other != origin):
            self._earlier += self._runs.items()
            self._runs = {}
        for record in records:
            units = self._runs.setdefault(origin, {})
            (units.get(urn) or units.setdefault(urn, WorkUnit(urn)))._add(record, self._types)

    def add_rename(self, origin: Origin, urn: str, former: str) -> None:
        """Say that the entity had the URN `former` until now."""
        units = self._runs.setdefault(origin, {})
        units.setdefault(urn, WorkUnit(urn, annotates=True)).renamed_from = former

    def pushes(self) -> list[Push]:
        """Return the pushes, with secrets and sensitive values masked."""
        gathered = [*self._earlier, *self._runs.items()]
        guard = ProfileGuard()
        for unit in (unit for _, units in gathered for unit in units.values()):
            mask_unit(unit)
            guard.drop_sensitive_values(unit)
        return [prepare_push(origin, units.values(), self._types) for origin, units in gathered]
