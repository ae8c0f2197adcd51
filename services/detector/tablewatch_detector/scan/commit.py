"""The last step of a scan: store what changed, despite commands and scans that ran meanwhile."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from tablewatch.budget import Budget
from tablewatch.messages.findings import Finding
from tablewatch.state import Change, Decision, Head, Owner
from tablewatch_detector import pipelines, triage
from tablewatch_detector.observations import Observations
from tablewatch_detector.scan.explaining import Explanation, explain
from tablewatch_detector.scan.inputs import ScanInputs, load_state
from tablewatch_detector.scan.judge import Judgement, judge
from tablewatch_detector.scan.slices import next_boundaries
from tablewatch_detector.state.detector import AccessProblem, DetectorHead, DetectorState
from tablewatch_detector.state.lineage import LineageState


@dataclass(frozen=True, slots=True)
class ScanContext:
    """Everything that a scan has read, which is enough to judge again without reading."""

    inputs: ScanInputs
    seen: Observations
    state: DetectorState
    lineage: LineageState
    access_problems: Sequence[AccessProblem]

    def findings(self, judgement: Judgement) -> list[Finding]:
        """The findings on tables, and then those of pipelines and their tests."""
        rulebook = self.inputs.rulebook
        labels = {name: profile.labels for name, profile in judgement.state.profiles.items()}
        of_runs = pipelines.findings(self.lineage.runs, rulebook, rulebook.config.timezone, labels)
        return [*judgement.findings, *of_runs]

    def explain(self, judgement: Judgement) -> Explanation:
        """The cause or the impact of each problem."""
        profiles, rulebook, now = judgement.state.profiles, self.inputs.rulebook, self.inputs.now
        return explain(self.findings(judgement), profiles, self.lineage, rulebook, now)


def commit(
    owner: Owner[DetectorHead],
    loaded_version: int,
    context: ScanContext,
    judgement: Judgement,
    explanation: Explanation,
    evidence: Sequence[triage.CapturedEvidence],
    budget: Budget,
) -> tuple[Judgement, Explanation]:
    """Commit, and return the final result, judged again if an `accept` came meanwhile."""
    inputs, loaded, now = context.inputs, context.inputs.state.memo, context.inputs.now

    def decide(head: Head[DetectorHead]) -> Decision[DetectorHead, tuple[Judgement, Explanation]]:
        stored, stored_lineage, latest = inputs.state, inputs.stored_lineage, head.memo
        judged, explained = judgement, explanation
        if head.version != loaded_version:
            stored, stored_lineage = load_state(owner.store, latest, budget)
        if latest.acceptances != loaded.acceptances:
            state = _with_acceptances(context.state, stored)
            problems = context.access_problems
            judged = judge(context.seen, state, inputs.rulebook, now, problems, inputs.lineage)
            explained = context.explain(judged)
        explained = explained.with_triage(evidence)
        if (at := latest.observed_at) and at != loaded.observed_at and at >= now:
            # A newer scan has committed, or this one has and the reply was lost.
            return Decision((judged, explained))
        new_head = replace(
            judged.state.memo,
            traced=context.state.memo.traced,
            cuts=next_boundaries(context.seen, loaded.cuts),
            acceptances=latest.acceptances,
            restated_at=latest.restated_at,
        )
        changes = [
            *judged.state.changes_from(stored),
            *explained.stored_in(context.lineage).changes_from(stored_lineage),
            # Compared with what was first loaded, to keep the edges that events have added since.
            *context.lineage.lineage.changes_from(inputs.stored_lineage.lineage),
            Change(triage.EVIDENCE, evidence),
        ]
        return Decision((judged, explained), new_head, changes)

    return owner.transact(decide, budget)


def _with_acceptances(state: DetectorState, stored: DetectorState) -> DetectorState:
    """The state, with the profiles that `accept` has changed since it was loaded."""
    accepted = {
        name: profile
        for name, profile in stored.profiles.items()
        if name in state.profiles and profile.accepted_at != state.profiles[name].accepted_at
    }
    return replace(state, profiles={**state.profiles, **accepted})
