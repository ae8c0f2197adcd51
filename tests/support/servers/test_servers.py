import pytest
import requests
from google.api_core.exceptions import Forbidden, NotFound
from google.cloud import storage

from tests.support.servers.receiver import PagerDuty, Receiver

PAYLOAD = {"summary": "Quiet", "source": "test", "severity": "critical"}
TRIGGER = {"routing_key": "k" * 32, "event_action": "trigger", "dedup_key": "a", "payload": PAYLOAD}


def test_a_receiver_records_requests_and_plays_its_script_in_order():
    with Receiver() as receiver:
        receiver.hang_up()
        receiver.answer(429, headers={"Retry-After": "3"})
        with pytest.raises(requests.ConnectionError):
            requests.post(receiver.url, json=0, timeout=5)
        limited, plain = (requests.post(receiver.url, json=n, timeout=5) for n in (1, 2))
    assert (limited.status_code, limited.headers["Retry-After"], plain.text) == (429, "3", "ok")
    assert [request.json for request in receiver.requests] == [0, 1, 2]


def test_pagerduty_keeps_one_alert_for_a_key_until_it_is_resolved():
    with PagerDuty() as pagerduty:
        for event in (TRIGGER, TRIGGER, {**TRIGGER, "dedup_key": "b"}):
            assert requests.post(pagerduty.enqueue_url, json=event, timeout=5).status_code == 202
        assert list(pagerduty.open) == ["a", "b"]
        requests.post(pagerduty.enqueue_url, json={**TRIGGER, "event_action": "resolve"}, timeout=5)
        assert list(pagerduty.open) == ["b"]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"routing_key": "short"}, "routing_key"),
        ({"dedup_key": "x" * 256}, "dedup_key"),
        ({"payload": {**PAYLOAD, "summary": "x" * 1025}}, "summary"),
        ({"payload": {**PAYLOAD, "severity": "high"}}, "severity"),
        ({"payload": {**PAYLOAD, "custom_details": {"log": "x" * 600_000}}}, "512 KB"),
    ],
)
def test_pagerduty_refuses_an_event_that_breaks_a_rule(change, named):
    with PagerDuty() as pagerduty:
        answer = requests.post(pagerduty.enqueue_url, json=TRIGGER | change, timeout=5)
    assert (answer.status_code, pagerduty.events) == (400, [])
    assert named in answer.json()["errors"][0]


def test_the_real_storage_client_reads_an_objects_generation_size_and_content(bucket):
    generation = bucket.put("gs://configs/team/a.yaml", "watch: p")
    configs = storage.Client().bucket("configs")
    blob = configs.get_blob("team/a.yaml")
    assert (blob.generation, blob.size, blob.download_as_bytes()) == (generation, 8, b"watch: p")
    assert blob.download_as_bytes(end=4) == b"watch"
    assert configs.get_blob("missing") is None

    bucket.put("gs://configs/team/a.yaml", "watch: q")
    with pytest.raises(NotFound):
        blob.download_as_bytes()
    bucket.status = 403
    with pytest.raises(Forbidden):
        configs.get_blob("team/a.yaml")
