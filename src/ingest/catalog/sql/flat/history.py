"""Builds `tests` and `runs`."""

from collections.abc import Iterator

import msgspec

from ingest.catalog.read.assertions import ResultEvent
from ingest.catalog.read.walker import Walker
from ingest.catalog.sql.flat.estate import Estate
from ingest.catalog.store.bulk import chunks
from ingest.catalog.store.runs import each_run
from ingest.model import Json
from ingest.model.links import Column, column_of, holder_of
from ingest.model.registry import values_at

_INFO = "assertionInfo"
_TESTED = ("customAssertion.entity", "datasetAssertion.dataset")
_FIELDS = ("customAssertion.field", "customAssertion.fields", "datasetAssertion.fields")
_KINDS = ("customAssertion.type", "type")


def tests(estate: Estate, wanted: set[str]) -> Iterator[list[Json]]:
    """Yield the rows of `tests`, without those that are disabled or whose dataset is deleted."""
    for ids in estate.batches(estate.of_type("assertion")):
        events = estate.newest(ids, "assertionRunEvent", ResultEvent, ResultEvent.ended_at)
        walker, batch = Walker(estate.connection), []
        for id, (own,) in estate.texts(ids, [_INFO]).items():
            info, event = msgspec.json.decode(own.get(_INFO, "{}")), events.get(id)
            urn = _first(info, _TESTED) or (holder_of(event.assertee_urn) if event else "")
            tested = Column(urn, column_of(_first(info, _FIELDS) or "").name)
            if urn in estate.deleted or "false" in values_at(info, "customProperties.enabled"):
                continue
            dataset, column = walker.place(tested) if urn in estate.joined else tested
            batch.append(
                {
                    "urn": estate.urns[id],
                    "name": info.get("description") or estate.name(id),
                    "dataset": dataset or None,
                    "dataset_name": estate.name_of(dataset) if dataset else None,
                    "column_name": column or None,
                    "kind": _first(info, _KINDS),
                    "status": event and event.result.outcome,
                    "last_run": event and event.timestamp_millis,
                }
            )
        yield batch


def _first(info: Json, paths: tuple[str, ...]) -> str | None:
    return next((v for path in paths for v in values_at(info, path) if isinstance(v, str)), None)


def runs(estate: Estate, wanted: set[str]) -> Iterator[list[Json]]:
    """Yield the rows of `runs`."""
    for some in chunks(each_run(estate.database, estate.connection)):
        yield [
            run.as_json() | {"started_at": run.started_at, "ended_at": run.ended_at} for run in some
        ]
