"""Delays in simulated time, which do not depend on the machine."""

import re

import pytest

from tests.simulation import lateness
from tests.simulation.lateness import CAPACITY, LOADS, measure


@pytest.mark.parametrize("load", LOADS, ids=lambda load: load.name)
def test_everyone_is_told_within_three_minutes(load):
    assert max(measure(load, seed=0)) < 180


def test_slower_commits_make_later_alerts(monkeypatch):
    usual = measure(LOADS[0], seed=0)
    monkeypatch.setattr(lateness, "STATEMENT", 4.0)
    assert min(measure(LOADS[0], seed=0)) > max(usual)


def test_the_capacity_is_that_of_a_deployment(request):
    module = request.config.rootpath / "infra/module"
    text = (module / "main.tf").read_text()
    events = re.findall(r"concurrency += (\d{3})", (module / "services.tf").read_text())
    others = re.findall(r'var.max_instances, "\w+", (\d+)', text)
    assert tuple(map(int, [*events, *others])) == CAPACITY
