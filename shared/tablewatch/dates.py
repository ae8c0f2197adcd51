"""Parses the dates and times that people type and that spreadsheets export.

dateutil guesses the order of `01/02/2026`, fills in missing fields, reads `UTC+1` as an hour behind
UTC and refuses `24:00`. So it is given only dates with a month's name. For an ambiguous text these
functions return every possibility, and the caller chooses one or refuses.
"""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from dateutil import parser
from dateutil.relativedelta import relativedelta

Order = Literal["ymd", "dmy", "mdy", "month name"]

_WEEKDAY = re.compile(r"(?i)(?:(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?(.*)")
_CLOCK = re.compile(
    r"(?i)(?:^T?|(?<=\d)[T_]|,? (?:at )?)(?P<hour>\d\d?)"
    r"(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?|(?= ?[ap]m\b))"
    r"(?: ?(?P<half>[ap])\.?m\b\.?)?"
    # `date` and git write the year after the time, on either side of the zone.
    r"(?P<year> \d{4}\b)? ?(?P<zone>.*?)(?P<late_year> \d{4})?$"
)
_OFFSET = re.compile(
    r"(?i)(?:UTC|GMT)? ?([+-])(\d\d?):?([0-5]\d)?(?: ?(?:[A-Z]{3,5}|[(\[].*[)\]]))?"
)
_YEAR_FIRST = re.compile(r"(\d{4})[-/.] ?(\d\d?)[-/.] ?(\d\d?)|(\d{4})(\d\d)(\d\d)")
_YEAR_LAST = re.compile(r"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d)")
_DEFAULTS = (datetime(2000, 1, 1), datetime(2004, 3, 3))  # noqa: DTZ001


class TimestampParts(NamedTuple):
    """A timestamp's text, split up. A part that the text lacks is empty, or None."""

    weekday: str
    """Its first three letters, in lower case."""
    day: str
    since_midnight: timedelta | None
    zone: str

    def on(self, day: date) -> datetime:
        """This time of day on a date, with no zone."""
        return datetime.combine(day, time()) + (self.since_midnight or timedelta())


def split_timestamp(text: str) -> TimestampParts:
    """Split a timestamp into its parts; raises ValueError for an impossible time of day."""
    [(weekday, text), *_] = _WEEKDAY.findall(" ".join(text.split()))
    if not (found := _CLOCK.search(text)):
        return TimestampParts(weekday.lower(), text, None, "")
    hour, minute, second = (int(found[part] or 0) for part in ("hour", "minute", "second"))
    if found["half"] and hour <= 12:
        hour = hour % 12 + 12 * (found["half"].lower() == "p")
    elif found["half"] and (not found["minute"] or found["half"].lower() == "a"):
        hour = 99  # Exports do write `18:20 PM`, but `13pm` and `18:20 AM` are mistakes.
    if minute > 59 or second > 60 or (hour, minute, second) > (24, 0, 0):
        raise ValueError("has no such time of day; they run from 00:00 to 23:59")
    micro = int((found["fraction"] or "")[:6].ljust(6, "0"))
    clock = timedelta(hours=hour, minutes=minute, seconds=second, microseconds=micro)
    day = text[: found.start()] + (found["year"] or found["late_year"] or "")
    return TimestampParts(weekday.lower(), day, clock, found["zone"])


@lru_cache(maxsize=4096)
def possible_dates(text: str) -> dict[Order, date]:
    """The dates that the text could be, by the order of its fields; empty if it is not a date.

    Raises ValueError if it has the form of a date but is not in the calendar.
    """
    if found := _YEAR_FIRST.fullmatch(text):
        return {"ymd": _date(*(int(part) for part in found.groups() if part))}
    if found := _YEAR_LAST.fullmatch(text):
        first, second, year = map(int, found.groups())
        year += 0 if year >= 100 else 2000 if year < 70 else 1900
        if max(first, second) <= 12:
            return {"dmy": _date(year, second, first), "mdy": _date(year, first, second)}
        return {"dmy" if first > 12 else "mdy": _date(year, *sorted((first, second)))}
    numbers = re.findall(r"\d+", text)
    if sorted(map(len, numbers)) not in ([1, 2], [2, 2], [1, 4], [2, 4]):
        return {}
    try:
        # A field that the text lacks comes from the default, and so differs between the two.
        [day] = {parser.parse(text, default=default, ignoretz=True) for default in _DEFAULTS}
    except ValueError:
        return {}
    return {"month name": day.date()}


def possible_moments(naive: datetime, named: str, zone: tzinfo) -> list[datetime]:
    """The moments that a time could be in the `named` zone or, if that is empty, in `zone`.

    There are two where a clock change repeats or skips the time, and none if the name is unclear.
    An abbreviation such as CST has several meanings, so only those of `zone` are understood.
    """
    if fixed := fixed_zone(named):
        return [naive.replace(tzinfo=fixed)]
    if "/" in named:
        with suppress(ZoneInfoNotFoundError, ValueError, OSError):
            zone = ZoneInfo(named)
    by_offset: dict[timedelta | None, datetime] = {}
    for moment in (naive.replace(tzinfo=zone, fold=fold) for fold in (0, 1)):
        if named.lower() in ("", str(zone).lower(), str(moment.tzname()).lower()):
            by_offset.setdefault(moment.utcoffset(), moment)
    return list(by_offset.values())


def fixed_zone(text: str) -> tzinfo | None:
    """The zone for `Z`, `UTC`, `+01:00` or `GMT-5`; None for anything else."""
    if text.upper().strip("()") in ("Z", "UTC", "GMT"):
        return UTC
    if (found := _OFFSET.fullmatch(text)) and int(found[2]) < 24:
        offset = timedelta(hours=int(found[2]), minutes=int(found[3] or 0))
        return timezone(-offset if found[1] == "-" else offset)
    return None


def _date(year: int, month: int, day: int) -> date:
    if not year or not 1 <= month <= 12:
        raise ValueError("is not a day of the calendar; check its year and month")
    nearest = date(year, month, 1) + relativedelta(day=day)
    if nearest.day != day:
        raise ValueError(f"is not a day of the calendar; did you mean {nearest}?")
    return nearest
