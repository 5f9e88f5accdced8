"""A view's fields, and the names by which they can be used."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from ingest.lineage import mask_secrets
from ingest.sources.looker.datasets import Field
from ingest.sources.looker.lookml.damage import DAMAGED, UNREAD
from ingest.sources.looker.lookml.inheritance import Declared
from ingest.sources.looker.lookml.syntax import Block

_FIELD_KINDS = ("dimension", "dimension_group", "measure", "filter", "parameter")
_DEFAULT_TIMEFRAMES = """
    raw time time_of_day hour hour_of_day minute date week day_of_week day_of_week_index month
    month_num month_name day_of_month quarter quarter_of_year year day_of_year week_of_year
"""
_DEFAULT_INTERVALS = "second minute hour day week month quarter year"
_EXPRESSIONS = ("sql", "sql_start", "sql_end", "sql_latitude", "sql_longitude", "sql_distinct_key")
_FIELD_NAMES = (
    "list_field",
    "start_location_field",
    "end_location_field",
    "based_on",
    "based_on_time",
)
_PLAIN_COLUMN = re.compile(r"""\$\{TABLE\}\.(?:(\w+)|["`\[]([^"`\]{}]+)["`\]])""")


class Member(NamedTuple):
    """A field as explores have it: a dimension group is one for each timeframe."""

    name: str
    type: str
    field: Block


class View:
    def __init__(self, block: Block, parts: list[Declared], urn: str) -> None:
        self.name, self.block, self.urn = block.name, block, urn
        self.parts, self.file = parts, parts[0].file
        self.fields = block.all(*_FIELD_KINDS)
        self.damaged, self.unread = DAMAGED in block.values, UNREAD in block.values

    @cached_property
    def members(self) -> list[Member]:
        return [member for field in self.fields for member in _members(field)]

    def field(self, name: str) -> Block | None:
        return self._by_name.get(name) or self._by_name.get(name.lower())

    @cached_property
    def _by_name(self) -> dict[str, Block]:
        lenient = {
            name.lower(): field
            for field in self.fields
            for name in (field.name, *field.lists.get("alias", ()), *_raw(field))
        }
        members = {member.name: member.field for member in self.members}
        return lenient | {name.lower(): field for name, field in members.items()} | members

    @cached_property
    def copies(self) -> dict[str, tuple[str, Block]]:
        """By lower case, each column of its table that a dimension shows as it is."""
        found: dict[str, tuple[str, Block]] = {}
        for field in self.block.all("dimension", "dimension_group"):
            sql = expressions(field)
            if len(sql) == 1 and (plain := _PLAIN_COLUMN.fullmatch(sql[0])):
                column = plain[1] or plain[2]
                if column.lower() not in found or column.lower() == field.name.lower():
                    found[column.lower()] = column, field
        return found


def type_of(field: Block) -> str:
    return field.values.get("type", "time" if field.key == "dimension_group" else "string")


def described(field: Block, name: str, type: str, *, by_sql: bool) -> Field:
    values = field.values
    sql = f"SQL: {mask_secrets(values['sql'])}" if by_sql and values.get("sql") else None
    return Field(
        name,
        field.key,
        type,
        values.get("label"),
        values.get("description") or sql,
        values.get("primary_key", "").lower() in ("yes", "true"),
        field.lists.get("tags", ()),
    )


def expressions(field: Block) -> list[str]:
    """All the SQL that decides a field's value, with the fields that it names as references."""
    values, cases = field.values, field.one("case")
    found = [values[key] for key in _EXPRESSIONS if values.get(key)]
    found += (when.values.get("sql", "") for when in (cases.all("when") if cases else ()))
    names = [values.get(key) for key in _FIELD_NAMES] + [*field.lists.get("filters", ())]
    names += (old_form.values.get("field") for old_form in field.all("filters"))
    found += (f"${{{name}}}" for name in names if name)
    if not found and "sql" not in values and field.key.startswith("dimension"):
        return [f"${{TABLE}}.{field.name}"]
    return [*filter(None, found)]


def _raw(field: Block) -> list[str]:
    return [f"{field.name}_raw"] * (field.key == "dimension_group")


def _members(field: Block) -> Iterator[Member]:
    if field.key != "dimension_group":
        yield Member(field.name, type_of(field), field)
    elif type_of(field) == "duration":
        for unit in field.lists.get("intervals") or _DEFAULT_INTERVALS.split():
            yield Member(f"{unit}s_{field.name}", f"duration_{unit}", field)
    else:
        for frame in field.lists.get("timeframes") or _DEFAULT_TIMEFRAMES.split():
            name = field.name if frame == "yesno" else f"{field.name}_{frame}"
            yield Member(name, f"date_{frame}", field)
