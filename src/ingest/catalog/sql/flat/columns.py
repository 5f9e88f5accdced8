"""Builds `columns`. A record is one dataset's, with a list for each column of the table."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import msgspec

from ingest.catalog.index.current import Current
from ingest.catalog.index.inheritance.bodies import NOTES, SCHEMA
from ingest.catalog.index.inheritance.loading import Asset
from ingest.catalog.index.inheritance.marks import DESCRIPTION, NO_MARKS, Marks, load_marks
from ingest.catalog.read.figures import PartitionSpec
from ingest.catalog.sql.flat.estate import Estate, Texts
from ingest.catalog.store.series_scan import Time
from ingest.model import Json
from ingest.model.field_paths import simple_path
from ingest.model.propagation import STOPS, label_kind

_MARKED = {"description", "sensitive", "tags", "terms"}
_PROFILED = {"null_count", "null_fraction", "distinct_count", "min_value", "max_value", "sampled"}
_ASPECTS = (SCHEMA, NOTES, STOPS)


class _Field(msgspec.Struct, gc=False, rename="camel"):
    field_path: str
    type: msgspec.Raw = msgspec.Raw()
    native_data_type: str = ""
    nullable: bool | None = True
    is_part_of_key: bool | None = False
    description: str | None = None


class _Schema(msgspec.Struct, gc=False, rename="camel"):
    fields: list[_Field] = []
    primary_keys: list[str] | None = None


class _Figures(msgspec.Struct, gc=False, rename="camel"):
    field_path: str
    null_count: int | None = None
    null_fraction: float | None = msgspec.field(default=None, name="nullProportion")
    distinct_count: int | None = msgspec.field(default=None, name="uniqueCount")
    min_value: Any = msgspec.field(default=None, name="min")
    max_value: Any = msgspec.field(default=None, name="max")


class _Profile(msgspec.Struct, gc=False, rename="camel"):
    timestamp_millis: Time
    row_count: int | None = None
    partition_spec: PartitionSpec | None = None
    field_profiles: list[_Figures] | None = None

    def measured_at(self) -> int | None:
        part = self.partition_spec
        counts = self.field_profiles and (not part or part.is_whole or part.type == "QUERY")
        return self.timestamp_millis if counts else None


_decode_schema = msgspec.json.Decoder(_Schema).decode
_NO_FIGURES = _Figures("")


def columns(estate: Estate, wanted: set[str]) -> Iterator[list[Json]]:
    """Yield the records of `columns`."""
    for ids in estate.batches(estate.datasets):
        profiles = {}
        if wanted & _PROFILED:
            time_of = _Profile.measured_at
            recent = estate.recent(ids, "datasetProfile", _Profile, time_of, with_lists=True)
            profiles = estate.latest(ids, recent, time_of)
        batch = []
        for id, fields, marks in _fields(estate, ids, with_marks=bool(wanted & _MARKED)):
            names = [field.field_path for field in fields]
            record: Json = {"dataset": estate.urns[id], "name": names}
            if "dataset_name" in wanted:
                record["dataset_name"] = estate.name(id)
            record |= _listed(fields, wanted)
            if wanted & _MARKED:
                _add_marks(estate, record, marks, wanted)
            if id in profiles:
                record |= _profiled(names, profiles[id], wanted)
            if names:
                batch.append(record)
        yield batch


def column_names(estate: Estate, ids: list[int]) -> dict[int, list[str]]:
    """Return the names of each asset's columns."""
    found = _fields(estate, ids, with_marks=False)
    return {id: [field.field_path for field in fields] for id, fields, _ in found}


def _fields(
    estate: Estate, ids: list[int], *, with_marks: bool
) -> Iterator[tuple[int, list[_Field], Marks]]:
    """Yield each asset's columns, under their plain names and with people's descriptions."""
    texts = estate.texts(ids, _ASPECTS)
    unlisted = [id for id in ids if not any(SCHEMA in own for own in texts[id])]
    marks = load_marks(estate.connection, ids if with_marks else unlisted)
    for id in ids:
        members, own = texts[id], marks.get(id, NO_MARKS)
        schemas = [_read_schema(each[SCHEMA]) for each in members if SCHEMA in each]
        is_plain = len(schemas) == sum(map(len, members)) == 1
        if is_plain and len({field.field_path for field in schemas[0]}) == len(schemas[0]):
            yield id, schemas[0], own
        else:
            yield id, _merged(members, schemas, own), own


def _read_schema(text: str) -> list[_Field]:
    schema = _decode_schema(text)
    if "[version=" in text:
        for field in schema.fields:
            field.field_path = simple_path(field.field_path)
    if keys := schema.primary_keys:
        for field in schema.fields:
            if field.field_path in keys:
                field.is_part_of_key = True
    return schema.fields


def _merged(members: list[Texts], schemas: list[list[_Field]], marks: Marks) -> list[_Field]:
    """Return the columns of several schemas, or of one with notes, as `ingest columns` has them."""
    asset = Asset([Current(place, "") for place in range(len(members))])
    asset.read(dict(enumerate(members)))
    names = asset.names or asset.unlisted | {key: marks.name(key) for key in marks.columns}
    first = {asset.key(f.field_path): f for schema in schemas[::-1] for f in schema[::-1]}
    fields = []
    for key, name in names.items():
        field = first.get(key) or _Field(name, nullable=None)
        field.field_path, field.description = name, asset.descriptions.get(key)
        fields.append(field)
    return fields


def _listed(fields: list[_Field], wanted: set[str]) -> Json:
    record: Json = {}
    if "position" in wanted:
        record["position"] = [*range(1, len(fields) + 1)]
    if "type" in wanted:
        record["type"] = [f.native_data_type or _data_type(bytes(f.type)) for f in fields]
    if "data_type" in wanted:
        record["data_type"] = [_data_type(bytes(field.type)) for field in fields]
    if "nullable" in wanted:
        record["nullable"] = [field.nullable for field in fields]
    if "is_key" in wanted:
        record["is_key"] = [bool(field.is_part_of_key) for field in fields]
    if "description" in wanted:
        texts = (field.description for field in fields)
        record["description"] = [text if text and not text.isspace() else None for text in texts]
    return record


@lru_cache(maxsize=256)
def _data_type(text: bytes) -> str | None:
    """Return `string` for a field's `{"type": {"com.linkedin.schema.StringType": {}}}`."""
    kind: str = next(iter(msgspec.json.decode(text)["type"])) if text else "NullType"
    name = kind.rpartition(".")[2].removesuffix("Type").lower()
    return None if name == "null" else name


def _add_marks(estate: Estate, record: Json, marks: Marks, wanted: set[str]) -> None:
    names = record["name"]
    blank: Json = {"sensitive": False, "tags": (), "terms": ()}
    record |= {name: [blank[name]] * len(names) for name in wanted & blank.keys()}
    for place, name in enumerate(names) if marks.columns else ():
        if not (own := marks.at(name)):
            continue
        labels = [label for label in own if label != DESCRIPTION and estate.lists_label(label)]
        if "description" in wanted and DESCRIPTION in own and own[DESCRIPTION].text:
            record["description"][place] = own[DESCRIPTION].text
        if "sensitive" in wanted:
            record["sensitive"][place] = any(map(estate.is_sensitive, labels))
        for kind in ("tag", "term"):
            if f"{kind}s" in wanted:
                of_kind = {estate.name_of(urn) for urn in labels if label_kind(urn) == kind}
                record[f"{kind}s"][place] = sorted(of_kind)


def _profiled(names: list[str], profile: _Profile, wanted: set[str]) -> Json:
    measured, part = profile.field_profiles or [], profile.partition_spec
    if [each.field_path for each in measured] != names:
        exact = {simple_path(each.field_path): each for each in measured}
        # Profilers may spell a name in another case than the schema does.
        listed = {*names}
        alike = {name.lower(): each for name, each in exact.items() if name not in listed}
        measured = [exact.get(name) or alike.get(name.lower(), _NO_FIGURES) for name in names]
    rows = profile.row_count if not part or part.is_whole else None
    for each in measured if rows and "null_fraction" in wanted else ():
        if rows and each.null_fraction is None and each.null_count is not None:
            each.null_fraction = each.null_count / rows
    figures = (wanted & _PROFILED) - {"sampled"}
    found = {name: [getattr(each, name) for each in measured] for name in figures}
    if "sampled" in wanted:
        is_sample = bool(part and not part.is_whole)
        found["sampled"] = [None if each is _NO_FIGURES else is_sample for each in measured]
    return found
