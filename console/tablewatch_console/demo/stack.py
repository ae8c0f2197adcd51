"""The deployment, on one machine: three gunicorn services joined by the Pub/Sub emulator."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any, Self

import requests
from google.pubsub_v1 import PublisherClient, SubscriberClient
from google.pubsub_v1.services.publisher.transports import PublisherGrpcTransport
from google.pubsub_v1.services.subscriber.transports import SubscriberGrpcTransport

from tablewatch.budget import Budget
from tablewatch.clients.bus import Letter, PubSubBus, channel
from tablewatch.errors import BadInput, Unavailable
from tablewatch.messages.events import Tick
from tablewatch.messages.topology import DETECTOR, FEEDS, NOTIFIER, SERVICES, Service
from tablewatch_sandbox.serving import HOST

ATTEMPTS = 5  # The fewest that Pub/Sub allows before a dead letter.
_TIMEOUT_SECONDS = 180.0


class Stack:
    """The services, for the length of a `with` block, with their logs in `directory`.

    They inherit this process's environment, which names the config and the stand-ins.
    """

    def __init__(self, project: str, directory: Path) -> None:
        if not os.environ.get("PUBSUB_EMULATOR_HOST"):
            raise BadInput("PUBSUB_EMULATOR_HOST is not set, and this stack is for the emulator")
        self.project, self._directory = project, directory
        self._listeners: dict[Service, socket.socket] = {}
        self._processes: dict[Service, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        with ExitStack() as undo:
            for service in SERVICES:
                # Held here, so that a service that is started again has the same address.
                self._listeners[service] = undo.enter_context(socket.create_server((HOST, 0)))
                undo.callback(self.kill, service)
                self.start(service)
            self._subscribe(undo)
            for service in SERVICES:
                self.wait_until_up(service)
            self._undo = undo.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.close()

    def url(self, service: Service) -> str:
        """Where the service takes pushes."""
        return f"http://{HOST}:{self._listeners[service].getsockname()[1]}"

    def start(self, service: Service) -> None:
        """Start the service as its image does, but on loopback."""
        listener = self._listeners[service].fileno()
        command = [
            sys.executable,
            "-m",
            "gunicorn",
            "-c",
            "python:tablewatch.service.gunicorn_conf",
        ]
        command += ["--bind", f"fd://{listener}", f"tablewatch_{service.name}.app:create_app()"]
        with self._log(service).open("ab") as log:
            self._processes[service] = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self._directory,
                env={**os.environ, "GOOGLE_CLOUD_PROJECT": self.project},
                pass_fds=[listener],
                start_new_session=True,  # So that its worker can be killed with it.
            )

    def kill(self, service: Service) -> None:
        """End the service at once, whatever it is doing."""
        if process := self._processes.pop(service, None):
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def wait_until_up(self, service: Service) -> None:
        """Return once the service answers its health check."""

        def healthy() -> bool:
            try:
                return requests.get(f"{self.url(service)}/health", timeout=1).ok
            except requests.RequestException:
                return False

        self.wait_for(healthy, f"the {service.name} to start")

    def scan(self) -> str:
        """Publish a tick, and return the scan's id once it has crossed all three services."""
        before = set(self.completed())
        PubSubBus(self.project).publish(DETECTOR.topic, [Letter.of(Tick())], Budget())
        self.wait_for(lambda: set(self.completed()) - before, "the scan to complete")
        return self.completed()[-1]

    def completed(self) -> list[str]:
        """A scan's id for each time that the notifier has logged one as complete."""
        return [e["scan_id"] for e in self.entries(NOTIFIER) if e.get("event") == "scan_complete"]

    def entries(self, service: Service) -> list[dict[str, Any]]:
        """The structured entries that the service has logged."""
        # The last piece is empty, or a line that is still being written.
        lines = self._log(service).read_text(errors="replace").split("\n")[:-1]
        return [json.loads(line) for line in lines if line.startswith('{"severity"')]

    def wait_for(self, condition: Callable[[], object], what: str) -> None:
        """Return once the condition holds; at a timeout, raise Unavailable with the last logs."""
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while not condition():
            died = any(process.poll() is not None for process in self._processes.values())
            if died or time.monotonic() > deadline:
                ends = (
                    f"{service.name}: {line}"
                    for service in SERVICES
                    for line in self._log(service).read_text(errors="replace").splitlines()[-3:]
                )
                raise Unavailable("\n".join([f"gave up waiting for {what}", *ends]))
            time.sleep(0.05)

    def _log(self, service: Service) -> Path:
        return self._directory / f"{service.name}.log"

    def _subscribe(self, undo: ExitStack) -> None:
        publisher = undo.enter_context(PublisherClient(transport=channel(PublisherGrpcTransport)))
        subscriber = SubscriberClient(transport=channel(SubscriberGrpcTransport))
        undo.enter_context(subscriber)
        for service in SERVICES:
            dead = publisher.topic_path(self.project, service.dead_letters)
            held = subscriber.subscription_path(self.project, service.dead_letters)
            publisher.create_topic(name=dead, timeout=60)
            subscriber.create_subscription(name=held, topic=dead, timeout=60)
        for feed in FEEDS:
            topic = publisher.topic_path(self.project, feed.topic)
            dead = publisher.topic_path(self.project, feed.service.dead_letters)
            pushes = subscriber.subscription_path(self.project, feed.subscription)
            publisher.create_topic(name=topic, timeout=60)
            # Unordered, unlike a deployment: the emulator cannot dead-letter from an ordered
            # subscription. The services are correct in any order.
            request = {
                "name": pushes,
                "topic": topic,
                "ack_deadline_seconds": 600,
                "push_config": {"push_endpoint": self.url(feed.service) + feed.path},
                "dead_letter_policy": {
                    "dead_letter_topic": dead,
                    "max_delivery_attempts": ATTEMPTS,
                },
                "retry_policy": {
                    "minimum_backoff": timedelta(seconds=0.2),
                    "maximum_backoff": timedelta(seconds=1),
                },
            }
            subscriber.create_subscription(request, timeout=60)
            # An emulator that keeps running would push to whatever takes the port next.
            undo.callback(subscriber.delete_subscription, subscription=pushes, timeout=10)
