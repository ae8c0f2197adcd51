"""The stored runs as findings, and as links to the tables that they affect."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, tzinfo

from tablewatch.config import Rulebook
from tablewatch.messages.findings import PIPELINE, Event, Finding, Status
from tablewatch.names import TableName, split_name
from tablewatch.text import listed
from tablewatch.times import describe_time, time_tag
from tablewatch_detector.lineage import Link, node_of
from tablewatch_detector.pipelines.outcomes import RunStep
from tablewatch_detector.pipelines.runs import Runs
from tablewatch_detector.pipelines.stored.rows import FailedRun
from tablewatch_detector.pipelines.table_tests import Labels, findings_of_tests

_MAX_NAMED = 3
_MAX_DETAILED = 10


def findings(
    runs: Runs, rulebook: Rulebook, zone: tzinfo, labels: Labels | None = None
) -> list[Finding]:
    """A finding for each pipeline that has failed lately, and for each test on a table.

    There is none for what `ignore` covers or what no longer exists, so its incident is RETIRED.
    """
    by_subject: dict[str, list[FailedRun]] = defaultdict(list)
    for failure in sorted(runs.failures.values(), key=lambda f: (f.failed_at, f.run_id)):
        if failure.certain and not failure.only_tests:
            by_subject[failure.subject].append(failure)
    found = []
    for subject, failures in sorted(by_subject.items()):
        name = TableName(*split_name(subject))
        if any(pattern.covers(*name) for pattern in rulebook.config.ignore):
            continue
        still_open = [failure for failure in failures if runs.is_open(failure)]
        endings = set() if still_open else _last_endings(runs, failures)
        if Event.RETIRED in endings:
            continue
        settings, fixed = rulebook.policy(name, {}).settings, Event.ACCEPTED not in endings
        ending = "was made up for by a later run" if fixed else "was accepted"
        finding = Finding(
            table=subject,
            check=PIPELINE,
            status=Status.OK,
            tier=settings.tier,
            owner=settings.owner,
            runbook=settings.runbook,
            reason=f"the failure of {describe_time(failures[-1].failed_at, zone)} {ending}",
            source=name.dataset,
            accepted=not fixed,
        )
        found.append(_failing(finding, runs, still_open, zone) if still_open else finding)
    return [*found, *findings_of_tests(runs, rulebook, labels or {})]


def _last_endings(runs: Runs, failures: Sequence[FailedRun]) -> set[Event | None]:
    """How the failures of the latest incident ended: those that overlap the last to end."""
    endings, began = set(), None
    for failure in sorted(failures, key=lambda f: (not f.closed_at, f.closed_at), reverse=True):
        if began and failure.closed_at and failure.closed_at < began:
            break
        endings.add(runs.endings.of_run(failure))
        began = min(began or failure.failed_at, failure.failed_at)
    return endings


def failed_tables(runs: Runs) -> dict[str, set[str]]:
    """By pipeline, the tables of the steps that are failing, without those merely skipped."""
    tables: dict[str, set[str]] = defaultdict(set)
    for run in filter(runs.is_open, runs.failures.values()):
        tables[run.subject].update(node_of(t) for s in runs.outstanding(run) for t in s.tables)
    return dict(tables)


def links(runs: Runs) -> set[Link]:
    """From each failed pipeline, and each table with a failed test, to the tables it affects."""
    return {link for link, _, _ in _affected_tables(runs)}


def holdups(runs: Runs) -> dict[Link, datetime]:
    """The links to tables that were left unwritten, each with the last time that this happened."""
    return dict(sorted((link, at) for link, at, unwritten in _affected_tables(runs) if unwritten))


def _affected_tables(runs: Runs) -> Iterator[tuple[Link, datetime, bool]]:
    """A failure that names no table is tied to those that its pipeline last wrote."""
    for failure in filter(runs.is_open, runs.failures.values()):
        tables = [(table, True) for table in failure.tables]
        tables += ((t, not a.assertion) for a in runs.outstanding(failure) for t in a.tables)
        if not tables:
            tables += ((table, True) for table in runs.endings.last_written(failure.subject))
        for table, unwritten in tables:
            yield (failure.subject, node_of(table)), failure.failed_at, unwritten
    for row in filter(runs.is_open, runs.tests.values()):
        if row.failed_at and row.step.test:
            for table in row.step.test.skipped:
                yield (node_of(row.table), node_of(table)), row.failed_at, True


def _failing(base: Finding, runs: Runs, failures: Sequence[FailedRun], zone: tzinfo) -> Finding:
    first, last = failures[0], failures[-1]
    latest = {action.name: action for each in failures for action in runs.outstanding(each)}
    actions = [latest[name] for name in sorted(latest)]
    what = listed([_label(action) for action in actions[:_MAX_NAMED]], len(actions))
    with_error = next((action for action in actions if action.error), None)
    if with_error and len(actions) > 1:
        what += f"; {with_error.name} says: {with_error.error}"
    else:
        what = ": ".join(filter(None, (what, with_error.error if with_error else last.error)))
    missing = f" ({last.missing})" if last.missing else ""
    when = f"failed on {describe_time(last.failed_at, zone)}"
    detail = f"failed {time_tag(last.failed_at)}"
    if last is not first:
        when += f", and first on {describe_time(first.failed_at, zone)}"
        detail += f", and first {time_tag(first.failed_at)}"
    what = (f": {what}" if what else "") + missing
    lines = [f"{_label(action)}: {action.error or 'failed'}" for action in actions[:_MAX_DETAILED]]
    lines += filter(None, (last.error, f"run {last.run_id}", last.url))
    return replace(
        base,
        status=Status.FAILING,
        reason=when + what,
        detail=detail + what,
        expectable=True,
        since=first.failed_at,
        evidence="\n".join(lines),
        accepted=False,
    )


def _label(action: RunStep) -> str:
    tables = ", ".join(table for table in action.tables[:_MAX_NAMED] if table != action.name)
    if action.assertion:
        return f"assertion {action.name}" + (f" on {tables}" if tables else "")
    return action.name + (f" ({tables})" if tables else "")
