"""Simulates tables from what feeds them: rows arrive hour by hour, and a loader collects them.

It is built apart from `schedules`, so that the monitors are not measured on one model alone.
Demand drifts, loads queue and are retried, people write by hand, and listings are missed.
"""

from datetime import datetime
from math import cos, exp, pi, sqrt
from random import Random
from zoneinfo import ZoneInfo

from benchmarks.monitors.world import JUDGED_DAYS, NEW_YEAR, ZONES, Fault, Table, Write
from ingest.catalog.monitor.learned.units import DAY, HOUR, MINUTE
from ingest.catalog.monitor.readings import TableReadings

LOADERS = {
    "hourly": lambda local, hour: True,
    "business hours": lambda local, hour: local.weekday() < 5 and 7 <= local.hour <= 19,
    "several a day": lambda local, hour: local.hour % 6 == hour % 6,
    "daily": lambda local, hour: local.hour == hour,
    "weekdays": lambda local, hour: local.hour == hour and local.weekday() < 5,
    "thrice a week": lambda local, hour: local.hour == hour and local.weekday() in (0, 2, 4),
    "weekly": lambda local, hour: local.hour == hour and local.weekday() == hour % 7,
}
FAULTS = {
    "growing": ("late", "short", "adds nothing", "load doubled", "emptied", "newly null"),
    "rewritten": ("late", "short", "table doubled", "emptied", "newly null"),
    "snapshot": ("late", "short", "table doubled", "emptied", "newly null"),
}


def simulate(random: Random) -> tuple[Table, TableReadings]:
    rhythm = random.choices([*LOADERS], [2, 1, 1, 4, 2, 1, 1])[0]
    size = random.choices([*FAULTS], [2, 1, 1])[0]
    days = JUDGED_DAYS + random.randint(42 if rhythm == "weekly" else 14, 84)
    start = NEW_YEAR + random.randrange(365 * 24) * HOUR
    zone, hour = ZoneInfo(random.choice(ZONES)), random.randint(3, 23)
    hours = [datetime.fromtimestamp((start + n * HOUR) // 1000, zone) for n in range(days * 24)]
    noise = random.triangular(0, 0.25, 0.08)
    arrivals = _arrivals(random, hours, noise)
    turns = [n for n, local in enumerate(hours) if LOADERS[rhythm](local, hour)]
    first_look = start + random.randrange(DAY)
    looks = [first_look + day * DAY for day in range(days) if random.random() > 0.02]
    table = Table(rhythm, size, noise, [], looks, random.random() < 0.6)

    if random.random() < 0.6:
        _plant(random, table, [start + turn * HOUR for turn in turns])
    queue = random.uniform(1, 20) * MINUTE
    total = sum(arrivals[:168]) * random.uniform(2, 100)
    kept, nulls = random.uniform(0.1, 0.65), random.choice([0, 0.002, 0.05, 0.3])
    collected = 0
    for turn in turns[1:]:
        slot, fault = start + turn * HOUR, table.fault
        kind = fault.kind if fault and fault.start <= slot < fault.end else ""
        if kind == "late":
            continue
        batch, collected = sum(arrivals[collected:turn]), turn
        total += batch * {"short": kept, "adds nothing": 0, "load doubled": 2}.get(kind, 1)
        count = sum(arrivals[max(0, turn - 24) : turn]) if size == "rewritten" else total
        count *= {"emptied": 0, "table doubled": 2}.get(kind, 1)
        count *= kept if kind == "short" and size != "growing" else 1
        share = min(1, nulls * random.lognormvariate(0, 0.1) + (kind == "newly null") * kept)
        # Now and then a load fails once, and is retried.
        delay = min(queue * random.lognormvariate(0, 0.6), 55 * MINUTE)
        delay += (random.random() < 0.02 and rhythm not in ("hourly", "business hours")) * HOUR
        table.writes.append(Write(int(slot + delay), round(count), share))
        if not fault and random.random() < 0.3 * days / 7 / len(turns):
            by_hand = slot + delay + random.uniform(0, 0.9) * (turns[1] - turns[0]) * HOUR
            table.writes.append(Write(int(by_hand), round(count) + random.randint(0, 5), share))
    table.writes.sort()
    if table.fault:
        good = (write.time for write in table.writes if write.time >= table.fault.end)
        table.fault = table.fault._replace(end=next(good, looks[-1] + DAY))
    return table, table.observe(random)


def _arrivals(random: Random, hours: list[datetime], noise: float) -> list[float]:
    """Return the rows that arrive in each hour. One day's demand carries over into the next."""
    rate, growth = 10 ** random.uniform(1.5, 5), random.gauss(0.002, 0.003)
    weekend, evening = random.choice([1, random.uniform(0.15, 0.9)]), random.uniform(0, 0.8)
    memory, demand, arrivals = random.uniform(0, 0.8), 0.0, []
    for number, local in enumerate(hours):
        if local.hour == 0:
            demand = memory * demand + random.gauss(0, noise * sqrt(1 - memory**2))
        mean = rate * max(0.1, 1 + demand) * exp(growth * number / 24)
        mean *= 1 + evening * cos((local.hour - 15) * pi / 12)
        mean *= weekend if local.weekday() > 4 else 1
        arrivals.append(max(0, random.gauss(mean, sqrt(mean))))
    return arrivals


def _plant(random: Random, table: Table, slots: list[int]) -> None:
    """Spoil the loads of one or two days. An outage has lasted six hours by some look."""
    kind = random.choice(FAULTS[table.size])
    begins = table.looks[-random.randint(4, JUDGED_DAYS)]
    spoilt = [slot for slot in slots if slot >= begins]
    if not spoilt:
        return
    wait = (DAY if table.rhythm == "weekly" else 6 * HOUR) if kind == "late" else 2 * HOUR
    later = [look for look in table.looks if look > spoilt[0] + wait][: random.randint(1, 2)]
    if later:
        table.fault = Fault(kind, spoilt[0], later[-1])
