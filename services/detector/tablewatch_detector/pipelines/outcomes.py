"""How a run ended, in the same terms for every kind of pipeline."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from urllib.parse import quote, urlencode

from tablewatch.messages.findings import Tier
from tablewatch.names import split_name
from tablewatch.text import cut
from tablewatch_detector.lineage import Hop

_DBT_NODES = ("model.", "seed.", "snapshot.", "test.", "unit_test.", "operation.")
_QUERY_BYTES = 6000


class RunResult(StrEnum):
    """How a run or an action ended."""

    SUCCEEDED = "SUCCEEDED"
    FAILED = "FAILED"
    CANCELLED = "CANCELLED"
    """For an action, also that it was skipped."""


@dataclass(frozen=True, slots=True)
class TableTest:
    """A dbt test or a Dataform assertion, as a check on one table."""

    check: str
    passing: str
    """What is true when it passes: `order_id is unique in orders`."""
    failing: str
    rows: int | None = None
    """How many rows its query returned. This and the rest are given only for a failure."""
    query: str | None = None
    skipped: tuple[str, ...] = ()
    """The tables that were not built because it failed."""
    warn_only: bool = False
    could_not_run: bool = False
    tier: Tier | None = None
    """This and the rest are from the test's own `meta`."""
    owners: tuple[str, ...] = ()
    runbook: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class RunStep:
    """One step of a run."""

    name: str
    result: RunResult
    tables: tuple[str, ...] = ()
    """What it writes or, for an assertion, checks."""
    assertion: bool = False
    error: str | None = None
    at: datetime | None = None
    """When it succeeded, if that was before the run's end."""
    test: TableTest | None = None
    """Given for an assertion that is a check on the first of `tables`."""

    @property
    def key(self) -> str:
        """What ran, and on what. A dbt node has the same name on every target."""
        by_table = self.tables and self.name.startswith(_DBT_NODES)
        return f"{self.name} on {self.tables[0]}" if by_table else self.name

    @property
    def warned(self) -> bool:
        """Whether it is a test that failed with no more than a warning."""
        return self.test is not None and self.test.warn_only


@dataclass(frozen=True, slots=True)
class ProjectListing:
    """What a dbt package holds, according to the manifest of one target."""

    at: datetime
    datasets: tuple[str, ...]
    """Where the target builds its models."""
    steps: frozenset[str]
    tables: frozenset[str]

    def has_dropped(self, step: RunStep, dataset: str | None) -> bool:
        """Whether a step has been removed from the target whose main dataset is `dataset`.

        Another target's manifest says nothing of it: a branch may lack what production has.
        """
        table = next(iter(step.tables), None)
        built_here = table is not None and dataset_of(table) in self.datasets
        same_target = built_here or table is None or table in self.tables
        if dataset:
            same_target = dataset in self.datasets
        gone = step.name not in self.steps or (built_here and table not in self.tables)
        return same_target and gone and step.name.startswith(_DBT_NODES)

    def has_moved(self, step: RunStep, dataset: str | None, now_on: str | None) -> bool:
        """Whether a test was edited so that it now runs on another table of the same target."""
        tables = {*step.tables, now_on}
        return dataset in self.datasets and len(tables) > 1 and tables <= self.tables


@dataclass(frozen=True, slots=True, kw_only=True)
class RunOutcome:
    """What one message says about the end of one run."""

    subject: str
    scope: str
    """Where the names of runs and actions are unique: a Dataform repository, else the subject."""
    run_id: str
    at: datetime
    result: RunResult
    ad_hoc: bool = False
    """Each run may have other actions, so a success says nothing about those that it left out."""
    certain: bool = True
    """False for an error that was logged during a run, whose end another entry reports."""
    error: str | None = None
    actions: tuple[RunStep, ...] = ()
    tables: tuple[str, ...] = ()
    """What the run writes, if its actions do not say."""
    url: str | None = None
    invocation: str | None = None
    """The name under which Dataform's API knows the run."""
    missing: str | None = None
    """What could not be found out, and why."""
    hops: tuple[Hop, ...] = ()
    datasets: tuple[str, ...] = ()
    """Where the dbt target that it ran on builds its models, the most used first."""
    listing: ProjectListing | None = None

    @property
    def has_errors(self) -> bool:
        """Whether a step failed with more than a warning."""
        return any(step.result is RunResult.FAILED and not step.warned for step in self.actions)

    @property
    def untied_tests(self) -> int:
        """How many failed tests are on no known table."""
        failed = (step for step in self.actions if step.result is RunResult.FAILED)
        return sum(step.assertion and not step.tables for step in failed)

    def listed_at(self, steps: Sequence[RunStep]) -> datetime | None:
        """The date of the manifest, if that lists all of these steps."""
        listing = self.listing
        return listing.at if listing and all(s.name in listing.steps for s in steps) else None


@dataclass(frozen=True, slots=True)
class NotARun:
    """A message that reports no run's end. An OpenLineage event may still bring lineage."""

    reason: str
    hops: tuple[Hop, ...] = ()
    expected: bool = False
    """It is a normal part of a run, such as its start, and so is not counted as ignored."""


def subject_name(project: str, kind: str, *parts: str) -> str:
    """A pipeline's name, which patterns match like a table's. Give at least two parts."""
    path = "/".join(parts).replace(".", "/")
    return f"{project}.{kind}." + re.sub(r"[^\w/-]", "_", path)[:500]


def dataset_of(table: str) -> str:
    """`project.dataset` of a table's name."""
    return ".".join(split_name(table)[:2])


def tidy_query(sql: str | None) -> str | None:
    """A test's SQL without the blank lines that templates leave, and of limited length."""
    lines = (line.rstrip() for line in (sql or "").splitlines())
    return cut("\n".join(filter(None, lines)), _QUERY_BYTES) or None


def compilation_step(release: str | None) -> str:
    """The name of the step that stands for compiling a Dataform release."""
    return f"compilation of {release}" if release else "compilation"


def console_url(project: str, *path: str) -> str:
    """A page of Google Cloud's console."""
    page = "/".join(quote(part, safe="") for part in path)
    return f"https://console.cloud.google.com/{page}?{urlencode({'project': project})}"
