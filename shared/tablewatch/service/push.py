"""The HTTP side of a service: a Pub/Sub push in, the handler's messages out."""

import base64
import json
import logging
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import Any, Protocol

from flask import Flask, request
from werkzeug.exceptions import HTTPException

from tablewatch.budget import Budget
from tablewatch.clients.bus import Bus, Letter
from tablewatch.errors import TablewatchError, UnusableMessage
from tablewatch.messages import topology
from tablewatch.messages.commands import Accept
from tablewatch.messages.events import Message, PipelineEvent, decode, scan_id_of
from tablewatch.redaction import redact
from tablewatch.service.garbage import collect_seldom
from tablewatch.service.logs import for_scan
from tablewatch.service.push_auth import Gate, Refused
from tablewatch.text import CUT_MARK, cut

log = logging.getLogger(__name__)

BODY_BYTES = 14 * 2**20  # Pub/Sub's largest message in base64, and its envelope.
_DEAD_LETTER_BYTES = 9_900_000
_PUBLISH_SECONDS = 45.0  # With the handler's own time, still inside the ack deadline.

Answer = tuple[dict[str, str], int]


class Handler(Protocol):
    """One stage of the pipeline."""

    @property
    def accepts(self) -> Sequence[type[Any]]:
        """The kinds of message that it takes."""

    def handle(self, message: Any, budget: Budget) -> Sequence[Message]:
        """Decide and commit, then return the messages for the next stage, or for this one."""


def push_app(service: topology.Service, handler: Handler, bus: Bus, gate: Gate | None) -> Flask:
    """An app that acknowledges a push only once its work is committed and published."""
    collect_seldom()
    app = Flask(f"tablewatch_{service.name}", static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = BODY_BYTES

    @app.get("/health")
    def health() -> Answer:
        return {"status": "ok", "service": service.name}, 200

    def push(feed: topology.Feed) -> Answer:
        if gate:
            gate(request.headers.get("Authorization"))
        envelope = _envelope(request.get_data(cache=False))
        data = str(envelope["message"].pop("data", None) or "").encode(errors="replace")
        try:
            data = _from_base64(data)
            is_event = feed.topic == topology.PIPELINE_EVENTS
            return _handle(PipelineEvent(data) if is_event else decode(data, handler.accepts))
        except UnusableMessage as error:
            if not {"messageId", "message_id"} & envelope["message"].keys():
                raise Refused(str(error), 400) from error  # Pub/Sub did not send this.
            letter = _dead_letter(envelope, data, str(error), feed)
            bus.publish(service.dead_letters, [letter], Budget(_PUBLISH_SECONDS))
            log.error("dead-lettered a message: %s", error, extra={"event": "dead_letter"})
            return {"status": "dead-lettered", "reason": str(error)}, 200

    for feed in topology.FEEDS:
        if feed.service == service:
            app.add_url_rule(feed.path, feed.subscription, partial(push, feed), methods=["POST"])

    def _topic_of(output: Message) -> str | None:
        if isinstance(output, Accept):  # From the notifier, for a click.
            return topology.DETECTOR.topic
        return service.topic if type(output) in handler.accepts else service.output

    def _handle(message: Message) -> Answer:
        with for_scan(scan_id_of(message)):
            try:
                outputs, publishing = handler.handle(message, Budget()), Budget(_PUBLISH_SECONDS)
                for topic, same in groupby(outputs, _topic_of):
                    if topic:
                        bus.publish(topic, [Letter.of(output) for output in same], publishing)
            except UnusableMessage:
                raise
            except Exception as error:  # Handled here, so that the log entry has the scan's id.
                return failed(error)
        return {"status": "done"}, 200

    @app.errorhandler(Exception)
    def failed(error: Exception) -> Answer:
        if isinstance(error, HTTPException):
            too_large = f"the body is over {BODY_BYTES:,} bytes, more than Pub/Sub can send"
            return {"error": too_large if error.code == 413 else error.name}, error.code or 500
        if isinstance(error, Refused):
            log.warning("refused a request: %s", error)
            return {"error": str(error)}, error.status
        if isinstance(error, TablewatchError):
            log.error("Pub/Sub will retry: %s", error)
            return {"error": redact(str(error))}, 503
        log.error("Pub/Sub will retry after an unexpected error", exc_info=error)
        return {"error": "unexpected error; see the service's log"}, 500

    return app


def _envelope(body: bytes) -> Mapping[str, Any]:
    try:
        envelope = json.loads(body)
    except RecursionError:
        raise Refused("the body is nested too deeply to be a Pub/Sub push", 400) from None
    except ValueError as error:
        raise Refused(f"the body is not JSON ({error})", 400) from None
    if not isinstance(envelope, dict) or not isinstance(envelope.get("message"), dict):
        raise Refused("the body is not a Pub/Sub push: it has no 'message' object", 400)
    return envelope


def _from_base64(data: bytes) -> bytes:
    try:
        # JSON for protocol buffers allows either alphabet, with or without padding.
        return base64.b64decode(data + b"=" * (-len(data) % 4), altchars=b"-_", validate=True)
    except ValueError:
        raise UnusableMessage("the message's data is not base64") from None


def _dead_letter(
    envelope: Mapping[str, Any], data: bytes, reason: str, feed: topology.Feed
) -> Letter:
    message = envelope["message"]
    if len(data) > _DEAD_LETTER_BYTES:
        data = data[:_DEAD_LETTER_BYTES] + CUT_MARK.encode()
    own = message.get("attributes")
    kept = list(own.items())[:90] if isinstance(own, dict) else []  # Pub/Sub allows 100.
    attributes = {
        **dict(kept),
        topology.REASON_ATTRIBUTE: reason,
        topology.SUBSCRIPTION_ATTRIBUTE: feed.subscription,
        topology.ATTEMPTS_ATTRIBUTE: envelope.get("deliveryAttempt", 1),
        topology.PUBLISHED_ATTRIBUTE: message.get("publishTime") or "",
    }
    return Letter(data, {cut(key, 256): cut(str(text), 1024) for key, text in attributes.items()})
