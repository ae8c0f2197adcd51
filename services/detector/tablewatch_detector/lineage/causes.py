"""Grouping open problems under the upstream problem that caused them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from pydantic import AwareDatetime

from tablewatch.copying import replace
from tablewatch.messages.findings import PIPELINE, Finding, Status, is_test
from tablewatch.state import Table
from tablewatch_detector.checks.check import GONE
from tablewatch_detector.checks.registry import CHECKS
from tablewatch_detector.lineage.formats.declared import Dashboard
from tablewatch_detector.lineage.graph import Graph
from tablewatch_detector.lineage.impact import DownstreamImpact, Importance, impacts
from tablewatch_detector.lineage.nodes import Link, node_of

Key = tuple[str, str]
"""A problem: its table and its check."""

_MIN_CATCH_UP = timedelta(minutes=30)
_MAX_CATCH_UP = timedelta(hours=48)
_DAY = timedelta(days=1)
_MARGIN = 1.1  # A table's next write is never exactly one interval away.
# To bound the work, only this many of the earliest and of the latest causes are passed downstream.
_CAUSES_KEPT = 4

_CAUSED_BY = {check.name: check.caused_by for check in CHECKS}
_CAUSES = {cause for check in CHECKS for cause in check.caused_by}


@dataclass(frozen=True, slots=True)
class Attribution:
    """A problem that is the effect of another, and the root of the chain."""

    table_name: str
    check_name: str
    cause_table: str
    cause_check: str
    waiting_since: AwareDatetime | None = None
    """When its upstream problems ended. It stays grouped for a while, so that it can catch up."""

    @property
    def cause(self) -> Key:
        """The root cause."""
        return self.cause_table, self.cause_check


ATTRIBUTIONS = Table(
    "problem_causes",
    Attribution,
    "Each open problem that another explains, with its root cause.",
    key=("table_name", "check_name"),
)


@dataclass(frozen=True, slots=True)
class Grouping:
    """The open problems, each either an effect or a root cause."""

    attributions: Mapping[Key, Attribution]
    """The effects. One that is still catching up names a root cause that has ended."""
    roots: Mapping[Key, DownstreamImpact]
    """The root causes. Each impact's tier is at least that of the problem and of its effects."""


class _Problem(NamedTuple):
    began: datetime
    """When it broke, which for a stale table is before `since`, its deadline."""
    key: Key
    kind: str
    since: datetime
    healthy_at: datetime
    usual: timedelta | None


def group(
    graph: Graph,
    problems: Iterable[Finding],
    stakes: Mapping[str, Importance],
    dashboards: Mapping[str, Dashboard],
    holdups: Mapping[Link, datetime],
    before: Mapping[Key, Attribution],
    now: datetime,
) -> Grouping:
    """Sort the open problems into roots and effects.

    `stakes` is the importance of each node, and `dashboards` is by node too.
    A problem that is absent counts as fixed, so pass the last verdict of one that is UNKNOWN.
    `holdups` says when each failed pipeline or test last left each table unwritten.
    """
    findings = {(f.table, f.check): f for f in problems if f.status.is_problem}
    components = graph.components({node_of(table) for table, _ in findings})
    attributions = _find_causes(graph, components, findings, stakes, holdups, before, now)
    root_nodes = (node_of(key[0]) for key in findings if key not in attributions)
    below = impacts(graph, components, root_nodes, stakes, dashboards)
    roots = {key: below[node_of(key[0])] for key in findings if key not in attributions}
    for key, finding in findings.items():
        root = attributions[key].cause if key in attributions else key
        if (impact := roots.get(root)) and finding.tier.rank > impact.tier.rank:
            roots[root] = replace(impact, tier=finding.tier)
    return Grouping(attributions, roots)


def _find_causes(
    graph: Graph,
    components: Sequence[Sequence[str]],
    findings: Mapping[Key, Finding],
    importance: Mapping[str, Importance],
    unwritten_at: Mapping[Link, datetime],
    before: Mapping[Key, Attribution],
    now: datetime,
) -> dict[Key, Attribution]:
    """The root cause of each problem that has one, found by passing causes downstream."""
    keys_at: dict[str, list[Key]] = defaultdict(list)
    for key in findings:
        keys_at[node_of(key[0])].append(key)
    causes_at: dict[str, tuple[_Problem, ...]] = {}
    root_of: dict[Key, Key] = {}
    attributions = {}

    def problem_of(key: Key) -> _Problem:
        return _problem(findings[key], key, importance.get(node_of(key[0])), now)

    def began(key: Key) -> tuple[datetime, Key]:
        return problem_of(key).began if key in findings else now, key

    def upstream_causes(node: str) -> Iterator[_Problem]:
        for parent in graph.parents(node):
            for cause in causes_at.get(parent, ()):
                if cause.kind != PIPELINE or node_of(cause.key[0]) != parent:
                    yield cause
                elif last := unwritten_at.get((parent, node)):  # It explains only what it skipped.
                    yield cause._replace(since=last)

    for members in components:
        above = _earliest_and_latest(cause for node in members for cause in upstream_causes(node))
        # In a cycle each is upstream of the others, and the one that began first is the cause.
        for problem in sorted(problem_of(key) for node in members for key in keys_at.get(node, ())):
            key, previous = problem.key, before.get(problem.key)
            roots = {root_of[cause.key] for cause in above if _could_cause(cause, problem)}
            if roots:
                # Staying with the same root keeps a table in one thread.
                root = (
                    previous.cause
                    if previous and previous.cause in roots
                    else min(roots, key=began)
                )
                attributions[key] = Attribution(*key, *root)
            elif previous and (
                previous.cause not in findings or root_of.get(previous.cause) == previous.cause
            ):
                waiting_since = previous.waiting_since or now
                if now < waiting_since + _time_to_catch_up(problem.usual):
                    attributions[key] = replace(previous, waiting_since=waiting_since)
            root_of[key] = attributions[key].cause if key in attributions else key
            if problem.kind in _CAUSES:
                above = _earliest_and_latest((*above, problem))
        causes_at.update((node, above) for node in members if graph.children(node))
    return attributions


def _problem(finding: Finding, key: Key, importance: Importance | None, now: datetime) -> _Problem:
    began = since = finding.since or now
    usual = importance.usual if importance else None
    if finding.status is Status.STALE and finding.last_write:
        # It broke at the first write that it missed, which may be long before its deadline.
        began = min(since, finding.last_write + (usual or timedelta()))
    kind = GONE if finding.status is Status.GONE else finding.check
    if is_test(finding.check) and not finding.warn_only:
        kind = PIPELINE  # A failed test stops the rest of its run.
    return _Problem(began, key, kind, since, finding.last_write or since, usual)


def _could_cause(cause: _Problem, effect: _Problem) -> bool:
    if cause.kind not in _CAUSED_BY.get(effect.kind, ()) or cause.key[0] == effect.key[0]:
        return False
    # A table that was still written two intervals later does not depend on what broke.
    lag = max(_DAY, 2 * (effect.usual or _DAY))
    independent = effect.healthy_at > cause.since + lag
    return cause.began <= effect.since and not independent


def _earliest_and_latest(causes: Iterable[_Problem]) -> tuple[_Problem, ...]:
    # A pipeline can be reached by two paths; its later failure is kept.
    ordered = list({cause.key: cause for cause in sorted(causes)}.values())
    del ordered[_CAUSES_KEPT:-_CAUSES_KEPT]
    return tuple(ordered)


def _time_to_catch_up(usual: timedelta | None) -> timedelta:
    return min(_MAX_CATCH_UP, max(_MIN_CATCH_UP, (usual or _DAY) * _MARGIN))
