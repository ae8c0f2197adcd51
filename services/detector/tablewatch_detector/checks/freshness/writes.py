"""Telling new data from an edit, a change of source, or a write that was already counted."""

from datetime import UTC, datetime, timedelta

from tablewatch.copying import replace
from tablewatch_detector.observations import (
    EXACT_SOURCES,
    STREAMING,
    TABLE_STORAGE,
    MetadataReading,
    TableObservation,
)
from tablewatch_detector.state.profile import Profile

ROUNDING = timedelta(seconds=1)
"""By how much two sources may differ on the time of one write through their precision alone."""
SAME_WRITE = timedelta(minutes=5)
"""How far a job's end may lie from the time that the table's metadata gives its write."""
AHEAD = timedelta(minutes=15)
"""How far in the future a write may be dated: a scan's own length, and clocks that differ."""
LONGEST_LAG = timedelta(hours=1)
"""How far a source's time may trail a write."""
_EPOCH = datetime.fromtimestamp(0, UTC)
_LONGEST_BUFFERED = timedelta(minutes=90)
_STILL_ARRIVING = timedelta(minutes=2)


def time_problem(reading: MetadataReading, now: datetime) -> str | None:
    """Why a reading's time cannot be used, if it cannot."""
    if reading.at is None or reading.at <= _EPOCH:
        return f"{reading.source} gives no modification time for it"
    if reading.at > now + AHEAD:
        return f"{reading.source} gives a modification time in the future"
    return None


def absorb(profile: Profile, observation: TableObservation, now: datetime) -> Profile:
    """The profile after a scan's readings. Its `last_write` moves only for new data."""
    if (observation.shard or "") < (profile.shard or ""):
        return profile  # The newest shard was deleted, and an older one is not a new write.
    first, second = observation.reading, observation.second_reading
    if second and time_problem(second, now):
        second = None
    # Two readings of the modification time: the later one makes the earlier redundant.
    for reading in (first, second) if first and first.exact else (second or first,):
        if reading and not time_problem(reading, now):
            profile = _after(profile, observation, reading, now)
    return _with_streamed(profile, observation, now)


def in_doubt(profile: Profile, observation: TableObservation, reading: MetadataReading) -> bool:
    """Whether the reading shows a change that may be either a write or an edit."""
    if reading.at is None:
        return False
    if reading.exact:
        return _only_time_moved(profile, observation, reading)
    if profile.last_write is None:
        explained = [observation.created_at, *observation.job_writes[-1:]]
        return not any(time and abs(time - reading.at) <= 5 * ROUNDING for time in explained)
    return (
        _moved(profile, reading)
        and not _clearly_written(profile, observation, reading)
        and _job_since(profile, observation) is None
    )


def _with_streamed(profile: Profile, observation: TableObservation, now: datetime) -> Profile:
    latest = observation.second_reading or observation.reading
    buffer, streamed = latest.buffer if latest else None, observation.streamed_at
    if buffer and buffer != profile.buffer:
        # A buffer tells only of its oldest row, so the newest is inferred unless it is known.
        if streamed is None and profile.buffer is None:
            streamed = min(now, buffer.oldest + _LONGEST_BUFFERED)
        elif streamed is None or now - streamed < _STILL_ARRIVING:
            streamed = now
        profile = replace(profile, buffer=buffer)
    if streamed and (profile.last_write is None or streamed > profile.last_write):
        profile = replace(profile, last_write=streamed, noticed_at=now, source=STREAMING)
    return profile


def _after(
    profile: Profile, observation: TableObservation, reading: MetadataReading, now: datetime
) -> Profile:
    written = _new_write(profile, observation, reading)
    if written:
        profile = replace(profile, last_write=written, noticed_at=now, source=reading.source)
    elif reading.exact:
        return profile  # It may lag behind what another source has already shown.
    elif reading.at == profile.modified_at and reading.definition in (None, profile.definition):
        return profile
    return replace(
        profile,
        shard=observation.shard,
        created_at=observation.created_at,
        modified_at=None if reading.exact else reading.at,
        row_count=reading.rows,
        size_bytes=reading.size,
        definition=reading.definition,
    )


def _new_write(
    profile: Profile, observation: TableObservation, reading: MetadataReading
) -> datetime | None:
    """When the data came, if the reading shows any that the profile does not know of."""
    at, partitions = reading.at, observation.partitions_written_at
    assert at is not None
    if profile.last_write is None:
        return min(at, partitions) if partitions and not reading.exact else at
    if reading.exact:
        if partitions and _only_time_moved(profile, observation, reading):
            return at if partitions > _counted_until(profile) else None
        return at if _is_uncounted(profile, at, reading.rows) else None
    if not _moved(profile, reading):
        return None
    if _clearly_written(profile, observation, reading):
        return at
    if job := _job_since(profile, observation):
        return min(at, job)
    if partitions:
        return min(at, partitions) if partitions > _counted_until(profile) else None
    return at if _is_likely_a_write(profile, observation, reading) else None


def _only_time_moved(
    profile: Profile, observation: TableObservation, reading: MetadataReading
) -> bool:
    """Whether TABLE_STORAGE has a later time that no figure, job or new table accounts for.

    Google calls it the time of the last write, but does not rule out that other work moves it.
    """
    assert reading.at is not None
    before = (profile.row_count, profile.size_bytes, profile.shard, profile.created_at)
    return (
        reading.source == TABLE_STORAGE
        and profile.last_write is not None
        and (reading.rows, reading.size, observation.shard, observation.created_at) == before
        and _is_uncounted(profile, reading.at, reading.rows)
        and _job_since(profile, observation) is None
    )


def _is_uncounted(profile: Profile, at: datetime, rows: int | None) -> bool:
    assert profile.last_write is not None
    if profile.source in EXACT_SOURCES or rows != profile.row_count:
        return at > profile.last_write
    return at > _counted_until(profile)


def _counted_until(profile: Profile) -> datetime:
    """The latest time that another source might give to the write that is already known."""
    assert profile.last_write is not None
    assert profile.noticed_at is not None
    if profile.source in EXACT_SOURCES:
        return profile.last_write + ROUNDING  # It may have lagged when the scan looked.
    return min(profile.last_write + SAME_WRITE, max(profile.last_write, profile.noticed_at))


def _moved(profile: Profile, reading: MetadataReading) -> bool:
    assert reading.at is not None
    return all(reading.at > time for time in (profile.last_write, profile.modified_at) if time)


def _clearly_written(
    profile: Profile, observation: TableObservation, reading: MetadataReading
) -> bool:
    if observation.shard != profile.shard or observation.created_at != profile.created_at:
        return True
    if reading.rows is not None and profile.row_count is not None:
        if reading.rows < profile.row_count and observation.partitioned:
            return False  # Partitions expire from a dead table too.
        if reading.rows != profile.row_count:
            return True
    # Sizes are compared only within one kind of source, since two may count differently.
    return profile.modified_at is not None and reading.size != profile.size_bytes


def _job_since(profile: Profile, observation: TableObservation) -> datetime | None:
    """The end of the newest job that wrote the table, if it came after the last known write."""
    if not observation.job_writes or profile.last_write is None:
        return None
    # A job ends a moment after its write shows, so the one behind the last write must not count.
    noticed = min(profile.last_write + SAME_WRITE, profile.noticed_at or profile.last_write)
    counted = max(profile.last_write + ROUNDING, noticed)
    return observation.job_writes[-1] if observation.job_writes[-1] > counted else None


def _is_likely_a_write(
    profile: Profile, observation: TableObservation, reading: MetadataReading
) -> bool:
    """With no evidence either way, a change is a write unless an edit accounts for it."""
    if profile.modified_at is None or (observation.reading and observation.reading.exact):
        return False  # Only the modification time changed, and that may be an old edit.
    if reading.definition and profile.definition:
        return reading.definition == profile.definition
    return observation.labels == profile.labels
