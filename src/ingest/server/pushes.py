"""Turns records from any protocol into pushes."""

import re
from collections.abc import Iterable

import msgspec

from ingest.api.errors import ForbiddenError
from ingest.api.work_unit import WorkUnit
from ingest.catalog import Caller, Origin, Push, prepare_push
from ingest.lineage.secrets.aspects import mask_unit
from ingest.model import ModelError
from ingest.model.discussion import is_discussion
from ingest.model.record import Record
from ingest.model.registry import Registry
from ingest.model.urn import entity_type_of
from ingest.model.wire import may_need_respelling
from ingest.pipeline.boundary import check_record
from ingest.relational.profiling.privacy import ProfileGuard

_ASPECT_NAME = re.compile(r"[A-Za-z_][\w.-]{0,199}")
_SECRETS = ("dataHubSecret", "dataHubAccessToken", "dataHubConnection")


def refuse_secret(urn: str) -> None:
    """Raise for an entity of a type that holds secrets."""
    if (entity_type := entity_type_of(urn)) in _SECRETS:
        raise ModelError(f"{urn}: a {entity_type} holds a secret, which the catalog does not store")


def refuse_discussion(caller: Caller | None, urn: str, aspects: Iterable[str | None]) -> None:
    """Raise for a thread, a comment or what somebody follows, unless an admin is copying those."""
    is_bound = caller and not caller.may("admin")
    if is_bound and any(is_discussion(urn, aspect) for aspect in (None, *aspects)):
        raise ForbiddenError(f"{urn}: only an admin can load what people have said or follow.")


class PushBuilder:
    """Checks records and groups them into pushes, keeping the order of each entity's."""

    def __init__(self, types: Registry, caller: Caller | None = None) -> None:
        self._types, self._caller = types, caller
        self._runs: dict[Origin, dict[str, WorkUnit]] = {}
        self._earlier: list[tuple[Origin, dict[str, WorkUnit]]] = []

    def add(self, origin: Origin, urn: str, records: Iterable[Record]) -> None:
        """Take all of one entity's records, or raise and take none."""
        entity_type, records = self._types.check_urn(urn), [*records]
        refuse_secret(urn)
        refuse_discussion(self._caller, urn, (record.aspect for record in records))
        for record in records:
            try:
                if record.aspect is not None and not _ASPECT_NAME.fullmatch(record.aspect):
                    raise ModelError("that is not the name of an aspect")
                respell = may_need_respelling(msgspec.json.encode(record.body))
                check_record(record, entity_type, respell, self._types)
            except ModelError as error:
                raise ModelError(f"{urn}: {str(record.aspect)[:200]}: {error}") from None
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
