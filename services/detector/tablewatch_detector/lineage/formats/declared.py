"""The parsed content of a lineage file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta

from tablewatch_detector.lineage.nodes import Link


@dataclass(frozen=True, slots=True, order=True)
class Dashboard:
    """Something outside the warehouse that reads tables: a dbt exposure."""

    name: str
    url: str | None = None
    owners: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class SourceLimit:
    """A dbt source's freshness limits, in the terms of a rule's `freshness`."""

    table: str
    within: timedelta
    critical_after: timedelta | None
    """Counted from going stale, as in a rule: zero where the first limit is already an error."""
    column: str | None
    """dbt's `loaded_at_field`: a column, or any SQL expression."""
    filter: str | None = None
    query: str | None = None
    """dbt's `loaded_at_query`, with its Jinja. It replaces the column and the filter."""


@dataclass(frozen=True, slots=True)
class FileLineage:
    """The content of one file. Only dbt's manifest fills every field."""

    links: frozenset[Link]
    dashboards: Mapping[str, Dashboard] = field(default_factory=dict)
    """By node."""
    owners: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By node."""
    limits: tuple[SourceLimit, ...] = ()
    tables: Mapping[str, str] = field(default_factory=dict)
    """By dbt's unique ID, the table that a node builds or tests."""
    tags: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By node."""
    settings: Mapping[str, str] = field(default_factory=dict)
    """By node, the keys of a rule as a JSON object."""
    warnings: tuple[str, ...] = ()
    """One for each part of the file that is left out."""
