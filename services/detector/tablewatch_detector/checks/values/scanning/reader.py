"""Reading the tables that are due, within the byte caps."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from statistics import median

from tablewatch.names import TableName
from tablewatch_detector.checks.declared.queries.plans import OverCap, Row
from tablewatch_detector.checks.declared.queries.reader import CheckQueries
from tablewatch_detector.checks.declared.queries.spending import DailyByteBudget
from tablewatch_detector.checks.values.judging.history import KEPT_DAYS, LEARNING_DAYS
from tablewatch_detector.checks.values.reading.profile import DayProfile, Labels
from tablewatch_detector.checks.values.reading.query import (
    dateless_rows,
    parse_profiles,
    profile_sql,
)
from tablewatch_detector.checks.values.reading.source import ProfiledTable, Span, source_of
from tablewatch_detector.checks.values.scanning.schedule import (
    complete,
    loaded_in_parts_on,
    spans_to_read,
)
from tablewatch_detector.checks.values.scanning.state import ReadProgress, ValuesRow, unpack
from tablewatch_detector.checks.values.scanning.verdict import judged
from tablewatch_detector.checks.values.settings import ValueSettings

_DAY = timedelta(days=1)


@dataclass(frozen=True, slots=True)
class _Read:
    """The result of one read: the complete days, and how far the table has now been read."""

    profiles: list[DayProfile]
    labels: Labels
    progress: ReadProgress
    problem: str | None = None


@dataclass(frozen=True, slots=True)
class ValueReader:
    """Reads one table. Raises CannotRun for what BigQuery refuses, and OutOfTime."""

    queries: CheckQueries
    byte_budget: DailyByteBudget
    settings: ValueSettings

    def source(self, name: TableName, newest_shard: str | None) -> ProfiledTable:
        """How the table is read, from its schema and partitioning."""
        table = self.queries.table(name._replace(table=newest_shard or name.table))
        return source_of(name, table, self.settings.zone, self.settings.options)

    def profiles(
        self, source: ProfiledTable, spans: list[Span], merged: bool = False
    ) -> tuple[list[DayProfile], Labels]:
        """The profiles of these days, by one query."""
        return parse_profiles(source, self._run(source, spans, merged))

    def price(self, source: ProfiledTable, span: Span) -> int:
        """The bytes that reading these days would bill; raises OverCap."""
        return self.queries.price(profile_sql(source, [span]), {}, self.settings.max_bytes)[0]

    def first_span(self, source: ProfiledTable, today: date) -> Span:
        """As much of the past as the cap allows. With only yesterday, the rest is learned daily."""
        for days in (KEPT_DAYS, 28, LEARNING_DAYS + 1, 7) if source.dated_by else ():
            with suppress(OverCap):
                self.price(source, span := (today - days * _DAY, today))
                return span
        return today - _DAY, today

    def update(
        self, row: ValuesRow, source: ProfiledTable, changed_at: datetime | None, now: datetime
    ) -> ValuesRow:
        """The row after reading and judging what is new."""
        last, today = row.progress, now.astimezone(source.zone).date()
        if last and (last.next_day is None) != (source.dated_by is None):
            if source.guessed:
                source = source.undated
            else:  # The table was rebuilt with or without partitions.
                row, last = replace(row, history=""), None
        progress = ReadProgress(now, changed_at, None, source.zone.key)
        if last and last.at.astimezone(source.zone).date() == today:
            progress = replace(progress, reads_that_day=last.reads_that_day + 1)
        read = self._read_days(source, row, last, progress) if source.dated_by else None
        if read is None or (last is None and source.is_misdated(read.profiles)):
            source, day = source.undated, (changed_at or now).astimezone(source.zone).date()
            read = _Read(*self.profiles(source, [(day, day)]), progress)
        profiles = [each for each in read.profiles if each.day not in self.settings.holidays]
        row = judged(row, source, profiles, read.labels, self.settings.margin_factor, now)
        blind_since = (row.blind_since or now) if read.problem else None
        return replace(row, progress=read.progress, problem=read.problem, blind_since=blind_since)

    def _read_days(
        self,
        source: ProfiledTable,
        row: ValuesRow,
        last: ReadProgress | None,
        progress: ReadProgress,
    ) -> _Read:
        """Read the new and the flagged days of a table that has a date column."""
        assert source.dated_by is not None
        history, today = unpack(row.history)[0], progress.at.astimezone(source.zone).date()
        spans = spans_to_read(history, last, today) if last else [self.first_span(source, today)]
        result, first_new = self._run(source, spans), spans[-1][0]
        found, labels = parse_profiles(source, result)
        rows_of_yesterday = sum(each.rows for each in found if each.day == today - _DAY)
        in_parts = loaded_in_parts_on(last, rows_of_yesterday, today) if last else None
        profiles = complete(found, history, today, in_parts is not None)

        dateless, problem = dateless_rows(source, result), None
        if not any(each.day >= first_new for each in found):
            # No new day has come. That is a problem only if its rows came without a date.
            before = last.dateless_rows if last else 0
            usual_rows = median([each.rows for each in history.baseline] or [0])
            if first_new < today and dateless - before > usual_rows / 2:
                problem = f"its new rows have no date: {source.dated_by.path} is NULL"
                problem += " or not YYYY-MM-DD" if source.dated_by.type == "STRING" else ""
            dateless = min(dateless, before)
        progress = replace(
            progress,
            next_day=max([first_new, *(each.day + _DAY for each in profiles)]),
            filling=len(profiles) < len(found),
            rows_of_yesterday=rows_of_yesterday,
            loaded_in_parts_on=in_parts,
            dateless_rows=dateless,
        )
        return _Read(profiles, labels, progress, problem)

    def _run(self, source: ProfiledTable, spans: list[Span], merged: bool = False) -> list[Row]:
        sql = profile_sql(source, spans, self.settings.show_values, merged)
        return self.queries.run(sql, {}, self.settings.max_bytes, self.byte_budget)[0]
