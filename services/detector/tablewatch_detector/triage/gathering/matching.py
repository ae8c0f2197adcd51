"""Which failed or waiting jobs were meant to write a table. Many of them name no destination."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import islice

from tablewatch.names import split_name
from tablewatch.redaction import redact
from tablewatch.text import cut, one_line
from tablewatch_detector.lineage.nodes import is_passing, is_throwaway, node_of
from tablewatch_detector.triage.evidence import (
    MAX_JOBS,
    MAX_TEXT_BYTES,
    UNCOMMITTED,
    Attempt,
    MatchCertainty,
)
from tablewatch_detector.triage.gathering.jobs import JobRow
from tablewatch_detector.warehouse.history.writes import DATAFORM_ACTION, STEP_LABELS

_DOTTED = re.compile(r"(?:[\w-]+[.:])+[\w-]+")
_RANKING = list(MatchCertainty)

MatchKey = tuple[str, ...]


class UnsuccessfulJobs:
    """Unsuccessful jobs, indexed by everything that hints at their table."""

    def __init__(self, jobs: Iterable[JobRow]) -> None:
        self._by_key: dict[MatchKey, list[JobRow]] = defaultdict(list)
        for job in jobs:
            for key in set(_match_keys(job)):
                self._by_key[key].append(job)

    def attempts(
        self, table: str, own: Sequence[JobRow], start: datetime, error_text: bool
    ) -> tuple[Attempt, ...]:
        """The best matches since `start`, one a script. `own` have it as their destination."""
        best: dict[str, Attempt] = {}
        for job, sureness, why in self._matches(table, own, start):
            message = job.message if error_text else None
            if job.run_id not in best:
                best[job.run_id] = Attempt(
                    job=job.ref,
                    state=job.state,
                    reason=job.reason,
                    error=message and cut(one_line(redact(message)), MAX_TEXT_BYTES),
                    sureness=sureness,
                    matched_by=why,
                )
        found = sorted(best.values(), key=lambda each: each.job.created, reverse=True)
        return tuple(sorted(found, key=lambda each: _RANKING.index(each.sureness))[:MAX_JOBS])

    def _matches(
        self, table: str, own: Sequence[JobRow], start: datetime
    ) -> Iterator[tuple[JobRow, MatchCertainty, str | None]]:
        """The jobs that may be the table's, the most certain first."""

        def having(keys: Iterable[MatchKey]) -> Iterator[JobRow]:
            for key in sorted(keys):
                jobs = self._by_key.get(key, ())
                recent = (job for job in jobs if not job.ref.ended or job.ref.ended >= start)
                yield from islice(recent, 4 * MAX_JOBS)

        written = [job for job in own if job.succeeded]
        writers = {job.ref.user for job in written if job.ref.user}
        steps = {step for job in written if (step := _step(job))}
        scripts = {job.parent for job in written if job.parent and (job.ref.ended or start) > start}
        project, dataset, name = split_name(table)

        undone = {job.run_id for job in own if job.reason == UNCOMMITTED}
        for job in having(("script", script) for script in undone):
            yield job, MatchCertainty.CERTAIN, "its script's write to the table is not committed"
        yield from ((job, MatchCertainty.CERTAIN, None) for job in own if not job.succeeded)
        for job in having([("step", *STEP_LABELS[0], dataset.lower(), name.lower())]):
            if job.labels.get(f"{DATAFORM_ACTION}database", project) == project:
                yield job, MatchCertainty.CERTAIN, "its Dataform labels name the table"
        for job in having(("script", script) for script in scripts):
            yield job, MatchCertainty.LIKELY, "it belongs to a script that also wrote the table"
        for job in having(steps):
            yield job, MatchCertainty.LIKELY, "it has the labels of the table's earlier jobs"
        for job in having([("copy", table)]):
            yield job, MatchCertainty.LIKELY, "it writes the table's working copy"
        # The labels of another step outweigh a shared account or a mention.
        named = [
            job
            for job in having([("names", table), ("names", f"{dataset}.{name}")])
            if not (steps and _step(job))
        ]
        likely, possible = MatchCertainty.LIKELY, MatchCertainty.POSSIBLE
        for job in named:
            if job.ref.user in writers:
                yield job, likely, "the usual writer ran it, and its error names the table"
        for job in named:
            yield job, possible, "its error names the table"
        for job in having(("user", writer) for writer in writers):
            if not (steps and _step(job)):
                yield job, possible, "the usual writer ran it, and it has no destination"


def _step(job: JobRow) -> MatchKey | None:
    for keys in STEP_LABELS:
        if all(key in job.labels for key in keys):
            return "step", *keys, *(job.labels[key] for key in keys)
    return None


def _match_keys(job: JobRow) -> Iterator[MatchKey]:
    yield "script", job.run_id
    if step := _step(job):
        yield step
    target = job.destination
    if target and not is_throwaway(target):
        if is_passing(target):
            yield "copy", target.partition("__dbt_")[0]
        return
    if job.statement == "SELECT" and not job.parent:
        return
    if job.ref.user:
        yield "user", job.ref.user
    for name in _DOTTED.findall(job.message or ""):
        yield "names", node_of(name.replace(":", "."))
