"""Did it fail? The job, its error and a link."""

from tablewatch_detector.triage.answers import (
    FormatTime,
    Reply,
    ReplyWithReason,
    attempt_phrase,
    why_no_run,
)
from tablewatch_detector.triage.evidence import Attempt, Evidence


def answer(evidence: Evidence, when: FormatTime) -> ReplyWithReason:
    """Yes for a failure with no successful run after it, if it is likely to be the table's."""
    pipelines = [f"pipeline {text}" for text in evidence.failed_pipelines]

    def about(reply: Reply, attempt: Attempt) -> ReplyWithReason:
        others = [attempt_phrase(each, when) for each in evidence.attempts if each is not attempt]
        return ReplyWithReason(
            reply, attempt_phrase(attempt, when), others + pipelines, attempt.job.url
        )

    if failures := [each for each in evidence.sure_attempts if each.state == "DONE"]:
        return about(Reply.YES, failures[0])
    listed = [attempt_phrase(each, when) for each in evidence.attempts]
    if pipelines:
        return ReplyWithReason(Reply.YES, pipelines[0], pipelines[1:] + listed)
    if evidence.sure_attempts:
        return about(Reply.UNKNOWN, evidence.sure_attempts[0])
    if evidence.run:
        return ReplyWithReason(Reply.NO, "its latest job ended without an error", listed)
    if evidence.open_attempts:
        return about(Reply.UNKNOWN, evidence.open_attempts[0])
    if not evidence.projects:
        return ReplyWithReason(Reply.UNKNOWN, why_no_run(evidence))
    if evidence.attempts_problem or not evidence.previous:
        reason = evidence.attempts_problem or "whatever writes it leaves no job that can be seen"
        return ReplyWithReason(Reply.UNKNOWN, reason)
    return ReplyWithReason(
        Reply.NO, f"no job for it has failed since {when(evidence.window_start)}"
    )
