"""Recording how pipelines' runs ended, and publishing their findings at once."""

import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from google.cloud.bigquery import Client

from tablewatch.budget import Budget
from tablewatch.clients.dataform import Dataform
from tablewatch.config import Config
from tablewatch.errors import Unavailable, UnusableMessage
from tablewatch.messages.commands import Accept
from tablewatch.messages.events import Findings, PipelineEvent
from tablewatch.messages.findings import ACCESS, Tier
from tablewatch.state import Decision, Head, Owner
from tablewatch.state.actions import Effect, perform
from tablewatch.state.batching import Batcher
from tablewatch.times import Clock
from tablewatch_detector import pipelines
from tablewatch_detector.between_scans.event_batches import EventBatches
from tablewatch_detector.between_scans.ignored_events import IgnoredEventCounter
from tablewatch_detector.between_scans.republishing import timestamp_after
from tablewatch_detector.between_scans.run_findings import run_findings
from tablewatch_detector.pipelines import NotARun, RunOutcome, Runs
from tablewatch_detector.pipelines.ingest import Ingest, manifest_outcomes, manifest_revisions
from tablewatch_detector.state.detector import AccessProblem, DetectorHead
from tablewatch_detector.state.inbox import InboxRow
from tablewatch_detector.state.tables import ACTIONS, EVENTS_SCHEMA, EventsHead

log = logging.getLogger(__name__)

_MAX_AHEAD = timedelta(days=1)  # Leaves room for a local time that is given without its zone.


class RunLog:
    """Commits a run's outcome first, and only then timestamps and publishes its findings.

    A scan that began after that time has read the outcome. One that began before it is older than
    the findings, so the statuslog does not let it undo them.
    """

    def __init__(
        self, scans: Owner[DetectorHead], clock: Clock, sleep: Callable[[float], None]
    ) -> None:
        self._scans, self._store, self._clock = scans, scans.store, clock
        self._owner = Owner(scans.store, EVENTS_SCHEMA, sleep)
        self._dataform = Dataform()
        self._configs = pipelines.DataformConfigs(self._dataform)
        self._warned: set[str] = set()
        self._manifests: dict[str, str] = {}
        self.ignored = IgnoredEventCounter(self._owner)
        self.batches = EventBatches(self._owner, clock)
        self._urgent: Batcher[RunOutcome] = Batcher()

    def event(self, event: PipelineEvent, config: Config, budget: Budget) -> list[Findings]:
        """Record a log entry, a transfer's notification or an OpenLineage event.

        Of concurrent events that are committed together, one returns the findings of all.
        """
        parsed = pipelines.parse_message(event.data, config.billing_project)
        if isinstance(parsed, NotARun) and not parsed.hops:
            if not parsed.expected:
                self.ignored.add(parsed.reason, self._clock(), budget.share(0.1))
            return []
        at = parsed.hops[0].at if isinstance(parsed, NotARun) else parsed.at
        if refusal := _from_the_future(at, self._clock()):
            raise UnusableMessage(refusal)
        outcome = None
        if not isinstance(parsed, NotARun):
            outcome = pipelines.enrich(parsed, self._dataform, budget.share(0.3))
        if row := InboxRow.of(outcome, parsed.hops, self._clock()):
            self.batches.append(row, budget)
        if not (outcome and self.batches.is_urgent(outcome)):
            return []

        def apply(outcomes: list[RunOutcome]) -> list[Findings]:
            return self._publish(self.batches.apply(outcomes, config, budget), config, budget)

        return self._urgent.submit(outcome, apply, budget) or []

    def poll_dataform(self, config: Config, client: Client, budget: Budget) -> list[AccessProblem]:
        """Record the failures that Dataform does not log, for the scan that follows to report.

        Returns the projects that use Dataform and could not be read. Where nothing shows that a
        project uses it, a refusal is only a warning.
        """
        now, reading = self._clock(), budget.share(0.1)
        try:
            projects = pipelines.dataform_projects(config, client, reading)
        except Unavailable as error:
            log.warning("cannot look for Dataform repositories: %s", error)
            return []  # The scan fails to list them too, and reports it.
        read = {project: self._configs.read(project, now, reading) for project in projects}
        unread = {project: str(error) for project, (_, error) in read.items() if error}
        outcomes = [outcome for found, _ in read.values() for outcome in found]
        if not (outcomes or unread):
            return []
        runs = self._record_polled(outcomes, config, budget)
        scopes = {scope for scope, _ in (*runs.failures, *runs.successes)}
        problems = []
        for project, problem in unread.items():
            reason = (
                f"cannot read Dataform in {project}, so a failed compilation or a schedule that "
                f"cannot start would go unnoticed: {problem}"
            )
            has_runs = any(scope.startswith(f"{project}.dataform.") for scope in scopes)
            if has_runs or self._configs.has_repositories(project):
                subject = f"dataform://{project}"
                problems.append(
                    AccessProblem(
                        subject=subject,
                        check_name=ACCESS,
                        reason=reason,
                        tier=Tier.WARNING,
                        since=now,
                    )
                )
            elif project not in self._warned:
                self._warned.add(project)
                log.warning(
                    "%s. If it has no Dataform, add %s.dataform to `ignore`", reason, project
                )
        return problems

    def retire_dropped(self, config: Config, budget: Budget) -> None:
        """If a manifest in the config has changed, end the failures of what it no longer lists."""
        if (revisions := manifest_revisions(config)) == self._manifests:
            return
        try:
            if self._store.head(EVENTS_SCHEMA, budget):
                failing = {each.scope for each in Runs.load(self._store, budget).open_failures()}
                if outcomes := manifest_outcomes(config, failing, self._clock()):
                    self._record_polled(outcomes, config, budget)
        except Unavailable as error:
            log.warning("could not compare the open failures with dbt's manifest: %s", error)
        else:
            self._manifests = revisions

    def _record_polled(
        self, outcomes: Sequence[RunOutcome], config: Config, budget: Budget
    ) -> Runs:
        def record(head: Head[EventsHead]) -> Decision[EventsHead, Runs]:
            now = self._clock()
            old = Runs.load(self._store, budget)
            new = old.record_all(outcomes, now, config.error_text).tidied(now, config.error_text)
            same = (new.failures, new.tests) == (old.failures, old.tests)
            if same and new.successes.keys() <= old.successes.keys():
                return Decision(new)  # One more success of a healthy pipeline needs no commit.
            return Decision(new, head.memo, new.changes_from(old))

        return self._owner.transact(record, budget)

    def ingest(self, command: Ingest, config: Config, budget: Budget) -> list[Findings]:
        """Record the outcomes that `tablewatch ingest` read from a file."""
        now, subjects = self._clock(), {each.subject for each in command.outcomes}

        def effect(head: Head[EventsHead]) -> Effect[EventsHead]:
            old = Runs.load(self._store, budget)
            if command.outcomes and all(
                o.at < now - pipelines.REMEMBERED for o in command.outcomes
            ):
                return Effect(
                    f"the run ended on {command.outcomes[0].at:%Y-%m-%d}, and runs are remembered "
                    f"for {pipelines.REMEMBERED.days} days, so it may have been made up for since"
                )
            for outcome in command.outcomes:
                if refusal := _from_the_future(outcome.at, now):
                    return Effect(refusal)
            new = old.record_all(command.outcomes, now, config.error_text)
            new = new.tidied(now, config.error_text)
            return Effect(
                command.in_words(),
                head.memo,
                new.changes_from(old),
                [(None, name) for name in sorted(subjects | new.touched(command.outcomes, now))],
            )

        perform(self._owner, ACTIONS, command, effect, now, budget)
        runs = Runs.load(self._store, budget)
        tested = {test.table for test in runs.tests.values() if test.subject in subjects}
        return self._publish(subjects | tested, config, budget)

    def accept(self, command: Accept, config: Config, budget: Budget) -> list[Findings]:
        """End the failures of a pipeline that will not run again, or of tests on a table."""
        now = self._clock()

        def effect(head: Head[EventsHead]) -> Effect[EventsHead]:
            old = Runs.load(self._store, budget)
            new = old.accept(command.table, command.at, command.checks)
            if all(map(new.is_open, old.open_failures())):
                return Effect("nothing to accept: it had no open failure by then")
            changes = new.tidied(now, config.error_text).changes_from(old)
            return Effect("accepted its failure, with no later run", head.memo, changes)

        perform(self._owner, ACTIONS, command, effect, now, budget)
        tests = Runs.load(self._store, budget).tests.values()
        tested = {test.table for test in tests if test.subject == command.table}
        return self._publish({command.table, *tested}, config, budget)

    def _publish(self, names: Collection[str], config: Config, budget: Budget) -> list[Findings]:
        def decide(head: Head[EventsHead]) -> Decision[EventsHead, list[Findings]]:
            scanned_at = self._scans.head(budget).memo.observed_at
            at = timestamp_after(self._clock(), head.memo.restated_at, scanned_at)
            messages = run_findings(names, self._store, config, at, budget)
            return Decision(messages, replace(head.memo, restated_at=at))

        return self._owner.transact(decide, budget) if names else []


def _from_the_future(at: datetime, now: datetime) -> str | None:
    """Why a run dated in the future is refused: it would outrank every real run until then."""
    if at - now <= _MAX_AHEAD:
        return None
    return f"the run is dated {at.isoformat()}, in the future: check the clock where it ran"
