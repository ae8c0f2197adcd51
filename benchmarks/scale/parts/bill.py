"""A month's bill, worked out from a day of ticks at Google's list prices with no free tier."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from benchmarks.scale.ageing import age_logs, age_profiles
from benchmarks.scale.estate import OPERATIONS, STATE, estate
from benchmarks.scale.report import GIB, MIB, TIB, Section, Target, progress
from benchmarks.scale.services import REQUEST_LATENCY, STATEMENT_LATENCY, Cost, services
from benchmarks.scale.shape import VARIED
from tablewatch_sandbox.bigquery.billing import JOBS_BILLED_PER_DAY

TABLES, MOST_DOLLARS = 10_000, 10
TICKS, WAKES = 30 * 24, 30 * 24 * 12

# In dollars, for the US.
PER_TIB_QUERIED = 6.25
PER_GIB_STORED = 0.02
PER_RUN_SECOND = 0.000024 + 2 * 0.0000025  # The 1 vCPU and 2 GiB of infra/module/services.tf.
PER_MILLION_REQUESTS = 0.40
PER_TIB_PUBLISHED = 40.0
PER_GIB_LOGGED = 0.50
PER_THOUSAND_READS = 0.0004
REQUEST_LOG_BYTES = 2000  # An allowance for the entry that Cloud Run and the audit log each make.
FIXED = (
    ("Cloud Scheduler", "2 jobs at $0.10", 2 * 0.10),
    ("Secret Manager", "2 secret versions at $0.06", 2 * 0.06),
    ("Artifact Registry", "an allowance of 1 GiB at $0.10", 0.10),
    ("Cloud Monitoring", "3 alert policies at the announced $0.35", 3 * 0.35),
)

Line = tuple[str, str, float]


@dataclass(frozen=True)
class Day:
    """Ticks and wake-ups that stand for the month's, and what else the bill depends on."""

    ticks: Sequence[Cost]
    wakes: Sequence[Cost]
    starting: float
    stored_bytes: int


def run(tables: int, hours: int) -> Section:
    """Play `hours` with TABLE_STORAGE on and as many with it off, and price them."""
    on, off = (_play(tables, hours, storage) for storage in (True, False))
    bills = [lines(on, False), lines(on, True), lines(off, False), lines(off, True)]
    totals = [sum(dollars for _, _, dollars in bill) for bill in bills]
    rows = [
        (*same[0][:2], *(f"{dollars:.2f}" for _, _, dollars in same))
        for same in zip(*bills, strict=True)
    ]
    rows.append(("**Total**", "", *(f"**{total:.2f}**" for total in totals)))
    references = [fmean(cost.usage.legacy_reads for cost in day.ticks) for day in (on, off)]
    method = (
        f"Dollars for 30 days of {tables:,} tables checked hourly, in the warehouse of the ticks "
        f"with a tenth written each hour and a year of state, from the mean of {hours} hourly "
        "ticks. Prices "
        "are US list prices, with no free tier. Every tick pays for three cold starts, but the "
        "notifier is taken to keep its rows in memory between wake-ups. Cloud "
        f"Run's seconds are our CPU time, plus {REQUEST_LATENCY * 1000:g} ms a request and "
        f"{STATEMENT_LATENCY:g} s a statement as if none overlapped. JOBS bills "
        f"{JOBS_BILLED_PER_DAY / 1e6:g} MB for each day read, as in one recorded query of a small "
        "project. Any other INFORMATION_SCHEMA view is "
        "taken to bill its 10 MB minimum, which a large one may exceed. The columns have "
        "TABLE_STORAGE on or off, and `__TABLES__` free or billed at 10 MB a dataset; a tick reads "
        f"it for {references[0]:g} datasets when on, and {references[1]:g} when off."
    )
    header = ("Item", "Arithmetic of the first column", "On, free", "On, billed")
    targets = [
        Target(
            f"Under ${MOST_DOLLARS} a month at {TABLES:,} tables, TABLE_STORAGE {switch}",
            billed < MOST_DOLLARS if tables == TABLES else None,
            f"${free:.2f}, or ${billed:.2f} if `__TABLES__` is billed",
        )
        for switch, (free, billed) in (("on", totals[:2]), ("off", totals[2:]))
    ]
    return Section("The monthly bill", method, (*header, "Off, free", "Off, billed"), rows, targets)


def _play(tables: int, hours: int, storage: bool) -> Day:
    progress(f"{hours} hours at {tables:,} tables, TABLE_STORAGE {'on' if storage else 'off'}")
    ticks, wakes, starts = [], [], []
    with estate(tables, shape=VARIED) as watched:
        watched.switch_storage(storage)
        with services(watched) as running:
            running.tick()
            age_logs(watched)
            age_profiles(watched)
            watched.pass_hours()
            running.tick()
        for _ in range(hours):
            watched.pass_hours()
            with services(watched) as running:
                starts.append(running.starting)
                ticks.append(running.tick())
                wakes.append(running.wake())
        size = f"SELECT SUM(size_bytes) AS n FROM `{STATE}.__TABLES__`"
        stored = watched.warehouse.execute(size, OPERATIONS)[0]["n"]
    return Day(ticks, wakes, fmean(starts), stored)


def lines(day: Day, legacy_billed: bool) -> list[Line]:
    """The month's bill."""
    bill: list[Line] = []
    pushes = carried = logged = 0.0
    for name, times, costs, start in (
        ("ticks", TICKS, day.ticks, day.starting),
        ("wake-ups", WAKES, day.wakes, 0.0),
    ):
        billed = fmean(
            c.usage.bytes_billed + c.usage.legacy_reads * 10 * MIB * legacy_billed for c in costs
        )
        seconds = start + fmean(map(_seconds, costs))
        bill += [
            (
                f"BigQuery, {name}",
                f"{times:,} x {billed / MIB:,.0f} MiB at ${PER_TIB_QUERIED} a TiB",
                times * billed / TIB * PER_TIB_QUERIED,
            ),
            (
                f"Cloud Run, {name}",
                f"{times:,} x {seconds:.1f} s at ${PER_RUN_SECOND:.6f} a second",
                times * seconds * PER_RUN_SECOND,
            ),
        ]
        pushes += times * fmean(c.pushes for c in costs)
        carried += times * fmean(2 * c.message_bytes for c in costs)
        logged += times * fmean(
            c.log_bytes + (c.pushes + c.usage.statements) * REQUEST_LOG_BYTES for c in costs
        )
    for name, amount, unit, price in (
        ("BigQuery storage", day.stored_bytes / GIB, "GiB", PER_GIB_STORED),
        ("Cloud Run requests", pushes / 1e6, "million", PER_MILLION_REQUESTS),
        ("Pub/Sub, in and out", carried / TIB, "TiB", PER_TIB_PUBLISHED),
        ("Cloud Logging", logged / GIB, "GiB", PER_GIB_LOGGED),
        ("Cloud Storage, config reads", pushes / 1000, "thousand", PER_THOUSAND_READS),
    ):
        bill.append((name, f"{amount:.3g} {unit} at ${price:g}", amount * price))
    return [*bill, *FIXED]


def _seconds(cost: Cost) -> float:
    waiting = cost.usage.requests * REQUEST_LATENCY + cost.usage.statements * STATEMENT_LATENCY
    return cost.own_cpu + waiting + 0.05 * cost.pushes  # Each is rounded up to 100 ms.
