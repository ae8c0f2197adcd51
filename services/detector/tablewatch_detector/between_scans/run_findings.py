"""The findings of pipelines and of their tests, for publishing between scans."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime
from operator import attrgetter

from tablewatch.budget import Budget
from tablewatch.config import Config
from tablewatch.messages.events import PART_BYTES, Findings, RunFindings, Scan, bounded, wire_text
from tablewatch.messages.findings import is_from_runs
from tablewatch.messages.packing import fitting
from tablewatch.messages.scopes import Scope
from tablewatch.names import NameKind, TableName
from tablewatch.state import Select, Store, Where
from tablewatch_detector import pipelines
from tablewatch_detector.scan.explaining import explain
from tablewatch_detector.state.detector import PROFILES, by_name
from tablewatch_detector.state.lineage import SELECTS, LineageState
from tablewatch_detector.state.lineage_files import rulebook_with
from tablewatch_detector.state.profile import Profile

_MAX_NAMES = 5000  # In one query's list.


def run_findings(
    names: Collection[str], store: Store, config: Config, at: datetime, budget: Budget
) -> list[Findings]:
    """One message for these pipelines and tables, or several if it would be too large.

    It reads the stored runs, so `at` must be later than the commit of those it is to report.
    """
    scope = Scope(min(names), Scope.only(max(names)).end)
    state = LineageState.of(store.read(SELECTS, budget))
    state = replace(state, runs=state.runs.tidied(at, config.error_text))
    profiles = _profiles(scope, state, store, budget)
    rulebook = rulebook_with(config, state.files.values())
    labels = {name: profile.labels for name, profile in profiles.items()}
    found = pipelines.findings(state.runs, rulebook, config.timezone, labels)
    others = [row.finding for row in state.problems.values() if not is_from_runs(row.check_name)]
    explained = explain([*found, *others], profiles, state, rulebook, at).applied(found)
    inside = [bounded(each) for each in explained if each.table in scope]
    scan = replace(Scan.begin(at, int(config.scan_every.total_seconds())), whole=False)
    if len(names) == 1 and NameKind.of(scope.start) is NameKind.PIPELINE:
        # A pipeline has no other checks, so a statuslog of any release can take this.
        return [Findings(scan=scan, scope=scope, findings=tuple(inside))]
    pieces = fitting(scope, inside, attrgetter("table"), wire_text, PART_BYTES)
    return [RunFindings(scan=scan, scope=part, findings=tuple(held)) for part, held in pieces]


def _profiles(
    scope: Scope, state: LineageState, store: Store, budget: Budget
) -> dict[TableName, Profile]:
    """The profiles of a scope's tested tables, and of those downstream of its failures."""
    runs = state.runs
    failed = {run.subject for run in runs.failures.values()}
    failed |= {test.table for test in runs.tests.values() if runs.is_open(test)}
    below = state.graph({}).components(name for name in failed if name in scope)
    wanted = {node for members in below for node in members}
    wanted |= {test.table for test in runs.tests.values() if test.table in scope}
    names = sorted(name for name in wanted if NameKind.of(name) is NameKind.TABLE)
    if not names:
        return {}
    where = [Where(PROFILES.c.table_name, "IN", names)] if len(names) <= _MAX_NAMES else []
    return by_name(store.read([Select(PROFILES, where)], budget)[PROFILES])
