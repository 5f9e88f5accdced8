"""Spells out the names in logged statements that only DuckDB reads as it does.

In `x.t` and `USE x`, `x` may be a database as well as a schema. And a bare name that is not in the
schema in use is looked for in `main`.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from msgspec.structs import replace

from ingest.lineage import Execution
from ingest.relational import PartialNames

_NAME = r'"?((?<=")[^"]+|\w+)"?'
_USE = re.compile(rf"\s*use\s+(?:{_NAME}\.)?{_NAME}[\s;]*", re.IGNORECASE)
_ATTACH = re.compile(rf"\s*attach\b[\w\s]*'([^']*)'(?:\s+as\s+{_NAME})?", re.IGNORECASE)


def spelt_out(executions: Iterable[Execution], own: str, schemas: set[str]) -> Iterator[Execution]:
    """Yield the executions, rewritten. `own` is the file's database, and `schemas` are its own."""
    databases, in_use = {own.lower(): own}, dict[str | None, str]()
    taken = {schema.lower() for schema in schemas}
    for each in executions:
        current = in_use.get(each.session, own)
        if found := _ATTACH.match(each.sql):
            name = found[2] or PurePosixPath(found[1]).name.partition(".")[0]
            if name.lower() not in taken:
                databases.setdefault(name.lower(), name)
        elif found := _USE.fullmatch(each.sql):
            database, schema = found[1] or current, found[2]
            if not found[1] and schema.lower() in databases:
                database, schema = schema, "main"
            database = in_use[each.session] = databases.get(database.lower(), database)
            yield replace(each, sql=f'USE "{database}"."{schema}"')
            if schema.lower() != "main":
                yield replace(each, sql=f'SET search_path = "{schema}", main')
        elif any(f"{name}." in each.sql.lower().replace('"', "") for name in databases):
            names = PartialNames(each.sql, "duckdb")
            places: dict[tuple[str, ...], tuple[str, ...]] = {
                name: () if databases[name[0]] == current else (databases[name[0]], "main")
                for name in names.names
                if len(name) == 2 and name[0] in databases
            }
            yield replace(each, sql=names.completed(places))
        else:
            yield each
