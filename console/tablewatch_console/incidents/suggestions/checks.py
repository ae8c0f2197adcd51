"""The entry under `checks` that would have caught a wrong number that a person reported."""

import math
import re
from collections.abc import Sequence
from datetime import date, datetime, timedelta

from tablewatch.config.suggestion import Suggestion
from tablewatch_console.incidents.lookup import first_few
from tablewatch_console.incidents.suggestions.metrics import DailyMetric, TotalMetric
from tablewatch_detector.api import Days
from tablewatch_statuslog.api import IncidentRecord

HISTORY = timedelta(days=28)
_DAYS_READ = 6  # How far back a check reads by default.
_MIN_DAYS = 3
_MARGIN = 0.2
_SCALES = {"k": 1e3, "thousand": 1e3, "m": 1e6, "million": 1e6, "bn": 1e9, "billion": 1e9}
_NUMERAL = re.compile(rf"-?\d[\w.,%]*(?: ({'|'.join(_SCALES)})\b)?")
# Not `240.000`, which in much of the world is a thousand times more.
_FIGURE = re.compile(
    r"(?!-?[1-9]\d?\d?\.\d{3}$)(-?(?:\d{1,3}(?:,\d{3})+|\d{1,30})(?:\.\d+)?)"
    rf" ?({'|'.join(_SCALES)})?"
)
_HINT = "Give --expected, as one plain number such as 240000."


def entry_name(incident: IncidentRecord) -> str:
    """The name of the entry under `checks` that is suggested for an incident."""
    return f"incident-{incident.id}"


def for_wrong_number(
    incident: IncidentRecord,
    wrong: Days,
    expected: str | None,
    own: DailyMetric,
    sources: Sequence[DailyMetric],
    now: datetime,
) -> Suggestion:
    """`daily_bounds` from the days before the window, and `reconcile` if a source matched then.

    `now` is in the config's zone. The remarks say whether the checks fail on the reported days.
    """
    suspect = [day for day in _days_in(wrong) if day < now.date()]
    start = min((day for day in own.by_day if day < wrong.first), default=wrong.first)
    healthy = _days_in(Days(start, wrong.first - timedelta(days=1)))
    checks: dict[str, object] = {}
    remarks, caught = [], set[date]()
    if bounds := _bounds(own, healthy, suspect, expected, len(_days_in(wrong))):
        low, high, basis = bounds
        checks["daily_bounds"] = {"metric": own.metric, "min": low, "max": high}
        caught |= {day for day in suspect if not low <= own.by_day.get(day, 0) <= high}
        remarks.append(f"daily_bounds rests on {basis}; move it as the figure grows.")
    agreeing = [
        each
        for each in sources
        if len(healthy) >= _MIN_DAYS
        and (own.summed or own.metric == "COUNT(*)")
        and not _differences(own, each, healthy)
    ]
    if source := max(agreeing, key=lambda s: len(_differences(own, s, suspect)), default=None):
        checks["reconcile"] = {
            "source": source.table,
            **({"sum": own.summed} if own.summed else {}),
            "source_date_column": source.date_column,
        }
        caught |= _differences(own, source, suspect)
        remarks.append(f"reconcile: {source.table} agreed on all {len(healthy)} days before.")
    if not checks:
        return Suggestion(
            [
                f"{own.table} has fewer than {_MIN_DAYS} days of rows before {wrong.first}, so "
                f"no history to set bounds by. {_HINT}"
            ]
        )
    remarks.append(_remark_on_current_data(suspect, caught))
    entry = {"table": incident.table, "name": entry_name(incident), "date_column": own.date_column}
    if now.date() - timedelta(days=1) in own.by_day:
        hour = min(now.hour + 1, 23)
        entry |= {"window": f"{_DAYS_READ} to 1 days ago", "schedule": f"0 {hour} * * *"}
        remarks.append(
            f"Yesterday's rows were in by {hour}:00 today; schedule it just after the load."
        )
    if wrong.first < now.date() - timedelta(days=_DAYS_READ):
        remarks.append(
            f"Its window does not reach back to {wrong.first}: widen it for as long as "
            "`incident rerun` is to check those days."
        )
    return Suggestion(remarks, {"checks": [entry | checks]})


def for_wrong_total(incident: IncidentRecord, expected: str | None, own: TotalMetric) -> Suggestion:
    """Bounds around the expected figure, for a table that keeps no history to go by."""
    if (right := _number_in(expected)) is None:
        return Suggestion(
            [f"{incident.table} has no date column, so no history to set bounds by. {_HINT}"]
        )
    low, high = _bounds_around([right], [own.figure])
    query = f"SELECT figure FROM ({own.sql}) WHERE IFNULL(figure, 0) NOT BETWEEN {low} AND {high}"
    remarks = [
        f"The bounds rest on the expected {own.metric} of {right:,.10g}; move them as it grows.",
        f"On the data as it is now, which gives {own.figure:,.10g}, this "
        + ("passes." if low <= own.figure <= high else "fails."),
    ]
    entry = {"table": incident.table, "name": entry_name(incident), "sql": {"query": query}}
    return Suggestion(remarks, {"checks": [entry]})


def _remark_on_current_data(suspect: Sequence[date], caught: set[date]) -> str:
    if not suspect:
        return "This was not tried on the reported day, which is not over. Ask again tomorrow."
    if caught:
        return f"On the data as it is now, this fails on {first_few(sorted(map(str, caught)))}."
    return (
        "On the data as it is now, this passes on the reported days. If you have repaired "
        "them, check that the bounds would have caught the wrong figure. If you have not, narrow "
        "the bounds or give --source."
    )


def _days_in(days: Days) -> list[date]:
    return [days.first + timedelta(days=n) for n in range((days.last - days.first).days + 1)]


def _differences(own: DailyMetric, source: DailyMetric, days: Sequence[date]) -> set[date]:
    return {
        day
        for day in days
        if not math.isclose(own.by_day.get(day, 0), source.by_day.get(day, 0), rel_tol=1e-12)
    }


def _bounds(
    own: DailyMetric,
    healthy: Sequence[date],
    suspect: Sequence[date],
    expected: str | None,
    days: int,
) -> tuple[float, float, str] | None:
    """The bounds of a day's figure, and their basis in words."""
    if len(healthy) >= _MIN_DAYS:
        figures = [own.by_day.get(day, 0) for day in healthy]
        basis = f"the {len(healthy)} days before, from {min(figures):,.10g} to {max(figures):,.10g}"
    elif (right := _number_in(expected)) is not None:
        figures = [right / days]
        basis = f"the expected figure, taken as {figures[0]:,.10g} a day"
    else:
        return None
    return *_bounds_around(figures, [own.by_day.get(day, 0) for day in suspect]), basis


def _number_in(text: str | None) -> float | None:
    """The one number in a text such as `about 1.5k`; None unless there is just one."""
    numerals = [each[0].rstrip(".,") for each in _NUMERAL.finditer((text or "").lower())]
    if len(numerals) != 1 or not (found := _FIGURE.fullmatch(numerals[0])):
        return None
    return float(found[1].replace(",", "")) * _SCALES.get(found[2], 1)


def _bounds_around(right: Sequence[float], wrong: Sequence[float]) -> tuple[float, float]:
    """A margin around the right figures, narrowed if a wrong figure would fall inside it."""
    least, most = min(right), max(right)
    low, high = least - abs(least) * _MARGIN, most + abs(most) * _MARGIN
    # Only the worst day must fall outside: a window often includes days that were right.
    if low <= min(wrong, default=least) < least:
        low = (min(wrong) + least) / 2
    if most < max(wrong, default=most) <= high:
        high = (max(wrong) + most) / 2
    return _rounded(low, least - low), _rounded(high, high - most)


def _rounded(bound: float, room: float) -> float:
    """Round the bound, moving it by at most a twentieth of `room`."""
    if room > 0:
        bound = round(bound, 1 - math.floor(math.log10(room)))
    return int(bound) if bound == int(bound) else bound
