"""Sending the detector the results of `dbt source freshness`, or the fact that it left none."""

from tablewatch_console.dbt.command import DbtExit, project_name
from tablewatch_console.incidents.sending import confirm
from tablewatch_console.incidents.session import Session
from tablewatch_console.output import say, warn
from tablewatch_detector.api import (
    DbtResults,
    Ingest,
    IngestSources,
    RunOutcome,
    parse_source_results,
)


def ingest_sources(session: Session, content: bytes, where: str) -> None:
    """Record a sources.json and print the outcome."""
    results = parse_source_results(content, where, session.config)
    for warning in results.warnings:
        warn(warning)
    if not results.readings:
        say(f"Nothing to record: {where} has no result on a watched table.")
        return
    at = max(each.read_at for each in results.readings if each.read_at)
    finished = DbtResults(where, session.config).of_source_freshness(project_name(where), at, None)
    if finished.subject in session.lookup.names:  # An earlier one did not finish.
        session.sender.send(_command(session, finished))
    stamp = session.stamp(None)
    command = IngestSources(**stamp, readings=results.readings, overdue=results.overdue)
    confirm(session.sender.send(command))


def ingest_stopped_freshness(session: Session, where: str, dbt_exit: DbtExit) -> None:
    """Record that `dbt source freshness` stopped without results."""
    results, error = DbtResults(where, session.config), dbt_exit.describe(session.config.error_text)
    stopped = results.of_source_freshness(project_name(where), session.now(), error)
    if results.is_unwatched(stopped):
        say(f"Nothing to record: it ran on {stopped.datasets[0]}, which is not watched.")
    else:
        confirm(session.sender.send(_command(session, stopped)))


def _command(session: Session, outcome: RunOutcome) -> Ingest:
    return Ingest(**session.stamp(None), outcomes=(outcome,))
