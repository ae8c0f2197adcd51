"""Turns missed freshness deadlines into alerts."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from tablewatch.config import Config
from tablewatch.config.keys.freshness import AnyIn, Limit
from tablewatch.messages.findings import FRESHNESS, Event, Finding, Status
from tablewatch_console.backtest.alerts import Alert
from tablewatch_console.backtest.inputs import TableHistory
from tablewatch_detector.api import StaleDeadline, stale_reason, tier_when_stale


class QuietLoaders:
    """Under `any_in`, deadlines missed while the whole dataset is silent make one alert on it."""

    def __init__(self, tables: Sequence[TableHistory]) -> None:
        self._writes = {f.label: [update.at for update in f.updates] for f in tables if f.is_loader}
        self._missed: dict[tuple[str, int], datetime] = {}
        """For a loader's write, the first deadline that one of its tables then missed."""

    def regrouped(
        self, table: TableHistory, deadlines: Sequence[StaleDeadline | None]
    ) -> Sequence[StaleDeadline | None]:
        """The deadlines that the table alerts on. A loader must come after its tables."""
        rule = table.policy.settings.freshness
        if not isinstance(rule, AnyIn):
            return deadlines
        if table.is_loader:
            missed = (self._missed.get((table.label, n)) for n in range(len(deadlines)))
            return [
                replace(due, stale_at=at, expected="expected its tables on their schedules")
                if due and at and at < due.stale_at
                else due
                for due, at in zip(deadlines, missed, strict=True)
            ]
        # Imported late: it loads Google's clients, which are slow to import.
        from tablewatch_detector.api import dataset_of

        dataset = dataset_of(table.name, rule)
        return [None if due and self._moved_to(dataset, due) else due for due in deadlines]

    def _moved_to(self, dataset: str, due: StaleDeadline) -> bool:
        writes = self._writes.get(dataset, [])
        last = bisect(writes, due.stale_at) - 1
        if last < 0 or due.due_at is None or writes[last] >= due.due_at:
            return False
        key = (dataset, last)
        self._missed[key] = min(due.stale_at, self._missed.get(key, due.stale_at))
        return True


def freshness_alerts(
    table: TableHistory, deadlines: Sequence[StaleDeadline | None], config: Config, end: datetime
) -> Iterator[Alert]:
    """An alert for each deadline that passed before the next write, or before `end`."""
    settings, times = table.policy.settings, [update.at for update in table.updates]
    for written, due, following in zip(times, deadlines, [*times[1:], None], strict=True):
        if due is None or due.stale_at >= (until := following or end):
            continue
        finding = Finding(
            table=table.label,
            check=FRESHNESS,
            status=Status.STALE,
            tier=settings.tier,
            reason=stale_reason(due.expected, written, settings, config),
            owner=settings.owner,
            since=due.stale_at,
            last_write=written,
            expected=due.expected,
        )
        steps, rule = [(due.stale_at, finding)], settings.freshness
        tier = tier_when_stale(settings, due.stale_at, until)
        if tier is not finding.tier and isinstance(rule, Limit) and rule.critical_after:
            steps.append((due.stale_at + rule.critical_after, replace(finding, tier=tier)))
        yield Alert(steps, following, Event.FIXED if following else None)
