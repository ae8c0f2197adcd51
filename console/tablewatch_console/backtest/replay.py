"""Replays the freshness and volume checks on each table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median

from tablewatch.config import Config
from tablewatch_console.backtest.alerts import Alert
from tablewatch_console.backtest.deadlines import deadlines_of
from tablewatch_console.backtest.freshness import QuietLoaders, freshness_alerts
from tablewatch_console.backtest.inputs import TableHistory
from tablewatch_console.backtest.volume import volume_alerts
from tablewatch_detector.api import StaleDeadline

FIXED_LIMIT = timedelta(hours=48)
CADENCES = {"sub-daily": timedelta(hours=18), "daily": timedelta(hours=60), "slower": timedelta.max}
"""The summary's groups of tables, each with its longest median gap between writes."""


@dataclass(frozen=True, slots=True)
class Replay:
    """The result for one table: a deadline for each write, and each check's alerts."""

    history: TableHistory
    deadlines: Sequence[StaleDeadline | None]
    stale: Sequence[Alert]
    volume: Sequence[Alert]

    @property
    def alerts(self) -> list[Alert]:
        """The freshness and volume alerts together."""
        return [*self.stale, *self.volume]

    @property
    def times(self) -> list[datetime]:
        """When it was written, oldest first."""
        return [update.at for update in self.history.updates]

    @property
    def cadence(self) -> str | None:
        """Its group in `CADENCES`; None if it was written only once."""
        gaps = [(later - earlier).total_seconds() for earlier, later in pairwise(self.times)]
        if not gaps:
            return None
        usual = timedelta(seconds=median(gaps))
        return next(name for name, longest in CADENCES.items() if usual <= longest)


def replay(tables: Sequence[TableHistory], config: Config, end: datetime) -> Iterator[Replay]:
    """Run both checks over each table's writes, in order, and on to `end`."""
    loaders = QuietLoaders(tables)
    for table, deadlines in zip(tables, deadlines_of(tables, config), strict=True):
        stale = list(freshness_alerts(table, loaders.regrouped(table, deadlines), config, end))
        yield Replay(table, deadlines, stale, list(volume_alerts(table, config, end)))
