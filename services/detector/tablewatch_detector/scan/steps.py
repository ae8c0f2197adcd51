"""One scan, step by step. Ticks and `tablewatch scan` both run `Scanner.run`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from google.cloud.bigquery import Client

from tablewatch.budget import Budget
from tablewatch.config import Config
from tablewatch.messages.findings import Finding
from tablewatch.state import Head, Owner, Store
from tablewatch.state.rewind import is_future
from tablewatch_detector import triage
from tablewatch_detector.checks.check import CheckInput
from tablewatch_detector.checks.dbt_sources.check import source_warnings
from tablewatch_detector.checks.declared.queries.spending import DailyByteBudget
from tablewatch_detector.checks.registry import run_queries
from tablewatch_detector.checks.watched import WatchedTable
from tablewatch_detector.clock import ClockCheck
from tablewatch_detector.lineage import Files
from tablewatch_detector.observations import Observations, WarehouseReader
from tablewatch_detector.scan.commit import ScanContext, commit
from tablewatch_detector.scan.explaining import Explanation
from tablewatch_detector.scan.inputs import ScanInputs
from tablewatch_detector.scan.judge import Judgement, judge_tables, update_tables
from tablewatch_detector.state.detector import AccessProblem, DetectorHead, DetectorState
from tablewatch_detector.state.spending import SPENDING_SCHEMA, stored_byte_budget
from tablewatch_detector.unexpected import unexpected
from tablewatch_detector.warehouse.lineage.reader import LineageReader

READING_SHARE = 0.5
"""Of a request's time. The rest is for declared checks, lineage, evidence and the commit."""
MAX_CAPTURED = 5000


@dataclass(frozen=True, slots=True)
class ScanResult:
    """The findings, the warnings about the config and access, and the tables that were judged."""

    findings: list[Finding]
    warnings: list[str]
    tables: Sequence[WatchedTable] = ()


class Scanner:
    """Runs scans, and keeps parsed lineage files and views from one to the next.

    Without `client` there are no declared checks, lineage from BigQuery or evidence. Without
    `owner` a scan is a preview: it commits nothing, and skips what only a later scan could use.
    """

    def __init__(
        self,
        store: Store | None,
        warehouse: WarehouseReader,
        client: Callable[[Config], Client] | None,
        owner: Owner[DetectorHead] | None = None,
    ) -> None:
        self._store, self.warehouse, self._client, self._owner = store, warehouse, client, owner
        self._preview, self.clock_check = owner is None, ClockCheck(client)
        self._spending = Owner(owner.store, SPENDING_SCHEMA) if owner else None
        self.files, self._lineage_reader = Files(), LineageReader()

    def run(
        self,
        config: Config,
        now: datetime,
        budget: Budget,
        head: Head[DetectorHead] | None = None,
        access_problems: Sequence[AccessProblem] = (),
        seen: Observations | None = None,
        read_rows: bool = True,
    ) -> ScanResult:
        """Scan once. Pass `seen` if the warehouse has been read already, in slices."""
        # 1. Load the state.
        inputs = ScanInputs.load(self._store, self.files, config, now, budget, head)
        rulebook, warnings = inputs.rulebook, list(inputs.warnings)
        if self._preview:
            warnings += [problem.reason for problem in inputs.access_problems]
        else:
            access_problems = [*access_problems, *inputs.access_problems]

        # 2. Read the warehouse.
        client = self._client(config) if self._client else None
        if seen is None:
            share = READING_SHARE if read_rows else 1
            seen = self.warehouse.observe(rulebook, inputs.state, now, budget.share(share))
        if any(t.reading and is_future(t.reading.at, now) for t in seen.tables.values()):
            self.clock_check.confirm(config, now, budget.share(0.1))
        context = ScanContext(inputs, seen, inputs.state, inputs.lineage, access_problems)

        # 3. Judge each table.
        tables = update_tables(seen, inputs.state, rulebook, now, inputs.lineage, read_rows)
        if client:
            given = CheckInput(tables, context.state, rulebook, now, self._preview)
            context = replace(context, state=self._read_rows(given, client, budget, read_rows))
        warnings += source_warnings(CheckInput(tables, context.state, rulebook, now), seen)
        judgement = judge_tables(tables, seen, context.state, rulebook, now, access_problems)

        # 4. Explain the problems by the lineage.
        if client and (not self._preview or any(f.status.is_problem for f in judgement.findings)):
            try:
                context = self._read_lineage(context, client, warnings, budget)
            except Exception as error:
                warnings.append(f"lineage was not updated: {unexpected(error, 'lineage')}")
        explanation = context.explain(judgement)

        # 5. Commit, with evidence on the problems that are new.
        if self._owner and head:
            evidence = _capture(context, judgement, explanation, client, budget) if client else []
            judgement, explanation = commit(
                self._owner, head.version, context, judgement, explanation, evidence, budget
            )
        findings = explanation.applied(context.findings(judgement))
        return ScanResult(findings, [*judgement.warnings, *warnings], tables)

    def _read_rows(
        self, given: CheckInput, client: Client, budget: Budget, every: bool
    ) -> DetectorState:
        """Run the checks that read rows, under the day's byte cap."""
        config, known = given.rulebook.config, given.state.memo.spending
        today, cap = given.now.astimezone(config.timezone).date(), config.checks_max_bytes_per_day
        if self._spending is None:
            return run_queries(given, client, DailyByteBudget(known, today, cap), budget, every)
        with stored_byte_budget(self._spending, known, today, cap, budget) as byte_budget:
            return run_queries(given, client, byte_budget, budget, every)

    def _read_lineage(
        self, context: ScanContext, client: Client, warnings: list[str], budget: Budget
    ) -> ScanContext:
        """The context with the edges that job history and views add. Appends to `warnings`."""
        state = context.state
        update = self._lineage_reader.trace(
            client,
            context.inputs.rulebook.config,
            context.seen.tables.values(),
            context.lineage.lineage,
            state.memo.traced,
            context.inputs.now,
            budget if self._preview else budget.share(0.3),
        )
        warnings += update.warnings
        return replace(
            context,
            state=replace(state, memo=replace(state.memo, traced=update.traced)),
            lineage=replace(context.lineage, lineage=update.lineage),
        )


def _capture(
    context: ScanContext,
    judgement: Judgement,
    explanation: Explanation,
    client: Client,
    budget: Budget,
) -> list[triage.CapturedEvidence]:
    problems = [explanation.problems[key] for key in explanation.new[:MAX_CAPTURED]]
    if not problems:
        return []
    known = triage.TriageContext(
        context.seen.tables,
        judgement.state.profiles,
        explanation.graph,
        context.findings(judgement),
        context.lineage.dashboards,
        context.seen.empty_datasets,
    )
    config, now = context.inputs.rulebook.config, context.inputs.now
    try:
        return triage.capture(
            client, config, problems, known, now, budget.share(0.3), config.error_text
        )
    except Exception as error:
        unexpected(error, "the evidence for triage")  # The alert goes out without it.
        return []
