"""When a check is due."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from cronsim import CronSim

from tablewatch.config.keys.checks import NIGHTLY, ON_CHANGE
from tablewatch_detector.checks.declared.check import KnownTable, ResolvedCheck
from tablewatch_detector.checks.declared.verdicts import CheckResult

_MAX_RETRY_WAIT = timedelta(hours=6)
_JITTER = timedelta(minutes=1)
_READS_CLOCK_OR_SUBQUERY = re.compile(r"current_(date|time)|\bselect\b", re.IGNORECASE)
_READS_CLOCK = re.compile(r"current_(date|time)", re.IGNORECASE)


def last_writes(check: ResolvedCheck, known: Mapping[str, KnownTable]) -> dict[str, datetime]:
    """The last write of each of the check's tables, where it is known."""
    writes = {name: known.get(name, KnownTable()).last_write for name in sorted(check.tables)}
    return {name: moment for name, moment in writes.items() if moment}


def schedule_of(check: ResolvedCheck) -> str | timedelta:
    """on_change, nightly, a duration or a cron schedule."""
    return check.entry.schedule or (NIGHTLY if check.declared.window else ON_CHANGE)


def is_due(
    check: ResolvedCheck, last: CheckResult, known: Mapping[str, KnownTable], now: datetime
) -> bool:
    """Whether one of the check's tables has changed, or its scheduled time has come."""
    if last.ran_at is None or last.waiting_since:
        return True
    if last.blind_since and _is_retry_due(check, last, last.ran_at, last.blind_since, now):
        return True
    writes, schedule = last_writes(check, known), schedule_of(check)
    changed = any(last.last_writes.get(name) != moment for name, moment in writes.items())
    if schedule != ON_CHANGE:
        # A repair should not wait for the night, unless the user chose when the check runs.
        repaired = changed and last.failure is not None and check.entry.schedule is None
        return repaired or next_run(check, schedule, last.ran_at) <= now
    # Nightly as well, where the verdict can change with no write that a scan would see.
    other_inputs = _READS_CLOCK if check.declared.kind == "sql" else _READS_CLOCK_OR_SUBQUERY
    nightly = (
        len(writes) < len(check.tables)
        or check.declared.window
        or last.failure
        or other_inputs.search(check.settings_text.replace("\\n", " "))
    )
    return changed or bool(nightly and next_run(check, NIGHTLY, last.ran_at) <= now)


def next_run(check: ResolvedCheck, schedule: str | timedelta, after: datetime) -> datetime:
    """The first scheduled time after a moment."""
    if isinstance(schedule, timedelta):
        # A little early, or an hourly check would skip each hourly tick that came a second early.
        return after + schedule - min(_JITTER, schedule / 10)
    at = check.config.checks_at
    cron = f"{at.minute} {at.hour} * * *" if schedule == NIGHTLY else schedule
    return next(CronSim(cron, after.astimezone(check.config.timezone))).astimezone(UTC)


def _is_retry_due(
    check: ResolvedCheck, last: CheckResult, ran_at: datetime, blind_since: datetime, now: datetime
) -> bool:
    """Retry at the next scan, then at doubling intervals; at once on a new cap or a new day."""
    zone = check.config.timezone
    return (
        last.caps != check.caps
        or now.astimezone(zone).date() != ran_at.astimezone(zone).date()
        or now - ran_at >= min(ran_at - blind_since, _MAX_RETRY_WAIT)
    )
