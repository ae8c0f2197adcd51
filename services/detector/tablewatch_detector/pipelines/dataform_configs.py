"""Failures that Dataform does not log: a release cannot compile, or a schedule cannot start.

Both show only in the recent records of its release configs and workflow configs.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

from google.cloud.bigquery import Client

from tablewatch.budget import Budget
from tablewatch.clients.cloud import CLOUD_ERRORS, ErrorKind, explain, kind_of
from tablewatch.clients.dataform import Dataform
from tablewatch.config import Config
from tablewatch.errors import Unavailable
from tablewatch_detector.pipelines.outcomes import RunOutcome, RunResult, console_url, subject_name

Found = TypeVar("Found")

_RELIST_AFTER = timedelta(hours=6)
_THREADS = 8
_MAX_ERRORS = 5
# BigQuery Studio keeps each of these in a repository of its own, which has no release.
_ASSET_LABEL, _ASSETS = "single-file-asset-type", ("notebook", "sql", "data_canvas")


def dataform_projects(config: Config, client: Client, budget: Budget) -> list[str]:
    """The projects in which to look for repositories; raises Unavailable."""
    if os.environ.get("BIGQUERY_EMULATOR_HOST") and not os.environ.get("DATAFORM_EMULATOR_HOST"):
        return []  # An emulator's projects do not exist at Google.
    if (listed := os.environ.get("TABLEWATCH_PIPELINE_PROJECTS")) is not None:
        projects = set(listed.replace(",", " ").split())
    else:
        projects = {*(pattern.parts[0] for pattern in config.watch), *config.job_projects}
        if wildcards := {name for name in projects if "*" in name}:
            try:
                seen = [
                    each.project_id for each in client.list_projects(timeout=budget.timeout(20))
                ]
            except CLOUD_ERRORS as error:
                raise Unavailable(f"cannot list projects: {explain(error)}") from error
            projects -= wildcards
            projects.update(name for name in seen if any(p.touches(name) for p in config.watch))
    return sorted(n for n in projects if not any(p.covers(n, "dataform") for p in config.ignore))


class DataformConfigs:
    """Reads the latest outcome of each scheduled release and workflow config."""

    def __init__(self, dataform: Dataform) -> None:
        self._dataform = dataform
        self._listed: dict[str, tuple[datetime, list[str]]] = {}

    def repositories(self, project: str, now: datetime, budget: Budget) -> list[str]:
        """Their full names; raises Unavailable. Listing takes a call a region, so it is cached."""
        if project not in self._listed or now - self._listed[project][0] >= _RELIST_AFTER:
            self._listed[project] = now, self._list(project, budget)
        return self._listed[project][1]

    def has_repositories(self, project: str) -> bool:
        """Whether the last listing found any."""
        return project in self._listed and bool(self._listed[project][1])

    def read(
        self, project: str, now: datetime, budget: Budget
    ) -> tuple[list[RunOutcome], Unavailable | None]:
        """The outcomes that could be read, and why some could not."""
        try:
            repositories = self.repositories(project, now, budget)
        except Unavailable as error:
            return [], error
        outcomes, errors = _read_all(
            repositories, lambda name: self._outcomes(project, name, budget)
        )
        return outcomes, errors[0] if errors else None

    def _list(self, project: str, budget: Budget) -> list[str]:
        try:
            locations = self._dataform.locations(project, budget)
        except Unavailable as error:
            if _error_kind(error) is ErrorKind.API_DISABLED:
                return []
            raise
        found, errors = _read_all(locations, lambda at: self._dataform.repositories(at, budget))
        for failure in errors:
            # An organization's policy can forbid some regions, and those hold no repository.
            if len(errors) == len(locations) or _error_kind(failure) is not ErrorKind.DENIED:
                raise failure
        return [each.name for each in found if each.labels.get(_ASSET_LABEL) not in _ASSETS]

    def _outcomes(self, project: str, repository: str, budget: Budget) -> Iterator[RunOutcome]:
        _, _, _, location, _, name = repository.split("/")
        page = ("bigquery", "dataform", "locations", location, "repositories", name)
        for list_configs, latest, prefix in (
            (self._dataform.release_configs, self._compilation, ("compilation",)),
            (self._dataform.workflow_configs, self._last_start, ()),
        ):
            configs: Any = _unless_deleted(list_configs, repository, budget)
            for config in configs or ():
                if config.disabled or not config.cron_schedule:
                    continue
                if ended := latest(config, budget):
                    at, error = ended
                    path = (*prefix, config.name.rpartition("/")[2])
                    outcome = RunOutcome(
                        subject=subject_name(project, "dataform", name, *path),
                        scope=subject_name(project, "dataform", name),
                        run_id=f"{'/'.join(path)} at {at.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}",
                        at=at,
                        result=RunResult.SUCCEEDED,
                        url=console_url(project, *page),
                    )
                    yield (
                        replace(outcome, result=RunResult.FAILED, error=error) if error else outcome
                    )

    def _compilation(self, release: Any, budget: Budget) -> tuple[datetime, str | None] | None:
        """When a release was last compiled, and the error if that failed."""
        if not release.recent_scheduled_release_records:
            return None
        record = release.recent_scheduled_release_records[0]
        at, get = record.release_time, self._dataform.compilation
        if "error_status" in record:
            error = record.error_status.message
        elif (compiled := _unless_deleted(get, record.compilation_result, budget)) is None:
            return None
        elif errors := compiled.compilation_errors[:_MAX_ERRORS]:
            error = "; ".join(": ".join(filter(None, (e.path, e.message))) for e in errors)
        else:
            return at, None
        # A fix that is compiled and released by hand leaves no record.
        released: Any = _unless_deleted(get, release.release_compilation_result, budget)
        if released and not released.compilation_errors and released.create_time > at:
            return released.create_time, None
        return at, f"could not compile: {error}"

    def _last_start(self, workflow: Any, budget: Budget) -> tuple[datetime, str | None] | None:
        """The later of a schedule's last failure to start and its last successful run.

        A run that has only started does not count, or it would end the previous run's failure.
        """
        for record in workflow.recent_scheduled_execution_records:
            if "error_status" in record:
                return record.execution_time, f"could not start: {record.error_status.message}"
            run = _unless_deleted(self._dataform.invocation, record.workflow_invocation, budget)
            if run and run.state == run.State.SUCCEEDED:
                end = run.invocation_timing.end_time
                return end.ToDatetime(UTC) if end.seconds else record.execution_time, None
        return None


def _error_kind(error: Unavailable) -> ErrorKind:
    return kind_of(error.__cause__ or error)


def _unless_deleted(get: Callable[[str, Budget], Found], name: str, budget: Budget) -> Found | None:
    try:
        return get(name, budget) if name else None
    except Unavailable as error:
        if _error_kind(error) is ErrorKind.NOT_FOUND:
            return None
        raise


def _read_all(
    names: list[str], read: Callable[[str], Iterable[Found]]
) -> tuple[list[Found], list[Unavailable]]:
    """Read several at a time, and keep what each gave before it failed."""

    def attempt(name: str) -> tuple[list[Found], Unavailable | None]:
        found: list[Found] = []
        try:
            found.extend(read(name))
        except Unavailable as error:
            return found, error
        return found, None

    with ThreadPoolExecutor(_THREADS) as pool:
        results = list(pool.map(attempt, names))
    return [one for found, _ in results for one in found], [e for _, e in results if e]
