import base64
import json
import logging
import time

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from google.auth import crypt, jwt

from tablewatch.errors import BadInput, Unavailable
from tablewatch.messages import topology
from tablewatch.messages.events import Tick, Wake
from tablewatch.redaction import secret
from tablewatch.service.deployment import service_app
from tablewatch.service.logs import JsonFormatter, for_scan
from tablewatch.service.push import BODY_BYTES, push_app
from tablewatch.service.push_auth import TokenGate, gate_from_environment
from tests.support.servers.receiver import Receiver

WAKE = b'{"kind": "wake"}'
AUDIENCE, ACCOUNT = "https://statuslog.example.com", "push@example.iam.gserviceaccount.com"


class Stage:
    """A handler and its bus."""

    accepts = (Wake,)

    def __init__(self):
        self.handled, self.published = [], []
        self.handler_error = self.bus_error = None
        self.outputs = [Tick()]

    def handle(self, message, budget):
        if self.handler_error:
            raise self.handler_error
        self.handled.append(message)
        return self.outputs

    def publish(self, topic, letters, budget):
        if self.bus_error:
            raise self.bus_error
        self.published += [(topic, letter) for letter in letters]

    def client(self, gate=None):
        return push_app(topology.STATUSLOG, self, self, gate).test_client()


@pytest.fixture
def stage():
    return Stage()


def envelope(data=WAKE, **fields):
    message = {"data": base64.b64encode(data).decode(), "messageId": "1", **fields}
    return {"message": message, "subscription": "s", "deliveryAttempt": 2}


def test_a_push_is_acknowledged_once_its_output_is_published(stage):
    assert stage.client().post("/", json=envelope()).status_code == 200
    assert [topic for topic, _ in stage.published] == ["tablewatch-transitions"]
    assert stage.client().get("/health").json["status"] == "ok"


def test_further_work_for_the_same_stage_goes_to_its_own_topic(stage):
    stage.outputs = [Wake(), Tick()]
    assert stage.client().post("/", json=envelope()).status_code == 200
    topics = [topic for topic, _ in stage.published]
    assert topics == ["tablewatch-findings", "tablewatch-transitions"]


@pytest.mark.parametrize(
    ("broken", "error", "status"),
    [
        ("handler_error", Unavailable("state is down"), 503),
        ("bus_error", Unavailable("no topic"), 503),
        ("handler_error", KeyError("bug"), 500),
    ],
)
def test_a_failure_is_left_to_pubsubs_retries(stage, broken, error, status):
    setattr(stage, broken, error)
    assert stage.client().post("/", json=envelope()).status_code == status
    assert stage.published == []


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"{", 400, "not JSON"),
        (b"[]", 400, "no 'message'"),
        (b'{"message": 1}', 400, "no 'message'"),
        (b'{"message": {"data": "!"}}', 400, "not base64"),
        (b"[" * 10**6, 400, "nested too deeply"),
        (b" " * (BODY_BYTES + 1), 413, "more than Pub/Sub can send"),
    ],
    ids=range(6),
)
def test_what_pubsub_did_not_send_is_refused_with_the_cause(stage, body, status, cause):
    response = stage.client().post("/", data=body)
    assert (response.status_code, stage.published) == (status, [])
    assert cause in response.json["error"]


@pytest.mark.parametrize(
    ("body", "data", "reason"),
    [
        (envelope(b"{"), b"{", "not JSON"),
        (envelope(b'{"kind":"wake","version":2}'), b'{"kind":"wake","version":2}', "version 2"),
        (envelope(b"[" * 10**5), b"[" * 10**5, "nested too deeply"),
        ({"message": {"data": "!!", "messageId": "1"}, "deliveryAttempt": 2}, b"!!", "not base64"),
    ],
    ids=range(4),
)
def test_a_real_message_that_can_never_work_is_dead_lettered_whole(stage, body, data, reason):
    assert stage.client().post("/", json=body).status_code == 200
    ((topic, letter),) = stage.published
    assert (topic, letter.data) == ("tablewatch-statuslog-dead", data)
    assert reason in letter.attributes[topology.REASON_ATTRIBUTE]
    assert letter.attributes[topology.ATTEMPTS_ATTRIBUTE] == "2"


def test_it_is_not_acknowledged_until_the_dead_letter_is_safe(stage):
    stage.bus_error = Unavailable("no topic")
    assert stage.client().post("/", json=envelope(b"{")).status_code == 503


def _key():
    key = rsa.generate_private_key(65537, 2048)
    pem, formats = serialization.Encoding.PEM, serialization
    private = key.private_bytes(pem, formats.PrivateFormat.PKCS8, formats.NoEncryption())
    public = key.public_key().public_bytes(pem, formats.PublicFormat.SubjectPublicKeyInfo)
    return crypt.RSASigner.from_string(private, "k1"), public.decode()


GOOGLE, GOOGLE_PUBLIC = _key()
FORGER, _ = _key()


def bearer(signer=GOOGLE, **claims):
    now = int(time.time())
    usual = {"iss": "https://accounts.google.com", "aud": AUDIENCE, "email": ACCOUNT}
    usual |= {"email_verified": True, "iat": now - 3000, "exp": now + 600}
    return "Bearer " + jwt.encode(signer, usual | claims).decode()


@pytest.mark.parametrize(
    ("header", "status"),
    [
        (bearer, 200),
        (lambda: "", 401),
        (lambda: "Bearer a.b.c", 401),
        (lambda: bearer(FORGER), 401),
        (lambda: bearer().rpartition(".")[0] + ".", 401),
        (lambda: bearer(exp=int(time.time()) - 600), 401),
        (lambda: bearer(iss="https://example.com"), 401),
        (lambda: bearer(aud="https://other.example.com"), 403),
        (lambda: bearer(email="other@example.com"), 403),
        (lambda: bearer(email_verified=False), 403),
    ],
)
def test_only_the_push_accounts_token_for_our_audience_is_let_in(stage, header, status):
    with Receiver() as google:
        google.answer(200, json.dumps({"k1": GOOGLE_PUBLIC}))
        client = stage.client(TokenGate(AUDIENCE, ACCOUNT, google.url))
        for _ in range(2):
            response = client.post("/", json=envelope(), headers={"Authorization": header()})
            assert response.status_code == status
    assert len(stage.handled) == (2 if status == 200 else 0)
    assert len(google.requests) <= 1


@pytest.mark.parametrize(("status", "body"), [(500, "{}"), (200, "<html>")])
def test_a_push_is_retried_while_googles_certificates_cannot_be_had(stage, status, body):
    with Receiver() as google:
        google.answer(status, body)
        client = stage.client(TokenGate(AUDIENCE, ACCOUNT, google.url))
        response = client.post("/", json=envelope(), headers={"Authorization": bearer()})
    assert (response.status_code, stage.handled) == (503, [])


@pytest.mark.parametrize(
    ("variables", "gate"),
    [
        (["K_SERVICE"], None),
        (["PUBSUB_EMULATOR_HOST"], None),
        (["TABLEWATCH_PUSH_AUDIENCE", "TABLEWATCH_PUSH_ACCOUNT", "K_SERVICE"], TokenGate),
        ([], BadInput),
        (["TABLEWATCH_PUSH_AUDIENCE", "PUBSUB_EMULATOR_HOST"], BadInput),
    ],
)
def test_a_service_does_not_start_unguarded(monkeypatch, variables, gate):
    for name in variables:
        monkeypatch.setenv(name, "x")
    try:
        found = gate_from_environment()
    except BadInput as error:
        found = error
    assert (type(found) if found else None) is gate


def test_a_deployed_service_refuses_sqlite(monkeypatch, tmp_path, capsys):
    (tmp_path / "c.yaml").write_text("watch: p")
    monkeypatch.setenv("TABLEWATCH_CONFIG", str(tmp_path / "c.yaml"))
    monkeypatch.setenv("K_SERVICE", "x")
    monkeypatch.setattr(logging.root, "handlers", [])
    with pytest.raises(SystemExit):
        service_app(topology.STATUSLOG, lambda *_: Stage())
    entry = json.loads(capsys.readouterr().out)
    assert entry["severity"] == "CRITICAL"
    assert "cannot keep its state in SQLite" in entry["message"]


def test_a_log_entry_is_one_json_line_with_the_scans_id_and_no_secret(monkeypatch):
    monkeypatch.setenv("HOOK", "https://hooks.example.com/T0/s3cret")
    secret("HOOK")
    fields = {"msg": "failed\nfor /T0/s3cret", "levelname": "ERROR", "event": "pending"}
    with for_scan("scan-1"):
        line = JsonFormatter("notifier").format(logging.makeLogRecord(fields))
    entry = json.loads(line)
    assert "\n" not in line
    assert (entry["severity"], entry["scan_id"], entry["event"]) == ("ERROR", "scan-1", "pending")
    assert entry["message"] == "failed\nfor [HOOK]"
