"""A table's past days, read on request and with no state, and what the check would have said."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from google.cloud.bigquery import Client, DatasetReference

from tablewatch.budget import Budget
from tablewatch.clients.bigquery import limits
from tablewatch.clients.cloud import CLOUD_ERRORS, explain
from tablewatch.config import Rulebook
from tablewatch.names import TableName
from tablewatch_detector.checks.declared import Spending
from tablewatch_detector.checks.declared.queries.plans import CannotRun, OverCap
from tablewatch_detector.checks.declared.queries.reader import CheckQueries
from tablewatch_detector.checks.declared.queries.spending import DailyByteBudget
from tablewatch_detector.checks.values import wording
from tablewatch_detector.checks.values.judging.history import (
    LEARNING_DAYS,
    DayHistory,
    new_anomalies,
)
from tablewatch_detector.checks.values.reading.profile import DayProfile, Labels
from tablewatch_detector.checks.values.reading.source import ProfiledTable, Span
from tablewatch_detector.checks.values.scanning.reader import ValueReader
from tablewatch_detector.checks.values.scanning.schedule import complete
from tablewatch_detector.checks.values.settings import ValueSettings
from tablewatch_detector.naming import family_of

_DAY = timedelta(days=1)
_EARLIEST = date(1900, 1, 2)


@dataclass(frozen=True, slots=True)
class PastFinding:
    """What the check would have said about one column, or about whole rows (`*`)."""

    day: date
    column: str
    measure: str
    reason: str
    query: str


@dataclass(frozen=True, slots=True)
class PastDays:
    """A table's latest complete days, oldest first; none if its rows are not divided into days."""

    reader: ValueReader
    source: ProfiledTable
    profiles: Sequence[DayProfile]
    labels: Labels

    @property
    def bytes_billed(self) -> int:
        """What has been billed for reading the table so far."""
        return self.reader.byte_budget.spending.bytes_billed

    def replay(self) -> Iterator[tuple[date, list[PastFinding]]]:
        """Each day that would have been judged, with the anomalies that were new on it."""
        history = DayHistory()
        for profile in self.profiles:
            if profile.day in self.reader.settings.holidays:
                continue
            day, before, baseline = profile.day, history, history.baseline
            history = history.with_days([profile], self.reader.settings.margin_factor)
            if len(baseline) >= LEARNING_DAYS:
                found = [
                    PastFinding(
                        day,
                        each.column,
                        each.measure.partition(":")[0],
                        wording.sentence(each, day, self.labels),
                        wording.evidence(self.source, each, day, baseline[-1].day),
                    )
                    for each in wording.reported(new_anomalies(before, history))
                ]
                yield day, found


def read_past(
    client: Client, rulebook: Rulebook, name: TableName, days: int, now: datetime, budget: Budget
) -> PastDays:
    """The latest `days` days that have rows, under the table's rules; raises CannotRun."""
    config = rulebook.config
    name, shards = _family(client, name, budget)
    reader = ValueReader(
        CheckQueries(client, budget),
        DailyByteBudget(Spending(), now.date(), config.checks_max_bytes_per_day),
        ValueSettings.of(rulebook.policy(name, {}).settings, config),
    )
    source = reader.source(name, shards[-1] if shards else None)
    today = now.astimezone(source.zone).date()
    if source.dated_by is None:
        return PastDays(reader, source, [], {})
    if shards:
        first = date.fromisoformat(shards[-days - 1 :][0][-8:])
    else:
        first = _first_day(reader, source, days, today)
    span: Span = (min(first, today), today)
    read, labels = reader.profiles(source, [span])
    profiles = complete(read, DayHistory(), today)[-days:]
    return PastDays(reader, source, [] if source.is_misdated(profiles) else profiles, labels)


def _family(client: Client, name: TableName, budget: Budget) -> tuple[TableName, list[str]]:
    """The family that a name refers to and its sorted shards; for a plain table, no shards."""
    if "*" in str(name).removesuffix("*"):
        raise CannotRun("name one table, or one family of shards such as events_*")
    try:
        dataset = DatasetReference(name.project, name.dataset)
        tables = [each.table_id for each in client.list_tables(dataset, **limits(budget))]
    except CLOUD_ERRORS as error:
        raise CannotRun(explain(error)) from None
    meant = family_of(name) or name
    if meant.table in tables:
        return name, []
    for ending in ("", "*", "_*"):
        family = meant._replace(table=meant.table + ending)
        if shards := sorted(t for t in tables if family_of(name._replace(table=t)) == family):
            return family, shards
    raise CannotRun("there is no such table, nor shards of that name")


def _first_day(reader: ValueReader, source: ProfiledTable, days: int, today: date) -> date:
    """The earliest of the last `days` days that have rows, even if loads have since stopped."""
    rows = source.rows([(_EARLIEST, today - _DAY)])
    sql = f"SELECT {source.day} AS day\n{rows}\nGROUP BY 1\nORDER BY 1 DESC\nLIMIT {days}"
    try:
        found, _ = reader.queries.run(sql, {}, reader.settings.max_bytes // 10, reader.byte_budget)
    except OverCap:  # The date column alone is large.
        return today - days * _DAY
    return min((row["day"] for row in found), default=today)
