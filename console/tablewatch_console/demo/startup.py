"""Starts and stops the stand-ins, and a Tablewatch that can reach nothing else."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tablewatch.config import ConfigSource
from tablewatch.errors import Unavailable
from tablewatch.times import Clock, utc_now
from tablewatch_console.demo.session import DemoSession, narrate
from tablewatch_console.local.pipeline import Pipeline
from tablewatch_sandbox import bigquery, slack
from tablewatch_sandbox.emulator import EmulatorUnavailable, pubsub_emulator
from tablewatch_sandbox.serving import serve

_PROJECT = "acme-ops"
_OWN_PREFIXES = (
    *("SLACK_", "SMTP_", "EMAIL_", "PAGERDUTY_", "TABLEWATCH_", "GUNICORN_"),
    *("GOOGLE_", "GCLOUD_", "BIGQUERY_", "PUBSUB_", "STORAGE_", "K_SERVICE"),
)


@contextmanager
def start_demo(config: str, services: bool, clock: Clock = utc_now) -> Iterator[DemoSession]:
    """Start the stand-ins, and Tablewatch in this process or as its three services.

    Only the stand-ins use `clock`.
    """
    with ExitStack() as stack:
        stack.enter_context(_clean_environment())
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tablewatch-")))
        (directory / "tablewatch.yaml").write_text(config)
        warehouse, workspace = bigquery.Warehouse(clock), slack.Workspace(clock)
        slack_url = stack.enter_context(serve(slack.create_app(workspace)))
        os.environ.update(
            TABLEWATCH_CONFIG=str(directory / "tablewatch.yaml"),
            BIGQUERY_EMULATOR_HOST=stack.enter_context(serve(bigquery.create_app(warehouse))),
            SLACK_API_URL=f"{slack_url}/api/",
            SLACK_BOT_TOKEN=workspace.token,
            SLACK_APP_TOKEN=workspace.interactions.app_token,
        )
        scan = _as_services(stack, directory) if services else _in_one_process()
        yield DemoSession(warehouse, workspace, slack_url, scan, directory / "tablewatch.yaml")


def _in_one_process() -> Callable[[], None]:
    pipeline = Pipeline(ConfigSource.locate())

    def scan() -> None:
        pipeline.tick()

    return scan


def _as_services(stack: ExitStack, directory: Path) -> Callable[[], None]:
    from tablewatch_console.demo.stack import Stack  # gRPC is slow to load, and only needed here.

    narrate("Starting Google's Pub/Sub emulator, and the three services under gunicorn.")
    try:
        os.environ["PUBSUB_EMULATOR_HOST"] = stack.enter_context(pubsub_emulator())
    except EmulatorUnavailable as error:
        raise Unavailable(f"{error} Without --services, the demo needs no emulator.") from None
    os.environ["TABLEWATCH_STATE"] = f"bigquery://{_PROJECT}/tablewatch"
    running = stack.enter_context(Stack(_PROJECT, directory))

    def scan() -> None:
        narrate(f"(Scan {running.scan()} crossed the detector, the statuslog and the notifier.)")

    return scan


@contextmanager
def _clean_environment() -> Iterator[None]:
    """Hide the user's own settings, secrets and proxies, and put them back afterwards."""
    saved = dict(os.environ)
    for name in saved:
        if name.startswith(_OWN_PREFIXES) or name.lower().endswith("_proxy"):
            del os.environ[name]
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(saved)
