"""Decodes from aspects' JSON only the parts that inheritance needs."""

from collections import defaultdict

from msgspec import Struct, ValidationError
from msgspec.json import Decoder

from ingest.model.field_paths import simple_path
from ingest.model.links import column_of

SCHEMA, NOTES, INPUT_FIELDS = "schemaMetadata", "editableSchemaMetadata", "inputFields"
LINEAGE = ("upstreamLineage", "dataJobInputOutput", INPUT_FIELDS)
_FIELD = "urn:li:schemaField:("


class _Tag(Struct, gc=False):
    tag: str


class _Term(Struct, gc=False):
    urn: str


class _Labels(Struct, gc=False):
    tags: list[_Tag] = []
    terms: list[_Term] = []

    def urns(self) -> list[str]:
        return [*(each.tag for each in self.tags), *(each.urn for each in self.terms)]


class Field(Struct, gc=False):
    """Holds a column's entry in a schema, in the notes on one, or in the list of stops."""

    fieldPath: str
    description: str | None = None
    globalTags: _Labels | None = None
    glossaryTerms: _Labels | None = None
    stoppedTags: tuple[str, ...] = ()
    stoppedTerms: tuple[str, ...] = ()

    def labels(self) -> list[str]:
        """Return the URNs of its tags and terms."""
        return [
            urn for each in (self.globalTags, self.glossaryTerms) if each for urn in each.urns()
        ]


class _Columns(Struct, gc=False):
    fields: list[Field] = []
    editableSchemaFieldInfo: list[Field] = []
    columns: list[Field] = []


class _Edge(Struct, gc=False):
    upstreams: tuple[str, ...] = ()
    downstreams: tuple[str, ...] = ()
    transformOperation: str | None = None


class _InputField(Struct, gc=False):
    schemaFieldUrn: str
    schemaField: Field | None = None


class _Lineage(Struct, gc=False):
    fineGrainedLineages: list[_Edge] = []


class _InputFields(Struct, gc=False):
    fields: list[_InputField] = []


class Flow(Struct, gc=False):
    """Holds an edge from one column of an entity to a column of another."""

    column: str
    target: str
    operation: str
    upstreams: tuple[str, ...]
    """The URNs of all the columns that the operation reads."""


Flows = dict[str, list[Flow]]
"""Edges into one entity, by the URN of the entity that they come from."""

_columns, _labels = Decoder(_Columns).decode, Decoder(_Labels).decode
_lineage, _input_fields = Decoder(_Lineage).decode, Decoder(_InputFields).decode


def fields_in(text: str) -> list[Field]:
    """Return the entries of an aspect that lists columns."""
    body = _columns(text)
    return body.fields or body.editableSchemaFieldInfo or body.columns


def stops_in(text: str) -> list[Field]:
    """Return the entries of the list of stops. Format 0001 stored any body under its name."""
    try:
        return fields_in(text)
    except ValidationError:
        return []


def labels_in(text: str) -> list[str]:
    """Return the URNs in an aspect that lists tags or terms."""
    return _labels(text).urns()


def flows_in(urn: str, texts: dict[str, str]) -> dict[str, Flows]:
    """Return the column edges in an entity's `LINEAGE` aspects, by the entity that they end at."""
    flows: dict[str, Flows] = defaultdict(lambda: defaultdict(list))
    for aspect, text in texts.items():
        for field in _input_fields(text).fields if aspect == INPUT_FIELDS else ():
            source, column = column_of(field.schemaFieldUrn)
            name = simple_path(field.schemaField.fieldPath) if field.schemaField else column
            if column and name:
                flows[urn][source].append(Flow(column, name, "COPY", (field.schemaFieldUrn,)))
        for edge in () if aspect == INPUT_FIELDS else _lineage(text).fineGrainedLineages:
            operation, upstreams = edge.transformOperation or "", edge.upstreams
            for holder, name in map(_column_of, edge.downstreams):
                for source, column in map(_column_of, upstreams):
                    if column and name:
                        flows[holder][source].append(Flow(column, name, operation, upstreams))
    return flows


def _column_of(urn: str) -> tuple[str, str]:
    """Do as `column_of`, in a fifth of the time for a plain name. A load has millions of them."""
    holder, _, name = urn[len(_FIELD) : -1].rpartition(",")
    return (holder, name) if name.isidentifier() and urn.startswith(_FIELD) else column_of(urn)
