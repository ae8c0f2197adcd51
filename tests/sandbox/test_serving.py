import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from flask import Flask, request

from tablewatch_sandbox.serving import free_port, hang_up, serve


@pytest.fixture
def app():
    app = Flask(__name__)
    both = threading.Barrier(2, timeout=5)
    app.add_url_rule("/", "hello", lambda: "hello")
    app.add_url_rule("/drop", "drop", hang_up)
    app.add_url_rule("/meet", "meet", lambda: str(both.wait()))
    app.add_url_rule("/port", "port", lambda: str(request.environ["REMOTE_PORT"]), methods=["POST"])
    return app


def test_it_answers_without_logging_and_stops_with_the_block(app, caplog):
    caplog.set_level("INFO")
    with serve(app) as url:
        assert requests.get(url, timeout=5).text == "hello"
    assert caplog.text == ""
    with pytest.raises(requests.ConnectionError, match="refused"):
        requests.get(url, timeout=5)


def test_a_connection_outlasts_an_unread_body_but_not_the_block(app):
    with requests.Session() as session:
        with serve(app) as url:
            bodies = (b"unread", iter([b"in ", b"chunks"]), b"")
            ports = {session.post(f"{url}/port", body, timeout=5).text for body in bodies}
        assert len(ports) == 1
        with pytest.raises(requests.ConnectionError):
            session.get(url, timeout=5)


def test_requests_overlap(app):
    with serve(app) as url, ThreadPoolExecutor(2) as pool:
        answers = pool.map(lambda _: requests.get(f"{url}/meet", timeout=10).text, range(2))
        assert sorted(answers) == ["0", "1"]


def test_an_app_can_hang_up_and_the_server_lives_on(app):
    with serve(app) as url:
        with pytest.raises(requests.ConnectionError, match="aborted"):
            requests.get(f"{url}/drop", timeout=5)
        assert requests.get(url, timeout=5).ok


def test_a_chosen_port_is_used_and_a_taken_one_raises(app):
    port = free_port()
    with serve(app, port) as url:
        assert url == f"http://127.0.0.1:{port}"
        with pytest.raises(OSError, match="in use"), serve(app, port):
            pass
