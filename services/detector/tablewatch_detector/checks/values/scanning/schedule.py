"""When a table is read, which of its days, and which of those are complete."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from tablewatch_detector.checks.values.judging.history import KEPT_DAYS, DayHistory
from tablewatch_detector.checks.values.reading.profile import DayProfile
from tablewatch_detector.checks.values.reading.source import Span
from tablewatch_detector.checks.values.scanning.state import ReadProgress, ValuesRow

_DAY, _HOUR = timedelta(days=1), timedelta(hours=1)
_MAX_WAIT = 6 * _HOUR
_READS_WITHOUT_WAIT = 3
"""After this many reads in one day, each further one waits twice as long as the last."""
MAX_READS_A_DAY = 8
"""The most reads that those waits allow in a day."""
_COMPLETE_SHARE = 0.6  # Of the smallest of the recent days.
_COMPLETE_SHARE_IN_PARTS = 0.9  # Of the same weekday, in a table whose days come in several loads.
_WEEK = 7 * _DAY


def is_due(
    row: ValuesRow, changed_at: datetime | None, caps: tuple[int, int], now: datetime
) -> bool:
    """Whether a read could find something new. A view's `changed_at` is None."""
    last = row.progress
    read_failed = last is None or last.at != row.tried_at
    if row.blind_since and row.tried_at and read_failed:
        waited = now - row.tried_at >= min(row.tried_at - row.blind_since, _MAX_WAIT)
        return waited or row.caps != caps
    if last is None:
        return True
    zone = ZoneInfo(last.zone)
    today = now.astimezone(zone).date()
    written = changed_at != last.changed_at
    if today != last.at.astimezone(zone).date():
        changed = written or last.filling or changed_at is None
    else:
        extra = last.reads_that_day - _READS_WITHOUT_WAIT
        changed = written and (extra < 0 or now - last.at >= min(_HOUR * 2**extra, _MAX_WAIT))
    unjudged = last.next_day is None or last.next_day < today
    return changed and bool(unjudged or row.failing_since or _writes_past_days(last, today))


def _writes_past_days(last: ReadProgress, today: date) -> bool:
    """Whether today's last write added no rows of today, so the next may change a past day."""
    written_on = last.changed_at and last.changed_at.astimezone(ZoneInfo(last.zone)).date()
    return written_on == today and not last.filling


def spans_to_read(history: DayHistory, last: ReadProgress, today: date) -> list[Span]:
    """The days that may have been repaired or loaded again, and all that are new."""
    again = {each.day for each in history.flagged}
    if history.days and _writes_past_days(last, today):
        again.add(history.days[-1].day)
    first = max(last.next_day or today, today - KEPT_DAYS * _DAY)
    return [*((day, day) for day in sorted(again)), (min(first, today), today)]


def loaded_in_parts_on(last: ReadProgress, rows_of_yesterday: int, today: date) -> date | None:
    """The latest day, within a week, on which a further load added to the day before."""
    read_today = last.at.astimezone(ZoneInfo(last.zone)).date() == today
    if read_today and 0 < last.rows_of_yesterday < _COMPLETE_SHARE_IN_PARTS * rows_of_yesterday:
        return today
    known = last.loaded_in_parts_on
    return known if known and today - known <= _WEEK else None


def complete(
    profiles: Sequence[DayProfile], history: DayHistory, today: date, in_parts: bool = False
) -> list[DayProfile]:
    """The days before today. Yesterday is left out while it is the newest and far too small."""
    over = [each for each in profiles if each.day < today]
    if over and over[-1] is profiles[-1] and over[-1].day == today - _DAY:
        earlier = [*history.baseline, *over[:-1]][-14:]
        known = any(each.day == over[-1].day for each in history.days)
        enough = _COMPLETE_SHARE * min((each.rows for each in earlier), default=0)
        if in_parts:
            same_weekday = [
                each.rows for each in earlier if each.day.weekday() == over[-1].day.weekday()
            ]
            enough = max(enough, _COMPLETE_SHARE_IN_PARTS * min(same_weekday, default=0))
        if not known and over[-1].rows < enough:
            over.pop()
    return over
