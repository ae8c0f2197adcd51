"""Queries a table's sum or count for each day, as a declared check would."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date
from math import isfinite

from tablewatch.budget import Budget
from tablewatch.clients.bigquery import connect, job_config, limits, query
from tablewatch.clients.cloud import CLOUD_ERRORS, explain
from tablewatch.config import Config
from tablewatch.errors import BadInput, Unavailable
from tablewatch.names import TableName, split_name
from tablewatch.text import suggestion
from tablewatch_detector.api import CannotRun, Days, RowSelection, sql_name

_NUMBERS = ("INTEGER", "INT64", "FLOAT", "FLOAT64", "NUMERIC", "BIGNUMERIC")
_TIMES = ("DATE", "DATETIME", "TIMESTAMP")


@dataclass(frozen=True, slots=True)
class DailyMetric:
    """One aggregate by day. A day without rows is left out."""

    table: str
    date_column: str
    metric: str
    summed: str | None
    """The column, where the metric is its sum."""
    by_day: Mapping[date, float]


@dataclass(frozen=True, slots=True)
class TotalMetric:
    """One aggregate of a whole table, which has no date column."""

    metric: str
    sql: str
    """The query, whose one column is `figure`."""
    figure: float


def read_metric(
    config: Config, table: str, column: str | None, date_column: str | None, days: Days
) -> DailyMetric | TotalMetric:
    """A number's sum, another column's count of values, or the count of rows.

    One query, within `checks_max_bytes`. Raises BadInput for a wrong column, else Unavailable.
    """
    budget, name = Budget(), TableName(*split_name(table))
    try:
        client = connect(config.billing_project)
        found = client.get_table(table, **limits(budget))
        dated = [f.name for f in found.schema if f.field_type in _TIMES and f.mode != "REPEATED"]
        if not date_column and not found.time_partitioning:
            if len(dated) > 1:
                raise BadInput(
                    f"say with --date-column which dates the rows of {table}: {', '.join(dated)}"
                )
            date_column = dated[0] if dated else None
        rows = RowSelection(name, found, None, date_column, days, config.timezone, ())
        kind = rows.type_of(column) if column else None
        if column and kind is None:
            near = suggestion(column, [field.name for field in found.schema])
            raise BadInput(f"{table} has no column {column!r}{near or '; name one with --column'}")
        summed = sql_name(column) if column and kind in _NUMBERS else None
        metric = f"SUM({summed})" if summed else f"COUNT({sql_name(column) if column else '*'})"
        settings = job_config("rule", maximum_bytes_billed=config.checks_max_bytes)
        if not date_column and not found.time_partitioning:
            sql = f"SELECT {metric} AS figure {replace(rows, days=None).clause()}"
            (row,) = query(client, sql, settings, budget, found.location)
            return TotalMetric(metric, sql, float(row["figure"] or 0))
        result = query(client, rows.by_day(metric), settings, budget, found.location)
        by_day = {row["day"]: float(row["figure"] or 0) for row in result}
    except CannotRun as error:
        raise BadInput(str(error)) from error
    except CLOUD_ERRORS as error:
        raise Unavailable(f"cannot read {table}: {explain(error)}") from error
    finite = {day: figure for day, figure in by_day.items() if isfinite(figure)}
    return DailyMetric(table, rows.dated_by()[0], metric, summed, finite)
