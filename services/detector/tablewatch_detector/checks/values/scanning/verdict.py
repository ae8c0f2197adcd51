"""From newly read profiles to a table's stored verdict. Pure."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime

from tablewatch.text import counted, cut, listed, one_line
from tablewatch_detector.checks.values import wording
from tablewatch_detector.checks.values.judging.anomalies import Anomaly
from tablewatch_detector.checks.values.judging.history import (
    ADOPT_AFTER_DAYS,
    LEARNING_DAYS,
    DayHistory,
    JudgedDay,
)
from tablewatch_detector.checks.values.reading.profile import WHOLE_ROW, DayProfile, Labels
from tablewatch_detector.checks.values.reading.source import ProfiledTable
from tablewatch_detector.checks.values.scanning.state import ValuesRow, pack, unpack

_REASON_BYTES = 1000
_MAX_QUERIES = 3


def judged(
    row: ValuesRow,
    source: ProfiledTable,
    profiles: Sequence[DayProfile],
    new_labels: Labels,
    margin_factor: float,
    now: datetime,
) -> ValuesRow:
    """The row after these days, some of which may have been read before."""
    before, labels = unpack(row.history)
    labels = {name: labels.get(name, {}) | new_labels.get(name, {}) for name in labels | new_labels}
    after = _with_profiles(before, profiles, margin_factor)
    was_open, now_open = _open_days(before, source), _open_days(after, source)
    row = replace(row, history=pack(after, labels))
    if not now_open:
        if not row.failing_since:
            return replace(row, reason=_ok_reason(after, source))
        why = _why_not_repaired(was_open, before, after, source)
        reason = why or _ok_reason(after, source)
        return replace(row, reason=reason, evidence=None, failing_since=None, accepted=bool(why))
    if row.planned_through and now_open[-1].day <= row.planned_through:
        return accepted(row)
    known = {key for each in was_open for key in each.keys}
    found = _first_occurrences(now_open)
    is_new = bool(was_open) and any(each.keys - known for each in now_open)
    usual_day = max(
        (each.day for each in after.baseline if each.day < now_open[0].day), default=now_open[0].day
    )
    names = {column.name for column in source.columns} | {WHOLE_ROW}
    queries = [
        wording.evidence(source, anomaly, day, usual_day)
        for day, anomaly in found[:_MAX_QUERIES]
        if anomaly.column in names  # It may have been dropped since.
    ]
    return replace(
        row,
        reason=cut(one_line(wording.reason(found, labels)), _REASON_BYTES),
        evidence=";\n\n".join(queries) or None,
        failing_since=now if is_new else row.failing_since or now,
        accepted=False,
        moved=tuple(anomaly.key for _, anomaly in found[:_MAX_QUERIES]),
    )


def accepted(row: ValuesRow) -> ValuesRow:
    """The row after a person has said that its open anomalies are normal."""
    history, labels = unpack(row.history)
    return replace(
        row,
        history=pack(history.accepted(), labels),
        reason="accepted as the new normal",
        evidence=None,
        failing_since=None,
        accepted=True,
    )


def _with_profiles(
    history: DayHistory, profiles: Sequence[DayProfile], margin_factor: float
) -> DayHistory:
    latest = history.days[-1].day if history.days else date.min
    new = [each for each in profiles if each.day > latest]
    new = new or [each for each in profiles if each.day == latest]
    history = history.with_days(new, margin_factor)
    # A column that is filled in days later is unusual on every new day, and right on every old
    # one. Leaving the old ones flagged while that goes on lets it be adopted.
    ongoing = history.days[-1].keys if history.days else set()
    repairable = {each.day for each in history.flagged if not each.keys & ongoing}
    return history.with_days((each for each in profiles if each.day in repairable), margin_factor)


def _open_days(history: DayHistory, source: ProfiledTable) -> list[JudgedDay]:
    """A rebuild replaces all rows, so only the latest can still be wrong."""
    days = history.flagged if source.dated_by else history.days[-1:]
    return [each for each in days if each.anomalies]


def _first_occurrences(days: Sequence[JudgedDay]) -> list[tuple[date, Anomaly]]:
    """Each anomaly on the first day that had it, the newest first."""
    found: list[tuple[date, Anomaly]] = []
    known: set[tuple[str, str]] = set()
    for each in days:
        new = wording.reported([one for one in each.anomalies if one.key not in known])
        found = [*((each.day, anomaly) for anomaly in new), *found]
        known |= each.keys
    return found


def _why_not_repaired(
    was_open: Sequence[JudgedDay], before: DayHistory, after: DayHistory, source: ProfiledTable
) -> str | None:
    """Why the anomaly ended without a repair; None if it was repaired."""
    if not was_open:
        return "the check's settings were changed while it was failing"
    if after.restarts.items() - before.restarts.items():
        return f"the change has lasted {ADOPT_AFTER_DAYS} days, and is taken as the new normal"
    days = {each.day for each in was_open}
    left = [each.day for each in after.days if each.anomalies and each.day in days]
    if source.dated_by and (left or not days & {each.day for each in after.days}):
        return (
            f"{wording.day_text(max(left or days))} was not repaired, but later days are as usual"
        )
    return None


def _ok_reason(history: DayHistory, source: ProfiledTable) -> str:
    columns, days = counted(len(source.columns), "column"), len(history.baseline)
    if days <= LEARNING_DAYS:
        text = f"the usual values of {columns} are being learned: {days} of {LEARNING_DAYS} days"
    else:
        text = f"{columns} as usual on {wording.day_text(history.days[-1].day)}"
    if source.dated_by is None:
        text += "; the table is compared as a whole, as it has no `date_column`"
    elif source.guessed:
        text += f"; days are taken from {source.dated_by.path}"
    for what, names in (("not read", source.left_out), ("no such column", source.unmatched)):
        text += f"; {what}: {listed(names[:5], len(names))}" if names else ""
    return cut(one_line(text), _REASON_BYTES)
