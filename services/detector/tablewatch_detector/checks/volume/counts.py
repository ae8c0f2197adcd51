"""The row counts that can be judged: a table's latest, and those of a family's complete shards.

Sources may lag, and their times do not move on a deletion.
"""

from collections.abc import Iterator, Sequence
from datetime import date, datetime, timedelta, tzinfo
from itertools import groupby

from tablewatch.copying import replace
from tablewatch_detector.checks.freshness.writes import LONGEST_LAG, ROUNDING, time_problem
from tablewatch_detector.checks.volume.baseline import SETTLING, VolumeReading
from tablewatch_detector.naming import Shard, shard_of
from tablewatch_detector.observations import (
    EXACT_SOURCES,
    STREAMING,
    MetadataReading,
    TableObservation,
)
from tablewatch_detector.state.profile import Profile

_DAYS_ASKED_FOR = 3
_COMPARED = 3
_MIN_EARLIER = 7
"""Shards that a family needs before one is judged within its own day."""
_LONGEST_LOAD = timedelta(hours=6)
"""A write that comes longer than this after a shard was made is a correction, not its load."""


def with_count(
    old: Profile, profile: Profile, observation: TableObservation, now: datetime
) -> Profile:
    """The profile with its latest count, and when the rows last changed. An edit moves neither."""
    written, reading = profile.last_write, _newest(observation, now)
    if written is None or reading is None or reading.at is None:
        return profile
    changed_at, rows = profile.changed_at or written, profile.held_rows
    if written != old.last_write:
        changed_at = (
            max(written, changed_at + timedelta(microseconds=1)) if old.changed_at else written
        )
    if not _lags(reading, profile, now) and reading.rows != rows:
        if rows is not None and written == old.last_write:
            # TABLE_STORAGE has no time for an emptied table, so the scan's time is used.
            changed_at = reading.at if reading.at > changed_at else max(now, changed_at)
        rows = reading.rows
    if (changed_at, rows) == (profile.changed_at, profile.held_rows):
        return profile
    return replace(profile, changed_at=changed_at, held_rows=rows)


def is_load(old: Profile, profile: Profile) -> bool:
    """Whether this scan found a write whose rows are in the count. Streamed ones come later."""
    moved = profile.last_write != old.last_write
    return moved and (profile.source != STREAMING or profile.held_rows != old.held_rows)


def _newest(observation: TableObservation, now: datetime) -> MetadataReading | None:
    readings = (observation.second_reading, observation.reading)
    return next((each for each in readings if each and not time_problem(each, now)), None)


def _lags(reading: MetadataReading, profile: Profile, now: datetime) -> bool:
    """Whether the reading may be from before a write that another source has shown."""
    assert reading.at is not None
    assert profile.last_write is not None
    behind = reading.exact and reading.at + ROUNDING < profile.last_write
    recent = now - profile.last_write < LONGEST_LAG
    return behind and recent and profile.source not in EXACT_SOURCES


def complete_shards(
    observation: TableObservation, zone: tzinfo, now: datetime
) -> Iterator[tuple[date, VolumeReading]]:
    """Each complete shard's day and size, oldest first. Hourly shards are added up by day."""
    today, earlier = now.astimezone(zone).date(), _parsed(observation.earlier_shards)
    newest = _parsed([observation.physical.table])[0]
    for day, group in groupby(earlier, key=lambda shard: shard.start.date()):
        shards = list(group)
        # The list may begin in the middle of a day's hours.
        partial = newest.period == "hour" and shards[0] == earlier[0] and shards[0].start.hour
        readings = [observation.shard_readings.get(shard.name) for shard in shards]
        if day < min(today, newest.start.date()) and not partial and (total := _total(readings)):
            yield day, total
    latest = _total([observation.second_reading or observation.reading])
    if latest and newest.period != "hour" and _has_landed(observation, newest, latest, zone, now):
        yield newest.start.date(), latest


def awaited_shards(observation: TableObservation, profile: Profile | None) -> list[str]:
    """The earlier shards to read: those with an anomaly, and the last few unless all is judged."""
    baseline = profile.volume_baseline if profile else None
    judged = baseline.shard if baseline else 0
    days = {shard.name: shard.start.toordinal() for shard in _parsed(observation.earlier_shards)}
    newest = _parsed([observation.physical.table])[0]
    recent = sorted(set(days.values()) - {newest.start.toordinal()})[-_DAYS_ASKED_FOR:]
    wanted = {day for day in recent if day > judged}
    odd = baseline.anomaly.shards if baseline and baseline.anomaly else ()
    if newest.period != "hour" and (newest.start.toordinal() > judged or judged in odd):
        wanted.update(recent)  # They show how long the newest will be written to.
    return [name for name, day in days.items() if day in wanted or day in odd]


def _has_landed(
    observation: TableObservation, newest: Shard, size: VolumeReading, zone: tzinfo, now: datetime
) -> bool:
    """Whether the newest shard has had as long to fill as the last few before it needed."""
    created, latest = observation.created_at, observation.second_reading or observation.reading
    if created is None or (latest and latest.buffer):
        return False
    if not size.rows and now - size.at < SETTLING:
        return False  # It was only just made, and its load may be running.

    def end(shard: Shard) -> datetime:
        return shard.next.start.replace(tzinfo=zone)

    loading, after_end = [], []
    for shard in _parsed(observation.earlier_shards[-_COMPARED:]):
        reading = observation.shard_readings.get(shard.name)
        if reading and reading.at:
            loading.append(reading.at - observation.shard_created.get(shard.name, reading.at))
            after_end.append(reading.at - end(shard))
    longest = max((each for each in loading if each <= _LONGEST_LOAD), default=timedelta(0))
    if not loading or now < created + 2 * longest:
        return False
    # One made within its own period may be filled all through it.
    known = len(observation.earlier_shards) >= _MIN_EARLIER
    return created >= end(newest) or (known and now >= end(newest) + max(after_end))


def _total(readings: Sequence[MetadataReading | None]) -> VolumeReading | None:
    """The sum of the readings; None if one of them is missing."""
    times = [each.at for each in readings if each and each.at]
    if len(times) < len(readings):
        return None
    rows = [each.rows for each in readings if each and each.rows is not None]
    sizes = [each.size for each in readings if each and each.size is not None]
    return VolumeReading(
        max(times),
        sum(rows) if len(rows) == len(times) else None,
        sum(sizes) if len(sizes) == len(times) else None,
    )


def _parsed(names: Sequence[str]) -> list[Shard]:
    return [shard for name in names if (shard := shard_of(name))]
