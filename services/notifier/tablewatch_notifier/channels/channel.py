"""The base class of all channels."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

from urllib3 import Retry
from urllib3.exceptions import InvalidHeader

from tablewatch.budget import Budget, wait_at_most
from tablewatch.redaction import secret
from tablewatch.service.doctor import DoctorLine, failed, ok
from tablewatch_notifier.channels.outcomes import NotFound, NotSent, Sent, Unsure
from tablewatch_notifier.state.tables import Delivery

CALL_SECONDS = 15.0
UNTESTED = "only --send-test can show that it works"
_DEFAULT_WAIT = 30.0


class DeliveryChannel(ABC):
    """One destination. It tries once, and leaves retries to `delivery`.

    The defaults suit a destination whose address is the environment variable with its secret URL.
    """

    takes_events: ClassVar[bool] = False
    """A program reads it: it gets one event for each incident, and no reminders or digests."""
    has_threads: ClassVar[bool] = False
    """Its messages can be replied to and edited."""
    settings: ClassVar[tuple[str, ...]] = ()
    """The environment variables that it needs besides its secret."""

    def __init__(self, address: str = "") -> None:
        self.address = address

    @staticmethod
    def normalize(address: str) -> str:
        """One spelling for an address from the config, so that it names one destination."""
        return address

    @property
    def secrets(self) -> tuple[str, ...]:
        """The variable that holds its secret, then any that a route can use instead."""
        return (self.address,)

    @classmethod
    def check(cls, addresses: Sequence[str]) -> Iterator[DoctorLine]:
        """Test the addresses for `doctor`, without sending. Their secrets are set."""
        for variable in addresses:
            if re.fullmatch(r"https?://[^\s/]+\S*", secret(variable) or "", re.IGNORECASE):
                yield ok(variable, f"is a URL; {UNTESTED}")
            else:
                yield failed(variable, "is not a URL", f"export {variable}=https://…")

    @abstractmethod
    def send(self, delivery: Delivery, budget: Budget) -> Sent | NotSent | Unsure:
        """Send the message. Raises OutOfTime only while nothing can have arrived."""

    def find(self, delivery: Delivery, budget: Budget) -> Sent | NotFound | NotSent:
        """Look for an earlier attempt; NotSent says why the search could not be finished."""
        return NotFound(looked=False)


class TimeLimited(DeliveryChannel):
    """A channel whose every send and look-up ends in time, however slowly its server answers."""

    def __init__(self, channel: DeliveryChannel) -> None:
        super().__init__(channel.address)
        self._channel = channel

    @property
    def secrets(self) -> tuple[str, ...]:
        return self._channel.secrets

    def send(self, delivery: Delivery, budget: Budget) -> Sent | NotSent | Unsure:
        limit = budget.at_most(2 * CALL_SECONDS)
        try:
            return wait_at_most(limit.remaining() + 1, lambda: self._channel.send(delivery, limit))
        except TimeoutError:
            return Unsure("the server took too long to answer")

    def find(self, delivery: Delivery, budget: Budget) -> Sent | NotFound | NotSent:
        limit = budget.at_most(4 * CALL_SECONDS)
        try:
            return wait_at_most(limit.remaining() + 1, lambda: self._channel.find(delivery, limit))
        except TimeoutError:
            return NotSent("the server took too long to say whether it has the message")


def unset(variable: str) -> NotSent:
    """The outcome when a channel's secret is missing."""
    return NotSent(f"the environment variable {variable} is not set", permanent=True)


def retry_after(headers: Mapping[str, object]) -> float:
    """The seconds that a server asks us to wait, given as a number or as a date."""
    text = next((str(v) for name, v in headers.items() if name.lower() == "retry-after"), "")
    try:
        return max(1.0, Retry().parse_retry_after(text))
    except (InvalidHeader, ValueError):
        return _DEFAULT_WAIT
