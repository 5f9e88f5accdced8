import json

from ingest.catalog.store.runs import iso_time
from tests.support.reports import ago, date, job, listed, named, siblings, table, used, written
from tests.support.workspace import entry, step, urn

MONTH = range(1, 31)
LOG = [*table("busy"), *used("busy", *MONTH)]
STAMPS = {key: {"time": 0, "actor": "urn:li:corpuser:x"} for key in ("created", "lastModified")}


def chart(entity, *reads):
    inputs = [{"string": named(each)} for each in reads]
    body = {"title": "A", "description": "", "lastModified": STAMPS, "inputs": inputs}
    return [entry(entity, "chartInfo", body)]


def dashboard(entity, *charts):
    body = {"title": "A", "description": "", "lastModified": STAMPS, "charts": [*charts]}
    return [entry(entity, "dashboardInfo", body)]


def tables(names):
    return [each for name in names.split() for each in table(name)]


def test_each_row_and_a_note_give_the_period(work):
    work.replay([*LOG, *tables("idle once"), *used("once", 200)])
    idle, once = work.json("report", "unused")
    assert (idle["evidence_from"], idle["evidence_to"]) == (date(30), date(1))
    assert (idle["evidence_days"], idle["last_read"]) == (30, None)
    assert once["last_read"] == date(200)
    assert f"Evidence from {date(30)} to {date(1)}" in work.cli("report", "unused").stderr
    assert listed(work, "unused", "--since", "300d") == ["idle"]


def test_figures_with_no_count_of_the_day_still_show_a_use(work):
    day = {"timestampMillis": ago(2), "eventGranularity": {"unit": "DAY", "multiple": 1}}
    users = entry(named("counted"), "datasetUsageStatistics", day | {"uniqueUserCount": 3})
    busy, viewed = (f"urn:li:dashboard:(looker,{name})" for name in ("busy", "viewed"))
    shown = "urn:li:chart:(looker,shown)"
    total = {"timestampMillis": ago(1), "viewsCount": 9, "lastViewedAt": ago(2)}
    work.replay(
        [
            *(*LOG, *tables("idle counted charted"), users),
            *(*dashboard(busy), *used(busy, *MONTH)),
            *(*chart(shown, "charted"), *dashboard(viewed, shown)),
            entry(viewed, "dashboardUsageStatistics", total),
        ]
    )
    assert listed(work, "unused") == ["idle"]


def test_a_log_covers_only_its_own_place(work):
    elsewhere = tables("mysql:shop.main.t other.main.t")
    elsewhere += table(urn("shop.main.t", "postgres").replace("PROD", "DEV"))
    elsewhere += table("eu.shop.main.t", platform_instance="eu")
    work.replay([*LOG, *elsewhere, *table("shop.archive.t")])
    assert listed(work, "unused") == ["shop.archive.t"]
    assert "Logs cover 2 of 6 datasets" in work.cli("report", "unused").stderr


def test_short_broken_and_stopped_logs_are_no_evidence(work):
    logs = {"day": [1], "two_days": [1, 40], "stopped": range(50, 80), "weekly": [1, 8, 15]}
    entries = [*tables("writes.s.busy writes.s.idle")]
    entries += (each for day in MONTH for each in written("writes.s.busy", day))
    for name, days in logs.items():
        entries += [*tables(f"{name}.s.busy {name}.s.idle"), *used(f"{name}.s.busy", *days)]
    work.replay(entries)
    assert listed(work, "unused") == ["weekly.s.idle"]
    notes = work.cli("report", "unused").stderr
    assert f"stopped on {date(50)} (see --until): postgres PROD stopped" in notes
    assert "(see --min-days): postgres PROD day" in notes
    assert len(listed(work, "unused", "--min-days", 1)) == 3
    assert listed(work, "unused", "--until", "50d") == ["stopped.s.idle"]


def test_evidence_starts_when_a_table_does(work):
    def created(name, days):
        return entry(named(name), "datasetProperties", {"created": {"time": ago(days)}})

    work.replay([*LOG, created("new", 3), created("recent", 10), created("old", 900)])
    rows = work.json("report", "unused")
    assert [(row["urn"], row["evidence_from"]) for row in rows] == [
        (named("old"), date(30)),
        (named("recent"), date(10)),
    ]


def test_a_table_that_appeared_after_the_log_is_not_judged(work, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("time.time", lambda: ago(5) / 1000)
        earlier.setattr("time.time_ns", lambda: ago(5) * 10**6)
        work.replay([*LOG, *table("old")])
    work.replay([*LOG, *tables("old new")])
    assert listed(work, "unused") == ["old"]


def test_use_passes_up_through_views_models_jobs_and_cycles(work):
    work.replay(
        [
            *LOG,
            *tables("raw copied lonely dead_input dead_output modelled exported"),
            *table("dbt:ephemeral", reads=["raw"]),
            *table("dbt:modelled", reads=["dbt:ephemeral"]),
            *siblings("modelled", "dbt:modelled"),
            *job("copy", ["modelled"], ["copied"]),
            *table("ring_a", reads=["copied", "ring_b"]),
            *table("ring_b", reads=["ring_a"]),
            *used("ring_b", 3),
            *table("dead_a", reads=["dead_b", "dbt:dead_ephemeral"]),
            *table("dead_b", reads=["dead_a"]),
            *table("dbt:dead_ephemeral", reads=["dead_output"]),
            *job("dead", ["dead_input"], ["dead_output"]),
            *job("export", ["exported"], []),
        ]
    )
    assert listed(work, "unused") == ["dead_a", "dead_b", "dead_input", "dead_output", "lonely"]


def test_what_no_log_covers_protects_all_that_feeds_it(work):
    far = [*table("middle", reads=["source"]), *table("hive:far.copy", reads=["middle"])]
    work.replay([*LOG, *tables("source charted"), *far, *chart("urn:li:chart:(x,1)", "charted")])
    assert listed(work, "unused") == []


def test_a_dashboard_is_a_use_unless_its_log_shows_no_views(work):
    entries = [*LOG, *used("urn:li:dashboard:(looker,seen)", *MONTH)]
    for tool, name in (("looker", "seen"), ("looker", "unseen"), ("superset", "unlogged")):
        tile = f"urn:li:chart:({tool},{name})"
        entries += [*table(name), *chart(tile, name)]
        entries += dashboard(f"urn:li:dashboard:({tool},{name})", tile)
    work.replay(entries)
    [row] = work.json("report", "unused")
    assert (row["urn"], row["reason"]) == (named("unseen"), "feeds only what is unused")


def test_a_logged_read_that_only_fills_an_unused_table_is_no_use(work):
    def log(*statements):
        lines = [
            json.dumps({"query": statement, "timestamp": iso_time(ago(day))})
            for day in reversed(MONTH)
            for statement in statements
        ]
        path = str(work.write("log.jsonl", "\n".join(lines)))
        place = {"platform": "postgres", "default_db": "shop", "default_schema": "main"}
        work.run(step("sql-queries", query_file=path, **place), name="log")

    work.replay(
        [e for name in ("a", "a_copy", "b", "b_copy", "c", "c_copy") for e in table(name, "x")]
    )
    loads = [f"INSERT INTO {name}_copy SELECT x FROM {name}" for name in "abc"]
    log(*loads)
    assert listed(work, "unused") == []
    log(*loads, "SELECT x FROM b_copy", "SELECT x FROM c")
    assert listed(work, "unused") == ["a", "a_copy", "c_copy"]
