"""Reads the times given to --from, --to and the like. An ambiguous time is refused."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from dateutil import tz

from tablewatch.dates import possible_dates, possible_moments, split_timestamp
from tablewatch.errors import BadInput
from tablewatch.messages.commands import Window
from tablewatch.text import cut
from tablewatch.times import describe_time, describe_window, parse_duration

_HINT = "write it like 2026-03-01, '2026-03-01 06:00', yesterday or '3h ago'"
_DAYS_BACK = {"": 0, "today": 0, "yesterday": 1, "tomorrow": -1}
_DAY = timedelta(days=1)


def read_window(start: str, end: str | None, zone: tzinfo, now: datetime) -> Window:
    """From `start` to `end`, or to now. A bare date as the end includes that day."""
    first = read_moment(start, "--from", zone, now)
    last = read_moment("now" if end is None else end, "--to", zone, now, whole_day=True)
    # In UTC, since two times of one zone compare by the wall clock.
    if first.astimezone(UTC) > now:
        raise BadInput(f"--from {describe_time(first, zone)} is in the future")
    has_time = split_timestamp(end or "").since_midnight is not None
    if last.astimezone(UTC) == first.astimezone(UTC) and has_time:
        raise BadInput("the window is empty: --from and --to are the same moment")
    if last.astimezone(UTC) <= first.astimezone(UTC):
        raise BadInput(
            f"the window ends before it starts; did you mean --from {end!r} --to {start!r}?"
        )
    return Window(first, last)


def read_moment(
    text: str,
    option: str,
    zone: tzinfo,
    now: datetime,
    whole_day: bool = False,
    hint: str = _HINT,
) -> datetime:
    """A moment in the zone. A bare date is its first moment or, with `whole_day`, its end."""
    try:
        return _moment(" ".join(text.lower().split()), zone, now, whole_day, hint).astimezone(zone)
    except ValueError as error:
        raise BadInput(f"{option} {cut(text, 100)!r} {error}") from None


def days_of(window: Window, zone: tzinfo) -> tuple[date, date]:
    """The first and last day that a window touches."""
    last = window.end.astimezone(UTC) - timedelta(microseconds=1)
    return window.start.astimezone(zone).date(), last.astimezone(zone).date()


def in_words(window: Window, zone: tzinfo) -> str:
    """The window as text. For whole days, it names the zone and says which are included."""
    start, end = window.start.astimezone(zone), window.end.astimezone(zone)
    text = describe_window(start, end)
    if start.time() != time() or end.time() != time():
        return text
    first, last = days_of(window, zone)
    return f"{text} ({'the whole day' if first == last else 'both days included'}, {zone})"


def _moment(text: str, zone: tzinfo, now: datetime, whole_day: bool, hint: str) -> datetime:
    if text == "now":
        return now
    if text.endswith(" ago"):
        with suppress(ValueError):
            return now - parse_duration(text.removesuffix(" ago"))
    if not text:
        raise ValueError(f"is empty; {hint}")
    parts = split_timestamp(text)
    day = _day(parts.day, now.astimezone(zone).date(), hint)
    if parts.weekday not in ("", f"{day:%a}".lower()):
        raise ValueError(f"names the wrong weekday: {day} is a {day:%A}")
    if parts.since_midnight is None:
        # By way of UTC, for the zones whose clocks skip midnight.
        return datetime.combine(day + whole_day * _DAY, time(), zone).astimezone(UTC)
    return _one_moment(parts.on(day), parts.zone, zone)


def _one_moment(naive: datetime, named: str, zone: tzinfo) -> datetime:
    """Refuse an unclear zone, and a time that a clock change skips or repeats."""
    if not (moments := possible_moments(naive, named, zone)):
        raise ValueError(
            f"is not in the config's zone, {zone} ({naive.replace(tzinfo=zone):%Z} on that day); "
            "give another zone as an offset, such as -05:00"
        )
    if not tz.datetime_exists(moments[0]):
        raise ValueError(
            f"does not exist in {zone}, where the clocks went forward; "
            f"did you mean '{tz.resolve_imaginary(moments[0]):%Y-%m-%d %H:%M}'?"
        )
    if len(moments) > 1:
        one, other = (each.isoformat(" ", "minutes") for each in moments)
        raise ValueError(f"is ambiguous: it came twice in {zone}; write {one!r} or {other!r}")
    return moments[0]


def _day(text: str, today: date, hint: str) -> date:
    if text in _DAYS_BACK:
        return today - _DAYS_BACK[text] * _DAY
    if re.fullmatch(r"\d\d?[-/.]\d\d?(?:[-/.]\d\d)?", text):
        raise ValueError(f"is ambiguous without a four-digit year; {hint}")
    days = list(dict.fromkeys(possible_dates(text).values()))
    if not days or str(days[0].year) not in text:
        raise ValueError(f"is not a date or time; {hint}")
    if len(days) > 1:
        raise ValueError(f"is ambiguous; write {days[0]} or {days[1]}")
    if not 1900 <= days[0].year < 2200:
        raise ValueError(f"does not exist: check its year and month, and {hint}")
    return days[0]


def read_next_update(text: str, zone: tzinfo, now: datetime) -> datetime:
    """The time of --next-update, given as a duration or as a time; it must be in the future."""
    try:
        due = now + parse_duration(text.strip().removeprefix("in "))
    except ValueError as error:
        if text.strip().isdigit():
            raise BadInput(f"--next-update {error}") from None
        due = read_moment(text, "--next-update", zone, now, hint="write it like 30m, 2h or 16:00")
    if due <= now:
        raise BadInput(f"--next-update {describe_time(due, zone)} has passed")
    return due
