"""Reading the sources whose last known row would be overdue, within the checks' byte caps."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from google.cloud.bigquery import Client

from tablewatch.budget import Budget
from tablewatch.config.policy import LoadedAt
from tablewatch.errors import OutOfTime
from tablewatch_detector.checks.check import CheckInput
from tablewatch_detector.checks.dbt_sources.query import (
    declaration,
    is_refusal,
    newest_row_sql,
    why_unread,
)
from tablewatch_detector.checks.declared.queries.plans import CannotRun
from tablewatch_detector.checks.declared.queries.reader import CheckQueries
from tablewatch_detector.checks.declared.queries.reading import THREADS
from tablewatch_detector.checks.declared.queries.spending import DailyByteBudget
from tablewatch_detector.checks.watched import WatchedTable
from tablewatch_detector.state.detector import DetectorState
from tablewatch_detector.state.sources import SourceReading
from tablewatch_detector.unexpected import unexpected

# Metadata can miss streamed rows, so a stale source is read this often even if it shows no write.
_RECHECK_UNCHANGED = timedelta(hours=6)


@dataclass(frozen=True, slots=True)
class DbtSource:
    """A watched table that is judged by its rows, with what is known of them."""

    table: WatchedTable
    rule: LoadedAt
    own: SourceReading
    by_dbt: SourceReading | None

    @property
    def latest(self) -> SourceReading:
        """The more recent of our reading and dbt's."""
        ours, theirs = self.own.read_at, self.by_dbt and self.by_dbt.read_at
        return self.by_dbt if self.by_dbt and theirs and (not ours or theirs > ours) else self.own

    def is_known_fresh(self, now: datetime) -> bool:
        """Whether the last known row is recent. A future time counts as the time of the read."""
        read_at, loaded_at = self.latest.read_at, self.latest.loaded_at
        return bool(read_at and loaded_at and now - min(read_at, loaded_at) <= self.rule.within)

    @property
    def is_unchanged(self) -> bool:
        """Whether metadata shows no write, to the one table that is read, since our reading."""
        profile = self.table.profile
        if self.rule.query or profile.shard or not profile.kind.is_written or profile.unread_after:
            return False
        return profile.last_write is not None and profile.last_write == self.own.last_write

    def is_due(self, now: datetime) -> bool:
        """Whether a read could change the verdict."""
        own = self.own
        if own.read_at and own.was_overdue(self.rule.within) and self.is_unchanged:
            return now - own.read_at >= _RECHECK_UNCHANGED
        return not self.is_known_fresh(now)


def sources_of(given: CheckInput) -> Iterator[DbtSource]:
    """The watched tables that have a `loaded_at_field` or `loaded_at_query` in force."""
    for table in given.tables:
        if isinstance(rule := table.policy.settings.freshness, LoadedAt):
            name, asked = table.profile.table_name, declaration(rule)
            own = given.state.source_readings.get(name)
            if own is None or own.declaration != asked:
                own = SourceReading(table_name=name, declaration=asked)
            yield DbtSource(table, rule, own, given.state.dbt_readings.get(name))


def read_sources(
    given: CheckInput, client: Client, byte_budget: DailyByteBudget, budget: Budget
) -> DetectorState:
    """The state with a new reading of each source that is due."""
    state, config, now = given.state, given.rulebook.config, given.now
    sources = list(sources_of(given))
    readings = {source.own.table_name: source.own for source in sources}
    due = [source for source in sources if source.table.observation and source.is_due(now)]
    # The longest unread go first, so that a cap or a short budget does not starve the same ones.
    due.sort(key=lambda source: source.own.read_at.timestamp() if source.own.read_at else 0)
    queries = CheckQueries(client, budget)

    def read(source: DbtSource) -> SourceReading:
        own = source.own
        try:
            sql = newest_row_sql(source.rule)
            rows, _ = queries.run(sql, {}, config.checks_max_bytes, byte_budget)
        except (CannotRun, OutOfTime) as error:
            return replace(
                own,
                problem=why_unread(error, config),
                problem_since=own.problem_since or now,
                refused=is_refusal(error),
            )
        except Exception as error:
            problem = unexpected(error, own.table_name, from_rows=True)
            return replace(own, problem=problem, problem_since=own.problem_since or now)
        return SourceReading(
            table_name=own.table_name,
            declaration=own.declaration,
            read_at=now,
            loaded_at=rows[0].get("loaded_at") if rows else None,
            last_write=source.table.profile.last_write,
        )

    with ThreadPoolExecutor(THREADS) as pool:
        readings |= {each.table_name: each for each in pool.map(read, due)}
    return replace(state, source_readings=readings)
