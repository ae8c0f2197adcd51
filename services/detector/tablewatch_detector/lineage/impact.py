"""What is downstream of each of many nodes, computed for all of them in one pass."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cache

from tablewatch.messages.findings import Tier, highest
from tablewatch_detector.lineage.formats.declared import Dashboard
from tablewatch_detector.lineage.graph import Graph
from tablewatch_detector.lineage.nodes import is_table

# Counting takes a walk for each node, which is quadratic when many share what is downstream.
MAX_STEPS = 3_000_000


@dataclass(frozen=True, slots=True)
class Importance:
    """How much a table or view matters, and to whom."""

    tier: Tier
    owners: tuple[str, ...] = ()
    usual: timedelta | None = None
    """The usual time between its writes, where known."""


@dataclass(frozen=True, slots=True)
class DownstreamImpact:
    """Everything downstream of a node, healthy or not."""

    tier: Tier
    """The highest of their tiers."""
    tables: int
    """Once a scan has used up `MAX_STEPS`, only the longest chain of tables is counted."""
    owners: tuple[str, ...]
    dashboards: tuple[Dashboard, ...]


_Affected = frozenset[Importance | str]
"""The distinct tiers and owners of some tables, and the nodes of some dashboards."""


def impacts(
    graph: Graph,
    components: Sequence[Sequence[str]],
    nodes: Iterable[str],
    importance: Mapping[str, Importance],
    dashboards: Mapping[str, Dashboard],
) -> dict[str, DownstreamImpact]:
    """The impact of each node, given `graph.components` of at least these nodes."""
    index_of = {node: index for index, members in enumerate(components) for node in members}
    children = [
        tuple(sorted({index_of[c] for node in members for c in graph.children(node)} - {index}))
        for index, members in enumerate(components)
    ]
    sizes = [sum(map(is_table, members)) for members in components]
    distinct: dict[_Affected, _Affected] = {}  # Most components have equal sets, and share one.
    own: list[_Affected] = []
    for members in components:
        tiers = (Importance(i.tier, i.owners) for node in members if (i := importance.get(node)))
        affected: _Affected = frozenset([*tiers, *(node for node in members if node in dashboards)])
        own.append(distinct.setdefault(affected, affected))
    below: list[_Affected] = [frozenset()] * len(components)
    longest_chain = [0] * len(components)
    for index in reversed(range(len(components))):
        affected = _union(each[child] for child in children[index] for each in (own, below))
        below[index] = distinct.setdefault(affected, affected)
        longest_chain[index] = max(
            (sizes[c] + longest_chain[c] for c in children[index]), default=0
        )

    steps = 0

    @cache
    def count(starts: tuple[int, ...]) -> int:
        nonlocal steps
        seen, waiting = set(starts), list(starts)
        while waiting:
            reached = children[waiting.pop()]
            steps += 1 + len(reached)
            waiting += (unseen := [index for index in reached if index not in seen])
            seen.update(unseen)
        return sum(sizes[index] for index in seen)

    @cache
    def summary(affected: _Affected) -> tuple[Tier, tuple[str, ...], tuple[Dashboard, ...]]:
        tables = [each for each in affected if isinstance(each, Importance)]
        boards = tuple(dashboards[n] for n in sorted(n for n in affected if isinstance(n, str)))
        owners = {name for each in tables for name in each.owners}.union(
            *(b.owners for b in boards)
        )
        return highest([Tier.INFO, *(each.tier for each in tables)]), tuple(sorted(owners)), boards

    result = {}
    for node in sorted(set(nodes)):
        index = index_of[node]
        in_cycle = len(components[index]) > 1
        tier, owners, boards = summary(below[index] | own[index] if in_cycle else below[index])
        tables = count(children[index]) if steps <= MAX_STEPS else longest_chain[index]
        result[node] = DownstreamImpact(
            tier, tables + sizes[index] - is_table(node), owners, boards
        )
    return result


def _union(sets: Iterable[_Affected]) -> _Affected:
    """Reuses the largest set if the others add nothing, which saves memory in a large graph."""
    *others, largest = sorted(set(sets), key=len) or [frozenset()]
    return largest if all(each <= largest for each in others) else largest.union(*others)
