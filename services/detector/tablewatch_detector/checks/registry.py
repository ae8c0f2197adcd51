"""The list of checks, and the steps that run all of them."""

from collections.abc import Iterable
from datetime import datetime

from google.cloud.bigquery import Client

from tablewatch.budget import Budget
from tablewatch.config import Config
from tablewatch.copying import replace
from tablewatch.messages.findings import Finding, Status
from tablewatch_detector.checks.check import Check, CheckInput, unknown
from tablewatch_detector.checks.dbt_sources.check import with_dbt_sources
from tablewatch_detector.checks.declared.definition import DECLARED
from tablewatch_detector.checks.declared.queries.spending import DailyByteBudget
from tablewatch_detector.checks.freshness.check import FRESHNESS_CHECK
from tablewatch_detector.checks.planned_changes import accept_planned
from tablewatch_detector.checks.schema.check import SCHEMA
from tablewatch_detector.checks.values.scanning.check import VALUES_CHECK
from tablewatch_detector.checks.volume.check import VOLUME
from tablewatch_detector.checks.watched import WatchedTable
from tablewatch_detector.state.detector import DetectorState
from tablewatch_detector.unexpected import unexpected

CHECKS = (
    VOLUME,
    SCHEMA,
    with_dbt_sources(FRESHNESS_CHECK),
    DECLARED,
    VALUES_CHECK,  # After the declared checks, which thus have first call on the day's bytes.
)
"""The access check is not listed: it reports what these could not read, so it runs after them."""
ACCEPTANCES = {check.name: check.acceptance for check in CHECKS if check.acceptance}


def update_baselines(
    tables: Iterable[WatchedTable], config: Config, now: datetime
) -> list[WatchedTable]:
    """The tables, with what each check keeps in their profiles brought up to date."""
    updates = [(check.name, check.update) for check in CHECKS if check.update]
    result = []
    for table in tables:
        updated = table
        for name, update in updates if table.observation else ():
            try:
                if (profile := update(updated, config, now)) is not updated.profile:
                    updated = replace(updated, profile=profile)
            except Exception as error:
                errors = (*updated.errors, (name, unexpected(error, table.name)))
                updated = replace(updated, errors=errors)
        if updated.profile.planned:
            updated = replace(updated, profile=accept_planned(updated.profile, ACCEPTANCES, now))
        result.append(updated)
    return result


def run_queries(
    given: CheckInput,
    client: Client,
    byte_budget: DailyByteBudget,
    budget: Budget,
    every: bool = True,
) -> DetectorState:
    """The state after each check that reads rows has read what is due."""
    for check in CHECKS:
        if check.read and (every or check.always_reads):
            share = budget if given.preview else budget.share(0.5)
            given = replace(given, state=check.read(given, client, byte_budget, share))
    return replace(given.state, memo=replace(given.state.memo, spending=byte_budget.spending))


def all_findings(given: CheckInput) -> list[Finding]:
    """The findings of every check, with a renamed table's new name and who has accepted what."""
    findings = [finding for check in CHECKS for finding in _findings_of(check, given)]
    renamed = (table.profile for table in given.tables if table.profile.renamed_to)
    new_names = {profile.table_name: profile.renamed_to for profile in renamed}
    findings = [
        replace(each, renamed_to=new_name)
        if (new_name := new_names.get(each.table)) and each.status is Status.GONE
        else each
        for each in findings
    ]
    last_scan = given.state.memo.observed_at
    accepted = {
        name: profile
        for profile in (table.profile for table in given.tables if table.profile.accepted_by)
        if last_scan and profile.accepted_at and profile.accepted_at >= last_scan
        for name in (profile.table_name, profile.table_name.rpartition(".")[0])  # For a loader.
    }
    return [
        replace(each, accepted_by=profile.accepted_by, accepted_because=profile.accepted_because)
        if each.accepted and (profile := accepted.get(each.table))
        else each
        for each in findings
    ]


def _findings_of(check: Check, given: CheckInput) -> list[Finding]:
    """One check's findings. A table on which it raises an error is UNKNOWN, and the rest judged."""
    errors = {t.name: why for t in given.tables for name, why in t.errors if name == check.name}

    def judged() -> list[Finding]:
        tables = [table for table in given.tables if table.name not in errors]
        return list(check.findings(replace(given, tables=tables)))

    try:
        findings = judged()
    except Exception:
        for table in given.tables:
            try:
                list(check.findings(replace(given, tables=[table])))
            except Exception as error:
                errors[table.name] = unexpected(error, table.name)
        findings = judged()
    # With `since`, an error that lasts becomes an `access` incident.
    return findings + [
        replace(unknown(table, check.name, f"could not run: {why}"), since=given.now)
        for table in (given.tables if errors else ())
        if (why := errors.get(table.name))
    ]
