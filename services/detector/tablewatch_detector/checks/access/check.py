"""The checks on Tablewatch itself: whether it can read what it watches, and use its config."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import TypeVar

from tablewatch.config import Rulebook
from tablewatch.messages.findings import ACCESS, CONFIG, Finding, Status, Tier, highest
from tablewatch.names import NameKind, TableName, split_name
from tablewatch.times import describe_time
from tablewatch_detector.checks.schema.check import schema_problem
from tablewatch_detector.checks.volume.check import has_volume
from tablewatch_detector.checks.watched import WatchedTable, is_judged
from tablewatch_detector.observations import OUT_OF_TIME, Observations
from tablewatch_detector.state.detector import AccessProblem

AccessProblems = Mapping[tuple[str, str], AccessProblem]
Reason = TypeVar("Reason")

_CHECKED = (Status.OK, Status.STALE, Status.FAILING)
_FIXED_KEPT_FOR = timedelta(days=7)
_TOO_SLOW = (
    "scans keep running out of time before they have read every table; enable TABLE_STORAGE, "
    "or grant bigquery.tables.getData (roles/bigquery.dataViewer) so that __TABLES__ can be read"
)


def access_problems(
    observations: Observations,
    tables: Sequence[WatchedTable],
    findings: Sequence[Finding],
    rulebook: Rulebook,
    now: datetime,
) -> list[AccessProblem]:
    """What this scan could not read, each cause once, at the level of project, dataset or table."""
    reasons = {**observations.absent, **observations.unreadable, **_unread(tables)}
    for finding in findings:
        # An UNKNOWN dataset with no table in it: its rule matches nothing.
        parts = split_name(finding.table) if finding.status is Status.UNKNOWN else []
        if len(parts) == 2 and not any(t.name[:2] == tuple(parts) for t in tables):
            reasons.setdefault(observations.hidden_by(parts) or finding.table, finding.reason)
    if not tables and not reasons:
        config = rulebook.config
        reasons[str(config.watch[0])] = (
            f"{config.place('watch')}: `watch` covers no table; check its patterns, and that "
            "Tablewatch has bigquery.datasets.get (roles/bigquery.metadataViewer)"
        )
    for place, reason in (*_unread_schemas(tables).items(), *_failed_to_run(findings).items()):
        parts = split_name(place)
        if not any(".".join(parts[:length]) in reasons for length in (1, 2, 3)):
            reasons[place] = reason
    inside: dict[str, list[WatchedTable]] = defaultdict(list)
    for table in tables if reasons else ():
        for length in (1, 2, 3):
            if (place := ".".join(table.name[:length])) in reasons:
                inside[place].append(table)
    return [
        _access_problem(place, why, inside[place], rulebook, now) for place, why in reasons.items()
    ]


def review_access(
    known: AccessProblems,
    current: Iterable[AccessProblem],
    tables: Sequence[WatchedTable],
    checks: Iterable[Finding],
    rulebook: Rulebook,
    now: datetime,
) -> tuple[AccessProblems, list[Finding]]:
    """The problems to store, and their findings. Lost access is FAILING from its second scan."""
    problems: dict[tuple[str, str], AccessProblem] = {}
    findings = []
    for problem in current:
        key = (problem.subject, problem.check_name)
        was_open = key in known and known[key].mended_at is None
        problems[key] = replace(problem, since=known[key].since) if was_open else problem
        failing = was_open or problem.check_name == CONFIG
        findings.append(_finding(problems[key], Status.FAILING if failing else Status.UNKNOWN))
    unreadable = {subject for subject, check in problems if check == ACCESS}
    earlier = {key: problem for key, problem in known.items() if key not in problems}
    checked = {finding.table for finding in checks if earlier and finding.status in _CHECKED}
    judged = (
        {str(pattern) for pattern in rulebook.config.watch}
        | checked
        | {
            table.profile.table_name
            for table in (tables if earlier else ())
            if is_judged(table.profile, table.policy) and not table.profile.missing_since
        }
    )
    for key, problem in earlier.items():
        if problem.check_name == ACCESS and NameKind.of(problem.subject).in_bigquery:
            parts = split_name(problem.subject)
            if not (problem.subject in judged if len(parts) == 3 else rulebook.reaches(*parts)):
                continue
            above = (".".join(parts[:length]) for length in range(1, len(parts)))
            if problem.mended_at is None and unreadable.intersection(above):
                problems[key] = problem  # Its dataset or project is unreadable too.
                findings.append(_finding(problem, Status.UNKNOWN))
                continue
        fixed_at = problem.mended_at or now
        if now - fixed_at <= _FIXED_KEPT_FOR:
            problems[key] = replace(problem, mended_at=fixed_at)
            findings.append(_fixed(problem, fixed_at, rulebook))
    return problems, findings


def access_between_scans(problems: AccessProblems, rulebook: Rulebook) -> list[Finding]:
    """The findings to publish between scans: a problem that is not fixed is UNKNOWN."""
    return [
        _fixed(each, each.mended_at, rulebook) if each.mended_at else _finding(each, Status.UNKNOWN)
        for each in problems.values()
    ]


def _fixed(problem: AccessProblem, at: datetime, rulebook: Rulebook) -> Finding:
    state = "usable" if problem.check_name == CONFIG else "readable"
    reason = f"{state} again since {describe_time(at, rulebook.config.timezone)}"
    return _finding(replace(problem, reason=reason, since=at), Status.OK)


def bad_config(location: str, problem: str, now: datetime) -> AccessProblem:
    """The problem that the newest revision of the config cannot be used."""
    reason = f"the last good config stays in force: {problem}"
    return AccessProblem(
        subject=location, check_name=CONFIG, reason=reason, tier=Tier.WARNING, since=now
    )


def _unread(tables: Sequence[WatchedTable]) -> dict[str, str]:
    """Why listed tables were not read. A dataset or project that all failed is one entry."""
    reasons: dict[str, str] = {}
    failed: dict[tuple[str, ...], str] = {}
    listed = [
        t for t in tables if t.observation and (is_judged(t.profile, t.policy) or has_volume(t))
    ]
    for table in listed:
        assert table.observation is not None
        if table.problem == OUT_OF_TIME:
            # In a large warehouse it is normal for a table to wait for one scan.
            if table.before and table.before.unread_after:
                reasons[table.name.project] = _TOO_SLOW
        elif table.problem and not table.observation.unconfirmed:
            failed[table.name] = table.problem
    return reasons | merge_failures(failed, [table.name for table in listed])


def _unread_schemas(tables: Sequence[WatchedTable]) -> dict[str, str]:
    requested = [table for table in tables if table.observation and table.observation.schema]
    failed: dict[tuple[str, ...], str] = {
        table.name: f"schemas cannot be read: {problem}"
        for table in requested
        if (problem := schema_problem(table))
    }
    # A table without columns does not show whether its dataset is readable.
    readable = (t.name for t in requested if t.name in failed or t.profile.schema_baseline)
    return merge_failures(failed, readable)


def _failed_to_run(findings: Iterable[Finding]) -> dict[str, str]:
    """The tables with declared checks, or dbt's freshness, that have failed to run at every try."""
    failed: dict[str, list[Finding]] = defaultdict(list)
    for finding in findings:
        if finding.status is Status.UNKNOWN and finding.since:
            failed[finding.table].append(finding)
    return {
        table: f"{', '.join(each.check for each in found)} {found[0].reason}"
        for table, found in failed.items()
    }


def merge_failures(
    failed: Mapping[tuple[str, ...], Reason], everything: Iterable[tuple[str, ...]]
) -> dict[str, Reason]:
    """The failures by name, merged into their dataset or project where all of its parts failed."""
    readable = (
        {name[:n] for name in everything if name not in failed for n in (1, 2)} if failed else ()
    )
    parts = Counter(part[:-1] for part in {name[:n] for name in failed for n in (2, 3)})
    places: dict[str, Reason] = {}
    for name in sorted(failed):
        whole = (name[:n] for n in (1, 2) if name[:n] not in readable and parts[name[:n]] > 1)
        places.setdefault(".".join(next(whole, name)), failed[name])
    return places


def _access_problem(
    place: str, reason: str, inside: list[WatchedTable], rulebook: Rulebook, now: datetime
) -> AccessProblem:
    tiers = [table.policy.settings.tier for table in inside]
    if not inside:
        # Nothing in it has ever been seen, so the rules are all that tell how much it matters.
        parts = split_name(place)
        rules = rulebook.config.rules
        tiers = [rule.tier for rule in rules if any(p.touches(*parts) for p in rule.match)]
    owners = {table.policy.settings.owner for table in inside}
    if not inside and len(parts) == 3:
        owners = {rulebook.policy(TableName(*parts), {}).settings.owner}
    return AccessProblem(
        subject=place,
        check_name=ACCESS,
        reason=reason,
        tier=highest([Tier.WARNING, *tiers]),
        owner=owners.pop() if len(owners) == 1 else None,
        since=now,
    )


def _finding(problem: AccessProblem, status: Status) -> Finding:
    return Finding(
        table=problem.subject,
        check=problem.check_name,
        status=status,
        tier=problem.tier,
        owner=problem.owner,
        reason=problem.reason,
        since=problem.since,
    )
