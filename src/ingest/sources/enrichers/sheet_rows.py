"""From a sheet, as people save it, to rows of named cells."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice, zip_longest
from typing import NamedTuple

from ingest import Context, IngestError, did_you_mean

COLUMNS = (
    *("resource", "subresource", "description", "tags", "glossary_terms", "domain"),
    *("owners", "ownership_type", "ownership_type_urn"),
)
MAX_TITLE_ROWS = 20
NO_RESULT = "#NO-RESULT!"
"""Stands in a workbook's cell for a formula that was never calculated."""

_SYNONYMS = {
    **{name.replace("_", ""): name for name in COLUMNS},
    **dict.fromkeys(("terms", "term", "glossaryterm"), "glossary_terms"),
    "column": "subresource",
    "tag": "tags",
    "owner": "owners",
    "domains": "domain",
}
_TOP_CHARACTERS = 100_000
_DELIMITERS = ",;\t|"


class Row(NamedTuple):
    place: str
    cells: dict[str, str]
    """Those that are not blank."""
    header: list[str | None]
    """A column that is not ours is blank, and one with no title is None."""
    problem: str | None = None


class Line(NamedTuple):
    """Holds a row of a file, before its cells are matched with a header."""

    place: str
    values: list[str]
    raw: str = ""
    """As it is written in a CSV file."""


def csv_rows(text: str, name: str, delimiter: str | None, ctx: Context) -> Iterator[Row]:
    """Yield the rows under the header of a CSV file."""
    delimiter, skipped = _find_header(text, name, delimiter)
    records = islice(_records(text, delimiter, name), skipped, None)
    lines = (Line(f"{name}:{line}", values, raw) for line, values, raw in records)
    return named_rows(lines, ctx, delimiter)


def named_rows(lines: Iterable[Line], ctx: Context, delimiter: str | None = None) -> Iterator[Row]:
    """Yield the lines after the first, which is a header, with their cells named.

    With a `delimiter`, a cell out of place shows that one was not quoted.
    """
    header: list[str | None] = []
    for place, values, raw in lines:
        values = [value.strip() for value in values]
        # Sheets that are pasted together each bring a header.
        if is_header(values):
            header = _header(values, place, ctx)
        elif any(values):
            pairs = [*zip_longest(header, values)]
            cells = {key: value for key, value in pairs if key and value}
            is_outside, problem = any(value and key is None for key, value in pairs), None
            if delimiter and (is_outside or _is_pushed(header, values, raw, delimiter)):
                problem = f"its cells do not fit the header; quote text that holds `{delimiter}`"
            elif is_outside:
                ctx.warn("A cell under no title is ignored", place)
            if cells or delimiter:
                yield Row(place, cells, header, problem)


def known_columns(titles: list[str]) -> set[str]:
    """Return those of our columns that these titles name."""
    return {*filter(None, map(_column, titles))}


def is_header(titles: list[str]) -> bool:
    """Return whether a row names `resource` and another of our columns."""
    known = known_columns(titles)
    return "resource" in known and len(known) > 1


def no_header(name: str) -> IngestError:
    """Return the error for a file that has no header."""
    return IngestError(
        f"{name} has no header in its first {MAX_TITLE_ROWS} rows. One names `resource` and "
        f"some of {', '.join(COLUMNS[1:])}."
    )


def _is_pushed(header: list[str | None], values: list[str], raw: str, delimiter: str) -> bool:
    """Whether a bare delimiter in the description seems to have moved the later cells along."""
    if "description" not in header:
        return False
    text, after = [*values[header.index("description") :], "", ""][:2]
    if not (text and after):
        return False
    is_prose = f"{text}{delimiter} {after}" in raw and re.search(rf"{re.escape(delimiter)}\S", raw)
    return len(values) > len(header) or bool(is_prose)


def _column(title: str) -> str | None:
    return _SYNONYMS.get(re.sub(r"[\W_]+", "", title).lower())


def _records(text: str, delimiter: str, name: str) -> Iterator[tuple[int, list[str], str]]:
    """Each with the line that it starts on, and as it is written."""
    quoted = rf'((?:^|(?<={re.escape(delimiter)})) *"(?:[^"]|"")*+")[ \xa0]*'
    lines = io.StringIO(re.sub(quoted, r"\1", text, flags=re.MULTILINE), newline=None).readlines()
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for record in reader:
            yield line, record, "".join(lines[line - 1 : reader.line_num])
            line = reader.line_num + 1
    except csv.Error as error:
        raise IngestError(
            f'{name}:{line}: a quote is not closed, or text follows it ({error}). Write a `"` '
            'inside a cell as `""`.'
        ) from None


def _find_header(text: str, name: str, given: str | None) -> tuple[str, int]:
    """The delimiter, and the number of rows above the header."""
    found: list[tuple[int, int, str]] = []
    for delimiter in dict.fromkeys((given or "") + _DELIMITERS):
        try:
            top = islice(_records(text[:_TOP_CHARACTERS], delimiter, name), MAX_TITLE_ROWS + 1)
            for number, (_, titles, _) in enumerate(top):
                if is_header(titles):
                    found.append((-sum(map(bool, map(_column, titles))), number, delimiter))
                    break
        except IngestError:
            continue
    if not found:
        raise no_header(name)
    _, number, delimiter = min(found, key=lambda each: each[:2])
    return delimiter, number


def _header(titles: list[str], place: str, ctx: Context) -> list[str | None]:
    header: list[str | None] = []
    for title in map(str.strip, titles):
        column = _column(title)
        if column and column in header:
            raise IngestError(f"{place}: two columns are `{column}`. Keep one of them.")
        if title and not column:
            ctx.warn("A column is ignored", f"{place}: `{title}`.{did_you_mean(title, COLUMNS)}")
        header.append(column or ("" if title else None))
    return header
