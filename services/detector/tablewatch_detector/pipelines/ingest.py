"""The command that brings the detector the outcome of a dbt run."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import ClassVar

from tablewatch.clients.files import open_file
from tablewatch.config import Config, Rulebook
from tablewatch.errors import BadInput, Unavailable
from tablewatch.messages.commands import Command
from tablewatch.names import split_name
from tablewatch.text import counted, cut
from tablewatch_detector.lineage.formats.files import MOST_BYTES
from tablewatch_detector.pipelines.dbt.manifest import DbtProject
from tablewatch_detector.pipelines.dbt.results import DbtRun, pipeline_name
from tablewatch_detector.pipelines.outcomes import RunOutcome, RunResult, RunStep
from tablewatch_detector.pipelines.stored.rows import ERROR_BYTES

_MAX_DETAILED = 200  # How many failures of one package keep their error and their query.


@dataclass(frozen=True, slots=True, kw_only=True)
class Ingest(Command):
    """For the detector: record how these runs ended."""

    kind: ClassVar[str] = "ingest"
    outcomes: tuple[RunOutcome, ...]

    def in_words(self) -> str:
        """The outcome to show the person who sent it."""
        if any(not outcome.actions for outcome in self.outcomes):
            return "recorded that dbt did not finish"
        steps = [step for outcome in self.outcomes for step in outcome.actions]
        failed = [step for step in steps if step.result is RunResult.FAILED]
        warned = sum(step.warned for step in failed)
        failures = len(failed) - warned or "none"
        text = f"recorded {counted(len(steps), 'result')}, of which {failures} failed"
        return text + (f" and {warned} warned" if warned else "")


class DbtResults:
    """Reads a run_results.json with the manifest beside it, and with those of the config."""

    def __init__(self, where: str, config: Config) -> None:
        self._where, self._config = where, config
        self._configured = _read_manifests(map(config.beside, config.lineage.dbt))
        folder = where[: max(where.rfind("/"), where.rfind("\\")) + 1]
        beside = [f"{folder}manifest.json"] if where.lower().endswith(".json") else []
        self._projects = [*_read_manifests(beside), *self._configured]

    def outcomes(self, content: bytes) -> tuple[RunOutcome, ...]:
        """The file's outcomes, cut to fit a message; raises BadInput for another kind of file."""
        run = DbtRun(content, self._where, self._projects)
        return tuple(map(self._trimmed, run.outcomes(self._config.billing_project)))

    def stopped(
        self, package: str | None, at: datetime, error: str, last: Sequence[RunOutcome]
    ) -> RunOutcome:
        """A run that ended without results.

        Its pipeline is that of `package`, else of a manifest, else of the `last` results.
        """
        named = [project for project in self._projects if project.name]
        project = next((each for each in named if package in (None, each.name)), None)
        package = package or (project.name if project else None)
        subject = pipeline_name(self._config.billing_project, package or "project")
        if last and not package:
            subject = max(last, key=lambda each: len(each.actions)).subject
        return RunOutcome(
            subject=subject,
            scope=subject,
            run_id=at.isoformat(),
            at=at,
            result=RunResult.FAILED,
            ad_hoc=True,
            error=error,
            datasets=project.datasets if project else (),
        )

    def of_source_freshness(
        self, package: str | None, at: datetime, error: str | None
    ) -> RunOutcome:
        """A run of `dbt source freshness`: failed if there is an error, else successful.

        It is a pipeline of its own, since neither it nor a build shows that the other works.
        """
        run = self.stopped(package, at, error or "", ())
        subject = f"{run.subject.rpartition('/')[0]}/source_freshness"
        run = replace(run, subject=subject, scope=subject)
        if error:
            return run
        step = RunStep(name="source freshness", result=RunResult.SUCCEEDED)
        return replace(run, result=RunResult.SUCCEEDED, error=None, actions=(step,))

    def is_unwatched(self, outcome: RunOutcome) -> bool:
        """Whether it ran on a target that nobody asked to hear of, such as a developer's."""
        known = {name for project in self._configured for name in project.datasets}
        if not outcome.datasets or known.intersection(outcome.datasets):
            return False
        if known:
            return not any(Rulebook(self._config).reaches(*split_name(n)) for n in outcome.datasets)
        return all(map(self._is_ignored, outcome.datasets))

    def _is_ignored(self, name: str) -> bool:
        return any(pattern.covers(*split_name(name)) for pattern in self._config.ignore)

    def _trimmed(self, outcome: RunOutcome) -> RunOutcome:
        failed = (step.name for step in outcome.actions if step.result is RunResult.FAILED)
        detailed = set(sorted(failed)[:_MAX_DETAILED])

        def trimmed(step: RunStep) -> RunStep:
            error = step.error if self._config.error_text and step.name in detailed else None
            test = step.test
            if test and test.skipped and self._is_ignored(step.tables[0]):
                test = None  # Its table has no checks, but the run was stopped all the same.
            elif test and test.query and step.name not in detailed:
                test = replace(test, query=None)
            return replace(step, error=error and cut(error, ERROR_BYTES), test=test)

        return replace(outcome, actions=tuple(map(trimmed, outcome.actions)))


def manifest_revisions(config: Config) -> dict[str, str]:
    """The revision of each dbt manifest in the config that can be reached."""
    revisions = {}
    for location in map(config.beside, config.lineage.dbt):
        with suppress(BadInput, Unavailable):
            revisions[location] = open_file(location).revision()
    return revisions


def manifest_outcomes(config: Config, pipelines: Collection[str], at: datetime) -> list[RunOutcome]:
    """An outcome with only the manifest's listing, for each of these pipelines that has one."""
    if not any(split_name(name)[1] == "dbt" for name in pipelines):
        return []
    return [
        RunOutcome(
            subject=subject,
            scope=subject,
            run_id=at.isoformat(),
            at=at,
            result=RunResult.CANCELLED,
            listing=listing,
        )
        for project in _read_manifests(map(config.beside, config.lineage.dbt))
        for package, listing in project.listings(at)
        if (subject := pipeline_name(config.billing_project, package)) in pipelines
    ]


def _read_manifests(locations: Iterable[str]) -> Sequence[DbtProject]:
    projects = []
    for location in locations:
        with suppress(BadInput, Unavailable):  # Scans report a configured one that is unusable.
            file = open_file(location)
            projects.append(DbtProject(file.read(file.revision(), MOST_BYTES), location))
    return projects
