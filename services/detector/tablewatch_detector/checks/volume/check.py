"""The volume check as a scan runs it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime

from tablewatch.config import Config
from tablewatch.config.keys.volume import Bounds
from tablewatch.config.model import Settings
from tablewatch.copying import replace
from tablewatch.messages.commands import Accept
from tablewatch.messages.findings import FRESHNESS, PIPELINE, Finding, Tier
from tablewatch_detector.checks import volume
from tablewatch_detector.checks.check import GONE, Acceptance, Check, absent, unknown
from tablewatch_detector.checks.volume.counts import complete_shards, is_load, with_count
from tablewatch_detector.checks.volume.rises import Links, excuse
from tablewatch_detector.checks.watched import (
    WatchedTable,
    deletion_accepted,
    is_asked_for,
    is_relied_on,
)
from tablewatch_detector.observations import TableObservation
from tablewatch_detector.state.profile import Kind, Profile

_KEPT_ON_EXPIRY = 0.75  # With no write, a smaller loss is put down to expired partitions.


def check_volume(
    tables: Sequence[WatchedTable], config: Config, now: datetime
) -> Iterator[Finding]:
    """A finding for each table that has been counted, or should have been."""
    for table in filter(has_volume, tables):
        profile, settings = table.profile, table.policy.settings
        baseline, observation = profile.volume_baseline, table.observation
        if profile.missing_since:
            if baseline and baseline.is_open and not deletion_accepted(profile):
                yield absent(table, volume.CHECK)
        elif table.problem and not (observation and observation.reading):
            yield unknown(table, volume.CHECK, table.problem)
        elif baseline:
            before = table.before.volume_baseline if table.before else None
            terms = terms_of(settings, config)
            yield volume.finding(baseline, profile.table_name, settings, terms, now, before)


def with_rises_excused(
    tables: list[WatchedTable], lineage: Callable[[Mapping[str, Profile]], Links], now: datetime
) -> list[WatchedTable]:
    """The tables, with each rise closed that a busy day or a backfill upstream explains."""
    profiles = {table.profile.table_name: table.profile for table in tables}
    baselines = {name: found for name, p in profiles.items() if (found := p.volume_baseline)}
    critical = {t.profile.table_name for t in tables if t.policy.settings.tier is Tier.CRITICAL}
    excused = excuse(baselines, lambda: lineage(profiles), now, critical)
    return [
        replace(table, profile=replace(table.profile, volume_baseline=baseline))
        if (baseline := excused.get(table.profile.table_name))
        else table
        for table in tables
    ]


def has_volume(table: WatchedTable) -> bool:
    """Whether the table's volume is checked: it holds rows of its own, and is in use."""
    profile, policy = table.profile, table.policy
    if profile.kind is not Kind.TABLE or policy.settings.volume == "off":
        return False
    dormant = profile.dormant_since and not is_asked_for(policy)
    return "volume" in policy.origins or (not dormant and is_relied_on(profile, policy))


def terms_of(settings: Settings, config: Config) -> volume.VolumeSettings:
    """The config's settings for a table's volume."""
    bounds = settings.volume if isinstance(settings.volume, Bounds) else None
    return volume.VolumeSettings(
        config.timezone,
        config.holidays_for(settings),
        settings.sensitivity,
        bounds,
        frozenset(config.busy_days),
    )


def _update(table: WatchedTable, config: Config, now: datetime) -> Profile:
    profile, observation, settings = table.profile, table.observation, table.policy.settings
    assert observation is not None
    old = table.before or Profile(table_name=profile.table_name, first_seen=now)
    if profile.kind.is_written:
        profile = with_count(old, profile, observation, now)
    baseline = None
    if has_volume(table):
        baseline, terms = profile.volume_baseline, terms_of(settings, config)
        if observation.shard:
            baseline = _after_shards(baseline, observation, terms, now)
        elif observation.reading:
            baseline = _after_count(baseline, old, profile, terms)
        baseline = baseline and volume.age(baseline, now, settings.tier)
    if baseline is profile.volume_baseline or baseline == profile.volume_baseline:
        return profile
    return replace(profile, volume_baseline=baseline)


def _after_count(
    baseline: volume.VolumeBaseline | None,
    old: Profile,
    profile: Profile,
    terms: volume.VolumeSettings,
) -> volume.VolumeBaseline | None:
    at, rows = profile.changed_at, profile.held_rows
    if at is None or (rows is None and baseline is None):
        return baseline
    if baseline and baseline.size is not None and rows is not None:
        expiring = baseline.size * _KEPT_ON_EXPIRY <= rows <= baseline.size
        if expiring and not is_load(old, profile) and (rows == baseline.size or not terms.bounds):
            # The count is treated as unchanged, but the config's bounds may have changed.
            at, rows = datetime.fromtimestamp(baseline.written, UTC), baseline.size
    return volume.observe(
        baseline or volume.VolumeBaseline(), volume.VolumeReading(at, rows), terms
    )


def _after_shards(
    baseline: volume.VolumeBaseline | None,
    observation: TableObservation,
    terms: volume.VolumeSettings,
    now: datetime,
) -> volume.VolumeBaseline | None:
    first_sight = baseline is None
    for day, write in complete_shards(observation, terms.zone, now):
        if first_sight and baseline and baseline.is_open:
            # Of the anomalies from before the first scan, only the latest shard's is reported.
            baseline = replace(volume.accept(baseline, now), accepted=0)
        baseline = volume.observe_shard(baseline or volume.VolumeBaseline(), day, write, terms)
    return baseline


def _accept(profile: Profile, command: Accept) -> Profile:
    baseline = profile.volume_baseline
    return replace(profile, volume_baseline=baseline and volume.accept(baseline, command.at))


VOLUME = Check(
    name=volume.CHECK,
    update=_update,
    findings=lambda given: check_volume(given.tables, given.rulebook.config, given.now),
    caused_by=frozenset({FRESHNESS, GONE, PIPELINE, volume.CHECK}),
    acceptance=Acceptance(lambda _: "its volume", _accept),
)
