"""dbt tests and Dataform assertions, as findings on their tables."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from tablewatch.config import Rulebook
from tablewatch.messages.findings import Event, Finding, Status, Tier, highest
from tablewatch.names import TableName, names_pipelines, split_name
from tablewatch.text import counted, listed, one_line
from tablewatch_detector.pipelines.outcomes import TableTest
from tablewatch_detector.pipelines.runs import Runs
from tablewatch_detector.pipelines.stored.rows import StoredTest

Labels = Mapping[TableName, Mapping[str, str]]

_MAX_NAMED = 3


def findings_of_tests(runs: Runs, rulebook: Rulebook, labels: Labels) -> list[Finding]:
    """A finding for each test that still exists and that `ignore` does not cover."""
    in_pipeline = runs.tests_in_runs()  # These stay in their pipeline's incident.
    found = [
        finding
        for key, row in sorted(runs.tests.items())
        if key not in in_pipeline
        for finding in _finding(row, runs, rulebook, labels)
    ]
    # Two tests of one name on one table are one check, which fails if either does.
    found.sort(key=lambda each: (each.status.is_problem, not each.warn_only, each.accepted))
    return [each for _, each in sorted({(f.table, f.check): f for f in found}.items())]


def _finding(row: StoredTest, runs: Runs, rulebook: Rulebook, labels: Labels) -> Iterator[Finding]:
    test, table = row.step.test, TableName.of(row.table)
    pipeline = TableName(*split_name(row.subject))
    ending = runs.endings.of_test(row) if row.failed_at else Event.FIXED
    ignored = any(
        p.covers(*name) for p in rulebook.config.ignore for name in (table, pipeline) if name
    )
    if not (test and table) or ignored or ending is Event.RETIRED:
        return
    if ending is Event.FIXED and runs.was_removed(row):
        return
    own = rulebook.policy(table, labels.get(table, {})).settings
    of_pipeline = rulebook.policy(pipeline, {}).settings
    pipeline_tier = [of_pipeline.tier] if _rule_sets("tier", rulebook, pipeline) else []
    tier = test.tier or highest([own.tier, *pipeline_tier])
    owners = (*test.owners, *(own.owners or of_pipeline.owners))
    if _rule_sets("owner", rulebook, pipeline):
        owners = (*owners, *of_pipeline.owners)
    finding = Finding(
        table=row.table,
        check=test.check,
        status=Status.OK,
        tier=tier,
        owner="; ".join(dict.fromkeys(owners)) or None,
        runbook=test.runbook or own.runbook or of_pipeline.runbook,
        reason=test.passing,
        source=pipeline.dataset,
        pipeline=row.subject,
    )
    if ending is Event.ACCEPTED:
        finding = replace(finding, accepted=True, reason=f"{_problem(test, row)}; accepted")
    elif ending is None:
        finding = replace(
            finding,
            status=Status.FAILING,
            tier=Tier.WARNING if test.warn_only and tier is Tier.CRITICAL else tier,
            warn_only=test.warn_only,
            reason=_problem(test, row) + _consequence(test),
            headline="could not be tested" if test.could_not_run else "failed a test",
            since=row.first_failed_at,
            expectable=True,
            evidence=test.query and f"-- {one_line(test.failing)}\n{test.query}",
        )
    yield finding


def _rule_sets(key: str, rulebook: Rulebook, pipeline: TableName) -> bool:
    """Whether a rule that is meant for pipelines gives this one a setting."""
    return any(
        names_pipelines(pattern) and pattern.touches(*pipeline)
        for rule in rulebook.config.rules
        if key in rule.model_fields_set
        for pattern in rule.match
    )


def _problem(test: TableTest, row: StoredTest) -> str:
    problem = f"could not test whether {test.passing}" if test.could_not_run else test.failing
    detail = counted(test.rows, "row") if test.rows else row.step.error
    return f"{problem}: {detail.rstrip('.')}" if detail else problem


def _consequence(test: TableTest) -> str:
    names = [table.rpartition(".")[2] for table in test.skipped]
    if names:
        return f"; skipped because of it: {listed(names[:_MAX_NAMED], len(names))}"
    return " (dbt's severity is warn)" if test.warn_only else ""
