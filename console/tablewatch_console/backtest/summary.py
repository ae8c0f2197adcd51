"""The summary that a backtest prints."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime, timedelta
from statistics import median

from tablewatch.config import Config
from tablewatch.messages.findings import Tier
from tablewatch.text import counted
from tablewatch.times import describe_duration, describe_time
from tablewatch_console.backtest.inputs import BacktestInput, is_by_rows
from tablewatch_console.backtest.replay import CADENCES, FIXED_LIMIT, Replay
from tablewatch_console.backtest.volume import counted_writes

_ONCE = "written once"


def totals(past: BacktestInput, replays: Sequence[Replay], config: Config) -> Iterator[str]:
    """Lines on what was replayed or skipped, and the alerts compared with a fixed 48 hours."""
    writes = counted(sum(len(table.updates) for table in past.tables), "write")
    start, end = (describe_time(time, config.timezone) for time in (past.start, past.end))
    yield f"{counted(len(past.tables), 'table')}, {writes}, from {start} to {end}."
    judged = [each for each in replays if any(each.deadlines)]
    stale = counted(sum(len(each.stale) for each in judged), "alert")
    fixed = sum(_fixed_limit_alerts(each, past.end) for each in judged)
    yield f"Freshness: {stale}; a fixed 48 hours would have raised {fixed:,}."
    yield from _by_cadence(judged, past.end)
    if by_column := sum(map(is_by_rows, past.tables)):
        yield f"Not replayed: the freshness of {counted(by_column, 'table')} judged by a column."
    if past.unwritten:
        yield f"Not replayed: {counted(past.unwritten, 'table')} with no write in the job history."
    if measured := sum(bool(counted_writes(table)) for table in past.tables):
        findings = [alert for each in replays for alert in each.volume]
        quiet = sum(alert.finding.tier is Tier.INFO for alert in findings)
        digest = f", {quiet:,} of them for the digest only" if quiet else ""
        total = counted(len(findings), "finding")
        yield f"Volume: {total} on {counted(measured, 'table')}{digest}."
    else:
        yield "Volume: not replayed. It needs a file with row_count or size_bytes, and to be on."


def message_counts(sent: Mapping[str, Counter[date]], past: BacktestInput) -> Iterator[str]:
    """Lines that say how many messages each destination would have had."""
    days = max((past.end - past.start) / timedelta(days=1), 1)
    yield "Messages, had nobody acknowledged or silenced anything, and with no shared causes:"
    rows = [
        (name, f"{n.total() / days:.2f}", f"{max(n.values(), default=0):,}", f"{n.total():,}")
        for name, n in sent.items()
    ]
    yield from _aligned([("TO", "A DAY", "BUSIEST DAY", "IN ALL"), *rows])


def _by_cadence(judged: Sequence[Replay], end: datetime) -> Iterator[str]:
    classes = defaultdict(list)
    for each in judged:
        classes[each.cadence or _ONCE].append(each)
    rows = [
        (
            name,
            f"{len(members):,}",
            f"{sum(len(each.stale) for each in members):,}",
            f"{sum(_fixed_limit_alerts(each, end) for each in members):,}",
            _detection_delay(members, fixed=False),
            _detection_delay(members, fixed=True),
        )
        for name in (*CADENCES, _ONCE)
        if (members := classes[name])
    ]
    if rows:
        headings = ("CADENCE", "TABLES", "ALERTS", "WITH 48 H", "DEATH NOTICED IN", "WITH 48 H")
        yield from _aligned([headings, *rows])


def _fixed_limit_alerts(replay: Replay, end: datetime) -> int:
    times = replay.times
    gaps = zip(times, replay.deadlines, [*times[1:], end], strict=True)
    return sum(bool(due) and later - earlier > FIXED_LIMIT for earlier, due, later in gaps)


def _detection_delay(members: Sequence[Replay], fixed: bool) -> str:
    """How long a missing write would take to alert: the median of the tables' medians."""
    medians = []
    for each in members:
        times = each.times
        delays = [
            ((written + FIXED_LIMIT if fixed else due.stale_at) - missed).total_seconds()
            for written, due, missed in zip(times, each.deadlines, times[1:], strict=False)
            if due
        ]
        medians += [median(delays)] if delays else []
    if not medians:
        return "-"
    usual = timedelta(minutes=round(median(medians) / 60))
    return "alerts while alive" if usual < timedelta(0) else describe_duration(usual)


def _aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    return ("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
