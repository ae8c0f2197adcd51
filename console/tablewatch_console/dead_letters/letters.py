"""One dead letter: its attributes and its original message."""

import base64
import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from tablewatch.clients.bus import Letter
from tablewatch.errors import UnusableMessage
from tablewatch.messages import topology
from tablewatch.messages.packing import unpack
from tablewatch.text import cut
from tablewatch.times import describe_duration

_PUBSUB_PREFIX = "CloudPubSubDeadLetterSource"
_OUR_ATTRIBUTES = (
    topology.REASON_ATTRIBUTE,
    topology.ATTEMPTS_ATTRIBUTE,
    topology.PUBLISHED_ATTRIBUTE,
    topology.SUBSCRIPTION_ATTRIBUTE,
)
_ORDERING_KEY_BYTES = 1000


@dataclass(frozen=True, slots=True)
class DeadLetter:
    """A message in a service's dead-letter subscription."""

    service: topology.Service
    id: str
    dead_at: datetime
    attributes: Mapping[str, str]
    ordering_key: str
    packed: bytes
    """The data, compressed: a month of scans, each of megabytes, may be held at once."""

    @property
    def data(self) -> bytes:
        """The data as it was published."""
        return zlib.decompress(self.packed)

    @property
    def text(self) -> str:
        """The data as text, with any byte that is not UTF-8 written as an escape."""
        return _decompressed(self.data).decode(errors="backslashreplace")

    @property
    def topic(self) -> str:
        """Where it was first published. On the tick topic, a pipeline event would start a scan."""
        source = self.attributes.get(f"{_PUBSUB_PREFIX}Subscription") or self.attributes.get(
            topology.SUBSCRIPTION_ATTRIBUTE, ""
        )
        is_event = source.rpartition("/")[2] == topology.EVENTS_SUBSCRIPTION
        return topology.PIPELINE_EVENTS if is_event else self.service.topic

    @property
    def published_at(self) -> datetime:
        """When the message was first published, where that is known, else when it came here."""
        for name in (f"{_PUBSUB_PREFIX}TopicPublishTime", topology.PUBLISHED_ATTRIBUTE):
            try:
                moment = datetime.fromisoformat(self.attributes.get(name, ""))
                return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
            except (ValueError, OverflowError):
                continue
        return self.dead_at

    @property
    def attempts(self) -> int | None:
        """How often it was delivered, where that is known."""
        for name in (f"{_PUBSUB_PREFIX}DeliveryCount", topology.ATTEMPTS_ATTRIBUTE):
            count = self.attributes.get(name, "")
            if count.isdecimal():
                return int(count)
        return None

    @property
    def reason(self) -> str:
        """Why it is here. Pub/Sub does not pass on what the service answered."""
        if reason := self.attributes.get(topology.REASON_ATTRIBUTE):
            return reason
        if any(name.startswith(_PUBSUB_PREFIX) for name in self.attributes):
            return f"every delivery failed; the {self.service.name}'s log says why"
        return "unknown"

    def original(self) -> Letter:
        """The message as it was first published."""
        data = self.data
        attributes = {
            name: value
            for name, value in self.attributes.items()
            # Pub/Sub adds attributes that begin with "goog", and refuses them on publishing.
            if name not in _OUR_ATTRIBUTES and not name.startswith((_PUBSUB_PREFIX, "goog"))
        }
        if not data and not attributes:
            attributes = {"tablewatch_replayed": self.id}  # Pub/Sub refuses an empty message.
        return Letter(data, attributes, self.ordering_key or _scan_id(_json_object(data)) or "")

    def record(self, now: datetime, most_bytes: int | None = None) -> dict[str, object]:
        """The row that listings show, with the message cut to `most_bytes` if that is given."""
        data, text = self.data, self.text
        document = _json_object(data)
        kind = document.get("kind")
        return {
            "id": self.id,
            "service": self.service.name,
            "published_at": self.published_at,
            "dead_at": self.dead_at,
            "age": describe_duration(now - self.published_at),
            "attempts": self.attempts,
            "reason": self.reason,
            "kind": _text(kind, 80),
            "scan": _scan_id(document),
            "bytes": len(data),
            "attributes": dict(sorted(self.attributes.items())),
            "message": cut(text, most_bytes) if most_bytes else text,
        }

    def archived(self) -> dict[str, object]:
        """A complete copy as JSON values, for the file that `dlq drop` saves."""
        return {
            "id": self.id,
            "service": self.service.name,
            "topic": self.topic,
            "dead_at": self.dead_at.isoformat(),
            "attributes": dict(self.attributes),
            "ordering_key": self.original().ordering_key,
            "data_base64": base64.b64encode(self.data).decode(),
        }

    def readable(self) -> str:
        """The message, indented if it is JSON, with control characters escaped."""
        text = self.text
        if document := _json_object(self.data):
            text = json.dumps(document, indent=2, ensure_ascii=False)
        return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def _decompressed(data: bytes) -> bytes:
    try:
        return unpack(data)
    except UnusableMessage:
        return data


def _json_object(data: bytes) -> dict[str, object]:
    # Not the services' own decoder: what they refused must be readable too.
    try:
        document = json.loads(_decompressed(data))
    except (ValueError, RecursionError):
        return {}
    return document if isinstance(document, dict) else {}


def _scan_id(document: Mapping[str, object]) -> str | None:
    scan = document.get("scan")
    return _text(scan.get("id"), _ORDERING_KEY_BYTES) if isinstance(scan, dict) else None


def _text(value: object, most_bytes: int) -> str | None:
    # JSON can spell half a surrogate pair, which can be neither printed nor published.
    return cut(value.encode(errors="replace").decode(), most_bytes) if type(value) is str else None
