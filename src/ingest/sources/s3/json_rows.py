"""Fields inferred from the first rows of JSON files.

`read_entries` does not serve here: it refuses NaN and objects with nothing between them, and both
are common in a lake.
"""

import json
import re
from collections import defaultdict
from typing import IO, Any

from ingest import ColumnType, column
from ingest.sources.s3.text import MAX_SAMPLE, Sample, Text

_JSON_TYPES: dict[str, ColumnType] = {
    **dict.fromkeys(("int", "float"), "number"),
    "str": "string",
    "bool": "boolean",
    "list": "array",
    "dict": "record",
    "mixed": "union",
    "null": "null",
}
_TOO_LONG = f"it is not JSON, or its first row is over {MAX_SAMPLE >> 20} MiB"
_BETWEEN_ROWS = re.compile(r"[\s,\[\]\x1e]*")


def json_sample(file: IO[bytes], max_rows: int) -> Sample:
    """Return the keys of an array's objects, of one object, or of one on each line."""
    types: dict[str, set[str]] = defaultdict(set)

    def note(value: Any, prefix: str) -> None:
        if isinstance(value, list):
            for element in value[:max_rows]:
                note(element, prefix)
        elif isinstance(value, dict):
            for key, inner in value.items():
                types[prefix + key].add(type(inner).__name__)
                note(inner, f"{prefix}{key}.")

    text = Text(file)
    rows, damaged = _rows(text, max_rows)
    note(rows, "")
    natives = {path: _json_type(names) for path, names in types.items() if path}
    fields = [column(path, _JSON_TYPES[n], native_type=n) for path, n in natives.items()]
    if damaged:
        others = f", nor are {len(damaged) - 1} more" if damaged[1:] else ""
        damage = f"line {damaged[0]} is not valid JSON{others}"
        if not fields:
            raise ValueError(damage)
        return Sample(fields, damage=damage)
    return Sample(fields, len(rows) if text.has_ended and len(rows) < max_rows else None)


def _json_type(names: set[str]) -> str:
    names = names - {"NoneType"} - ({"int"} if "float" in names else set())
    return "mixed" if len(names) > 1 else next(iter(names), "null")


def _rows(source: Text, max_rows: int) -> tuple[list[Any], list[int]]:
    """Return the first values of a file or of its array, and the numbers of its damaged lines."""
    decode, blocks = json.JSONDecoder(strict=False).raw_decode, source.blocks()
    rows, damaged = list[tuple[int, Any]](), list[int]()
    text, at = "", 0
    while len(rows) < max_rows and len(damaged) < max_rows:
        at = gap.end() if (gap := _BETWEEN_ROWS.match(text, at)) else at
        try:
            row, end = decode(text, at)
        except json.JSONDecodeError as error:
            # Unless another row follows, the rest of this one may be in the next block.
            if text.find("\n{", max(at, error.pos - 1)) < 0:
                if (block := next(blocks, None)) is not None:
                    text += block
                    continue
                if at == len(text) or (rows and not source.has_ended):
                    break
                if not source.has_ended:
                    raise ValueError(_TOO_LONG) from None
            damaged.append(text.count("\n", 0, at) + 1)
            # What came before on this line may be the inside of a row that has lost its start.
            if "\n{" in text:
                line_start = text.rfind("\n", 0, at) + 1
                rows = [(start, row) for start, row in rows if start < line_start]
            if (at := text.find("\n{", at)) < 0:
                break
        else:
            rows.append((at, row))
            at = end
    return [row for _, row in rows], damaged
