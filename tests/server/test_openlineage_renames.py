"""OpenLineage's renames, and the curation that follows them."""

import uuid

import pytest

from ingest.server.openlineage.renames import real_renames
from tests.server.test_openlineage_changes import changed, emit, known
from tests.support.curation import tag, tagged

__all__ = ["emit"]


def events(script):
    """Events are parted by `;`. In each, `a>b` is a rename and `a:DROP` another change."""
    for event in script.split(";"):
        renames = dict(word.split(">")[::-1] for word in event.split() if ">" in word)
        changes = dict(word.split(":") for word in event.split() if ":" in word)
        yield changes | dict.fromkeys(renames, "RENAME"), renames


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("a>b", {"b": "a"}),
        ("a>b a:DROP; a>b; ", {"b": "a"}),
        ("a>b; b>c; b>c", {"c": "a"}),
        ("a>b; b:OVERWRITE", {"b": "a"}),
        ("a>b b>a", {}),
        ("a>x; b>a; x>b", {}),
        ("a>b b>c", {}),
        ("b>c; a>b", {}),
        ("a>b; b>a", {}),
        ("a>old a:CREATE", {}),
        ("a>old; a:OVERWRITE", {}),
        ("n:CREATE; n>a", {}),
        ("b:DROP; a>b", {}),
        ("a>b; b:DROP", {}),
    ],
)
def test_only_a_real_rename_is_given(script, expected):
    assert real_renames(events(script)) == expected


def test_curation_follows_a_rename_when_its_run_completes(work, emit):
    emit("load", ["raw"], ["orders", "a", "b"])
    tag(work, known("orders"), "gold")
    tag(work, known("a"), "stays")
    run, renamed = str(uuid.uuid4()), [changed("sales", "RENAME", "orders")]
    emit("migrate", outputs=renamed, day=1, state="START", run=run)
    assert tagged(work) == {"gold": "orders", "stays": "a"}
    emit("migrate", day=1.1, run=run)
    emit("swap", outputs=[changed("a", "RENAME", "b"), changed("b", "RENAME", "a")], day=2)
    assert tagged(work) == {"gold": "sales", "stays": "a"}
    work.rollback({"run_id": f"openlineage-{run}"})
    assert tagged(work) == {"gold": "orders", "stays": "a"}
