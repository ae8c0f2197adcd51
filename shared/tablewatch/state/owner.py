"""Load, decide, commit, and start again after a lost race."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_random_exponential

from tablewatch.budget import Budget
from tablewatch.errors import Unavailable
from tablewatch.state.store import Change, Head, LostRace, Store, UnknownOutcome
from tablewatch.state.tables import Memo, Schema

Result = TypeVar("Result")

_MAX_ATTEMPTS = 40
_MAX_UNKNOWN_OUTCOMES = 3
_MAX_COMMIT_SECONDS = 15.0  # Caps our estimate of how long a competing commit takes.
_POLL_SECONDS = 1.0


@dataclass(frozen=True, slots=True)
class Decision(Generic[Memo, Result]):
    """A result to return, and what to commit first. If `memo` is None, nothing is committed."""

    result: Result
    memo: Memo | None = None
    changes: Sequence[Change[Any]] = ()


class Owner(Generic[Memo]):
    """Reads and commits a service's own tables, migrating them on first use."""

    def __init__(
        self, store: Store, schema: Schema[Memo], sleep: Callable[[float], None] = time.sleep
    ) -> None:
        self.store = store
        self._schema = schema
        self._sleep = sleep
        self._migrated = False
        self._commit_seconds = 0.0
        """How long the last successful commit took."""

    def transact(
        self, decide: Callable[[Head[Memo]], Decision[Memo, Result]], budget: Budget
    ) -> Result:
        """Call `decide` until its commit goes through, as version `head.version + 1`.

        `decide` reads the rows that it needs. It may be called again after its commit did go
        through, if the reply was lost, and must then find nothing more to do.
        """
        unknown, began, version = 0, 0.0, 0

        def attempt() -> Result:
            nonlocal unknown, began, version
            head = self.head(budget)
            version = head.version
            decision = decide(head)
            began = budget.remaining()
            if decision.memo is not None:
                changes = [change for change in decision.changes if change]
                try:
                    self.store.commit(self._schema, head.version, decision.memo, changes, budget)
                except UnknownOutcome:
                    unknown += 1
                    raise
                self._commit_seconds = began - budget.remaining()
            return decision.result

        def give_up(state: RetryCallState) -> bool:
            return state.attempt_number >= _MAX_ATTEMPTS or unknown >= _MAX_UNKNOWN_OUTCOMES

        def pause(state: RetryCallState) -> float:
            # Sooner than a commit takes, a retry would only collide with the same winner again.
            commit = min(max(self._commit_seconds, began - budget.remaining()), _MAX_COMMIT_SECONDS)
            if state.attempt_number == 1 and not unknown:
                # Most races have one rival, and the alert need not wait once that has committed.
                self._await_commit(version, commit, budget)
                return wait_random_exponential(min(commit, _POLL_SECONDS))(state)
            jitter = wait_random_exponential(max(0.04, commit), max=max(4, 4 * commit))
            return commit + jitter(state)

        return Retrying(
            retry=retry_if_exception_type((LostRace, UnknownOutcome)),
            stop=give_up,
            wait=pause,
            sleep=lambda seconds: self._sleep(budget.timeout(seconds)),
            reraise=True,
        )(attempt)

    def _await_commit(self, version: int, seconds: float, budget: Budget) -> None:
        """Wait up to `seconds` for the head's version to change. Reading it starts no job."""
        while seconds > 0 and self.head(budget).version == version:
            self._sleep(budget.timeout(min(seconds, _POLL_SECONDS)))
            seconds -= _POLL_SECONDS

    def head(self, budget: Budget) -> Head[Memo]:
        """The head, once the tables have been brought up to date."""
        head = self.store.head(self._schema, budget) if self._migrated else None
        if head is None:
            self.store.migrate(self._schema, budget)
            self._migrated = True
            head = self.store.head(self._schema, budget)
        if head is None:
            raise Unavailable(f"{self._schema.head_table} was removed while it was being read")
        return head
