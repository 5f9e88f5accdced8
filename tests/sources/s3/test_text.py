"""Headers of CSV files, damaged JSON and text that is not UTF-8."""

import io

import pytest

from ingest.sources.s3.delimited import csv_sample
from ingest.sources.s3.json_rows import json_sample
from tests.support.workspace import messages, step, urn

HEADERS = {
    "id,name\n1,Ann": ["id", "name"],
    "name,city\nAnn,Oslo\n": ["name", "city"],
    "name\n\nSmith, J\n": ["name"],
    'name\n\n"Smith, J"\n"Doe, K"': ["name"],
    "name\nSmith, J\nDoe, K\n": ["name"],
    ",name\r\r\n0,Ann\r\r\n": ["field1", "name"],
    "name,\r\r\nAnn,Oslo\r\r\nBo,Rome\r\r\n": ["name", "field2"],
    "#,name\n1,Ann": ["#", "name"],
    "#id,name\n1,Ann": ["#id", "name"],
    "# of items,name\n1,Ann": ["# of items", "name"],
    "#id\n1": ["#id"],
    "# Made by us, today\nid,name\n1,Ann": ["id", "name"],
    "Prices\nid,name\n1,Ann": ["id", "name"],
    "Report, May\n\na,b,c\nx,y,z": ["a", "b", "c"],
    "price, net;n\n1;2": ["price, net", "n"],
    "a;b\n1,5;2,5": ["a", "b"],
    "id,name\n1,Ann,extra\n2,Bo,more": ["id", "name"],
    "region,2023,2024\neu,1,2": ["region", "2023", "2024"],
    "region,2020-01-22\neu,1": ["region", "2020-01-22"],
    "region,1,2,total\neu,1,2,3": ["region", "1", "2", "total"],
    "region,1,2,3\neu,7,8,9": ["region", "1", "2", "3"],
    "name,city,age\nAnn,Oslo,,\nBo,Rome,3,": ["name", "city", "age"],
    "id,name\n": ["id", "name"],
    "1,ann@example.com\n2,bo@example.com": ["field1", "field2"],
    "Ann,ann@example.com\nBo,bo@example.com": ["field1", "field2"],
    "Ann,+49 30 1234567\nBo,+49 30 7654321": ["field1", "field2"],
    "Ann,active\nBo,active\nCy,gone\nDi,active": ["field1", "field2"],
    "name,state\nAnn,active\nname,state\nBo,gone\nname,state\nCy,gone": ["name", "state"],
}


def paths(sample):
    return [field["fieldPath"] for field in sample.fields]


@pytest.mark.parametrize("text", HEADERS)
def test_no_row_of_values_is_taken_for_the_header(text):
    assert paths(csv_sample(io.BytesIO(text.encode()), 100, ",")) == HEADERS[text]


@pytest.mark.parametrize(
    "line", ['{"a": "cu', '{"a": tr', "oops", '{"inner": 1}, "z": 2}', '{"a":']
)
def test_a_damaged_line_costs_only_itself(line):
    sample = json_sample(io.BytesIO(f'{{"a": 1}}\n{line}\n{{"b": 1}}\n{{"c": 1}}'.encode()), 100)
    assert paths(sample) == ["a", "b", "c"]
    assert sample.damage == "line 2 is not valid JSON"


def test_damaged_lines_are_reported_and_take_no_field_away(work):
    source, events = step("s3", path_specs=["in/*"]), urn("in/a.jsonl", "file")
    work.write("in/a.jsonl", '{"a": 1}\n{"b": 1}\n{"cut')
    assert "in/a.jsonl: line 3 is not valid JSON" in messages(work.run(source))
    work.write("in/a.jsonl", '{"a": 1}\n{"b": \n')
    assert "line 2 is not valid JSON" in messages(work.run(source, code=3), "failures")
    assert [*work.fields(events)] == ["a", "b"]


def test_unreadable_text_and_doubtful_headers_are_named(work):
    work.write("in/windows.csv", "id\ncafé\n".encode("cp1252"))
    work.write("in/wide.json", '{"a": 1}'.encode("utf-16"))
    work.write("in/bare.csv", "1,a\n2,b")
    report = work.run(step("s3", path_specs=["in/*"]), code=3)
    assert "windows.csv: line 2 is not UTF-8 text. Save" in messages(report, "failures")
    assert "wide.json: line 1 is not UTF-8 text" in messages(report, "failures")
    assert "bare.csv: its first row holds values" in messages(report)
