"""What is downstream of a table, as records, as a tree and in one sentence."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, replace

import click

from tablewatch.messages.findings import Tier
from tablewatch.names import TableName, split_name
from tablewatch.text import counted, one_line
from tablewatch_console.incidents.diagnosis.lineage_query import LineageQuery
from tablewatch_console.incidents.lookup import first_few
from tablewatch_detector.api import Dependent, importance_of, is_table

FIELDS = ("table", "depth", "parent", "kind", "tier", "owners", "problems", "readers", "url")
_MAX_READERS = 3
_DEEPEST_DRAWN = 24


class Downstream:
    """A table or pipeline, and all that is made from it, the nearest first."""

    def __init__(self, query: LineageQuery, table: str) -> None:
        radius = query.radius
        self._radius, self._listed = radius, query.listed
        self._problems: dict[str, list[str]] = defaultdict(list)
        for _, row in sorted(radius.lineage_state.problems.items()):
            self._problems[row.table_name].append(f"{row.check_name} {row.finding.status}")
        importance = importance_of([table], radius.profiles, radius.rulebook).get(table)
        root = Dependent(
            table=table,
            depth=0,
            parent=table,
            tier=importance.tier if importance else None,
            owners=importance.owners if importance else (),
            readers=radius.readers(table),
            dashboard=None,
        )
        self._root, *self.below = map(self._with_tier, [root, *radius.downstream(table)])

    def records(self, below: Sequence[Dependent]) -> list[dict[str, object]]:
        """Rows with `FIELDS`."""
        return [
            {
                **asdict(each),
                "kind": self._kind(each),
                "problems": self._problems[each.table],
                "readers": [reader.user for reader in each.readers],
                "url": each.dashboard.url if each.dashboard else None,
            }
            for each in below
        ]

    def most_important(self, most: int) -> list[Dependent]:
        """At most `most` nodes: critical tables and dashboards first, each with the path to it."""
        by_name, kept = {each.table: each for each in self.below}, set[str]()
        for each in sorted(
            self.below, key=lambda e: (e.tier is not Tier.CRITICAL, not e.dashboard)
        ):
            path: list[str] = []
            node = each.table
            while node in by_name and node not in kept and len(path) <= most:
                path.append(node)
                node = by_name[node].parent
            if len(kept) + len(path) <= most:
                kept.update(path)
        return [each for each in self.below if each.table in kept]

    def tree(self, below: Sequence[Dependent]) -> list[str]:
        """The root and these, each once, under its parent on a shortest path."""
        children: dict[str, list[Dependent]] = defaultdict(list)
        for each in below:
            children[each.parent].append(each)
        lines, waiting = [], [(self._root, "", "")]
        while waiting:
            node, branch, margin = waiting.pop()
            lines.append(branch + self._line(node))
            margin = margin[: 4 * _DEEPEST_DRAWN]
            for place, child in enumerate(reversed(children[node.table])):
                fork, rail = ("├── ", "│   ") if place else ("└── ", "    ")
                waiting.append((child, margin + fork, margin + rail))
        if left := len(self.below) - len(below):
            lines.append(f"… and {left:,} more")
        return lines

    def summary(self) -> str:
        """How much is downstream, how much it matters and whose it is."""
        tables = [each for each in self.below if is_table(each.table)]
        boards = sum(1 for each in self.below if each.dashboard)
        outside = len(self.below) - len(tables) - boards
        if not self.below:
            return "Nothing is known to be made from it."
        counts = ((len(tables), "table"), (boards, "dashboard"), (outside, "outside dataset"))
        parts = [", ".join(counted(count, noun) for count, noun in counts if count)]
        if critical := sum(each.tier is Tier.CRITICAL for each in tables):
            parts.append(f"{critical:,} critical")
        if broken := sum(bool(self._problems[each.table]) for each in tables):
            parts.append(f"{broken:,} stale or failing")
        if owners := sorted({owner for each in self.below for owner in each.owners}):
            parts.append(f"owned by {first_few(owners)}")
        if readers := {r.user for each in (self._root, *tables) for r in each.readers}:
            parts.append(counted(len(readers), "recent reader"))
        return one_line(f"Downstream: {'; '.join(parts)}.")

    def _with_tier(self, node: Dependent) -> Dependent:
        """The config's tier and owners, for the root, a table with a problem or an unscanned one.

        Lineage rates a deleted or dormant table `info`, so that it raises no alert upstream.
        """
        profile = self._radius.profiles.get(node.table)
        seen = profile or self._listed.get(node.table)
        if not seen or (profile and node.depth and not self._problems[node.table]):
            return node
        name = TableName(*split_name(node.table))
        settings = self._radius.rulebook.policy(name, seen.labels).settings
        return replace(node, tier=settings.tier, owners=settings.owners)

    def _kind(self, node: Dependent) -> str:
        if known := self._radius.profiles.get(node.table) or self._listed.get(node.table):
            return known.kind.lower().replace("_", " ")
        if not is_table(node.table):
            return "dashboard" if node.dashboard else "outside"
        return "unseen" if self._radius.rulebook.reaches(*split_name(node.table)) else "unwatched"

    def _line(self, node: Dependent) -> str:
        board, kind = node.dashboard, self._kind(node)
        notes = [kind] if kind not in ("table", "dashboard", "outside") else []
        unrated = kind in ("unseen", "unwatched") and node.tier is Tier.INFO
        notes += [node.tier] if node.tier and not unrated else []
        notes += [f"owner {', '.join(node.owners)}"] if node.owners else []
        notes += [board.url] if board and board.url else []
        if users := [reader.user for reader in node.readers]:
            more = f" and {len(users) - _MAX_READERS} more" if users[_MAX_READERS:] else ""
            notes.append(f"read by {', '.join(users[:_MAX_READERS])}{more}")
        line = one_line(f"dashboard {board.name}" if board else node.table)
        if problems := self._problems[node.table]:
            line += click.style(f"  {one_line(', '.join(problems))}", fg="red")
        return line + (click.style(f"  ({one_line('; '.join(notes))})", dim=True) if notes else "")
