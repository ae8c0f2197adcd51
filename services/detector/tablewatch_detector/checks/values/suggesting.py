"""The declared checks that a table's past has always met."""

import re
from collections.abc import Sequence
from datetime import date
from typing import Any

from tablewatch.names import quote
from tablewatch_detector.checks.declared.queries.plans import CannotRun
from tablewatch_detector.checks.values.past import PastDays
from tablewatch_detector.checks.values.reading.profile import DayProfile
from tablewatch_detector.checks.values.reading.source import (
    INGESTION,
    NUMBERS,
    SHARD,
    ProfiledColumn,
    ProfiledTable,
)

_MIN_ROWS = 20  # Fewer are unique, or never NULL, by chance.
_KEY_NAME = re.compile(r"(^|[_.])(id|key|uuid|code|number|no)$|[a-z]Id$", re.IGNORECASE)
_SIGNED_NAME = re.compile(r"lat|lon|lng|delta|change|diff|balance|temp", re.IGNORECASE)


def suggest_checks(past: PastDays, today: date) -> tuple[dict[str, Any], int]:
    """An entry for `checks`, and the number of rows that it rests on."""
    source, daily = past.source, past.profiles
    is_family = source.table.table.endswith("*")
    if is_family and not daily:
        raise CannotRun("it has no shard of a day that is over")
    day_column = source.dated_by if daily else None
    if day_column is None or (day_column.type == "STRING" and not is_family):
        source, daily, day_column = source.undated, [], None
    span = (daily[0].day, daily[-1].day) if daily else (today, today)
    merged, _ = past.reader.profiles(source, [span], merged=True)
    if not merged or merged[0].rows < _MIN_ROWS:
        raise CannotRun(f"it has fewer than {_MIN_ROWS} rows to learn from")
    [whole] = merged
    columns = [each for each in source.columns if not each.is_array]
    key = _key(columns, whole, daily, day_column)
    filled = [c.path for c in columns if whole.columns[c.name].filled == whole.rows]
    conditions = [
        f"{_quoted(column.path)} >= 0"
        for column in columns
        if column.type in NUMBERS
        if whole.columns[column.name].filled >= _MIN_ROWS
        if not whole.columns[column.name].count("negative")
        if not _KEY_NAME.search(column.path) and not _SIGNED_NAME.search(column.path)
    ]
    entry: dict[str, Any] = {"table": str(source.table)}
    if is_family:
        entry["sql"] = _shard_queries(source, key, filled, conditions)
    else:
        entry |= {"unique_key": key, "non_null": filled, "row_conditions": conditions}
    if day_column and not is_family:
        every_day = len(daily) == (span[1] - span[0]).days + 1 and (today - span[1]).days <= 2
        fewest = min(each.rows for each in daily) // 2
        entry |= {
            "no_missing_dates": every_day,
            "daily_bounds": {"min": fewest} if every_day and fewest > 1 else None,
            "date_column": None if day_column.path == INGESTION else day_column.path,
        }
    if day_column:
        # Ending two days ago leaves time for a load that is late.
        entry["window"] = f"{min(7, max(2, (today - span[0]).days))} to 2 days ago"
    return {key: value for key, value in entry.items() if value}, whole.rows


def _quoted(path: str) -> str:
    return path if path == SHARD else ".".join(map(quote, path.split(".")))


def _shard_queries(
    source: ProfiledTable, key: Sequence[str], filled: Sequence[str], conditions: Sequence[str]
) -> list[dict[str, str]]:
    """The checks as `sql`, the only kind that can read a family of shards."""
    first, last = (f"SUBSTR(FORMAT_DATE('%Y%m%d', @{end}_date), 2)" for end in ("start", "end"))
    rows = f"{source.from_clause} WHERE {SHARD} BETWEEN {first} AND {last}"
    grouped = ", ".join(str(n) for n in range(1, len(key) + 1))
    named = ", ".join(f"{_quoted(path)} AS key_{n}" for n, path in enumerate(key, 1))
    nulls = " OR ".join(f"{_quoted(path)} IS NULL" for path in filled)
    shown = ", ".join(filter(None, [f"{SHARD} AS shard", named]))
    queries = {
        "unique_key": key and f"SELECT {named} {rows} GROUP BY {grouped} HAVING COUNT(*) > 1",
        "non_null": filled and f"SELECT {shown} {rows} AND ({nulls})",
        "row_conditions": conditions
        and f"SELECT {shown} {rows} AND NOT ({' AND '.join(conditions)})",
    }
    return [{"name": name, "query": str(query)} for name, query in queries.items() if query]


def _key(
    columns: Sequence[ProfiledColumn],
    whole: DayProfile,
    daily: Sequence[DayProfile],
    day: ProfiledColumn | None,
) -> list[str]:
    """A column that is unique in all the rows, or else on each day."""
    candidates = sorted(
        (c for c in columns if c.type in ("STRING", "INTEGER", "INT64") and c != day),
        key=lambda column: not _KEY_NAME.search(column.path),
    )
    for column in candidates:
        if whole.columns[column.name].distinct == whole.rows:
            return [column.path]
    for column in candidates if day and day.path != INGESTION else ():
        if day and all(each.columns[column.name].distinct == each.rows > 1 for each in daily):
            return [day.path, column.path]
    return []
