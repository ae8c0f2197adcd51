"""Measures the freshness and volume checks on a folder of update histories.

    python benchmarks/detection.py FOLDER [--sensitivity low|normal|high] [--halves]

Each FOLDER/*.csv is a file that `tablewatch backtest` reads. No outage labels are needed:

  alerts  deadlines that passed before the next write, for each table and 30 days. Real outages
          count too, the same for every method.
  delay   had the table died after a write: the hours from the write that then failed to come to
          the deadline, between 0 and 60 days, as a mean over its writes.

A table's first 12 writes are left out. The tables of one file are correlated, so a class's figure
is the mean over files of the mean over their tables.
"""

import argparse
import math
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import product
from pathlib import Path
from statistics import fmean

from tablewatch.config import Config
from tablewatch.errors import BadInput
from tablewatch.messages.findings import Tier
from tablewatch_console.backtest.history.file import read_history
from tablewatch_console.backtest.inputs import from_file
from tablewatch_console.backtest.replay import CADENCES, FIXED_LIMIT, Replay, replay
from tablewatch_console.backtest.volume import counted_writes

HOUR, DAY = 3600, 86400
WARM_UP, LONGEST_DELAY = 12, 60 * DAY
WEEKS_COMPARED, DAYS_AHEAD = 14, 62
PARTS = {"": (0, 1), ", first half": (0, 0.5), ", second half": (0.5, 1)}

Method = Callable[[Replay], Sequence[float]]
"""The deadline after each write, in epoch seconds; infinite for never."""


def _seconds(table: Replay) -> list[float]:
    return [time.timestamp() for time in table.times]


def learned(table: Replay) -> list[float]:
    """Tablewatch's own deadlines."""
    return [due.stale_at.timestamp() if due else math.inf for due in table.deadlines]


def fixed(table: Replay) -> list[float]:
    """The same limit for every table."""
    return [(time + FIXED_LIMIT).timestamp() for time in table.times]


def weekday_z_score(table: Replay) -> list[float]:
    """A rebuild of Elementary's freshness test from its description, and not Elementary itself.

    Each finished UTC day scores its longest silence. It fails when that is over three standard
    deviations above the mean of the same weekday in the 14 weeks before.
    """
    scores: dict[int, float] = {}
    times, found = _seconds(table), []
    for before, written in zip([times[0], *times], times, strict=False):
        for day in range(int(before // DAY), int(written // DAY) + 1):
            scores[day] = max(scores.get(day, 0), min(written, (day + 1) * DAY) - before)
        found.append(_first_failing_midnight(scores, written))
    return found


def _first_failing_midnight(scores: dict[int, float], written: float) -> float:
    """When the test would fail if nothing were written again."""
    today = int(written // DAY)

    def score(day: int) -> float:
        return scores[day] if day < today else max(scores.get(day, 0), (day + 1) * DAY - written)

    for day in range(today, today + DAYS_AHEAD):
        earlier = (day - 7 * weeks for weeks in range(WEEKS_COMPARED, 0, -1))
        peers = [score(each) for each in earlier if each >= today or each in scores]
        if len(peers) > 1:
            mean = fmean(peers)
            deviation = math.dist(peers, [mean] * len(peers)) / math.sqrt(len(peers) - 1)
            if deviation and score(day) - mean > 3 * deviation:
                return (day + 1) * DAY
    return math.inf


METHODS: dict[str, Method] = {
    "Tablewatch": learned,
    "fixed 48 h": fixed,
    "weekday z-score": weekday_z_score,
}


def measure(table: Replay, method: Method, part: str) -> tuple[float, float]:
    """One table's alerts a month, and its delay in hours, in one of the `PARTS` of its writes."""
    first, last = (WARM_UP + int((len(table.deadlines) - 1 - WARM_UP) * x) for x in PARTS[part])
    times, limits = _seconds(table)[first : last + 1], method(table)[first:last]
    margins = [limit - missed for limit, missed in zip(limits, times[1:], strict=True)]
    alerts = sum(margin < 0 for margin in margins) * 30 * DAY / (times[-1] - times[0])
    return alerts, fmean(min(max(margin, 0), LONGEST_DELAY) for margin in margins) / HOUR


def _mean(pairs: Iterable[tuple[float, float]]) -> tuple[float, float]:
    alerts, delays = zip(*pairs, strict=True)
    return fmean(alerts), fmean(delays)


def print_freshness(files: dict[str, list[Replay]], parts: Sequence[str]) -> None:
    """A row for each part and method, and a column for each class of table."""
    classes: dict[str | None, dict[str, list[Replay]]] = defaultdict(lambda: defaultdict(list))
    for name, tables in files.items():
        for table in tables:
            if len(table.deadlines) > WARM_UP + 2:
                classes[table.cadence][name].append(table)
            else:
                print(f"{name}: too few writes to score {table.history.label}", file=sys.stderr)
    print(f"{'alerts a month / delay in h':28}", *(f"{cadence:>16}" for cadence in CADENCES))
    for part, (title, method) in product(parts, METHODS.items()):
        cells = []
        for cadence in CADENCES:
            groups = classes[cadence].values()
            means = [_mean(measure(table, method, part) for table in each) for each in groups]
            cells.append("{:.2f} / {:.1f}".format(*_mean(means)) if means else "-")
        print(f"{title + part:28}", *(f"{cell:>16}" for cell in cells))


def print_volume(files: dict[str, list[Replay]]) -> None:
    """A row for each file with counts, and the totals."""
    rows: dict[str, list[tuple[float, int, int]]] = defaultdict(list)
    for name, tables in files.items():
        for table in tables:
            if len(writes := counted_writes(table.history)) > 1:
                years = (writes[-1].at - writes[0].at).total_seconds() / (365.25 * DAY)
                loud = sum(alert.finding.tier is not Tier.INFO for alert in table.volume)
                rows[name].append((years, len(table.volume), loud))
    if not rows:
        return
    everything = [row for each in rows.values() for row in each]
    headings = ("tables", "table-years", "findings", "sent at once", "a table-year")
    print(f"\n{'volume':28}", *(f"{heading:>13}" for heading in headings))
    for name, each in (*rows.items(), ("all", everything)):
        years, findings, at_once = map(sum, zip(*each, strict=True))
        cells = (len(each), f"{years:.1f}", findings, at_once, f"{findings / years:.2f}")
        print(f"{name:28}", *(f"{cell:>13}" for cell in cells))
    rate = fmean(findings / years for years, findings, _ in everything)
    print(f"As a mean over tables: {rate:.2f} findings a year.")


def main() -> None:
    """Replay the folder's files with no rules, and print both tables."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sensitivity", choices=("low", "normal", "high"), default="normal")
    parser.add_argument("--halves", action="store_true", help="score each half of the writes too")
    arguments = parser.parse_args()
    config = Config.model_validate({"watch": ["*"], "sensitivity": arguments.sensitivity})
    files = {}
    for path in sorted(arguments.folder.glob("*.csv")):
        try:
            past = from_file(read_history(path, config.timezone), config)
        except BadInput as error:
            parser.error(str(error))
        files[path.name] = list(replay(past.tables, config, past.end))
    if not files:
        parser.error(f"there is no .csv file in {arguments.folder}")
    print_freshness(files, list(PARTS) if arguments.halves else [""])
    print_volume(files)


if __name__ == "__main__":
    main()
