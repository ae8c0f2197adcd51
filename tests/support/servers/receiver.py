"""Loopback servers that record HTTP requests: a plain one, and PagerDuty's Events API v2."""

import json
import uuid
from collections import deque
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import datetime

from werkzeug import Request, Response
from werkzeug.datastructures import Headers

from tablewatch_sandbox.serving import hang_up, serve


@dataclass(frozen=True)
class Received:
    """One recorded request."""

    method: str
    path: str
    headers: Headers
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


@dataclass(frozen=True)
class _Scripted:
    status: int | None
    body: str = ""
    headers: dict = field(default_factory=dict)


class Receiver:
    """Inside a `with` block, records requests to `url` and answers 200 unless told otherwise."""

    def __init__(self):
        self.requests = []
        self._script = deque()
        self._stack = ExitStack()

    def __enter__(self):
        self.url = self._stack.enter_context(serve(Request.application(self._handle)))
        return self

    def __exit__(self, *_):
        self._stack.close()

    def answer(self, status, body="", headers=None, times=1):
        """Give this answer to the next requests, in place of handling them."""
        self._script.extend([_Scripted(status, body, headers or {})] * times)

    def hang_up(self, times=1):
        """Handle the next requests, then close the connection without answering."""
        self._script.extend([_Scripted(None)] * times)

    def _handle(self, request):
        received = Received(
            request.method, request.path, Headers(request.headers), request.get_data()
        )
        self.requests.append(received)
        try:
            scripted = self._script.popleft()
        except IndexError:
            return self._respond(received)
        if scripted.status is None:
            self._respond(received)
            hang_up()
        return Response(scripted.body, scripted.status, scripted.headers)

    def _respond(self, received):
        return Response("ok")


class PagerDuty(Receiver):
    """Takes events at `enqueue_url`; `events` are those accepted, `open` the alerts by key."""

    def __init__(self):
        super().__init__()
        self.events = []
        self.open = {}

    @property
    def enqueue_url(self):
        return f"{self.url}/v2/enqueue"

    def _respond(self, received):
        if (received.method, received.path) != ("POST", "/v2/enqueue"):
            return Response("Not Found", 404)
        if errors := list(_problems(received)):
            return _json(
                400, status="invalid event", message="Event object is invalid", errors=errors
            )
        event = received.json
        key = event.get("dedup_key") or uuid.uuid4().hex
        self.events.append(event)
        if event["event_action"] == "trigger":
            self.open.setdefault(key, event)
        # A resolve for no open alert, or through another integration, is accepted and dropped.
        elif event["event_action"] == "resolve" and (
            self.open.get(key, {}).get("routing_key") == event["routing_key"]
        ):
            del self.open[key]
        return _json(202, status="success", message="Event processed", dedup_key=key)


def _json(code, **body):
    return Response(json.dumps(body), code, content_type="application/json")


def _problems(received):
    try:
        event = {**received.json}
        payload = {**event.get("payload", {})}
    except (ValueError, TypeError):
        yield "The event and its payload must be JSON objects"
        return
    if len(received.body) > 512_000:
        yield "The event is larger than 512 KB"
    if len(str(event.get("routing_key", ""))) != 32:
        yield "Length of 'routing_key' is incorrect (should be 32 characters)"
    action = event.get("event_action")
    if action not in ("trigger", "acknowledge", "resolve"):
        yield "'event_action' must be trigger, acknowledge or resolve"
    if action != "trigger" or "dedup_key" in event:
        yield from _text_problems(event, "dedup_key", 255)
    if action != "trigger":
        return
    yield from _text_problems(payload, "summary", 1024)
    yield from _text_problems(payload, "source")
    if payload.get("severity") not in ("critical", "error", "warning", "info"):
        yield "'severity' must be critical, error, warning or info"
    try:
        if "timestamp" in payload:
            datetime.fromisoformat(payload["timestamp"])
    except (ValueError, TypeError):
        yield "'timestamp' must be in ISO 8601"
    for link in event.get("links", []):
        yield from _text_problems(link, "href")


def _text_problems(owner, key, most=None):
    value = owner.get(key)
    if not isinstance(value, str) or not value.strip():
        yield f"'{key}' is missing or blank"
    elif most and len(value) > most:
        yield f"'{key}' is too long (maximum is {most} characters)"
