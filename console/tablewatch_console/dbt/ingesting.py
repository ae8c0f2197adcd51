"""Sending the detector a dbt run's results, or the fact that it left none."""

import sys
from contextlib import suppress
from datetime import timedelta
from functools import cache

from tablewatch.clients.files import open_file
from tablewatch.errors import BadInput
from tablewatch.times import describe_duration
from tablewatch_console.dbt.command import DbtExit, project_name
from tablewatch_console.dbt.sources import ingest_sources, ingest_stopped_freshness
from tablewatch_console.incidents.sending import confirm
from tablewatch_console.incidents.session import Session
from tablewatch_console.output import say, warn
from tablewatch_detector.api import MOST_BYTES, DbtResults, Ingest, RunOutcome, is_source_results

_NODES_FAILED = 1  # dbt's exit code when it finished with failures. A higher one means it stopped.
_OLD = timedelta(hours=1)


def ingest(session: Session, file: str, dbt_exit: DbtExit) -> None:
    """Record a run and print the outcome; raises BadInput if there is nothing usable."""
    where = "standard input" if file == "-" else file
    content, is_sources = cache(lambda: _content(file, where)), False
    if dbt_exit.code <= _NODES_FAILED and dbt_exit.wrote_results is not False:
        with suppress(BadInput):  # It is raised again below, if it matters.
            is_sources = is_source_results(content())
    if is_sources:
        ingest_sources(session, content(), where)
        return
    if dbt_exit.code and file.endswith("sources.json"):
        ingest_stopped_freshness(session, where, dbt_exit)
        return
    results, now = DbtResults(where, session.config), session.now()
    outcomes: tuple[RunOutcome, ...] = ()
    if not dbt_exit.code:
        if dbt_exit.wrote_results is False:
            raise BadInput(f"the command succeeded but did not write {where}; check the path")
        outcomes = results.outcomes(content())
    elif dbt_exit.wrote_results is not False:
        with suppress(BadInput):  # dbt may have stopped before or while it wrote the file.
            outcomes = results.outcomes(content())
    explained = dbt_exit.code == _NODES_FAILED and any(each.has_errors for each in outcomes)
    if dbt_exit.code and not explained:
        error = dbt_exit.describe(session.config.error_text)
        outcomes += (results.stopped(project_name(file), now, error, outcomes),)
    elif outcomes and (age := now - outcomes[0].at) > _OLD:
        warn(
            f"{where} is from a run that ended {describe_duration(age)} ago. If dbt has run since, "
            "it stopped without results; see `tablewatch ingest --help` for how to record that"
        )
    if not outcomes:
        say(f"Nothing to record: {where} has no model or test that ran.")
    elif results.is_unwatched(outcomes[-1]):
        say(f"Nothing to record: it ran on {outcomes[-1].datasets[0]}, which is not watched.")
    else:
        if count := sum(each.untied_tests for each in outcomes):
            warn(
                f"the table of {count:,} of the tests is not known, so they count as steps of the "
                "pipeline; keep the run's manifest.json beside its results"
            )
        confirm(session.sender.send(Ingest(**session.stamp(None), outcomes=outcomes)))


def _content(file: str, where: str) -> bytes:
    if file == "-":
        content = sys.stdin.buffer.read(MOST_BYTES + 1)
    else:
        opened = open_file(file)
        content = opened.read(opened.revision(), MOST_BYTES)
    if len(content) > MOST_BYTES:
        raise BadInput(f"{where} is larger than {MOST_BYTES // 2**20} MiB")
    return content
