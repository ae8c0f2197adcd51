"""The calls to one dead-letter subscription."""

import zlib
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any

from google.api_core import exceptions as api
from google.api_core.retry import Retry
from google.pubsub_v1 import SubscriberClient
from google.pubsub_v1.services.subscriber.transports import SubscriberGrpcTransport

from tablewatch.clients.bus import channel
from tablewatch.clients.cloud import CLOUD_ERRORS, explain
from tablewatch.errors import Unavailable
from tablewatch.messages.topology import Service
from tablewatch_console.dead_letters.letters import DeadLetter

_SECONDS = 10.0
_BATCH = 1000  # Of ack ids, which keeps a request under Pub/Sub's 512 kB.


class PubSubSubscription:
    """A service's dead-letter subscription in one project. Every call may raise Unavailable."""

    def __init__(self, project: str, service: Service) -> None:
        self._project, self._service = project, service
        self._path = f"projects/{project}/subscriptions/{service.dead_letters}"
        self._client = SubscriberClient(transport=channel(SubscriberGrpcTransport))

    def reach(self) -> None:
        """Check that Pub/Sub answers, since to `pull` an outage looks like an empty queue."""
        try:
            self._client.get_subscription(subscription=self._path, retry=None, timeout=_SECONDS)
        except api.PermissionDenied:
            pass  # Pub/Sub is up, and pulling does not need this permission.
        except CLOUD_ERRORS as error:
            raise self._failure("read", error) from error

    def pull(self, seconds: float) -> list[tuple[str, DeadLetter]]:
        """Some of the waiting letters, perhaps none, each with its ack id."""
        try:
            answer = self._client.pull(
                subscription=self._path, max_messages=_BATCH, retry=None, timeout=seconds
            )
        except api.DeadlineExceeded:
            return []  # A pull waits for as long as there is nothing to give.
        except CLOUD_ERRORS as error:
            raise self._failure("read", error) from error
        return [(got.ack_id, self._letter(got.message)) for got in answer.received_messages]

    def lease(self, ack_ids: Sequence[str], seconds: int) -> None:
        """Hide the letters from other pulls for so long; zero gives them back."""
        verb = "hold" if seconds else "release"
        self._send(verb, self._client.modify_ack_deadline, ack_ids, ack_deadline_seconds=seconds)

    def acknowledge(self, ack_ids: Sequence[str]) -> None:
        """Remove the letters for good."""
        self._send("acknowledge", self._client.acknowledge, ack_ids)

    def _send(
        self, verb: str, call: Callable[..., None], ack_ids: Sequence[str], **fields: int
    ) -> None:
        for start in range(0, len(ack_ids), _BATCH):
            try:
                call(
                    subscription=self._path,
                    ack_ids=ack_ids[start : start + _BATCH],
                    retry=Retry(timeout=_SECONDS),
                    timeout=_SECONDS,
                    **fields,
                )
            except CLOUD_ERRORS as error:
                raise self._failure(f"{verb} messages of", error) from error

    def _letter(self, message: Any) -> DeadLetter:
        return DeadLetter(
            service=self._service,
            id=message.message_id,
            dead_at=datetime.fromtimestamp(message.publish_time.timestamp(), UTC),
            attributes=dict(message.attributes),
            ordering_key=message.ordering_key,
            packed=zlib.compress(message.data, 1),
        )

    def _failure(self, verb: str, error: BaseException) -> Unavailable:
        why = explain(error)
        if isinstance(error, api.NotFound):
            why = f"it does not exist; is Tablewatch deployed in {self._project}? See --project"
        elif isinstance(error, api.PermissionDenied) and "gcloud services enable" not in why:
            why = f"{why.rstrip('.')}; grant roles/pubsub.subscriber"
        return Unavailable(f"cannot {verb} {self._path}: {why}")
