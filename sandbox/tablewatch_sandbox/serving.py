"""A quiet loopback HTTP server for the stand-ins."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from typing import NoReturn
from wsgiref.types import WSGIApplication

from werkzeug.serving import ThreadedWSGIServer, WSGIRequestHandler
from werkzeug.test import run_wsgi_app
from werkzeug.wsgi import get_input_stream

HOST = "127.0.0.1"


class _HangUp(BaseException):
    """Not an Exception, which Flask and Werkzeug would turn into a 500 answer."""


class _Handler(WSGIRequestHandler):
    """Keeps the connection open between requests, as real services do and Werkzeug does not."""

    disable_nagle_algorithm = True
    server: "_Server"

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        try:
            with suppress(_HangUp):
                super().handle()
        finally:
            self.server.connections.discard(self.connection)

    def run_wsgi(self) -> None:
        environ = self.make_environ()
        environ["wsgi.input"] = BytesIO(get_input_stream(environ).read())
        body, status, headers = run_wsgi_app(self.server.app, environ)
        code, _, reason = status.partition(" ")
        self.send_response(int(code), reason)
        if "Content-Length" not in headers:
            headers["Connection"] = "close"
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.writelines(body)

    def log(self, type: str, message: str, *args: object) -> None:
        """Log no requests."""


class _Server(ThreadedWSGIServer):
    def __init__(self, app: WSGIApplication, listener: socket.socket) -> None:
        super().__init__(HOST, 0, app, _Handler, fd=listener.fileno())
        self.connections: set[socket.socket] = set()

    def shutdown(self) -> None:
        super().shutdown()
        for connection in self.connections.copy():
            with suppress(OSError):  # The client may have gone first.
                connection.shutdown(socket.SHUT_RDWR)


def hang_up() -> NoReturn:
    """Close the current request's connection without an answer; call it inside a served app."""
    raise _HangUp


def free_port() -> int:
    """Return a loopback port that is free now, for a server that cannot pick its own."""
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def serve(wsgi_app: WSGIApplication, port: int = 0) -> Iterator[str]:
    """Serve the app on loopback and yield its base URL; raise OSError if the port is taken."""
    # Bound here, because Werkzeug exits the process when it cannot bind.
    with socket.create_server((HOST, port), backlog=256) as listener:
        server = _Server(wsgi_app, listener)
    thread = threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True)
    thread.start()
    try:
        yield f"http://{HOST}:{server.port}"
    finally:
        server.shutdown()
        thread.join()
