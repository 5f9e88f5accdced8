"""`dataset` and `container` say only what they were given, unless a source lists the entity."""

from ingest import Config, Source, WorkUnit, column, container, dataset, emit
from ingest.testing import check_source
from tests.support.workspace import step


def push(work, unit):
    emit(unit, sink=step("catalog", url=str(work.catalog)))


def listed(*units):
    class Listing(Source):
        config: Config

        def read(self, ctx):
            return units

    return check_source(Listing)[0].aspects


def test_a_description_changes_nothing_else_of_a_view(work):
    work.sql("CREATE VIEW v AS SELECT 1 AS one")
    work.run(step("sqlite", path="shop.db", platform_instance="eu"))
    expected = work.get("eu.main.v")
    expected["datasetProperties"]["description"] = "Ours"
    push(work, dataset("sqlite", "eu.main.v", description="Ours"))
    assert work.get("eu.main.v") == expected


def test_successive_pushes_add_up(work):
    push(work, dataset("hive", "db.t", description="Ours", subtype="View"))
    push(work, dataset("hive", "db.t", columns=[column("id")]))
    push(work, dataset("hive", "db.t", properties={"rows": 3}))
    found = work.get("db.t")
    assert found["datasetProperties"] == {"description": "Ours", "customProperties": {"rows": "3"}}
    assert found["subTypes"] == {"typeNames": ["View"]}
    assert [*work.fields("db.t")] == ["id"]


def test_a_bare_dataset_is_still_made(work):
    push(work, dataset("hive", "db.t"))
    assert [*work.get("db.t")] == ["dataPlatformInstance"]


def test_a_container_gets_a_default_name_only_if_it_is_new(work):
    key = {"database": "shop"}
    push(work, container("hive", key))
    urn = container("hive", key).urn
    assert work.get(urn)["containerProperties"]["name"] == "shop"
    named = container("hive", key, name="The shop", subtype="Catalog")
    emit(named, sink=step("catalog", url=str(work.catalog)), pipeline="other")
    expected = work.get(urn)
    expected["containerProperties"]["description"] = "Ours"
    third = container("hive", key, description="Ours")
    emit(third, sink=step("catalog", url=str(work.catalog)), pipeline="third")
    assert work.get(urn) == expected


def test_a_listed_dataset_gets_the_defaults():
    assert listed(dataset("hive", "db.t")) == {
        "datasetProperties": {"name": "t", "customProperties": {}},
        "subTypes": {"typeNames": ["Table"]},
        "dataPlatformInstance": {"platform": "urn:li:dataPlatform:hive"},
        "status": {"removed": False},
    }


def test_a_plugin_can_go_on_from_the_defaults():
    unit = dataset("hive", "db.t")
    unit.aspects["datasetProperties"]["customProperties"]["tier"] = "gold"
    unit.aspects["subTypes"]["typeNames"].append("External")
    aspects = listed(WorkUnit(unit.urn, unit.aspects | {"browsePaths": {"paths": ["/a"]}}))
    assert aspects["datasetProperties"] == {"name": "t", "customProperties": {"tier": "gold"}}
    assert aspects["subTypes"] == {"typeNames": ["Table", "External"]}


def test_the_aspects_are_a_plain_dict_with_the_defaults_in_it():
    unit = container("hive", {"database": "shop"})
    unit.aspects = {**unit.aspects}
    unit.aspects["containerProperties"] = {**unit.aspects["containerProperties"], "name": "Shop"}
    assert unit.aspects.pop("subTypes") == {"typeNames": ["Database"]}
    aspects = listed(unit)
    assert aspects["containerProperties"]["customProperties"]["database"] == "shop"
    assert "subTypes" not in aspects


def test_a_default_that_a_job_has_changed_counts_as_given(work):
    unit = dataset("hive", "db.t")
    unit.aspects["subTypes"]["typeNames"] = ["View"]
    unit.aspects["datasetProperties"]["customProperties"]["tier"] = "gold"
    push(work, unit)
    assert work.get("db.t") == {
        "subTypes": {"typeNames": ["View"]},
        "datasetProperties": {"customProperties": {"tier": "gold"}},
    }


def test_a_second_unit_of_a_listed_view_does_not_make_it_a_table():
    view = dataset("hive", "db.v", subtype="View", display_name="V")
    described = dataset("hive", "db.v", description="Ours")
    for aspects in (listed(view, described), listed(described, view)):
        assert aspects["subTypes"] == {"typeNames": ["View"]}
        assert aspects["datasetProperties"]["name"] == "V"
