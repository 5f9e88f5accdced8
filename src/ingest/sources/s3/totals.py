"""The figures that files keep about their rows, and their sums over a table."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple


class ColumnFigures(NamedTuple):
    """What is known of a column's values. A figure that is not known is None."""

    nulls: int | None = None
    extremes: tuple[Any, ...] | None = None
    """The least and the greatest value, or nothing if all are null."""

    @classmethod
    def of(cls, rows: int, nulls: int | None, least: Any, greatest: Any) -> "ColumnFigures":
        if nulls == rows:
            return cls(nulls, ())
        return cls(nulls, None if least is None or greatest is None else (least, greatest))

    def joined(self, other: "ColumnFigures") -> "ColumnFigures":
        """Return the figures of both parts together, as far as each part has them."""
        nulls = None if self.nulls is None or other.nulls is None else self.nulls + other.nulls
        if self.extremes is None or other.extremes is None:
            return ColumnFigures(nulls)
        values = self.extremes + other.extremes
        try:
            return ColumnFigures(nulls, values and (min(values), max(values)))
        except TypeError:
            # The column's type has changed between the files.
            return ColumnFigures(nulls)


@dataclass
class Totals:
    """Sums a table's parts. A figure counts only if every part that has rows gives it."""

    size: int | None = 0
    rows: int | None = 0
    columns: dict[str, ColumnFigures] = field(default_factory=dict)

    def add_rows(self, rows: int | None, columns: dict[str, ColumnFigures]) -> None:
        if rows is None or self.rows is None:
            self.rows, self.columns = None, {}
        elif not self.rows:
            self.rows, self.columns = rows, columns
        elif rows:
            self.rows += rows
            both = self.columns.keys() & columns.keys()
            self.columns = {name: self.columns[name].joined(columns[name]) for name in both}

    def add_bytes(self, size: int) -> None:
        self.size = (self.size or 0) + size
