"""The steps of `incident rerun`. Each is noted in the incident's timeline."""

from collections.abc import Sequence
from datetime import UTC, date, timedelta

import click

from tablewatch.budget import Budget
from tablewatch.config.keys.checks import Declared
from tablewatch.errors import TablewatchError, Unavailable
from tablewatch.messages.commands import Window
from tablewatch.messages.findings import Finding, Status, is_unchecked
from tablewatch.names import Pattern, split_name
from tablewatch.text import counted, one_line
from tablewatch_console.incidents.dataform.runs import (
    DataformRunner,
    DoesNotCompile,
    InvocationRequest,
    result_lines,
)
from tablewatch_console.incidents.lookup import first_few
from tablewatch_console.incidents.session import Session
from tablewatch_console.incidents.stored_lineage import StoredLineage
from tablewatch_console.incidents.windows import days_of, in_words
from tablewatch_console.output import PROBLEMS, UNCHECKED, say, say_error, warn
from tablewatch_console.setup.narrowing import narrowed
from tablewatch_console.tally import is_problem
from tablewatch_detector.api import is_table, scan
from tablewatch_statuslog.api import IncidentRecord


def variables(session: Session, incident: IncidentRecord, window: Window | None) -> dict[str, str]:
    """The window as compilation variables. It defaults to the time without a write."""
    window = (
        window or session.outage(incident) or Window(incident.opened.happened_at, session.now())
    )
    first, last = days_of(window, session.zone)
    return {
        "start_date": str(first),
        "end_date": str(last),
        "start_time": window.start.astimezone(UTC).isoformat(" ", "seconds"),
        "end_time": window.end.astimezone(UTC).isoformat(" ", "seconds"),
    }


def plan(request: InvocationRequest) -> str:
    """What would be run, for the person to confirm."""
    refresh = ", rebuilding incremental tables whole" if request.full_refresh else ""
    return "\n".join(
        [
            f"Rerun {first_few(request.targets)} and everything built on it{refresh}",
            f"  from {request.code} of {request.parent}",
            *(f"  {name} = {value}" for name, value in request.variables.items()),
        ]
    )


def save_evidence(
    session: Session, incident: IncidentRecord, lineage: StoredLineage, reason: str | None
) -> None:
    """Record how things stand now, since the rerun will overwrite it."""
    latest = incident.latest
    parts = [latest.reason, latest.evidence]
    text = "saved the evidence before a rerun"
    if is_table(incident.table) and len(split_name(incident.table)) == 3:
        try:
            parts.append(lineage.triage(incident.table))
        except TablewatchError as error:
            warn(f"could not triage {incident.table}, so only its finding is saved: {error}")
            text += f", without a fresh triage: {error}"
    session.note(incident, text, reason, "\n".join(filter(None, parts)))
    say(f"Saved the evidence; `tablewatch incident show {incident.id}` has it.")


def run(
    session: Session, incident: IncidentRecord, request: InvocationRequest, reason: str | None
) -> int:
    """Compile, invoke and wait; returns the exit code."""
    dataform = DataformRunner()
    try:
        invocation = dataform.invoke(request, dataform.compile(request))
        _note(session, incident, f"rerun started: {invocation}", reason, plan(request))
        result = dataform.wait(invocation, request.timeout)
    except KeyboardInterrupt:
        _note(session, incident, "rerun interrupted: what had started goes on, unchecked", reason)
        raise
    except TablewatchError as error:
        _note(session, incident, f"rerun not completed: {error}", reason)
        if not isinstance(error, DoesNotCompile):
            raise
        say_error(error)
        return PROBLEMS
    outcome, *failures = result_lines(result)
    click.echo("\n".join([outcome, *failures]))
    _note(session, incident, f"rerun {outcome}", evidence="\n".join(failures) or None)
    if not result.succeeded and session.quarantines(incident):
        say("The quarantine stays.")
    return 0 if result.succeeded else PROBLEMS


def check_and_lift(
    session: Session, incident: IncidentRecord, tables: Sequence[str], window: Window | None
) -> int:
    """Run the tables' checks, and lift the quarantine only if they pass and cover all of it.

    Returns the exit code.
    """
    quarantined = session.quarantined_windows(incident)
    tables = [table for table in tables if table in session.lookup.names]
    findings = _check(session, tables) if tables else []
    lines = [one_line(f"{f.status} {f.table} {f.check}: {f.reason}") for f in findings]
    for line in lines:
        click.echo(line)
    code, verdict = _verdict(session, incident, findings, quarantined, window)
    if quarantined and code:
        verdict += ", so the quarantine stays"
    session.note(incident, f"after the rerun, {verdict}", evidence="\n".join(lines) or None)
    click.echo(f"{verdict[0].upper()}{verdict[1:]}.")
    if quarantined and not code:
        click.echo(
            f"{incident.table}: {session.lift(incident.id, incident.table, verdict).outcome}."
        )
    elif quarantined:
        say(
            f"Once you are sure of the data: `tablewatch incident quarantine {incident.id} --lift`."
        )
    if not code and not incident.ended:
        what = "The next scan" if is_table(incident.table) else "The report of a successful run"
        what = f"`tablewatch incident close {incident.id}`" if incident.is_reported else what
        say(f"{what} ends the incident.")
    return code


def _check(session: Session, tables: Sequence[str]) -> list[Finding]:
    only = [Pattern.parse(table) for table in tables]
    config = narrowed(session.config, only)
    found = scan(config, session.store, session.now(), Budget(), checks=True, only=only).findings
    return [each for each in found if any(f"{t}.".startswith(f"{each.table}.") for t in tables)]


def _verdict(
    session: Session,
    incident: IncidentRecord,
    findings: Sequence[Finding],
    quarantined: Sequence[Window],
    window: Window | None,
) -> tuple[int, str]:
    if failing := [each.check for each in findings if is_problem(each.check, each.status)]:
        return PROBLEMS, f"the checks found problems ({first_few(failing)})"
    if unknown := [each.check for each in findings if is_unchecked(each.check, each.status)]:
        return UNCHECKED, f"not every check could be run ({first_few(unknown)})"
    if not is_table(incident.table):
        return 0, f"{counted(len(findings), 'check')} of the tables that it held up passed"
    passed = {each.check for each in findings if each.status is Status.OK}
    entries = [entry for entry in session.config.checks if str(entry.table) == incident.table]
    declared = [check for entry in entries for check in entry.declared() if check.name in passed]
    if not declared:
        return (
            UNCHECKED if quarantined else 0,
            f"no check under `checks` reads the rows of {incident.table}",
        )
    today = session.now().astimezone(session.zone).date()
    for span in quarantined:
        if window and not (window.start <= span.start and span.end <= window.end):
            return UNCHECKED, f"the rerun did not take in all of {in_words(span, session.zone)}"
        if not any(_covers(check, days_of(span, session.zone), today) for check in declared):
            return UNCHECKED, f"no check's window takes in {in_words(span, session.zone)}"
    return 0, f"all of the table's checks pass ({counted(len(declared), 'declared check')})"


def _covers(check: Declared, days: tuple[date, date], today: date) -> bool:
    if check.window is None:
        return True
    oldest, newest = (today - timedelta(days=back) for back in check.window)
    return oldest <= days[0] and days[1] <= newest


def _note(
    session: Session,
    incident: IncidentRecord,
    text: str,
    reason: str | None = None,
    evidence: str | None = None,
) -> None:
    """Add a note, and only warn if that fails, so that the run's result is still shown."""
    try:
        session.note(incident, text, reason, evidence)
    except Unavailable as error:
        warn(f"the timeline may lack this step: {error}")
