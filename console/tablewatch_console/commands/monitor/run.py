"""`tablewatch run`: the whole pipeline in one process."""

from datetime import timedelta

import click

from tablewatch.times import describe_duration
from tablewatch_console.commands.options import DurationType, clock, config_option, config_source
from tablewatch_console.local.pacing import repeat, stop_requests
from tablewatch_console.output import UNCHECKED, say, warn


@click.command("run")
@click.option("--once", is_flag=True, help="Scan once and exit, as from cron.")
@click.option(
    "--every", type=DurationType(), help="How often to scan. Default: the config's scan_every."
)
@config_option
def command(once: bool, every: timedelta | None, location: str | None) -> None:
    """Scan, record and alert, in one process.

    It goes on until it is stopped, through failed scans and bad edits of the config. With --once
    it exits 0 even if tables are stale, and 3 if something could not be checked or delivered.

    With `slack_buttons: true` and SLACK_APP_TOKEN, it also handles clicks on Slack's buttons.
    """
    if once and every:
        raise click.UsageError(
            "give --once or --every, not both; how often --once is run is the config's scan_every"
        )
    source = config_source(location)
    config = source.current()

    from tablewatch_console.local.runner import Runner
    from tablewatch_console.setup.config_warnings import config_warnings

    for warning in config_warnings(config):
        warn(warning)
    runner = Runner(source, clock(), every)
    if once:
        raise click.exceptions.Exit(0 if runner.tick() else UNCHECKED)

    from tablewatch_console.local.clicks import hearing_clicks

    with stop_requests() as stopped, hearing_clicks(source, clock()):
        say(f"Scanning every {describe_duration(runner.interval())}. Ctrl-C stops.")
        repeat(runner.tick, runner.wake, runner.interval, stopped)
