"""Reads the change feed as a user does."""

import json

from tests.support.workspace import entry, urn


def changes(work, *flags):
    return [*map(json.loads, work.cli("changes", *flags).stdout.splitlines())]


def described(*names, text="first"):
    return [entry(urn(name), "datasetProperties", {"description": text}) for name in names]


def end(work):
    with work.open() as catalog:
        return catalog.changes("now", 1, runs=False, bodies=False).cursor


def mirrored(entries):
    """The aspects of each entity, for a reader that applies entries with their bodies."""
    mirror = {}
    for each in entries:
        sides = [(each["renamed_from"], each["old_name"])] if "old_name" in each else []
        for name, side in (*sides, (each["urn"], each)):
            own = mirror.pop(name, {})
            assert {key: own.pop(key) for key in side["before"] or ()} == (side["before"] or {})
            if own := own | (side["after"] or {}):
                mirror[name] = own
    return mirror


def exported(work):
    found = {}
    for each in json.loads(work.export()):
        aspect = each["aspect"]
        body = aspect["json"] if "json" in aspect else json.loads(aspect["value"])
        found.setdefault(each["entityUrn"], {})[each["aspectName"]] = body
    return found
