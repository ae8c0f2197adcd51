"""The gateway with the three services on the emulator, and the stand-in's page in a browser."""

import uuid
from datetime import UTC, datetime, timedelta

import pytest
from openlineage.client import OpenLineageClient
from openlineage.client.event_v2 import Job, Run, RunEvent, RunState
from playwright.sync_api import expect

from tablewatch.clients.bus import PubSubBus
from tablewatch.config import ConfigSource
from tablewatch_console.local.clicks import hearing_clicks
from tablewatch_console.local.pipeline import Pipeline
from tablewatch_gateway.app import gateway_app
from tablewatch_sandbox.serving import serve
from tests.console.local.test_clicks import CONFIG
from tests.support.clicks import control, until
from tests.support.programs.browser import PHONE


@pytest.fixture
def configured(rig):
    rig.config.write_text(CONFIG)
    rig.write("acme.sales.orders", "3d")


def test_clicks_and_events_cross_the_gateway_and_the_services(rig, configured, services):
    interactions = rig.slack.interactions
    app = gateway_app(PubSubBus(services.project), interactions.signing_secret, "a-key")
    services.scan()
    [alert] = rig.slack.messages
    with serve(app) as url:
        interactions.request_url = f"{url}/slack/events"
        click = interactions.click(alert, control(alert, "Acknowledge"), "sam")
        services.wait_for(lambda: "Acknowledged by sam" in alert.plain_text, "the edit")
        assert click.replies[0].startswith("Acknowledged")

        # The services keep the real time, so a notifier with a later clock looks at their state.
        later = Pipeline(ConfigSource.locate(), lambda: rig.clock() + timedelta(hours=2))
        later.wake()
        assert rig.slack.messages == [alert]

        click = interactions.click(alert, control(alert, "Expected"), "sam")
        services.wait_for(lambda: click.replies and "Accepted" in alert.plain_text, "acceptance")
        assert [row["event"] for row in rig.rows("history")] == ["STALE", "ACCEPTED"]

        transport = {"type": "http", "url": url, "auth": {"type": "api_key", "apiKey": "a-key"}}
        failure = RunEvent(
            eventType=RunState.FAIL,
            eventTime=datetime.now(UTC).isoformat(),
            run=Run(str(uuid.uuid4())),
            job=Job("airflow", "nightly"),
            producer="https://example.com/etl",
        )
        OpenLineageClient(config={"transport": transport}).emit(failure)
        services.wait_for(lambda: "nightly" in rig.slack.messages[-1].plain_text, "the failure")


def test_the_stand_ins_buttons_work_in_a_browser(rig, configured, browse, monkeypatch):
    monkeypatch.setenv("SLACK_APP_TOKEN", rig.slack.interactions.app_token)
    rig.pipeline().tick()
    [alert] = rig.slack.messages
    with hearing_clicks(ConfigSource(str(rig.config)), rig.clock):
        until(lambda: rig.slack.interactions.sockets)
        page = browse(rig.slack_url, PHONE)
        form = page.locator("form").first
        for steps, shown in (
            (["Acknowledge"], "Acknowledged by sandbox"),
            (["Snooze", "4 hours"], "Snoozed by sandbox"),
            (["Expected", "Yes, accept"], "Accepted"),
        ):
            with page.expect_navigation():
                for label in steps:
                    form.locator("button, summary").get_by_text(label).first.click()
            until(lambda shown=shown: shown in alert.plain_text)
            page.reload()
            expect(form).to_contain_text(shown)
        expect(page.get_by_text("Only visible to you")).to_have_count(3)
