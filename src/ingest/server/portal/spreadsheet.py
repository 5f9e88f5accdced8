"""Gives rows as a file for a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Sequence

from ingest.server.portal.text import csv_cell
from ingest.server.routing import Reply


def csv_reply(name: str, headings: Sequence[str], rows: Iterable[Iterable[object]]) -> Reply:
    """Return the download `name`.csv. A list becomes one cell, and no cell a formula."""
    writer = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL)
    writer.writerow(headings)
    writer.writerows(map(_cell, row) for row in rows)
    headers = [("Content-Disposition", f'attachment; filename="{name}.csv"')]
    # Without the mark, Excel reads another encoding.
    return Reply(text.getvalue().encode("utf-8-sig", "replace"), 200, "text/csv", headers)


def _cell(value: object) -> object:
    return csv_cell(", ".join(map(str, value)) if isinstance(value, list) else value)
