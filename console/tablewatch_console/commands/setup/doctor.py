"""`tablewatch doctor`: check the set-up, and say how to fix what is wrong."""

import os
from collections import Counter
from dataclasses import asdict

import click

from tablewatch_console.commands.options import (
    config_option,
    config_source,
    format_option,
    project_option,
)
from tablewatch_console.output import BAD_USAGE, UNCHECKED, say, show

_FIELDS = ("group", "check", "result", "detail", "fix")
_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red", "could not check": "magenta"}


@click.command()
@config_option
@format_option
@project_option
@click.option("--skip", multiple=True, metavar="GROUP", help="Leave out a group, such as pubsub.")
@click.option("--send-test", is_flag=True, help="Also send a test alert to every destination.")
def command(
    location: str | None, form: str, project: str | None, skip: tuple[str, ...], send_test: bool
) -> None:
    """Check the config, credentials, permissions, lineage, state, Pub/Sub, Slack and email.

    It changes nothing. Exits 2 for a bad config, and 3 if anything failed or could not be checked.
    """
    from tablewatch.service.doctor import DoctorResult
    from tablewatch_console.setup.doctor import CONFIG_GROUP, examine

    project = project or os.environ.get("GOOGLE_CLOUD_PROJECT")
    lines = []
    for line in examine(lambda: config_source(location), project, skip, send_test):
        lines.append(line)
        if form == "table":
            result = click.style(f"{line.result:16}", fg=_COLOURS.get(line.result))
            click.echo(f"{result}{line.group:13}{line.check}: {line.detail}")
            if line.fix:
                click.echo(f"{'fix:':>28} {line.fix}")
    if form != "table":
        show([asdict(line) for line in lines], _FIELDS, form)
    counts = Counter(line.result for line in lines)
    say(", ".join(f"{result}: {counts[result]}" for result in DoctorResult if counts[result]))
    if any(line.group == CONFIG_GROUP and line.result is DoctorResult.FAILED for line in lines):
        raise SystemExit(BAD_USAGE)
    if counts[DoctorResult.FAILED] or counts[DoctorResult.UNCHECKED]:
        raise SystemExit(UNCHECKED)
