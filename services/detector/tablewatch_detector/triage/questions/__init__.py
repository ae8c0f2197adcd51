"""From evidence to five answers, and from those to one line. Texts give times, not durations."""

from collections.abc import Sequence
from datetime import tzinfo
from functools import partial

from tablewatch.messages.findings import FRESHNESS
from tablewatch.text import cut
from tablewatch.times import describe_time, time_tag
from tablewatch_detector.triage.answers import Answer, FormatTime, Reply
from tablewatch_detector.triage.evidence import Evidence
from tablewatch_detector.triage.questions import consumed, failed, ran, read, wrote

# Each question, the function that answers it, and the reply that means a problem.
_QUESTIONS = (
    ("Did it run?", ran.answer, Reply.NO),
    ("Did it fail?", failed.answer, Reply.YES),
    ("Did it read what it should?", read.answer, Reply.NO),
    ("Did it write what it should?", wrote.answer, Reply.NO),
    ("Is the consumer reading it?", consumed.answer, Reply.NO),
)
_MAX_LINE_BYTES = 500


def ask(evidence: Evidence, zone: tzinfo) -> list[Answer]:
    """The five answers, in order."""
    return _answers(evidence, partial(describe_time, zone=zone))


def diagnosis(evidence: Evidence, check: str) -> str | None:
    """The cause for an alert: the first answer that goes wrong, unless it repeats the finding."""
    wrong = first_wrong(_answers(evidence, time_tag))
    # Question 4 is a cause only for a stale table whose job did run; other checks say
    # themselves what was written wrongly. Question 5 is never a cause.
    last = 4 if check == FRESHNESS and evidence.run else 3
    return cut(wrong.reason, _MAX_LINE_BYTES) if wrong and wrong.number <= last else None


def _answers(evidence: Evidence, when: FormatTime) -> list[Answer]:
    answers = []
    for number, (question, answer, bad) in enumerate(_QUESTIONS, 1):
        found = answer(evidence, when)
        answers.append(
            Answer(
                number=number,
                question=question,
                reply=found.reply,
                wrong=found.reply is bad,
                reason=found.reason,
                details=tuple(found.details),
                link=found.link,
            )
        )
    return answers


def first_wrong(answers: Sequence[Answer]) -> Answer | None:
    """The first question that goes wrong. An unknown before it has not been ruled out."""
    return next((answer for answer in answers if answer.wrong), None)


def result_line(answers: Sequence[Answer]) -> str:
    """The first question that goes wrong and, if an earlier one is unknown, that one too."""
    wrong = first_wrong(answers)
    before = answers[: wrong.number - 1] if wrong else answers
    # BI caches can never be seen, so an unknown on the last question is not worth saying.
    unknown = next((each for each in before[:4] if each.reply is Reply.UNKNOWN), None)
    parts = [_sentence(each) for each in (wrong, unknown) if each]
    return " ".join(parts) or "It ran, did not fail, and its inputs and row count look right."


def _sentence(answer: Answer) -> str:
    reason = cut(answer.reason.rstrip("."), _MAX_LINE_BYTES)
    return f"{answer.question} {answer.reply.capitalize()}: {reason}."
