"""Claim, send, record: one commit claims for all destinations, and one records them."""

import contextvars
import logging
import uuid
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from tablewatch.budget import Budget
from tablewatch.errors import Unavailable
from tablewatch.times import Clock
from tablewatch_notifier.channels import DeliveryChannel
from tablewatch_notifier.channels.outcomes import NotSent, Outcome, Sent, Unsure
from tablewatch_notifier.delivery.claims import SendAttempt, claim, may_try
from tablewatch_notifier.delivery.records import long_failing, record
from tablewatch_notifier.delivery.sending import DeliverySender
from tablewatch_notifier.intake.partial_scans import stop_waiting
from tablewatch_notifier.planning.routing import Routing
from tablewatch_notifier.state.cache import CachedState
from tablewatch_notifier.state.notifier import NotifierState
from tablewatch_notifier.state.tables import Delivery

log = logging.getLogger(__name__)

Work = Mapping[str, Sequence[Delivery]]
Intake = Callable[[NotifierState], NotifierState]
RunTasks = Callable[[Sequence[Callable[[], bool]]], list[bool]]

_RECORD_SECONDS = 45.0  # Kept back from sending, so that what was sent can be written down.
_STALL_SECONDS = 10.0  # With no destination finishing.
_MOST_THREADS = 16
_MOST_ATTEMPTS = 200


def in_threads(
    tasks: Sequence[Callable[[], bool]], on_stall: Callable[[], None] = lambda: None
) -> list[bool]:
    """Run the tasks concurrently, so that a slow destination delays no other."""
    with ThreadPoolExecutor(_MOST_THREADS) as pool:
        futures = [pool.submit(contextvars.copy_context().run, task) for task in tasks]
        running = set(futures)
        while running:
            done, running = wait(running, _STALL_SECONDS, FIRST_COMPLETED)
            if not done:
                on_stall()
    return [future.result() for future in futures]


@dataclass(frozen=True)
class Dispatch:
    """One handler's sending of everything that is due."""

    state: CachedState
    routing: Routing
    channels: Callable[[str], DeliveryChannel]
    budget: Budget
    clock: Clock
    sleep: Callable[[float], None]
    spread: RunTasks | None = None
    """Runs the sends in place of `in_threads`."""
    _unrecorded: dict[str, Mapping[str, Outcome]] = field(default_factory=dict)
    """For each destination that is done, the outcomes of its deliveries by id."""

    def run(self, after_scan: bool, skip: Collection[str], intake: Intake | None = None) -> None:
        """Repeat until nothing is due: an arrival or a failure can make more news.

        `intake` is a change to the state that is committed together with the first claim.
        """
        skipped = set(skip)
        looked_for: set[str] = set()
        for _ in range(_MOST_ATTEMPTS):
            if not intake and self.budget.remaining() < 2 * _RECORD_SECONDS:
                log.warning("out of time; the next wake-up sends the rest")
                return
            attempt = SendAttempt(uuid.uuid4().hex, after_scan, frozenset(skipped))
            decide = partial(self._claim, attempt, looked_for, intake)
            work, intake = self.state.update(decide, self.budget), None
            if not work:
                return
            looked_for.update(d.delivery_id for deliveries in work.values() for d in deliveries)
            # Mail comes last, or a hung server with many recipients would take every thread.
            names = sorted(work, key=lambda name: name.startswith("email:"))
            worked = self._send_all(
                [partial(self._send_to, n, work[n], attempt) for n in names], attempt
            )
            skipped.update(name for name, well in zip(names, worked, strict=True) if not well)

    def _claim(
        self,
        attempt: SendAttempt,
        looked_for: set[str],
        intake: Intake | None,
        before: NotifierState,
    ) -> tuple[NotifierState, Work]:
        now = self.clock()
        memo = stop_waiting(before.memo, now)
        after = replace(before, memo=memo or before.memo)
        after = intake(after) if intake else after
        if memo is None and not attempt.after_scan:
            return after, {}
        after = claim(after, self.routing, attempt, now)
        work: dict[str, list[Delivery]] = defaultdict(list)
        for delivery in sorted(
            after.outbox.values(), key=lambda d: (d.first_claimed_at, d.position)
        ):
            name = delivery.destination
            in_doubt = delivery.delivery_id not in looked_for and may_try(after, name, attempt, now)
            if delivery.holder == attempt.holder or in_doubt:
                work[name].append(delivery)
        if not work:  # The last attempt, so every try that was due has been recorded.
            for name in long_failing(after, now):
                log.error("alerts are still not reaching %s", name, extra={"event": "undelivered"})
        return after, work

    def _send_all(self, tasks: Sequence[Callable[[], bool]], attempt: SendAttempt) -> list[bool]:
        def record_so_far() -> None:
            # If the process dies while one destination hangs, the others must not be repeated.
            with suppress(Unavailable):  # They are tried again with the rest.
                self._record(attempt)

        try:
            return self.spread(tasks) if self.spread else in_threads(tasks, record_so_far)
        finally:
            self._record(attempt)

    def _send_to(
        self, destination: str, deliveries: Sequence[Delivery], attempt: SendAttempt
    ) -> bool:
        """Send to one destination. Returns whether all of this attempt's deliveries arrived."""
        own = [delivery for delivery in deliveries if delivery.holder == attempt.holder]
        others = [delivery for delivery in deliveries if delivery.holder != attempt.holder]
        now = self.clock()
        claimed = [(delivery.claimed_until - now).total_seconds() for delivery in own]
        seconds = min([*claimed, self.budget.remaining() - _RECORD_SECONDS])
        # On the clock that claims are written in, which also runs while a process is suspended.
        budget = Budget(seconds, lambda: self.clock().timestamp())
        outcomes = DeliverySender(self.channels(destination), budget, self.sleep).run(own, others)
        for delivery in deliveries:
            _log(delivery, outcomes.get(delivery.delivery_id))
        if outcomes:
            self._unrecorded[destination] = outcomes
        return all(isinstance(outcome, Sent) for outcome in outcomes.values())

    def _record(self, attempt: SendAttempt) -> None:
        """Commit the outcomes of all destinations that are done."""
        done = self._unrecorded.copy()
        outcomes = {key: outcome for each in done.values() for key, outcome in each.items()}
        if outcomes:
            self.state.update(
                lambda state: (record(state, outcomes, attempt.holder, self.clock()), None),
                self.budget,
            )
        for destination in done:
            del self._unrecorded[destination]


def _log(delivery: Delivery, outcome: Outcome | None) -> None:
    name, fields = delivery.destination, {"delivery_id": delivery.delivery_id}
    if isinstance(outcome, Sent):
        title = delivery.summary.title
        log.info("%s to %s: %s", delivery.form, name, title, extra={"event": "sent", **fields})
    elif isinstance(outcome, NotSent | Unsure):
        log.warning("pending for %s: %s", name, outcome.error, extra={"event": "pending", **fields})
