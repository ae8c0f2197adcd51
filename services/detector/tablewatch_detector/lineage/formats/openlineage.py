"""OpenLineage events, from a file or one at a time."""

import logging
import re
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated

from pydantic import AfterValidator, Field

from tablewatch.errors import BadInput
from tablewatch.names import TableName
from tablewatch.text import cut
from tablewatch_detector.lineage.edges import Hop
from tablewatch_detector.lineage.formats.declared import FileLineage
from tablewatch_detector.lineage.formats.documents import (
    EVENTS,
    ExternalModel,
    documents,
    validated,
)
from tablewatch_detector.lineage.nodes import RUN, is_table, links_between, node_of

log = logging.getLogger(__name__)

_NEWEST_MAJOR = 2
_SPEC = re.compile(r"/spec/(\d{1,4})-\d+-\d+/OpenLineage\.json")


def _in_utc(moment: datetime) -> datetime:
    if not 1970 <= moment.year < 9000:
        raise ValueError("is not a plausible time")
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


Moment = Annotated[datetime, AfterValidator(_in_utc)]
"""A time from another tool; one without a zone is taken as UTC."""


class JobOrDataset(ExternalModel):
    """A job or a dataset."""

    namespace: str
    name: str

    def node(self) -> str:
        """A dataset's node. Those outside BigQuery are kept, since lineage runs through them."""
        if self.in_bigquery:
            name, project = self.name.partition("$")[0], self.namespace.partition(":")[2].strip("/")
            for full in (name, f"{project}.{name}"):
                with suppress(ValueError):
                    return node_of(str(TableName.parse(full)))
        return f"{self.namespace.rstrip('/')}/{self.name.lstrip('/')}"

    @property
    def in_bigquery(self) -> bool:
        """Whether its namespace is `bigquery`, or `bigquery://PROJECT`."""
        return self.namespace.partition(":")[0].lower() == "bigquery"


class _Error(ExternalModel):
    message: str | None = None


class _Facets(ExternalModel):
    error_message: _Error = _Error()


class _Run(ExternalModel):
    run_id: str
    facets: _Facets = _Facets()


class RunEvent(ExternalModel):
    """An event. One about a job or dataset alone has no run."""

    event_time: Moment
    event_type: str = "OTHER"
    schema_url: str = Field("", alias="schemaURL")
    run: _Run | None = None
    job: JobOrDataset | None = None
    inputs: tuple[JobOrDataset, ...] = ()
    outputs: tuple[JobOrDataset, ...] = ()

    def warnings(self) -> list[str]:
        """One for each name in BigQuery that is not a table's full name."""
        return [
            f"{cut(each.name, 200)!r} is linked to no table: name it as project.dataset.table"
            for each in (*self.inputs, *self.outputs)
            if each.in_bigquery and not is_table(each.node())
        ]


def parse_event(document: object, where: str) -> RunEvent:
    """One event; raises BadInput if it is malformed or of a later major version."""
    event = validated(RunEvent, document, where)
    if (spec := _SPEC.search(event.schema_url)) and int(spec[1]) > _NEWEST_MAJOR:
        raise BadInput(
            f"{where} follows OpenLineage {spec[1]}; this release reads up to {_NEWEST_MAJOR}"
        )
    return event


def parse_events(content: bytes, where: str) -> FileLineage:
    """The links of a file of events. The events of one run are combined."""
    runs: dict[str | int, tuple[set[str], set[str]]] = defaultdict(lambda: (set(), set()))
    errors: list[BadInput] = []
    warnings: list[str] = []
    for number, document in enumerate(documents(content, where, EVENTS), 1):
        try:
            event = parse_event(document, f"event {number} of {where}")
        except BadInput as error:
            errors.append(error)
            continue
        warnings += (f"{where}: {warning}" for warning in event.warnings())
        inputs, outputs = runs[event.run.run_id if event.run else number]
        inputs.update(dataset.node() for dataset in event.inputs)
        outputs.update(dataset.node() for dataset in event.outputs)
    if not runs:
        raise errors[0]
    warnings += (f"{error}; that event is left out" for error in errors)
    pairs = ((up, down) for inputs, outputs in runs.values() for up in inputs for down in outputs)
    return FileLineage(links_between(pairs), warnings=tuple(dict.fromkeys(warnings)))


def event_hops(event: RunEvent) -> list[Hop]:
    """One event's hops, by way of its run, so that they join those of the run's other events."""
    for warning in event.warnings():
        log.warning("in an OpenLineage event, %s", warning)
    inputs = [dataset.node() for dataset in event.inputs]
    outputs = [dataset.node() for dataset in event.outputs]
    if event.run is None:
        pairs = [(upstream, downstream) for upstream in inputs for downstream in outputs]
    else:
        run = RUN + event.run.run_id
        pairs = [*((node, run) for node in inputs), *((run, node) for node in outputs)]
    return [Hop(*pair, event.event_time) for pair in pairs]
