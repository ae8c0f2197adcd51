"""`tablewatch suggest`: declared checks that a table's recent rows pass."""

import click

from tablewatch_console.commands.options import clock, config_if_any, config_option
from tablewatch_console.output import say


@click.command("suggest")
@click.argument("table")
@click.option(
    "--days",
    type=click.IntRange(1, 3660),
    default=90,
    show_default=True,
    help="How many of its latest days to read.",
)
@config_option
def command(table: str, days: int, location: str | None) -> None:
    """Print checks that a table's recent rows all pass, ready to paste into the config.

    TABLE is project.dataset.table, or shards such as project.dataset.events_*. Its rows are read
    within the byte caps, and none of their values is printed. Nothing is written or sent.
    """
    import yaml

    from tablewatch.text import counted
    from tablewatch_console.setup.past_days import explained, past_days
    from tablewatch_detector.api import size, suggest_checks

    now = clock()()
    past = past_days(table, config_if_any(location), days, now)
    with explained(past.source.table):
        entry, rows = suggest_checks(past, now.astimezone(past.source.zone).date())
    read = counted(rows, "row")
    if "window" in entry:
        read += f" of {past.profiles[0].day} to {past.profiles[-1].day}"
    if entry.keys() <= {"table", "window", "date_column"}:
        say(f"No check was met by all {read}.")
    else:
        text = yaml.safe_dump([entry], sort_keys=False, default_flow_style=None, allow_unicode=True)
        click.echo(f"# Met by all {read}. Keep those that must always hold.\nchecks:")
        click.echo("\n".join(f"  {line}" for line in text.splitlines()))
    say(f"Reading it billed {size(past.bytes_billed)}.")
