"""The rows that a check looks at, as SQL that lets BigQuery skip the other partitions.

Dates are literals, not parameters, so that the same text can be pasted into a console.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from itertools import chain
from zoneinfo import ZoneInfo

from google.cloud import bigquery

from tablewatch.names import TableName, quote
from tablewatch_detector.checks.declared.check import Days, ResolvedCheck
from tablewatch_detector.checks.declared.queries.plans import CannotRun

_PSEUDO_COLUMNS = {"_PARTITIONTIME": "TIMESTAMP", "_PARTITIONDATE": "DATE"}
_LOWEST = {
    "DATE": "DATE '0001-01-01'",
    "DATETIME": "DATETIME '0001-01-01 00:00:00'",
    "TIMESTAMP": "TIMESTAMP '0001-01-01 00:00:00+00'",
}


def column(path: str) -> str:
    """A column, or a field within one, as SQL."""
    return path if path.upper() in _PSEUDO_COLUMNS else ".".join(map(quote, path.split(".")))


def literal(value: date) -> str:
    """A day or a moment as SQL."""
    if isinstance(value, datetime):
        return f"TIMESTAMP '{value.astimezone(UTC):%Y-%m-%d %H:%M:%S}+00'"
    return f"DATE '{value}'"


@dataclass(frozen=True, slots=True)
class RowSelection:
    """Some rows of one table."""

    name: TableName
    table: bigquery.Table
    where: str | None
    date_column: str | None
    days: Days | None
    zone: ZoneInfo
    declared: Sequence[str]
    """The columns that checks name, which the table may no longer have."""

    def clause(self, *conditions: str) -> str:
        """FROM and WHERE for these rows, narrowed by any further conditions."""
        filters = [*self._window(), *self._every_partition()]
        filters += [f"({each})" for each in (self.where, *conditions) if each]
        # Without an alias, a column named like its table would mean the whole row.
        own = self.name.table.casefold()
        hides = self.type_of(own) or own in map(str.casefold, self.declared)
        alias = " AS checked" if hides else ""
        where = "\nWHERE " + "\n  AND ".join(filters) if filters else ""
        return f"FROM {quote(*self.name)}{alias}{where}"

    def by_day(self, aggregate: str) -> str:
        """A query for the `day` and `figure` of each day that has rows."""
        path, kind = self.dated_by()
        day = column(path)
        if kind != "DATE":
            zone = f", '{self._zone_of(path).key}'" if kind == "TIMESTAMP" else ""
            day = f"DATE({day}{zone})"
        return f"SELECT {day} AS day, {aggregate} AS figure\n{self.clause()}\nGROUP BY 1"

    def type_of(self, path: str) -> str | None:
        """The type of a column or nested field; None if there is none by that name."""
        fields: Sequence[bigquery.SchemaField] = self.table.schema
        kind = None
        for name in path.casefold().split("."):
            found = next((each for each in fields if each.name.casefold() == name), None)
            if found is None:
                return _PSEUDO_COLUMNS.get(path.upper())
            fields, kind = found.fields, found.field_type
        return kind

    def _partitioned_by(self) -> str | None:
        by_time = self.table.time_partitioning
        return (by_time.field or "_PARTITIONTIME") if by_time else None

    def dated_by(self) -> tuple[str, str]:
        """The column that gives a row its day, and its type."""
        path = self.date_column or self._partitioned_by()
        if path is None:
            raise CannotRun(f"{self.name} is not partitioned by time, so set `date_column`")
        kind = self.type_of(path)
        if kind is None:
            raise CannotRun(f"{self.name} has no column {path}")
        if kind not in _LOWEST:
            raise CannotRun(f"{path} in {self.name} is {kind}, not DATE, DATETIME or TIMESTAMP")
        return path, kind

    def _zone_of(self, path: str) -> ZoneInfo:
        # _PARTITIONTIME is midnight UTC, which in a zone further west is the day before.
        return ZoneInfo("UTC") if path.upper() == "_PARTITIONTIME" else self.zone

    def _window(self) -> list[str]:
        if self.days is None:
            return []
        path, kind = self.dated_by()
        if kind == "TIMESTAMP":
            start, end = map(literal, self.days.moments(self._zone_of(path)))
        else:
            clock = " 00:00:00" if kind == "DATETIME" else ""
            after = self.days.last + timedelta(days=1)
            start, end = (f"{kind} '{day}{clock}'" for day in (self.days.first, after))
        # The bare column against constants is the form that always prunes.
        return [f"{column(path)} >= {start} AND {column(path)} < {end}"]

    def _every_partition(self) -> list[str]:
        """A filter that keeps all rows, for a table that refuses a query without one."""
        table, by_time = self.table, self.table.time_partitioning
        if not table.require_partition_filter:
            return []
        path = self._partitioned_by() if by_time else table.range_partitioning.field
        if path is None or (self.days and self.dated_by()[0].casefold() == path.casefold()):
            return []
        lowest = _LOWEST.get(self.type_of(path) or "", str(-(2**63)))
        return [f"({column(path)} IS NULL OR {column(path)} >= {lowest})"]


@dataclass(frozen=True, slots=True)
class CheckContext:
    """What a kind of check needs to write its SQL."""

    check: ResolvedCheck
    days: Days | None
    look_up: Callable[[TableName], bigquery.Table]

    @property
    def rows(self) -> RowSelection:
        """The rows of the check's own table."""
        entry = self.check.entry
        return self.rows_of(entry.table, entry.where, self.check.declared.date_column)

    def rows_of(self, name: TableName, where: str | None, date_column: str | None) -> RowSelection:
        """The rows of any table, on the check's days."""
        zone, entry = self.check.config.timezone, self.check.entry
        declared = [*entry.non_null, *entry.unique_key, *chain(*entry.unique_keys)]
        return RowSelection(name, self.look_up(name), where, date_column, self.days, zone, declared)

    def each_day(self, aggregate: str) -> str:
        """A FROM clause with a row for every `day`, whose `figure` is NULL if it has no rows."""
        assert self.days is not None
        first, last = map(literal, self.days)
        return (
            f"FROM (SELECT day FROM UNNEST(GENERATE_DATE_ARRAY({first}, {last})) AS day) AS days\n"
            f"LEFT JOIN (\n{self.rows.by_day(aggregate)}\n) AS seen USING (day)"
        )
