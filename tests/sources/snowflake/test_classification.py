"""DataHub's `classification` key and samples, on the stand-in."""

import pytest

from tests.support.snowflake import table
from tests.support.workspace import messages

pytestmark = pytest.mark.xdist_group("snowflake")


def test_a_column_in_capitals_is_found_by_its_values(work, account):
    account.sql("CREATE TABLE SHOP.SALES.LEADS AS SELECT 'canary@example.com' AS C1")
    options = {"classification": {"enabled": True}, "include_query_history": False}
    options["profiling"] = {"enabled": True, "include_field_sample_values": True}
    try:
        report = work.run(account.source(**options), {"type": "classify"})
    finally:
        account.sql("DROP TABLE SHOP.SALES.LEADS")
    column = work.fields(table("sales.leads"))["c1"]
    assert [term["urn"] for term in column["glossaryTerms"]["terms"]] == [
        "urn:li:glossaryTerm:Email_Address"
    ]
    assert [tag["tag"] for tag in column["globalTags"]["tags"]] == ["urn:li:tag:pii:email"]
    assert "sample" not in messages(report)
    assert b"canary" not in work.export()
