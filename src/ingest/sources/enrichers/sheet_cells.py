"""Reads a sheet's rows as declarations."""

import re
from functools import cache

from ingest import IngestError, as_seen, ownership_type
from ingest.sources.enrichers.annotations import Annotations, Declaration
from ingest.sources.enrichers.names import Names
from ingest.sources.enrichers.sheet_rows import NO_RESULT, Row

# Spreadsheets save these in the user's language: #VALUE! is also #WERT! and #¡VALOR!.
_SPREADSHEET_ERROR = re.compile(
    r"#(N/[ABD]|NV|[¡¿]?(DIV/0|DEEL/0|REF|RIF|BEZUG|VERW|NAME|NOM|NOME|NOMBRE|NAAM|VALUE|VALEUR|VALOR"
    r"|VALORE|WERT|WAARDE|NUM|ZAHL|GETAL|NULL?|NULO|SPILL|CALC|ERROR)[!?])|Err:5\d\d"
)
_QUOTES = "'\"\u2018\u2019\u201a\u201c\u201d\u201e"


class RowReader:
    """Adds what each row declares to the annotations."""

    def __init__(self, annotations: Annotations, names: Names, separator: str) -> None:
        self._annotations, self._names, self._separator = annotations, names, separator
        self._previous: str | None = None
        self._resource = cache(names.resource)

    def add(self, row: Row) -> None:
        """Take a row, or withhold its entity and raise `ValueError`."""
        # A column's row that has no resource is most likely under a merged cell.
        urn = self._previous if "subresource" in row.cells else None
        try:
            if "resource" not in row.cells:
                raise ValueError("its `resource` is blank")
            text, urn = self._checked(row.cells["resource"]), None
            urn = self._previous = self._resource(text)
            if row.problem is None:
                self._annotations.add(self._declaration(urn, row))
                return
            raise ValueError(row.problem)
        except (ValueError, IngestError) as error:
            self._annotations.withhold(urn)
            raise ValueError(row.problem or error) from None

    def _declaration(self, urn: str, row: Row) -> Declaration:
        names, cells = self._names, {key: self._checked(text) for key, text in row.cells.items()}
        role = ownership_type(
            cells.get("ownership_type_urn") or cells.get("ownership_type", "NONE")
        )
        column = cells.get("subresource")
        return Declaration(
            urn,
            row.place,
            column and names.column(urn, cells["resource"], column),
            cells.get("description"),
            tags=[names.label("tag", text) for text in self._items(cells, "tags")],
            terms=[*map(names.term, self._items(cells, "glossary_terms"))],
            domains=[names.label("domain", text) for text in self._items(cells, "domain")],
            owners=[(names.label("corpuser", text), role) for text in self._items(cells, "owners")],
        )

    def _checked(self, text: str) -> str:
        if text == NO_RESULT:
            raise ValueError(
                "a formula has no saved result, or gives 0. Save the file from a spreadsheet "
                "program, or type the value"
            )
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
