"""The freshness check as a scan runs it."""

from collections.abc import Iterator
from datetime import datetime
from functools import partial
from typing import TypeGuard

from tablewatch.config import Config
from tablewatch.config.keys.freshness import AnyIn, NewestRow
from tablewatch.messages.findings import FRESHNESS, PIPELINE, Finding, Status
from tablewatch.names import split_name
from tablewatch.times import describe_time, time_tag
from tablewatch_detector.checks import schema
from tablewatch_detector.checks.check import GONE, Acceptance, Check, CheckInput
from tablewatch_detector.checks.freshness import accepting
from tablewatch_detector.checks.freshness.deadlines import stale_reason, tier_when_stale, too_early
from tablewatch_detector.checks.freshness.jobs import failed_at, last_load, stale_since
from tablewatch_detector.checks.freshness.loaders import check_loaders
from tablewatch_detector.checks.freshness.missing_shards import (
    describe_missing,
    name_some,
    overdue_shard,
)
from tablewatch_detector.checks.freshness.writes import ROUNDING, SAME_WRITE
from tablewatch_detector.checks.watched import WatchedTable, is_judged, reports_deletion
from tablewatch_detector.state.profile import Exemption, JobRecord, MissingShards

_EXEMPT = {
    Exemption.BY_HAND: "only people write it, at odd times, so it never alerts; last written",
    Exemption.COPY: "a dated copy of another table, so it never alerts; last written",
}


_NO_JOBS, _NO_SHARDS = JobRecord(), MissingShards()


def _findings(given: CheckInput) -> Iterator[Finding]:
    tables, config, now = given.tables, given.rulebook.config, given.now
    yield from check_loaders(tables, config, now)
    for table in tables:
        if not is_judged(table.profile, table.policy):
            continue
        missing = table.profile.missing_since is not None
        by_loader = isinstance(table.policy.settings.freshness, AnyIn) and not table.profile.due_at
        if by_loader and not missing:
            continue
        if finding := _finding(table, config, now):
            yield finding


def _finding(table: WatchedTable, config: Config, now: datetime) -> Finding | None:
    profile, settings = table.profile, table.policy.settings
    rule = settings.freshness
    column = rule.column if isinstance(rule, NewestRow) else None
    last = profile.newest_row if column else profile.last_write
    finding = partial(
        table.finding,
        check=FRESHNESS,
        last_write=last,
        by_rows=bool(column),
        expected=profile.expected,
        source=f"column {column}" if column else _source(table),
    )
    when = describe_time(last, config.timezone) if last else None
    if table.problem:
        return finding(status=Status.UNKNOWN, reason=table.problem)
    if profile.missing_since and profile.status is not Status.DORMANT:
        return _missing(table, finding, config)
    if profile.retired_at:
        retired = describe_time(profile.retired_at, config.timezone)
        reason = f"retired on {retired}, so watched again from its next write"
        return finding(status=Status.DORMANT, reason=reason, since=profile.retired_at)
    if profile.status is Status.DORMANT:
        reason = f"long silent when first seen, so watched once it wakes; nothing since {when}"
        return finding(status=Status.DORMANT, reason=reason, since=profile.dormant_since)
    if profile.exemption:
        return finding(
            status=Status.OK, reason=f"{_EXEMPT[profile.exemption]} {when}", expected=None
        )
    if skipped := _skipped_shards(table, finding, config, now):
        return skipped
    if profile.status is Status.OK and profile.silence_accepted_at:
        silence = f"{profile.expected}; its silence since {when}" if when else "its silence"
        reason = f"{silence} was accepted as normal"
        return finding(status=Status.OK, reason=reason, accepted=True)
    if profile.stale_at is None or last is None:
        return finding(status=Status.STALE, reason=f"no recent row has a time in {column}")
    if profile.status is Status.OK:
        reason = f"{profile.expected}; {'newest row' if column else 'last written'} {when}"
        return _fresh(table, finding, reason, config)
    since = stale_since(profile, settings) or profile.stale_at
    stale = partial(finding, status=Status.STALE, since=since)
    stale = partial(stale, tier=tier_when_stale(settings, profile.stale_at, now))
    reason = stale_reason(profile.expected or "", last, settings, config)
    seen = table.observation
    if failed := failed_at(profile, settings):
        failure = "its job failed on {}, and no retry has succeeded; "
        return stale(
            reason=failure.format(describe_time(failed, config.timezone)) + reason,
            headline="missed a load: its job failed",
            detail=f"{profile.expected}; no retry has succeeded since {time_tag(failed)}",
        )
    if seen and seen.shard and (shard := overdue_shard(seen, profile.stale_at)):
        return stale(
            reason=f"{describe_missing([shard])}; {reason}",
            headline=f"is missing {shard}",
            detail=profile.expected,
        )
    if early := too_early(last, settings, config):
        detail = f"{profile.expected}; last written {time_tag(last)}, {early}"
        return stale(reason=reason, detail=detail)
    return stale(reason=reason)


def _fresh(table: WatchedTable, finding: partial[Finding], reason: str, config: Config) -> Finding:
    """`since` is set if something other than the last write made the table fresh."""
    profile = table.profile
    jobs, shards = profile.jobs or _NO_JOBS, profile.missing_shards or _NO_SHARDS

    def is_later(time: datetime | None) -> TypeGuard[datetime]:
        return bool(time and profile.last_write and time > profile.last_write + SAME_WRITE)

    how = "has all its shards" if is_later(shards.changed_at) and not shards.accepted else None
    if is_later(run := last_load(profile, table.policy.settings)):
        how = "had a run that changed no rows"
        reason += f"; its job ran on {describe_time(run, config.timezone)} and changed no rows"
    times = [time for time in (run, jobs.fixed_at, shards.changed_at) if is_later(time)]
    accepted = _rule_changed(table) or (shards.accepted and is_later(shards.changed_at))
    since = max(times, default=None)
    return finding(status=Status.OK, reason=reason, since=since, accepted=accepted, headline=how)


def _skipped_shards(
    table: WatchedTable, finding: partial[Finding], config: Config, now: datetime
) -> Finding | None:
    """A family stays stale while it lacks a shard, even if later ones come on time."""
    profile, missing = table.profile, table.profile.missing_shards
    if not (missing and missing.names and missing.since and profile.last_write):
        return None
    stopped = profile.status is Status.STALE
    late = ", and nothing has come since" if stopped else ""
    names, seen = missing.names, table.observation
    if stopped and seen and profile.stale_at and (shard := overdue_shard(seen, profile.stale_at)):
        names += (shard,)
    when = describe_time(profile.last_write, config.timezone)
    newest = f"the newest shard, {profile.shard}, was written {when}{late}"
    return finding(
        status=Status.STALE,
        tier=tier_when_stale(table.policy.settings, missing.since, now),
        reason=f"{describe_missing(names)}; {newest}",
        headline=f"is missing {name_some(names)}",
        detail=f"the newest shard is {profile.shard}{late}",
        since=missing.since,
        worsened_at=stale_since(profile, table.policy.settings)
        if stopped
        else missing.latest_since,
    )


def _missing(table: WatchedTable, finding: partial[Finding], config: Config) -> Finding | None:
    profile = table.profile
    assert profile.missing_since is not None
    if not reports_deletion(profile):
        return None
    since = describe_time(profile.missing_since, config.timezone)
    if profile.gone_at is None and profile.renamed_to:
        return finding(status=Status.UNKNOWN, reason=f"renamed to {profile.renamed_to} by {since}")
    if profile.gone_at is None:
        return finding(status=Status.UNKNOWN, reason=f"not found on {since}; it may be rebuilding")
    if profile.status is Status.GONE and profile.renamed_to:
        return finding(
            status=Status.GONE,
            reason=f"renamed to {profile.renamed_to}; first missed {since}",
            headline=f"was renamed to {split_name(profile.renamed_to)[-1]}",
            detail=f"Queries that use the old name fail. It is now {profile.renamed_to}.",
            since=profile.missing_since,
        )
    if profile.status is Status.GONE:
        reason = f"no longer exists; first missed {since}"
        return finding(status=Status.GONE, reason=reason, since=profile.missing_since)
    return finding(
        status=Status.OK, reason=f"gone since {since}, which is now accepted", accepted=True
    )


def _source(table: WatchedTable) -> str | None:
    """The source that this scan read, unless another one knows of a later write."""
    profile, reading = table.profile, table.observation and table.observation.reading
    if reading and reading.at and profile.last_write:
        return profile.source if reading.at + ROUNDING < profile.last_write else reading.source
    return profile.source


def _rule_changed(table: WatchedTable) -> bool:
    """Whether a stale table is fine now only because its rule was changed."""
    before, profile = table.before, table.profile
    if before is None or before.status is not Status.STALE:
        return False
    return before.terms != profile.terms and before.last_write == profile.last_write


# Freshness has no `update`: the other checks need the last write, so `Profiler` keeps it for all.
FRESHNESS_CHECK = Check(
    name=FRESHNESS,
    findings=_findings,
    caused_by=frozenset({FRESHNESS, GONE, PIPELINE, schema.CHECK}),
    acceptance=Acceptance(accepting.describe, accepting.accept),
)
