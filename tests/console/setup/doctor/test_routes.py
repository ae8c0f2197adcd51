from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from tablewatch_notifier.channels.slack.doctor import SCOPES
from tablewatch_sandbox.mailbox import Mailbox
from tablewatch_sandbox.serving import HOST, free_port, serve
from tablewatch_sandbox.slack import Workspace, create_app
from tests.console.setup.doctor.rig import doctor
from tests.notifier.channels.test_awkward_servers import dripping_port  # noqa: F401
from tests.support.servers.receiver import PagerDuty, Receiver

MANIFEST = Path(__file__).parents[4] / "infra" / "slack-app.yaml"
ROUTES = """routes:
  - {slack: "#data", email: [a@example.com, b@example.com]}
  - {tiers: critical, slack: "#data", mention: "@here", pagerduty: PD_KEY, webhook: HOOK_URL}
"""
GROUPS = ["routes", "slack", "email"]
KEY = "0123456789abcdef0123456789abcdef"


@pytest.fixture
def world(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with ExitStack() as stack:
        slack = Workspace(channels=["general", "data"], token="xoxb-hush-hush")
        mail = stack.enter_context(Mailbox(login=("me", "hush-hush")))
        pager, hook = stack.enter_context(PagerDuty()), stack.enter_context(Receiver())
        for name, value in {
            "BIGQUERY_EMULATOR_HOST": f"{HOST}:{free_port()}",
            "SLACK_API_URL": stack.enter_context(serve(create_app(slack))) + "/api",
            "SLACK_BOT_TOKEN": slack.token,
            "SMTP_URL": f"smtp://me:hush-hush@{HOST}:{mail.port}",
            "EMAIL_FROM": "watch@example.com",
            "PAGERDUTY_EVENTS_URL": pager.enqueue_url,
            "PD_KEY": KEY,
            "HOOK_URL": f"{hook.url}/hush-hush",
        }.items():
            monkeypatch.setenv(name, value)
        yield SimpleNamespace(slack=slack, mail=mail, pager=pager, hook=hook)


def test_the_scopes_are_those_of_the_app_manifest():
    manifest = yaml.safe_load(MANIFEST.read_text())
    assert sorted(SCOPES) == sorted(manifest["oauth_config"]["scopes"]["bot"])


def test_sound_routes_pass_and_nothing_is_sent(world):
    world.slack.page_size = 1
    report = doctor(ROUTES, only=GROUPS)
    assert [report.results(group) for group in GROUPS] == [["ok"] * 3] * 3
    sent = [world.slack.messages, world.mail.messages, world.pager.requests, world.hook.requests]
    assert not any(sent)


@pytest.mark.parametrize(
    ("change", "result", "said"),
    [
        ({"member": False}, "failed", "not a member"),
        ({"archived": True}, "failed", "archived"),
        ({"name": "dada"}, "failed", "did you mean '#dada'"),
        ({"private": True, "member": False}, "failed", "is private"),
        ({"private": True}, "ok", "is a member"),
    ],
)
def test_a_channel_that_cannot_be_posted_to_fails(world, change, result, said):
    vars(world.slack.channel("data")).update(change)
    line = doctor(ROUTES, only=["slack"]).line("#data")
    assert line["result"] == result
    assert said in line["detail"]


@pytest.mark.parametrize(
    ("scope", "results"),
    [
        ("chat:write", ["ok", "failed", "ok"]),
        ("channels:history", ["ok", "warning", "ok"]),
        ("channels:read", ["ok", "warning", "could not check"]),
    ],
)
def test_a_missing_scope_is_named(world, scope, results):
    world.slack.scopes.remove(scope)
    report = doctor(ROUTES, only=["slack"])
    assert report.results("slack") == results
    assert scope in report.line("scopes")["detail"]


def test_a_revoked_token_fails_and_an_outage_could_not_be_checked(world, monkeypatch):
    world.slack.revoked = True
    assert doctor(ROUTES, only=["slack"]).result("token") == "failed"
    monkeypatch.setenv("SLACK_API_URL", f"http://{HOST}:{free_port()}")
    assert doctor(ROUTES, only=["slack"]).result("token") == "could not check"


def test_a_secret_that_only_the_deployment_may_have_could_not_be_checked(world, monkeypatch):
    monkeypatch.delenv("SLACK_BOT_TOKEN")
    assert doctor(ROUTES, only=["slack"]).result("SLACK_BOT_TOKEN") == "failed"
    line = doctor(ROUTES + "state: bigquery://acme/tw", only=["slack"]).line("SLACK_BOT_TOKEN")
    assert line["result"] == "could not check"
    assert "--secret tablewatch-slack-bot-token --project acme" in line["fix"]


def test_a_refused_recipient_fails_alone(world):
    world.mail.refused["a@example.com"] = 550
    assert doctor(ROUTES, only=["email"]).results("email") == ["ok", "failed", "ok"]


def test_a_wrong_password_fails_without_being_shown(world, monkeypatch):
    monkeypatch.setenv("SMTP_URL", f"smtp://me:hush-wrong@{HOST}:{world.mail.port}")
    report = doctor(ROUTES, only=["email"])
    assert report.results("email") == ["failed"]
    assert "hush" not in report.output


def test_a_tier_that_nobody_hears_is_pointed_out(world):
    line = doctor("routes: [{tiers: critical, slack: data}]", only=["routes"]).line("destinations")
    assert (line["result"], line["detail"]) == ("warning", "no route takes warning alerts")


def test_a_test_alert_reaches_each_destination_once_and_is_resolved(world, tmp_path):
    report = doctor(ROUTES, "--send-test", only=[])
    assert (report.exit_code, report.results("test")) == (0, ["ok"] * 5)
    [message] = world.slack.messages
    assert "TEST" in message.plain_text
    assert "<!here>" not in str(message.as_json())
    assert ["TEST" in mail.subject for mail in world.mail.messages] == [True, True]
    assert [event["event_action"] for event in world.pager.events] == ["trigger", "resolve"]
    assert "TEST" in world.pager.events[0]["payload"]["summary"]
    assert not world.pager.open
    trigger, resolve = (request.json for request in world.hook.requests)
    assert (trigger["action"], resolve["action"]) == ("trigger", "resolve")
    assert trigger["incident_id"] == resolve["incident_id"]
    assert [file.name for file in tmp_path.iterdir()] == ["tablewatch.yaml"]


def test_a_trigger_whose_answer_is_lost_is_resolved_all_the_same(world):
    world.pager.hang_up()
    report = doctor(ROUTES, "--send-test", only=[])
    assert report.result("pagerduty:PD_KEY") == "could not check"
    assert (len(world.pager.events), world.pager.open) == (2, {})


def test_a_test_that_could_not_be_resolved_says_so(world):
    world.hook.answer(200)
    world.hook.answer(400)
    line = doctor(ROUTES, "--send-test", only=[]).line("webhook:HOOK_URL")
    assert world.hook.requests[0].json["incident_id"] in line["fix"]


def test_a_refusal_that_quotes_a_secret_is_shown_without_it(world):
    world.pager.answer(400, f"bad key {KEY}")
    world.hook.answer(404, "no page /hush-hush")
    report = doctor(ROUTES, "--send-test", only=GROUPS)
    assert report.results("test") == ["ok", "ok", "ok", "failed", "failed"]
    assert "hush" not in report.output
    assert KEY not in report.output


@pytest.mark.parametrize(
    ("group", "variable", "scheme"),
    [("slack", "SLACK_API_URL", "http"), ("email", "SMTP_URL", "smtp")],
)
def test_a_server_that_drips_is_given_up_on(world, monkeypatch, request, group, variable, scheme):
    monkeypatch.setattr("tablewatch_console.setup.doctor.LINE_SECONDS", 0.3)
    monkeypatch.setenv(variable, f"{scheme}://{HOST}:{request.getfixturevalue('dripping_port')}")
    report = doctor(ROUTES, only=[group])
    assert "did not finish answering" in report.line("the rest")["detail"]
