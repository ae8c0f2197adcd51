"""A history as loads and the silences between them. All times and lengths are in seconds."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from tablewatch_detector.checks.freshness.rhythm.history import PAUSE, RECENT, History, unpack

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
MONTH = 30 * DAY

SAME_LOAD = 200 * MINUTE
"""Writes closer together than this are one load, which may last all day."""
_JUST_WRITTEN = 15 * MINUTE
"""A scan that finds the table silent for less than this has not seen a load end."""

BUSY, UNSEEN = -1, -2


@dataclass(frozen=True, slots=True)
class Past:
    """What a history proves, given that a scan sees only the newest write."""

    writes: Sequence[int]
    gaps: Sequence[int]
    silences: Sequence[int]
    """For each gap, the part at its start that is known to hold no write."""
    starts: Sequence[int]
    ends: Sequence[int]
    """The first and the last write of each load."""
    silent_until: Sequence[int]
    """For each load, the time up to which the table is known to have stayed silent after it."""
    step: int
    """The usual gap within a load, or 0 if the newest loads are single writes."""
    steady: bool
    """Whether the gaps within a load are nearly all one step long."""
    accepted: Sequence[tuple[int, int]]
    """The start and end of each accepted silence. One that still lasts may double in length."""

    @property
    def newest(self) -> int:
        """The time of the newest write."""
        return self.writes[-1]

    @property
    def lull(self) -> int:
        """The longest gap within a load that came three times in the last week, or 0."""
        first = bisect(self.writes, self.newest - WEEK)
        pairs = zip(self.gaps[first:], self.silences[first:], strict=True)
        lulls = sorted(gap for gap, silence in pairs if gap < SAME_LOAD and silence >= PAUSE)
        return lulls[-3] if len(lulls) >= 3 else 0

    def silence_at(self, time: int, tolerance: int) -> int:
        """The number of the load whose silence covers this time; else BUSY or UNSEEN."""
        load = bisect(self.starts, time + tolerance) - 1
        if load < 0:
            return UNSEEN
        if self.ends[load] >= time - tolerance:
            return BUSY
        return load if self.silent_until[load] >= time else UNSEEN


def read(history: History) -> Past | None:
    """The past that a history shows, or None if it has no gap."""
    writes, hidden = unpack(history)
    if len(writes) < 2:
        return None
    gaps = [later - earlier for earlier, later in pairwise(writes)]
    silences = [gap - unseen for gap, unseen in zip(gaps, hidden[1:], strict=True)]
    breaks = [n for n, gap in enumerate(gaps) if gap >= SAME_LOAD and silences[n] >= _JUST_WRITTEN]
    step, steady = _step(gaps[1 - RECENT :], silences[1 - RECENT :])
    return Past(
        writes,
        gaps,
        silences,
        starts=[writes[0], *[writes[n + 1] for n in breaks]],
        ends=[*[writes[n] for n in breaks], writes[-1]],
        silent_until=[*[writes[n] + silences[n] for n in breaks], writes[-1]],
        step=step,
        steady=steady,
        accepted=[
            (start, 2 * at - start if start == writes[-1] else writes[bisect(writes, start)])
            for start, at in history.accepted
            if writes[0] <= start <= writes[-1]
        ],
    )


def quantile(values: Sequence[int], share: float = 0.5) -> int:
    """The value that this share of the others lie below; by default the lower median."""
    return sorted(values)[int(share * (len(values) - 1))]


def _step(gaps: Sequence[int], silences: Sequence[int]) -> tuple[int, bool]:
    """The gap that fills the most time within loads, and whether the others are like it."""
    pairs = sorted(
        pair
        for pair in zip(gaps, silences, strict=True)
        if pair[0] < SAME_LOAD or pair[1] < _JUST_WRITTEN
    )
    pairs = pairs[:-1]  # The longest may be an outage.
    if len(pairs) < 2:
        return 0, False
    if quantile([silence for _, silence in pairs], 0.75) < 5 * MINUTE:
        # Written all the time. The gaps may be those between scans, so they are not used.
        return max(MINUTE, quantile([min(gap, 2 * silence) for gap, silence in pairs])), True
    # Count a long gap as two if scans could have missed a write in the middle of it.
    usual = quantile([gap for gap, _ in pairs], 0.25)
    lengths = sorted(
        gap // 2 if gap > 1.6 * usual and gap - silence > 0.4 * gap else gap
        for gap, silence in pairs
    )
    filled = list(accumulate(lengths))
    step = lengths[bisect(filled, filled[-1] / 2)]
    alike = sum(length for length in lengths if abs(length - step) <= step / 4)
    return step, step <= 12 * MINUTE or alike >= 0.7 * filled[-1]
