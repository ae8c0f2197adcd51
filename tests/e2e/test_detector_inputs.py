"""The detector's other inputs, across the three services on the Pub/Sub emulator."""

import json
import os

from tablewatch.budget import Budget
from tablewatch.clients.bus import Letter, PubSubBus
from tablewatch.config import ConfigSource
from tablewatch.messages.topology import DETECTOR, PIPELINE_EVENTS
from tablewatch.state import open_store
from tests.detector.scan.test_slices import divide
from tests.support.servers.dataform import target

REPOSITORY = "projects/acme/locations/eu/repositories/shop"


def alerts(rig):
    return [json.dumps(each.blocks) for each in rig.slack.messages if not each.thread_ts]


def test_a_divided_scan_ends_in_one_summary(rig, services):
    for dataset in "abc":
        rig.write(f"acme.{dataset}.orders", ago="3d")
    divide(open_store(ConfigSource(str(rig.config)).current()), "acme.b.", "acme.c.")
    services.scan()
    assert sum(entry.get("event") == "share" for entry in services.entries(DETECTOR)) >= 3
    [alert] = alerts(rig)
    assert all(f"acme.{dataset}.orders" in alert for dataset in "abc")


def test_a_dataform_failure_logged_several_times_is_one_alert_without_a_tick(
    dataform, rig, services
):
    failed = {"target": target("acme.d.orders"), "state": "FAILED", "failureReason": "No column x"}
    dataform.put(f"{REPOSITORY}/workflowInvocations/run1", [failed])

    def entry(**payload):
        labels = {"resource_container": "acme", "location": "eu", "repository_id": "shop"}
        document = {
            "resource": {"type": "dataform.googleapis.com/Repository", "labels": labels},
            "timestamp": rig.clock().isoformat(),
            "severity": "ERROR",
            "jsonPayload": {"workflowInvocationId": "run1", "workflowConfigId": "daily", **payload},
        }
        return Letter(json.dumps(document).encode())

    ending = entry(terminalState="FAILED")
    letters = [entry(message="An action failed"), ending, ending, Letter(b"not ours")]
    PubSubBus(os.environ["GOOGLE_CLOUD_PROJECT"]).publish(PIPELINE_EVENTS, letters, Budget())
    services.wait_for(lambda: alerts(rig), "the alert")
    services.wait_for(
        lambda: any(e.get("event") == "event_ignored" for e in services.entries(DETECTOR)),
        "the stray message to be counted",
    )
    rig.write("acme.d.orders")
    services.scan()
    [alert] = alerts(rig)
    assert "acme.dataform.shop/daily" in alert
    assert "acme.d.orders: No column x" in alert
