import random

import pytest

from ingest.model.field_paths import simple_path
from ingest.relational.nested_types import parse_type, schema_fields


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("STRUCT<a NUMERIC(10, 2) NOT NULL, b STRING>", [("a", "NUMERIC(10, 2)"), ("b", "STRING")]),
        ("ARRAY<STRUCT<`a, b>` RANGE<DATE>>>", [("a, b>", "RANGE<DATE>")]),
        ("STRUCT<a STRING COLLATE 'und:ci' OPTIONS(description='x, >')>", [("a", "STRING")]),
        ("STRUCT<नाम STRING>", [("नाम", "STRING")]),
        ("STRUCT<>", []),
    ],
)
def test_the_fields_of_a_type(text, fields):
    _, *inner = schema_fields("c", parse_type(text))
    assert [(name[2:], field["nativeDataType"]) for name, field in inner] == fields


def test_a_type_that_never_ends_is_refused():
    with pytest.raises(ValueError, match="is not a type"):
        parse_type("STRUCT<a STRING")


def random_type(chance, depth):
    """Its plain text, its text as Spark spells it, and the dotted names with their comments."""
    kind = chance.choice(["struct", "struct", "array", "map", "uniontype"]) if depth else "scalar"
    if kind == "scalar" or chance.random() < 0.2:
        text = chance.choice(["int", "decimal(10,2)", "varchar(3)", "interval day to second"])
        return text, text.upper(), set()
    count = {"array": 1, "map": 1}.get(kind) or chance.randint(1, 3)
    plain, spark, names = ["int"] * (kind == "map"), ["INT"] * (kind == "map"), set()
    for name in chance.sample(["a", "B", "x y", "p:q", "c,<d>", "e`f", "comment", "é"], count):
        inner_plain, inner_spark, inner_names = random_type(chance, depth - 1)
        if kind == "struct":
            quoted = name if name.isalpha() else "`{}`".format(name.replace("`", "``"))
            comment = chance.choice([None, "it's, a <b>: (c"])
            inner_plain = f"{quoted}:{inner_plain}"
            inner_spark = f"{quoted}: {inner_spark}" + " COMMENT 'it\\'s, a <b>: (c'" * bool(
                comment
            )
            inner_names = {(f".{name}", comment), *((f".{name}{n}", c) for n, c in inner_names)}
        plain.append(inner_plain)
        spark.append(inner_spark)
        names |= inner_names
    return f"{kind}<{','.join(plain)}>", f"{kind.upper()}<{', '.join(spark)}>", names


@pytest.mark.parametrize("seed", range(200))
def test_random_hive_types_come_back_as_they_were_written(seed):
    plain, spark, names = random_type(random.Random(seed), 5)
    assert parse_type(plain, hive=True).text == parse_type(spark, hive=True).text == plain
    fields = [field for _, field in schema_fields("c", parse_type(spark, hive=True))]
    assert len({field["fieldPath"] for field in fields}) == len(fields)
    assert {simple_path(f["fieldPath"])[1:] for f in fields} == {"", *(name for name, _ in names)}
    if "uniontype" not in plain:
        assert {
            (simple_path(f["fieldPath"])[1:], f.get("description")) for f in fields[1:]
        } == names
