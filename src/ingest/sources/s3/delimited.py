"""Columns inferred from the first rows of CSV and TSV files."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import IO

from ingest import ColumnType, column
from ingest.sources.s3.text import Sample, Text

Row = list[str]

_FIRST_LINES = 20
_DELIMITERS = ",;\t|"
_YEAR = re.compile(r"(?:19|20)\d\d")
_CSV_TYPES: dict[str, tuple[ColumnType, re.Pattern[str]]] = {
    "integer": ("number", re.compile(r"[-+]?(?:0|[1-9]\d*)")),
    "number": ("number", re.compile(r"[-+]?(?:(?:0|[1-9]\d*)(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?")),
    "boolean": ("boolean", re.compile(r"true|false", re.IGNORECASE)),
    "date": ("date", re.compile(r"\d{4}-\d\d-\d\d")),
    "datetime": ("time", re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]* ?(?:Z|[-+][\d:]+)?")),
    "time": ("time", re.compile(r"\d\d:\d\d:\d\d(?:\.\d+)?")),
}
_NEVER_A_NAME = re.compile(
    r"""[^@\s]+@[^@\s]+\.\w{2,}                 # An e-mail address
    | [\da-f]{8}(?:-?[\da-f]{4}){3}-?[\da-f]{12,}  # A UUID or a digest
    | \d{1,3}(?:\.\d{1,3}){3}                    # An IP address
    | \+\d[\d ()-]{7,} | \d{3}-\d\d-\d{4}          # A phone or a social security number
    """,
    re.VERBOSE | re.IGNORECASE,
)
_NO_VALUE = {"", "null", "NULL", "\\N", "NA", "N/A", "n/a", "NaN", "nan"}


def csv_sample(file: IO[bytes], max_rows: int, usual_delimiter: str) -> Sample:
    """Return the columns that the header names, with the types of the rows below it."""
    text = Text(file)
    lines = _lines(text)
    first = [*islice(lines, _FIRST_LINES)]
    if stated := re.fullmatch(r'"?sep=(.)"?[\r\n]+', first[0]):
        delimiter, first = stated[1], first[1:]
    else:
        delimiter = max(usual_delimiter + _DELIMITERS, key=lambda each: _fit(first, each))
    title = _title_length(_first_rows(first, delimiter))
    rows = filter(_filled, islice(_rows(chain(first, lines), delimiter), title, None))
    header, sample, is_whole = next(rows, []), list[Row](), False
    # If a cell is over the parser's limit, the rows before it still give the types.
    with suppress(csv.Error):
        sample.extend(islice(rows, max_rows))
        is_whole = len(sample) < max_rows and text.has_ended
    doubt = None
    if _is_data(header, sample):
        header, sample = [""] * len(header), [header, *sample]
        doubt = "its first row holds values, so the columns are numbered"
    elif any(_filled(row[len(header) :]) for row in sample):
        doubt = "some rows have more cells than the header"
    fields, seen = [], Counter[str]()
    for place, cell in enumerate(header):
        if not (cell.strip() or _values(sample, place)):
            continue
        name = cell.strip() or f"field{place + 1}"
        seen[name] += 1
        native = _type(sample, place) or "string"
        kind = _CSV_TYPES[native][0] if native in _CSV_TYPES else "string"
        fields.append(
            column(f"{name}{seen[name]}" if seen[name] > 1 else name, kind, native_type=native)
        )
    return Sample(fields, len(sample) if is_whole else None, doubt)


def _lines(text: Text) -> Iterator[str]:
    last = ""
    for block in text.blocks():
        *whole, last = [*io.StringIO(last + block, newline="")] or [""]
        yield from whole
    yield last


def _rows(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _first_rows(lines: list[str], delimiter: str) -> list[Row]:
    rows = list[Row]()
    with suppress(csv.Error):
        rows.extend(_rows(lines, delimiter))
    return rows


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _fit(lines: list[str], delimiter: str) -> tuple[int, bool]:
    """Rate a delimiter by the rows that it gives one width, and by whether it splits the first."""
    widths = [len(row) for row in _first_rows(lines, delimiter) if _filled(row)]
    count = max(Counter(width for width in widths if width > 1).values(), default=0)
    return count, bool(widths) and widths[0] > 1


def _title_length(rows: list[Row]) -> int:
    """Return how many rows above the header are `#` comments, a title or empty.

    A row is passed over only for a better header: one that has no number and has rows below it.
    """
    filled = [(number, row) for number, row in enumerate(rows) if _filled(row)]
    for place, (number, row) in enumerate(filled):
        above, below = [r for _, r in filled[:place]], [r for _, r in filled[place + 1 :]]
        if _is_comment(row, below) or (below and _is_title(row, below[-1])):
            continue
        titles = [each for each in above if not _is_comment(each, [row])]
        if not titles:
            return number
        has_gap = number > place and bool(below) and filled[place + 1][0] == number + 1
        typed = [at for at in range(len(row)) if _type(below, at)]
        is_named = all(_values([row], at) for at in typed)
        if (has_gap or typed) and is_named and not any(_type([row], at) for at in _telling(row)):
            return number
        return filled[above.index(titles[0])][0]
    return 0


def _is_comment(row: Row, below: list[Row]) -> bool:
    """Return whether a row is a `#` comment, unlike a header such as `#,name` or `#id,name`."""
    if not (below and row[0].startswith("#")):
        return False
    is_sentence = row[0].startswith(("# ", "##")) and not row[0].startswith("# of ")
    return is_sentence or _is_title(row, below[-1])


def _is_title(row: Row, last: Row) -> bool:
    """Return whether a row is narrower than the table, or has only its first cell."""
    return bool(_filled(last[len(row) :])) or _filled(row) == _filled(row[:1]) < _filled(last)


def _is_data(first: Row, below: list[Row]) -> bool:
    """Return whether the first row has a number or a date in each column of those.

    If all columns are text, it has a cell that is no name, or one that its column repeats.
    """
    if typed := [place for place in _telling(first) if _type(below or [first], place)]:
        return all(_values([first], place) and _type([first, *below], place) for place in typed)
    # Files that were joined end to end repeat their header.
    others = [row for row in below if row != first]
    return any(
        _NEVER_A_NAME.fullmatch(cell) or sum(cell in _values([row], place) for row in others) > 1
        for place, cell in enumerate(map(str.strip, first))
    )


def _telling(row: Row) -> list[int]:
    """Return the places where a number would be a value. Years and 1, 2, 3 often name columns."""
    cells = [cell.strip() for cell in row]
    if any(run in f",{','.join(cells)}," for run in (",0,1,2,", ",1,2,3,")):
        return []
    return [place for place, cell in enumerate(cells) if not _YEAR.fullmatch(cell)]


def _values(rows: list[Row], place: int) -> set[str]:
    return {row[place].strip() for row in rows if place < len(row)} - _NO_VALUE


def _type(rows: list[Row], place: int) -> str | None:
    """Return the type that all of a column's values have, or None for text."""
    values = _values(rows, place)
    fitting = (name for name, (_, form) in _CSV_TYPES.items() if all(map(form.fullmatch, values)))
    return next(fitting, None) if values else None
