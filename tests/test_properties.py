"""Our own parsers against round trips and naive models, on the same random input each time."""

import copy
import io
import json
from contextlib import suppress
from string import ascii_lowercase
from unittest.mock import Mock

import pytest
from hypothesis import HealthCheck, example, given, settings, strategies as st

from ingest.config.variables import VariableError, expand
from ingest.io.json_stream import read_entries
from ingest.model import ModelError
from ingest.model.builtin import BUILT_IN_TYPES
from ingest.model.field_paths import simple_path
from ingest.model.nesting import MAX_NESTING, Gauge, is_too_deep
from ingest.model.patch import apply_patch, pointer
from ingest.model.urn import dataset_name, dataset_urn, field_urn, make_urn, split_urn, unescape
from ingest.relational.nested_types import parse_type, schema_fields
from ingest.sources.bigquery.audit.entries import jobs_in
from tests.support import audit

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=[*HealthCheck],
)


def made_of(*pieces, least=0):
    return st.lists(st.sampled_from(pieces), min_size=least, max_size=6).map("".join)


def json_of(texts):
    return st.recursive(
        st.none() | st.booleans() | st.integers(0, 9) | texts,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
        max_leaves=8,
    )


NAMES = made_of(*"a.,():é/", "urn:li:", "urn:li:tag:", least=1)


@seeded
@given(NAMES, NAMES)
def test_names_come_back_out_of_a_urn(table, column):
    dataset = dataset_urn("hive", table)
    kind, (holder, path) = split_urn(field_urn(dataset, column))
    assert (kind, holder, unescape(path)) == ("schemaField", dataset, column)
    assert unescape(split_urn(dataset)[1][1]) == unescape(dataset_name(dataset)) == table


@seeded
@given(st.lists(NAMES, min_size=1, max_size=4))
@example(["looker", "urn:li:a,b"])
@example(["looker", "urn:li:a:("])
def test_a_key_keeps_its_parts(parts):
    assert [*map(unescape, split_urn(make_urn("thing", *parts))[1])] == parts


@seeded
@given(made_of(*"(),a", "(a,a)"))
def test_a_tuple_splits_as_a_naive_reader_would(inside):
    parts, depth, balanced = [""], 0, True
    for character in inside:
        depth += (character == "(") - (character == ")")
        balanced &= depth >= 0
        if character == "," and not depth:
            parts.append("")
        else:
            parts[-1] += character
    if balanced and not depth and all(parts):
        assert split_urn(f"urn:li:thing:({inside})") == ("thing", parts)
    else:
        with pytest.raises(ModelError):
            split_urn(f"urn:li:thing:({inside})")


def test_what_cannot_be_stored_is_no_part_of_a_urn():
    with pytest.raises(ModelError, match="is not a URN"):
        split_urn("urn:li:tag:\ud800")
    assert split_urn(make_urn("chart", "a", "urn:li:\u241f"))[1] == ["a", "urn:li:%E2%90%9F"]


# A leaf's name, or a kind and what is inside it.
TYPES = st.recursive(
    st.sampled_from(["int", "string", "decimal(10,2)"]),
    lambda inner: (
        st.tuples(st.sampled_from(["array<", "map<string,"]), inner)
        | st.dictionaries(made_of(*"ab []<>,:`é", least=1), inner, min_size=1, max_size=3)
    ),
    max_leaves=6,
)


def spelt(type, hive):
    if isinstance(type, dict):
        colon = ":" if hive else " "
        fields = (f"`{n.replace('`', '``')}`{colon}{spelt(t, hive)}" for n, t in type.items())
        return f"struct<{','.join(fields)}>"
    return type if isinstance(type, str) else f"{type[0]}{spelt(type[1], hive)}>"


def dotted_names(name, type):
    while isinstance(type, tuple):
        type = type[1]
    yield name
    for inner, member in type.items() if isinstance(type, dict) else ():
        yield from dotted_names(f"{name}.{inner}", member)


@seeded
@given(TYPES, st.booleans())
@example({"price[usd]": "int", "[a": "int"}, True)
def test_each_field_of_a_type_gets_a_path_that_reads_as_its_name(type, hive):
    parsed = parse_type(spelt(type, hive), hive=hive)
    fields = [*schema_fields("c", parsed)]
    assert [name for name, _ in fields] == [*dotted_names("c", type)]
    assert all(simple_path(field["fieldPath"]) == name for name, field in fields)
    assert parse_type(parsed.text, hive=hive) == parsed


def test_a_type_with_dots_leaves_nothing_in_a_simple_path():
    assert simple_path("[version=2.0].[key=True].[type=com.shop.Order].[type=int].id") == "id"


@seeded
@given(json_of(made_of(*'[]{},"\\a')), st.integers(1, 9), st.integers(-3, 1))
def test_json_measures_the_same_wherever_it_is_cut(value, size, margin):
    def depth(value):
        inner = value.values() if isinstance(value, dict) else value
        return 1 + max(map(depth, inner), default=0) if isinstance(value, dict | list) else 0

    text, gauge = json.dumps(value).encode(), Gauge()
    for start in range(0, len(text), size):
        gauge.feed(text[start : start + size])
    assert (gauge.deepest, gauge.values) == (depth(value), Gauge().feed(text).values)
    around = MAX_NESTING + margin - depth(value)
    assert is_too_deep(b"[" * around + text + b"]" * around) == (margin > 0)


def operation(value, *path):
    return {"op": "remove" if value is None else "add", "path": pointer(*path), "value": value}


@seeded
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["add", "set", "remove", "remove all"]),
            st.sampled_from(["a", "a/b", "~1"]),
            st.sampled_from("xy"),
        ),
        max_size=12,
    ),
    st.integers(0, 12),
)
def test_a_keyed_list_is_patched_like_a_dictionary(steps, cut):
    model, operations = {}, []
    for number, (verb, owner, kind) in enumerate(steps):
        if verb == "remove all":
            model = {key: n for key, n in model.items() if key[0] != owner}
            operations.append(operation(None, "owners", owner))
        elif verb == "remove":
            model.pop((owner, kind), None)
            operations.append(operation(None, "owners", owner, kind))
        else:
            model[owner, kind] = number
            value, *field = ({"n": number},) if verb == "add" else (number, "n")
            operations.append(operation(value, "owners", owner, kind, *field))
    body = None
    for part in (operations[:cut], operations[cut:]):
        patch = {"arrayPrimaryKeys": {"owners": ["owner", "type"]}, "patch": part}
        body = apply_patch(BUILT_IN_TYPES.aspect("ownership"), body, patch)
    wanted = [{"owner": owner, "type": kind, "n": n} for (owner, kind), n in model.items()]
    assert body.get("owners", []) == wanted


@seeded
@given(st.lists(st.tuples(st.booleans(), *map(st.sampled_from, ("de", "qr", "uv"))), max_size=12))
def test_column_lineage_is_patched_like_a_set(steps):
    model, patch = set(), []
    for adds, *edge in steps:
        (model.add if adds else model.discard)(tuple(edge))
        patch.append(operation({} if adds else None, "fineGrainedLineages", "NONE", *edge))
    edges = apply_patch(BUILT_IN_TYPES.aspect("upstreamLineage"), None, patch).get(
        "fineGrainedLineages"
    )
    found = [(*e["downstreams"], e["query"], up) for e in edges or () for up in e["upstreams"]]
    assert sorted(found) == sorted(model)


WORDS = st.sampled_from(["fineGrainedLineages", "upstreams", "downstreams", "dataset", "NONE"])


@seeded
@given(st.lists(st.tuples(json_of(WORDS), st.lists(WORDS, min_size=1, max_size=5)), max_size=3))
def test_any_patch_is_applied_or_refused_and_changes_no_argument(steps):
    body = {"upstreams": [{"dataset": "NONE"}]}
    patch = [operation(value, *path) for value, path in steps]
    before = copy.deepcopy((body, patch))
    with suppress(ModelError):
        apply_patch(BUILT_IN_TYPES.aspect("upstreamLineage"), body, patch)
    assert (body, patch) == before


@pytest.mark.parametrize("junk", [True, "a", ["a"], [{"downstreams": 1}], [{"upstreams": [{}]}]])
def test_a_patch_into_malformed_column_lineage_is_refused(junk):
    patch = [operation(junk, "fineGrainedLineages"), operation({}, "fineGrainedLineages", *"tdqu")]
    with pytest.raises(ModelError, match="fineGrainedLineages"):
        apply_patch(BUILT_IN_TYPES.aspect("upstreamLineage"), None, patch)


def test_an_item_is_found_by_the_key_that_an_earlier_operation_gave_it():
    patch = [operation("b", "tags", "a", "tag"), operation(None, "tags", "b")]
    assert apply_patch(BUILT_IN_TYPES.aspect("globalTags"), {"tags": [{"tag": "a"}]}, patch) == {
        "tags": []
    }


VARIABLES = {"SET": "${EMPTY}$", "EMPTY": ""}


def variable(name, operator, operand):
    """Each of these is the text, what it should give, and the names that it lacks."""
    counts = bool(VARIABLES.get(name)) if ":" in operator else name in VARIABLES
    text = f"${{{name}{operator}{operand[0] if operator else ''}}}"
    if "+" in operator:
        return (text, *operand[1:]) if counts else (text, "", [])
    if counts:
        return text, VARIABLES[name], []
    return (text, *operand[1:]) if "-" in operator else (text, "", [name])


def joined(parts):
    texts, values, lacking = zip(*parts, strict=True)
    return "".join(texts), "".join(values), [name for names in lacking for name in names]


def variables_around(inner):
    names, operators = ["SET", "EMPTY", "NOPE"], ["", "-", ":-", "+", ":+"]
    one = st.builds(variable, st.sampled_from(names), st.sampled_from(operators), inner)
    return st.lists(one | inner, min_size=1, max_size=3).map(joined)


PLAIN = made_of(*"a:- $", "{a}").map(lambda text: (text.replace("$", "\\$"), text, []))


@seeded
@given(variables_around(variables_around(variables_around(PLAIN))))
def test_variables_expand_as_their_tree_says(case):
    text, value, lacking = case
    assert expand("${EMPTY}" + text, VARIABLES) == (value, lacking)


@seeded
@given(made_of(*"${}\\:-", "${", "NOPE"))
def test_text_without_a_variable_is_kept_and_a_refusal_quotes_nothing(text):
    refusal = None
    try:
        result = expand(f"secret{text}", {})
    except VariableError as error:
        refusal = str(error)
    assert "${" in text or result == (f"secret{text}", [])
    assert "secret" not in (refusal or "")


TABLES = st.builds("d.{}".format, st.text(ascii_lowercase, min_size=1, max_size=3))
JOBS = st.fixed_dictionaries(
    {"id": st.just("j"), "at": st.integers(0, 10**6), "type": st.just(""), "into": TABLES}
    | {"sql": made_of(*'a"\\\né'), "read": st.lists(TABLES, max_size=3)},
    optional={
        "write": st.sampled_from(["WRITE_APPEND", "WRITE_TRUNCATE"]),
        "copy": st.lists(TABLES, min_size=1, max_size=2),
        "failed": st.booleans(),
    },
)


def read_jobs(text):
    ctx, stream = Mock(), io.BufferedReader(io.BytesIO(text.encode()))
    return [*jobs_in(read_entries(stream, "f", pytest.fail), ctx)], ctx.fail.call_count


@seeded
@given(JOBS)
def test_a_job_reads_the_same_in_each_format_and_wrapping(job):
    entry = audit.current(job)
    payload = dict(entry["protoPayload"])
    payload["metadataJson"] = json.dumps(payload.pop("metadata"))
    forms = [entry, audit.legacy(job), {"data": entry}, {"protopayload_auditlog": payload}]
    found, failures = read_jobs(audit.lines(forms))
    assert (len(found), failures) == (0 if job.get("failed") else len(forms), 0)
    for each in found:
        assert (each.time, each.destination) == (
            (audit.START + job["at"]) * 1000,
            f"p.{job['into']}",
        )
        assert each.inputs == tuple(f"p.{name}" for name in job.get("copy", job["read"]))
        assert each.sql == ("" if "copy" in job else job["sql"])
        assert each.replaces == (job.get("write") == "WRITE_TRUNCATE")


def places(value):
    keys = value if isinstance(value, dict) else range(len(value)) if type(value) is list else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


@pytest.mark.parametrize("form", [audit.current, audit.legacy])
@pytest.mark.parametrize(
    "junk", [None, 1, [], {}, "", ".", "b.", "projects//jobs/", "projects/p/datasets/d/tables/t."]
)
def test_junk_anywhere_in_an_entry_gives_a_whole_job_or_none(form, junk):
    entry = form(audit.job("select 1", into="d.t", read=["d.u"], default="d"))
    for holder, key in [*places(entry)]:
        right, holder[key] = holder[key], junk
        found, failures = read_jobs(audit.lines([entry]))
        holder[key] = right
        assert len(found) + failures <= 1
        for job in found:
            tables = filter(None, (*job.inputs, job.destination))
            assert all([job.project, job.id, *(part for t in tables for part in t.split("."))])
