"""The one statement that profiles a table, and how its result is read."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import Any

from tablewatch_detector.checks.values.reading.profile import (
    MOST_COMMON,
    ColumnProfile,
    DayProfile,
    Labels,
    rare_limit,
)
from tablewatch_detector.checks.values.reading.source import ProfiledColumn, ProfiledTable, Span
from tablewatch_detector.checks.values.reading.traits import TRAITS

Row = Mapping[str, Any]

_MAX_LABEL_LENGTH = 60
_SHORT_HASH = 2**16 - 1  # Enough to tell a column's common values apart.
_NUMBER = "SAFE_CAST({0} AS FLOAT64)"

# Each row becomes one row for each column, and one for the row as a whole. So the statement has
# the same aggregates however wide the table is, and tests each distinct value only once a day.
_STATEMENT = """\
WITH source_rows AS (
SELECT {day} AS day, [
  {cells}
] AS cells
{rows}
), counted AS (
SELECT day, place, value, COUNT(*) AS n
FROM source_rows, UNNEST(ARRAY_CONCAT(cells, [
  CAST(FARM_FINGERPRINT(ARRAY_TO_STRING(cells, '|~|', '<~>')) AS STRING)
])) AS value WITH OFFSET AS place
WHERE value IS NOT NULL
GROUP BY day, place, value
), parsed AS (
SELECT day, place, n,
  IF(place < {width}, value, NULL) AS value,
  IF(place IN ({strings}), value, NULL) AS text,
  IF(place < {width} AND ABS({number}) < 1e300, {number}, NULL) AS number
FROM counted
), sized AS (
SELECT *, LOG10(NULLIF(ABS(number), 0)) AS size, FARM_FINGERPRINT(value) AS fingerprint
FROM parsed
)
SELECT day, place,
  SUM(n) AS filled,
  COUNT(*) AS distinct_values,
  SUM(n * size) / SUM(IF(size IS NULL, NULL, n)) AS size,
  SUM(n * size * size) / SUM(IF(size IS NULL, NULL, n)) AS size_squared,
  SUM(n * LENGTH(text)) / SUM(n) AS length,
  BIT_XOR(fingerprint) & 1073741823 AS digest,
  STRING_AGG(CONCAT(CAST(fingerprint & {short} AS STRING), ':', CAST(n AS STRING)), ' '
    ORDER BY n DESC, fingerprint LIMIT {most_common}) AS common,{labels}
  {traits}
FROM sized
GROUP BY day, place"""
_LABELS = f"""
  ARRAY_AGG(SUBSTR(value, 1, {_MAX_LABEL_LENGTH}) IGNORE NULLS
    ORDER BY n DESC, fingerprint LIMIT {MOST_COMMON}) AS labels,"""


def short_hash(text: str) -> str:
    """SQL for the hash under which a common value is counted."""
    return f"(FARM_FINGERPRINT({text}) & {_SHORT_HASH})"


def condition(template: str, column: ProfiledColumn) -> str:
    """A trait's condition on one column of the table itself."""
    return template.format(value=column.text, text=column.text, number=_NUMBER.format(column.text))


def profile_sql(
    source: ProfiledTable, spans: Sequence[Span], show_values: bool = False, merged: bool = False
) -> str:
    """The statement for these days. With `merged`, or undated, all rows count as the last day's."""
    strings = [place for place, column in enumerate(source.columns) if column.type == "STRING"]
    names = {name: name for name in ("value", "text", "number")}
    return _STATEMENT.format(
        day=source.day if source.dated_by and not merged else f"DATE '{spans[-1][1]}'",
        cells=",\n  ".join(column.text for column in source.columns),
        rows=source.rows(spans, dateless=not merged),
        width=len(source.columns),
        strings=", ".join(map(str, strings or [-1])),
        number=_NUMBER.format("value"),
        short=_SHORT_HASH,
        most_common=MOST_COMMON,
        labels=_LABELS if show_values else "",
        traits=",\n  ".join(
            f"SUM(IF({trait.sql.format(**names)}, n, 0)) AS is_{trait.name}" for trait in TRAITS
        ),
    )


def parse_profiles(source: ProfiledTable, rows: Iterable[Row]) -> tuple[list[DayProfile], Labels]:
    """The statement's result as profiles, oldest first."""
    by_day: dict[date, dict[int, Row]] = defaultdict(dict)
    for row in rows:
        if row["day"] is not None:
            by_day[row["day"]][row["place"]] = row
    profiles: list[DayProfile] = []
    labels: Labels = defaultdict(dict)
    for day, places in sorted(by_day.items()):
        whole, columns = places[len(source.columns)], {}
        for place, column in enumerate(source.columns):
            columns[column.name] = profile = _column_profile(places.get(place))
            if shown := places.get(place, {}).get("labels"):
                hashes = (pair.partition(":")[0] for pair in places[place]["common"].split())
                named = zip(hashes, shown, strict=True)
                labels[column.name] |= {key: text for key, text in named if key in profile.common}
        duplicates = whole["filled"] - whole["distinct_values"]
        profiles.append(
            DayProfile(day=day, rows=whole["filled"], duplicates=duplicates, columns=columns)
        )
    return profiles, dict(labels)


def dateless_rows(source: ProfiledTable, rows: Iterable[Row]) -> int:
    """From the statement's result, the number of rows whose date is NULL or does not parse."""
    whole_rows = (row for row in rows if row["place"] == len(source.columns))
    return sum(row["filled"] for row in whole_rows if row["day"] is None)


def _column_profile(row: Row | None) -> ColumnProfile:
    if row is None:
        return ColumnProfile(filled=0, distinct=0)
    common: dict[str, int] = defaultdict(int)
    for pair in (row["common"] or "").split():
        key, _, count = pair.partition(":")
        if int(count) > rare_limit(row["filled"], row["distinct_values"]):
            common[key] += int(count)
    size, length = row["size"], row["length"]
    variance = 0.0 if size is None else max(0.0, row["size_squared"] - size**2)
    # With only one value, an exact size or a long hash would reveal it.
    single_value = row["distinct_values"] == 1
    profile = ColumnProfile(
        filled=row["filled"],
        distinct=row["distinct_values"],
        traits={trait.name: n for trait in TRAITS if (n := row[f"is_{trait.name}"])},
        size=None if size is None else round(size, 1 if single_value else 2),
        size_spread=round(variance**0.5, 2),
        length=None if length is None else round(length, 1),
        digest=row["digest"] & _SHORT_HASH if single_value else row["digest"],
        common=dict(common),
    )
    if profile.has_categories:
        return profile
    return replace(profile, common=dict(list(common.items())[:1]))
