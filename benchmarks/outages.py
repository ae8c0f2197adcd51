"""Measures the freshness check on a made-up warehouse whose outages are known.

    python benchmarks/outages.py [--seed N] [--scans] [--kind KIND]...

Scheduled tables follow a cron schedule in one of five time zones, which Tablewatch is not told.
Their run times vary, they are sometimes loaded by hand, and they fail at one of three rates.
Unscheduled tables are written at random and never fail.

  caught    outages reported within the kind's limit of the first missed load. One that ends
            sooner than that is not counted.
  needless  alerts outside any outage, for each table and 30 days.
  wait      the median hours from a write to its deadline.

A table's first four weeks and first eight writes are not scored. Deadlines are those of
`tablewatch backtest`. With --scans they are learned from hourly scans alone, an alert waits for
the next scan, and the limits are an hour longer.
"""

import argparse
import math
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import groupby, pairwise, product, takewhile
from random import Random
from statistics import median
from typing import NamedTuple
from zoneinfo import ZoneInfo

from cronsim import CronSim
from detection import DAY, HOUR, METHODS

from tablewatch.config import Config, Rulebook
from tablewatch.names import TableName
from tablewatch_console.backtest.history.file import Update
from tablewatch_console.backtest.inputs import from_file
from tablewatch_console.backtest.replay import replay
from tablewatch_detector.checks.profiling import Profiler
from tablewatch_detector.observations import TABLE_STORAGE, MetadataReading, TableObservation
from tablewatch_detector.state.detector import DetectorHead, DetectorState

CONFIG = Config.model_validate({"watch": ["p"]})
ZONES = ("UTC", "America/Chicago", "Europe/London", "Asia/Kolkata", "Australia/Sydney")
FAILURES_A_MONTH = (0.3, 1, 2)
MOST_FAILING = 0.1


class TableKind(NamedTuple):
    """When a kind of table may be written, and for how many days it is followed."""

    cron: str
    days: int
    limit_hours: int = 0
    """How soon an outage must be reported; 0 for a table with no schedule."""
    chance: float = 1.0
    """That it is written at one of its times."""


KINDS = {
    "Hourly": TableKind("20 * * * *", 70, 3),
    "Hourly on weekdays": TableKind("40 * * * 1-5", 84, 3),
    "Office hours": TableKind("10 8-18 * * 1-5", 105, 3),
    "Every 4 hours": TableKind("30 1-23/4 * * *", 105, 4),
    "Twice a day": TableKind("0 5,13 * * *", 150, 5),
    "Nightly": TableKind("45 1 * * *", 240, 5),
    "Weekdays": TableKind("0 7 * * 1-5", 280, 5),
    "Weekly": TableKind("0 9 * * 3", 730, 24),
    "1st and 15th": TableKind("0 4 1,15 * *", 1000, 48),
    "Last day of the month": TableKind("0 20 L * *", 1400, 48),
    "Synced hourly, changes seldom": TableKind("5 * * * *", 150, chance=0.15),
    "Synced nightly, changes at times": TableKind("0 2 * * *", 300, chance=0.4),
    "Edited by hand": TableKind("*/20 9-17 * * 1-5", 400, chance=0.01),
}


@dataclass
class MadeTable:
    """Writes in epoch seconds, and when the first missed load of each outage should have landed."""

    kind: str
    writes: list[float]
    outages: list[float]


def make_table(name: str, zone: str, failures_a_month: float, random: Random) -> MadeTable:
    """One table's history."""
    kind = KINDS[name]
    start = datetime(2024, 1, 1, tzinfo=ZoneInfo(zone)) + timedelta(days=random.randrange(365))
    end = start + timedelta(days=kind.days)
    times = [t.timestamp() for t in takewhile(lambda t: t < end, CronSim(kind.cron, start))]
    if not kind.limit_hours:
        chosen = (time for time in times if random.random() < kind.chance)
        return MadeTable(name, [time + random.randrange(600) for time in chosen], [])
    failing = min(
        failures_a_month * kind.days / 30 / len(times), MOST_FAILING * failures_a_month / 2
    )
    run_time = random.uniform(2, 4 * min(kind.limit_hours, 10)) * 60
    writes, outages, fixed_at = [], [], 0.0
    for time in (time for time in times if time > fixed_at):
        if random.random() < failing:
            outages.append(time + run_time)
            fixed_at = time + run_time + random.expovariate(1 / (4 * kind.limit_hours * HOUR))
            writes += [fixed_at] if random.random() < 0.5 else []  # Else the next load ends it.
            continue
        writes.append(time + run_time * random.triangular(0.6, 1.8, 1))
        if random.random() < min(0.08, kind.days / 30 / len(times)):  # Run again by hand.
            writes.append(time + random.uniform(0.5, 0.9) * kind.limit_hours * HOUR)
    return MadeTable(name, sorted({round(write) for write in writes}), outages)


def learned_from_scans(writes: Sequence[float]) -> Iterator[float]:
    """For each write, the hourly scan that would first find the table stale. No job is known."""
    name, rulebook, state = TableName("p", "d", "t"), Rulebook(CONFIG), DetectorState()
    for rows, (hour, same) in enumerate(groupby(writes, lambda write: write // HOUR), 1):
        found = list(same)
        before, now, at = (
            datetime.fromtimestamp(time, UTC)
            for time in (hour * HOUR, (hour + 1) * HOUR, found[-1])
        )
        reading = MetadataReading(source=TABLE_STORAGE, at=at, rows=rows)
        profiler = Profiler(
            rulebook, DetectorState(DetectorHead(observed_at=before), state.profiles), now
        )
        profile = profiler.seen(TableObservation(name=name, reading=reading)).profile
        state = DetectorState(profiles={name: profile})
        assert profile.stale_at is not None
        yield from [math.ceil(profile.stale_at.timestamp() / HOUR) * HOUR] * len(found)


@dataclass
class Score:
    """One method's results on some tables."""

    caught: list[bool] = field(default_factory=list)
    needless: int = 0
    months: float = 0.0
    waits: list[float] = field(default_factory=list)

    def add(self, table: MadeTable, deadlines: Sequence[float], limit: float) -> None:
        """Score the deadline after each of a table's writes."""
        writes = table.writes
        first = max(8, bisect(writes, writes[0] + 28 * DAY))
        self.months += (writes[-1] - writes[first]) / (30 * DAY)
        for (write, following), due in zip(
            pairwise(writes[first:]), deadlines[first:], strict=False
        ):
            began = min((at for at in table.outages if write < at < following), default=following)
            self.needless += due < began
            self.waits.append((due - write) / HOUR)
            if following > began + limit:
                self.caught.append(began <= due <= began + limit)

    def __str__(self) -> str:
        caught = f"{sum(self.caught) / len(self.caught):.1%}" if self.caught else "-"
        return f"{caught} / {self.needless / self.months:.2f} / {median(self.waits):.0f}"


def all_deadlines(tables: Sequence[MadeTable], scans: bool) -> Iterator[dict[str, Sequence[float]]]:
    """For each table, each method's deadlines."""
    if scans:
        yield from ({"Tablewatch": list(learned_from_scans(table.writes))} for table in tables)
        return
    updates = {
        f"d.t{n}": [Update(datetime.fromtimestamp(write, UTC)) for write in table.writes]
        for n, table in enumerate(tables)
    }
    past = from_file(updates, CONFIG)
    for replayed in replay(past.tables, CONFIG, past.end):
        yield {name: method(replayed) for name, method in METHODS.items()}


def main() -> None:
    """Make the warehouse, and print a row for each kind of table."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scans", action="store_true", help="learn from hourly scans alone")
    parser.add_argument("--kind", action="append", choices=KINDS, help="only this kind of table")
    arguments = parser.parse_args()
    random = Random(arguments.seed)
    cases = product(arguments.kind or KINDS, ZONES, FAILURES_A_MONTH)
    tables = [make_table(*case, random) for case in cases]
    totals = ("Scheduled", "Unscheduled")
    scores: dict[str, dict[str, Score]] = {row: defaultdict(Score) for row in (*KINDS, *totals)}
    for table, methods in zip(tables, all_deadlines(tables, arguments.scans), strict=True):
        hours = KINDS[table.kind].limit_hours
        for row, method in product((table.kind, totals[not hours]), methods):
            scores[row][method].add(table, methods[method], (hours + arguments.scans) * HOUR)
    print(f"{'caught / needless / wait':34}outages", *(f"{method:>22}" for method in methods))
    for row, by_method in scores.items():
        if not by_method:
            continue
        cells = (f"{score!s:>22}" for score in by_method.values())
        print(f"{row:34}{len(by_method['Tablewatch'].caught):7}", *cells)


if __name__ == "__main__":
    main()
