import shlex

import pytest

from tests.console.incidents.rig import RAW, RUNBOOK


@pytest.fixture
def alert(shop, rig):
    rig.write(RAW, "31d")
    (message,) = shop.scan()
    return message


def test_the_command_in_an_alert_stops_its_reminders_for_a_day(shop, alert):
    assert RUNBOOK in str(alert.blocks) + str(alert.attachments)
    assert f"tablewatch ack {RAW}" in alert.plain_text
    assert len(shop.scan("6h")) == 1
    assert "no reminders of 1 incident until" in shop.ok(*shlex.split(f"ack {RAW}"))
    assert shop.scan("23h") == []
    assert len(shop.scan("2h")) == 1


def test_it_is_listed_and_in_the_timeline_with_who_and_why(shop, rig, alert):
    (incident,) = rig.rows("incident", "list")
    shop.ok("ack", incident["id"][:4], "--for", "2h", "--reason", "looking", "--by", "sales-data")
    assert rig.rows("incident", "list")[0]["acknowledged_until"]
    step = rig.rows("incident", "show", "orders")[-1]
    assert (step["event"], step["by"], step["reason"]) == ("acknowledge", "sales-data", "looking")
    rig.clock.advance("3h")
    assert rig.rows("incident", "list")[0]["acknowledged_until"] is None


@pytest.mark.parametrize("command", [("ack",), ("silence", "--for", "2h")])
def test_the_slack_alert_shows_it_at_once(shop, rig, alert, command):
    shop.ok(*command, RAW, "--reason", "looking into it", "--by", "sales-data")
    (edited,) = rig.slack.messages
    assert "looking into it" in edited.plain_text


def test_a_shell_without_the_slack_token_breaks_no_destination(shop, rig, alert, monkeypatch):
    rig.write("acme.raw.refunds", "31d")
    shop.scan()
    rig.clock.advance("6h")  # The other table's reminder is due.
    with monkeypatch.context() as shell:
        shell.delenv("SLACK_BOT_TOKEN")
        shop.ok("ack", "orders")
    assert "pending" not in rig.cli("status").output
    (reminder,) = shop.scan()
    assert ("refunds" in reminder.plain_text, RAW in reminder.plain_text) == (True, False)


def test_what_has_no_open_incident_is_refused_with_the_nearest_match(shop, rig):
    assert "no scan has been recorded" in shop.refused("ack", "orders")
    rig.write(RAW, "31d")
    rig.write("acme.sales.orders")
    shop.scan()
    (incident,) = rig.rows("incident", "list")
    assert f"did you mean '{RAW}'" in shop.refused("ack", "raw.ordres")
    assert f"could be {RAW}, acme.sales.orders" in shop.refused("ack", "orders")
    assert "has no open incident" in shop.refused("ack", "sales.orders")
    assert f"did you mean '{incident['id']}'" in shop.refused("ack", incident["id"][:-1] + "z")
    rig.write(RAW)
    shop.scan()
    assert "has ended: FIXED" in shop.refused("ack", incident["id"])
