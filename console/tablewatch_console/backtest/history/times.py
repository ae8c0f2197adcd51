"""Parses a history file's column of timestamps. An ambiguous value is refused."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, tzinfo
from decimal import Decimal
from functools import cached_property

from tablewatch.dates import Order, possible_dates, possible_moments, split_timestamp
from tablewatch_console.backtest.history.counts import scientific

_FIX = "write it like 2026-03-01 06:20:00"
_UNREADABLE = f"is not a date and time; {_FIX}"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)  # noqa: DTZ001

_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ][\d:.]+(?:Z|[+-][\d:]+)?)?|\d{8}T\d{4,6}(?:Z|[+-]\d+)?")
_NUMBER = re.compile(r"\d{1,19}(?:[.,]\d{1,20})?")
_COMPACT = re.compile(r"((?:19|20)\d{6})(\d{4}|\d{6})?")


class TimeReader:
    """Reads one column. Its other values decide whether `01/02/2026` has the day first."""

    def __init__(self, column: Sequence[str], zone: tzinfo) -> None:
        self._column, self._zone = column, zone

    def read(self, text: str) -> datetime:
        """The time in UTC; raises ValueError saying what is wrong and how to fix it."""
        if not text or len(text) > 100:
            raise ValueError(_UNREADABLE if text else "is empty; fill it in or remove the line")
        moment = _from_iso(text) or _from_number(text) or self._from_text(text)
        _check_year(moment)
        return (moment if moment.tzinfo else moment.replace(tzinfo=self._zone)).astimezone(UTC)

    def _from_text(self, text: str) -> datetime:
        parts = split_timestamp(text.lstrip("'"))
        naive = parts.on(_check_year(self._date(parts.day)))
        if moments := possible_moments(naive, parts.zone, self._zone):
            return moments[0]
        raise ValueError(f"has the unclear zone {parts.zone!r}; write an offset such as +01:00")

    def _date(self, text: str) -> date:
        if not (dates := possible_dates(text)):
            raise ValueError(_UNREADABLE)
        needs_order = "dmy" in dates or "mdy" in dates
        if not needs_order or (len(set(dates.values())) == 1 and not self._orders):
            return next(iter(dates.values()))
        # Nobody writes the month first with dots.
        orders: set[Order] = self._orders or ({"dmy"} if "." in text else set())
        if len(orders) == 1:
            return dates[next(iter(orders))]
        why = "the file has both orders" if orders else "no other date in the file tells"
        raise ValueError(f"could have the day or the month first, and {why}; {_FIX}")

    @cached_property
    def _orders(self) -> set[Order]:
        """The orders of day and month in those of the column's dates that allow only one."""
        orders: set[Order] = set()
        for text in self._column:
            with suppress(ValueError):  # It is reported when its own line is read.
                dates = possible_dates(split_timestamp(text[:100].lstrip("'")).day)
                orders.update(dates if len(dates) == 1 else ())
        return orders - {"ymd", "month name"}


def _check_year(day: date) -> date:
    if not 1971 <= day.year < 2200:
        raise ValueError(f"falls in the year {day.year}; correct it or remove the line")
    return day


def _from_iso(text: str) -> datetime | None:
    text = text.replace(" UTC", "Z")
    try:
        return datetime.fromisoformat(text) if _ISO.fullmatch(text) else None
    except ValueError:
        return None


def _from_number(text: str) -> datetime | None:
    """Read `20260301062000`, a spreadsheet's count of days, or Unix time in s, ms, µs or ns."""
    if found := _COMPACT.fullmatch(text):
        return _from_iso(f"{found[1]}T{found[2] or '0000'}")
    number = Decimal(text.replace(",", ".")) if _NUMBER.fullmatch(text) else scientific(text)
    if number is None:
        return None
    if 30_000 <= number < 80_000:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86400))
    for per_second in (1, 10**3, 10**6, 10**9):
        if 10**8 <= number / per_second < 7 * 10**9:
            return _EPOCH + timedelta(microseconds=int(number * 10**6 / per_second))
    return None
