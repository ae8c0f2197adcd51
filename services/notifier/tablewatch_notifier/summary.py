"""A message's content, before a channel formats it."""

from dataclasses import dataclass, field
from datetime import timedelta
from enum import StrEnum
from typing import Literal

from pydantic import AwareDatetime

from tablewatch.copying import record
from tablewatch.messages.commands import Advise
from tablewatch.messages.findings import PIPELINE, Affected, Ending, Finding, Incident, Tier

MOST_IN_FULL = 3
"""A message with more items than this shows each in brief."""
STABLE_AFTER = timedelta(hours=6)
"""A check that changes status faster than this is flapping, until it holds one this long."""


class News(StrEnum):
    """Why an incident is in a message."""

    OPENED = "opened"
    FLAPPING = "flapping"
    JOINED = "joined"  # It has a cause, and is told with that cause's alert or in its thread.
    ALONE = "alone"  # Its cause was fixed, and it has not caught up.
    ADVISED = "advised"
    RAISED = "raised"
    RENEWED = "renewed"  # A learned check found something new while its incident was open.
    REMINDER = "reminder"
    ENDED = "ended"
    STILL_OPEN = "still_open"  # Listed beside the news, in a digest or an edited alert.
    STRUCK = "struck"  # Shown as ended in the alert that first announced it.
    ANSWERED = "answered"  # Its alert is edited to show who acknowledged or silenced it.
    EVIDENCE = "evidence"  # Its long query or error text goes into its alert's thread.

    @property
    def announces(self) -> bool:
        """Whether it is told as an alert of its own."""
        return self in (News.OPENED, News.FLAPPING, News.ALONE)

    @property
    def has_evidence(self) -> bool:
        """Whether the finding's evidence goes with it."""
        return self.announces or self is News.RENEWED

    @property
    def is_addendum(self) -> bool:
        """Whether it only updates an alert, so that it delays no news and is not in the history."""
        return self in (News.STRUCK, News.ANSWERED, News.EVIDENCE)


class Form(StrEnum):
    """What sort of message it is."""

    ALERT = "alert"
    REPLY = "reply"
    DIGEST = "digest"
    EDIT = "edit"


@dataclass(frozen=True, slots=True, kw_only=True)
class OnCallResponse:
    """An acknowledgement or a silence that is in force."""

    kind: Literal["Acknowledged", "Silenced", "Snoozed"]
    by: str
    reason: str
    until: AwareDatetime


@record(kw_only=True)
class Entry:
    """One incident's part in a message."""

    news: News
    incident: Incident
    ending: Ending | None = None
    again: bool = False
    """It ended, but the same check has another incident open by now."""
    flapped: bool = False
    affected: tuple[Affected, ...] = ()
    """The downstream tables for which this destination gets it."""
    advice: Advise | None = None
    """Set where the destination is told only as a reader of the table."""
    responses: tuple[OnCallResponse, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class ButtonTarget:
    """What a button needs to know of an incident."""

    id: str
    table: str
    check: str
    expectable: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Item:
    """One incident in words. Every text is plain, and a channel must keep it so."""

    subject: str
    """The full name of the table, dataset or pipeline."""
    headline: str = ""
    """What happened, as a phrase that follows the name."""
    url: str | None
    tier: Tier
    over: bool
    label: str
    """A word or two: `critical`, `recovered`."""
    statement: str
    details: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()
    """Further sentences, a line each."""
    facts: tuple[tuple[str, str], ...] = ()
    """Label and text: the cause, who is affected, and why it has its tier."""
    action: str | None = None
    """What ends it."""
    action_by_button: str | None = None
    """The same for a message with buttons, where it differs."""
    responses: tuple[str, ...] = ()
    """Who acknowledged or silenced it, why, and until when."""
    incidents: tuple[ButtonTarget, ...] = ()
    """The open incidents that it stands for and that its reader may answer."""
    command: str | None = None
    """What to type to stop the reminders."""
    links: tuple[tuple[str, str], ...] = ()
    """Label and URL."""
    code: str | None = None
    """Something to paste: a query that shows the failing rows."""
    code_is_long: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class SummarySection:
    """The first items of a list, and how long the whole list is."""

    heading: str | None
    items: tuple[Item, ...]
    total: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Summary:
    """Everything that a message says."""

    title: str
    tier: Tier | None
    """The worst among its open incidents."""
    sections: tuple[SummarySection, ...] = ()
    notes: tuple[str, ...] = ()
    footer: str
    mentions: tuple[str, ...] = ()
    urgent: bool = False
    """Although a reply, it should also show in the channel."""
    action: str | None = None
    """What ends every item of the first section, when that is the same for all."""
    action_by_button: str | None = None
    """The same for a message with buttons, where it differs."""
    titles_first_item: bool = False
    """The title says what the first item's name and headline would."""
    buttons: bool = False
    """A channel that has buttons should show them."""
    only_code: bool = False
    """It is the reply that holds the items' long code."""
    times: dict[str, int] = field(default_factory=dict)
    """Each time that the texts show, in epoch seconds, for a channel that knows local time."""

    @property
    def items(self) -> list[Item]:
        """The items of all sections."""
        return [item for section in self.sections for item in section.items]


def has_long_evidence(finding: Finding) -> bool:
    """Whether it would push the rest of an alert off a phone's screen.

    A pipeline's gets more room, since it holds the link to the run.
    """
    text = finding.evidence or ""
    if finding.check == PIPELINE:
        return len(text) > 600
    return len(text) > 120 or text.count("\n") > 2
