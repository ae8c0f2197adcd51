"""The part of the lineage that a table's page draws."""

import heapq
from collections.abc import Callable, Collection, Sequence
from itertools import pairwise

from tablewatch.names import NameKind
from tablewatch_dashboard.figures.subjects import Subjects, subjects_of
from tablewatch_dashboard.shapes import LineageDrawing
from tablewatch_dashboard.state.snapshot import Snapshot

MOST_INDIRECT = 200
"""How many tables two links away are sent for each side. Direct neighbours all are."""
_FIELDS = ("name", "level", "onPath", "further", "inBigQuery")
Neighbours = Callable[[str], Sequence[str]]


def lineage_drawing(snapshot: Snapshot, name: str) -> LineageDrawing:
    """The tables within two links, and the paths to its cause and to what that cause broke.

    A node's level is its distance from the table: negative upstream, and positive downstream.
    """
    subjects, graph = subjects_of(snapshot), snapshot.lineage.graph

    def parents(node: str) -> Sequence[str]:
        loader = subjects.loaders.get(node)
        return [loader, *graph.parents(node)] if loader else graph.parents(node)

    def children(node: str) -> Sequence[str]:
        return [*subjects.members.get(node, ()), *graph.children(node)]

    own = [each.finding for each in subjects.open(name)]
    roots = {finding.cause or finding.table for finding in own}
    effects = {each.finding.table for each in snapshot.open if each.finding.cause in roots}
    effects.update(subjects.members.get(name, ()) if own else ())
    causes = sorted(roots - {name})
    upstream = _paths(name, causes, parents, subjects)
    # A cause may outlast its link, as a failed pipeline does while its tables catch up.
    paths = [upstream.get(cause, [name, cause])[::-1] for cause in causes]
    levels = {node: i + 1 - len(path) for path in paths for i, node in enumerate(path)} | {name: 0}
    for path in _paths(name, effects - levels.keys(), children, subjects).values():
        levels = {node: i for i, node in enumerate(path)} | levels
        paths.append(path)
    on_path = {node for path in paths for node in path}
    for side, neighbours in ((-1, parents), (1, children)):
        levels = dict.fromkeys(neighbours(name), side) | levels
    for side, neighbours in ((-1, parents), (1, children)):
        beyond = {far for near in neighbours(name) for far in neighbours(near)} - levels.keys()
        broken_first = sorted(beyond, key=lambda node: (not subjects.open(node), node))
        levels |= dict.fromkeys(broken_first[:MOST_INDIRECT], 2 * side)

    def further(node: str) -> int:
        outward = parents if levels[node] < 0 else children
        return sum(each not in levels for each in outward(node))

    index = {node: i for i, node in enumerate(sorted(levels))}
    marked = {link for path in paths for link in pairwise(path)}
    links = marked | {(a, b) for a in levels for b in children(a) if b in levels}
    nodes = (
        (n, levels[n], int(n in on_path), further(n), int(NameKind.of(n).in_bigquery))
        for n in index
    )
    boards = snapshot.lineage.dashboards
    return {
        "nodes": [_FIELDS, *nodes],
        "links": sorted((index[a], index[b], int((a, b) in marked)) for a, b in links),
        "causePaths": [[index[node] for node in path] for path in paths[: len(causes)]],
        "dashboards": {
            node: {"name": board.name, "url": board.url, "owners": board.owners}
            for node in index
            if (board := boards.get(node))
        },
    }


def _paths(
    start: str, targets: Collection[str], neighbours: Neighbours, subjects: Subjects
) -> dict[str, list[str]]:
    """To each target that can be reached, the shortest path through the fewest healthy tables."""
    waiting, before = [(0, 0, start, start)], dict[str, str]()
    unreached = set(targets)
    while waiting and unreached:
        healthy, length, node, previous = heapq.heappop(waiting)
        if node not in before:
            before[node] = previous
            unreached.discard(node)
            for each in neighbours(node):
                heapq.heappush(
                    waiting, (healthy + (not subjects.open(each)), length + 1, each, node)
                )
    paths = {}
    for target in sorted(before.keys() & targets):
        path = [target]
        while path[-1] != start:
            path.append(before[path[-1]])
        paths[target] = path[::-1]
    return paths
