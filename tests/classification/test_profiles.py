"""Values that no tag covers, and that must stay out of profiles all the same."""

from ingest.model.registry import values_at
from tests.support.workspace import step


def test_vague_names_and_cards_stored_as_floats_show_no_values(work):
    work.sql(
        "CREATE TABLE t (name TEXT, amount REAL, ref REAL, pw TEXT, edad INT);"
        "INSERT INTO t VALUES ('Lamp', 2.0, 4111111111111111, 'hunter2', 41)"
    )
    profiling = {"enabled": True, "include_field_sample_values": True}
    entries = work.to_file(step("sqlite", database="shop.db", profiling=profiling))
    fields = [f for each in entries for f in values_at(each, "aspect.json.fieldProfiles")]
    assert len(fields) == 5
    assert [f["fieldPath"] for f in fields if {"min", "sampleValues"} & {*f}] == ["name", "amount"]
