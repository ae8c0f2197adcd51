"""Did it run? A job that wrote the table in the window or, if there is none, the reason."""

from tablewatch_detector.triage.answers import (
    FormatTime,
    Reply,
    ReplyWithReason,
    attempt_phrase,
    input_phrase,
    job_phrase,
)
from tablewatch_detector.triage.evidence import Evidence, ScheduledWriter, ScheduleState


def answer(evidence: Evidence, when: FormatTime) -> ReplyWithReason:
    """Yes for a job that started, even if it failed; no only where jobs are known to write it."""
    gaps = [gap for gap in (evidence.jobs_problem, evidence.attempts_problem) if gap]
    if run := evidence.run:
        ended = when(run.job.ended or run.job.created)
        return ReplyWithReason(
            Reply.YES, f"{job_phrase(run.job)} completed {ended}", gaps, run.job.url
        )
    if evidence.sure_attempts:
        latest = max(evidence.sure_attempts, key=lambda each: each.job.created)
        if latest.refused or latest.state == "PENDING":
            return ReplyWithReason(Reply.NO, attempt_phrase(latest, when), gaps, latest.job.url)
        reason = f"{job_phrase(latest.job)} started {when(latest.job.created)}"
        return ReplyWithReason(Reply.YES, reason, gaps, latest.job.url)
    if evidence.failed_pipelines:
        return ReplyWithReason(
            Reply.YES, "its pipeline reported a run, though no job wrote it", gaps
        )
    if not evidence.overdue and evidence.last_write:
        reason = f"it was written {when(evidence.last_write)}, though by no job that can be seen"
        return ReplyWithReason(Reply.YES, reason, gaps)
    return _no_job_ran(evidence, when, gaps)


def _no_job_ran(evidence: Evidence, when: FormatTime, gaps: list[str]) -> ReplyWithReason:
    inputs = [input_phrase(each, when) for each in evidence.inputs if each.status is not None]
    late = [input_phrase(e, when) for e in evidence.inputs if e.status and e.status.is_problem]
    if not (previous := evidence.previous):
        if gaps or evidence.history_start is None:
            return ReplyWithReason(Reply.UNKNOWN, "; ".join(gaps), late)
        reason = (
            f"no job in {', '.join(evidence.projects)} has written it since at least "
            f"{when(evidence.history_start)}; it may be streamed, or written from a project that "
            "the config's job_projects does not list"
        )
        return ReplyWithReason(Reply.UNKNOWN, reason, late)
    silence = f"no job has written it since {when(previous.job.ended or previous.job.created)}"
    details = [f"the last was {job_phrase(previous.job)}", *gaps]
    schedule, link = evidence.schedule, previous.job.url
    if schedule and schedule.state in (ScheduleState.PAUSED, ScheduleState.DELETED):
        return ReplyWithReason(
            Reply.NO, f"{_schedule_phrase(schedule)}, and {silence}", details + late, link
        )
    details += [_schedule_phrase(schedule)] if schedule else []
    if evidence.open_attempts or evidence.attempts_problem:
        unknown = evidence.attempts_problem or "a job that did not complete may have been meant to"
        return ReplyWithReason(Reply.UNKNOWN, f"{silence}, but {unknown}", details + late, link)
    details.append("no job for it was refused or is queued")
    if late:
        return ReplyWithReason(Reply.NO, f"{silence}, and {late[0]}", details + late[1:], link)
    return ReplyWithReason(Reply.NO, silence, details + inputs, link)


def _schedule_phrase(schedule: ScheduledWriter) -> str:
    if schedule.state is ScheduleState.UNKNOWN:
        return f"whether {schedule.name} is paused is unknown: {schedule.problem}"
    state = "was deleted" if schedule.state is ScheduleState.DELETED else f"is {schedule.state}"
    return f"{schedule.name} {state}"
