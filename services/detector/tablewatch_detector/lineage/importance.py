"""How much each table matters and to whom, and who to warn about a problem upstream of it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import timedelta

from tablewatch.config import Rulebook
from tablewatch.copying import replace
from tablewatch.messages.findings import Affected, Status, Tier, highest
from tablewatch.names import TableName
from tablewatch_detector.checks.watched import is_relied_on
from tablewatch_detector.lineage import Dashboard, DownstreamImpact, Graph, Importance
from tablewatch_detector.state.profile import Profile

MOST_STEPS = 1_000_000  # A walk for each of many roots is quadratic when they share what is below.
_MAX_NAMED = 3


def importance_of(
    nodes: Iterable[str], profiles: Mapping[str, Profile], rulebook: Rulebook
) -> dict[str, Importance]:
    """The importance of each table. An unwatched one is `info`, unless a rule sets its tier."""
    importances = {}
    for node in nodes:
        if not (name := TableName.of(node)):
            continue
        profile = profiles.get(node)
        policy = rulebook.policy(name, profile.labels if profile else {})
        live = profile and not (
            profile.status is Status.DORMANT or profile.gone_at or not is_relied_on(profile, policy)
        )
        tier = policy.settings.tier
        importances[node] = Importance(
            tier if live or ("tier" in policy.origins and not profile) else Tier.INFO,
            policy.settings.owners,
            timedelta(seconds=profile.usual_seconds) if profile and profile.usual_seconds else None,
        )
    return importances


class Audience:
    """Picks a few nodes downstream of a problem, enough to reach each owner and route."""

    def __init__(
        self,
        graph: Graph,
        importances: Mapping[str, Importance],
        dashboards: Mapping[str, Dashboard],
        rulebook: Rulebook,
    ) -> None:
        self._graph, self._importances, self._dashboards = graph, importances, dashboards
        self._routes = [route for route in rulebook.config.routes if route.tables]
        self._entries: dict[str, list[tuple[Affected, tuple[bool, ...]]]] = {}
        self._steps = 0

    def below(self, node: str, impact: DownstreamImpact, tier: Tier) -> tuple[Affected, ...]:
        """The nearest few for each owner, tier and set of routes, at no more than `tier`."""
        if self._steps > MOST_STEPS:
            return tuple(Affected(table=node, tier=tier, owner=name) for name in impact.owners)
        reached = self._graph.downstream(node)
        self._steps += len(reached)
        return self.grouped((each.table for each in reached), tier)

    def grouped(self, nodes: Iterable[str], tier: Tier = Tier.CRITICAL) -> tuple[Affected, ...]:
        """The first few nodes for each owner, tier and set of routes, at no more than `tier`."""
        groups: dict[object, list[Affected]] = defaultdict(list)
        for node in nodes:
            for entry, routes in self._entries_of(node):
                capped = entry if entry.tier.rank <= tier.rank else replace(entry, tier=tier)
                groups[entry.owner, capped.tier, routes].append(capped)
        ordered = sorted(groups.values(), key=lambda group: -group[0].tier.rank)
        # A message may be cut short, so each group's first comes before any group's second.
        return (
            *(replace(group[0], others=max(0, len(group) - _MAX_NAMED)) for group in ordered),
            *(entry for group in ordered for entry in group[1:_MAX_NAMED]),
        )

    def _entries_of(self, node: str) -> list[tuple[Affected, tuple[bool, ...]]]:
        if node not in self._entries:
            name, importance = node, self._importances.get(node)
            if board := self._dashboards.get(node):
                inputs = (self._importances.get(parent) for parent in self._graph.parents(node))
                tier = highest(each.tier for each in inputs if each)
                name, importance = f"dashboard {board.name}", Importance(tier, board.owners)
            self._entries[node] = (
                [
                    (
                        Affected(table=name, tier=importance.tier, owner=owner),
                        tuple(route.takes_table(name, owner) for route in self._routes),
                    )
                    for owner in importance.owners or (None,)
                ]
                if importance
                else []
            )
        return self._entries[node]
