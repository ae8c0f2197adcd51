"""Committing to the notifier's state, which stays in memory until another process changes it."""

from collections.abc import Callable
from datetime import datetime

from tablewatch.budget import Budget
from tablewatch.state import Decision, Head, Owner
from tablewatch.state.rewind import Rewinder
from tablewatch.times import Clock
from tablewatch_notifier.state.notifier import NotifierState, Result
from tablewatch_notifier.state.tables import SCHEMA, NotifierHead

_Versioned = tuple[int, NotifierState]


class CachedState:
    """Every commit raises the head's version, so rows are read only when the head has moved."""

    def __init__(self, owner: Owner[NotifierHead], clock: Clock) -> None:
        self._owner, self._clock = owner, clock
        self._rewinder = Rewinder(owner, SCHEMA, NotifierHead.latest_time)
        self._cached: _Versioned | None = None

    def at(self, head: Head[NotifierHead], budget: Budget) -> NotifierState:
        """The state that goes with a head that was just read."""
        cached = self._cached
        # The memo tells apart two states with one version, as after a restore from a backup.
        if cached is None or (cached[0], cached[1].memo) != (head.version, head.memo):
            self._cached = cached = None  # Freed first, so that two copies are never held.
            cached = head.version, NotifierState.load(self._owner.store, head.memo, budget)
            self._cached = cached
        return cached[1]

    def update(
        self,
        change: Callable[[NotifierState], tuple[NotifierState, Result]],
        budget: Budget,
        scanned_at: datetime | None = None,
    ) -> Result:
        """Commit what `change` makes of the state, calling it again after a lost race.

        With the time of a scan, a state that is dated in the future is first moved back.
        """

        def decide(head: Head[NotifierHead]) -> Decision[NotifierHead, tuple[_Versioned, Result]]:
            before = self.at(head, budget)
            after, result = change(before)
            committed = head.version + 1, NotifierState(after.memo, after.tracked, after.outbox)
            decision = before.decision(after, (committed, result))
            return decision if decision.memo else Decision(((head.version, before), result))

        # Cached only now, since the next version is another process's if the commit fails.
        self._cached, result = (
            self._rewinder.transact(decide, scanned_at, self._clock(), budget)
            if scanned_at
            else self._owner.transact(decide, budget)
        )
        return result
