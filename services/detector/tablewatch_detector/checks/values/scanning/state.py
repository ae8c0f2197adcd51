"""What the check stores for each table."""

import zlib
from base64 import b64decode, b64encode
from dataclasses import dataclass
from datetime import date

from pydantic import AwareDatetime, TypeAdapter

from tablewatch.state import Table
from tablewatch_detector.checks.values.judging.anomalies import Key
from tablewatch_detector.checks.values.judging.history import DayHistory, JudgedDay
from tablewatch_detector.checks.values.reading.profile import Labels

_Packed = tuple[tuple[JudgedDay, ...], list[tuple[Key, date]], Labels]
_PACKED: TypeAdapter[_Packed] = TypeAdapter(_Packed)


@dataclass(frozen=True, slots=True)
class ReadProgress:
    """How far a table has been read."""

    at: AwareDatetime
    changed_at: AwareDatetime | None
    """When its rows had last changed, as known just before the read."""
    next_day: date | None
    """The first day that is yet to be judged; None if the table is compared as a whole."""
    zone: str
    """The time zone of its days."""
    filling: bool = False
    """The read found rows of a day that was not complete."""
    reads_that_day: int = 1
    rows_of_yesterday: int = 0
    loaded_in_parts_on: date | None = None
    """The last day on which the rows of the day before were seen to grow between two reads."""
    dateless_rows: int = 0
    """How many rows had no date when a new day was last found."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ValuesRow:
    """One table's baseline and latest verdict."""

    table_name: str
    settings: str
    """The digest of the settings under which it was read."""
    history: str = ""
    """See `pack`. A scan unpacks it only for a table that it reads."""
    progress: ReadProgress | None = None
    reason: str = ""
    evidence: str | None = None
    failing_since: AwareDatetime | None = None
    """When the newest of the open anomalies was found."""
    accepted: bool = False
    """The last anomaly ended without a repair."""
    planned_through: date | None = None
    """The last day whose anomalies were accepted ahead. It may be judged after the plan ends."""
    moved: tuple[Key, ...] = ()
    """The columns and measures of the latest finding, open or not."""
    problem: str | None = None
    """Why the last attempt could not read it, or could not date its new rows."""
    blind_since: AwareDatetime | None = None
    """Since when every attempt has failed."""
    tried_at: AwareDatetime | None = None
    caps: tuple[int, int] = (0, 0)
    """Its own byte cap and the day's, at the last attempt."""


VALUE_BASELINES = Table(
    "value_baselines",
    ValuesRow,
    "For each table under a `values` rule, the profiles of its recent days and the last verdict.",
    key=("table_name",),
    optional=True,
)


def pack(history: DayHistory, labels: Labels) -> str:
    """A history as compressed text, with the labels of the values that it still counts."""
    counted = {
        (column, key)
        for each in history.days
        for column, profile in each.profile.columns.items()
        for key in profile.common
    }
    kept = {
        column: {key: text for key, text in known.items() if (column, key) in counted}
        for column, known in labels.items()
    }
    parts = (history.days, list(history.restarts.items()), kept)
    return b64encode(zlib.compress(_PACKED.dump_json(parts, exclude_defaults=True))).decode()


def unpack(packed: str) -> tuple[DayHistory, Labels]:
    """The reverse of `pack`."""
    if not packed:
        return DayHistory(), {}
    days, restarts, labels = _PACKED.validate_json(zlib.decompress(b64decode(packed)))
    return DayHistory(days, dict(restarts)), labels
