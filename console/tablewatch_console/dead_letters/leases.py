"""Pulls all waiting dead letters, and releases those that were not removed.

Pub/Sub cannot list messages without delivering them, or say that a subscription is empty. So we
pull until nothing new has come for a while. Extending the ack deadline (the lease) of each pulled
message keeps it from being delivered again meanwhile.
"""

import logging
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import Self

from tablewatch.errors import Unavailable
from tablewatch.messages.topology import Service
from tablewatch_console.dead_letters.letters import DeadLetter
from tablewatch_console.dead_letters.subscription import PubSubSubscription

log = logging.getLogger(__name__)

LEASE_SECONDS = 60  # Also how long letters stay hidden if this process is killed.
_MIN_EMPTY_PULLS = 2
_PAUSE_SECONDS = 0.05


class Leases:
    """The leases on dead letters, renewed until the `with` block ends and then released."""

    def __init__(
        self,
        subscriptions: Mapping[Service, PubSubSubscription],
        renew_seconds: float = LEASE_SECONDS / 3,
        timer: Callable[[], float] = time.monotonic,
    ) -> None:
        self.problems: list[str] = []
        """Why a subscription could not be read to its end."""
        self.late = 0
        """How many letters came after `gather` began."""
        self._subscriptions = subscriptions
        self._renew_seconds, self._timer = renew_seconds, timer
        self._ack_ids: dict[Service, dict[str, str]] = {service: {} for service in subscriptions}
        self._letters: list[DeadLetter] = []
        self._lock = threading.Lock()
        self._stop_pulling, self._stop_renewing = threading.Event(), threading.Event()
        self._pullers = ThreadPoolExecutor(len(subscriptions))
        self._renewer = threading.Thread(target=self._renew, daemon=True)

    def __enter__(self) -> Self:
        self._renewer.start()
        return self

    def __exit__(self, *_: object) -> None:
        # A pull or a renewal that ended after the release would hide letters again.
        self._stop_pulling.set()
        self._stop_renewing.set()
        try:
            self._pullers.shutdown()
            self._renewer.join()
        finally:
            self._lease_all(0)

    def gather(
        self, began: datetime, quiet_seconds: float, wanted: Collection[str] = ()
    ) -> list[DeadLetter]:
        """The letters that were there at `began`, or only those `wanted`, oldest first."""
        pulls = [
            self._pullers.submit(self._drain, service, began, quiet_seconds, set(wanted))
            for service in self._subscriptions
        ]
        for pull in pulls:
            try:
                pull.result()
            except Unavailable as error:
                self.problems.append(str(error))
        if wanted:
            found = [letter for letter in self._letters if letter.id in wanted]
        else:
            found = [letter for letter in self._letters if letter.dead_at <= began]
            self.late = len(self._letters) - len(found)
        return sorted(found, key=lambda one: (one.published_at, one.dead_at, len(one.id), one.id))

    def remove(self, letters: Sequence[DeadLetter]) -> None:
        """Acknowledge letters that `gather` returned; raises Unavailable."""
        for service, subscription in self._subscriptions.items():
            ids = [letter.id for letter in letters if letter.service == service]
            ack_ids = self._ack_ids[service]
            if ids:
                subscription.acknowledge([ack_ids[one] for one in ids])
            with self._lock:
                for one in ids:
                    del ack_ids[one]

    def _drain(self, service: Service, began: datetime, quiet: float, wanted: set[str]) -> None:
        subscription, ack_ids = self._subscriptions[service], self._ack_ids[service]
        subscription.reach()
        empty, since = 0, self._timer()
        while empty < _MIN_EMPTY_PULLS or self._timer() - since < quiet:
            pulled = subscription.pull(quiet / _MIN_EMPTY_PULLS)
            progress = False
            with self._lock:
                for ack_id, letter in pulled:
                    if letter.id not in ack_ids:
                        self._letters.append(letter)
                        # Only old letters count, or a steady stream would keep us pulling.
                        progress |= letter.dead_at <= began
                    ack_ids[letter.id] = ack_id  # After a redelivery, use the newer ack id.
                if wanted and wanted <= {letter.id for letter in self._letters}:
                    self._stop_pulling.set()
            if pulled:
                # The subscription's own deadline may be as short as ten seconds.
                subscription.lease([ack_id for ack_id, _ in pulled], LEASE_SECONDS)
            empty, since = (0, self._timer()) if progress else (empty + 1, since)
            if self._stop_pulling.wait(0 if progress else _PAUSE_SECONDS):
                return

    def _renew(self) -> None:
        while not self._stop_renewing.wait(self._renew_seconds):
            self._lease_all(LEASE_SECONDS)

    def _lease_all(self, seconds: int) -> None:
        for service, subscription in self._subscriptions.items():
            with self._lock:
                ack_ids = list(self._ack_ids[service].values())
            try:
                if ack_ids:
                    subscription.lease(ack_ids, seconds)
            except Unavailable as error:
                log.warning("%s; they are back in the queue within %d s", error, LEASE_SECONDS)
