"""Precision and recall of the classifier on labelled schemas: python -m benchmarks.classify PATH...

A JSON file maps each table's name to `columns` and to `personal`, two lists of names. A folder
holds Fides dataset files, whose fields have `data_categories`.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from ingest.classification.names import classify_table

# Fides's other categories under `user`, such as ids and behaviour, are not kinds of ours. Fields
# that have only those are not scored.
COVERED = (
    *("user.name", "user.contact", "user.demographic", "user.financial", "user.government_id"),
    *("user.authorization", "user.device.ip_address", "user.location", "user.health"),
    *("user.account.username", "user.credentials", "user.date_of_birth", "user.gender"),
    "system.authentication",
)
TYPES = {"string": "string", "integer": "number", "float": "number", "boolean": "boolean"}


class Labelled(NamedTuple):
    table: str
    types: dict[str, str]
    personal: dict[str, bool]


def from_json(path: Path) -> Iterator[Labelled]:
    for table, given in json.loads(path.read_text("utf-8")).items():
        personal = {name: name in given["personal"] for name in given["columns"]}
        yield Labelled(table, dict.fromkeys(personal, ""), personal)


def from_fides(folder: Path) -> Iterator[Labelled]:
    for path in sorted(folder.glob("*.y*ml")):
        for dataset in yaml.safe_load(path.read_text("utf-8"))["dataset"]:
            for collection in dataset["collections"]:
                table = Labelled(collection["name"], {}, {})
                add_fields(table, collection["fields"], "")
                yield table


def add_fields(table: Labelled, fields: list[dict[str, Any]], prefix: str) -> None:
    for field in fields:
        name, categories = prefix + field["name"], field.get("data_categories") or []
        if field.get("fields"):
            add_fields(table, field["fields"], f"{name}.")
            continue
        table.types[name] = TYPES.get((field.get("fides_meta") or {}).get("data_type"), "")
        if any(each.startswith(COVERED) for each in categories):
            table.personal[name] = True
        elif categories and not any(each.startswith("user") for each in categories):
            table.personal[name] = False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--errors", action="store_true", help="List the columns that are wrong.")
    arguments = parser.parse_args()
    for path in arguments.paths:
        counts = Counter[tuple[bool, bool]]()
        for table in from_fides(path) if path.is_dir() else from_json(path):
            found = classify_table(table.table, table.types)
            for name, is_personal in table.personal.items():
                counts[is_personal, name in found] += 1
                if arguments.errors and is_personal != (name in found):
                    print("missed" if is_personal else "wrong", table.table, name)
        right, wrong, missed = counts[True, True], counts[False, True], counts[True, False]
        print(
            f"{path.name}: {counts.total()} columns, {right + missed} personal; {right} found, "
            f"{wrong} wrong; precision {right / max(right + wrong, 1):.0%}, "
            f"recall {right / max(right + missed, 1):.0%}"
        )


if __name__ == "__main__":
    main()
