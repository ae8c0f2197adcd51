"""The gateway as a public HTTP service: `gunicorn 'tablewatch_gateway.app:create_app()'`."""

import logging
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from flask import Flask, Response, request
from slack_bolt.adapter.flask import SlackRequestHandler
from slack_sdk.signature import SignatureVerifier
from werkzeug.exceptions import BadRequest, HTTPException, RequestEntityTooLarge, Unauthorized

from tablewatch.budget import Budget
from tablewatch.clients.bus import Bus, Letter, PubSubBus
from tablewatch.clients.slack import reply
from tablewatch.errors import BadInput, TablewatchError, Unavailable
from tablewatch.messages.clicks import Click
from tablewatch.messages.topology import NOTIFIER, PIPELINE_EVENTS
from tablewatch.redaction import secret
from tablewatch.service.logs import log_as_json
from tablewatch_gateway.lineage import EVENT_BYTES, read_event
from tablewatch_gateway.slack import REPLY_SECONDS, bolt_app

log = logging.getLogger(__name__)

CLICK_BYTES = 2**20  # A click comes with the whole message that it was on.
_CLICK_SECONDS = 1.5  # Leaves time for a reply within the 3 s that Slack waits.
_PUBLISH_SECONDS = 15.0
_BOOT_ERROR = 3  # On this exit code gunicorn stops, rather than restart the worker.

Answer = tuple[dict[str, str], int]


def create_app() -> Flask:
    """The app, set up from the environment; logs why and exits if that cannot be done."""
    log_as_json("gateway")
    try:
        signing_secret, key = _secrets()
        if not (project := os.environ.get("GOOGLE_CLOUD_PROJECT")):
            raise BadInput("set GOOGLE_CLOUD_PROJECT to the project that has Tablewatch's topics")
        return gateway_app(PubSubBus(project), signing_secret, key)
    except TablewatchError as error:
        log.critical("cannot start: %s", error)
        raise SystemExit(_BOOT_ERROR) from None


def _secrets() -> tuple[str | None, str | None]:
    """Slack's signing secret and the lineage key. The first is needed unless lineage-only."""
    signing_secret, key = secret("SLACK_SIGNING_SECRET"), secret("TABLEWATCH_LINEAGE_KEY")
    if os.environ.get("TABLEWATCH_LINEAGE_ONLY", "").strip().lower() == "true":
        if not key:
            raise BadInput("TABLEWATCH_LINEAGE_ONLY is true, so set TABLEWATCH_LINEAGE_KEY")
        return None, key
    if not signing_secret:
        raise BadInput(
            "set SLACK_SIGNING_SECRET, without which no click can be trusted; for a gateway that "
            "takes only OpenLineage, set TABLEWATCH_LINEAGE_ONLY=true"
        )
    return signing_secret, key


def gateway_app(bus: Bus, signing_secret: str | None, lineage_key: str | None) -> Flask:
    """An app with a route for each secret that is given."""
    app = Flask("tablewatch_gateway", static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = CLICK_BYTES

    @app.get("/health")
    def health() -> Answer:
        return {"status": "ok", "service": "gateway"}, 200

    if signing_secret:
        send = partial(_publish_click, bus, ThreadPoolExecutor(8))
        handler = SlackRequestHandler(bolt_app(send, signing_secret))

        @app.post("/slack/events")
        def slack_events() -> Response:
            _verify(signing_secret)
            try:
                return handler.handle(request)
            except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
                raise BadRequest("the body is not one of Slack's interactions") from None

    if lineage_key:

        @app.post("/api/v1/lineage")
        def lineage() -> Answer:
            letter = Letter(read_event(request, lineage_key))
            bus.publish(PIPELINE_EVENTS, [letter], Budget(_PUBLISH_SECONDS))
            return {"status": "published"}, 200

    @app.errorhandler(HTTPException)
    def refused(error: HTTPException) -> tuple[dict[str, str], int, list[tuple[str, str]]]:
        said = str(error.description)
        if isinstance(error, RequestEntityTooLarge):
            limit = EVENT_BYTES if request.endpoint == "lineage" else CLICK_BYTES
            said = f"the body is over the limit of {limit // 2**20} MiB"
        if request.endpoint:
            log.warning("refused a request to %s: %s", request.path, said)
        headers = [each for each in error.get_headers() if each[0] != "Content-Type"]
        return {"error": said}, error.code or 500, headers

    @app.errorhandler(Unavailable)
    def unavailable(error: Unavailable) -> Answer:
        log.error("%s", error)
        return {"error": "Pub/Sub did not take the event; send it again"}, 503

    return app


def _verify(signing_secret: str) -> None:
    """Bolt checks this too, but only after it has parsed the body."""
    body = request.get_data()
    try:
        valid = SignatureVerifier(signing_secret).is_valid_request(body, dict(request.headers))
    except (ValueError, TypeError, OverflowError):  # A header or a body that Slack would not send.
        valid = False
    if not valid:
        raise Unauthorized("the signature is wrong, or its timestamp is over five minutes off")


def _publish_click(bus: Bus, pool: ThreadPoolExecutor, click: Click) -> None:
    """Wait only for as long as Slack does. A publish that is slower may still succeed."""
    work = pool.submit(bus.publish, NOTIFIER.topic, [Letter.of(click)], Budget(_PUBLISH_SECONDS))
    try:
        work.result(_CLICK_SECONDS)
    except (Unavailable, TimeoutError) as error:
        log.error("click %s is not confirmed: %s", click.id, str(error) or "Pub/Sub is slow")
        text = "Tablewatch could not confirm that. If the alert does not change, click again."
        reply(click.reply_url, text, REPLY_SECONDS)
    else:
        log.info("published click %s: %s by %s", click.id, click.choice, click.by)
