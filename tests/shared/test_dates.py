from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tablewatch.dates import fixed_zone, possible_dates, possible_moments, split_timestamp

DAY = date(2026, 3, 14)


@pytest.mark.parametrize(
    ("text", "dates"),
    [
        ("2026/3/14", {"ymd": DAY}),
        ("14.03.26", {"dmy": DAY}),
        ("3/14/2026", {"mdy": DAY}),
        ("1/2/2026", {"dmy": date(2026, 2, 1), "mdy": date(2026, 1, 2)}),
        ("14-Mar-26", {"month name": DAY}),
        ("2026 March 14th", {"month name": DAY}),
    ],
)
def test_every_possible_date_is_given_with_its_order(text, dates):
    assert possible_dates(text) == dates


@pytest.mark.parametrize("text", ["March 2026", "14 March", "3 2026", "Mar 2026 5h", "5 6 7", ""])
def test_a_missing_field_is_never_filled_in(text):
    assert possible_dates(text) == {}


@pytest.mark.parametrize(("text", "hours"), [("12 am", 0), ("18:00 PM", 18), ("24:00", 24)])
def test_a_time_of_day_is_counted_from_midnight(text, hours):
    assert split_timestamp(text).since_midnight == timedelta(hours=hours)


def test_utc_plus_one_is_ahead_of_utc():
    assert fixed_zone("UTC+1").utcoffset(None) == timedelta(hours=1)


@pytest.mark.parametrize(
    ("named", "offsets"),
    [("", [2, 1]), ("cet", [1]), ("UTC-3", [-3]), ("Asia/Tokyo", [9]), ("CST", []), ("A/B", [])],
)
def test_a_repeated_hour_has_two_moments_unless_its_zone_is_named(named, offsets):
    naive = datetime.fromisoformat("2026-10-25 02:30")
    moments = possible_moments(naive, named, ZoneInfo("Europe/Berlin"))
    assert [each.utcoffset() / timedelta(hours=1) for each in moments] == offsets
