"""Did it write what it should? The rows written against the usual, and which partitions."""

from functools import partial

from tablewatch.messages.findings import Status
from tablewatch.text import counted
from tablewatch_detector.checks.volume.verdict import STILL_LEARNING
from tablewatch_detector.triage.answers import (
    FormatTime,
    Reply,
    ReplyWithReason,
    usual_phrase,
    why_no_run,
)
from tablewatch_detector.triage.evidence import Evidence

_rows = partial(counted, noun="row")


def answer(evidence: Evidence, when: FormatTime) -> ReplyWithReason:
    """By the job's own count where it has one, and else by the checks on its rows."""
    run, usual = evidence.run, evidence.usual_rows
    volume = [f"the volume check says: {evidence.volume_reason}"] if evidence.volume_reason else []
    partitions = _partitions(evidence)
    written, amount = run.rows_written if run else None, []
    if run and written is not None:
        deleted = f" and deleted {run.rows_deleted:,}" if run.rows_deleted else ""
        against = usual_phrase(usual, _rows) if usual else "too few earlier runs to compare with"
        amount = [f"it wrote {_rows(written)}{deleted}; {against}"]
        if (usual and not usual.is_near(written)) or (evidence.overdue and not written):
            return ReplyWithReason(Reply.NO, amount[0], partitions + volume)
    if evidence.volume_status is Status.FAILING:
        return ReplyWithReason(Reply.NO, evidence.volume_reason or "", amount + partitions)
    if evidence.broken_schema:
        reason = f"its columns changed: {evidence.broken_schema}"
        return ReplyWithReason(Reply.NO, reason, amount + partitions + volume)
    if [partition.id for partition in evidence.partitions] == ["__NULL__"]:
        reason = "it wrote only rows whose partitioning column is NULL"
        return ReplyWithReason(Reply.NO, reason, amount + partitions)
    if evidence.unusual_values:
        failed = [f"its rows fail {name}" for name in evidence.failed_checks]
        details = failed + amount + partitions + volume
        return ReplyWithReason(Reply.NO, evidence.unusual_values, details)
    if evidence.failed_checks:
        reason = f"its rows fail {', '.join(evidence.failed_checks)}"
        return ReplyWithReason(Reply.NO, reason, amount + partitions + volume)
    if evidence.overdue:
        if run is None:
            return ReplyWithReason(Reply.UNKNOWN, why_no_run(evidence))
        reason = f"the job of {when(run.job.created)} completed, yet the table has no newer data"
        return ReplyWithReason(Reply.NO, reason, amount + partitions)
    if amount:
        return ReplyWithReason(
            Reply.YES if usual else Reply.UNKNOWN, amount[0], partitions + volume
        )
    # A volume check that is still learning passes anything but an emptied table.
    if evidence.volume_status is Status.OK and evidence.volume_reason != STILL_LEARNING:
        return ReplyWithReason(Reply.YES, volume[0], partitions)
    reason = "job history counts rows only for DML" if run else why_no_run(evidence)
    return ReplyWithReason(Reply.UNKNOWN, reason, partitions + volume)


def _partitions(evidence: Evidence) -> list[str]:
    if evidence.partitions_problem:
        return [f"which partitions it wrote is unknown: {evidence.partitions_problem}"]
    if not evidence.partitions:
        return []
    names = [f"{each.id} (holds {_rows(each.rows)})" for each in evidence.partitions]
    if rest := evidence.partition_count - len(names):
        names.append(f"and {rest:,} more")
    return [f"partitions written: {', '.join(names)}"]
