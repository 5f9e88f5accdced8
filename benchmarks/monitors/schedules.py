"""Simulates tables from their schedules: each load has a slot, and a size drawn for its day."""

from bisect import bisect_left
from datetime import date, datetime, time, timedelta
from math import exp
from random import Random
from zoneinfo import ZoneInfo

from benchmarks.monitors.world import CHECKS, JUDGED_DAYS, NEW_YEAR, ZONES, Fault, Table, Write
from ingest.catalog.monitor.learned.units import DAY, HOUR, MINUTE, WEEK
from ingest.catalog.monitor.readings import TableReadings

RHYTHMS = (
    *("every 15 minutes", "hourly", "business hours", "several a day", "daily", "daily"),
    *("weekdays", "weekly", "monthly", "irregular"),
)
SIZES = (*["growing"] * 4, *["rewritten"] * 3, "steady", "rolling", "estimated", "tiny")
SHORTEST_DELAY = {"weekly": DAY, "monthly": WEEK}


def simulate(random: Random) -> tuple[Table, TableReadings]:
    rhythm, size = random.choice(RHYTHMS), random.choice(SIZES)
    judged = {"monthly": 42, "weekly": 21}.get(rhythm, JUDGED_DAYS)
    weeks = {"monthly": (26, 52), "weekly": (6, 12)}.get(rhythm, (2, 12))
    days = random.randint(7 * weeks[0], 7 * weeks[1]) + judged
    first = random.randrange(365)
    look = NEW_YEAR + first * DAY + random.randrange(DAY)
    looks = [look + day * DAY + random.randrange(10 * MINUTE) for day in range(days)]
    noise = random.uniform(0, 0.25)
    loads = [load for load in _loads(random, rhythm, first, days, noise) if load[0] < looks[-1]]
    table = Table(rhythm, size, noise, [], looks, random.random() < 0.5, judged_days=judged)

    times = [load[0] for load in loads]
    faults = []
    if random.random() < 0.3:
        faults.append(_fault(random, table, times, random.randrange(2, days - judged - 4)))
        table.unscored = [(fault.start, fault.end + DAY) for fault in faults if fault]
    if random.random() < 0.6:
        fault = _fault(random, table, times, days - random.randint(4, judged))
        if fault and all(end < fault.start for _, end in table.unscored):
            table.fault = fault
            faults.append(fault)
    table.writes = _writes(random, table, loads, [fault for fault in faults if fault])
    return table, table.observe(random, random.uniform(0.005, 0.06) * (size == "estimated"))


def _loads(
    random: Random, rhythm: str, first: int, days: int, noise: float
) -> list[tuple[int, float]]:
    """Return the time of each load, and its size relative to the usual one."""
    zone, hour = ZoneInfo(random.choice(ZONES)), random.uniform(0, 24)
    slots = {
        "every 15 minutes": [(quarter + hour % 1) / 4 for quarter in range(96)],
        "hourly": [n + hour % 1 for n in range(24)],
        "business hours": [n + hour % 1 for n in range(8, 18)],
        "several a day": sorted(random.sample(range(0, 24, 3), random.randint(2, 4))),
    }.get(rhythm, [hour])
    jitter = random.uniform(0, 40 * MINUTE / len(slots))
    weekday, rate = random.randrange(7), random.uniform(0.1, 0.9)
    closed = rhythm in ("weekdays", "business hours") or (len(slots) > 1 and random.random() < 0.2)
    weekend = random.uniform(0.2, 0.7)
    week = random.choice(
        [[1] * 7, [1] * 7, [1] * 5 + [weekend] * 2, [random.uniform(0.6, 1.4) for _ in range(7)]]
    )
    trend = random.choice([0, random.uniform(-0.003, 0.01)]) * min(1, 90 / days)
    takes_holidays, heavy = random.random() < 0.2, random.random() < 0.3
    loads = []
    for number in range(days + 1):
        day = date(2026, 1, 1) + timedelta(first + number)
        holiday = takes_holidays and random.random() < 8 / 365
        off = {
            "weekly": day.weekday() != weekday,
            "monthly": day.day != weekday + 1,
            "irregular": random.random() > rate,
        }.get(rhythm, closed and (day.weekday() > 4 or holiday))
        if off:
            continue
        error = random.gauss(0, noise) * (2 if heavy and random.random() < 0.05 else 1)
        weight = week[6 if holiday else day.weekday()] * exp(trend * number + error)
        for slot in [random.uniform(0, 24)] if rhythm == "irregular" else slots:
            local = datetime.combine(day, time(), zone) + timedelta(hours=slot)
            delay = random.expovariate(1) if heavy else random.gauss(0, 1)
            loads.append((int(local.timestamp() * 1000 + jitter * delay), weight / len(slots)))
    return sorted(loads)


def _fault(random: Random, table: Table, times: list[int], day: int) -> Fault | None:
    """Return a fault that begins with a load, and lasts until one to three looks have passed."""
    kinds = ["late", "late", "short", "emptied", "table doubled", "newly null"]
    if table.size == "growing":
        kinds += ["load doubled", "load doubled", "adds nothing", "short"]
    elif table.size == "tiny":
        kinds = ["late", "emptied"]
    kind = random.choice(kinds)
    index = bisect_left(times, table.looks[day])
    if index >= len(times) or (kind == "late" and table.rhythm == "irregular"):
        return None
    look = bisect_left(table.looks, times[index])
    if kind == "late":
        index = random.randrange(index, max(index + 1, bisect_left(times, table.looks[look])))
        look = bisect_left(table.looks, times[index] + SHORTEST_DELAY.get(table.rhythm, 4 * HOUR))
    look += random.choice([0, 0, 1, 2])
    if look >= len(table.looks):
        return None
    after = bisect_left(times, table.looks[look])
    end = times[after] if after < len(times) else table.looks[-1] + DAY
    return Fault(kind, times[index], end)


def _writes(
    random: Random, table: Table, loads: list[tuple[int, float]], faults: list[Fault]
) -> list[Write]:
    scale = random.uniform(5, 40) if table.size == "tiny" else 10 ** random.uniform(3, 7)
    grows = table.size in ("growing", "estimated")
    per_day = round(1 / (sum(weight for _, weight in loads) / len(loads)) + 0.2) or 1
    burst = random.choice([1, 1, random.randint(2, 8)]) if per_day < 5 else 1
    total = scale * random.uniform(20, 400)
    window = [scale / per_day] * 30 * per_day
    share, spread = random.choice([0, 0, random.uniform(0, 0.4)]), random.uniform(0, 0.1)
    short, rise = random.uniform(0.05, 0.6), random.uniform(0.1, 0.6)
    catches_up, owed = random.random() < 0.5, 0.0
    writes, shown = [], total
    for moment, weight in loads:
        kind = next((f.kind for f in faults if f.start <= moment < f.end), None)
        added = scale * weight
        if kind == "late":
            owed += added * catches_up
            continue
        if grows:
            factor = {"short": short, "adds nothing": 0, "load doubled": 2}.get(kind or "", 1)
            total += added * factor + (0 if kind else owed)
            owed = owed + max(0, added * (1 - factor)) * catches_up if kind else 0
        elif table.size == "rolling":
            window = [*window[1:], added]
            total = sum(window)
        else:
            total = scale if table.size == "steady" else added * per_day
        factor = {"emptied": 0, "table doubled": 2}.get(kind or "", 1)
        if kind == "short" and table.size != "growing":
            factor = short
        before, shown = shown if grows else 0, total * factor
        nulls = share * random.gauss(1, spread) + rise * (CHECKS.get(kind or "") == "nulls")
        for part in range(1, burst + 1):
            count = round(before + (shown - before) * part / burst)
            writes.append(Write(moment - (burst - part) * HOUR // 15, count, min(1, nulls)))
    return sorted(writes)
