"""What is downstream of each of many nodes, computed for all of them in one pass."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import timedelta
from functools import cache

from tablewatch.copying import record
from tablewatch.messages.findings import Tier, highest
from tablewatch_detector.lineage.formats.declared import Dashboard
from tablewatch_detector.lineage.graph import Graph
from tablewatch_detector.lineage.nodes import is_table

# Counting takes a walk for each node, which is quadratic when many share what is downstream.
MAX_STEPS = 3_000_000


@record()
class Importance:
    """How much a table or view matters, and to whom."""

    tier: Tier
    owners: tuple[str, ...] = ()
    usual: timedelta | None = None
    """The usual time between its writes, where known."""


@record()
class DownstreamImpact:
    """Everything downstream of a node, healthy or not."""

    tier: Tier
    """The highest."""
    tables: int
    """Once a scan has used up `MAX_STEPS`, only the longest chain of tables is counted."""
    owners: tuple[str, ...]
    dashboards: tuple[Dashboard, ...]


_Concerns = frozenset[Importance | str]
"""The distinct tiers and owners of some tables, and the nodes of some dashboards."""


def impacts(
    graph: Graph,
    components: Sequence[Sequence[str]],
    nodes: Collection[str],
    importance: Mapping[str, Importance],
    dashboards: Mapping[str, Dashboard],
) -> dict[str, DownstreamImpact]:
    """The impact of each node, given `graph.components` of at least these nodes."""
    index_of = {node: index for index, members in enumerate(components) for node in members}
    children = [
        frozenset(index_of[child] for node in members for child in graph.children(node)) - {index}
        for index, members in enumerate(components)
    ]
    sizes = [sum(map(is_table, members)) for members in components]
    own: list[_Concerns] = [
        frozenset(Importance(i.tier, i.owners) for n in members if (i := importance.get(n)))
        | {node for node in members if node in dashboards}
        for members in components
    ]
    below: list[_Concerns] = [frozenset()] * len(components)
    longest_chain = [0] * len(components)
    for index in reversed(range(len(components))):
        below[index] = _union(each[child] for child in children[index] for each in (own, below))
        longest_chain[index] = max(
            (sizes[c] + longest_chain[c] for c in children[index]), default=0
        )
    steps = 0

    @cache
    def count(starts: frozenset[int]) -> int:
        nonlocal steps
        seen, waiting = set(starts), list(starts)
        while waiting:
            reached = children[waiting.pop()]
            steps += 1 + len(reached)
            waiting += (unseen := reached - seen)
            seen |= unseen
        return sum(sizes[index] for index in seen)

    @cache
    def summary(concerns: _Concerns) -> tuple[Tier, tuple[str, ...], tuple[Dashboard, ...]]:
        tables = [each for each in concerns if isinstance(each, Importance)]
        boards = tuple(dashboards[n] for n in sorted(n for n in concerns if isinstance(n, str)))
        owners = {name for each in tables for name in each.owners}.union(
            *(b.owners for b in boards)
        )
        return highest([Tier.INFO, *(each.tier for each in tables)]), tuple(sorted(owners)), boards

    result = {}
    for node in sorted(nodes):
        index = index_of[node]
        in_cycle = len(components[index]) > 1
        tier, owners, boards = summary(below[index] | own[index] if in_cycle else below[index])
        tables = count(children[index]) if steps <= MAX_STEPS else longest_chain[index]
        result[node] = DownstreamImpact(
            tier, tables + sizes[index] - is_table(node), owners, boards
        )
    return result


def _union(sets: Iterable[_Concerns]) -> _Concerns:
    """Reuses the largest set if the others add nothing, which saves memory in a large graph."""
    *others, largest = sorted(set(sets), key=len) or [frozenset()]
    return largest if all(each <= largest for each in others) else largest.union(*others)
