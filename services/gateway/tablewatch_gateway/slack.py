"""Reads Slack's interactions as clicks, whether they come over HTTP or by Socket Mode."""

import hashlib
import logging
import re
import secrets
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from slack_bolt import Ack, App, BoltResponse
from slack_bolt.authorization import AuthorizeResult
from slack_sdk import WebClient

from tablewatch.clients.slack import reply
from tablewatch.messages.clicks import Click, read_button_value

log = logging.getLogger(__name__)

REPLY_SECONDS = 0.7
"""The timeout of a reply to the person, which is sent while Slack waits for the HTTP response."""
_SILENT = logging.Logger("slack_bolt", logging.CRITICAL)  # Its entries quote whole requests.


def bolt_app(send: Callable[[Click], None], signing_secret: str | None) -> App:
    """An app that gives each click to `send`, which must return within two seconds.

    Without a signing secret it is only for Socket Mode, and refuses every HTTP request.
    """
    app = App(
        name="slack_bolt.app",  # Bolt silences the logger of this name too.
        logger=_SILENT,
        signing_secret=signing_secret or secrets.token_hex(),
        # It calls none of Slack's methods, so it must not pick up SLACK_BOT_TOKEN.
        client=WebClient(),
        authorize=lambda: AuthorizeResult(enterprise_id=None, team_id=None),
        ssl_check_enabled=False,  # Bolt would answer it without checking the signature.
        process_before_response=True,  # Cloud Run gives no CPU once the answer is sent.
    )

    @app.action(re.compile(""))
    def on_action(ack: Ack, body: dict[str, Any], action: dict[str, Any]) -> None:
        ack()
        if "url" in action:  # Slack also reports a click on a link.
            return
        try:
            click = _click(body, action)
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            log.warning("ignored a click that could not be read: %r", error)
            text = "Nothing changed: Tablewatch does not know that button."
            reply(body.get("response_url"), text, REPLY_SECONDS)
        else:
            send(click)

    @app.error
    def on_error(error: Exception) -> BoltResponse:
        log.error("could not handle a request from Slack", exc_info=error)
        return BoltResponse(status=400 if isinstance(error, LookupError) else 500)

    return app


def _click(body: dict[str, Any], action: dict[str, Any]) -> Click:
    value = (action.get("selected_option") or action)["value"]
    choice, seconds, incident_ids = read_button_value(value)
    user, container, message = body["user"], body["container"], body.get("message", {})
    channel = container.get("channel_id") or body["channel"]["id"]
    # The id and the time come from the click itself, so a replay is the same command.
    identity = f"{user['id']} {channel} {action['action_ts']} {value}"
    return Click(
        id=hashlib.sha256(identity.encode()).hexdigest()[:12],
        at=datetime.fromtimestamp(float(action["action_ts"]), UTC),
        by=user.get("username") or user.get("name") or user["id"],
        choice=choice,
        seconds=seconds,
        incident_ids=incident_ids,
        thread=f"{channel}/{message.get('thread_ts') or container['message_ts']}",
        reply_url=body.get("response_url"),
    )
