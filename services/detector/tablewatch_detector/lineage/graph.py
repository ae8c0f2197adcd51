"""Walks over links. Nothing here recurses, since chains can be longer than Python's stack."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from tablewatch_detector.lineage.nodes import Link, sources_behind


class Reached(NamedTuple):
    """A node, how many links away it is at the least, and the node before it on that path."""

    table: str
    depth: int
    parent: str


class Graph:
    """Links that may form cycles. Every answer is the same in whatever order they were given."""

    def __init__(self, links: Iterable[Link]) -> None:
        children: dict[str, list[str]] = defaultdict(list)
        parents: dict[str, list[str]] = defaultdict(list)
        for upstream, downstream in set(links):
            if upstream != downstream:
                children[upstream].append(downstream)
                parents[downstream].append(upstream)
        for neighbours in (*children.values(), *parents.values()):
            neighbours.sort()
        self._children, self._parents = dict(children), dict(parents)

    def __contains__(self, node: str) -> bool:
        return node in self._children or node in self._parents

    def children(self, node: str) -> Sequence[str]:
        """What is made directly from a node."""
        return self._children.get(node, ())

    def parents(self, node: str) -> Sequence[str]:
        """What a node is directly made from."""
        return self._parents.get(node, ())

    def downstream(self, node: str) -> list[Reached]:
        """Everything made from a node, each once, nearest first."""
        return _walk(node, self._children)

    def upstream(self, node: str) -> list[Reached]:
        """Everything that a node is made from, each once, nearest first."""
        return _walk(node, self._parents)

    def skipping_up(self, nodes: Iterable[str], skipped: Callable[[str], bool]) -> set[str]:
        """These nodes, with each skipped one replaced by the nearest others upstream of it."""
        return sources_behind(nodes, self._parents, skipped)

    def skipping_down(self, nodes: Iterable[str], skipped: Callable[[str], bool]) -> set[str]:
        """These nodes, with each skipped one replaced by the nearest others downstream of it."""
        return sources_behind(nodes, self._children, skipped)

    def components(self, starts: Iterable[str]) -> list[list[str]]:
        """These nodes and all below them, upstream first, with each cycle's nodes together."""
        # Kosaraju's algorithm.
        finished: list[str] = []
        unassigned: set[str] = set()
        stack = [("", iter(sorted(starts)))]
        while stack:
            for child in stack[-1][1]:
                if child not in unassigned:
                    unassigned.add(child)
                    stack.append((child, iter(self.children(child))))
                    break
            else:
                finished.append(stack.pop()[0])
        components = []
        for node in reversed(finished[:-1]):
            if node in unassigned:
                unassigned.remove(node)
                members = [node]
                for member in members:
                    joining = [parent for parent in self.parents(member) if parent in unassigned]
                    unassigned.difference_update(joining)
                    members += joining
                components.append(members)
        return components


def _walk(start: str, neighbours: Mapping[str, Sequence[str]]) -> list[Reached]:
    seen, reached = {start}, [Reached(start, 0, start)]
    for node, depth, _ in reached:
        for neighbour in neighbours.get(node, ()):
            if neighbour not in seen:
                seen.add(neighbour)
                reached.append(Reached(neighbour, depth + 1, node))
    return reached[1:]
