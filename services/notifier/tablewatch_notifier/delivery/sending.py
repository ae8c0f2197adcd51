"""Sending one destination's deliveries, and settling those whose outcome is unknown."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from tenacity import RetryCallState, Retrying, retry_if_result, stop_after_attempt

from tablewatch.budget import Budget
from tablewatch.errors import OutOfTime
from tablewatch.redaction import redact
from tablewatch_notifier.channels import DeliveryChannel
from tablewatch_notifier.channels.outcomes import NotFound, NotSent, Outcome, Sent, Unsure, Untried
from tablewatch_notifier.state.tables import Delivery

log = logging.getLogger(__name__)

_LEAST_SECONDS = 5.0  # A send that is begun with less would only end as unknown.
_LONGEST_PAUSE = 30.0  # A longer Retry-After is left to a later wake-up.
_MOST_TRIES = 4


@dataclass(frozen=True, slots=True)
class DeliverySender:
    """Talks to one destination until the budget, which ends before the claim does, is spent."""

    channel: DeliveryChannel
    budget: Budget
    sleep: Callable[[float], None]

    def run(self, own: Sequence[Delivery], others: Sequence[Delivery]) -> dict[str, Outcome]:
        """Send the deliveries that we hold, in order, and look for those that we do not."""
        outcomes: dict[str, Outcome] = {}
        halted = False
        for delivery in own:
            outcome = Untried() if halted else self._deliver(delivery)
            if isinstance(outcome, NotSent | Unsure):
                outcome = replace(outcome, error=redact(outcome.error))
                # A refusal comes at once, and may be of this one message; an outage is of all.
                halted = not (isinstance(outcome, NotSent) and outcome.permanent)
            outcomes[delivery.delivery_id] = outcome
        for delivery in () if halted else others:
            if isinstance(found := self._find(delivery), Sent):
                outcomes[delivery.delivery_id] = found
        return outcomes

    def _deliver(self, delivery: Delivery) -> Outcome:
        if delivery.attempts > 1 and not isinstance(found := self._find(delivery), NotFound):
            return found
        outcome: Outcome = Retrying(
            retry=retry_if_result(self._is_worth_waiting),
            wait=lambda tries: _last(tries).retry_after,
            stop=stop_after_attempt(_MOST_TRIES),
            sleep=self.sleep,
            retry_error_callback=_last,
        )(self._send, delivery)
        if not isinstance(outcome, Unsure):
            return outcome
        found = self._find(delivery)
        if isinstance(found, Sent):
            return found
        return replace(outcome, findable=found != NotFound(looked=False))

    def _is_worth_waiting(self, outcome: Outcome) -> bool:
        """Whether the server asked for a pause that is short and leaves time for another try."""
        longest = min(_LONGEST_PAUSE, self.budget.remaining() - 2 * _LEAST_SECONDS)
        return isinstance(outcome, NotSent) and 0 < outcome.retry_after <= longest

    def _send(self, delivery: Delivery) -> Outcome:
        if self.budget.remaining() < _LEAST_SECONDS:
            return Untried()
        try:
            return self.channel.send(delivery, self.budget)
        except OutOfTime:
            return Untried()
        except Exception as error:  # A fault in one channel must not stop the others.
            log.exception("unexpected error while sending to %s", delivery.destination)
            return Unsure(f"unexpected {type(error).__name__}; see the log")

    def _find(self, delivery: Delivery) -> Sent | NotFound | NotSent:
        try:
            return self.channel.find(delivery, self.budget)
        except OutOfTime:
            return NotSent("ran out of time while looking for an earlier attempt")
        except Exception as error:
            log.exception("unexpected error while searching %s", delivery.destination)
            return NotSent(f"unexpected {type(error).__name__}; see the log")


def _last(tries: RetryCallState) -> NotSent:
    assert tries.outcome is not None
    refusal: NotSent = tries.outcome.result()
    return refusal
