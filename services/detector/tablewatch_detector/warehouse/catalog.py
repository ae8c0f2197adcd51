"""Listing the projects, datasets and tables that `watch` reaches. Listings are free."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from google.cloud import bigquery

from tablewatch.budget import Budget
from tablewatch.clients.bigquery import limits
from tablewatch.config import Rulebook
from tablewatch.names import TableName, split_name
from tablewatch_detector.checks.access.check import merge_failures
from tablewatch_detector.naming import named_exactly
from tablewatch_detector.observations import NOTHING, TableObservation
from tablewatch_detector.state.profile import Kind
from tablewatch_detector.warehouse.calls import (
    PER_SECOND,
    FailedCall,
    RateLimiter,
    attempt,
    each,
    from_millis,
)
from tablewatch_detector.warehouse.selection import is_watched_dataset

Dataset = tuple[str, ...]

_PAGE = 1000
_KINDS = {kind.value: kind for kind in Kind}


@dataclass(slots=True)
class WatchedCatalog:
    """What exists, and what could not be listed."""

    tables: list[TableObservation] = field(default_factory=list)
    datasets: list[Dataset] = field(default_factory=list)
    """Every dataset that was listed, watched or not."""
    locations: dict[Dataset, str] = field(default_factory=dict)
    """The datasets that `watch` reaches."""
    external: set[Dataset] = field(default_factory=set)
    """Those that mirror Spanner or AWS Glue, and have no INFORMATION_SCHEMA or write times."""
    unreadable: dict[str, str] = field(default_factory=dict)
    failures: dict[str, FailedCall] = field(default_factory=dict)
    """The call behind each reason in `unreadable`."""
    absent: dict[str, str] = field(default_factory=dict)
    unlisted: list[str] = field(default_factory=list)
    """Each project and dataset that failed, where `unreadable` may name one for many."""


def list_catalog(
    client: bigquery.Client, rulebook: Rulebook, known: Collection[Dataset], budget: Budget
) -> WatchedCatalog:
    """Every table in the datasets that `watch` reaches; `known` are datasets seen before."""
    return _Lister(client, rulebook, budget).list(known)


def observation_of(resource: Mapping[str, Any], name: TableName, location: str) -> TableObservation:
    """A table as `tables.list` or `tables.get` describes it."""
    return TableObservation(
        name=name,
        # A type that is new to us has no modification time that we know how to read.
        kind=_KINDS.get(resource.get("type", "TABLE"), Kind.EXTERNAL),
        location=location,
        labels=resource.get("labels") or NOTHING,
        created_at=from_millis(resource.get("creationTime")),
        expiring=int(resource.get("expirationTime") or 0) > 0,
        partitioned="timePartitioning" in resource,
    )


class _Lister:
    def __init__(self, client: bigquery.Client, rulebook: Rulebook, budget: Budget) -> None:
        self._client, self._rulebook, self._budget = client, rulebook, budget
        self._named = {name[:2] for name in named_exactly(rulebook.config)}
        self._watch = rulebook.config.watch
        self._limiter = RateLimiter(PER_SECOND // rulebook.shares)
        self._catalog = WatchedCatalog()
        self._failed: dict[Dataset, tuple[FailedCall, str]] = {}

    def list(self, known: Collection[Dataset]) -> WatchedCatalog:
        catalog = self._catalog
        self._find_datasets(self._projects({dataset[0] for dataset in known}))
        # A listing silently leaves out the datasets that the caller may not see.
        unlisted = [
            dataset
            for dataset in sorted({*known, *self._named} - catalog.locations.keys())
            if self._wanted(dataset) and dataset[0] not in catalog.unreadable
        ]
        for dataset, location in each(self._locate, unlisted):
            if isinstance(location, FailedCall):
                self._note(dataset, location, "bigquery.datasets.get")
            else:
                catalog.locations[dataset] = location
        for dataset, tables in each(self._tables, sorted(catalog.locations)):
            if isinstance(tables, FailedCall):
                self._note(dataset, tables, "bigquery.tables.list")
            else:
                catalog.tables += tables
        catalog.unlisted = [*catalog.unreadable, *map(".".join, self._failed)]
        for place, failed in merge_failures(self._failed, catalog.locations).items():
            self._note_unreadable(place, *failed)
        self._note_empty_projects()
        return catalog

    def _note_empty_projects(self) -> None:
        """A project in which nothing may be seen lists just as an empty one does."""
        catalog = self._catalog
        seen = {dataset[0] for dataset in (*catalog.datasets, *catalog.locations)}
        seen |= {split_name(place)[0] for place in (*catalog.unreadable, *catalog.absent)}
        for index, pattern in enumerate(self._watch):
            project = pattern.parts[0]
            if "*" not in project and project not in seen and self._rulebook.reaches(project):
                catalog.absent[project] = (
                    f"{self._rulebook.config.place('watch', index)}: no dataset can be seen in "
                    f"{project}; check its ID, and that Tablewatch has bigquery.datasets.get "
                    "(roles/bigquery.metadataViewer)"
                )

    def _projects(self, known: set[str]) -> Collection[str]:
        spelled = {pattern.parts[0] for pattern in self._watch}
        projects = known | {project for project in spelled if "*" not in project}
        if wild := sorted(project for project in spelled if "*" in project):
            visible = attempt(self._visible_projects, self._budget)
            if isinstance(visible, FailedCall):
                for pattern in wild:
                    self._note_unreadable(pattern, visible, "resourcemanager.projects.get")
            else:
                projects |= visible
        return [project for project in projects if self._rulebook.reaches(project)]

    def _visible_projects(self, budget: Budget) -> set[str]:
        return {project.project_id for project in self._client.list_projects(**limits(budget))}

    def _find_datasets(self, projects: Collection[str]) -> None:
        for project, found in each(self._datasets, sorted(projects)):
            if not isinstance(found, FailedCall):
                self._catalog.datasets += found
                self._catalog.locations |= {d: at for d, at in found.items() if self._wanted(d)}
            elif found.not_found or not self._only_named_datasets(project):
                self._note_unreadable(project, found, "bigquery.datasets.get")

    def _only_named_datasets(self, project: str) -> bool:
        """Whether the project's datasets can be reached without its listing."""
        patterns = (pattern for pattern in self._watch if pattern.touches(project))
        return all(pattern.parts[:2] in self._named for pattern in patterns)

    def _wanted(self, dataset: Dataset) -> bool:
        return is_watched_dataset(dataset, self._rulebook, self._named)

    def _note_unreadable(self, place: str, failure: FailedCall, permission: str) -> None:
        self._catalog.unreadable[place] = failure.reason(permission)
        self._catalog.failures[place] = failure

    def _note(self, dataset: Dataset, failure: FailedCall, permission: str) -> None:
        if not failure.not_found:
            self._failed[dataset] = (failure, permission)
            return
        self._catalog.locations.pop(dataset, None)
        for index, pattern in enumerate(self._watch):
            if pattern.parts[:2] == dataset:
                place = self._rulebook.config.place("watch", index)
                name = ".".join(dataset)
                self._catalog.absent[name] = f"{place}: the dataset {name} does not exist"

    def _datasets(self, project: str) -> dict[Dataset, str]:
        listing = self._client.list_datasets(project, page_size=_PAGE, **limits(self._budget))
        found: dict[Dataset, str] = {}
        for item in listing:
            self._budget.timeout(0)
            dataset = (project, item.dataset_id)
            # The client has no accessor for the location that the listing carries.
            found[dataset] = item._properties.get("location") or self._locate(dataset)
            self._note_external(dataset, item._properties)
        return found

    def _locate(self, dataset: Dataset) -> str:
        self._limiter.wait(self._budget)
        reference = bigquery.DatasetReference(*dataset)
        found = self._client.get_dataset(reference, **limits(self._budget))
        self._note_external(dataset, found.to_api_repr())
        return str(found.location)

    def _note_external(self, dataset: Dataset, resource: Mapping[str, Any]) -> None:
        if resource.get("type") == "EXTERNAL" or "externalDatasetReference" in resource:
            self._catalog.external.add(dataset)

    def _tables(self, dataset: Dataset) -> Collection[TableObservation]:
        self._limiter.wait(self._budget)
        reference, location = bigquery.DatasetReference(*dataset), self._catalog.locations[dataset]
        listing = self._client.list_tables(reference, page_size=_PAGE, **limits(self._budget))
        found = []
        for page in listing.pages:
            for resource in page.raw_page.get("tables", ()):
                name = TableName(dataset[0], dataset[1], resource["tableReference"]["tableId"])
                found.append(observation_of(resource, name, location))
            if listing.next_page_token:
                self._limiter.wait(self._budget)
        if dataset in self._catalog.external:
            for table in found:
                table.kind = Kind.EXTERNAL
        return found
