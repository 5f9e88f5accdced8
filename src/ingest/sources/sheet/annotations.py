"""Adding up a sheet's rows into one work unit for each entity."""

import re
from collections.abc import Iterator
from functools import cache

from ingest import BUILT_IN_TYPES, IngestError, WorkUnit, as_seen, field_urn, ownership_type
from ingest.sources.sheet.names import Names
from ingest.sources.sheet.table import Row

_DESCRIBED = ("dataset", "chart", "dashboard", "container", "dataFlow", "dataJob")
# Spreadsheets save these in the user's language: #VALUE! is also #WERT! and #¡VALOR!.
_SPREADSHEET_ERROR = re.compile(
    r"#(N/[ABD]|NV|[¡¿]?(DIV/0|DEEL/0|REF|RIF|BEZUG|VERW|NAME|NOM|NOME|NOMBRE|NAAM|VALUE|VALEUR|VALOR"
    r"|VALORE|WERT|WAARDE|NUM|ZAHL|GETAL|NULL?|NULO|SPILL|CALC|ERROR)[!?])|Err:5\d\d"
)
_QUOTES = "'\"\u2018\u2019\u201a\u201c\u201d\u201e"
_COLUMNS = "editableSchemaMetadata"


def _editable(entity_type: str) -> str:
    return f"editable{entity_type[0].upper()}{entity_type[1:]}Properties"


ASPECTS = (
    "ownership",
    "globalTags",
    "glossaryTerms",
    "domains",
    _COLUMNS,
    *map(_editable, _DESCRIBED),
)


class Annotations:
    """Gathers a sheet's rows into one work unit for each entity."""

    def __init__(self, names: Names, separator: str) -> None:
        self._names, self._separator = names, separator
        self._units: dict[tuple[str, str | None], WorkUnit] = {}
        """For an entity, or for a column of it."""
        self._descriptions: dict[tuple[str, str | None], tuple[str, str]] = {}
        self._spoilt: set[str | None] = set()
        self._previous: str | None = None
        self._resource = cache(names.resource)

    def add(self, row: Row) -> None:
        # A column's row that has no resource is most likely under a merged cell.
        urn = self._previous if "subresource" in row.cells else None
        try:
            if "resource" not in row.cells:
                raise ValueError("its `resource` is blank")
            text, urn = self._checked(row.cells["resource"]), None
            urn = self._previous = self._resource(text)
            if row.problem is None:
                self._add(urn, row)
                return
            raise ValueError(row.problem)
        except (ValueError, IngestError) as error:
            # The other rows alone would replace what this one gave in earlier runs.
            self._spoilt.add(urn)
            raise ValueError(row.problem or error) from None

    def _add(self, urn: str, row: Row) -> None:
        names, cells = self._names, {key: self._checked(text) for key, text in row.cells.items()}
        column = names.column(urn, cells["subresource"]) if "subresource" in cells else None
        target = field_urn(urn, column) if column else urn
        unit = self._units.setdefault((urn, column), WorkUnit(target, annotates=True))
        unit.add_tags(*(names.label("tag", text) for text in self._items(cells, "tags")))
        unit.add_terms(*map(names.term, self._items(cells, "glossary_terms")))
        role = cells.get("ownership_type_urn") or cells.get("ownership_type", "NONE")
        owners = (names.label("corpuser", text) for text in self._items(cells, "owners"))
        unit.add_owners(*owners, type=ownership_type(role))
        unit.add_domains(*(names.label("domain", text) for text in self._items(cells, "domain")))
        if lacking := [
            a for a in unit.aspects if a in BUILT_IN_TYPES.entity(unit.entity_type).lacks
        ]:
            raise ValueError(f"a {unit.entity_type} cannot have {lacking[0]}")
        if text := cells.get("description"):
            if not column and unit.entity_type not in _DESCRIBED:
                raise ValueError(f"a {unit.entity_type} takes no description from a sheet")
            earlier, place = self._descriptions.setdefault((urn, column), (text, row.place))
            if earlier != text:
                raise ValueError(f"{place} gives another description for the same thing")

    def units(self) -> Iterator[WorkUnit]:
        entities: dict[str, WorkUnit] = {}
        for (urn, column), unit in self._units.items():
            if urn in self._spoilt:
                continue
            entity = entities.setdefault(urn, WorkUnit(urn, annotates=True))
            text = self._descriptions.get((urn, column))
            notes = {"description": text[0]} if text else {}
            if column is None:
                entity.aspects |= unit.aspects | (
                    {_editable(unit.entity_type): notes} if text else {}
                )
                continue
            notes |= {
                a: unit.aspects.pop(a) for a in ("globalTags", "glossaryTerms") if a in unit.aspects
            }
            if notes:
                body = entity.aspects.setdefault(_COLUMNS, {"editableSchemaFieldInfo": []})
                body["editableSchemaFieldInfo"].append({"fieldPath": column, **notes})
            entities[unit.urn] = unit
        return (unit for unit in entities.values() if unit.aspects)

    def _checked(self, text: str) -> str:
        if _SPREADSHEET_ERROR.fullmatch(text):
            raise ValueError(f"{text} is the error of a formula")
        return text

    def _items(self, cells: dict[str, str], key: str) -> list[str]:
        text = cells.get(key, "")
        parts = re.split(rf"{re.escape(self._separator)}|\n", text)
        items = [item for part in parts if as_seen(item := _unwrapped(part))]
        for item in items:
            if odd := re.search(r"[,;|]|\surn:li:", item):
                sign = odd[0][0]
                raise ValueError(
                    f"`{item}` under `{key}` may be several. Put `{self._separator}` between them, "
                    f"or set `array_delimiter`; in a name, write `{sign}` as %{ord(sign):02X}"
                )
        return [item if item.startswith("urn:") else as_seen(item) for item in items]


def _unwrapped(item: str) -> str:
    """Brackets may stand around the list or around each item, and quotes around an item."""
    return item.strip().removeprefix("[").removesuffix("]").strip().strip(_QUOTES).strip()
