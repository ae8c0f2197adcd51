"""The dashboard's routes, and a server for them on loopback."""

import gzip
import logging
import os
import socket
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from flask import Flask, Request, Response, g, request
from werkzeug.exceptions import Forbidden, HTTPException
from werkzeug.serving import WSGIRequestHandler, make_server

from tablewatch.errors import BadInput, TablewatchError
from tablewatch.messages.commands import Command
from tablewatch.messages.responding import Responder
from tablewatch.messages.sending import Receipt
from tablewatch.redaction import redact
from tablewatch_dashboard.access.actions import (
    Access,
    Visitor,
    buttons_for,
    carry_out,
    read_request,
)
from tablewatch_dashboard.figures.details import details
from tablewatch_dashboard.page import policy, served_page, to_json
from tablewatch_dashboard.spans import seconds
from tablewatch_dashboard.state.refresher import Refresher

log = logging.getLogger(__name__)

HOST = "127.0.0.1"
_LOOPBACK_NAMES = (HOST, "localhost", "[::1]")
_BODY_BYTES = 8192
_COMPRESS_FROM_BYTES = 100_000


def create_app(
    refresher: Refresher,
    proxied_as: Collection[str] = (),
    acting: tuple[str, Callable[[Command], Receipt]] | None = None,
) -> Flask:
    """The app for requests that name loopback or one of `proxied_as`.

    It is read-only without `acting`: the person at this machine, and what sends their commands.
    """

    def host_of(asked: Request) -> str:
        host = asked.headers.get("Host", "").lower()
        name, _, port = host.rpartition(":")
        return name if port.isdigit() else host

    def refuse_other_hosts() -> None:
        # Or any web page could point its own name at loopback, and read the dashboard.
        if host_of(request) not in (*_LOOPBACK_NAMES, *proxied_as):
            raise Forbidden(
                "This dashboard answers only to localhost and to the host of `dashboard_url`."
            )

    access = None
    if acting:
        person, send = acting

        def identify(asked: Request) -> Visitor:
            is_local = host_of(asked) in _LOOPBACK_NAMES and "X-Forwarded-For" not in asked.headers
            return Visitor(person if is_local else "", may_act=is_local)

        access = Access(identify, send)
    app = dashboard_app(refresher, access)
    app.before_request(refuse_other_hosts)
    return app


def dashboard_app(refresher: Refresher, access: Access | None) -> Flask:
    """The page and its data. With `access`, each request but /health must first be identified."""
    app, page = Flask(__name__, static_folder=None), served_page()
    app.config["MAX_CONTENT_LENGTH"] = _BODY_BYTES
    _add_response_hooks(app)

    @app.get("/")
    def index() -> str:
        return page

    @app.get("/api/overview")
    def latest() -> Response:
        """The overview is left out when the page says that it has this one."""
        have = request.args.get("have")
        refreshing, cached = refresher.refresh(have), refresher.cached
        status = {
            "version": cached.version,
            "now": seconds(refresher.clock()),
            "error": cached.error,
            "refreshing": refreshing,
        }
        body = "null" if have == cached.version else cached.overview
        text = f'{{"status":{to_json(status)},"overview":{body}}}'
        return Response(text, mimetype="application/json")

    @app.get("/api/table")
    def table() -> Response:
        name = request.args.get("name", "")
        snapshot = refresher.cached.snapshot.with_table(name)
        found = details(snapshot, name)
        respond = {"respond": buttons_for(snapshot, name, g.visitor)} if access else {}
        return Response(to_json(found and {**found, **respond}), mimetype="application/json")

    if access:

        @app.before_request
        def identify() -> None:
            if request.path != "/health":
                g.visitor = access.identify(request)

        @app.post("/api/actions")
        def act() -> dict[str, str]:
            if not g.visitor.may_act:
                raise Forbidden("You may see the dashboard, but not act from it.")
            asked = read_request(request)
            responder = Responder(access.send, g.visitor.name, refresher.clock)
            try:
                return {"outcome": carry_out(asked, responder, refresher.cached.snapshot.store)}
            finally:
                refresher.expect_change()  # One that was not confirmed may still take effect.

    return app


def _add_response_hooks(app: Flask) -> None:
    """Give every response the security headers, and every error its cause as plain text."""
    headers = {
        "Content-Security-Policy": f"{policy(served=True)}; frame-ancestors 'none'",
        "Cross-Origin-Resource-Policy": "same-origin",
        "X-Content-Type-Options": "nosniff",
        "Referrer-Policy": "no-referrer",
        "Cache-Control": "no-store",
    }

    @app.after_request
    def finish(response: Response) -> Response:
        response.headers.update(headers)
        if request.accept_encodings["gzip"] and len(response.data) > _COMPRESS_FROM_BYTES:
            response.data, response.content_encoding = gzip.compress(response.data, 1), "gzip"
        return response

    @app.errorhandler(HTTPException)
    def refused(error: HTTPException) -> Response:
        return Response(f"{error.description}\n", error.code, error.get_headers(), "text/plain")

    @app.errorhandler(TablewatchError)
    def failed(error: TablewatchError) -> Response:
        log.warning("%s failed: %s", request.path, error)
        status = 409 if isinstance(error, BadInput) else 503
        return Response(f"{redact(str(error))}\n", status, mimetype="text/plain")


class _UnloggedRequests(WSGIRequestHandler):
    def log(self, type: str, message: str, *args: object) -> None:
        """Log no requests."""


@contextmanager
def listening(app: Flask, port: int) -> Iterator[str]:
    """Serve the app for the length of the block, and yield its URL."""
    try:
        listener = socket.create_server((HOST, port))  # Werkzeug would exit if it could not bind.
    except OSError as error:
        why = os.strerror(error.errno or 0)
        raise BadInput(f"cannot listen on port {port}: {why}; try another --port") from None
    with listener:
        server = make_server(
            HOST, port, app, threaded=True, request_handler=_UnloggedRequests, fd=listener.fileno()
        )
    thread = threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True)
    thread.start()
    try:
        yield f"http://{HOST}:{server.port}/"
    finally:
        server.shutdown()
        thread.join()
