"""Curation follows a rename, and only a rename."""

import pytest

from ingest import WorkUnit
from ingest.catalog import Origin, prepare_push
from tests.support.identified import identified
from tests.support.workspace import entry, step, urn

ORDERS, SALES, REPORT = urn("orders"), urn("sales"), urn("report")


def curate(work, name="orders", column="email"):
    work.cli("edit", name, "--add-tag", "gold", "--description", "All orders")
    work.cli("edit", name, "--column", column, "--add-tag", "private")


def shown(work, entity):
    """The curation of exactly this URN, without following a rename."""
    with work.open() as catalog:
        aspects = catalog.aspects_of(catalog.rows([entity]).values()).get(entity, {})
    found = {tag["tag"].rpartition(":")[2] for tag in aspects.get("globalTags", {}).get("tags", ())}
    if text := aspects.get("editableDatasetProperties", {}).get("description"):
        found.add(text)
    for notes in aspects.get("editableSchemaMetadata", {}).get("editableSchemaFieldInfo", ()):
        tags = notes.get("globalTags", {}).get("tags", ())
        found |= {f"{notes['fieldPath']}:{tag['tag'].rpartition(':')[2]}" for tag in tags}
    return found


CURATED = {"gold", "All orders", "email:private"}


def sheet(work, table, tag="sheet"):
    work.write("sheet.csv", f'resource,tags\n"{table}",[urn:li:tag:{tag}]\n')
    return work.run(step("csv-enricher", filename="sheet.csv"), name="sheet")


def read_by_report(work, table, column):
    field = f"urn:li:schemaField:({table},{column})"
    edge = {"upstreamType": "FIELD_SET", "upstreams": [field], "downstreamType": "FIELD"}
    body = {
        "upstreams": [
            {"dataset": table, "type": "VIEW", "properties": {f"reads:{column}": "filter"}}
        ],
        "fineGrainedLineages": [edge | {"downstreams": [f"urn:li:schemaField:({REPORT},c)"]}],
    }
    return work.replay([entry(REPORT, "upstreamLineage", body)], name="bi")


def report_reads(work):
    body = work.get(REPORT)["upstreamLineage"]
    (table,), (edge,) = body["upstreams"], body["fineGrainedLineages"]
    (field,) = edge["upstreams"]
    column = field[:-1].rpartition(",")[2]
    assert field == f"urn:li:schemaField:({table['dataset']},{column})"
    assert table["properties"] == {f"reads:{column}": "filter"}
    return table["dataset"], column


def test_a_renamed_table_and_column_take_everything_along_and_a_rollback_gives_it_back(work):
    work.run(identified(orders="1 id email=2"))
    curate(work)
    sheet(work, ORDERS)
    read_by_report(work, ORDERS, "email")
    before = work.export()

    renamed = work.run(identified(sales="1 id mail=2"))
    after = work.export()
    assert shown(work, SALES) == {"gold", "All orders", "mail:private", "sheet"}
    assert shown(work, ORDERS) == set()
    assert work.withdrawn() == {ORDERS}
    assert report_reads(work) == (SALES, "mail")

    work.rollback(renamed)
    assert work.export() == before
    work.restore(renamed)
    assert work.export() == after


def test_writers_that_still_give_the_old_name_reach_the_new_one_until_it_is_reused(work):
    work.run(identified(orders="1 id email"))
    curate(work)
    sheet(work, ORDERS)
    read_by_report(work, ORDERS, "email")
    work.run(identified(sales="1 id email"))
    sheet(work, ORDERS, "again")
    assert shown(work, SALES) == CURATED | {"again"}

    reused = work.run(identified(sales="1 id email", orders="2 id email"))
    assert shown(work, SALES) == CURATED | {"again"}
    assert shown(work, ORDERS) == set()
    assert report_reads(work) == (SALES, "email")

    sheet(work, ORDERS, "again")
    read_by_report(work, ORDERS, "email")
    assert shown(work, SALES) == CURATED
    assert shown(work, ORDERS) == {"again"}
    assert report_reads(work) == (ORDERS, "email")

    work.rollback(reused)
    assert shown(work, SALES) == CURATED | {"again"}
    assert report_reads(work) == (SALES, "email")


@pytest.mark.parametrize(
    "then",
    [
        pytest.param({"orders": "2 id email", "spare": "1 id email"}, id="swap"),
        pytest.param({"orders": "2 id email", "sales": "1 id email"}, id="set aside"),
        pytest.param({"orders": "1 id=email email=id", "spare": "2 id"}, id="swap of columns"),
        pytest.param({"orders": "3 id mail=email", "spare": "2 id"}, id="made again"),
        pytest.param({"sales": "4 id email", "spare": "5 id"}, id="restored"),
        pytest.param({"spare": "1 id email"}, id="onto a name that was there"),
    ],
)
def test_nothing_moves_unless_the_rename_is_certain(work, then):
    work.run(identified(orders="1 id email", spare="2 id email"))
    curate(work)
    work.run(identified(**then))
    assert shown(work, ORDERS) == CURATED
    assert shown(work, SALES) == shown(work, urn("spare")) == set()


def test_a_chain_of_renames_may_lead_back_to_the_first_name(work):
    work.run(identified(orders="1 email=1"))
    curate(work)
    work.run(identified(sales="1 mail=1"))
    work.cli("edit", "sales", "--remove-tag", "gold")
    work.run(identified(deals="1 address=1"))
    assert shown(work, urn("deals")) == {"All orders", "address:private"}
    work.run(identified(orders="1 email=1"))
    assert shown(work, ORDERS) == {"All orders", "email:private"}
    assert work.withdrawn() == {SALES, urn("deals")}


def test_a_column_name_that_is_reused_starts_bare(work):
    work.run(identified(orders="1 email=1"))
    curate(work)
    work.run(identified(orders="1 mail=1"))
    work.run(identified(orders="1 mail=1 email=2"))
    work.cli("edit", "orders", "--column", "email", "--add-tag", "new")
    assert shown(work, ORDERS) == {"gold", "All orders", "mail:private", "email:new"}


def test_renaming_every_table_is_no_suspicious_drop(work):
    work.run(identified(**{f"a{n}": f"{n} id" for n in range(1, 9)}))
    work.run(identified(**{f"b{n}": f"{n} id" for n in range(1, 9)}))
    assert len(work.withdrawn()) == 8


def test_a_plan_moves_nothing(work):
    work.run(identified(orders="1 id email"))
    curate(work)
    before = work.export()
    work.cli("plan", "-c", work.recipe(identified(sales="1 id email")))
    assert work.export() == before
    assert work.query("SELECT * FROM move") == []


def test_a_hard_delete_of_the_old_name_leaves_what_has_moved(work):
    work.run(identified(orders="1 id email"))
    curate(work)
    work.run(identified(sales="1 id email"))
    work.cli("delete", ORDERS, "--hard", "--yes")
    assert shown(work, SALES) == CURATED


def test_a_person_confirms_a_rename_and_can_undo_that(work):
    source = step("sqlite", path="shop.db")
    work.sql("create table orders (id int, email text); create table other (id int)")
    work.run(source)
    curate(work)
    assert "still exists" in work.cli("move", "orders", "other", code=2).output
    assert "still has" in work.cli("move", "orders", "--column", "email:id", code=2).output
    work.sql("alter table orders rename to sales; alter table sales rename email to mail")
    work.run(source)
    old, new, before = urn("main.orders"), urn("main.sales"), work.export()

    assert work.json("move", "orders", "sales", "--dry-run")["run_id"] is None
    assert work.export() == before
    table = work.json("move", "orders", "sales")
    assert shown(work, new) == CURATED
    column = work.json("move", "sales", "--column", "EMAIL:mail")
    assert shown(work, new) == {"gold", "All orders", "mail:private"}
    assert shown(work, old) == set()
    assert "moved already" in work.cli("move", old, "other", code=2).output
    assert "never had" in work.cli("move", "sales", "--column", "x:mail", code=1).output

    work.rollback(table)
    work.rollback(column)
    assert work.export() == before


def test_the_first_name_in_a_chain_passes_by_a_middle_one_that_is_reused(work):
    work.run(identified(orders="1 id"))
    work.run(identified(sales="1 id"))
    work.run(identified(deals="1 id"))
    work.run(identified(deals="1 id", sales="2 id"))
    sheet(work, ORDERS)
    assert shown(work, urn("deals")) == {"sheet"}
    assert shown(work, SALES) == set()


def test_properties_that_others_gave_follow_without_the_old_name(work):
    work.run(identified(orders="1 id"))
    body = {"name": "orders", "description": "Pushed", "customProperties": {"tier": "1"}}
    work.replay([entry(ORDERS, "datasetProperties", body)], name="other")
    work.run(identified(sales="1 id"))
    properties = work.get(SALES)["datasetProperties"]
    assert properties["name"] == "sales"
    assert properties["description"] == "Pushed"
    assert properties["customProperties"] == {"tier": "1"}


def test_a_logged_swap_moves_nothing(work):
    work.replay([entry(ORDERS, "globalTags", {"tags": [{"tag": "urn:li:tag:gold"}]})])
    units = [
        WorkUnit(new, {"status": {"removed": False}}, renamed_from=old)
        for old, new in ((ORDERS, urn("backup")), (urn("fresh"), ORDERS))
    ]
    with work.open() as catalog:
        catalog.push([prepare_push(Origin("log", None, None, "a test"), units, catalog.types())])
    assert shown(work, ORDERS) == {"gold"}
    assert shown(work, urn("backup")) == set()


def test_giving_a_sheet_the_new_names_is_no_suspicious_drop(work):
    work.run(identified(orders="1 id"))
    sheet(work, ORDERS)
    work.run(identified(sales="1 id"))
    sheet(work, SALES, "again")
    assert shown(work, SALES) == {"again"}
