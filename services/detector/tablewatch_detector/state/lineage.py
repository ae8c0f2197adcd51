"""The stored lineage, pipeline runs and open problems, which together explain findings."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Self

from tablewatch.copying import record
from tablewatch.messages.findings import Finding
from tablewatch.state import Change, Rows, Select, Table
from tablewatch_detector import pipelines
from tablewatch_detector.lineage import (
    ATTRIBUTIONS,
    EDGES,
    READERS,
    Attribution,
    Dashboard,
    Graph,
    Lineage,
    Link,
    node_of,
)
from tablewatch_detector.lineage.causes import Key
from tablewatch_detector.pipelines import Runs
from tablewatch_detector.state.lineage_files import FILES, FileFacts, LineageFileState
from tablewatch_detector.state.profile import Profile


@record()
class OpenProblem:
    """The last verdict of a check that found a problem, with its cause, impact and triage."""

    table_name: str
    check_name: str
    finding: Finding


PROBLEMS = Table(
    "open_problems",
    OpenProblem,
    "Each problem as it was last seen and explained, which stands while its check cannot run.",
    key=("table_name", "check_name"),
)
SELECTS = (
    *(Select(table) for table in (EDGES, READERS, ATTRIBUTIONS, PROBLEMS, FILES)),
    *map(Select, pipelines.TABLES),
)


@dataclass(frozen=True, slots=True)
class LineageState:
    """Those tables as one value; `LineageState()` is empty."""

    lineage: Lineage = field(default_factory=Lineage)
    runs: Runs = field(default_factory=Runs)
    attributions: Mapping[Key, Attribution] = field(default_factory=dict)
    problems: Mapping[Key, OpenProblem] = field(default_factory=dict)
    files: Mapping[str, FileFacts] = field(default_factory=dict)

    @classmethod
    def of(cls, rows: Rows) -> Self:
        """Build it from the rows that `SELECTS` reads."""
        return cls(
            Lineage.of(rows),
            Runs.of(rows),
            {(row.table_name, row.check_name): row for row in rows[ATTRIBUTIONS]},
            {(row.table_name, row.check_name): row for row in rows[PROBLEMS]},
            {row.source: row for row in rows[FILES]},
        )

    @property
    def dashboards(self) -> dict[str, Dashboard]:
        """By node."""
        return {n: board for file in self.files.values() for n, board in file.dashboards.items()}

    def graph(self, watched: Mapping[str, Profile], more: Iterable[Link] = ()) -> Graph:
        """The lineage, with each failed pipeline upstream of the tables that it failed to write."""
        # What people copy or edit by hand is not downstream of anything.
        exempt = {node_of(name) for name, profile in watched.items() if profile.exemption}
        links = (link for link in self.lineage.links(watched) if link[1] not in exempt)
        return Graph([*links, *pipelines.links(self.runs), *more])

    def with_files(self, declarations: LineageFileState, now: datetime) -> Self:
        """Apply the files' current content, and drop expired edges and those of removed files."""
        lineage = self.lineage.with_declared(declarations.links, now)
        return replace(
            self, lineage=lineage.expired(now, declarations.facts), files=declarations.facts
        )

    def changes_from(self, stored: "LineageState") -> list[Change[Any]]:
        """The row changes that turn `stored` into this, except for the lineage and the runs."""
        return [
            Change.between(ATTRIBUTIONS, stored.attributions, self.attributions),
            Change.between(PROBLEMS, stored.problems, self.problems),
            Change.between(FILES, stored.files, self.files),
        ]
