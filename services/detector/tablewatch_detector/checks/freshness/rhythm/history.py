"""A table's write times, kept small enough to store for every table of a warehouse."""

import struct
import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import accumulate
from operator import sub

CAPACITY = 240
"""The most writes that are remembered."""
RECENT = 48
"""The newest writes are all kept; of older ones, only those that begin or end a pause."""
PAUSE = 100 * 60
"""The shortest silence, in seconds, that is more than the step between frequent writes."""
_MOST_ACCEPTED = 8


@dataclass(frozen=True, slots=True)
class History:
    """The remembered writes of one table, to the second; `History()` has none."""

    newest: int = 0
    packed: str = ""
    accepted: tuple[tuple[int, int], ...] = ()
    """For each accepted silence, the write before it and when it was accepted."""

    @property
    def writes(self) -> tuple[datetime, ...]:
        """The remembered write times in UTC, oldest first."""
        return tuple(datetime.fromtimestamp(time, UTC) for time in unpack(self)[0])


def remember(history: History, written_at: datetime, unseen: timedelta = timedelta(0)) -> History:
    """Add a write; `unseen` is how much of the time just before it may hide other writes."""
    time = _seconds(written_at)
    if history.packed and time <= history.newest:
        return history
    times, hidden = unpack(history)
    _append(times, hidden, time, int(unseen.total_seconds()))
    return replace(_pack(times, hidden), accepted=history.accepted)


def accept(history: History, now: datetime) -> History:
    """Record that the silence since the newest write is normal."""
    if not history.packed or _seconds(now) <= history.newest:
        return history
    earlier = [pair for pair in history.accepted if pair[0] != history.newest]
    accepted = (*earlier, (history.newest, _seconds(now)))
    return replace(history, accepted=accepted[-_MOST_ACCEPTED:])


def learn(times: Iterable[datetime]) -> History:
    """The history of a complete list of writes, given in any order."""
    kept: list[int] = []
    hidden: list[int] = []
    for time in sorted({_seconds(time) for time in times}):
        _append(kept, hidden, time, 0)
    return _pack(kept, hidden) if kept else History()


def unpack(history: History) -> tuple[list[int], list[int]]:
    """Each write in epoch seconds, and the unseen seconds before each."""
    if not history.packed:
        return [], []
    planes = zlib.decompress(b64decode(history.packed))
    size = len(planes) // 4
    raw = bytearray(len(planes))
    for plane in range(4):
        raw[plane::4] = planes[plane * size : (plane + 1) * size]
    numbers = struct.unpack(f"<{size}I", raw)
    gaps, hidden = numbers[: size // 2], numbers[size // 2 :]
    return list(accumulate(gaps, initial=history.newest - sum(gaps))), [0, *hidden]


def _pack(times: list[int], hidden: list[int]) -> History:
    numbers = [*map(sub, times[1:], times), *hidden[1:]]
    raw = struct.pack(f"<{len(numbers)}I", *numbers)
    # Group the bytes by position: the high ones hardly vary, so they compress well.
    planes = b"".join(raw[plane::4] for plane in range(4))
    return History(times[-1], b64encode(zlib.compress(planes, 1)).decode())


def _append(times: list[int], hidden: list[int], time: int, unseen: int) -> None:
    if times and time - times[-1] >= 2**32:
        # A write over a century older says nothing about this one, and would not pack.
        del times[:], hidden[:]
    hidden.append(min(max(unseen, 0), time - times[-1]) if times else 0)
    times.append(time)
    old = len(times) - RECENT - 1
    if old > 0 and all(times[i] - times[i - 1] - hidden[i] < PAUSE for i in (old, old + 1)):
        del times[old], hidden[old]
        hidden[old] = times[old] - times[old - 1]
    if len(times) > CAPACITY:
        del times[0], hidden[0]


def _seconds(moment: datetime) -> int:
    if moment.utcoffset() is None:
        raise ValueError(f"the write time {moment.isoformat()} has no time zone")
    return int(moment.timestamp())
