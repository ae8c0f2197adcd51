"""Replays the volume check on a table's row counts and sizes."""

from collections.abc import Iterator
from datetime import datetime

from tablewatch.config import Config
from tablewatch.messages.findings import Event, Finding, Status
from tablewatch_console.backtest.alerts import Alert
from tablewatch_console.backtest.inputs import TableHistory
from tablewatch_detector.api import (
    ACCEPTED_AFTER,
    SETTLING,
    VolumeBaseline,
    VolumeReading,
    VolumeSettings,
    observe_volume,
)
from tablewatch_detector.api import age_volume as age
from tablewatch_detector.api import volume_finding as finding


def counted_writes(table: TableHistory) -> list[VolumeReading]:
    """The writes with a count that the check can use. Declared bounds need a row count."""
    rule = table.policy.settings.volume
    return [
        VolumeReading(at, rows, size)
        for at, size, rows in table.updates
        if rule != "off" and (rows is not None or (size is not None and rule == "auto"))
    ]


def volume_alerts(table: TableHistory, config: Config, end: datetime) -> Iterator[Alert]:
    """An alert for each run of failing verdicts. An unknown one neither opens nor ends it."""
    steps: list[tuple[datetime, Finding]] = []
    for now, found in _verdicts(table, config, end):
        if found.status.is_problem and (not steps or found.tier.rank > steps[-1][1].tier.rank):
            steps.append((now, found))
        elif found.status is Status.OK and steps:
            yield Alert(steps, now, Event.ACCEPTED if found.accepted else Event.FIXED)
            steps = []
    if steps:
        yield Alert(steps)


def _verdicts(
    table: TableHistory, config: Config, end: datetime
) -> Iterator[tuple[datetime, Finding]]:
    """The verdict at each write, and whenever time alone may change it before the next."""
    settings, writes, baseline = table.policy.settings, counted_writes(table), VolumeBaseline()
    bounds = None if isinstance(settings.volume, str) else settings.volume
    volume_settings = VolumeSettings(
        config.timezone,
        config.holidays_for(settings),
        settings.sensitivity,
        bounds,
        frozenset(config.busy_days),
    )
    for index, write in enumerate(writes, 1):
        baseline = observe_volume(baseline, write, volume_settings)
        now, settled = write.at, write.at + SETTLING
        # Run on past the end, so that a drop in the last write has time to be reported.
        until = writes[index].at if index < len(writes) else max(end, settled + SETTLING)
        while now < until:
            baseline = age(baseline, now, settings.tier)
            found = finding(baseline, table.label, settings, volume_settings, now)
            yield now, found
            if found.status is Status.OK:
                break
            rechecks = (settled, (found.since or write.at) + ACCEPTED_AFTER)
            now = min((at for at in rechecks if at > now), default=until)
