"""A wrong clock, either way, heals by itself or is loud."""

from contextlib import contextmanager
from datetime import timedelta

import pytest

from tablewatch.config import ConfigSource
from tablewatch_console.local.pipeline import Pipeline

TABLE = "acme.shop.orders"
CONFIG = """\
watch: [acme]
state: {state}
rules: [{{match: acme, freshness: 6h, tier: critical}}]
routes: [{{slack: "#alerts"}}]
"""


@contextmanager
def clock_off_by(rig, **offset):
    """Commands run on a wrong clock; BigQuery and Slack keep the right one."""
    right = rig.clock
    rig.clock = lambda: right() + timedelta(**offset)
    yield
    rig.clock = right


def events(rig):
    return [row["event"] for row in rig.rows("history")]


@pytest.mark.parametrize("state", ["state.db", "bigquery://acme/tablewatch"])
def test_after_a_run_with_the_clock_ahead_the_next_repairs_the_state(rig, state):
    rig.config.write_text(CONFIG.format(state=state))
    rig.write(TABLE)
    with clock_off_by(rig, days=30):
        rig.cli("run", "--once")
    status = rig.cli("status")
    assert (status.exit_code, "WRONG CLOCK" in status.stdout) == (3, True)

    rig.write(TABLE)
    repaired = rig.cli("run", "--once")
    assert (repaired.exit_code, "moving it back" in repaired.stderr) == (0, True)
    assert rig.cli("status").exit_code == 0

    posts = len(rig.slack.messages)
    rig.clock.advance("7h")
    rig.cli("run", "--once")
    assert events(rig) == ["FIXED", "STALE", "STALE"]  # The last is dated by the wrong clock.
    [alert] = rig.slack.messages[posts:]
    assert "orders" in alert.plain_text


def test_an_incident_that_opened_under_the_wrong_clock_is_still_reminded_of(rig):
    rig.config.write_text(CONFIG.format(state="state.db"))
    rig.write(TABLE, ago="7h")
    with clock_off_by(rig, days=20):
        rig.cli("run", "--once")
    rig.cli("run", "--once")
    assert (events(rig), len(rig.slack.messages)) == (["STALE"], 1)
    rig.clock.advance("25h")
    rig.cli("run", "--once")
    assert len(rig.slack.messages) == 2


def test_a_run_with_the_clock_behind_is_refused_and_calls_nothing_recovered(rig):
    rig.config.write_text(CONFIG.format(state="state.db"))
    rig.write(TABLE, ago="7h")
    rig.cli("run", "--once")
    with clock_off_by(rig, hours=-3):
        refused = rig.cli("run", "--once")
        assert (refused.exit_code, "behind BigQuery's" in refused.stderr) == (3, True)
        assert rig.cli("status").exit_code == 3
    assert events(rig) == ["STALE"]
    assert rig.cli("run", "--once").exit_code == 0


@pytest.mark.parametrize("command", [("run", "--once"), ("scan",)])
def test_a_clock_that_was_always_behind_is_no_all_clear(rig, command):
    rig.config.write_text(CONFIG.format(state="state.db"))
    rig.write(TABLE, ago="7h")
    with clock_off_by(rig, days=-2):
        refused = rig.cli(*command)
    assert (refused.exit_code, "behind BigQuery's" in refused.stderr) == (3, True)


def test_a_table_that_is_dated_in_the_future_does_not_stop_the_scan(rig):
    rig.config.write_text(CONFIG.format(state="state.db"))
    rig.write(TABLE, ago="7h")
    rig.warehouse.put_table("acme.shop.other", modified=rig.clock() + timedelta(days=2))
    rig.cli("run", "--once")
    assert events(rig) == ["STALE"]


@pytest.mark.parametrize(("days", "side"), [(30, "ahead of"), (-30, "behind")])
def test_a_command_from_a_wrong_clock_is_refused(rig, days, side):
    rig.config.write_text(CONFIG.format(state="state.db"))
    rig.write(TABLE, ago="7h")
    rig.cli("run", "--once")
    with clock_off_by(rig, days=days):
        refused = rig.cli("ack", TABLE)
    assert (refused.exit_code, f"{side} BigQuery's" in refused.stderr) == (3, True)
    rig.clock.advance("2d")  # Scans that have stopped are no reason to refuse.
    assert rig.cli("ack", TABLE).exit_code == 0


def test_a_wake_up_with_the_clock_ahead_does_not_end_the_reminders(rig):
    rig.config.write_text(CONFIG.format(state="state.db"))
    rig.write(TABLE, ago="7h")
    rig.cli("run", "--once")
    ahead = rig.clock() + timedelta(days=30)
    Pipeline(ConfigSource(str(rig.config)), lambda: ahead).wake()
    assert len(rig.slack.messages) == 2
    rig.clock.advance("1h")
    assert "moving it back" in rig.cli("run", "--once").stderr
    rig.clock.advance("4d")
    rig.cli("run", "--once")
    assert len(rig.slack.messages) == 3


def test_a_run_weeks_ahead_is_refused_and_accepts_nothing_but_a_long_pause_is_not(rig):
    rig.config.write_text(CONFIG.format(state="state.db").replace("critical", "warning"))
    for rows in (5000, 0, 0):
        rig.warehouse.put_table(TABLE, modified=rig.clock(), rows=rows)
        rig.cli("run", "--once")
        rig.clock.advance("1h")
    assert events(rig) == ["FAILING"]
    with clock_off_by(rig, days=30):
        refused = rig.cli("run", "--once")
    assert (refused.exit_code, "ahead of BigQuery's" in refused.stderr) == (3, True)
    rig.cli("run", "--once")
    assert events(rig) == ["FAILING"]
    rig.clock.advance("30d")
    rig.cli("run", "--once")
    assert "STALE" in events(rig)
