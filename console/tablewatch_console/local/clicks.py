"""Receives clicks on Slack's buttons by Socket Mode, for `tablewatch run --every`."""

import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPException

from slack_bolt.adapter.socket_mode import SocketModeHandler
from slack_sdk.errors import SlackApiError, SlackClientError

from tablewatch.clients.slack import reply
from tablewatch.config import ConfigSource
from tablewatch.errors import TablewatchError
from tablewatch.messages.clicks import Click
from tablewatch.redaction import secret
from tablewatch.text import one_line
from tablewatch.times import Clock
from tablewatch_console.local.pipeline import Pipeline
from tablewatch_console.output import say, say_error, warn
from tablewatch_gateway.api import bolt_app
from tablewatch_notifier.api import web_client

log = logging.getLogger(__name__)

_RETRY_SECONDS = 30.0


@contextmanager
def hearing_clicks(source: ConfigSource, clock: Clock) -> Iterator[None]:
    """Handle clicks on a separate thread, so that clicks and scans never wait for each other."""
    if not (token := secret("SLACK_APP_TOKEN")):
        if source.current().slack_buttons:
            warn("`slack_buttons` is on, but without SLACK_APP_TOKEN this process hears no click")
        yield
        return
    pipeline, stopped = Pipeline(source, clock), threading.Event()
    with ThreadPoolExecutor(1) as worker:
        app = bolt_app(partial(_submit, worker, pipeline), None)
        with closing(SocketModeHandler(app, token, web_client=web_client(token))) as handler:
            # Connecting may hang, and scans must not wait for Slack.
            arguments = handler.connect, stopped, lambda: source.current().slack_buttons
            threading.Thread(target=_connect, args=arguments, daemon=True).start()
            try:
                yield
            finally:
                stopped.set()


def _connect(
    connect: Callable[[], None], stopped: threading.Event, wanted: Callable[[], bool]
) -> None:
    """Connect, retrying until it works. After that the client reconnects by itself."""
    last = ""
    while not stopped.is_set():
        try:
            if wanted():
                connect()
                say("Listening for clicks on Slack's buttons.")
                return
        except (SlackClientError, OSError, HTTPException, TablewatchError) as error:
            why = error.response.get("error") if isinstance(error, SlackApiError) else error
            if str(why) != last:
                warn(f"no click is heard until SLACK_APP_TOKEN connects to Slack: {why}")
            last = str(why)
        stopped.wait(_RETRY_SECONDS)


def _submit(worker: ThreadPoolExecutor, pipeline: Pipeline, click: Click) -> None:
    worker.submit(_handle, pipeline, click)


def _handle(pipeline: Pipeline, click: Click) -> None:
    say(one_line(f"{click.by} clicked {click.choice.capitalize()} in Slack."))
    try:
        pipeline.click(click)
    except Exception as error:
        if isinstance(error, TablewatchError):
            say_error(error)
        else:
            log.exception("unexpected failure")
        reply(click.reply_url, "That failed. If the alert does not change, click again.")
    pipeline.take_sent()  # Or the list would grow for as long as the process runs.
