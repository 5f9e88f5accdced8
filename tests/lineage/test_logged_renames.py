"""Which of a log's renames are real ones, that curation may follow."""

import pytest

from ingest import Context, Namer, Run
from ingest.lineage import Execution, JobExecution, QueryLog
from ingest.model.urn import dataset_name

START, MINUTE, DAY = 1_700_000_000_000, 60_000, 86_400_000


def statements(script):
    """`a>b` is a rename, and `later` a pause of two days."""
    time = START
    for sql in map(str.strip, script.split(";")):
        time += 2 * DAY if sql == "later" else MINUTE
        if sql != "later":
            old, is_rename, new = sql.partition(">")
            yield f"alter table {old} rename to {new}" if is_rename else sql, time


def log(platform="postgres", target="catalog", **options):
    ctx = Context(Run("run", "log", target=target))
    return QueryLog(ctx, Namer(platform), find=lambda _: None, **options)


def short(units):
    pairs = [(unit.renamed_from, unit.urn) for unit in units if unit.renamed_from]
    return sorted(">".join(dataset_name(urn).split(".")[-1] for urn in pair) for pair in pairs)


def renames(script, *arguments, **options):
    place = {"database": "db", "schema": "s", "session": "1"}
    executions = [Execution(sql, time=time, **place) for sql, time in statements(script)]
    return short(log(*arguments, **options).read(executions))


BUILD = "create table {} as select k from raw".format
CASES = {
    "plain": ("a>b", "a>b"),
    "used under both names": ("select k from a; a>b; select k from b", "a>b"),
    "made long before": (f"{BUILD('a')}; later; a>b", "a>b"),
    "chain at once": ("a>b; b>c; c>d", "a>d"),
    "slow chain": ("a>b; select k from b; later; b>c", "a>c"),
    "two by way of one name": ("a>x; x>b; c>x; x>d", "a>b c>d"),
    "rebuilt, then renamed": (f"{BUILD('n')}; drop table a; n>a; later; a>b", "a>b"),
    "renamed, then rebuilt": (f"a>b; later; {BUILD('n')}; b>old; n>b; drop table old", "a>b"),
    "committed": ("begin; a>b; commit; begin; rollback", "a>b"),
    "a pool's idle rollback": ("a>b; rollback", "a>b"),
    "rolled back": ("begin; a>b; rollback; c>d", "c>d"),
    "rolled back to a savepoint": ("begin; savepoint p; a>b; rollback to p; commit", ""),
    "built": (f"{BUILD('n')}; n>a", ""),
    "built and swapped in": (f"{BUILD('n')}; a>old; n>a", ""),
    "dbt's": ("a>a__dbt_backup", ""),
    "dbt's, from before the log": ("a__dbt_tmp>a", ""),
    "swapped": ("a>x; b>a; x>b", ""),
    "rotated": ("b>c; a>b", ""),
    "set aside": (f"a>old; {BUILD('a')}", ""),
    "old name made again": (f"a>b; later; {BUILD('a')}", ""),
    "old name read again": ("a>b; later; select k from a", ""),
    "new name dropped before": ("drop table b; later; a>b", ""),
    "new name read before": ("select k from b; later; a>b", ""),
    "there and back": ("a>b; later; b>a", ""),
    "dropped afterwards": ("a>b; later; drop table b", ""),
    "temporary": ("create temp table a (k int); a>b", ""),
    "a column": ("alter table a rename k to j", ""),
}


@pytest.mark.parametrize(("script", "expected"), CASES.values(), ids=CASES)
def test_only_a_real_rename_is_given(script, expected):
    assert renames(script) == expected.split()


def test_swaps_and_several_renames_in_one_statement():
    assert renames("alter table a swap with b", "snowflake") == []
    assert renames("rename table a to x, b to a, x to b, c to d", "mysql") == ["c>d"]


def test_a_warehouses_jobs_give_renames():
    job = JobExecution("alter table p.d.a rename to b", time=START, job="1")
    assert short(log("bigquery").read_jobs([job], "BigQuery")) == ["a>b"]


@pytest.mark.parametrize("name", [".a,", ".b,"])
def test_a_table_that_is_left_out_is_not_named(name):
    assert renames("a>b", wants=lambda urn: name not in urn) == []
    assert renames("a>b", denies=lambda urn: name in urn) == []


@pytest.mark.parametrize("target", ["datahub", "other"])
def test_other_sinks_get_no_unit_for_it(target):
    assert renames("a>b", target=target) == []
