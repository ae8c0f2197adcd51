"""Accepting a change of volume, by a command or after a week."""

from datetime import UTC, datetime, timedelta

from tablewatch.copying import replace
from tablewatch.messages.findings import Tier
from tablewatch_detector.checks.volume.band import with_extreme
from tablewatch_detector.checks.volume.baseline import VolumeAnomaly, VolumeBaseline

ACCEPTED_AFTER = timedelta(days=7)
_NEW_LEVEL_AFTER = 3


def accept(baseline: VolumeBaseline, at: datetime) -> VolumeBaseline:
    """Close what was wrong at the time of the command, so that a replay accepts nothing newer."""
    asked, anomaly = int(at.timestamp()), baseline.anomaly
    if anomaly and anomaly.streak and baseline.written > asked:
        return baseline  # Another odd write has come since, which whoever asked has not seen.
    return _close(baseline, asked, asked)


def age(baseline: VolumeBaseline, now: datetime, tier: Tier) -> VolumeBaseline:
    """Accept what has been wrong for a week, unless the table's own tier is critical."""
    if tier is Tier.CRITICAL or not baseline.is_open:
        return baseline
    return _close(baseline, int((now - ACCEPTED_AFTER).timestamp()), int(now.timestamp()))


def _close(baseline: VolumeBaseline, begun_by: int, now: int) -> VolumeBaseline:
    anomaly, emptied = baseline.anomaly, baseline.emptied
    if anomaly and anomaly.since <= begun_by:
        baseline = replace(baseline, anomaly=None, accepted=now)
        if not anomaly.declared:
            baseline = _learn_from(baseline, anomaly)
    if emptied and emptied.since <= begun_by:
        empties = (*baseline.empties[-1:], emptied.since)
        baseline = replace(baseline, emptied=None, empties=empties, samples="", accepted=now)
    if 0 < baseline.breached <= begun_by and not baseline.breach_accepted:
        baseline = replace(baseline, breach_accepted=True, accepted=now)
    return baseline


def _learn_from(baseline: VolumeBaseline, anomaly: VolumeAnomaly) -> VolumeBaseline:
    since, by_load = anomaly.since, anomaly.measure == "load"
    day = datetime.fromtimestamp(since, UTC).toordinal()
    # Purges and updates are recorded apart: they say nothing about the size of a load.
    if by_load and anomaly.drop:
        baseline = replace(baseline, drops=(*baseline.drops[-1:], since))
    elif by_load and anomaly.value <= 0:
        baseline = replace(baseline, idle=day, idles=(*baseline.idles[-1:], since))
    else:
        extremes = with_extreme(baseline, day, anomaly.deviation, by_load)
        baseline = replace(baseline, extremes=extremes)
    if (anomaly.deviation > 0) != (anomaly.value >= anomaly.low):
        return baseline  # Later writes were odd the other way, which is not what was accepted.
    if anomaly.streak >= _NEW_LEVEL_AFTER:  # The old samples no longer describe the table.
        return replace(baseline, samples="", shift=0)
    return replace(baseline, shift=anomaly.deviation if anomaly.streak else 0)
