import pytest

from ingest.model import ModelError
from ingest.model.builtin import BUILT_IN_TYPES
from ingest.model.field_paths import simple_path
from ingest.model.naming import Namer, platform_named
from ingest.model.urn import dataset_urn, escape, field_urn, guid, split_urn
from tests.support.workspace import urn


def test_escaping_matches_datahubs():
    assert escape("Db.a,b(c) d%/é") == "Db.a%2Cb%28c%29 d%/é"


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        ({"database": "shop", "instance": "PROD", "platform": "postgres"}, "ea3682d9b15a15aa"),
        ({"platform": "mysql", "instance": "eu", "database": "café"}, "5a9deb3f271cded9"),
        ({"database": "shop", "platform": "mongodb", "instance": None}, "ae57e106ac143e95"),
    ],
)
def test_guids_match_datahubs(key, expected):
    assert guid(key).startswith(expected)


def test_a_key_splits_on_its_own_commas_only():
    table = dataset_urn("hive", "a,b", env="dev", platform_instance="eu")
    assert table == "urn:li:dataset:(urn:li:dataPlatform:hive,eu.a%2Cb,DEV)"
    assert split_urn(field_urn(table, "f(x)")) == ("schemaField", [table, "f%28x%29"])


@pytest.mark.parametrize(
    "text",
    [
        "pii",
        "urn:li:tag:",
        "urn:li:tag:a ",
        "urn:li:dataset:foo",
        "urn:li:dataset:(hive,a,PROD)",
        "urn:li:dataset:(urn:li:dataPlatform:hive,a,FOO)",
        "urn:li:dataset:(urn:li:dataPlatform:hive,,PROD)",
        "urn:li:dataset:(urn:li:dataPlatform:hive,a,PROD",
        "urn:li:schemaField:(urn:li:dataset:x,a)",
        "urn:li:tag:" + "x" * 2000,
    ],
    ids=lambda text: text[:60],
)
def test_a_malformed_urn_is_refused(text):
    with pytest.raises(ModelError):
        BUILT_IN_TYPES.check_urn(text)


@pytest.mark.parametrize(
    ("namer", "parts", "name"),
    [
        (Namer("postgres"), ["Shop", "public", "Orders"], "Shop.public.Orders"),
        (Namer("mysql"), ["def", "shop", "Orders"], "shop.Orders"),
        (Namer("hive", instance="EU"), [None, "Shop", "Orders"], "EU.shop.orders"),
        (Namer("snowflake", lowercase=False), ["A", "B", "C"], "A.B.C"),
        (Namer("mysql", instance="EU", lowercase=True), ["A", "B"], "eu.a.b"),
        (Namer("bigquery"), ["p", "d", "Events_20240229"], "p.d.Events"),
        (Namer("bigquery"), ["p", "d", "build_20241399"], "p.d.build_20241399"),
    ],
)
def test_each_platform_has_one_naming_rule(namer, parts, name):
    assert namer.urn(parts) == urn(name, namer.platform)


def test_quotes_keep_an_identifiers_case():
    rule = platform_named("postgres")
    assert [rule.identifier("Ab", quoted=quoted) for quoted in (True, False)] == ["Ab", "ab"]


def test_a_version_2_field_path_reduces_to_its_names():
    assert simple_path("[version=2.0].[type=struct].[type=array].a.[type=int].zip") == "a.zip"
    assert simple_path("price [EUR]") == "price [EUR]"
