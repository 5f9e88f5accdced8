"""Input past each limit, through the real command under a memory cap."""

import gzip
import json
import re
import resource
import subprocess
import sys
from functools import partial
from pkgutil import resolve_name

import pytest

from tests.support import audit
from tests.support.lookml import project
from tests.support.workspace import PROJECT, entry, step, urn

GIGABYTE, MIB = 10**9, 2**20
CAPS = {"address-space": resource.RLIMIT_AS, "data": resource.RLIMIT_DATA}
GOOD = json.dumps(entry(urn("good"), "status", {"removed": False}))
BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)
)
LOOKML, NESTED = "sources.looker.lookml", "relational.nested_types"
DOCUMENTED = {
    "A recipe's size": "config.document:MAX_BYTES",
    "Values in a recipe": "config.document:_MAX_VALUES",
    "Variables inside a variable's default": "config.variables:MAX_NESTING",
    "A data file's size": "io.data_files:MAX_BYTES",
    "What a workbook unpacks to": "sources.enrichers.workbook:MAX_BYTES",
    "Values in a YAML data file": "io.data_files:MAX_VALUES",
    "Nesting of a recipe or a data file": "config.document:_MAX_DEPTH",
    "An entry's size": "io.json_stream:MAX_ENTRY_BYTES",
    "Values in an entry": "io.json_stream:MAX_ENTRY_VALUES",
    "Nesting of an aspect, from any source": "model.nesting:MAX_NESTING",
    "A URN": "model.urn:MAX_URN_LENGTH",
    "Operations in a patch": "model.patch:MAX_OPERATIONS",
    "Steps in a patch's path": "model.patch:MAX_NESTING",
    "Growth of a gzipped log": "io.unzip:MAX_EXPANSION",
    "A column type's text": f"{NESTED}:MAX_LENGTH",
    "Nesting of a column type": f"{NESTED}:MAX_DEPTH",
    "The paths of a column's nested fields, together": f"{NESTED}:MAX_PATH_CHARACTERS",
    "Nesting of records in a model file": "catalog.curate.model_file:_MAX_DEPTH",
    "A comment": "catalog.discussion.writing:MAX_COMMENT",
    "Names that a comment mentions": "catalog.discussion.mentions:MAX_MENTIONS",
    "Comments in a thread": "catalog.discussion.writing:MAX_COMMENTS",
    "Assets that a person follows": "catalog.discussion.following:MAX_FOLLOWED",
    "A script": "lineage.text:MAX_SCRIPT_LENGTH",
    "Statements in a script": "lineage.text:MAX_STATEMENTS",
    "A statement": "lineage.parse:MAX_LENGTH",
    "Words and signs in a statement": "lineage.parse:MAX_TOKENS",
    "Nesting of brackets": "lineage.parse:MAX_DEPTH",
    "Steps to trace a statement": "lineage.scope:MAX_STEPS",
    "A LookML file's size": f"{LOOKML}.projects:MAX_FILE_BYTES",
    "Values in a LookML file": f"{LOOKML}.syntax:MAX_VALUES",
    "Nesting of blocks": f"{LOOKML}.syntax:MAX_DEPTH",
    "Text that constants add to a file": f"{LOOKML}.constants:MAX_CHARACTERS",
    "Constants inside constants": f"{LOOKML}.constants:MAX_DEPTH",
    "Imported projects": f"{LOOKML}.projects:MAX_IMPORTS",
    "A chain of `extends`": f"{LOOKML}.views:MAX_ANCESTORS",
    "Views that read views": f"{LOOKML}.tracing:MAX_VIEW_DEPTH",
    "Forms in which a Liquid template is tried": f"{LOOKML}.templates:MAX_RENDERINGS",
    "A template, or what it renders": f"{LOOKML}.liquid:MAX_OUTPUT",
    "Turns of a loop, with those around it": f"{LOOKML}.liquid:MAX_LOOPS",
    "Steps of a template's loops, ranges and filters": f"{LOOKML}.liquid:MAX_STEPS",
}


def test_the_page_gives_the_figures_of_the_code():
    rows = re.findall(
        r"(?m)^\| (.*?) \| ([\d,]+)( MiB)?", (PROJECT / "docs/reference/limits.md").read_text()
    )
    stated = {what: int(n.replace(",", "")) * (MIB if unit else 1) for what, n, unit in rows}
    assert stated == {what: resolve_name(f"ingest.{name}") for what, name in DOCUMENTED.items()}


def limit(cap):
    resource.setrlimit(cap, (GIGABYTE, GIGABYTE))
    # So that a hang fails the test, however busy the machine is.
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


def capped(work, *arguments, code, cap=resource.RLIMIT_AS):
    process = work.spawn(*arguments, preexec_fn=partial(limit, cap))
    output = process.communicate()[0]
    assert process.returncode == code, output
    assert not re.search("Traceback|--debug|MemoryError|RecursionError", output)
    return output


def run(work, source, **expected):
    """What it printed, and then every example in its report."""
    output = capped(work, "run", "-c", work.recipe(source), "--report-to", "r.json", **expected)
    report = work.read_json("r.json")
    groups = report["warnings"] + report["failures"]
    return "\n".join([output, *(example for group in groups for example in group["examples"])])


def nested(depth):
    return '{"n": null, "a": ' * depth + "1" + "}" * depth


def record(name, body, change="UPSERT", aspect="gadgetInfo"):
    return json.dumps(entry(urn(name), aspect, "BODY", change)).replace('"BODY"', body)


RECIPES = {
    "large.yml": ("#" * (MIB + 1), "is over 1 MiB"),
    "aliases.yml": (BOMB, "may hold 100,000 values"),
    "itself.yml": ("a: &a [*a]", "40 deep"),
    "deep.yml": ("- " * 100_000, "40 deep"),
    "deep.json": ("[" * 100_000, "40 deep"),
    "deep.toml": ("a = " + "[" * 100_000, "40 deep"),
    "text.yml": ("a: &a " + "x" * 500_000 + "\nb: [" + "*a," * 50_000 + "]", "10,000,000 char"),
    "wide.yml": ("a: [" + "1," * 500_000 + "]", "100,000 values"),
    "dots.toml": ("a." * 100_000 + "a=1", "40 deep"),
    "number.toml": ("a=" + "1" * 10_000, "too long"),
    "defaults.yml": ("run_id: " + "${NOPE:-" * 12 + "}" * 12, "variables may nest 10 deep"),
}


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_is_refused(work, name):
    text, message = RECIPES[name]
    assert message in capped(work, "run", "-c", work.write(name, text), code=2)


def test_data_files_are_refused(work):
    with work.write("large.yml", "").open("wb") as file:
        file.truncate(2 * GIGABYTE)
    assert "is over 50 MiB" in run(work, step("datahub-lineage-file", file="large.yml"), code=1)
    work.write("deep.yml", "nodes: &a [{nodes: *a}]")
    assert "40 deep" in run(work, step("datahub-business-glossary", file="deep.yml"), code=1)


def test_a_line_past_a_limit_costs_that_line(work):
    tags = [{"op": "add", "path": f"/tags/urn:li:tag:{n}", "value": {}} for n in range(10_001)]
    lines = [
        record("legal", nested(100)),
        record("deep", nested(101)),
        record("deeper", nested(800)),
        record("deepest", nested(20_000)),
        record("long", json.dumps({"a": "x" * 33 * MIB})),
        record("full", '{"a": [' + "{}," * 2_000_000 + "{}]}"),
        record("x" * 2000, "{}"),
        record("good", json.dumps([{"op": "add", "path": "/a" * 5000, "value": 1}]), "PATCH"),
        record("good", json.dumps(tags), "PATCH", "globalTags"),
        GOOD,
    ]
    work.write("in.json", "\n".join(lines))
    output = run(work, step("file", path="in.json"), code=3)
    for message in (
        "deep,PROD): gadgetInfo: JSON may nest 100 deep",
        "deeper,PROD): gadgetInfo: JSON may nest 100 deep",
        "line 4: JSON may nest 100 deep",
        "line 5: an entry may have 32 MiB",
        "line 6: an entry may hold 1,000,000 values",
        "a URN may have 2000 bytes",
        "a patch path may have 100 steps",
        "a patch may have 10,000 operations",
    ):
        assert message in output
    assert work.urns() == {urn("legal"), urn("good")}


@pytest.mark.parametrize(
    ("piece", "times", "message"),
    [
        ("[", 10**6, "JSON may nest 100 deep"),
        ("{},", 10**7, "an entry may hold 1,000,000 values"),
        (f'"{"x" * 1000}",', 40_000, "an entry may have 32 MiB"),
    ],
    ids=["deep", "full", "long"],
)
def test_an_item_past_a_limit_breaks_its_array(work, piece, times, message):
    work.write("in.json", f'[{GOOD}, {{"a": [{piece * times}')
    assert f"in.json, entry 2: {message}" in run(work, step("file", path="in.json"), code=1)


def test_audit_logs_that_expand_or_nest_cost_only_themselves(work):
    work.write("logs/line.gz", gzip.compress(b'{"a": "') + gzip.compress(b"x" * MIB) * 2000)
    work.write("logs/blank.gz", gzip.compress(b" " * MIB) * 2000)
    deep = {"protopayload_auditlog": {"metadataJson": nested(5000)}}
    good = audit.current(audit.job(copy=["d.a"], into="d.b"))
    work.write("logs/real.gz", gzip.compress(audit.lines([deep, good]).encode()))
    output = run(work, step("bigquery-audit", path="logs"), code=3)
    assert "line.gz expands to over 500 times its size" in output
    assert "blank.gz expands to over 500 times its size" in output
    assert "real.gz, line 1: JSON may nest 100 deep" in output
    assert urn("p.d.b", "bigquery") in work.urns()


@pytest.mark.parametrize("cap", CAPS)
def test_long_sql_is_traced_and_longer_sql_is_skipped(work, cap):
    queries = {
        "insert into t select a from u where a in (" + "1," * 20_000 + "1)": None,
        "select " + "not " * 199_000 + "a": "it is nested too deeply",
        "select " + "a," * 100_000 + "a": "it has over 200,000 words and signs",
        f"select '{'x' * 10**6}'": "it has over 1,000,000 characters",
        "select " + "(" * 65 + "1" + ")" * 65: "its brackets nest more than 64 deep",
        "begin; select " + "1," * 5_000_000: "its script has over 4,000,000 characters",
        "select a;" * 20_001: "its script has over 20,000 statements",
    }
    work.write("log.json", audit.lines({"query": sql, "timestamp": audit.START} for sql in queries))
    names = {"platform": "postgres", "default_db": "d", "default_schema": "s"}
    output = run(work, step("sql-queries", query_file="log.json", **names), code=0, cap=CAPS[cap])
    for line, message in enumerate(queries.values(), 1):
        assert not message or f"line {line}: {message}" in output
    (upstream,) = work.get(urn("d.s.t", "postgres"))["upstreamLineage"]["upstreams"]
    assert upstream["dataset"] == urn("d.s.u", "postgres")


def test_lookml_past_a_limit_costs_its_file_or_its_view(work):
    steps = "it takes over 5,000,000 steps"
    templates = {
        "{% for i in (1..10001) %}{% endfor %}": "loop iteration limit reached",
        "{% for i in (1..10000) %}{% endfor %}" * 11: steps,
        "{% for i in (1..999) %}{% assign a = (1..90000) | join %}{% endfor %}": steps,
        "{% if (1..100000000000) contains 'a' %}{% endif %}": steps,
        "{% for i in (1..100000000000) limit: 1 offset: 99999999999 %}{% endfor %}": steps,
        "{% for i in (1..99) %}{% capture a %}{{a}}{{a}}{% endcapture %}{% endfor %}": "output",
        "{{ a }}" + "x" * 10**6: "it has over 1,000,000 characters",
    }
    files = {
        f"t{n}.view.lkml": f"view: t{n} {{ derived_table: {{ sql: select {sql} ;; }} }}"
        for n, sql in enumerate(templates)
    } | {
        "m.model.lkml": 'connection: "wh"\ninclude: "*.view"\nexplore: v0 {}\n'
        + "".join(f"explore: t{n} {{}}\n" for n in range(len(templates))),
        "chain.view.lkml": 'include: "*.view"\n'
        + "".join(f"view: v{n} {{ extends: [v{n + 1}, v{n + 1}] }}\n" for n in range(60)),
        "large.view.lkml": " " * 20_000_001,
        "blank.view.lkml": "\n" * 19_000_000 + "}",
        "full.view.lkml": "a: b\n" * 200_001,
        "deep.view.lkml": "a: {" * 100_000,
        "open.view.lkml": "sql: " + "/* " * 300_000 + "sql: a ;;",
    }
    output = run(work, project(work, files), code=3)
    for message in (
        *(f"(t{n}.view.lkml:1): {message}" for n, message in enumerate(templates.values())),
        "`extends` goes in a circle, or over 50 deep",
        "large.view.lkml: it is not a file of at most 20,000,000 bytes",
        "blank.view.lkml:19000001: expected a key",
        "full.view.lkml:200001: it has over 200,000 values",
        "deep.view.lkml:1: blocks nest more than 30 deep",
        "open.view.lkml:1: `sql` has no closing `;;`",
    ):
        assert message in output


TAKE_APART = """
import sys
from ingest.relational.nested_types import TypeLimitError, parse_type, schema_fields
for line in sys.stdin:
    try:
        print(len([*schema_fields("c", parse_type(line, hive=True))]), "fields")
    except TypeLimitError as error:
        print(error)
"""


def test_column_types_past_a_limit_are_not_taken_apart():
    """Only a warehouse can hand the command a type, so this calls the parser."""
    types = {
        "struct<a:" * 100 + "int" + ">" * 100: "101 fields",
        "array<" * 101 + "int" + ">" * 101: "it nests more than 100 deep",
        "struct<" + "a:int," * 200_000 + ">": "it has over 1,000,000 characters",
        f"struct<{'n' * 400_000}:struct<{'a:int,' * 90_000}>>": (
            "its fields' paths have over 20,000,000 characters"
        ),
    }
    done = subprocess.run(
        [sys.executable, "-c", TAKE_APART],
        input="\n".join(types),
        capture_output=True,
        text=True,
        check=True,
        preexec_fn=partial(limit, resource.RLIMIT_AS),
    )
    assert done.stdout.splitlines() == [*types.values()]
