"""What a run's success proves, and so which failures it ends.

A failure is FIXED only by a later success of the very thing that failed: the same step on the same
table, or the same job writing the same table. A step that no longer exists is RETIRED.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from tablewatch.messages.findings import Event
from tablewatch.names import split_name
from tablewatch_detector.pipelines.outcomes import RunOutcome, RunResult, RunStep, dataset_of
from tablewatch_detector.pipelines.stored.rows import FailedRun, LastSuccess, StoredTest

Key = tuple[str, str]

# Markers that are stored in `LastSuccess.action`, alone or before an action's name.
WHOLE_RUN = "(run)"
WRITES = "(tables)"
ACCEPTED = "(accepted)"
RETIRED = "(retired)"

# A UUID, or a date or epoch time with the digits that follow it.
_RUN_SUFFIX = re.compile(
    r"[0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}"
    r"|(?:\d{8,}|20\d\d[-_/]\d\d[-_/]\d\d)(?:[-_/T]?\d)*",
    re.IGNORECASE,
)


def successes_of(outcome: RunOutcome) -> Iterator[LastSuccess]:
    """The rows that an outcome adds."""
    at, subject = outcome.at, outcome.subject
    passed = [step for step in outcome.actions if step.result is RunResult.SUCCEEDED]
    for step in passed:
        # A dbt step without a known table, such as a hook, has passed only on its run's target.
        keys = [] if step.tables else [_in_dataset(step, name) for name in outcome.datasets]
        yield from (LastSuccess(outcome.scope, key, step.at or at) for key in keys or [step.key])
    # A dbt run that gave any result has got past whatever stopped an earlier one from starting.
    if outcome.actions:
        yield from (LastSuccess(subject, f"{WHOLE_RUN} {name}", at) for name in outcome.datasets)
        if outcome.ad_hoc and outcome.result is RunResult.FAILED and outcome.datasets:
            yield LastSuccess(subject, WHOLE_RUN, at)
    if outcome.result is not RunResult.SUCCEEDED:
        return
    written = {
        *outcome.tables,
        *(t for s in passed for t in ([s.name] if s.assertion else s.tables)),
    }
    run_id = outcome.run_id if is_job(subject) else None
    if written and not outcome.ad_hoc:
        yield LastSuccess(_job_name(subject), WRITES, at, tuple(sorted(written)), run_id)
    if run_id and written:
        for scope in (_job_name(subject), _all_jobs(subject)):
            yield from (LastSuccess(scope, table, at, run_id=run_id) for table in written)
    else:
        yield LastSuccess(_job_name(subject), WHOLE_RUN, at, run_id=run_id)


def is_job(subject: str) -> bool:
    """Whether a pipeline is an OpenLineage job."""
    return split_name(subject)[1:2] == ["openlineage"]


def scopes_of(scope: str, subject: str) -> set[str]:
    """The scopes in which a pipeline's successes are stored."""
    return {scope, subject, *((_job_name(subject), _all_jobs(subject)) if is_job(subject) else ())}


def _job_name(subject: str) -> str:
    """The name that all runs of a job share, even if each adds its time or ID to the job's name."""
    if not is_job(subject):
        return subject
    prefix, _, name = subject.rpartition(".")
    return f"{prefix}.{_RUN_SUFFIX.sub('*', name)}"


def _in_dataset(step: RunStep, dataset: str) -> str:
    return f"{step.name} in {dataset}"


def _all_jobs(subject: str) -> str:
    return subject.rpartition(".")[0]


@dataclass(frozen=True, slots=True)
class Endings:
    """Each `of_` method returns how a failure has ended, or None while it is open."""

    successes: Mapping[Key, LastSuccess]

    def of_run(self, run: FailedRun) -> Event | None:
        """A run is FIXED only if every step that failed is."""
        ended = {self.of_step(run, step) for step in run.actions} or {self._of_whole_run(run)}
        if None in ended:
            return Event.ACCEPTED if self._success(run, run.subject, ACCEPTED) else None
        return Event.RETIRED if Event.RETIRED in ended else Event.FIXED

    def of_test(self, test: StoredTest) -> Event | None:
        """How the test's last failure ended."""
        accepted = self._success(test, test.scope, f"{ACCEPTED} {test.action}")
        return self.of_step(test, test.step) or (Event.ACCEPTED if accepted else None)

    def of_step(self, failure: FailedRun | StoredTest, step: RunStep) -> Event | None:
        """How the failure of one step ended, acceptance aside."""
        if any(self._success(failure, failure.scope, key) for key in self._keys(failure, step)):
            return Event.FIXED
        if self._success(failure, failure.scope, f"{RETIRED} {step.key}"):
            return Event.RETIRED
        if failure.ad_hoc:
            return None
        whole = self._success(failure, failure.subject, WHOLE_RUN)
        writes = self._success(failure, failure.subject, WRITES)
        if writes and step.name not in writes.tables:
            return Event.RETIRED
        # A success whose steps are not known is taken to have run them all.
        unlisted = whole and not (writes and writes.succeeded_at >= whole.succeeded_at)
        return Event.FIXED if unlisted else None

    def needed_by(self, failure: FailedRun | StoredTest) -> Iterator[Key]:
        """The successes that must be kept as long as the failure is, or it would open again."""
        subject = failure.subject
        names = [WHOLE_RUN, WRITES, ACCEPTED, f"{WHOLE_RUN} {failure.dataset}"]
        if isinstance(failure, FailedRun):
            names += failure.tables
        for step in failure.actions if isinstance(failure, FailedRun) else (failure.step,):
            names += [*self._keys(failure, step), f"{RETIRED} {step.key}", f"{ACCEPTED} {step.key}"]
        return ((scope, name) for scope in scopes_of(failure.scope, subject) for name in names)

    def last_written(self, subject: str) -> tuple[str, ...]:
        """The tables of a pipeline's last successful run."""
        last = self.successes.get((_job_name(subject), WRITES))
        return last.tables if last else ()

    def _keys(self, failure: FailedRun | StoredTest, step: RunStep) -> list[str]:
        """The successes that would fix a step. Where a table is unknown, the name is enough."""
        dataset = failure.dataset or next(map(dataset_of, step.tables), None)
        on_target = [step.name, _in_dataset(step, dataset)] if dataset else [step.name]
        if step.tables:
            return [step.key, *on_target]
        anywhere = (f"{step.name} on ", *(() if dataset else (_in_dataset(step, ""),)))
        own = (key for scope, key in self.successes if scope == failure.scope)
        return [*on_target, *(key for key in own if key.startswith(anywhere))]

    def _of_whole_run(self, run: FailedRun) -> Event | None:
        job = _job_name(run.subject)
        whole = f"{WHOLE_RUN} {run.dataset}" if run.dataset else WHOLE_RUN
        keys = [(run.subject, whole), (job, whole)]
        if is_job(run.subject):
            keys += [(job, table) for table in run.tables or (WRITES,)]
        fixed = any(self._success(run, *key) for key in keys)
        if not fixed and job != run.subject and run.tables:
            fixed = all(self._success(run, _all_jobs(job), table) for table in run.tables)
        return Event.FIXED if fixed else None

    def _success(
        self, failure: FailedRun | StoredTest, scope: str, name: str
    ) -> LastSuccess | None:
        success = self.successes.get((scope, name))
        if not (success and failure.failed_at and success.succeeded_at > failure.failed_at):
            return None
        same_run = isinstance(failure, FailedRun) and success.run_id == failure.run_id
        return None if same_run else success
