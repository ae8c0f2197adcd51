"""Each image, built without Docker, started and pushed to. `make test-images` runs this file.

It is apart from `make test` because it downloads the dependencies, as a real build does.
"""

import base64
import json
import os
import shutil
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import requests
from google.pubsub_v1 import PublisherClient, SubscriberClient
from google.pubsub_v1.services.publisher.transports import PublisherGrpcTransport
from google.pubsub_v1.services.subscriber.transports import SubscriberGrpcTransport

from tablewatch.clients.bus import channel
from tablewatch.messages.topology import DETECTOR, EVENTS_PATH, NOTIFIER, SERVICES, STATUSLOG
from tablewatch_sandbox import bigquery
from tablewatch_sandbox.mailbox import Mailbox
from tablewatch_sandbox.serving import HOST, free_port, serve
from tests.infra.dockerfile import Builder
from tests.support.servers.iap import Iap

ROOT = Path(__file__).parents[2]
PROJECT = "image-test"
CONFIG_URL = "gs://image-test-tablewatch-config/tablewatch.yaml"
CONFIG = """
watch: [acme-prod]
rules: [{match: acme-prod.sales.*, freshness: 1h}]
routes: [{email: oncall@example.com}]
lineage: {dataform: out/graph.json}
"""
GRAPH_URL = "gs://image-test-tablewatch-config/out/graph.json"
ORDERS, DAILY = ({"database": "acme-prod", "schema": "sales", "name": n} for n in ("orders", "day"))
GRAPH = {"tables": [{"target": DAILY, "dependencyTargets": [ORDERS]}]}
FAILED_RUN = {
    "logName": "projects/acme-prod/logs/workflows.googleapis.com%2Fexecutions_system",
    "resource": {
        "type": "workflows.googleapis.com/Workflow",
        "labels": {"workflow_id": "nightly", "location": "us-central1"},
    },
    "jsonPayload": {"state": "FAILED"},
}

each_service = pytest.mark.parametrize("service", SERVICES, ids=lambda service: service.name)


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    builder = Builder(context(tmp_path_factory.mktemp("context")), tmp_path_factory.mktemp("image"))
    return {each: builder.build(ROOT / "services" / each.name / "Dockerfile") for each in SERVICES}


def context(folder):
    """What both ignore files let through; each leaves out everything that it does not name."""
    docker, gcloud = (
        {line.lstrip("!/") for line in (ROOT / name).read_text().splitlines() if line[:1] == "!"}
        for name in (".dockerignore", ".gcloudignore")
    )
    for name in docker & gcloud:
        if (ROOT / name).is_dir():
            shutil.copytree(
                ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__")
            )
        else:
            shutil.copy(ROOT / name, folder)
    return folder


@contextmanager
def started(image, variables, log):
    port = free_port()
    environment = image.environment | variables | {"GUNICORN_CMD_ARGS": f"--bind={HOST}:{port}"}
    with log.open("w") as output:
        process = subprocess.Popen(image.command, cwd=image.workdir, env=environment, stdout=output)
    try:
        deadline = time.monotonic() + 120
        while not healthy(url := f"http://{HOST}:{port}"):
            assert process.poll() is None, log.read_text()
            assert time.monotonic() < deadline
            time.sleep(0.1)
        yield url
    finally:
        process.terminate()
        process.wait(30)
    assert process.returncode == 0, "SIGTERM should end it cleanly"


def push(url, data):
    message = {"data": base64.b64encode(data).decode(), "messageId": "1"}
    assert requests.post(url, json={"message": message}, timeout=120).json() == {"status": "done"}


def healthy(url):
    with suppress(requests.RequestException):
        return requests.get(f"{url}/health", timeout=5).ok
    return False


@each_service
def test_an_image_holds_one_service_no_development_tools_and_is_not_root(images, service):
    image = images[service]
    listing = "import pkgutil; print(*(module.name for module in pkgutil.iter_modules()))"
    modules = subprocess.check_output(
        ["python", "-c", listing], cwd=image.workdir, env=image.environment, text=True
    ).split()
    ours = {name for name in modules if name.startswith("tablewatch")}
    assert ours == {"tablewatch", f"tablewatch_{service.name}"}
    assert not {"pytest", "duckdb", "uv"} & {*modules}
    assert int(image.user.partition(":")[0]) != 0


def test_the_gateways_image_starts_with_its_secret_and_refuses_what_is_not_signed(
    pubsub_emulator, tmp_path_factory, tmp_path
):
    builder = Builder(context(tmp_path_factory.mktemp("context")), tmp_path_factory.mktemp("image"))
    image = builder.build(ROOT / "services" / "gateway" / "Dockerfile")
    variables = {
        "GOOGLE_CLOUD_PROJECT": PROJECT,
        "PUBSUB_EMULATOR_HOST": pubsub_emulator,
        "SLACK_SIGNING_SECRET": "made-up",
        "NO_GCE_CHECK": "true",
    }
    with started(image, variables, tmp_path / "log") as url:
        assert requests.post(f"{url}/slack/events", timeout=30).status_code == 401


def test_the_dashboards_image_starts_and_serves_its_page_only_to_those_signed_in(
    tmp_path_factory, tmp_path
):
    builder = Builder(context(tmp_path_factory.mktemp("context")), tmp_path_factory.mktemp("image"))
    image = builder.build(ROOT / "services" / "dashboard" / "Dockerfile")
    config, iap = tmp_path / "tablewatch.yaml", Iap()
    config.write_text(f"watch: [acme]\nstate: bigquery://{PROJECT}/tablewatch\n")
    with serve(bigquery.create_app(bigquery.Warehouse())) as warehouse, iap.keys() as settings:
        variables = settings | {
            "TABLEWATCH_CONFIG": str(config),
            "BIGQUERY_EMULATOR_HOST": warehouse,
            "NO_GCE_CHECK": "true",
        }
        with started(image, variables, tmp_path / "log") as url:
            assert requests.get(url, timeout=30).status_code == 401
            for path in ("/", "/api/overview"):
                signed = iap.headers("viewer@example.com")
                assert requests.get(url + path, headers=signed, timeout=60).status_code == 200


def test_a_tick_and_a_pipeline_event_pass_through_the_three_images_and_become_alerts(
    images, pubsub_emulator, bucket, monkeypatch, tmp_path
):
    monkeypatch.setenv("PUBSUB_EMULATOR_HOST", pubsub_emulator)
    publisher = PublisherClient(transport=channel(PublisherGrpcTransport))
    subscriber = SubscriberClient(transport=channel(SubscriberGrpcTransport))
    feeds = {}
    for service in (STATUSLOG, NOTIFIER):
        topic = publisher.create_topic(name=f"projects/{PROJECT}/topics/{service.topic}").name
        feeds[service] = f"projects/{PROJECT}/subscriptions/{service.subscription}"
        subscriber.create_subscription(name=feeds[service], topic=topic)
    bucket.put(CONFIG_URL, CONFIG)
    bucket.put(GRAPH_URL, json.dumps(GRAPH))
    warehouse = bigquery.Warehouse()
    warehouse.add_dataset("acme-prod.sales")
    warehouse.add_dataset(f"{PROJECT}.tablewatch")
    long_ago = datetime.now(UTC) - timedelta(hours=5)
    warehouse.put_table("acme-prod.sales.orders", modified=long_ago, rows=10)

    with serve(bigquery.create_app(warehouse)) as bigquery_url, Mailbox() as mailbox:
        variables = {
            "GOOGLE_CLOUD_PROJECT": PROJECT,
            "TABLEWATCH_CONFIG": CONFIG_URL,
            "TABLEWATCH_STATE": f"bigquery://{PROJECT}/tablewatch",
            "SMTP_URL": f"smtp://{HOST}:{mailbox.port}",
            "EMAIL_FROM": "tablewatch@example.com",
            "BIGQUERY_EMULATOR_HOST": bigquery_url,
            "PUBSUB_EMULATOR_HOST": pubsub_emulator,
            "STORAGE_EMULATOR_HOST": os.environ["STORAGE_EMULATOR_HOST"],
            "NO_GCE_CHECK": "true",
        }
        with ExitStack() as running:
            urls = {
                each: running.enter_context(started(images[each], variables, tmp_path / each.name))
                for each in SERVICES
            }
            event = FAILED_RUN | {"timestamp": datetime.now(UTC).isoformat()}
            for path, first in (("/", {}), (EVENTS_PATH, event)):
                push(urls[DETECTOR] + path, json.dumps(first).encode())
                for service, feed in feeds.items():
                    pulled = subscriber.pull(subscription=feed, max_messages=1, timeout=30)
                    [received] = pulled.received_messages
                    subscriber.acknowledge(subscription=feed, ack_ids=[received.ack_id])
                    push(urls[service], received.message.data)

    stale, failed = mailbox.messages
    assert "orders" in stale.subject
    assert "nightly" in failed.subject
    assert GRAPH_URL in bucket.downloads
    # The entry that the alarm for a missing scan counts.
    entries = map(json.loads, (tmp_path / NOTIFIER.name).read_text().splitlines())
    assert [entry.get("event") for entry in entries].count("scan_complete") == 1
