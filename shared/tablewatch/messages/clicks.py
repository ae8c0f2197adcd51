"""A click on one of an alert's buttons, and the encoding of a button's value."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from typing import ClassVar

from tablewatch.messages.commands import Command

_THREAD = "thread"
_VALUE = re.compile(r"(acknowledge|snooze|expected) (\d{1,7}) ([\w,-]+)")


class Choice(StrEnum):
    """What a button asks for."""

    ACKNOWLEDGE = "acknowledge"
    SNOOZE = "snooze"
    EXPECTED = "expected"


@dataclass(frozen=True, slots=True, kw_only=True)
class Click(Command):
    """For the notifier, which knows which of a message's incidents are still open."""

    kind: ClassVar[str] = "click"
    choice: Choice
    seconds: int = 0
    """How long an acknowledgement or a snooze lasts."""
    incident_ids: tuple[str, ...] = ()
    """With none, every incident that was announced in `thread`."""
    thread: str = ""
    """`channel ID/timestamp` of the message, or of its parent."""
    reply_url: str | None = None
    """Slack's `response_url`, for a reply that only the person who clicked sees."""


def button_value(choice: Choice, length: timedelta, incident_ids: Sequence[str]) -> str:
    """The value of a button. With no ids, it stands for the message's thread."""
    return f"{choice} {length.total_seconds():.0f} {','.join(incident_ids) or _THREAD}"


def read_button_value(value: str) -> tuple[Choice, int, tuple[str, ...]]:
    """The choice, seconds and incident ids of `button_value`; raises ValueError for other text."""
    if not (found := _VALUE.fullmatch(value)):
        raise ValueError("not the value of one of our buttons")
    ids = () if found[3] == _THREAD else tuple(found[3].split(","))
    return Choice(found[1]), int(found[2]), ids
