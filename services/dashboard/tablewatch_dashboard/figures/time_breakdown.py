"""How each table's time divides into fresh, stale and unknown."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from tablewatch.messages.findings import ACCESS, FRESHNESS, Status
from tablewatch.names import split_name
from tablewatch_dashboard.spans import Calendar, Span, gaps, merged, overlap, seconds, span_of
from tablewatch_detector.api import Profile
from tablewatch_notifier.api import ScanRow
from tablewatch_statuslog.api import IncidentRecord, StatusRow


@dataclass(frozen=True, slots=True)
class TimeBreakdown:
    """One table's stale and unknown seconds by day. The rest of the watched time was fresh."""

    began: int
    """When the table was first judged."""
    first_day: int
    """Every day before this one is unknown."""
    unseen: Mapping[int, int]
    """By day, the seconds in which scans ran but knew nothing of this table."""
    stale: Mapping[int, int]


def watched_spans(scans: Iterable[ScanRow], now: int) -> list[Span]:
    """When Tablewatch was watching. A scan that could judge nothing does not count."""
    return merged(span for scan, span in _covered_spans(scans, now) if scan.ok + scan.stale)


def unknown_checks(scans: Iterable[ScanRow], calendar: Calendar) -> list[float]:
    """For each day, its seconds weighted by the share of checks that scans found UNKNOWN."""
    days = [0.0] * len(calendar.dates)
    for scan, span in _covered_spans(scans, calendar.now):
        if scan.unknown:
            checks = scan.ok + scan.stale + scan.failing + scan.unknown + scan.dormant + scan.gone
            for day, length in calendar.by_day([span]).items():
                days[day] += length * scan.unknown / checks
    return days


def blind_spans(
    name: str,
    status: StatusRow | None,
    profile: Profile | None,
    incidents: Mapping[str, Sequence[IncidentRecord]],
    calendar: Calendar,
) -> list[Span]:
    """When the table, its dataset or its project could not be read."""
    parts = split_name(name)
    spans = [
        span_of(incident, calendar.now)
        for length in range(1, len(parts) + 1)
        for incident in incidents.get(".".join(parts[:length]), ())
        if incident.opened.check_name == ACCESS
    ]
    if status and status.status is Status.UNKNOWN:
        since = profile and (profile.unread_after or profile.missing_since)
        since = since or status.known_since
        spans.append((seconds(since) if since else calendar.start, calendar.now))
    return merged(spans)


def time_breakdown(
    status: StatusRow,
    profile: Profile | None,
    incidents: Mapping[str, Sequence[IncidentRecord]],
    watched: Sequence[Span],
    calendar: Calendar,
) -> TimeBreakdown | None:
    """The breakdown for a table's freshness row; None if it is dormant, gone or exempt."""
    if status.known_status in (Status.DORMANT, Status.GONE) or (profile and profile.exemption):
        return None
    own = [e for e in incidents.get(status.table_name, ()) if e.opened.check_name == FRESHNESS]
    if own:
        began = seconds(profile.first_seen if profile else min(e.opened.noticed_at for e in own))
    else:
        # With no incident to explain it, what came before this status was dormant or unjudged.
        began = seconds(status.known_since) if status.known_since else calendar.now
    if profile and profile.table_name != status.table_name:  # It may be newer than its dataset.
        began = max(began, seconds(profile.first_seen))
    first_day = max(0, calendar.day_of(began))
    blind = blind_spans(status.table_name, status, profile, incidents, calendar)
    unseen = merged([(calendar.start, began), *blind])
    seen = gaps(unseen, calendar.start, calendar.now)
    stale = overlap(merged(span_of(incident, calendar.now) for incident in own), seen)
    unseen = overlap([(calendar.edges[first_day], calendar.now)], unseen)
    return TimeBreakdown(
        began,
        first_day,
        calendar.by_day(overlap(unseen, watched)),
        calendar.by_day(overlap(stale, watched)),
    )


def _covered_spans(scans: Iterable[ScanRow], now: int) -> Iterator[tuple[ScanRow, Span]]:
    """Each scan covers the time until the next; if that one was overdue, only until it was due."""
    ordered = sorted(scans, key=lambda scan: scan.observed_at)
    nexts = [*(seconds(scan.observed_at) for scan in ordered[1:]), now]
    for scan, following in zip(ordered, nexts, strict=False):
        start = seconds(scan.observed_at)
        end = following if following <= seconds(scan.overdue_at) else start + scan.every_seconds
        yield scan, (start, min(end, now))
