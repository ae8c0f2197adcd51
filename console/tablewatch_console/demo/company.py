"""A simulated company's tables, and the faults in their loads, which Tablewatch must find."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from random import Random

from tablewatch_sandbox.bigquery import Warehouse

PROJECT = "acme-prod"
CONFIG = """\
watch: [acme-prod]
dashboard_url: https://tablewatch.example.com/
rules:
  - {match: acme-prod.raw, owner: ingestion}
  - {match: acme-prod.sales, owner: sales-analytics}
  - {match: acme-prod.marketing, owner: growth}
  - {match: acme-prod.product, owner: product-analytics, tier: info}
  - match: acme-prod.finance
    owner: finance-data
    tier: critical
    runbook: https://wiki.example.com/finance
  - {match: acme-prod.raw.partner_feed, freshness: 26h}
  - {match: acme-prod.finance.revenue_daily, freshness: {cron: "0 4 * * *", grace: 4h}}
slack_buttons: true
routes:
  - {slack: "#data-alerts"}
"""

DAYS = 90
_DAYS_BEFORE = 28  # The job history that is there when Tablewatch first looks.
_JOBS_KEPT = timedelta(days=10)  # The stand-in reads every job for each query, which adds up.


@dataclass(frozen=True)
class DailyTable:
    """A table that gains about `rows` at this hour of each day, once its inputs have."""

    table: str
    hour: float
    rows: int
    inputs: tuple[str, ...] = ()
    weekends: bool = True


PAYMENTS = "raw.payments"
_FEEDS = (
    DailyTable("raw.orders", 1.0, 48_000),
    DailyTable(PAYMENTS, 1.5, 45_000),
    DailyTable("raw.customers", 1.2, 2_600),
    DailyTable("raw.web_events", 2.0, 3_900_000),
    DailyTable("raw.ad_spend", 2.5, 7_400),
    DailyTable("raw.fx_rates", 1.0, 1_700, weekends=False),
    DailyTable("raw.partner_feed", 3.0, 12_000),
    DailyTable("sales.orders", 3.0, 47_000, ("raw.orders", "raw.customers")),
    DailyTable("sales.customers", 3.1, 2_500, ("raw.customers",)),
    DailyTable("sales.returns", 3.3, 3_100),
    DailyTable("sales.pipeline", 3.6, 5_200, weekends=False),
    DailyTable("finance.ledger", 3.5, 90_000, (PAYMENTS,)),
    DailyTable("finance.revenue_daily", 4.0, 4_100, ("finance.ledger", "sales.orders")),
    DailyTable("finance.invoices", 3.4, 8_800),
    DailyTable("finance.budgets", 3.8, 1_200, weekends=False),
    DailyTable("marketing.campaigns", 3.2, 6_900),
    DailyTable("marketing.attribution", 4.2, 210_000, ("raw.ad_spend", "raw.web_events")),
    DailyTable("marketing.email_sends", 2.8, 96_000),
    DailyTable("product.sessions", 3.7, 640_000, ("raw.web_events",)),
    DailyTable("product.experiments", 4.1, 15_000),
    DailyTable("product.search_terms", 3.9, 71_000),
)
_OFTEN_LATE = "raw.partner_feed"
_ABANDONED = ("sales.targets_old", "marketing.survey_export")

# Days count from Tablewatch's first, which is 0, up to today, which is 89.
_OUTAGES = {(PAYMENTS, 88), (PAYMENTS, 89)}
_LOAD_SHARES = {("marketing.campaigns", 89): 0.12, ("raw.customers", 33): 0.1}
_LOAD_SHARES[("raw.customers", 34)] = 1.9  # The missing rows arrive.
_COLUMNS = {"id": "INT64", "amount": "NUMERIC", "created_at": "TIMESTAMP"}
_NEW_COLUMNS = {
    (PAYMENTS, 64): {**_COLUMNS, "currency": "STRING"},
    ("sales.returns", 47): {**_COLUMNS, "amount": "STRING"},
    ("sales.returns", 49): _COLUMNS,
    ("finance.ledger", 71): {**_COLUMNS, "cost_centre": "STRING"},
}
_ERROR = "Error while reading data: CSV table encountered too many errors, giving up."


@dataclass(frozen=True)
class LoadJob:
    """One job of a feed. With no rows, it failed."""

    at: datetime
    feed: DailyTable
    rows: int | None
    columns: dict[str, str] | None = None


def runs(first_day: datetime) -> Iterator[LoadJob]:
    """Every job, for a Tablewatch whose first day begins at this midnight."""
    chance = Random(9)
    owed = dict.fromkeys(_FEEDS, 0)  # A night that was missed is made up by the next.
    for day in range(-_DAYS_BEFORE, DAYS):
        midnight, missed = first_day + timedelta(days=day), set[str]()
        weekend = midnight.weekday() >= 5
        for feed in (feed for feed in _FEEDS if feed.weekends or not weekend):
            at = midnight + timedelta(hours=feed.hour, minutes=chance.uniform(0, 12))
            usual = feed.rows * (0.7 if weekend else 1) * (1 + day / 600) * chance.gauss(1, 0.03)
            owed[feed] += round(usual * _LOAD_SHARES.get((feed.table, day), 1))
            draw = chance.random()
            if missed.intersection(feed.inputs):
                missed.add(feed.table)
            elif (feed.table, day) in _OUTAGES or draw < _failure_chance(feed, day):
                missed.add(feed.table)
                yield LoadJob(at, feed, None)
            else:
                if feed.table == _OFTEN_LATE and draw > 0.8:
                    at += timedelta(hours=7 + 10 * (1 - draw))
                yield LoadJob(at, feed, owed[feed], _NEW_COLUMNS.get((feed.table, day)))
                owed[feed] = 0


def _failure_chance(feed: DailyTable, day: int) -> float:
    """The chance that a night's job fails, which falls as the days pass."""
    return 0.06 * (1 - day / 100) if feed.weekends and 0 < day < DAYS - 4 else 0


class Company:
    """Records the jobs in a warehouse as time passes."""

    def __init__(self, warehouse: Warehouse, first_day: datetime) -> None:
        self._warehouse = warehouse
        self._pending = sorted(runs(first_day), key=lambda run: run.at, reverse=True)
        self._row_counts = {feed.table: 200 * feed.rows for feed in _FEEDS}
        long_ago = first_day - timedelta(days=200)
        for table in (*self._row_counts, *_ABANDONED):
            rows = self._row_counts.get(table, 5_000)
            warehouse.put_table(f"{PROJECT}.{table}", modified=long_ago, rows=rows, schema=_COLUMNS)

    def work_until(self, now: datetime) -> None:
        """Run the jobs that have come due, and forget the old ones."""
        jobs = self._warehouse.jobs
        for key in [key for key, job in jobs.items() if job.created < now - _JOBS_KEPT]:
            del jobs[key]
        while self._pending and self._pending[-1].at <= now:
            run = self._pending.pop()
            feed, name = run.feed, f"{PROJECT}.{run.feed.table}"
            self._warehouse.record_job(
                PROJECT,
                job_id=f"{feed.table.replace('.', '_')}_{run.at:%m%d_%H%M}",
                created=run.at - timedelta(minutes=2),
                ended=run.at,
                destination=name,
                referenced=[f"{PROJECT}.{table}" for table in feed.inputs],
                job_type="QUERY" if feed.inputs else "LOAD",
                inserted=run.rows if feed.inputs else None,
                bytes_processed=100 * (run.rows or 0),
                error=None if run.rows else "Resources exceeded." if feed.inputs else _ERROR,
                error_reason="resourcesExceeded" if feed.inputs else "invalid",
                user_email="etl@example.com",
            )
            if run.rows:
                self._row_counts[feed.table] += run.rows
                rows = self._row_counts[feed.table]
                self._warehouse.put_table(name, modified=run.at, rows=rows, schema=run.columns)
        self._warehouse.record_job(
            PROJECT,
            created=now - timedelta(minutes=20),
            destination=f"_0a1b2c3d.anon{now:%m%d}",
            referenced=[f"{PROJECT}.finance.revenue_daily", f"{PROJECT}.sales.orders"],
            statement_type="SELECT",
            user_email="reports@example.com",
        )
