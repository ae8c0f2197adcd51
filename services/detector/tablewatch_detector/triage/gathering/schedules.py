"""Whether the scheduled query or Dataform schedule that started a past job is still active."""

import os
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from google.api_core import exceptions as api
from google.auth.credentials import AnonymousCredentials
from google.auth.transport.requests import AuthorizedSession

from tablewatch.budget import Budget
from tablewatch.clients.cloud import CLOUD_ERRORS, ErrorKind, credentials, explain, kind_of
from tablewatch.errors import Unavailable
from tablewatch.names import split_name
from tablewatch.text import cut
from tablewatch_detector.naming import without_date_template
from tablewatch_detector.triage.evidence import ScheduledWriter, ScheduleState
from tablewatch_detector.triage.gathering.jobs import JobRow

MAX_CALLS = 40
_REQUEST_SECONDS = 10.0
# Each API's host, the variable that names a stand-in for it, and the role that may read it.
_TRANSFERS = ("bigquerydatatransfer", "DATATRANSFER_EMULATOR_HOST", "roles/bigquery.user")
_DATAFORM = ("dataform", "DATAFORM_EMULATOR_HOST", "roles/dataform.viewer")
_MULTI_REGIONS = {"us": "us-", "eu": "europe-"}

Resource = Mapping[str, Any]


class Schedules:
    """Looks schedules up for one capture: each resource once, and `MAX_CALLS` in all."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._answers: dict[str, Resource | Unavailable | None] = {}

    def of_job(self, job: JobRow, table: str) -> ScheduledWriter | None:
        """The schedule that started a job which wrote the table; None if nothing tells of one."""
        name = "its schedule"
        try:
            if "dts_config_id" in job.labels or job.run_id.startswith("scheduled_query_"):
                name = "its scheduled query"
                return self._transfer(job, table)
            if "dataform_workflow_execution_id" in job.labels:
                name = "its Dataform schedule"
                return self._workflow_config(job)
        except Unavailable as error:
            return ScheduledWriter(name, ScheduleState.UNKNOWN, str(error))
        return None

    def _transfer(self, job: JobRow, table: str) -> ScheduledWriter:
        configs = f"{_parent(job, job.ref.location.lower())}/transferConfigs"
        source = job.labels.get("data_source_id", "scheduled_query")
        noun = "scheduled query" if source == "scheduled_query" else "transfer"
        if config_id := job.labels.get("dts_config_id"):
            config = self._get(_TRANSFERS, f"{configs}/{quote(config_id, safe='')}")
            if config is None:
                return ScheduledWriter(f"{noun} {config_id}", ScheduleState.DELETED)
        else:
            # The job's id holds only that of its run, so the config is found by its destination.
            listed = (self._get(_TRANSFERS, configs) or {}).get("transferConfigs", ())
            matching = [each for each in listed if _destination(each) == split_name(table)[1:]]
            if len(matching) != 1:
                raise Unavailable("no single scheduled query has the table as its destination")
            config = matching[0]
        paused = (
            config.get("disabled")
            or config.get("scheduleOptions", {}).get("disableAutoScheduling")
            or "manualSchedule" in config.get("scheduleOptionsV2", {})
        )
        name = f"{noun} {cut(config.get('displayName') or config_id or table, 200)!r}"
        return ScheduledWriter(name, ScheduleState.PAUSED if paused else ScheduleState.ACTIVE)

    def _workflow_config(self, job: JobRow) -> ScheduledWriter | None:
        repository = quote(job.labels.get("dataform_repository_id", ""), safe="")
        run = quote(job.labels["dataform_workflow_execution_id"], safe="")
        for location in self._dataform_locations(job) if repository else ():
            home = f"{_parent(job, location)}/repositories/{repository}"
            invocation = self._get(_DATAFORM, f"{home}/workflowInvocations/{run}")
            if invocation is None:
                continue
            if not (config_id := invocation.get("workflowConfig", "").rpartition("/")[2]):
                return None  # Something other than a Dataform schedule started it.
            config = self._get(_DATAFORM, f"{home}/workflowConfigs/{quote(config_id, safe='')}")
            name = f"Dataform schedule {repository}/{config_id}"
            if config is None:
                return ScheduledWriter(name, ScheduleState.DELETED)
            if config.get("disabled"):
                return ScheduledWriter(name, ScheduleState.PAUSED)
            return (
                ScheduledWriter(name, ScheduleState.ACTIVE) if config.get("cronSchedule") else None
            )
        raise Unavailable(f"its last invocation was not found in {job.ref.project}")

    def _dataform_locations(self, job: JobRow) -> list[str]:
        """A job's labels do not say where its repository is, so look where the data is."""
        location = job.ref.location.lower()
        if location not in _MULTI_REGIONS:
            return [location]
        listed = self._get(_DATAFORM, f"projects/{job.ref.project}/locations") or {}
        found = (each.get("locationId", "") for each in listed.get("locations", ()))
        return sorted(each for each in found if each.startswith(_MULTI_REGIONS[location]))

    def _get(self, service: tuple[str, str, str], path: str) -> Resource | None:
        """A resource, or None if there is no such thing; raises Unavailable."""
        key = f"{service[0]}/{path}"
        if key not in self._answers:
            if len(self._answers) >= MAX_CALLS:
                raise Unavailable("too many tables broke at once to look up every schedule")
            try:
                self._answers[key] = _fetch(service, path, self._budget)
            except Unavailable as error:
                self._answers[key] = error
        if isinstance(answer := self._answers[key], Unavailable):
            raise answer
        return answer


def _fetch(service: tuple[str, str, str], path: str, budget: Budget) -> Resource | None:
    name, variable, role = service
    timeout = budget.timeout(_REQUEST_SECONDS)
    host = os.environ.get(variable, "").rstrip("/")
    root = (
        (host if "://" in host else f"http://{host}") if host else f"https://{name}.googleapis.com"
    )
    try:
        with AuthorizedSession(AnonymousCredentials() if host else credentials()) as session:
            response = session.get(f"{root}/v1/{path}", timeout=timeout)
        if response.status_code == 404:
            return None
        if not response.ok:
            raise api.from_http_response(response)
        found: Resource = response.json()
    except CLOUD_ERRORS as error:
        reason = explain(error)
        if kind_of(error) is ErrorKind.DENIED:
            reason = f"{reason.rstrip('.')}; grant {role}"
        raise Unavailable(reason) from error
    return found


def _parent(job: JobRow, location: str) -> str:
    return f"projects/{job.ref.project}/locations/{location}"


def _destination(config: Resource) -> list[str]:
    template = config.get("params", {}).get("destination_table_name_template", "")
    table = without_date_template(template.partition("$")[0])
    return [config.get("destinationDatasetId", ""), table]
