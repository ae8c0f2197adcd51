"""`incident rerun`: rebuild the affected table, and what lies below it, with Dataform."""

from typing import Any

import click

from tablewatch.errors import BadInput
from tablewatch_console.commands.incident_options import (
    by_option,
    can_ask,
    dataform_options,
    incident_argument,
    reason_option,
    window_options,
)
from tablewatch_console.commands.options import config_option


@click.command("rerun")
@incident_argument
@window_options
@dataform_options
@click.option("--region", help="The repository's location, if it is found by lineage.")
@click.option(
    "--target", "targets", multiple=True, help="The action to start at, if not the table."
)
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@reason_option
@by_option
@config_option
def rerun(
    typed: str,
    start: str | None,
    end: str | None,
    repository: str | None,
    region: str | None,
    targets: tuple[str, ...],
    variables: dict[str, str],
    yes: bool,
    reason: str | None,
    by: str | None,
    location: str | None,
    **options: Any,
) -> None:
    """Save the evidence, rerun the table and its dependents, check it, and lift its quarantine.

    The window is passed as the variables start_date and end_date (both included), and start_time
    and end_time. Exits 1 if the run or a check fails, and 3 if the outcome is unknown or no check
    vouches for a quarantined window.
    """
    from tablewatch_console.incidents.dataform import rerun as steps
    from tablewatch_console.incidents.dataform.runs import InvocationRequest
    from tablewatch_console.incidents.session import Session
    from tablewatch_console.incidents.stored_lineage import StoredLineage
    from tablewatch_console.output import say

    session = Session(location, by)
    incident = session.incident_to_rerun(typed)
    window, lineage = session.window(incident, start, end), StoredLineage(session)
    rebuilt = lineage.rerun_targets(incident.table)
    if not targets and not rebuilt:
        raise BadInput(
            f"it is not known what {incident.table} failed to write; name it with --target"
        )
    request = InvocationRequest(
        repository=repository or lineage.repository(incident.table, region),
        targets=targets or rebuilt,
        dependents=True,
        variables=steps.variables(session, incident, window) | variables,
        **options,
    )
    say(steps.plan(request))
    if not yes and not can_ask():
        raise click.UsageError("there is no terminal to confirm it at: add --yes")
    steps.save_evidence(session, incident, lineage, reason)
    if not yes and not click.confirm("Rerun it?", err=True):
        say("Nothing was run.")
        return
    raise click.exceptions.Exit(
        steps.run(session, incident, request, reason)
        or steps.check_and_lift(session, incident, rebuilt, window)
    )
