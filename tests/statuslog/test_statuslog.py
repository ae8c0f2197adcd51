import random
from base64 import b64encode
from dataclasses import replace
from datetime import timedelta

import pytest

from tablewatch.budget import Budget
from tablewatch.errors import UnusableMessage
from tablewatch.messages.events import encode
from tablewatch.messages.findings import Status, Tier
from tablewatch.messages.scopes import Scope
from tablewatch.state import Owner
from tablewatch.state.rewind import Rewinder
from tablewatch_statuslog.check_states import latest_scan
from tablewatch_statuslog.tables import CURRENT_STATUS, RECENT_INCIDENTS, SCHEMA
from tests.support.stages import LIMIT, LONG_AGO, START, found, fresh, stale

WRITTEN = START + timedelta(seconds=90)


def play(stages, *scans):
    for findings in scans:
        messages = stages.record(stages.findings(*findings))
    return messages


def test_one_stale_and_one_fixed_each_with_when_it_happened_and_was_noticed(stages):
    play(stages, [stale("t")], [fresh("t", WRITTEN)], [fresh("t", WRITTEN)])
    assert [(row.event, row.happened_at, row.noticed_at) for row in stages.log()] == [
        ("STALE", LONG_AGO + LIMIT, START + timedelta(minutes=1)),
        ("FIXED", WRITTEN, START + timedelta(minutes=2)),
    ]
    assert len({row.incident_id for row in stages.log()}) == 1
    (row,) = stages.rows(CURRENT_STATUS)
    assert (row.table_name, row.status, row.incident_id) == ("p.d.t", "OK", None)


STALE, OK, UNKNOWN, GONE = (
    stale("t"),
    fresh("t", WRITTEN),
    found("t", "UNKNOWN"),
    found("t", "GONE"),
)
FAILING, PASSING = found("t", "FAILING", check="volume"), found("t", "OK", check="volume")


@pytest.mark.parametrize(
    ("rule", "findings", "events"),
    [
        ("staying stale is one event", [STALE, STALE, STALE], ["STALE"]),
        ("unknown opens nothing", [OK, UNKNOWN, OK], []),
        ("unknown closes nothing", [STALE, UNKNOWN, STALE], ["STALE"]),
        ("a longer limit repairs nothing", [STALE, fresh("t", LONG_AGO)], ["STALE", "ACCEPTED"]),
        ("an unwatched table is retired", [STALE, None], ["STALE", "RETIRED"]),
        ("a healthy one goes quietly", [OK, None], []),
        ("going ends a stale table's incident", [STALE, GONE, UNKNOWN, GONE], ["STALE", "GONE"]),
        ("a live table's going is one", [OK, UNKNOWN, GONE, GONE, OK], ["GONE", "FIXED"]),
        ("a dormant one's is not", [found("t", "DORMANT"), GONE], []),
        ("a table may come back stale", [OK, GONE, STALE], ["GONE", "FIXED", "STALE"]),
        ("other checks fail and pass", [FAILING, PASSING], ["FAILING", "FIXED"]),
        ("or are accepted", [FAILING, replace(PASSING, accepted=True)], ["FAILING", "ACCEPTED"]),
        (
            "a write between scans counts",
            [STALE, stale("t", written=WRITTEN, since=WRITTEN)],
            ["STALE", "FIXED", "STALE"],
        ),
        (
            "old data catching up does not",
            [STALE, stale("t", written=LONG_AGO + timedelta(hours=1))],
            ["STALE"],
        ),
    ],
)
def test_transitions(stages, rule, findings, events):
    play(stages, *([finding] if finding else [] for finding in findings))
    assert stages.events() == events, rule
    times = [row.happened_at for row in stages.log()]
    assert times == sorted(times)


def test_a_repeated_or_late_message_changes_nothing_but_states_the_level_again(stages):
    old, new = stages.findings(STALE), stages.findings(OK)
    (first,) = stages.record(old)
    stages.record(new)
    again, late = stages.record(new + old)
    assert stages.events() == ["STALE", "FIXED"]
    assert (again.open, late.open) == ((), ())
    assert [ending.event for ending in late.ended] == ["FIXED"]
    assert first.sequence < again.sequence < late.sequence


def test_a_part_speaks_only_for_its_scope(stages):
    play(stages, [stale("a"), stale("z")])
    (whole,) = stages.findings(fresh("a", WRITTEN))
    (out,) = stages.record([replace(whole, scope=Scope("", "p.d.m"))])
    assert stages.events() == ["STALE", "STALE", "FIXED"]
    assert (out.open, out.counts) == ((), {"OK": 1})


def test_an_incident_that_could_not_be_checked_stays_open_and_says_so(stages):
    (message,) = play(stages, [STALE], [UNKNOWN])
    assert [(each.finding, each.unverified) for each in message.open] == [(STALE, True)]


def test_endings_are_repeated_for_a_week_and_then_forgotten(stages):
    play(stages, [STALE], [OK])
    stages.wait(days=6)
    assert len(play(stages, [OK])[0].ended) == 1
    stages.wait(days=1)
    assert play(stages, [OK])[0].ended == ()
    assert stages.rows(RECENT_INCIDENTS) == []


def test_a_small_message_about_many_open_incidents_is_answered_in_pieces(stages):
    rng, names = random.Random(0), [f"{n:04}" + "x" * 1000 for n in range(800)]
    # Evidence that gzip cannot shrink much.
    play(stages, [stale(name, evidence=b64encode(rng.randbytes(5700)).decode()) for name in names])
    pieces = play(stages, [found(name, "UNKNOWN") for name in names])
    assert len(pieces) == 2
    assert max(len(encode(piece)) for piece in pieces) < 4_000_000
    assert sum(len(piece.open) for piece in pieces) == 800


def test_findings_from_the_future_or_outside_their_scope_are_unusable(stages):
    (message,) = stages.findings(STALE)
    with pytest.raises(UnusableMessage, match="outside"):
        stages.record([replace(message, scope=Scope("q"))])
    stages.wait(days=-1)
    with pytest.raises(UnusableMessage, match="future"):
        stages.record([message])


def test_an_old_message_replayed_after_a_clock_was_ahead_ends_no_incident(stages):
    old = stages.findings(fresh("t", WRITTEN))
    play(stages, [STALE])
    stages.wait(days=30)
    play(stages, [STALE, stale("u")])
    stages.wait(days=-30)
    stages.record(old)
    assert stages.events() == ["STALE", "STALE"]
    play(stages, [STALE, fresh("u", WRITTEN)])
    assert [(row.table_name, row.event) for row in stages.log()][2:] == [("p.d.u", "FIXED")]


@pytest.mark.parametrize(
    "change",
    [
        {"tier": Tier.CRITICAL},
        {"status": Status.DORMANT},
        *({name: "new"} for name in ("reason", "owner", "expected", "source", "evidence", "cause")),
        *({name: START} for name in ("since", "last_write")),
    ],
    ids=lambda change: next(iter(change)),
)
def test_any_change_to_a_healthy_finding_is_stored_and_the_unchanged_are_counted(stages, change):
    other = fresh("u", WRITTEN)
    (message,) = play(stages, [OK, other], [OK, other], [replace(OK, **change), other])
    row = min(stages.rows(CURRENT_STATUS), key=lambda row: row.table_name)
    assert {name: getattr(row, name) for name in change} == change
    assert sum(message.counts.values()) == 2


def test_an_hour_old_message_is_not_applied_by_moving_the_state_back_to_it(stages):
    play(stages, [OK])
    old = stages.findings(STALE)
    stages.wait(hours=1)
    play(stages, [OK])
    stages.wait(days=30)
    play(stages, [OK])
    stages.wait(days=-30)
    stages.record(old)
    assert stages.events() == []
    play(stages, [STALE])
    assert stages.events() == ["STALE"]


def test_a_slow_instance_does_not_move_back_a_state_that_another_has_healed(stages):
    began = stages.now
    stages.wait(hours=1)
    play(stages, [OK])
    healed = stages.store.head(SCHEMA, Budget())
    Rewinder(Owner(stages.store, SCHEMA), SCHEMA, latest_scan).rewind(began, stages.now, Budget())
    assert stages.store.head(SCHEMA, Budget()) == healed
