"""Repairing a state that was written while the clock was ahead.

Services ignore what is older than their state, so a time in the future would silence every scan
until it had come.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass, replace
from datetime import datetime, timedelta
from typing import Any, Generic, TypeVar

from tablewatch.budget import Budget
from tablewatch.state.owner import Decision, Owner, Result
from tablewatch.state.store import Change, Head, Select
from tablewatch.state.tables import Memo, Schema

log = logging.getLogger(__name__)

T = TypeVar("T")

CLOCK_SKEW = timedelta(minutes=15)
"""Two clocks that differ by more than this cannot both be right."""
# Fields that hold a deadline, or a time that a person chose. All others record a past event.
_MAY_BE_FUTURE = frozenset(
    {"stale_at", "due_at", "until", "next_update", "start", "end", "window_start", "window_end"}
)
_LEASES = frozenset({"claimed_until", "repeat_at"})


def is_future(moment: datetime | None, now: datetime) -> bool:
    """Whether a stored time is too far ahead to come from a clock that is right."""
    return moment is not None and moment > now + CLOCK_SKEW


def rewound(value: T, to: datetime, now: datetime | None = None) -> T:
    """The value, with each recorded time in it that is after `to` moved back to it.

    Given `now`, a lease that an instance with the right time may still hold is kept.
    """
    result: Any = value
    if isinstance(value, datetime):
        result = min(value, to)
    elif isinstance(value, dict):
        result = {key: rewound(each, to) for key, each in value.items()}
    elif isinstance(value, tuple | list):
        items = [rewound(each, to) for each in value]
        result = getattr(value, "_make", type(value))(items)
    elif is_dataclass(value) and not isinstance(value, type):
        changes = {
            name: rewound(getattr(value, name), to)
            for name in (each.name for each in fields(value))
            if name not in _MAY_BE_FUTURE
            and not (now and name in _LEASES and not is_future(getattr(value, name), now))
        }
        result = replace(value, **changes)
    return value if result == value else result


@dataclass(frozen=True, slots=True)
class Rewinder(Generic[Memo]):
    """Moves one service's state back in time. Its append-only logs stay as they are."""

    owner: Owner[Memo]
    schema: Schema[Memo]
    latest: Callable[[Memo], datetime | None]
    """The newest time at which the service stored a scan."""
    rewound_head: Callable[[Memo, datetime], Memo] = rewound

    def rewind(self, to: datetime, now: datetime, budget: Budget) -> None:
        """Move later stored times to just before `to`, unless another instance has done so."""
        before = to - timedelta(seconds=1)

        def decide(head: Head[Memo]) -> Decision[Memo, None]:
            if not is_future(latest := self.latest(head.memo), now):
                return Decision(None)
            log.warning(
                "the %s's state is dated %s, by a clock that was ahead; moving it back",
                self.schema.service,
                f"{latest:%Y-%m-%d %H:%M} UTC",
            )
            tables = [table for table in self.schema.tables if table.key]
            rows = self.owner.store.read([Select(table) for table in tables], budget)
            changes = [
                Change(
                    table, [new for row in rows[table] if (new := rewound(row, before, now)) != row]
                )
                for table in tables
            ]
            return Decision(None, self.rewound_head(head.memo, before), changes)

        self.owner.transact(decide, budget)

    def transact(
        self,
        decide: Callable[[Head[Memo]], Decision[Memo, Result]],
        observed_at: datetime,
        now: datetime,
        budget: Budget,
    ) -> Result:
        """Like `Owner.transact` for a scan's message, after a rewind if the state needs one."""

        def unless_future(head: Head[Memo]) -> Decision[Memo, list[Result]]:
            if is_future(self.latest(head.memo), now):
                return Decision([])
            decision = decide(head)
            return Decision([decision.result], decision.memo, decision.changes)

        if results := self.owner.transact(unless_future, budget):
            return results[0]
        # Rewind to just before this scan, so that it is applied, but by at most CLOCK_SKEW before
        # now, so that a redelivered old scan cannot undo newer ones.
        self.rewind(min(max(observed_at, now - CLOCK_SKEW), now), now, budget)
        return self.owner.transact(decide, budget)
