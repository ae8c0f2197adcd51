"""A source's freshness finding: by its rows, else by dbt's last result, else by metadata."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from tablewatch.config import Config
from tablewatch.config.keys.freshness import Limit
from tablewatch.config.policy import LoadedAt
from tablewatch.messages.findings import FRESHNESS, Finding, Status, Tier
from tablewatch.text import listed
from tablewatch.times import describe_duration, describe_time, time_tag
from tablewatch_detector.checks.check import Check, CheckInput, absent, unknown
from tablewatch_detector.checks.dbt_sources.query import field_name
from tablewatch_detector.checks.dbt_sources.reading import DbtSource, read_sources, sources_of
from tablewatch_detector.checks.watched import WatchedTable, deletion_accepted, is_judged
from tablewatch_detector.observations import Observations
from tablewatch_detector.state.profile import Profile

# How long dbt's last result is used for a source whose rows we cannot read.
_DBT_PASS_VALID_FOR = timedelta(hours=26)
_DBT_FAILURE_VALID_FOR = timedelta(days=8)
_MAX_NAMED = 5


def with_dbt_sources(by_metadata: Check) -> Check:
    """The freshness check, with dbt's sources judged by their rows."""

    def findings(given: CheckInput) -> Iterator[Finding]:
        found = {each.table: each for each in by_metadata.findings(given)}
        for source in sources_of(given):
            name = source.own.table_name
            if finding := _finding(source, found.get(name), given.rulebook.config, given.now):
                found[name] = finding
        yield from found.values()

    def update(table: WatchedTable, config: Config, now: datetime) -> Profile:
        profile = by_metadata.update(table, config, now) if by_metadata.update else table.profile
        if isinstance(table.policy.settings.freshness, LoadedAt) and not profile.kind.is_written:
            return replace(profile, status=Status.OK)  # So that the view's deletion is reported.
        return profile

    return replace(
        by_metadata, update=update, read=read_sources, always_reads=True, findings=findings
    )


def _finding(
    source: DbtSource, by_metadata: Finding | None, config: Config, now: datetime
) -> Finding | None:
    table, own, latest = source.table, source.own, source.latest
    if table.profile.missing_since:
        return by_metadata or (
            None if deletion_accepted(table.profile) else absent(table, FRESHNESS)
        )
    if by_metadata and (table.profile.retired_at or table.profile.silence_accepted_at):
        return by_metadata  # A person has accepted its silence.
    if by_metadata and table.profile.missing_shards and table.profile.missing_shards.names:
        return by_metadata  # A recent row does not make up for a day that never came.
    if table.problem and not table.observation:
        return by_metadata or unknown(table, FRESHNESS, table.problem)
    if not own.problem:
        return _by_rows(source, config, now) if latest.read_at else by_metadata
    overdue = latest.was_overdue(source.rule.within)
    dbt_age = now - latest.read_at if latest.read_at and latest is source.by_dbt else timedelta.max
    if source.is_known_fresh(now) or (overdue and dbt_age < _DBT_FAILURE_VALID_FOR):
        return _by_rows(source, config, now)
    if overdue and source.is_unchanged:
        return _by_rows(source, config, now)
    # A write does not show that the rows are recent, so metadata cannot end such an incident.
    if own.refused and by_metadata and not overdue:
        note = f"judged by metadata, not by {field_name(source.rule)}, as {own.problem}"
        return replace(by_metadata, reason=f"{by_metadata.reason}; {note}")
    if dbt_age < _DBT_PASS_VALID_FOR:
        return _by_rows(source, config, now)
    return table.finding(
        check=FRESHNESS,
        status=Status.UNKNOWN,
        reason=f"cannot be judged by {field_name(source.rule)}: {own.problem}",
        since=own.problem_since,
    )


def _by_rows(source: DbtSource, config: Config, now: datetime) -> Finding:
    rule, reading, field = source.rule, source.latest, field_name(source.rule)
    expected = f"expected {field} to be under {describe_duration(rule.within)} old"
    newest, overdue = reading.loaded_at, reading.was_overdue(rule.within)
    if newest is None:
        seen = "no row has a time in it" + (" within the filter" if rule.filter else "")
    else:
        seen = "no row newer than" if overdue else "newest row"
        seen += f" {describe_time(newest, config.timezone)}"
    if reading is source.by_dbt and reading.read_at:
        seen += f", as dbt found on {describe_time(reading.read_at, config.timezone)}"
    newest_row = f"Its newest row is from {time_tag(newest)}" if newest else "No row has a time"
    since = newest + rule.within if newest and overdue else None
    # As in dbt, a source without a row is older than any limit.
    past_error = rule.critical_after is not None and (
        since is None or now - since >= rule.critical_after
    )
    return source.table.finding(
        check=FRESHNESS,
        status=Status.STALE if overdue else Status.OK,
        tier=Tier.CRITICAL if overdue and past_error else source.table.policy.settings.tier,
        reason=f"{expected}; {seen}",
        headline="has no recent rows" if overdue else None,
        detail=f"{newest_row}; {expected}." if overdue else None,
        since=since,
        last_write=newest,
        by_rows=True,
        expected=expected,
        source="dbt source freshness" if reading is source.by_dbt else f"column {field}",
    )


def source_warnings(given: CheckInput, observations: Observations) -> list[str]:
    """One line for each way in which a limit from dbt is not applied as it was declared."""
    by_problem: dict[str, list[str]] = defaultdict(list)
    for source in sources_of(given):
        latest, written = source.latest, source.table.profile.kind.is_written
        by_rows = source.is_known_fresh(given.now) or latest.was_overdue(source.rule.within)
        if source.own.refused and written and not by_rows:
            problem = f"freshness is judged by metadata, as {source.own.problem}"
            by_problem[problem].append(source.own.table_name)
    rulebook = given.rulebook
    tables = {table.name: table for table in given.tables} if rulebook.presets else {}
    for name, preset in rulebook.presets.items():
        limit = dict(preset.settings).get("freshness")
        if not isinstance(limit, Limit) or rulebook.policy(name, {}).settings.freshness != limit:
            continue
        if table := tables.get(name):
            if not isinstance(limit, LoadedAt) and not is_judged(table.profile, table.policy):
                problem = "freshness is not judged, as a view or external table needs a "
                by_problem[problem + "loaded_at_field"].append(str(name))
        elif rulebook.reaches(*name) and not observations.hidden_by(name):
            by_problem["dbt sets a freshness limit, but no such table is watched"].append(str(name))
    return [
        f"{listed(sorted(names)[:_MAX_NAMED], len(names))}: {problem}"
        for problem, names in by_problem.items()
    ]
