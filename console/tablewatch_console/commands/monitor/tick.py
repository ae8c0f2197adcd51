"""`tablewatch tick`: ask a deployment for a scan."""

import os

import click

from tablewatch.budget import Budget
from tablewatch.errors import Unavailable
from tablewatch.messages.topology import DETECTOR
from tablewatch_console.commands.options import config_option, config_source, project_option
from tablewatch_console.output import say


@click.command("tick")
@project_option
@config_option
def command(project: str | None, location: str | None) -> None:
    """Ask the deployed services to scan now.

    It returns once Pub/Sub has the request. Without a deployment, use `tablewatch run --once`.
    """
    project = project or os.environ.get("GOOGLE_CLOUD_PROJECT")
    project = project or config_source(location).current().billing_project

    from tablewatch.clients.bus import Letter, PubSubBus
    from tablewatch.messages.events import Tick

    try:
        PubSubBus(project).publish(DETECTOR.topic, [Letter.of(Tick())], Budget())
    except Unavailable as error:
        raise Unavailable(
            f"{error}\nIf Tablewatch is not deployed in {project}, pass --project, "
            "or scan from here with `tablewatch run --once`."
        ) from error
    say(
        f"Published a tick to {DETECTOR.topic} in {project}. "
        "`tablewatch status` shows when the scan is complete."
    )
