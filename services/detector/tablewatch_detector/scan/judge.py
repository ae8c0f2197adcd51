"""Judging: pure functions of observations, profiles, config and time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from operator import attrgetter

from tablewatch.config import Rulebook
from tablewatch.messages.findings import Finding
from tablewatch_detector.checks.access.check import access_problems, review_access
from tablewatch_detector.checks.check import CheckInput
from tablewatch_detector.checks.profiling import Profiler
from tablewatch_detector.checks.registry import all_findings, update_baselines
from tablewatch_detector.checks.volume.check import with_rises_excused
from tablewatch_detector.checks.watched import WatchedTable
from tablewatch_detector.observations import Observations
from tablewatch_detector.scan.config_warnings import config_warnings
from tablewatch_detector.state.detector import AccessProblem, DetectorState
from tablewatch_detector.state.lineage import LineageState
from tablewatch_detector.unexpected import unexpected


@dataclass(frozen=True, slots=True)
class Judgement:
    """All of a scan's findings, its warnings, and the state to store."""

    findings: list[Finding]
    warnings: list[str]
    state: DetectorState


def judge(
    observations: Observations,
    state: DetectorState,
    rulebook: Rulebook,
    now: datetime,
    problems: Sequence[AccessProblem] = (),
    lineage: LineageState | None = None,
) -> Judgement:
    """Update the profiles and judge. `problems` are those known already, such as a bad config."""
    tables = update_tables(observations, state, rulebook, now, lineage or LineageState())
    return judge_tables(tables, observations, state, rulebook, now, problems)


def update_tables(
    observations: Observations,
    state: DetectorState,
    rulebook: Rulebook,
    now: datetime,
    lineage: LineageState,
    start_baselines: bool = True,
) -> list[WatchedTable]:
    """Every watched table, with its profile brought up to date.

    Without `start_baselines`, a table with nothing to be compared with gets no baselines.
    """
    tables = Profiler(rulebook, state, now).all(observations)
    skipped = [] if start_baselines else [t for t in tables if not _has_reference(t)]
    if skipped:
        tables = list(filter(_has_reference, tables))
    updated = update_baselines(tables, rulebook.config, now)
    try:
        updated = with_rises_excused(updated, lineage.graph, now)
    except Exception as error:
        unexpected(error, "the rises that other tables explain")  # They are reported instead.
    return updated + skipped


def _has_reference(table: WatchedTable) -> bool:
    """Whether there is anything to compare its volume with: a profile, shards or fixed bounds."""
    return bool(table.before or table.profile.shard or table.policy.settings.volume != "auto")


def judge_tables(
    tables: Sequence[WatchedTable],
    observations: Observations,
    state: DetectorState,
    rulebook: Rulebook,
    now: datetime,
    problems: Sequence[AccessProblem] = (),
) -> Judgement:
    """Judge tables whose profiles are up to date. Declared checks' results come from `state`."""
    findings = all_findings(CheckInput(tables, state, rulebook, now))
    current = [*problems, *access_problems(observations, tables, findings, rulebook, now)]
    to_store, access_findings = review_access(
        state.access_problems, current, tables, findings, rulebook, now
    )
    return Judgement(
        sorted(findings + access_findings, key=attrgetter("table", "check")),
        [*observations.warnings, *config_warnings(observations, tables, rulebook.config)],
        replace(
            state,
            memo=replace(
                state.memo,
                observed_at=now,
                jobs_read=observations.jobs_read,
                jobs_progress=observations.jobs_progress,
            ),
            profiles={table.name: table.profile for table in tables},
            access_problems=to_store,
        ),
    )
