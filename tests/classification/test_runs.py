"""The `classify` transformer, DataHub's `classification` key and profiles, in whole runs."""

import json

import duckdb
import pytest

from ingest.classification import marks, values
from ingest.pipeline.spool import Spool
from ingest.relational import ReadError
from ingest.relational.profiling.profiler import Profiler
from tests.support.datahub import assert_datahub_accepts
from tests.support.workspace import entry, messages, step, urn

CARDS = 4111111111111111, 5555555555554444, 4012888888881881, 5105105105105100, 4242424242424242
ROWS = ", ".join(
    f"('Ann', 'canary{n}@example.com', 'canary{n}@example.org', {card}, 'x', 'tier{n}', {n})"
    for n, card in enumerate(CARDS)
)
SHOP = f"""CREATE TABLE customers (
        name TEXT, email TEXT, c1 TEXT, c2 BIGINT, password TEXT, tier TEXT, visits INT);
    INSERT INTO customers VALUES {ROWS}"""
PROFILING = {"enabled": True, "include_field_sample_values": True}
PLAIN = step("sqlite", path="shop.db")
PROFILED = step("sqlite", path="shop.db", profiling=PROFILING)
CLASSIFY = {"type": "classify"}
BY_NAME = {"name": ["pii:name"], "email": ["pii:email"], "password": ["secret:password"]}
BY_VALUES = BY_NAME | {"c1": ["pii:email"], "c2": ["pii:card"]}


@pytest.fixture
def shop(work):
    work.sql(SHOP)
    return work


def labels(work, table="customers"):
    found = {
        name: [item.get("tag") or item["urn"] for item in items]
        for name, field in work.fields(table).items()
        if (
            items := field.get("globalTags", {}).get("tags", [])
            + field.get("glossaryTerms", {}).get("terms", [])
        )
    }
    return {name: [each.split(":", 3)[3] for each in urns] for name, urns in found.items()}


def reason(work, column):
    return work.fields("customers")[column]["globalTags"]["tags"][0]["context"]


def shown(work, table="customers"):
    profile = work.get(table, "-a", "datasetProfile")["datasetProfile"]
    return {field["fieldPath"] for field in profile["fieldProfiles"] if "max" in field}


def classifying(**options):
    return step("sqlite", path="shop.db", classification={"enabled": True, **options})


def refusal(work, *steps):
    return work.cli("check", "-c", work.recipe(*steps), code=2).output


@pytest.fixture
def failing_samples(monkeypatch):
    def start(marker="SUBSTR"):
        ask = Profiler.ask

        def refuse(self, query):
            if marker in query.sql():
                raise ReadError("cannot read 'canary0@example.org'", final=marker == "SUBSTR")
            return ask(self, query)

        monkeypatch.setattr(Profiler, "ask", refuse)

    return start


def test_names_give_tags_with_reasons_and_a_rerun_changes_nothing(shop):
    shop.run(PLAIN, CLASSIFY)
    assert labels(shop) == BY_NAME
    assert reason(shop, "name") == "classify: its name has `name`, in a table of people"
    before = shop.export()
    shop.run(PLAIN, CLASSIFY)
    assert shop.export() == before
    shop.to_file(PLAIN, CLASSIFY)
    assert_datahub_accepts(shop.folder / "out.json")


def test_values_confirm_and_find_and_go_nowhere(shop, monkeypatch):
    spooled, add = [], Spool.add
    monkeypatch.setattr(Spool, "add", lambda s, u, data: (spooled.append(data), add(s, u, data)))
    report = shop.run(PROFILED, CLASSIFY)
    assert labels(shop) == BY_VALUES
    assert reason(shop, "email") == (
        "classify: its name has `email`, and its sampled values are e-mail addresses"
    )
    assert reason(shop, "c2") == "classify: its sampled values are card numbers"
    stored = [
        path.read_bytes()
        for path in shop.folder.rglob("*")
        if path.is_file() and path.stem != "shop"
    ]
    everything = b"".join([*spooled, *stored, json.dumps(report).encode()])
    assert b"tier0" in everything
    assert [
        text for text in ("canary", "Ann", *map(str, CARDS)) if text.encode() in everything
    ] == []


def test_a_profile_hides_what_values_show_without_the_transformer(shop):
    shop.run(PROFILED)
    assert shown(shop) == {"tier", "visits"}
    assert labels(shop) == {}


def test_a_value_beyond_the_sample_or_inside_a_text_is_hidden_too(work):
    work.sql(
        f"""CREATE TABLE t (a BIGINT, b TEXT, c INT); INSERT INTO t VALUES
        (NULL, 'a', 1), (NULL, 'b, ask ann@example.com', 2), ({CARDS[0]}, 'c', 3)"""
    )
    options = {"enabled": True, "include_field_text_extremes": True, "classify_sample_size": 2}
    work.run(step("sqlite", path="shop.db", profiling=options), CLASSIFY)
    assert shown(work, "t") == {"c"}
    assert labels(work, "t") == {}


def test_a_label_that_is_set_to_be_sensitive_hides_values(shop):
    shop.replay([entry("urn:li:tag:gold", "labelPropagation", {"mode": "sensitive"})], name="tags")
    shop.run(PROFILED, step("add_column_tags", tags=["gold"], match={"column": "visits"}))
    assert shown(shop) == {"tier"}


def test_a_removal_outlasts_reruns_even_with_another_reason(shop):
    shop.run(PLAIN, CLASSIFY)
    assert shop.json("search", "--tag", "pii:email")["total"] == 1
    shop.cli("edit", "customers", "--column", "email", "--remove-tag", "pii:email")
    shop.sql("UPDATE customers SET c1 = 'none of these' || visits")
    shop.run(PROFILED, CLASSIFY)
    assert shop.json("search", "--tag", "pii:email")["total"] == 0
    assert shop.json("search", "--tag", "pii:name")["total"] == 1


@pytest.mark.parametrize("marker", ["SUBSTR", 'SUBSTRING("c1"'])
def test_a_failed_sample_keeps_its_marks_and_says_so(shop, failing_samples, marker):
    shop.run(PROFILED, CLASSIFY)
    before = shop.fields("customers")
    failing_samples(marker)
    report = shop.run(PROFILED, CLASSIFY)
    assert shop.fields("customers") == before
    assert "A sample cannot be read" in messages(report)
    assert "canary" not in json.dumps(report)
    assert "c1" not in shown(shop)


def test_a_mark_stays_on_an_emptied_table_and_goes_with_other_values(shop):
    shop.run(PROFILED, CLASSIFY)
    shop.sql("UPDATE customers SET c1 = 'plain' || visits, c2 = NULL")
    shop.run(PROFILED, CLASSIFY)
    assert labels(shop) == BY_NAME | {"c2": ["pii:card"]}


def test_without_the_extra_it_says_what_to_install_and_keeps_its_marks(shop, monkeypatch):
    shop.run(PROFILED, CLASSIFY)
    for module in (values, marks):
        monkeypatch.setattr(module, "has_extra", lambda: False)
    assert "pip install '.[classify]'" in messages(shop.run(PROFILED, CLASSIFY))
    assert labels(shop) == BY_VALUES
    assert "classify" not in messages(shop.run(PLAIN, CLASSIFY))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"table_pattern": {"deny": "main.cust"}}, {}),
        ({"column_pattern": {"deny": ["name$", "main.customers.pass"]}}, {"email": ["pii:email"]}),
        ({"kinds": "secret:password"}, {"password": ["secret:password"]}),
        ({"patterns": {"loyalty": "tie"}}, BY_NAME | {"tier": ["pii:loyalty"]}),
        (
            {"kinds": ["email"], "tags": {"email": "Contact"}, "terms": {"pii:email": "Mail"}},
            {"email": ["Contact", "Mail"]},
        ),
    ],
)
def test_options(shop, options, expected):
    shop.run(PLAIN, step("classify", **options))
    assert labels(shop) == expected


def test_bad_options_are_explained(shop):
    assert "`email`" in refusal(shop, PLAIN, step("classify", kinds=["emial"]))
    assert "every column" in refusal(shop, PLAIN, step("classify", patterns={"email": ""}))
    assert "cannot run here" in refusal(shop, classifying(classifiers=[{"type": "mine"}]))
    wrong = [{"type": "datahub", "config": {"info_types": ["Email_Adress"]}}]
    assert "Email_Address" in refusal(shop, classifying(classifiers=wrong))


def test_nested_fields_of_any_source(work):
    schema = {"schemaName": "e", "platform": "urn:li:dataPlatform:kafka", "version": 0, "hash": ""}
    schema["platformSchema"] = {"com.linkedin.schema.OtherSchema": {"rawSchema": ""}}
    text = {"type": {"type": {"com.linkedin.schema.StringType": {}}}, "nativeDataType": "string"}
    path = "[version=2.0].[type=struct].{}.[type=string].name".format
    schema["fields"] = [{"fieldPath": path(owner), **text} for owner in ("buyer", "product")]
    work.replay([entry(urn("events", "kafka"), "schemaMetadata", schema)], CLASSIFY)
    assert labels(work, urn("events", "kafka")) == {path("buyer"): ["pii:name"]}


def test_datahubs_key_gives_its_terms(shop):
    report = shop.run(classifying(info_type_to_term={"Email_Address": "Mail"}, max_workers=2))
    assert labels(shop) == {
        "name": ["Full_Name"],
        "email": ["Mail"],
        "c1": ["Mail"],
        "c2": ["Credit_Debit_Card_Number"],
    }
    assert "`max_workers`" in messages(report)
    assert b"canary" not in shop.export()
    shop.to_file(classifying())
    assert_datahub_accepts(shop.folder / "out.json")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"enabled": False}, set()),
        ({"table_pattern": {"deny": ["main.customers"]}}, set()),
        ({"column_pattern": {"allow": [r"main\.customers\.c1"]}}, {"c1"}),
        ({"sample_size": 2}, {"name", "email", "c1"}),
        ({"classifiers": [{"type": "datahub", "config": {"info_types": ["Full_Name"]}}]}, {"name"}),
    ],
)
def test_datahubs_options(shop, options, expected):
    shop.run(classifying(**options))
    assert labels(shop).keys() == expected


def test_an_info_type_of_ones_own_outlasts_a_failed_sample(shop, failing_samples):
    tier = {
        "prediction_factors_and_weights": {"name": 0, "description": 0, "datatype": 0, "values": 1},
        "values": {"prediction_type": "regex", "regex": [r"tier\d"], "library": []},
    }
    config = {
        "minimum_values_threshold": 5,
        "info_types": ["Tier", "Email_Address"],
        "info_types_config": {"Tier": tier, "Email_Address": {"exclude_name": ["C_1"]}},
    }
    source = classifying(classifiers=[{"type": "datahub", "config": config}])
    assert messages(shop.run(source)) == ""
    assert labels(shop) == {"email": ["Email_Address"], "tier": ["Tier"]}
    failing_samples()
    shop.run(source)
    assert labels(shop) == {"email": ["Email_Address"], "tier": ["Tier"]}


@pytest.mark.parametrize(("fixture", "type"), [("postgres", "postgres"), ("mariadb", "mariadb")])
def test_on_a_server(work, request, fixture, type):
    server = request.getfixturevalue(fixture)
    for statement in SHOP.split(";"):
        server.sql(statement)
    report = work.run(step(type, **server.config, profiling=PROFILING), CLASSIFY)
    assert "sample" not in messages(report)
    assert labels(work) == BY_VALUES
    assert shown(work) == {"tier", "visits"}


def test_on_bigquery(work, cloud):
    cloud.sql(
        """CREATE SCHEMA s; CREATE TABLE s.t (c1 STRING, n INT64);
        INSERT INTO s.t VALUES ('ann@example.com', 1)"""
    )
    off = {"include_table_lineage": False, "include_usage_statistics": False}
    work.run(cloud.source(classification={"enabled": True}, use_tables_api=True, **off))
    assert labels(work, "t") == {"c1": ["Email_Address"]}


def test_on_duckdb_with_types_that_are_not_quite_text(work):
    with duckdb.connect(work.folder / "shop.duckdb") as database:
        database.execute(SHOP)
        database.execute("ALTER TABLE customers ADD u UUID DEFAULT uuid()")
    report = work.run(step("duckdb", path="shop.duckdb", profiling=PROFILING), CLASSIFY)
    assert messages(report) == ""
    assert labels(work) == BY_VALUES
