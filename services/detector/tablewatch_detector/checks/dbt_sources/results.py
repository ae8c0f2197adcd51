"""dbt's sources.json, and the command that brings its readings to the detector."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import PurePosixPath
from typing import Any, ClassVar

from tablewatch.config import Config, Rulebook
from tablewatch.errors import BadInput
from tablewatch.messages.commands import Command
from tablewatch.names import TableName
from tablewatch.state import Change
from tablewatch.state.actions import Effect
from tablewatch.text import counted, cut, one_line
from tablewatch_detector.lineage import Files, node_of
from tablewatch_detector.lineage.formats.documents import (
    ExternalModel,
    dbt_document,
    documents,
    validated,
)
from tablewatch_detector.lineage.formats.openlineage import Moment
from tablewatch_detector.state.detector import DetectorHead
from tablewatch_detector.state.sources import DBT_READINGS, SourceReading

SOURCE_RESULTS = "dbt's sources.json"
_NEWEST_SCHEMA = 3
_MAX_AHEAD = timedelta(hours=1)
_NO_ROW = datetime(2, 1, 1, tzinfo=UTC)  # dbt writes the year 1 for a source without a row.


@dataclass(frozen=True, slots=True, kw_only=True)
class IngestSources(Command):
    """For the detector: record what `dbt source freshness` read, and scan."""

    kind: ClassVar[str] = "ingest_sources"
    readings: tuple[SourceReading, ...]
    overdue: int
    """How many of them dbt found past a limit."""


class _SourceResult(ExternalModel):
    unique_id: str
    status: str
    max_loaded_at: datetime | None = None
    snapshotted_at: Moment | None = None


class _SourceResults(ExternalModel):
    results: list[Any]


@dataclass(frozen=True, slots=True)
class SourceResults:
    """The usable results of a sources.json, and a warning for each of the others."""

    readings: tuple[SourceReading, ...]
    overdue: int
    warnings: list[str]


def is_source_results(content: bytes) -> bool:
    """Whether a file says that it is a sources.json."""
    try:
        return bool(documents(content, "", SOURCE_RESULTS))
    except BadInput:
        return False


def parse_source_results(content: bytes, where: str, config: Config) -> SourceResults:
    """Raises BadInput for another file, or if no manifest says which tables the sources are."""
    document = validated(
        _SourceResults, dbt_document(content, where, SOURCE_RESULTS, _NEWEST_SCHEMA), where
    )
    if not config.lineage.dbt:
        raise BadInput(
            f"{where} does not name its sources' tables: add the manifest to {config.place()}, "
            "as in `lineage: {dbt: [target/manifest.json]}`"
        )
    tables, rulebook = _source_tables(where, config), Rulebook(config)
    readings: dict[str, SourceReading] = {}
    overdue, warnings = set(), []
    for index, given in enumerate(document.results):
        try:
            result = validated(_SourceResult, given, where, "results", str(index))
        except BadInput as error:
            warnings.append(f"{error}; that source is left out")
            continue
        source = cut(one_line(result.unique_id), 300)
        name = (
            TableName.of(node_of(tables[result.unique_id])) if result.unique_id in tables else None
        )
        if result.max_loaded_at is None or result.snapshotted_at is None:
            warnings.append(f"{source} is left out: dbt could not read it")
        elif name is None:
            warnings.append(f"{source} is left out: its table is in no manifest under `lineage`")
        elif not rulebook.reaches(*name):
            warnings.append(f"{source} is left out: {name} is not watched")
        else:
            newest = result.max_loaded_at.replace(tzinfo=result.max_loaded_at.tzinfo or UTC)
            readings[str(name)] = SourceReading(
                table_name=str(name),
                read_at=result.snapshotted_at,
                loaded_at=newest if newest >= _NO_ROW else None,
            )
            if result.status.lower() != "pass":
                overdue.add(name)
    return SourceResults(tuple(readings.values()), len(overdue), warnings)


def _source_tables(where: str, config: Config) -> dict[str, str]:
    """Each source's table by unique ID, except those that the run's manifest puts elsewhere."""
    files, tables = Files(), dict[str, str]()
    for location in config.lineage.dbt:
        tables |= files.read("dbt", config.beside(location)).tables
    try:
        own = files.read("dbt", where.removesuffix(PurePosixPath(where).name) + "manifest.json")
    except BadInput:
        return tables
    return {key: table for key, table in tables.items() if own.tables.get(key, table) == table}


def record(
    command: IngestSources, stored: Mapping[str, SourceReading], head: DetectorHead, now: datetime
) -> Effect[DetectorHead]:
    """Keep each reading that is later than the stored one."""
    newer = []
    for reading in command.readings:
        known = stored.get(reading.table_name)
        if reading.read_at and reading.read_at > now + _MAX_AHEAD:
            return Effect("the results are dated in the future: check the clock where dbt ran")
        if not (known and known.read_at and reading.read_at and known.read_at >= reading.read_at):
            newer.append(reading)
    return Effect(
        f"recorded {counted(len(command.readings), 'source')}, "
        f"of which dbt found {command.overdue or 'none'} stale",
        head,
        [Change(DBT_READINGS, newer)],
    )
