"""What a volume finding says happened, how much it weighs, and declared busy days."""

from datetime import date

import pytest

from tablewatch.config.keys.volume import Bounds
from tests.detector.checks.volume.rig import Table, growing, rebuilt, sharded

SALE = frozenset({date(2026, 2, 3)})


@pytest.mark.parametrize(
    ("times", "headline", "gross", "rising"),
    [
        (2, "doubled", True, True),
        (3, "tripled", True, True),
        (10, "grew 10-fold", True, True),
        (1.6, "has more rows than usual", False, True),
        (0.65, "has fewer rows than usual", False, False),
        (0.25, "is missing 75% of its rows", True, False),
        (0, "was emptied", True, False),
    ],
)
def test_a_rebuild_is_gross_only_when_it_about_doubles_or_halves_the_table(
    times, headline, gross, rising
):
    table = rebuilt()
    found = table.hold(int(table.baseline.size * times))
    assert (found.headline, found.gross, found.rising) == (headline, gross, rising)
    assert found.learned


@pytest.mark.parametrize(
    ("rows", "headline", "gross"),
    [
        (400, "loaded fewer rows than usual", False),
        (3000, "loaded more rows than usual", False),
        (0, "loaded nothing", True),
    ],
)
def test_an_odd_load_is_weighed_against_the_whole_table(rows, headline, gross):
    found = growing().add(rows)
    assert (found.headline, found.gross) == (headline, gross)


def test_a_load_of_the_whole_table_again_doubles_it_even_on_a_busy_day():
    table = growing(busy_days=SALE)
    found = table.add(table.baseline.size)
    assert (found.headline, found.gross) == ("doubled", True)


def test_a_declared_bound_is_not_learned_and_holds_on_a_busy_day():
    found = growing(bounds=Bounds(max_rows_per_load=2000), busy_days=SALE).add(3000)
    assert (found.headline, found.learned, found.rising) == ("loaded too many rows", False, False)


def test_a_busy_day_and_the_load_after_it_may_rise_and_teach_nothing():
    table = growing(busy_days=SALE)
    samples = table.baseline.samples
    assert [table.add(4000).status for _ in range(3)] == ["OK", "OK", "FAILING"]
    assert table.baseline.samples == samples


def test_a_busy_day_excuses_no_fall():
    assert growing(busy_days=SALE).add(100).status == "FAILING"


def test_a_busy_days_shard_may_be_large():
    every_day = frozenset(date(2026, 2, day) for day in range(1, 6))
    assert sharded().shard(5000).status == "FAILING"
    assert sharded(busy_days=every_day).shard(5000).status == "OK"


def test_an_open_rise_does_not_hide_a_short_load():
    table = growing()
    rise, short = table.add(9000), table.add(100)
    assert (short.headline, short.rising) == ("loaded fewer rows than usual", False)
    assert short.since > rise.since


def test_a_table_that_doubles_is_news_while_an_odd_load_is_open():
    table = growing()
    rise, doubled = table.add(9000), table.add(table.rows)
    assert (doubled.headline, doubled.since > rise.since) == ("doubled", True)


def test_a_holiday_excuses_neither_doubling_nor_emptying_a_table_that_keeps_its_rows():
    table = growing(holidays=SALE)
    assert table.add(table.rows).headline == "doubled"
    for times, headline in ((2, "doubled"), (0, "was emptied")):
        steady = Table(50_000, holidays=SALE)
        for _ in range(28):
            steady.hold(round(steady.random.gauss(50_000, 300)))
        assert steady.hold(50_000 * times).headline == headline
    assert rebuilt(holidays=SALE).hold(0).status == "OK"  # It may hold only that day's rows.
