"""From an Excel workbook to rows of named cells, each with the text that it shows."""

import io
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, time
from typing import IO, Any

from defusedxml.ElementTree import iterparse
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries
from openpyxl.utils.escape import unescape

from ingest import Context, IngestError
from ingest.io import opened, shown
from ingest.sources.enrichers.sheet_rows import (
    MAX_TITLE_ROWS,
    NO_RESULT,
    Line,
    Row,
    is_header,
    known_columns,
    named_rows,
    no_header,
)

MAX_BYTES = 50 * 2**20
"""Of the file, of its parts when they are unpacked, and of the text of its cells."""
MAX_EXPANSION = 100

_ANY_EXPANSION_UP_TO = 4 * 2**20
_MAX_PARTS, _MAX_ROWS, _MAX_COLUMNS = 10_000, 2**20, 256
_OLE = b"\xd0\xcf\x11\xe0"
_PLAIN_FORMAT = re.compile(r"(0+)(?:\.(0{1,15}))?(%?)")

_Cell = tuple[int, int]
"""A row and a column, from 1."""


@dataclass
class _Sheet:
    title: str
    is_hidden: bool
    rows: list[tuple[int, list[str]]]
    """Those that are not empty, each with its number."""


@dataclass
class _Layout:
    """Holds what the library's streaming reader does not tell of a sheet."""

    merged: dict[_Cell, _Cell] = field(default_factory=dict)
    """The first and the last cell of each merged range."""
    uncalculated: dict[int, list[int]] = field(default_factory=lambda: defaultdict(list))
    """By row, the columns of the formulas that have no result."""


def workbook_rows(location: str, ctx: Context) -> Iterator[Row]:
    """Yield the rows of each visible sheet that has a header."""
    name, used, headless = shown(location), list[str](), list[str]()
    for sheet in _load(location):
        place, top = f"{name}[{sheet.title}]", [row for _, row in sheet.rows[: MAX_TITLE_ROWS + 1]]
        start = next((at for at, row in enumerate(top) if is_header(row)), None)
        if start is None:
            headless.append(sheet.title)
            if any(map(known_columns, top)):
                ctx.warn("A sheet has no header with `resource`, and is ignored", place)
        elif sheet.is_hidden:
            ctx.warn("A hidden sheet is ignored", place)
        else:
            used.append(sheet.title)
            lines = (Line(f"{place}:{number}", row) for number, row in sheet.rows[start:])
            yield from named_rows(lines, ctx)
    if not used:
        raise no_header(name)
    if ctx.run.target == "catalog":
        _refuse_a_lost_header(name, used, headless, ctx)


def _refuse_a_lost_header(name: str, used: list[str], headless: list[str], ctx: Context) -> None:
    """Raise if a sheet in use is still there, but without its header."""
    earlier, scope = ctx.state.setdefault("sheets", {}), ctx.run.provenance.scope
    lost = [title for title in headless if title in earlier.get(scope, ())]
    if lost and not ctx.run.allow_removals:
        raise IngestError(
            f"{name}[{lost[0]}] no longer has a header. That would take away all that the sheet "
            "gave, so nothing was published. Mend its titles, or run once with --allow-removals."
        )
    earlier[scope] = used


def _load(location: str) -> list[_Sheet]:
    name = shown(location)
    with opened(location, "filename") as stream:
        data = stream.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise _too_large(name)
    if data.startswith(_OLE):
        raise IngestError(f"{name} is an old .xls file or has a password. Save it as plain .xlsx.")
    try:
        # The library warns of each feature that it could not write back.
        with warnings.catch_warnings(action="ignore"):
            return [*_sheets(_unpacked(data, name), name)]
    except IngestError:
        raise
    except Exception as error:
        # The library has no error of its own for a damaged file.
        raise IngestError(
            f"{name} is damaged, or is not an .xlsx workbook. Save it again as one, or as CSV "
            "under a name that ends in .csv."
        ) from error


def _too_large(name: str) -> IngestError:
    return IngestError(
        f"{name} unpacks to over {MAX_BYTES >> 20} MiB, or to over {MAX_EXPANSION} times its size. "
        "If it is a real workbook, split it or save it as CSV."
    )


def _unpacked(data: bytes, name: str) -> io.BytesIO:
    """Return the archive without compression, so that no part can outgrow its stated size."""
    plain = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as archive, zipfile.ZipFile(plain, "w") as copy:
        parts = archive.infolist()
        size = sum(part.file_size for part in parts)
        # Part by part, or a picture beside a bomb would hide it.
        excess = sum(max(0, p.file_size - MAX_EXPANSION * p.compress_size) for p in parts)
        if len(parts) > _MAX_PARTS or size > MAX_BYTES or excess > _ANY_EXPANSION_UP_TO:
            raise _too_large(name)
        for part in parts:
            if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise zipfile.BadZipFile("no spreadsheet compresses so")
            with archive.open(part) as stream:
                copy.writestr(part.filename, stream.read(part.file_size))
    return plain


def _sheets(archive: io.BytesIO, name: str) -> Iterator[_Sheet]:
    reader: Any = ExcelReader(archive, read_only=True, data_only=True, keep_links=False)
    reader.read()
    parts = {sheet.name: link.target for sheet, link in reader.parser.find_sheets()}
    if len({*parts.values()}) < len(reader.wb.worksheets):
        raise ValueError("sheets share a part")
    room = MAX_BYTES
    for sheet in reader.wb.worksheets:
        with reader.archive.open(parts[sheet.title]) as xml:
            layout = _layout(xml)
        rows = []
        for number, values in _merged_down(_texts(sheet, layout), layout.merged):
            # Any number of cells may share one long text.
            if (room := room - len(values) - sum(map(len, values))) < 0:
                raise _too_large(name)
            rows.append((number, values))
        yield _Sheet(sheet.title, sheet.sheet_state != "visible", rows)


def _layout(xml: IO[bytes]) -> _Layout:
    layout = _Layout()
    for _, element in iterparse(xml):
        tag = element.tag.rpartition("}")[2]
        if tag == "mergeCell":
            left, top, right, bottom = (at or 1 for at in range_boundaries(element.get("ref", "")))
            layout.merged[top, left] = bottom, right
        elif tag == "c" and len(element) and element[0].tag.endswith("}f"):
            # A program that cannot calculate leaves the result empty, or writes 0.
            if element.get("t", "n") == "n" and (element.findtext("{*}v") or "0") == "0":
                row, column = coordinate_to_tuple(element.get("r", ""))
                layout.uncalculated[row].append(column)
        elif tag == "row":
            element.clear()
    return layout


def _texts(sheet: Any, layout: _Layout) -> Iterator[tuple[int, dict[int, str]]]:
    """Yield each row that is not empty, with its number and its texts by column."""
    # The size that a file states is often wrong.
    sheet.reset_dimensions()
    for number, cells in enumerate(sheet.iter_rows(), 1):
        if number > _MAX_ROWS:
            raise ValueError("too many rows")
        texts = {c.column: _text(c) for c in cells[:_MAX_COLUMNS] if c.value is not None}
        texts |= {at: NO_RESULT for at in layout.uncalculated.get(number, ()) if at <= _MAX_COLUMNS}
        if texts := {column: text for column, text in texts.items() if text.strip()}:
            yield number, texts


def _merged_down(
    rows: Iterator[tuple[int, dict[int, str]]], merged: dict[_Cell, _Cell]
) -> Iterator[tuple[int, list[str]]]:
    """Give a merged cell's text to each of its rows, and leave out headings that span columns."""
    above: dict[int, tuple[str, int]] = {}
    for number, texts in rows:
        above = {column: each for column, each in above.items() if each[1] >= number}
        ends = {at: merged[number, at] for at in texts if (number, at) in merged}
        is_heading = len(texts) == 1 and not above and any(e[1] > at for at, e in ends.items())
        above |= {column: (texts[column], end[0]) for column, end in ends.items()}
        if is_heading:
            continue
        texts |= {column: text for column, (text, _) in above.items()}
        yield number, [texts.get(column, "") for column in range(1, max(texts) + 1)]


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, str):
        return re.sub(r"\r\n?", "\n", unescape(value))
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime):
        return str(value.date() if value.time() == time() else value)
    if not isinstance(value, int | float):
        return str(value)
    # A format is all that tells version 1.10 from 1.1, and the code 007 from 7.
    if plain := _PLAIN_FORMAT.fullmatch(cell.number_format or ""):
        digits, decimals, percent = (len(part or "") for part in plain.groups())
        width = digits + (decimals and decimals + 1)
        return f"{value * 100**percent:0{width}.{decimals}f}{'%' * percent}"
    return str(value) if isinstance(value, int) else f"{value:.15g}"
