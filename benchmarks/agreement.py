"""Whether two outputs say the same. Each function reduces an output to a comparable set."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import product
from pathlib import Path
from typing import Any

from ingest.catalog.read.entities import export_records
from ingest.catalog.store.opening import open_database
from ingest.model.wire import read_entry, respelled

Facts = set[tuple[str, ...]]

_ANNOTATIONS = {"ownership": "owners", "globalTags": "tags", "glossaryTerms": "terms"}


def records_in(path: Path) -> Iterator[tuple[str, str, Any]]:
    for urn, records in map(read_entry, json.loads(path.read_bytes())):
        for record in records:
            yield urn, str(record.aspect), respelled(record.body)


def _facts(records: Iterator[tuple[str, str, Any]]) -> Facts:
    """Of datasets. Annotations count by item, as DataHub adds stamps and empty lists to them."""
    return {
        (urn, aspect, json.dumps(item, sort_keys=True))
        for urn, aspect, body in records
        if urn.startswith("urn:li:dataset:")
        for item in (body[_ANNOTATIONS[aspect]] if aspect in _ANNOTATIONS else [body])
    }


def file_facts(path: Path) -> Facts:
    return _facts(records_in(path))


def sent_facts(proposals: Iterable[dict[str, Any]]) -> Facts:
    def record(proposal: dict[str, Any]) -> tuple[str, str, Any]:
        body = json.loads(proposal["aspect"]["value"])
        return proposal["entityUrn"], proposal["aspectName"], respelled(body)

    return _facts(map(record, proposals))


def field_facts(path: Path) -> Facts:
    """Containers and datasets, and the paths of their fields."""
    facts: Facts = set()
    for urn, aspect, body in records_in(path):
        if aspect in ("containerProperties", "schemaMetadata"):
            facts |= {(urn,), *((urn, field["fieldPath"]) for field in body.get("fields", ()))}
    return facts


def lineage_facts(path: Path) -> Facts:
    """Table and column edges, each as (downstream, upstream)."""
    edges: Facts = set()
    for urn, aspect, body in records_in(path):
        if aspect != "upstreamLineage":
            continue
        if "upstreams" not in body:
            edges |= {_patched_edge(urn, change["path"]) for change in body}
            continue
        edges |= {(urn, upstream["dataset"]) for upstream in body["upstreams"]}
        for edge in body.get("fineGrainedLineages") or ():
            edges |= set(product(edge["downstreams"], edge.get("upstreams") or ()))
    return edges


def sqlite_lineage_facts(path: Path) -> Facts:
    """DataHub leaves `main.` out of a view's upstreams, which then name no table."""
    return {tuple(urn.replace(",main.", ",") for urn in edge) for edge in lineage_facts(path)}


def _patched_edge(urn: str, pointer: str) -> tuple[str, str]:
    _, kind, *keys = (key.replace("~1", "/").replace("~0", "~") for key in pointer.split("/"))
    return (urn, keys[0]) if kind == "upstreams" else (keys[1], keys[3])


def store_facts(path: Path) -> Facts:
    """Of our catalog or of DataHub Lite, whichever this is."""
    with closing(sqlite3.connect(path)) as db:
        if db.execute("SELECT 1 FROM sqlite_master WHERE name = 'metadata_aspect_v2'").fetchone():
            query = "SELECT urn, aspect_name, metadata FROM metadata_aspect_v2 WHERE version = 0"
            return _facts((u, a, respelled(json.loads(text))) for u, a, text in db.execute(query))
    with open_database(path) as database, database.reading() as connection:
        return _facts((urn, str(r.aspect), r.body) for urn, r in export_records(connection))
