"""A volume baseline as a finding."""

from datetime import UTC, date, datetime, timedelta

from tablewatch.config.model import Settings
from tablewatch.copying import replace
from tablewatch.messages.findings import Finding, Status, Tier
from tablewatch.text import counted
from tablewatch.times import describe_time, time_tag
from tablewatch_detector.checks.volume.band import LEAST_SAMPLES
from tablewatch_detector.checks.volume.baseline import (
    DOUBLED,
    NEARLY_EMPTY,
    SETTLING,
    Unit,
    VolumeAnomaly,
    VolumeBaseline,
    VolumeSettings,
)
from tablewatch_detector.checks.volume.samples import sample_count

CHECK = "volume"
STILL_LEARNING = "not emptied; its usual volume is still being learned"
_KEPT = "expected to keep its data"
_ACCEPTED_SECONDS = timedelta(days=7).total_seconds()


def finding(
    baseline: VolumeBaseline,
    table: str,
    settings: Settings,
    terms: VolumeSettings,
    now: datetime,
    before: VolumeBaseline | None = None,
) -> Finding:
    """The verdict on a table. `settings` gives its tier, owner and runbook.

    `before` is the previous scan's baseline: a loss that is in it is not a reload in progress.
    """
    breached = baseline.breached and not baseline.breach_accepted and terms.bounds
    uncounted = baseline.size is None or not baseline.counted
    if baseline.anomaly or baseline.emptied or breached or uncounted:
        return _not_ok(baseline, table, settings, terms, now, before)
    rise, week_ago = baseline.excused, now.timestamp() - _ACCEPTED_SECONDS
    accepted = baseline.accepted > week_ago or baseline.breach_accepted
    if rise and rise.last > week_ago and rise.last >= baseline.accepted:
        reason = f"more rows than usual on {_when(rise.last, terms)}, taken as a {rise.cause}"
    elif accepted:
        reason = "the change in volume was accepted as the new normal"
    elif terms.bounds:
        reason = "within its bounds"
    elif sample_count(baseline.samples) < LEAST_SAMPLES:
        reason = STILL_LEARNING
    else:
        reason = "in line with its usual volume"
    return Finding(
        table=table,
        check=CHECK,
        status=Status.OK,
        tier=settings.tier,
        reason=reason,
        owner=settings.owner,
        runbook=settings.runbook,
        accepted=accepted,
    )


def _not_ok(
    baseline: VolumeBaseline,
    table: str,
    settings: Settings,
    terms: VolumeSettings,
    now: datetime,
    before: VolumeBaseline | None,
) -> Finding:
    known = [each.since for each in (before.emptied, before.anomaly) if each] if before else []

    def found(
        status: Status,
        reason: str,
        since: int | None = None,
        expected: str | None = None,
        tier: Tier = settings.tier,
    ) -> Finding:
        return Finding(
            table=table,
            check=CHECK,
            status=status,
            tier=tier,
            reason=reason,
            owner=settings.owner,
            runbook=settings.runbook,
            since=None if since is None else _moment(since),
            expected=expected,
            expectable=status is Status.FAILING,
        )

    def settled(since: int) -> bool:
        # A time in the future says nothing about how long ago the write was.
        return since in known or not timedelta(0) <= now - _moment(since) < SETTLING

    size, unit, emptied, anomaly = baseline.size, baseline.unit, baseline.emptied, baseline.anomaly
    if size is None or not baseline.counted:
        return found(Status.UNKNOWN, f"the table's {unit} count is not known")
    if emptied and settled(emptied.since):
        what = f"fell to {counted(size, unit)}" if size else "emptied"
        reason = f"{what} on {_when(emptied.since, terms)}; it held {emptied.size_before:,} before"
        if size >= emptied.size_before * NEARLY_EMPTY:
            held = f"{size:,} of {counted(emptied.size_before, unit)}"
            reason = (
                f"emptied on {_when(emptied.since, terms)}, and only partly filled again: {held}"
            )
        before_it = f"{counted(emptied.size_before, unit)} until {time_tag(_moment(emptied.since))}"
        return replace(
            found(Status.FAILING, reason, emptied.since, _KEPT),
            headline="was emptied",
            detail=f"it held {before_it}" + (f", and now holds {size:,}" if size else ""),
            learned=not (terms.bounds and size < (terms.bounds.min_rows or 0)),
            gross=True,
        )
    if baseline.breached and not baseline.breach_accepted and terms.bounds and not emptied:
        wanted = _range(terms.bounds.min_rows or 0, terms.bounds.max_rows, unit)
        when, holds = (
            _when(baseline.breached, terms),
            f"holds {counted(size, unit)} (expected {wanted})",
        )
        return replace(
            found(
                Status.FAILING,
                f"{holds}; out of bounds since {when}",
                baseline.breached,
                f"expected {wanted}",
            ),
            headline=f"has too {'few' if size < (terms.bounds.min_rows or 0) else 'many'} rows",
            detail=f"it {holds}, since {time_tag(_moment(baseline.breached))}",
        )
    if anomaly and (not anomaly.drop or settled(anomaly.since)):
        keeps_tier = anomaly.declared or anomaly.emptied or settings.tier is Tier.CRITICAL
        side = "too few" if anomaly.value < anomaly.low else "too many"
        reason, expected = _described(
            anomaly, unit, f"on {_when(anomaly.since, terms)}", f", {side}"
        )
        headline, gross = _headline(anomaly, size)
        return replace(
            found(
                Status.FAILING,
                reason,
                anomaly.since,
                expected,
                settings.tier if keeps_tier else Tier.INFO,
            ),
            headline=headline,
            detail=_described(anomaly, unit, f"at {time_tag(_moment(anomaly.since))}", "")[0],
            learned=not anomaly.declared,
            gross=gross,
            rising=anomaly.is_rise,
        )
    pending = emptied or anomaly
    assert pending is not None
    when = _when(pending.since, terms)
    reason = f"shrank on {when}; it may be being reloaded, so the next scan will tell"
    return found(Status.UNKNOWN, reason)


def _headline(anomaly: VolumeAnomaly, size: int) -> tuple[str, bool]:
    """What happened to the table, and whether that is gross."""
    rose, by_load = anomaly.value >= anomaly.low and not anomaly.drop, anomaly.measure == "load"
    if anomaly.emptied:
        return ("has an empty shard" if anomaly.measure == "shard" else "was emptied"), True
    if anomaly.declared:
        return f"{'loaded' if by_load else 'has'} too {'many' if rose else 'few'} rows", False
    factor = anomaly.factor(size)
    if rose and factor >= DOUBLED:
        whole = "has a shard that " if anomaly.measure == "shard" else ""
        return whole + {2: "doubled", 3: "tripled"}.get(
            round(factor), f"grew {factor:,.0f}-fold"
        ), True
    if not rose and factor <= 1 / DOUBLED:
        return f"is missing {min(1 - factor, 0.99):.0%} of its rows", True
    if by_load and anomaly.value <= 0:
        return (
            "lost rows" if anomaly.value else "loaded nothing"
        ), anomaly.drop or not anomaly.value
    return f"{'loaded' if by_load else 'has'} {'more' if rose else 'fewer'} rows than usual", False


def _described(anomaly: VolumeAnomaly, unit: Unit, when: str, side: str) -> tuple[str, str]:
    """The odd write in words, and what was expected. `side` may follow its amount."""
    amount, wanted = counted(abs(anomaly.value), unit), _range(anomaly.low, anomaly.high, unit)
    if anomaly.measure == "shard":
        text, expected = f"a shard written {when} held {amount}{side}", f"expected {wanted} a shard"
    elif anomaly.emptied:
        text, expected = f"emptied {when}, and only partly filled again", _KEPT
    elif anomaly.measure == "size":
        text, expected = f"the write {when} left {amount}{side}", f"expected {wanted}"
    elif anomaly.value > 0 and not anomaly.drop:
        text, expected = f"the load {when} added {amount}{side}", f"expected {wanted} a load"
    else:
        text = f"the write {when} " + (f"removed {amount}" if anomaly.value else "added nothing")
        expected = _KEPT if anomaly.drop else f"expected {wanted} a load"
    if expected != _KEPT:  # Alerts and listings do not show it by itself.
        text += f" ({expected})"
    if anomaly.shards:
        days = (f"{date.fromordinal(day)}" if day else "others" for day in anomaly.shards)
        text += f"; still odd: {', '.join(days)}"
    elif anomaly.later:
        text += f"; {counted(anomaly.later, 'odd write')} since"
    return text, expected


def _range(low: int, high: int | None, unit: Unit) -> str:
    if high is None:
        return f"at least {counted(low, unit)}"
    return f"{low:,} to {counted(high, unit)}" if low else f"at most {counted(high, unit)}"


def _moment(seconds: int) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def _when(seconds: int, terms: VolumeSettings) -> str:
    return describe_time(_moment(seconds), terms.zone)
