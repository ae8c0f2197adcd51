"""Parsing the log entries, transfer notifications and OpenLineage events that report runs."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from tablewatch.errors import BadInput, UnusableMessage
from tablewatch.messages.events import MAX_OBJECTS
from tablewatch.messages.packing import refuse_if_too_complex
from tablewatch_detector.lineage import event_hops, is_table, node_of
from tablewatch_detector.lineage.formats.documents import EVENTS, ExternalModel, kind_of, validated
from tablewatch_detector.lineage.formats.openlineage import Moment, parse_event
from tablewatch_detector.naming import without_date_template
from tablewatch_detector.pipelines.outcomes import (
    NotARun,
    RunOutcome,
    RunResult,
    RunStep,
    compilation_step,
    console_url,
    subject_name,
)

SINK_FILTER = """\
(resource.type="dataform.googleapis.com/Repository"
  AND (log_id("dataform.googleapis.com/workflow_invocation_completion") OR severity>=ERROR))
OR (log_id("workflows.googleapis.com/executions_system")
  AND jsonPayload.state=("SUCCEEDED" OR "FAILED"))
OR (resource.type="bigquery_dts_config"
  AND (severity>=ERROR OR jsonPayload.message:"Summary: succeeded"))"""
"""Successes pass too, since only they end a failure."""

MAX_DATASETS = 2000
"""The most inputs, and the most outputs, of one OpenLineage event."""
MAX_LINKS = 50_000
"""The most that its inputs times its outputs may be."""

_RESULTS = {
    **dict.fromkeys(("SUCCEEDED", "COMPLETE"), RunResult.SUCCEEDED),
    **dict.fromkeys(("FAILED", "FAIL"), RunResult.FAILED),
    **dict.fromkeys(("CANCELLED", "CANCELED", "ABORT"), RunResult.CANCELLED),
}
_SEVERE = ("ERROR", "CRITICAL", "ALERT", "EMERGENCY")
_TRANSFER_RUN = re.compile(
    r"projects/([^/]+)/(?:locations/([^/]+)/)?transferConfigs/([^/]+)/runs/([^/]+)"
)
_SUMMARY = re.compile(r"Summary: succeeded (\d{1,9}) jobs?, failed (\d{1,9}) job")


def _not_too_many(labels: Any) -> Any:
    if isinstance(labels, dict) and len(labels) > 1000:  # Cloud Logging allows 64.
        raise ValueError("has over 1,000 labels")
    return labels


_Labels = Annotated[dict[str, str], BeforeValidator(_not_too_many)]


class _Resource(ExternalModel):
    type: str = ""
    labels: _Labels = Field(default_factory=dict)


class _Exception(ExternalModel):
    exception: str | None = None
    source: str | None = None


class _Payload(ExternalModel):
    message: str | None = None
    state: str = ""
    terminal_state: str = ""
    workflow_invocation_id: str | None = None
    workflow_config_id: str | None = None
    release_config_id: str | None = None
    failure: _Exception = _Exception()


class _Entry(ExternalModel):
    log_name: str = ""
    insert_id: str = ""
    timestamp: Moment
    severity: str = ""
    resource: _Resource
    labels: _Labels = Field(default_factory=dict)
    text_payload: str | None = None
    json_payload: _Payload = _Payload()

    def label(self, name: str) -> str:
        if not self.resource.labels.get(name):
            raise BadInput(f"the log entry lacks resource.labels.{name}")
        return self.resource.labels[name]

    def projects(self) -> list[str]:
        labels = self.resource.labels
        stated = [labels.get("resource_container"), labels.get("project_id")]
        if self.log_name.startswith("projects/"):
            stated.insert(0, self.log_name.split("/")[1])
        return [each.removeprefix("projects/") for each in stated if each]

    def text(self) -> str | None:
        return self.json_payload.message or self.text_payload


class _TransferRun(ExternalModel):
    state: str = ""
    end_time: Moment | None = None
    update_time: Moment | None = None
    error_status: _Payload = _Payload()
    destination_dataset_id: str | None = None
    params: dict[str, Any] = Field(default_factory=dict)


def parse_message(data: bytes, home: str) -> RunOutcome | NotARun:
    """What a message reports; raises UnusableMessage if it is a known kind but malformed.

    `home` is the project of an OpenLineage job, and of a run whose project is only a number.
    """
    refuse_if_too_complex(data, MAX_OBJECTS)
    try:
        document = json.loads(data)
    except (ValueError, RecursionError):
        return NotARun("not JSON")
    if not isinstance(document, dict):
        return NotARun("not a JSON object")
    resource = document.get("resource")
    try:
        if isinstance(resource, dict):
            if read := _READERS.get(str(resource.get("type"))):
                entry = validated(_Entry, document, "the log entry")
                return read(entry, _project_id(entry.projects(), home))
            return NotARun("a log entry of another service")
        if name := _TRANSFER_RUN.fullmatch(str(document.get("name"))):
            return _transfer_run(name, document, home)
        if kind_of(document) == EVENTS:
            return _openlineage(document, home)
    except BadInput as error:
        raise UnusableMessage(str(error)) from error
    return NotARun("not a log entry, transfer run or OpenLineage event")


def _project_id(stated: list[str], home: str) -> str:
    return next((each for each in stated if not each.isdigit()), home)


def _dataform(entry: _Entry, project: str) -> RunOutcome | NotARun:
    payload = entry.json_payload
    result = _RESULTS.get(payload.terminal_state)
    if result is None and entry.severity not in _SEVERE:
        return NotARun("a Dataform entry that is neither an error nor a completion")
    repository, location = entry.label("repository_id"), entry.label("location")
    config, run = payload.workflow_config_id, payload.workflow_invocation_id
    release = payload.release_config_id
    page = ("bigquery", "dataform", "locations", location, "repositories", repository)
    outcome = RunOutcome(
        subject=subject_name(project, "dataform", repository, config or "ad-hoc"),
        scope=subject_name(project, "dataform", repository),
        run_id=run or f"{entry.timestamp.isoformat()} {entry.insert_id}",
        at=entry.timestamp,
        result=result or RunResult.FAILED,
        ad_hoc=not config,
        error=entry.text(),
        url=console_url(project, *page, *(("workflows", run) if run else ())),
    )
    if run:
        owner = next(iter(entry.projects()), project)
        releases = (None, release) if result is RunResult.SUCCEEDED else ()
        names = set(map(compilation_step, releases))
        return replace(
            outcome,
            certain=result is not None,
            actions=tuple(RunStep(name=name, result=RunResult.SUCCEEDED) for name in sorted(names)),
            invocation=f"projects/{owner}/locations/{location}/repositories/{repository}"
            f"/workflowInvocations/{run}",
        )
    if config or result:
        return outcome
    # Dataform logs no successful compilation; a run that uses a newer one ends this failure.
    return replace(
        outcome,
        subject=subject_name(project, "dataform", repository, "compilation", release or "any"),
        actions=(RunStep(name=compilation_step(release), result=RunResult.FAILED),),
    )


def _workflows(entry: _Entry, project: str) -> RunOutcome | NotARun:
    payload = entry.json_payload
    if payload.state not in _RESULTS:
        return NotARun("a Workflows entry that is not an execution's end")
    name, location = entry.label("workflow_id"), entry.label("location")
    run = entry.labels.get("workflows.googleapis.com/execution_id")
    subject = subject_name(project, "workflows", name, location)
    exception = " ".join(filter(None, (payload.failure.exception, payload.failure.source)))
    page = ("execution", run) if run else ("executions",)
    return RunOutcome(
        subject=subject,
        scope=subject,
        run_id=run or entry.timestamp.isoformat(),
        at=entry.timestamp,
        result=_RESULTS[payload.state],
        error=exception or entry.text(),
        url=console_url(project, "workflows", "workflow", location, name, *page),
    )


def _transfer_entry(entry: _Entry, project: str) -> RunOutcome | NotARun:
    summary = _SUMMARY.match(entry.text() or "")
    succeeded, failed = map(int, summary.groups()) if summary else (0, 0)
    # A run that fails before it starts a job logs its error, and then a summary of two zeros.
    if not (succeeded or failed or entry.severity in _SEVERE):
        return NotARun("a transfer's entry that is neither an error nor a summary of jobs")
    location, config = entry.label("location").lower(), entry.label("config_id")
    subject = subject_name(project, "transfers", config, location)
    return RunOutcome(
        subject=subject,
        scope=subject,
        run_id=entry.labels.get("run_id") or entry.timestamp.isoformat(),
        at=entry.timestamp,
        result=RunResult.SUCCEEDED if succeeded and not failed else RunResult.FAILED,
        error=None if summary else entry.text(),
        url=_transfer_url(project, location, config),
    )


def _transfer_run(name: re.Match[str], document: Any, home: str) -> RunOutcome | NotARun:
    run = validated(_TransferRun, document, "the transfer run")
    if run.state not in _RESULTS:
        return NotARun("a transfer run that has not ended")
    if (at := run.end_time or run.update_time) is None:
        raise BadInput("the transfer run has no endTime")
    project, location = _project_id([name[1]], home), (name[2] or "us").lower()
    subject = subject_name(project, "transfers", name[3], location)
    template = str(run.params.get("destination_table_name_template") or "").partition("$")[0]
    table = without_date_template(template)
    known = table and run.destination_dataset_id and "{" not in table
    return RunOutcome(
        subject=subject,
        scope=subject,
        run_id=name[4],
        at=at,
        result=_RESULTS[run.state],
        error=run.error_status.message,
        tables=(node_of(f"{project}.{run.destination_dataset_id}.{table}"),) if known else (),
        url=_transfer_url(project, location, name[3]),
    )


def _transfer_url(project: str, location: str, config: str) -> str:
    return console_url(project, "bigquery", "transfers", "locations", location, "configs", config)


def _openlineage(document: Any, home: str) -> RunOutcome | NotARun:
    sides = (document.get("inputs"), document.get("outputs"))
    inputs, outputs = (len(side) if isinstance(side, list) else 0 for side in sides)
    if max(inputs, outputs) > MAX_DATASETS or inputs * outputs > MAX_LINKS:
        raise BadInput(
            f"the OpenLineage event has {inputs:,} inputs and {outputs:,} outputs; the limit is "
            f"{MAX_DATASETS:,} of each, and {MAX_LINKS:,} for the two multiplied"
        )
    event = parse_event(document, "the OpenLineage event")
    hops, result = tuple(event_hops(event)), _RESULTS.get(event.event_type.upper())
    if not (result and event.run and event.job):
        return NotARun("an OpenLineage event that is not a run's end", hops, expected=True)
    subject = subject_name(home, "openlineage", event.job.namespace, event.job.name)
    return RunOutcome(
        subject=subject,
        scope=subject,
        run_id=event.run.run_id,
        at=event.event_time,
        result=result,
        error=event.run.facets.error_message.message,
        tables=tuple(sorted(filter(is_table, {dataset.node() for dataset in event.outputs}))),
        hops=hops,
    )


_READERS: Mapping[str, Callable[[_Entry, str], RunOutcome | NotARun]] = {
    "dataform.googleapis.com/Repository": _dataform,
    "workflows.googleapis.com/Workflow": _workflows,
    "bigquery_dts_config": _transfer_entry,
}
