"""What the check would cost, from dry runs, which are free."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

from google.cloud.bigquery import Client

from tablewatch.budget import Budget
from tablewatch.config import Config
from tablewatch.errors import OutOfTime
from tablewatch_detector.checks.declared import Estimate, Spending
from tablewatch_detector.checks.declared.costs import MONTH
from tablewatch_detector.checks.declared.queries.plans import CannotRun, OverCap
from tablewatch_detector.checks.declared.queries.reader import CheckQueries
from tablewatch_detector.checks.declared.queries.reading import THREADS
from tablewatch_detector.checks.declared.queries.spending import DailyByteBudget, size
from tablewatch_detector.checks.values.scanning.check import has_values
from tablewatch_detector.checks.values.scanning.reader import ValueReader
from tablewatch_detector.checks.values.scanning.schedule import MAX_READS_A_DAY
from tablewatch_detector.checks.values.settings import CHECK, ValueSettings
from tablewatch_detector.checks.watched import WatchedTable

FIRST_READ = f"{CHECK} (first read)"


def estimate_value_costs(
    client: Client, tables: Sequence[WatchedTable], config: Config, now: datetime, budget: Budget
) -> list[Estimate]:
    """For each table under a `values` rule, the cost of its daily read and of its first."""
    queries = CheckQueries(client, budget)
    byte_budget = DailyByteBudget(Spending(), now.date(), config.checks_max_bytes_per_day)

    def price(table: WatchedTable) -> list[Estimate]:
        def estimate(check: str, billed: int, runs: int, problem: str | None = None) -> Estimate:
            return Estimate(
                table=table.profile.table_name,
                check=check,
                bytes_per_run=billed,
                runs_a_month=runs,
                at_most=runs > MONTH.days,
                problem=problem,
            )

        reader = ValueReader(queries, byte_budget, ValueSettings.of(table.policy.settings, config))
        try:
            source = reader.source(table.name, table.profile.shard)
            today = now.astimezone(source.zone).date()
            daily = reader.price(source, (today - timedelta(days=1), today))
            if source.dated_by is None or source.guessed:  # It may be read as a whole.
                reads = min(MONTH // config.scan_every, MAX_READS_A_DAY * MONTH.days)
                return [estimate(CHECK, daily, max(1, reads))]
            first = reader.price(source, reader.first_span(source, today))
        except (CannotRun, OutOfTime) as error:
            over = error.estimate if isinstance(error, OverCap) else None
            return [
                estimate(CHECK, 0, 0, f"{error}; it needs {size(over)}" if over else str(error))
            ]
        return [estimate(CHECK, daily, MONTH.days), estimate(FIRST_READ, first, 1)]

    with ThreadPoolExecutor(THREADS) as pool:
        priced = pool.map(price, [t for t in tables if t.observation and has_values(t)])
        return [estimate for each in priced for estimate in each]
