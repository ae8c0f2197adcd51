"""The deployed app behind a proxy that signs as IAP does, with its state in BigQuery's stand-in."""

from contextlib import ExitStack

import pytest
import requests
from playwright.sync_api import expect
from werkzeug import Response

from tablewatch_dashboard.app import create_app
from tablewatch_sandbox.serving import serve
from tests.support.programs.browser import PHONE
from tests.support.servers.iap import Iap

TABLE = "acme.sales.orders"
ACTOR, VIEWER = "oncall@example.com", "viewer@example.com"
ACKNOWLEDGE = {"choice": "acknowledge", "incident": "ab12"}


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def iap(rig, monkeypatch, stack):
    """The environment that Terraform gives the dashboard."""
    iap = Iap()
    variables = stack.enter_context(iap.keys()) | {
        "TABLEWATCH_STATE": "bigquery://acme-ops/tablewatch",
        "TABLEWATCH_DASHBOARD_ACTORS": "user:OnCall@example.com, domain:ops.example",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    rig.write(TABLE, "3d")
    return iap


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("TABLEWATCH_IAP_AUDIENCE", " ", "set TABLEWATCH_IAP_AUDIENCE"),
        ("TABLEWATCH_DASHBOARD_ACTORS", "group:data@example.com", "a person's groups"),
        ("TABLEWATCH_IAP_KEYS_URL", "keys.json", "must start with https://"),
        ("TABLEWATCH_STATE", "state.db", "cannot keep its state in SQLite"),
    ],
)
def test_it_refuses_to_start_on_a_bad_setting(iap, monkeypatch, capsys, name, value, words):
    monkeypatch.setenv(name, value)
    with pytest.raises(SystemExit):
        create_app()
    assert words in "".join(capsys.readouterr())


def test_without_a_valid_assertion_only_health_answers(rig, iap):
    client = create_app().test_client()
    refused = {
        "missing": {},
        "unsigned": {"X-Goog-Authenticated-User-Email": f"accounts.google.com:{ACTOR}"},
        "malformed": {"X-Goog-Iap-Jwt-Assertion": "a.b.c"},
        "expired": iap.headers(ACTOR, age=700),
        "not yet issued": iap.headers(ACTOR, age=-700),
        "another key": Iap().headers(ACTOR),
        "another audience": iap.headers(ACTOR, aud="/projects/1/locations/x/services/other"),
        "another issuer": iap.headers(ACTOR, iss="https://accounts.google.com"),
        "no algorithm": iap.headers(ACTOR, alg="none"),
        "another algorithm": iap.headers(ACTOR, alg="RS256"),
        "no expiry": iap.headers(ACTOR, exp=None),
        "nobody": iap.headers(None),
    }
    for why, headers in refused.items():
        for path in ("/", "/api/overview", f"/api/table?name={TABLE}", "/health/", "/other"):
            assert client.get(path, headers=headers).status_code == 401, (why, path)
        assert client.post("/api/actions", json=ACKNOWLEDGE, headers=headers).status_code == 401
    assert client.get("/health").json == {"status": "ok", "service": "dashboard"}
    assert (rig.warehouse.usage.jobs, iap.key_requests) == (0, 1)
    assert client.get("/", headers=iap.headers(VIEWER)).status_code == 200


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ("down", 503, "cannot fetch IAP's keys"),
        ("<html>Blocked</html>", 200, "must give PEM keys"),
        ("{}", 200, "must give PEM keys"),
        ('{"keys": [{"kid": "k1", "kty": "EC"}]}', 200, "must give PEM keys"),
    ],
)
def test_nobody_is_let_in_without_the_keys(iap, monkeypatch, stack, body, status, words):
    url = stack.enter_context(serve(Response(body, status)))
    monkeypatch.setenv("TABLEWATCH_IAP_KEYS_URL", url)
    answer = create_app().test_client().get("/", headers=iap.headers(ACTOR))
    assert (answer.status_code, words in answer.text) == (503, True)


@pytest.mark.parametrize(
    ("email", "claims", "headers", "status"),
    [
        (ACTOR, {}, {}, 409),  # Allowed, but there is no such incident.
        ("sam@ops.example", {"hd": "ops.example"}, {"Sec-Fetch-Site": "same-origin"}, 409),
        ("sam@ops.example", {}, {}, 403),
        (VIEWER, {"hd": "example.com"}, {}, 403),
        (ACTOR, {}, {"Sec-Fetch-Site": "cross-site"}, 403),
        (ACTOR, {}, {"Sec-Fetch-Site": "same-site"}, 403),
        (ACTOR, {}, {"Origin": "https://other.example"}, 403),
        (ACTOR, {}, {"Origin": "null"}, 403),
    ],
)
def test_only_an_actor_on_our_own_page_can_act(iap, email, claims, headers, status):
    headers = headers | iap.headers(email, **claims)
    answer = create_app().test_client().post("/api/actions", json=ACKNOWLEDGE, headers=headers)
    assert answer.status_code == status


def test_an_action_that_cannot_be_read_is_refused_with_its_cause(iap):
    client, signed = create_app().test_client(), iap.headers(ACTOR)
    for change, words in (
        ({"choice": "drop"}, "choice:"),
        ({"seconds": 10**12}, "seconds:"),
        ({"by": VIEWER}, "by:"),
    ):
        answer = client.post("/api/actions", json=ACKNOWLEDGE | change, headers=signed)
        assert (answer.status_code, answer.text.startswith(words)) == (400, True)
    assert client.post("/api/actions", data=ACKNOWLEDGE, headers=signed).status_code == 403
    assert client.post("/api/actions", json="x" * 9000, headers=signed).status_code == 413


def test_an_alert_links_to_a_page_on_which_a_viewer_cannot_act(
    rig, iap, browse, monkeypatch, stack
):
    backend = stack.enter_context(serve(create_app()))
    url = stack.enter_context(iap.proxy(backend, VIEWER))
    monkeypatch.setenv("TABLEWATCH_DASHBOARD_URL", f"{url}/")
    rig.pipeline().tick()
    link = browse(rig.slack_url).get_by_role("link", name="Dashboard").get_attribute("href")
    page = browse(link)
    expect(page.locator("h1")).to_have_text(TABLE)
    expect(page.locator("#respond")).to_contain_text(f"{VIEWER} may see this dashboard, but not")
    expect(page.locator("#respond button")).to_have_count(0)

    expired = stack.enter_context(iap.proxy(backend, VIEWER, age=700))
    for refused in (backend, expired):
        expect(browse(refused).locator("body")).to_contain_text("assertion")


def test_a_state_that_cannot_be_read_gives_a_page_that_says_why(iap, browse, monkeypatch, stack):
    denied = '{"error": {"message": "Access Denied", "errors": [{"reason": "accessDenied"}]}}'
    monkeypatch.setenv("BIGQUERY_EMULATOR_HOST", stack.enter_context(serve(Response(denied, 403))))
    url = stack.enter_context(iap.proxy(stack.enter_context(serve(create_app())), VIEWER))
    expect(browse(url).get_by_role("alert")).to_contain_text("cannot read the state dataset")


def test_an_actor_acknowledges_snoozes_and_accepts(rig, iap, services, browse, stack):
    services.scan()
    url = stack.enter_context(iap.proxy(stack.enter_context(serve(create_app())), ACTOR))
    page = browse(f"{url}/#/table/{TABLE}", PHONE)
    outcome = page.locator("#outcome")

    def click(name):
        page.get_by_role("button", name=name, exact=True).click()

    page.get_by_label("Reason").fill("<b>on it</b>")
    click("Acknowledge")
    expect(outcome).to_contain_text("Acknowledged")
    expect(page.locator("#actions")).to_contain_text("<b>on it</b>")
    expect(page.locator("#actions")).to_contain_text(ACTOR)

    page.get_by_label("Snooze for").select_option("4 hours")
    click("Snooze")
    expect(outcome).to_contain_text("tablewatch silence lift")
    [silence] = rig.rows("silence", "list")
    assert ACTOR in silence.values()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    [incident] = requests.get(f"{url}/api/overview", timeout=60).json()["overview"]["open"]
    click("Accept")
    click("Yes, accept")
    expect(outcome).to_contain_text("Accepted")
    expect(page.locator("#incidents")).to_contain_text("accepted as normal")
    expect(page.locator("#respond button")).to_have_count(0)

    late = ACKNOWLEDGE | {"incident": incident["id"]}
    answer = requests.post(f"{url}/api/actions", json=late, timeout=60)
    assert (answer.status_code, "no longer open" in answer.text) == (409, True)
