"""Counting the messages on the pipeline events topic that report no run."""

import logging
import secrets
import threading
from dataclasses import replace
from datetime import datetime, timedelta

from tablewatch.budget import Budget
from tablewatch.errors import Unavailable
from tablewatch.state import Decision, Head, Owner
from tablewatch_detector.state.tables import EventsHead, IgnoredEvents

log = logging.getLogger(__name__)

STORED_EVERY = timedelta(minutes=5)  # So that a flood of them starts few BigQuery jobs.


class IgnoredEventCounter:
    """Adds to the stored count in batches. A process that dies loses the batch that it holds."""

    def __init__(self, owner: Owner[EventsHead]) -> None:
        self._owner, self._lock = owner, threading.Lock()
        self._batch: IgnoredEvents | None = None
        self._stored_at: datetime | None = None

    def add(self, reason: str, now: datetime, budget: Budget) -> None:
        """Count one, and store the batch unless another has lately been stored."""
        log.info("ignored a pipeline event: %s", reason, extra={"event": "event_ignored"})
        with self._lock:
            self._batch = _sum(
                self._batch, IgnoredEvents(1, now, now, reason, secrets.token_hex(8))
            )
            if self._stored_at and now - self._stored_at < STORED_EVERY:
                return
            self._stored_at = now
        self.store(budget)

    def store(self, budget: Budget) -> None:
        """Store the batch, if there is one. If that fails, it is kept for the next try."""
        with self._lock:
            batch, self._batch = self._batch, None
        if batch is None:
            return

        def decide(head: Head[EventsHead]) -> Decision[EventsHead, None]:
            stored = head.memo.strays
            if stored and stored.batch == batch.batch:
                return Decision(None)
            return Decision(None, replace(head.memo, strays=_sum(stored, batch)))

        try:
            self._owner.transact(decide, budget)
        except Unavailable as error:
            log.warning("could not store the count of ignored events: %s", error)
            with self._lock:
                self._batch = _sum(batch, self._batch) if self._batch else batch


def _sum(known: IgnoredEvents | None, more: IgnoredEvents) -> IgnoredEvents:
    if known is None:
        return more
    latest = max(more, known, key=lambda each: each.last_at)
    first_at = min(known.first_at, more.first_at)
    return replace(latest, count=known.count + more.count, first_at=first_at, batch=more.batch)
