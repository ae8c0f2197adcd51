"""What is stored about a table's volume. Times are epoch seconds, and days are ordinals."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo
from math import exp
from typing import Literal

from tablewatch.config.keys.volume import Bounds
from tablewatch.copying import record

SETTLING = timedelta(minutes=15)
"""How long a table that lost its rows is given to be loaded again, unless a second scan comes."""
NEARLY_EMPTY = 0.01
"""A table that is left with less than this share of its rows was emptied."""

DOUBLED = 1.8
"""A table that grows by this factor in one write has about doubled."""

Unit = Literal["row", "byte"]
Measure = Literal["load", "size", "shard"]
"""What is judged: what a write adds, what the table holds, or what a shard holds."""


@dataclass(frozen=True, slots=True)
class VolumeSettings:
    """The settings under which a table is judged."""

    zone: tzinfo = UTC
    holidays: frozenset[date] = frozenset()
    sensitivity: Literal["low", "normal", "high"] = "normal"
    bounds: Bounds | None = None
    busy_days: frozenset[date] = frozenset()


@dataclass(frozen=True, slots=True)
class VolumeReading:
    """When data was last written, and how large the table or shard is."""

    at: datetime
    rows: int | None = None
    size_bytes: int | None = None


@record()
class VolumeAnomaly:
    """The write that left its band, and what has come of it since."""

    since: int
    measure: Measure
    value: int
    low: int
    high: int | None
    drop: bool = False
    """The table lost much of what it held, as it does midway through a rebuild."""
    emptied: bool = False
    declared: bool = False
    """The band was the config's."""
    excess: int = 0
    """How much more the odd loads added than was expected; negative for less."""
    deviation: int = 0
    """The latest odd value over the expected one, as a logarithm in thousandths."""
    later: int = 0
    """How many odd writes followed."""
    streak: int = 1
    """How many of the latest writes in a row were odd."""
    shards: tuple[int, ...] = ()
    """The days whose shards are still odd."""
    size_before: int = 0
    """What the table held before the first odd load; 0 if that was not stored."""

    @property
    def is_rise(self) -> bool:
        """Whether the write had more rows than a learned band allows."""
        return not (self.declared or self.emptied) and self.value > (self.high or 0)

    def factor(self, size: int) -> float:
        """A table or shard of this size, as a multiple of what it should hold."""
        if self.measure == "load":
            return 1 + self.excess / (self.size_before or max(1, size - self.excess))
        return exp(self.deviation / 1000)


@dataclass(frozen=True, slots=True)
class ExcusedRise:
    """The first and the last of some large writes that were not a fault."""

    cause: Literal["busy day", "backfill"]
    first: int
    last: int
    added: int = 0
    """What a table's own backfills have added, from the first to the last."""


@dataclass(frozen=True, slots=True)
class Emptied:
    """When the table was emptied, and the write before that."""

    since: int
    size_before: int
    written_before: int


@dataclass(frozen=True, slots=True)
class VolumeBaseline:
    """One table's volume history and open problems; `VolumeBaseline()` has seen nothing."""

    unit: Unit = "row"
    size: int | None = None
    """The latest count of the table, or of its newest complete shard."""
    written: int = 0
    counted: bool = False
    """The latest write came with a count."""
    shard: int = 0
    """The day of the newest complete shard; 0 for a plain table."""
    samples: str = ""
    extremes: tuple[tuple[int, int, bool], ...] = ()
    """The past year's largest deviations that passed or were accepted: day, size, of a load."""
    idle: int = 0
    """The latest day on which a write that added nothing passed or was accepted."""
    idles: tuple[int, ...] = ()
    """When a write last added nothing although a load was due, and that was accepted."""
    empties: tuple[int, ...] = ()
    """When the table was last found empty for longer than a rebuild takes."""
    drops: tuple[int, ...] = ()
    """When a growing table last lost much of its data, and that was accepted."""
    shift: int = 0
    """An accepted deviation, until the next write shows whether it lasts."""
    anomaly: VolumeAnomaly | None = None
    emptied: Emptied | None = None
    breached: int = 0
    """Since when the size has been outside the config's bounds, or 0."""
    breach_accepted: bool = False
    accepted: int = 0
    """When the latest problem was accepted, or 0."""
    loaded: int = 0
    """When a growing table last had an ordinary load."""
    excused: ExcusedRise | None = None

    @property
    def is_open(self) -> bool:
        """Whether something is wrong that has been neither undone nor accepted."""
        return bool(self.anomaly or self.emptied or (self.breached and not self.breach_accepted))
