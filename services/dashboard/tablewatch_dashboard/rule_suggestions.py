"""The rule that is suggested for a table, both on the Trends page and by `incident rule`.

A noisy table gets a rule that would have alerted less, and any other one that would have alerted
sooner.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from itertools import pairwise
from statistics import median_low

from tablewatch.config.keys.freshness import AnyIn, Deadline, NewestRow, Within
from tablewatch.config.model import Settings
from tablewatch.config.policy import TIER_LABEL
from tablewatch.config.suggestion import Suggestion, rounded_up, with_limit
from tablewatch.messages.findings import FRESHNESS, Event, Tier
from tablewatch.times import describe_duration
from tablewatch_dashboard.spans import DEFAULT_DAYS, Span, seconds, span_of
from tablewatch_dashboard.state.snapshot import Snapshot
from tablewatch_detector.api import (
    SCHEMA_CHECK,
    VOLUME_CHECK,
    Profile,
    unpack_history,
    unpack_samples,
)
from tablewatch_statuslog.api import IncidentRecord

_NOISY = 2  # The fewest incidents in a period that make a table noisy.
_OUTAGE = 3  # So many times the usual lateness is an outage, which no limit should hide.
_STEPS = ((3600, 300), (2 * 86400, 3600))  # Round up to 5 min, or from an hour on to whole hours.
_MIN_WRITES = 5
_MARGIN = 1.2
_LEAST_GAIN = timedelta(minutes=15)


def rule_for_period(snapshot: Snapshot, name: str, days: int) -> Suggestion | None:
    """A rule that would have alerted less in the last `days`; None if the table was not noisy."""
    noise = _noise(snapshot, name, days)
    return _quieter(snapshot, name, noise, snapshot.calendar.start_of_last(days)) if noise else None


def rule_for_incident(snapshot: Snapshot, incident: IncidentRecord) -> Suggestion:
    """The table's rule on the Trends page if it is about this incident, else a stricter one."""
    noise = _noise(snapshot, incident.table, DEFAULT_DAYS)
    if incident.id not in (each.id for each in noise):
        return _stricter(snapshot, incident)
    start = snapshot.calendar.start_of_last(DEFAULT_DAYS)
    quieter = _quieter(snapshot, incident.table, noise, start)
    why = (
        f"{incident.table} has had several incidents in {DEFAULT_DAYS} days, so this is the "
        "dashboard's advice for a noisy table. If they were real faults, do not follow it: "
        "`tier: critical` alerts at once, and reminds."
    )
    return Suggestion([why, *quieter.remarks], quieter.config)


def _noise(snapshot: Snapshot, name: str, days: int) -> list[IncidentRecord]:
    """If the table was noisy in the last `days`, the incidents of the check that had the most."""
    start = snapshot.calendar.start_of_last(days)
    recent = [e for e in snapshot.incidents.get(name, ()) if seconds(e.opened.happened_at) >= start]
    if len(recent) < _NOISY:
        return []
    [(check, _)] = Counter(each.check for each in recent).most_common(1)
    return [each for each in recent if each.check == check]


def _quieter(
    snapshot: Snapshot, name: str, incidents: Sequence[IncidentRecord], start: int
) -> Suggestion:
    """A rule that would have spared these incidents, all of one check and after `start`."""
    settings, profile, check = (
        snapshot.settings(name),
        snapshot.profiles.get(name),
        incidents[0].check,
    )
    if incidents[0].is_reported:
        return Suggestion(["People reported these. `tablewatch incident rule` suggests a check."])
    cause, times = Counter(e.opened.cause for e in incidents).most_common(1)[0]
    if cause and times * 2 > len(incidents):
        return Suggestion([f"{times} of {len(incidents)} began upstream. Start with {cause}."])
    if check == FRESHNESS and (limit := _longer_limit(incidents, settings, profile, start)):
        longer, spared = limit
        effect = f"Would have spared {spared} of {len(incidents)} stale incidents."
        return Suggestion.of_rule(effect, name, freshness=with_limit(settings.freshness, longer))
    if check == VOLUME_CHECK and profile and (floor := _row_floor(profile)):
        effect = "Bounds replace the learned band. This is half of the least that it has held."
        return Suggestion.of_rule(effect, name, volume={"min_rows": floor})
    if check == SCHEMA_CHECK:
        effect = "Its columns change often. This stops watching them."
        return Suggestion.of_rule(effect, name, schema=False)
    if profile and settings.tier is not Tier.INFO:
        effect = "moves it to the daily digest"
        if snapshot.lineage.graph.children(name):
            effect += ", unless a table downstream has a higher tier"
        if profile.labels.get(TIER_LABEL) in tuple(Tier):  # The label overrides every rule.
            return Suggestion([f"No limit fits. Setting its label {TIER_LABEL} to info {effect}."])
        return Suggestion.of_rule(f"No limit fits. This {effect}.", name, tier=Tier.INFO.value)
    return Suggestion(["No setting would quiet it; the fault itself needs mending."])


def _stricter(snapshot: Snapshot, incident: IncidentRecord) -> Suggestion:
    """A shorter limit, a higher tier or more frequent scans, whichever would have gained time."""
    row, scan_every = incident.opened, snapshot.config.scan_every
    rule, config, remarks = dict[str, object](), dict[str, object](), []
    profile = snapshot.profiles.get(incident.table)
    before = [at for at in (profile.history.writes if profile else ()) if at <= row.happened_at]
    if row.event is Event.STALE and len(before) >= _MIN_WRITES:
        longest = max(later - earlier for earlier, later in pairwise(before))
        limit = _rounded_limit(longest.total_seconds() * _MARGIN)
        if (gained := row.happened_at - before[-1] - limit) >= _LEAST_GAIN:
            current = snapshot.settings(incident.table).freshness
            rule["freshness"] = with_limit(current, limit) if isinstance(current, Within) else limit
            remarks.append(
                f"The longest gap in {len(before)} writes was {describe_duration(longest)}; "
                f"this limit would have passed {describe_duration(gained)} sooner."
            )
    if row.tier is not Tier.CRITICAL:
        rule["tier"] = Tier.CRITICAL.value
        was = "waited for the daily digest" if row.tier is Tier.INFO else "was announced only once"
        remarks.append(f"As {row.tier} it {was}; critical is sent at once, and reminded of.")
    if rule:
        config["rules"] = [{"match": incident.table, **rule}]
    late = row.noticed_at - row.happened_at
    if missed := late > 2 * scan_every:
        remarks.append(
            f"It was noticed {describe_duration(late)} late, though a scan is due every "
            f"{describe_duration(scan_every)}. If scans had stopped, TABLEWATCH_HEARTBEAT_URL "
            "would have told you."
        )
    elif late > _LEAST_GAIN and scan_every > _LEAST_GAIN:
        config["scan_every"] = "15min"
        remarks.append(
            f"It was noticed {describe_duration(late)} late. Change the schedule that starts "
            "the scans to match."
        )
    if row.cause:
        remarks.append(f"It began upstream: see `tablewatch incident rule {row.cause}` too.")
    if not config and not missed:
        remarks.append(
            f"No config would have been sooner: the {incident.check} check found it at once."
        )
    return Suggestion(remarks, config)


def _rounded_limit(length: float) -> timedelta:
    step = next((step for most, step in _STEPS if length <= most), 86400)
    return rounded_up(timedelta(seconds=length), timedelta(seconds=step))


def _longer_limit(
    incidents: Sequence[IncidentRecord], settings: Settings, profile: Profile | None, start: int
) -> tuple[timedelta, int] | None:
    """A longer limit or grace, and how many of the incidents it would have spared."""
    rule = settings.freshness
    if rule == "off":
        return None
    write_gaps = _write_gaps(profile) if profile else []
    spans = [span_of(incident, 0) for incident in incidents if incident.was_fixed]
    needs = [(end - begin, _limit_needed(rule, (begin, end), write_gaps)) for begin, end in spans]
    known = [(late, need) for late, need in needs if need is not None]
    if not known:
        return None
    usual = median_low(late for late, _ in known)
    longest = max(need for late, need in known if late <= _OUTAGE * usual)
    if rule == "auto":
        # A fixed limit must also outlast the nights and weekends that the rhythm allowed for.
        opened = [span_of(incident, 0)[0] for incident in incidents]
        harmless = (
            b - a for a, b in write_gaps if b > start and not any(a <= t <= b for t in opened)
        )
        longest = max(longest, max(harmless, default=0))
    limit = _rounded_limit(longest + 1)
    return limit, sum(need < limit.total_seconds() for _, need in known)


def _write_gaps(profile: Profile) -> list[Span]:
    """The gaps between stored writes, without those in which writes were dropped."""
    times, hidden = unpack_history(profile.history)
    gaps = zip(pairwise(times), hidden[1:], strict=True)
    return [(a, b) for (a, b), unseen in gaps if unseen < b - a]


def _limit_needed(rule: object, incident: Span, write_gaps: Sequence[Span]) -> int | None:
    """The limit, or a schedule's grace, that the incident would just have met."""
    began, ended = incident
    if isinstance(rule, Deadline):
        return int(rule.grace.total_seconds()) + ended - began
    if not isinstance(rule, NewestRow | AnyIn):
        index = bisect_right(write_gaps, began, key=lambda span: span[0]) - 1
        if index >= 0 and began <= write_gaps[index][1]:
            return write_gaps[index][1] - write_gaps[index][0]
    if isinstance(rule, Within | NewestRow | AnyIn):
        return int(rule.within.total_seconds()) + ended - began
    return None


def _row_floor(profile: Profile) -> int:
    if (baseline := profile.volume_baseline) is None or baseline.unit != "row":
        return 0
    sizes = [sample.size for sample in unpack_samples(baseline.samples)]
    least = min([*sizes, baseline.size or 0])
    return int(float(f"{least / 2:.2g}"))
