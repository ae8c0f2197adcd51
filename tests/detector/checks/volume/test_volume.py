"""What the volume check flags, what it lets pass, and how its findings close."""

from datetime import date, timedelta
from math import sin, tau

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from tablewatch.config.keys.volume import Bounds
from tablewatch_detector.checks.volume import (
    VolumeBaseline,
    VolumeReading,
    VolumeSettings,
    accept,
    age,
    observe,
)
from tablewatch_detector.checks.volume.band import learned_band
from tablewatch_detector.checks.volume.samples import unpack
from tests.detector.checks.volume.rig import MONDAY, Table, growing, rebuilt, sharded


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        (100, "the load on Tue 3 Feb 2026 06:00 UTC added 100 rows, too few"),
        (2000, "the load on Tue 3 Feb 2026 06:00 UTC added 2,000 rows, too many"),
        (0, "the write on Tue 3 Feb 2026 06:00 UTC added nothing"),
        (-60_000, "the write on Tue 3 Feb 2026 06:00 UTC removed 60,000 rows"),
    ],
)
def test_an_odd_load_is_flagged_and_a_normal_one_does_not_repair_it(rows, said):
    table = growing()
    found = table.add(rows)
    band = " (expected 742 to 1,483 rows a load)" if rows >= 0 else ""
    assert (found.status, found.reason, found.since) == ("FAILING", said + band, table.at)
    assert table.add(1000) == found
    assert table.add(2000, hours=48) == found


@pytest.mark.parametrize(
    ("odd", "repair", "hours"),
    [(100, 1900, 24), (100, 900, 3), (0, 1000, 3), (2000, -1000, 3), (2000, 0, 24)],
)
def test_a_load_is_fixed_when_it_is_undone(odd, repair, hours):
    table = growing()
    assert table.add(odd).status == "FAILING"
    found = table.add(repair, hours)
    assert (found.status, found.accepted) == ("OK", False)
    assert table.add(1000, 24 - hours % 24).status == "OK"


@pytest.mark.parametrize("rows", [400, 2000])
def test_a_rebuilt_table_is_judged_by_its_size_and_fixed_by_a_good_rebuild(rows):
    table = rebuilt()
    assert f"left {rows:,} rows" in table.hold(rows).reason
    assert table.hold(rows).reason.endswith("1 odd write since")
    assert table.hold(1000).status == "OK"


def test_a_learned_finding_goes_to_the_digest_unless_the_table_is_critical_or_emptied():
    assert growing().add(5).tier == "info"
    assert growing(tier="critical").add(5).tier == "critical"
    assert growing().hold(0).tier == "warning"


def test_an_emptied_table_needs_no_history():
    found = Table(5).hold(0)
    assert found.reason == "emptied on Tue 6 Jan 2026 06:00 UTC; it held 5 before"


def test_a_collapse_is_seen_in_bytes_when_there_is_no_row_count():
    table = Table(None)
    for days, size in enumerate([40_000, 40_050, 60]):
        table.at += timedelta(days=days)
        table.baseline = observe(
            table.baseline, VolumeReading(table.at, size_bytes=size), table.terms
        )
    assert table.found().reason.startswith("fell to 60 bytes")


def test_a_table_caught_between_truncate_and_load_raises_nothing():
    table = growing()
    for _ in range(4):
        rows = table.rows
        table.hold(0, hours=23.9)
        assert table.found(after=timedelta(minutes=2)).status == "UNKNOWN"
        assert table.hold(rows + 1000, hours=0.1).status == "OK"
    assert table.hold(0).status == "FAILING"


def test_new_loads_do_not_fix_an_emptied_table_but_restoring_it_does():
    table = growing(rows=10_000)
    rows, emptied = table.rows, table.hold(0)
    found = table.add(1000)
    assert (found.status, found.tier, found.since) == ("FAILING", "warning", emptied.since)
    assert table.add(rows, hours=2).status == "OK"


def test_a_small_load_does_not_fix_an_emptied_table_that_has_no_history():
    table = Table(10_000)
    emptied, found = table.hold(0), table.add(1000)
    assert (found.status, found.since) == ("FAILING", emptied.since)
    assert found.reason.endswith("only partly filled again: 1,000 of 10,000 rows")
    assert table.hold(10_500).status == "OK"


def test_restoring_an_emptied_table_as_it_was_fixes_it():
    table = growing()
    rows = table.rows
    table.hold(0, hours=20)
    assert table.hold(rows, hours=2).status == "OK"


def test_a_table_that_is_emptied_by_habit_stops_being_flagged():
    table = Table(500)
    seen = [table.hold(rows, hours=12).status for _ in range(60) for rows in (0, table.about(500))]
    assert seen.count("FAILING") == 2


def test_coming_back_from_a_habitual_emptying_is_no_odd_write():
    table = Table(10_000)
    for write in range(60):
        table.hold(10_000 + write * 50 * (-1) ** (write // 20), hours=1)
    rows = table.rows
    for _ in range(2):
        assert table.hold(0, hours=1).status == "FAILING"
        assert table.hold(rows, hours=1).status == "OK"
    for _ in range(12):
        assert table.hold(0, hours=1).status == "OK"
    assert table.hold(rows, hours=1).status == "OK"
    assert table.hold(rows * 3, hours=1).status == "FAILING"


def test_a_month_to_date_table_stops_being_flagged_when_it_starts_again():
    table, opened = Table(5000), set()
    for _ in range(365):
        kept = 0 if (table.at + timedelta(days=1)).day == 1 else table.rows
        opened.add(table.hold(kept + table.about(1000)).since)
    assert len(opened - {None}) == 2


def test_updates_that_became_a_habit_do_not_hide_a_short_load():
    table, seen = growing(), []
    for _ in range(4):
        seen.append(table.add(0).status)
        table.accept()
        table.usually(table.add, 1000)
    assert seen == ["FAILING", "FAILING", "OK", "OK"]
    assert table.add(100).status == "FAILING"


def test_a_steady_hourly_table_can_be_doubled():
    table = Table()
    table.usually(lambda rows: table.add(rows + table.random.randint(-150, 150), 1), 1000, 500)
    assert table.add(2000, hours=1).status == "FAILING"


@pytest.mark.parametrize("days", [2, 3, 10])
def test_several_loads_in_one_step_are_not_doubled_and_are_not_learned_as_one(days):
    table = growing()
    assert table.add(1000 * days, hours=24 * days).status == "OK"
    assert table.add(2000).status == "FAILING"


def test_a_backfill_while_learning_does_not_hide_a_doubled_load():
    table = Table()
    table.add(500_000)
    assert table.usually(table.add, 1000, times=15).add(2000).status == "FAILING"


@pytest.mark.parametrize("write", ["add", "hold", "shard"])
@pytest.mark.parametrize("start", range(7))
def test_weekends_are_learned_without_a_finding(write, start):
    table = Table(None)
    table.at, table.rows = table.at + timedelta(days=start), 0
    write = getattr(table, write)
    while table.at < MONDAY + timedelta(days=39):  # Until a Friday.
        weekend = table.at.weekday() in (4, 5)
        assert write(table.about(2000 if weekend else 10_000)).status == "OK"
    assert write(10_000).status == "FAILING"


def test_a_weekday_table_can_be_doubled_on_a_monday():
    table = Table()
    for _ in range(5):
        table.usually(table.add, 1000, times=4)
        assert table.add(1000, hours=72).status == "OK"
    assert table.usually(table.add, 1000, times=4).add(2000, hours=72).status == "FAILING"


def test_an_hourly_table_with_nights_and_weekends_raises_nothing_until_it_adds_nothing():
    table = Table()
    for hour in range(24 * 30):
        rows = 5000 * (1.2 + sin(tau * hour / 24)) * (0.3 if table.at.weekday() > 4 else 1)
        assert table.add(table.about(rows), hours=1).status == "OK"
    assert table.add(0, hours=1).status == "FAILING"


@pytest.mark.parametrize(
    "change",
    [lambda r: 0, lambda r: r.randint(-900, 900), lambda r: r.choice([0, 0, 0, 3, 40, -2])],
    ids=["constant", "rolling window", "merged"],
)
def test_a_table_that_hardly_grows_is_flagged_only_when_it_doubles(change):
    table = Table()
    assert {table.add(change(table.random)).status for _ in range(200)} == {"OK"}
    assert table.hold(table.rows * 2).status == "FAILING"


def test_small_counts_may_vary_widely():
    table = Table(10)
    assert {table.add(table.random.randint(0, 6)).status for _ in range(200)} == {"OK"}


def test_a_table_that_always_gains_one_row_is_flagged_when_it_gains_none():
    table = Table(10)
    assert table.usually(table.add, 1).add(0).status == "FAILING"


def test_holidays_and_the_loads_that_hold_them_raise_nothing_and_teach_nothing():
    table = growing(holidays=frozenset({date(2026, 2, 3)}))
    samples = table.baseline.samples
    assert [table.add(10).status for _ in range(3)] == ["OK", "OK", "FAILING"]
    assert table.baseline.samples == samples


def test_sensitivity_moves_the_band():
    found = [growing(sensitivity=each) for each in ("low", "normal", "high")]
    assert [table.add(700).status for table in found] == ["OK", "FAILING", "FAILING"]
    assert growing().add(790).status == "OK"
    assert growing(sensitivity="high").add(790).status == "FAILING"


@pytest.mark.parametrize(
    ("make", "write"), [(growing, "add"), (rebuilt, "hold"), (sharded, "shard")]
)
@pytest.mark.parametrize("following", [1000, 3000])
def test_after_accepting_either_the_old_or_the_new_level_may_go_on(make, write, following):
    table = make()
    write = getattr(table, write)
    assert write(3000).status == "FAILING"
    assert table.accept().accepted
    assert write(following).accepted
    assert not table.usually(write, following).found().accepted
    assert write(following * 3).status == "FAILING"


def test_a_replayed_accept_does_not_cover_a_later_finding():
    table = growing()
    commanded = table.at
    table.add(5)
    assert accept(table.baseline, commanded) is table.baseline


def test_a_lasting_change_is_one_finding_that_ages_out_below_the_critical_tier():
    table = growing()
    found = [table.add(table.about(300)) for _ in range(30)]
    assert [each.status for each in found] == ["FAILING"] * 7 + ["OK"] * 23
    assert found[7].accepted
    assert table.add(600).status == "FAILING"
    critical = growing(tier="critical")
    assert {critical.add(300).status for _ in range(30)} == {"FAILING"}


def test_a_short_shard_is_fixed_only_by_mending_that_shard():
    table = sharded()
    found, day = table.shard(100), table.at.date()
    assert "still odd: 2026-02-03" in found.reason
    assert table.shard(1000) == table.shard(100, day) == found
    assert table.shard(990, day).status == "OK"
    assert sharded().shard(0).tier == "warning"


def test_bounds_on_rows_apply_at_first_sight_and_keep_the_tables_tier():
    table = Table(50, bounds=Bounds(min_rows=100, max_rows=900))
    found = table.found()
    assert (found.status, found.tier) == ("FAILING", "warning")
    assert found.expected == "expected 100 to 900 rows"
    assert [table.hold(rows).status for rows in (100, 900, 901)] == ["OK", "OK", "FAILING"]
    assert table.accept().accepted
    assert [table.hold(rows).status for rows in (950, 500, 950)] == ["OK", "OK", "FAILING"]


def test_bounds_on_loads_replace_the_learned_band():
    table = growing(bounds=Bounds(min_rows_per_load=100, max_rows_per_load=5000))
    assert [table.add(rows).status for rows in (100, 5000)] == ["OK", "OK"]
    assert table.add(9000, hours=48).status == "OK"
    found = table.add(99)
    assert (found.tier, found.expected) == ("warning", "expected 100 to 5,000 rows a load")
    assert table.add(1000) == found


def test_a_minimum_of_zero_allows_an_empty_table():
    assert Table(bounds=Bounds(min_rows=0)).hold(0).status == "OK"


def test_a_missing_count_is_unknown_and_keeps_an_open_finding():
    table = growing()
    found, rows = table.add(5), table.rows
    assert table.hold(None, hours=0).status == "UNKNOWN"
    assert table.hold(rows, hours=0) == found


def test_nothing_changes_when_nothing_was_written():
    table = growing()
    baseline = table.baseline
    assert observe(baseline, VolumeReading(table.at, table.rows), table.terms) is baseline
    assert observe(baseline, VolumeReading(MONDAY, 7), table.terms) is baseline
    assert age(baseline, table.at, table.settings.tier) is baseline


def test_the_usual_band_can_be_drawn():
    baseline, day = growing().baseline, date(2026, 2, 3).toordinal()
    band = learned_band(baseline, unpack(baseline.samples), day, VolumeSettings())
    assert band.measure == "load"
    assert 700 < band.low < 950 < band.expected < 1050 < band.high < 1600
    assert learned_band(VolumeBaseline(), [], day, VolumeSettings()) is None


@given(
    st.lists(st.tuples(st.integers(0, 200), st.none() | st.integers(0, 10**13)), max_size=40),
    st.sampled_from([(growing, "hold"), (rebuilt, "hold"), (sharded, "shard")]),
)
def test_any_writes_leave_a_small_baseline_that_survives_json(writes, kind):
    table, adapter = kind[0](), TypeAdapter(VolumeBaseline)
    for hours, rows in writes:
        table.at += timedelta(hours=hours)
        getattr(table, kind[1])(rows)
        assert len(adapter.dump_json(table.baseline)) < 1200
    assert adapter.validate_json(adapter.dump_json(table.baseline)) == table.baseline


@pytest.mark.parametrize(("hours", "status"), [(96, "OK"), (72, "FAILING")])
def test_a_weekday_table_may_bring_two_loads_on_monday_only_if_friday_was_missed(hours, status):
    table = Table()
    for _ in range(6):
        for gap in (24, 24, 24, 24, 72):
            table.add(table.about(1000), gap)
    for _ in range(3 if hours == 96 else 4):
        table.add(table.about(1000))
    assert table.add(2000, hours).status == status


def test_a_small_tables_quiet_hours_may_bring_a_single_row():
    table = Table()
    for hour in range(24 * 10):
        table.add(round(30 + 22 * sin(tau * hour / 24)), hours=1)
    assert table.add(1, hours=1).status == "OK"


def test_accepting_a_short_load_does_not_make_later_rises_the_new_level():
    table = growing()
    for rows in (100, 4000, 4000, 4000):
        table.add(rows)
    table.accept()
    assert table.add(4000).status == "FAILING"
