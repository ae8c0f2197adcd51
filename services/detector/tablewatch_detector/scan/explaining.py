"""Gives each problem its upstream cause or, if it has none, its downstream impact and tier."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from tablewatch.config import Rulebook
from tablewatch.config.keys.freshness import AnyIn
from tablewatch.copying import replace
from tablewatch.messages.findings import ACCESS, CONFIG, Finding, Impact, Status, Tier, highest
from tablewatch.names import TableName
from tablewatch_detector import lineage, pipelines
from tablewatch_detector.checks import volume
from tablewatch_detector.checks.freshness.loaders import dataset_of
from tablewatch_detector.checks.values.settings import CHECK as VALUES
from tablewatch_detector.lineage import Attribution, Graph, Importance, Link, group, node_of
from tablewatch_detector.lineage.causes import Key
from tablewatch_detector.lineage.importance import Audience, importance_of
from tablewatch_detector.state.lineage import LineageState, OpenProblem
from tablewatch_detector.state.profile import Profile
from tablewatch_detector.triage import CapturedEvidence, diagnosis


@dataclass(frozen=True, slots=True)
class Explanation:
    """Every open problem, explained."""

    problems: Mapping[Key, Finding]
    attributions: Mapping[Key, Attribution]
    new: Sequence[Key]
    """The problems that are new or have just lost their cause. Root causes come first."""
    graph: Graph

    def with_triage(self, evidence: Iterable[CapturedEvidence]) -> Self:
        """With what triage found, on the problems that nothing upstream explains."""
        problems = dict(self.problems)
        for row in evidence:
            key = row.table_name, row.check_name
            if key in problems and key not in self.attributions:
                # A deleted table gets no diagnosis, since a failed job cannot explain it.
                gone = problems[key].status is Status.GONE
                cause = None if gone else diagnosis(row.evidence, row.check_name)
                problems[key] = replace(problems[key], triage=row.result, diagnosis=cause)
        return replace(self, problems=problems)

    def applied(self, findings: Sequence[Finding]) -> list[Finding]:
        """The findings, with each problem as it is explained here."""
        return [
            self.problems.get((each.table, each.check), each) if each.status.is_problem else each
            for each in findings
        ]

    def stored_in(self, lineage_state: LineageState) -> LineageState:
        """The lineage state with these problems and their causes."""
        problems = {
            key: OpenProblem(*key, replace(each, evidence=None) if each.evidence else each)
            for key, each in self.problems.items()
        }
        return replace(lineage_state, problems=problems, attributions=self.attributions)


def explain(
    findings: Sequence[Finding],
    profiles: Mapping[TableName, Profile],
    lineage_state: LineageState,
    rulebook: Rulebook,
    now: datetime,
) -> Explanation:
    """Group the problems among all of a scan's findings. It reads nothing."""
    found = {
        (each.table, each.check): each for each in _open_problems(findings, lineage_state.problems)
    }
    if not found:
        return Explanation({}, {}, (), Graph(()))
    by_name = {profile.table_name: profile for profile in profiles.values()}
    graph = lineage_state.graph(
        by_name, _loader_links(profiles, rulebook, {table for table, _ in found})
    )
    nodes = {key: node_of(key[0]) for key in found}
    reached = (node for members in graph.components(set(nodes.values())) for node in members)
    importance, dashboards = importance_of(reached, by_name, rulebook), lineage_state.dashboards
    holdups = pipelines.holdups(lineage_state.runs)
    grouping = group(
        graph, found.values(), importance, dashboards, holdups, lineage_state.attributions, now
    )

    problems: dict[Key, Finding] = {}
    effects: dict[Key, list[Finding]] = defaultdict(list)
    for key, attribution in grouping.attributions.items():
        problems[key] = replace(
            found[key],
            cause=attribution.cause_table,
            impact=None,
            triage=None,
            diagnosis=None,
            own_tier=None,
        )
        effects[attribution.cause].append(found[key])
    audience, new = Audience(graph, importance, dashboards, rulebook), []
    for key, downstream in sorted(grouping.roots.items(), key=lambda r: (-r[1].tier.rank, r[0])):
        own, was = found[key], lineage_state.problems.get(key)
        tier = highest(
            [
                _at_risk(own, importance.get(nodes[key]), downstream),
                *(e.tier for e in effects.get(key, ())),
            ]
        )
        if own.learned and not own.gross:
            tier = own.tier
        impact = None
        if downstream.tables or downstream.dashboards:
            impact = Impact(
                tables=downstream.tables,
                broken=len({each.table for each in effects.get(key, ())}),
                dashboards=len(downstream.dashboards),
                affected=audience.below(nodes[key], downstream, tier),
            )
        same = (
            was.finding
            if was and not was.finding.cause and _same_incident(was.finding, own)
            else None
        )
        triage = same.triage if same else None
        problems[key] = replace(
            own,
            tier=tier,
            cause=None,
            impact=impact,
            triage=triage,
            # Drop the diagnosis once there is a newer write, such as a later shard.
            diagnosis=same.diagnosis if same and same.last_write == own.last_write else None,
            own_tier=own.own_tier or own.tier,
        )
        new += [] if same else [key]
    for key in sorted(grouping.attributions):
        if not (
            (was := lineage_state.problems.get(key)) and _same_incident(was.finding, found[key])
        ):
            new.append(key)
    return Explanation(problems, grouping.attributions, new, graph)


def as_explained(finding: Finding, problems: Mapping[Key, OpenProblem]) -> Finding:
    """A finding between scans, with what the last scan worked out about the same problem."""
    row = problems.get((finding.table, finding.check))
    if row is None or not _same_incident(was := row.finding, finding):
        return finding
    tier = highest([finding.tier, was.tier])
    return replace(
        finding,
        tier=tier,
        cause=was.cause,
        impact=was.impact,
        triage=was.triage,
        diagnosis=was.diagnosis,
        own_tier=was.own_tier,
    )


def _open_problems(
    findings: Sequence[Finding], before: Mapping[Key, OpenProblem]
) -> Iterator[Finding]:
    """The problems of tables and pipelines. An UNKNOWN check keeps its last problem."""
    for finding in findings:
        if finding.status is Status.OK or finding.check in (ACCESS, CONFIG):
            continue
        if finding.status.is_problem:
            yield finding
        elif finding.status is Status.UNKNOWN and (finding.table, finding.check) in before:
            yield before[finding.table, finding.check].finding


def _same_incident(was: Finding, now: Finding) -> bool:
    """Whether the two show one incident: a table that was written in between has a new one."""
    # A family that lacks a shard stays stale, from the same moment, while later shards come.
    moved = was.last_write != now.last_write and was.since != now.since
    written = was.status is Status.STALE and moved
    replaced = was.check == VALUES and was.since != now.since  # By a newer anomaly.
    return was.status is now.status and not (written or replaced)


def _at_risk(
    finding: Finding, own: Importance | None, downstream: lineage.DownstreamImpact
) -> Tier:
    """The highest tier downstream. Volume and values are raised only if that tier is critical."""
    learned = finding.check in (volume.CHECK, VALUES)
    mild = learned and downstream.tier is not Tier.CRITICAL
    softened = not learned and own and finding.tier.rank < own.tier.rank
    return (
        finding.tier
        if mild or softened or finding.warn_only
        else highest([finding.tier, downstream.tier])
    )


def _loader_links(
    profiles: Mapping[TableName, Profile], rulebook: Rulebook, broken: set[str]
) -> Iterator[Link]:
    """Links from each stale `any_in` dataset to its tables."""
    if any(isinstance(rule.freshness, AnyIn) for rule in rulebook.config.rules):
        for name, profile in profiles.items():
            rule = rulebook.policy(name, profile.labels).settings.freshness
            if isinstance(rule, AnyIn) and (dataset := dataset_of(name, rule)) in broken:
                yield dataset, profile.table_name
