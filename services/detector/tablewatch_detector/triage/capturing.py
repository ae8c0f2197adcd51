"""Gathering the evidence for many tables at once."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import TypeVar

from google.cloud.bigquery import Client

from tablewatch.budget import Budget
from tablewatch.config import Config
from tablewatch.errors import Unavailable
from tablewatch.messages.findings import Finding
from tablewatch.names import TableName
from tablewatch.text import cut
from tablewatch_detector.state.profile import Kind
from tablewatch_detector.triage.context import TriageContext
from tablewatch_detector.triage.evidence import MAX_NEIGHBOURS, MAX_TEXT_BYTES, Evidence
from tablewatch_detector.triage.gathering.jobs import JobRow, RegionJobs, read_region, why_unread
from tablewatch_detector.triage.gathering.matching import UnsuccessfulJobs
from tablewatch_detector.triage.gathering.partitions import MAX_TABLES, read_partitions_or_failures
from tablewatch_detector.triage.gathering.runs import runs_of, usual
from tablewatch_detector.triage.gathering.schedules import Schedules
from tablewatch_detector.triage.questions import ask, result_line
from tablewatch_detector.triage.records import CapturedEvidence
from tablewatch_detector.warehouse.calls import FailedCall, each
from tablewatch_detector.warehouse.together import Region

Item = TypeVar("Item")
Value = TypeVar("Value")


def capture(
    client: Client,
    config: Config,
    problems: Iterable[Finding],
    scene: TriageContext,
    now: datetime,
    budget: Budget,
    error_text: bool = True,
) -> list[CapturedEvidence]:
    """A row for each problem of a watched table. Without `error_text`, jobs' messages stay out."""
    ordered = sorted(problems, key=lambda f: (-f.tier.rank, f.table, f.check))
    keys = [(finding.table, finding.check) for finding in ordered if finding.table in scene]
    found = gather(client, config, [table for table, _ in keys], scene, now, budget, error_text)
    return [
        CapturedEvidence(
            table_name=table,
            check_name=check,
            captured_at=now,
            result=result_line(ask(found[table], config.timezone)),
            evidence=found[table],
        )
        for table, check in dict.fromkeys(keys)
    ]


def gather(
    client: Client,
    config: Config,
    tables: Sequence[str],
    scene: TriageContext,
    now: datetime,
    budget: Budget,
    error_text: bool = True,
) -> dict[str, Evidence]:
    """The evidence for each watched table. Where a limit is reached, earlier tables come first."""
    found = {table: scene.known_evidence(table, now) for table in tables}
    regions = {table: _regions(scene, config, found[table]) for table in found}
    windows: dict[Region, dict[str, datetime]] = defaultdict(dict)
    for table, evidence in found.items():
        for region in regions[table]:
            windows[region][table] = evidence.window_start
    cap, reading = config.job_history_max_bytes, budget.share(0.6)
    history = _each(lambda r: read_region(client, r, windows[r], cap, now, reading), list(windows))
    unsuccessful = UnsuccessfulJobs(
        j for h in history.values() if isinstance(h, RegionJobs) for j in h.unsuccessful
    )
    schedules = Schedules(budget.share(0.5))
    for table in found:
        own = {region: history[region] for region in regions[table]}
        evidence, last = _with_jobs(found[table], own, unsuccessful, error_text)
        inputs = scene.inputs(table, last.referenced if last else ())
        idle = last and evidence.overdue and not evidence.run and not evidence.sure_attempts
        found[table] = replace(
            evidence,
            inputs=tuple(inputs[:MAX_NEIGHBOURS]),
            input_count=len(inputs),
            schedule=schedules.of_job(last, table) if last and idle else None,
        )
    return found | _with_partitions(client, found, scene, cap, budget)


def _regions(context: TriageContext, config: Config, evidence: Evidence) -> list[Region]:
    home = context.region(evidence.table)
    if home is None or evidence.kind is not Kind.TABLE:
        return []
    return [(project, home[1]) for project in dict.fromkeys((home[0], *config.job_projects))]


def _with_jobs(
    evidence: Evidence,
    history: Mapping[Region, RegionJobs | FailedCall],
    unsuccessful: UnsuccessfulJobs,
    error_text: bool,
) -> tuple[Evidence, JobRow | None]:
    """The evidence with what jobs tell, and the last job that wrote the table."""
    read = {region: jobs for region, jobs in history.items() if isinstance(jobs, RegionJobs)}
    unread = [why_unread(region, f) for region, f in history.items() if isinstance(f, FailedCall)]
    if not history:
        return replace(evidence, jobs_problem=_why_no_jobs(evidence.kind)), None
    own = [job for jobs in read.values() for job in jobs.by_table.get(evidence.table, ())]
    start, runs = evidence.window_start, runs_of(own)
    earlier = [run for run in runs if (run.job.ended or run.job.created) < start]
    run = runs[-1] if len(runs) > len(earlier) else None
    if run and not evidence.overdue:
        earlier = runs[:-1]
    updated = replace(
        evidence,
        projects=tuple(project for project, _ in read),
        history_start=max((jobs.start for jobs in read.values()), default=None),
        jobs_problem=cut("; ".join(unread), MAX_TEXT_BYTES) or None,
        attempts_problem=next(
            filter(None, (jobs.unsuccessful_problem for jobs in read.values())), None
        ),
        run=run,
        previous=earlier[-1] if earlier else None,
        usual_bytes=usual(each.bytes_read for each in earlier),
        usual_rows=usual(each.rows_written for each in earlier),
        attempts=unsuccessful.attempts(evidence.table, own, start, error_text),
    )
    written = (job for job in own if job.succeeded)
    return updated, max(written, key=lambda job: job.ref.created, default=None)


def _why_no_jobs(kind: Kind) -> str:
    if kind is Kind.TABLE:
        return "its dataset cannot be seen, so there is no telling where its jobs run"
    noun = {Kind.EXTERNAL: "an external table"}.get(kind, f"a {kind.lower().replace('_', ' ')}")
    return f"it is {noun}, which no job of yours writes"


def _with_partitions(
    client: Client,
    found: Mapping[str, Evidence],
    context: TriageContext,
    cap: int | None,
    budget: Budget,
) -> dict[str, Evidence]:
    windows: dict[str, dict[TableName, datetime]] = defaultdict(dict)
    updated = {}
    for table, evidence in found.items():
        seen = context.observation(table)
        if not (seen and seen.partitioned and seen.kind is Kind.TABLE) or seen.shard:
            continue
        if evidence.overdue and not evidence.run:
            continue
        if len(windows[seen.location]) < MAX_TABLES:
            windows[seen.location][seen.name] = evidence.window_start
        else:
            updated[table] = replace(evidence, partitions_problem="too many tables broke at once")
    answers = _each(
        lambda at: read_partitions_or_failures(client, at, windows[at], cap, budget), list(windows)
    )
    for location, by_table in answers.items():
        for table in map(str, windows[location]):
            answer = by_table if isinstance(by_table, FailedCall) else by_table.get(table)
            if isinstance(answer, FailedCall):
                why = answer.reason("bigquery.tables.getData", "roles/bigquery.dataViewer")
                updated[table] = replace(found[table], partitions_problem=why)
            elif answer:
                total, latest = answer
                updated[table] = replace(found[table], partitions=latest, partition_count=total)
    return updated


def _each(call: Callable[[Item], Value], items: Sequence[Item]) -> dict[Item, Value | FailedCall]:
    try:
        return dict(each(call, items))
    except Unavailable as error:  # Credentials that have just expired must not stop the alert.
        return dict.fromkeys(items, FailedCall(error))
