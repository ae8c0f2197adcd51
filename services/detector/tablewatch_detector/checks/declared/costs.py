"""What the checks would cost, from dry runs, which are free."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime, timedelta

from google.cloud import bigquery

from tablewatch.budget import Budget
from tablewatch.config import Rulebook
from tablewatch.config.keys.checks import ON_CHANGE
from tablewatch.errors import OutOfTime
from tablewatch_detector.checks.declared.check import ResolvedCheck, checks_of
from tablewatch_detector.checks.declared.queries.plans import CannotRun, OverCap, Row
from tablewatch_detector.checks.declared.queries.reader import CheckQueries
from tablewatch_detector.checks.declared.queries.reading import THREADS, CheckReading, batches, read
from tablewatch_detector.checks.declared.queries.spending import size
from tablewatch_detector.checks.declared.schedule import next_run, schedule_of

DOLLARS_PER_TIB = 6.25
"""BigQuery's on-demand list price in the US multi-region."""
MONTH = timedelta(days=30)


@dataclass(frozen=True, slots=True, kw_only=True)
class Estimate:
    """One check's cost. Checks that share a read have equal shares of it, so estimates add up."""

    table: str
    check: str
    bytes_per_run: int
    runs_a_month: int
    at_most: bool
    """It runs when its table changes, and the runs assume a change before every scan."""
    problem: str | None
    """Why the check, or a part of it, would not run. That part is not priced."""

    @property
    def dollars_a_month(self) -> float:
        """The cost of 30 days at the list price."""
        return self.bytes_per_run * self.runs_a_month / 2**40 * DOLLARS_PER_TIB


def estimate_costs(
    client: bigquery.Client, rulebook: Rulebook, now: datetime, budget: Budget
) -> list[Estimate]:
    """Dry-run every check, and return the estimates in the config's order."""
    checks, reader = checks_of(rulebook.config), CheckQueries(client, budget)

    def dry_run(sql: str, parameters: Mapping[str, object], cap: int) -> tuple[list[Row], int]:
        estimate, _ = reader.price(sql, parameters, cap)
        if estimate > daily_cap:
            reason = f"it would pass the day's cap of {size(daily_cap)} (checks_max_bytes_per_day)"
            raise OverCap(reason, estimate)
        return [], estimate

    def price(batch: Sequence[ResolvedCheck]) -> list[CheckReading]:
        try:
            return read(batch, batch[0].days(now), reader, dry_run)
        except OutOfTime as error:
            return [CheckReading(check, errors={None: CannotRun(str(error))}) for check in batch]

    daily_cap = rulebook.config.checks_max_bytes_per_day
    # Checks on different schedules are not due together, so they share nothing.
    groups = [
        batch
        for schedule in dict.fromkeys(map(schedule_of, checks))
        for batch in batches(check for check in checks if schedule_of(check) == schedule)
    ]
    with ThreadPoolExecutor(THREADS) as pool:
        readings = {each.check: each for batch in pool.map(price, groups) for each in batch}
    return [_estimate(readings[check], now) for check in checks]


def _estimate(reading: CheckReading, now: datetime) -> Estimate:
    check, problem = reading.check, reading.problem
    needs = [e.estimate for e in reading.errors.values() if isinstance(e, OverCap) and e.estimate]
    return Estimate(
        table=check.key[0],
        check=check.key[1],
        bytes_per_run=reading.bytes_billed,
        runs_a_month=_runs_a_month(check, now),
        at_most=schedule_of(check) == ON_CHANGE,
        problem=f"{problem}; it needs {size(max(needs))}" if needs else problem,
    )


def _runs_a_month(check: ResolvedCheck, now: datetime) -> int:
    """No check runs more often than scans come."""
    schedule, tick = schedule_of(check), check.config.scan_every
    scans = max(1, MONTH // tick)
    if schedule == ON_CHANGE:
        return scans
    if isinstance(schedule, timedelta):
        return max(1, min(scans, round(MONTH / schedule)))
    runs, moment = 0, now
    while runs < scans and (moment := next_run(check, schedule, moment)) <= now + MONTH:
        runs += 1
    return max(1, runs)
