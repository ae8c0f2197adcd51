"""The five answers, as records and as text."""

from collections.abc import Sequence
from dataclasses import asdict

import click

from tablewatch.text import one_line
from tablewatch_detector.api import Answer, Reply, first_wrong

FIELDS = ("number", "question", "answer", "wrong", "first_wrong", "reason", "details", "link")


def records(answers: Sequence[Answer]) -> list[dict[str, object]]:
    """Rows with `FIELDS`."""
    first = first_wrong(answers)
    return [{**asdict(a), "answer": a.reply, "first_wrong": a is first} for a in answers]


def lines(answers: Sequence[Answer]) -> list[str]:
    """Each question with its evidence, then where to start."""
    first, found = first_wrong(answers), []
    for each in answers:
        colour = "red" if each.wrong else "yellow" if each.reply is Reply.UNKNOWN else "green"
        reply = click.style(each.reply.capitalize(), fg=colour, bold=each is first)
        mark = "  <- start here" if each is first else ""
        found.append(f"{each.number}. {each.question} {reply}{mark}")
        # One job often answers two questions, and its link belongs with the one that goes wrong.
        link = None if first and each is not first and each.link == first.link else each.link
        found += (f"   {one_line(fact)}" for fact in (each.reason, link, *each.details) if fact)
    return [*found, "", _conclusion(answers)]


def _conclusion(answers: Sequence[Answer]) -> str:
    first = first_wrong(answers)
    before = answers[: first.number - 1] if first else answers
    unknown = ", ".join(str(each.number) for each in before if each.reply is Reply.UNKNOWN)
    doubt = f" Not ruled out: {unknown}." if unknown else ""
    if first:
        return f"Question {first.number} is the first that goes wrong.{doubt}"
    return f"No question is known to go wrong.{doubt}" if doubt else "No question goes wrong."
