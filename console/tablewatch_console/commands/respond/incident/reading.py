"""`incident list`, `show` and `rule`, which change nothing."""

from dataclasses import asdict
from pathlib import Path

import click

from tablewatch.errors import BadInput
from tablewatch_console.commands.incident_options import incident_argument
from tablewatch_console.commands.options import config_option, format_option
from tablewatch_console.output import say, show

_COLUMNS = ("id", "table", "check", "status", "tier", "opened_at", "marks", "reason")
_FIELDS = (
    *("id", "table", "check", "status", "tier", "opened_at", "ended_at", "reason"),
    *("owner", "cause", "acknowledged_until", "silenced", "quarantined"),
)
_STEP_FIELDS = ("at", "event", "what", "by", "reason", "evidence")


@click.command("list")
@click.argument("typed", metavar="[TABLE]", required=False)
@click.option("--all", "everything", is_flag=True, help="Also those that have ended.")
@config_option
@format_option
def list_(typed: str | None, everything: bool, location: str | None, form: str) -> None:
    """Show open incidents, and ended ones that still have a quarantine."""
    from tablewatch_console.incidents.session import Session
    from tablewatch_console.incidents.timeline.overview import list_records

    session = Session(location)
    records = list_records(session, typed, everything)
    show(records, _FIELDS, form, session.zone, _COLUMNS)
    if not records:
        say(
            f"No {'' if everything else 'open '}incident is recorded in {session.config.state}. "
            "`tablewatch status` says when the last scan was."
        )


@click.command("show")
@incident_argument
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", "markdown", "json", "csv"], case_sensitive=False),
    help="Default: table, or markdown with --output.",
)
@click.option("--markdown", is_flag=True, help="Short for --format markdown.")
@click.option(
    "--output", "-o", type=click.Path(path_type=Path), help="Write Markdown to a new file."
)
@config_option
def show_(
    typed: str, form: str | None, markdown: bool, output: Path | None, location: str | None
) -> None:
    """Show an incident's timeline, its evidence, and who was told.

    A table without an open incident stands for its last one.
    """
    from tablewatch_console.incidents.session import Session
    from tablewatch_console.incidents.timeline import pages
    from tablewatch_console.incidents.timeline.overview import facts
    from tablewatch_console.incidents.timeline.steps import timeline

    if (markdown or output) and form not in (None, "markdown"):
        raise click.UsageError(f"--markdown and --output do not go with --format {form}")
    session = Session(location)
    incident = session.lookup.incident(typed, or_ended=True)
    steps = timeline(session, incident)
    if form in ("json", "csv"):
        show([asdict(step) for step in steps], _STEP_FIELDS, form)
        return
    draw = pages.as_markdown if markdown or output or form == "markdown" else pages.as_text
    page = draw(
        f"Incident {incident.id}: {incident.table}", facts(session, incident), steps, session.zone
    )
    if output is None:
        click.echo(page)
        return
    try:
        with output.open("x", encoding="utf-8") as file:  # It may be a post-mortem by now.
            file.write(f"{page}\n")
    except OSError as error:
        raise BadInput(f"cannot write {output}: {error.strerror}") from error
    say(f"Wrote {output}.")


@click.command("rule")
@incident_argument
@click.option("--column", help="The column to check, in place of the reported one.")
@click.option("--date-column", help="What gives a row its day. Default: the partitioning column.")
@click.option("--source", metavar="TABLE", help="What to reconcile with. Default: by lineage.")
@click.option("--expected", help="The window's right total, for a table with no history.")
@config_option
def rule(typed: str, location: str | None, **hints: str | None) -> None:
    """Print the config that would have caught an incident sooner.

    A noisy table gets the dashboard's rule for fewer alerts instead. For a reported wrong number
    it reads the table's daily figures from four weeks before the window, and those of up to three
    inputs, each within `checks_max_bytes`.
    """
    from tablewatch_console.incidents.session import Session
    from tablewatch_console.incidents.suggestions.gathering import suggested_rule

    session = Session(location)
    click.echo(suggested_rule(session, session.lookup.incident(typed, or_ended=True), **hints))
