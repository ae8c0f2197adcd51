"""The advice for a noisy table is a rule that the config takes, and that does what it says."""

from datetime import UTC, datetime, timedelta

import pytest
import yaml

from tablewatch.config import Config
from tablewatch.state import open_store
from tablewatch_dashboard.figures.overview import overview
from tablewatch_dashboard.state.snapshot import Snapshot
from tablewatch_detector.checks.freshness.rhythm.history import learn
from tablewatch_detector.lineage import EDGES, Edge
from tests.dashboard.states import State

NAME = "acme.sales.orders 2"


def at(hour):
    return datetime(2026, 3, 2, tzinfo=UTC) + timedelta(hours=hour)


def advice(path, spans, writes=(), rule=None, labels=None, feeds=(), **finding):
    state, rules = State(), [{"match": NAME, **rule}] if rule else []
    state.table(NAME, at(0), history=learn(map(at, writes)), labels=labels or {})
    state.rows[EDGES] += [Edge(NAME, child, "jobs", at(140)) for child in feeds]
    for began, ended in spans:
        state.incident(NAME, at(began), at(began), at(ended), **finding)
    config = state.save(path / "s.db", rules=rules)
    *_, effect, line = overview(Snapshot(open_store(config), config, at(150)))["advice"][1]
    if line:
        [rule] = yaml.safe_load(line)
        Config.model_validate({"watch": ["acme"], "rules": [rule]})
        assert rule.pop("match") == NAME
    return effect, line and rule


def test_a_limit_covers_the_usual_lateness_but_not_an_outage(tmp_path):
    spans, writes = [(6, 7), (13, 15), (21, 90)], [0, 7, 15, 90]
    assert advice(tmp_path, spans, writes, {"freshness": "6h"}) == (
        "Would have spared 2 of 3 stale incidents.",
        {"freshness": "9h"},
    )


def test_a_limit_that_replaces_a_rhythm_outlasts_its_weekend(tmp_path):
    _, rule = advice(tmp_path, [(6, 7), (13, 15)], [0, 7, 15, 80])
    assert rule == {"freshness": "3d"}


def test_a_schedule_keeps_its_cron_and_gets_more_grace(tmp_path):
    given = {"freshness": {"cron": "0 6 * * *", "grace": "1h"}}
    _, rule = advice(tmp_path, [(7, 8), (31, 33.5)], rule=given)
    assert rule == {"freshness": {"cron": "0 6 * * *", "grace": "4h"}}


@pytest.mark.parametrize(
    ("finding", "words", "rule"),
    [
        ({"cause": "acme.raw.orders"}, "Start with acme.raw.orders", None),
        ({"check": "reported:1"}, "People reported", None),
        ({"check": "schema"}, "stops watching", {"schema": False}),  # As YAML reads `off`.
        ({"check": "unique_key"}, "daily digest.", {"tier": "info"}),
        ({"check": "unique_key", "labels": {"tablewatch_tier": "critical"}}, "its label", None),
        ({"check": "unique_key", "feeds": ["acme.d.t"]}, "unless a table down", {"tier": "info"}),
    ],
)
def test_other_noise_gets_other_advice(tmp_path, finding, words, rule):
    effect, given = advice(tmp_path, [(1, 2), (5, 6)], **finding)
    assert (words in effect, given) == (True, rule)
