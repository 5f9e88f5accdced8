import copy

import pytest

from ingest.model import ModelError
from ingest.model.builtin import BUILT_IN_TYPES
from ingest.model.patch import apply_patch, completed

SOURCE = "attribution\u241fsource"
A, B, USER = {"tag": "urn:li:tag:a/b"}, {"tag": "urn:li:tag:b"}, "urn:li:corpuser:u"
OWNERS = [{"owner": USER, "type": "DATAOWNER"}, {"owner": USER, "type": "CONSUMER"}]
EDGE = {"upstreamType": "FIELD_SET", "downstreamType": "FIELD", "downstreams": ["d"]}


def add(path, value):
    return {"op": "add", "path": path, "value": value}


def remove(path):
    return {"op": "remove", "path": path}


def envelope(keys, *operations):
    return {"arrayPrimaryKeys": keys, "patch": [*operations]}


@pytest.mark.parametrize(
    ("aspect", "before", "patch", "after"),
    [
        (
            "globalTags",
            {"tags": [B]},
            envelope({"tags": [SOURCE, "tag"]}, add("/tags//urn:li:tag:a~1b", A)),
            {"tags": [B, A]},
        ),
        (
            "globalTags",
            {"tags": [A, B | {"attribution": {"source": "s"}}]},
            envelope({"tags": ["tag", SOURCE]}, remove("/tags/urn:li:tag:b")),
            {"tags": [A]},
        ),
        ("globalTags", {"tags": [B, A]}, [add("/tags/urn:li:tag:b", B)], {"tags": [B, A]}),
        ("globalTags", None, [remove("/tags/urn:li:tag:b")], {}),
        ("ownership", {"owners": OWNERS}, [remove(f"/owners/{USER}")], {"owners": []}),
        (
            "ownership",
            {"owners": OWNERS},
            [remove(f"/owners/{USER}/CONSUMER")],
            {"owners": OWNERS[:1]},
        ),
        (
            "ownership",
            {"owners": OWNERS[:1]},
            envelope(
                {"owners": ["owner", "type", "typeUrn", SOURCE]},
                add(f"/owners/{USER}/CONSUMER//", OWNERS[1]),
            ),
            {"owners": OWNERS},
        ),
        (
            "datasetProperties",
            {"name": "n"},
            [add("/customProperties/a.b~0", "v"), add("/description", "d"), remove("/name")],
            {"customProperties": {"a.b~": "v"}, "description": "d"},
        ),
        (
            "domains",
            None,
            [add("/domains/urn:li:domain:x", "urn:li:domain:x")],
            {"domains": ["urn:li:domain:x"]},
        ),
        (
            "editableSchemaMetadata",
            None,
            [add("/editableSchemaFieldInfo/zip/globalTags/tags/urn:li:tag:b", B)],
            {"editableSchemaFieldInfo": [{"fieldPath": "zip", "globalTags": {"tags": [B]}}]},
        ),
        (
            "upstreamLineage",
            None,
            [
                add(f"/fineGrainedLineages/NONE/d/NONE/{up}", {"confidenceScore": 1.0})
                for up in "uvu"
            ],
            {"fineGrainedLineages": [EDGE | {"upstreams": ["u", "v"], "confidenceScore": 1.0}]},
        ),
        (
            "upstreamLineage",
            {"fineGrainedLineages": [EDGE | {"upstreams": ["u", "v"]}]},
            [remove("/fineGrainedLineages/NONE/d/NONE/u")],
            {"fineGrainedLineages": [EDGE | {"upstreams": ["v"]}]},
        ),
        (
            "unmodelled",
            None,
            envelope({"parts": ["id"]}, add("/parts/7", {"size": 1})),
            {"parts": [{"id": "7", "size": 1}]},
        ),
    ],
)
def test_a_patch_addresses_lists_by_key(aspect, before, patch, after):
    untouched = copy.deepcopy((before, patch))
    assert apply_patch(BUILT_IN_TYPES.aspect(aspect), before, patch) == after
    assert (before, patch) == untouched


@pytest.mark.parametrize(
    "patch",
    [
        {},
        [3],
        [{"op": "copy", "path": "/a"}],
        [remove("a")],
        [add("/a", None)],
        [add("/parts/urn:li:x:y", {})],
    ],
)
def test_a_patch_that_cannot_be_understood_is_refused(patch):
    with pytest.raises(ModelError):
        apply_patch(BUILT_IN_TYPES.aspect("unmodelled"), None, patch)


def test_a_body_made_of_patches_gets_its_required_fields():
    aspect, term = BUILT_IN_TYPES.aspect("editableSchemaMetadata"), {"urn": "urn:li:glossaryTerm:t"}
    patch = [add("/editableSchemaFieldInfo/zip/glossaryTerms/terms/urn:li:glossaryTerm:t", term)]
    body = completed(aspect, apply_patch(aspect, None, patch))
    assert body["editableSchemaFieldInfo"][0]["glossaryTerms"]["auditStamp"]["time"] == 0
