"""Which columns of a table are read, and how its rows are divided into days."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from fnmatch import fnmatchcase
from statistics import median
from typing import Self
from zoneinfo import ZoneInfo

from google.cloud import bigquery

from tablewatch.config.keys.value_check import NO_DATE_COLUMN, ValueOptions
from tablewatch.names import TableName, quote
from tablewatch_detector.checks.declared.queries.plans import CannotRun
from tablewatch_detector.checks.values.reading.profile import DayProfile

Span = tuple[date, date]
"""A range of days, with both ends included."""

MAX_COLUMNS = 100
SHARD, INGESTION = "_TABLE_SUFFIX", "_PARTITIONTIME"
_ALIAS = "checked"

_TIMES = ("DATE", "TIMESTAMP", "DATETIME")
NUMBERS = ("INTEGER", "INT64", "FLOAT", "FLOAT64", "NUMERIC", "BIGNUMERIC")
_READABLE = ("STRING", "BOOLEAN", "BOOL", "TIME", *_TIMES, *NUMBERS)
_DATE_NAME = re.compile(r"(^|_)(date|day|dt|ds|timestamp|ts|time|at)$", re.IGNORECASE)
_LOAD_TIME_NAME = re.compile(r"batch|snapshot|load|ingest|partition|event|creat|^da(te|y)$", re.I)
_OTHER_TIME_NAME = re.compile(r"updat|modif|birth|expir|delet|due|(^|_)(last|end|valid)", re.I)


@dataclass(frozen=True, slots=True)
class ProfiledColumn:
    """A column, a field within one, or the length of an array."""

    path: str
    type: str
    is_array: bool = False

    @property
    def name(self) -> str:
        """What findings call it."""
        return f"ARRAY_LENGTH({self.path})" if self.is_array else self.path

    @property
    def sql(self) -> str:
        """Its value. The alias keeps a column that is named like its table from being hidden."""
        if self.path in (SHARD, INGESTION):
            return self.path
        path = ".".join([_ALIAS, *map(quote, self.path.split("."))])
        return f"ARRAY_LENGTH({path})" if self.is_array else path

    @property
    def text(self) -> str:
        """Its value as a string."""
        return self.sql if self.type == "STRING" else f"CAST({self.sql} AS STRING)"


@dataclass(frozen=True, slots=True, kw_only=True)
class ProfiledTable:
    """The rows and columns that are profiled."""

    table: TableName
    """A family of shards ends in `*`."""
    columns: Sequence[ProfiledColumn]
    left_out: Sequence[str] = ()
    """Chosen columns that are not read: for their type, a policy tag or `MAX_COLUMNS`."""
    unmatched: Sequence[str] = ()
    """The entries of `columns` that name no column."""
    dated_by: ProfiledColumn | None
    """None if the whole table is one profile, taken again after each rebuild."""
    guessed: bool = False
    """The date column was picked by its name and type, as the table has no partitions by time."""
    zone: ZoneInfo
    required_filter: str | None = None
    """Keeps every row, in a table that refuses a query without a filter on its partitions."""
    partition: ProfiledColumn | None = None

    @property
    def undated(self) -> Self:
        """The same table, profiled as a whole instead of by day."""
        return replace(self, dated_by=None, guessed=False)

    @property
    def day(self) -> str:
        """A row's day, as SQL."""
        assert self.dated_by is not None
        sql = self.dated_by.sql
        if sql == SHARD:
            return f"SAFE.PARSE_DATE('%Y%m%d', CONCAT('2', {SHARD}))"
        return {
            "DATE": sql,
            "DATETIME": f"DATE({sql})",
            "TIMESTAMP": f"DATE({sql}, '{self.zone.key}')",
            "STRING": f"SAFE_CAST(SUBSTR({sql}, 1, 10) AS DATE)",
        }[self.dated_by.type]

    @property
    def from_clause(self) -> str:
        """FROM. In a family of shards, `_TABLE_SUFFIX` is the date without its first digit."""
        # The longer prefix keeps out `events_intraday_*` and views, which would fail the query.
        name = self.table._replace(table=re.sub(r"(^2)?\*", "2*", self.table.table))
        return f"FROM {quote(*name)} AS {_ALIAS}"

    def rows(self, spans: Sequence[Span], *conditions: str, dateless: bool = False) -> str:
        """FROM and WHERE for these days, in the form by which BigQuery skips the others.

        `dateless` adds the rows without a day, unless that would bill a further partition or shard.
        """
        filters = list(conditions)
        if self.required_filter and not (self.dated_by and self.dated_by == self.partition):
            filters.append(self.required_filter)
        if self.dated_by:
            days = [self._between(*span) for span in spans]
            if dateless and self.dated_by != self.partition and self.dated_by.path != SHARD:
                days.append(f"{self.day} IS NULL")
            filters.insert(0, f"({' OR '.join(days)})" if len(days) > 1 else days[0])
        where = "\nWHERE " + "\n  AND ".join(filters) if filters else ""
        return self.from_clause + where

    def is_misdated(self, profiles: Sequence[DayProfile]) -> bool:
        """Whether a guessed date column has turned out not to divide the rows into daily loads."""
        return self.guessed and (len(profiles) < 3 or median(p.rows for p in profiles) < 10)

    def _between(self, first: date, last: date) -> str:
        assert self.dated_by is not None
        sql, kind = self.dated_by.sql, self.dated_by.type
        if sql == SHARD:
            start, end = (f"{max(day, date(2000, 1, 1)):%Y%m%d}"[1:] for day in (first, last))
            return f"{SHARD} BETWEEN '{start}' AND '{end}'"
        if kind in ("DATE", "STRING"):
            return f"{self.day} BETWEEN DATE '{first}' AND DATE '{last}'"
        moments = [datetime.combine(day, time()) for day in (first, last + timedelta(days=1))]
        if kind == "TIMESTAMP":
            moments = [moment.replace(tzinfo=self.zone).astimezone(UTC) for moment in moments]
        return f"{sql} >= {kind} '{moments[0]}' AND {sql} < {kind} '{moments[1]}'"


def source_of(
    name: TableName, table: bigquery.Table, zone: ZoneInfo, options: ValueOptions
) -> ProfiledTable:
    """How to read a table, or a family of shards whose newest is `table`; raises CannotRun."""
    fields = list(_leaves(table.schema))
    every = [column for column, _ in fields]
    partition = _partition_column(table, every)
    dated_by = ProfiledColumn(SHARD, "STRING") if name.table.endswith("*") else partition
    guess = None
    if (options.date_column or "").lower() == NO_DATE_COLUMN and not name.table.endswith("*"):
        dated_by = None
    elif options.date_column and not name.table.endswith("*"):
        dated_by = _named(options.date_column, every)
    elif dated_by is None:
        guess = _likely_date_column([column for column, readable in fields if readable])
    chosen = [
        (column, readable)
        for column, readable in fields
        if (not options.columns or _matches(column, options.columns))
        and not _matches(column, options.ignore)
        # A DATE that gives the day is the same in all of that day's rows.
        if not (column == dated_by and column.type == "DATE")
    ]
    read = [column for column, readable in chosen if readable][:MAX_COLUMNS]
    if not read:
        raise CannotRun("none of the chosen columns is there, or of a type that can be compared")
    by_utc_day = dated_by is not None and dated_by == partition and dated_by.type == "TIMESTAMP"
    return ProfiledTable(
        table=name,
        columns=read,
        left_out=[column.path for column, _ in chosen if column not in read],
        unmatched=[p for p in options.columns if not any(_matches(c, [p]) for c in every)],
        dated_by=dated_by or guess,
        guessed=guess is not None,
        # Partitions are cut at midnight UTC, so a local day would bill for two of them.
        zone=ZoneInfo("UTC") if by_utc_day else zone,
        required_filter=_all_partitions_filter(table, partition),
        partition=partition,
    )


def _leaves(
    fields: Sequence[bigquery.SchemaField], prefix: str = ""
) -> Iterator[tuple[ProfiledColumn, bool]]:
    """Each field outside arrays, and whether it can be read."""
    for field in fields:
        path = prefix + field.name
        # One column that the account may not read would fail the query for all of them.
        allowed = not (field.policy_tags and field.policy_tags.names)
        if field.mode == "REPEATED":
            yield ProfiledColumn(path, "INT64", is_array=True), allowed
        elif field.fields:
            yield from _leaves(field.fields, f"{path}.")
        else:
            yield ProfiledColumn(path, field.field_type), allowed and field.field_type in _READABLE


def _matches(column: ProfiledColumn, patterns: Sequence[str]) -> bool:
    path = column.path.casefold()
    return any(fnmatchcase(f"{path}.", f"{pattern.casefold()}.*") for pattern in patterns)


def _named(path: str, columns: Sequence[ProfiledColumn]) -> ProfiledColumn:
    found = next((each for each in columns if each.path.casefold() == path.casefold()), None)
    if found is None:
        raise CannotRun(f"the table has no column {path}, which `date_column` names")
    if found.type not in (*_TIMES, "STRING"):
        raise CannotRun(f"{path} is {found.type}; `date_column` needs a date or a timestamp")
    return found


def _partition_column(
    table: bigquery.Table, columns: Sequence[ProfiledColumn]
) -> ProfiledColumn | None:
    if not (by_time := table.time_partitioning):
        return None
    return (
        _named(by_time.field, columns) if by_time.field else ProfiledColumn(INGESTION, "TIMESTAMP")
    )


def _likely_date_column(columns: Sequence[ProfiledColumn]) -> ProfiledColumn | None:
    """The column that most likely says when a row arrived."""
    likely = [
        column
        for column in columns
        if column.type in _TIMES or (column.type == "STRING" and _DATE_NAME.search(column.path))
        if not _OTHER_TIME_NAME.search(column.path)
    ]
    return min(
        likely,
        key=lambda column: (not _LOAD_TIME_NAME.search(column.path), column.type == "STRING"),
        default=None,
    )


def _all_partitions_filter(table: bigquery.Table, partition: ProfiledColumn | None) -> str | None:
    if not table.require_partition_filter:
        return None
    if partition:
        sql, lowest = partition.sql, f"{partition.type} '0001-01-01'"
    else:
        sql, lowest = ProfiledColumn(table.range_partitioning.field, "INT64").sql, str(-(2**63))
    return f"({sql} IS NULL OR {sql} >= {lowest})"
