"""The notifier's working state as one value."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self, TypeVar

from tablewatch.budget import Budget
from tablewatch.state import Change, Decision, Select, Store
from tablewatch_notifier.state.tables import (
    ALERT_HISTORY,
    OUTBOX,
    SCANS,
    SCHEMA,
    TRACKED,
    AlertRow,
    Delivery,
    NotifierHead,
    ScanRow,
    TrackedIncident,
)

Result = TypeVar("Result")


@dataclass(frozen=True, slots=True)
class NotifierState:
    """Incidents and deliveries by id, and the rows that are yet to be added to the logs."""

    memo: NotifierHead
    tracked: Mapping[str, TrackedIncident]
    outbox: Mapping[str, Delivery]
    history: tuple[AlertRow, ...] = ()
    scans: tuple[ScanRow, ...] = ()

    @classmethod
    def load(cls, store: Store, memo: NotifierHead, budget: Budget) -> Self:
        """The whole state. `memo` is the head row, which must be read first."""
        rows = store.read([Select(TRACKED), Select(OUTBOX)], budget)
        return cls(
            memo,
            {row.incident_id: row for row in rows[TRACKED]},
            {row.delivery_id: row for row in rows[OUTBOX]},
        )

    @classmethod
    def read(cls, store: Store, budget: Budget) -> Self:
        """The stored state, for a reader. It is empty if the notifier has never run."""
        head = store.head(SCHEMA, budget)
        return cls.load(store, head.memo, budget) if head else cls(NotifierHead(), {}, {})

    def decision(self, after: "NotifierState", result: Result) -> Decision[NotifierHead, Result]:
        """The commit that turns this state into `after`, or none if they are the same."""
        changes = (
            Change.between(TRACKED, self.tracked, after.tracked),
            Change.between(OUTBOX, self.outbox, after.outbox),
            Change(ALERT_HISTORY, after.history),
            Change(SCANS, after.scans),
        )
        changed = any(changes) or after.memo != self.memo
        return Decision(result, after.memo if changed else None, changes)
