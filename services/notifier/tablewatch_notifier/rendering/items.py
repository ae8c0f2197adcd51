"""What a message says about one incident, besides its headline."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta, tzinfo

from tablewatch.messages.commands import Advise
from tablewatch.messages.findings import (
    ACCESS,
    CONFIG,
    FRESHNESS,
    PIPELINE,
    Ending,
    Event,
    Finding,
    Status,
    Tier,
)
from tablewatch.names import console_url, page_url
from tablewatch.text import counted, cut, one_line
from tablewatch.times import describe_duration, describe_window, fill_time_tags, time_tag
from tablewatch_notifier.rendering.facts import (
    action,
    facts,
    handle,
    is_expectable,
    sentence,
    some_names,
    tier_note,
)
from tablewatch_notifier.rendering.headlines import ended_label, headline
from tablewatch_notifier.summary import (
    STABLE_AFTER,
    ButtonTarget,
    Entry,
    Item,
    News,
    OnCallResponse,
    has_long_evidence,
)

_CODE_BYTES = 2500
_URL_LENGTH = 1200
_WITHOUT_YEAR = timedelta(days=180)
_HOW_IT_ENDED = {
    Event.ACCEPTED: "Taken as the new normal, not repaired,",
    Event.GONE: "Closed without a repair",
    Event.RETIRED: "Closed without a repair",
}
_BUSY_DAY = "If it was a busy day, accept them, and list the next in the config's busy_days."
_FIXED = {
    ACCESS: "Readable again",
    CONFIG: "The config is usable again",
    PIPELINE: "Succeeded",
    "volume": "It has the expected number of rows again",
    "schema": "It has the expected columns again",
    "values": "Its values are as expected again",
}


@dataclass(frozen=True, slots=True)
class ItemWriter:
    """Words for one incident, as of the moment when the warehouse was last read."""

    as_of: datetime
    zone: tzinfo
    dashboard_url: str | None
    editing: bool = False
    """The words replace an alert's, so they say all that it did."""
    brief: bool = False
    """The message lists many incidents, so each has less small print."""
    times: dict[str, int] = field(default_factory=dict)
    """Each time that has been written so far, as epoch seconds."""

    def item(self, entry: Entry, below: Sequence[Entry]) -> Item:
        """The incident, and in short those `below` it that it explains."""
        finding = entry.incident.finding
        item = Item(
            subject=one_line(finding.table),
            headline=headline(entry),
            url=None if finding.check == CONFIG else _console_link(finding.table),
            tier=finding.tier,
            over=False,
            label=finding.tier.value,
            statement="",
        )
        if entry.ending:
            where = f"below {finding.cause}" if finding.cause else "downstream"
            return replace(
                item,
                over=True,
                label=ended_label(entry),
                statement=one_line(self._ending(entry, entry.ending)),
                remarks=(one_line(f"Also ended {where}: {some_names(below)}."),) if below else (),
            )
        details = [f"Owner: {finding.owner}"] if finding.owner else []
        if not self.brief:
            said = f"{finding.detail} {finding.diagnosis}"
            if finding.last_write and time_tag(finding.last_write) not in said:
                what = "Newest row" if finding.by_rows else "Last written"
                details.append(f"{what} {self.time(finding.last_write)}")
            details += tier_note(entry)
        item = replace(
            item,
            facts=tuple((label, self._text(text)) for label, text in facts(entry, below)),
            details=tuple(map(one_line, details)),
            links=self._links(finding),
        )
        if entry.advice:
            return replace(
                item, label="suspect", statement=one_line(self._advice(entry, entry.advice))
            )
        whole = entry.news.has_evidence or entry.news is News.EVIDENCE or self.editing
        reminds = finding.tier is Tier.CRITICAL and not finding.learned and not entry.responses
        return replace(
            item,
            statement=self._text(self._problem(entry)),
            remarks=_remarks(entry),
            action=action(entry),
            action_by_button=action(entry, by_button=True),
            responses=tuple(map(self._response, entry.responses)),
            incidents=(_reference(entry),),
            command=f"tablewatch ack {handle(entry)}"
            if reminds and entry.news is not News.JOINED
            else None,
            code=_code(finding) if whole else None,
            code_is_long=has_long_evidence(finding),
        )

    def rise(self, entries: Sequence[Entry]) -> Item:
        """One item for many tables that have more rows than usual."""
        first = self.item(entries[0], ())
        if first.over:
            statement = (
                f"No longer reported for having more rows than usual: {some_names(entries)}."
            )
        else:
            since = self.time(min(entry.incident.opened_at for entry in entries))
            statement = f"More rows than usual since {since}: {some_names(entries)}."
        responses = dict.fromkeys(each for entry in entries for each in entry.responses)
        return Item(
            subject=counted(len(entries), "table"),
            headline=f"that rose together: {first.label}" if first.over else "rose together",
            url=None,
            tier=first.tier,
            over=first.over,
            label=first.label,
            statement=one_line(statement),
            action=None if first.over else _BUSY_DAY,
            responses=tuple(map(self._response, responses))[:2],
            incidents=() if first.over else tuple(map(_reference, entries)),
        )

    def time(self, moment: datetime) -> str:
        """`Thu 24 Dec 06:20 CET`, with the year only if it is far off."""
        local = moment.astimezone(self.zone)
        year = f" {local.year}" if abs(self.as_of - moment) > _WITHOUT_YEAR else ""
        shown = f"{local:%a} {local.day} {local:%b}{year} {local:%H:%M %Z}"
        self.times[shown] = int(moment.timestamp())
        return shown

    def _text(self, text: str) -> str:
        return one_line(fill_time_tags(text, self.time))

    def _problem(self, entry: Entry) -> str:
        finding = entry.incident.finding
        if (
            finding.status is Status.STALE
            and finding.last_write
            and finding.expected
            and not finding.detail
        ):
            silence = describe_duration(self.as_of - finding.last_write)
            return f"Silent for {silence}; {finding.expected}."
        if finding.status is Status.GONE and finding.since and not finding.headline:
            return f"Queries that read it now fail; seen {self.time(finding.since)}."
        # The text of other checks may start with a name, which must stay as it is spelled.
        capital = finding.check in (ACCESS, CONFIG, FRESHNESS, PIPELINE, "volume")
        text = sentence(finding.detail or finding.reason, capital)
        flapping = entry.news is News.FLAPPING or entry.flapped  # Its headline names no check.
        return f"{finding.check}: {text}" if flapping and not capital else text

    def _advice(self, entry: Entry, advice: Advise) -> str:
        span = f"since {self.time(entry.incident.opened_at)}"
        if advice.window:
            start, end = advice.window.start, advice.window.end
            span = f"for {describe_window(start.astimezone(self.zone), end.astimezone(self.zone))}"
        return (
            f"Its data {span} is suspect, and so is whatever is built on it. "
            f"Next update from {advice.by} by {self.time(advice.next_update)}."
        )

    def _response(self, response: OnCallResponse) -> str:
        by = f" by {response.by}" if response.by else ""
        why = f": {response.reason}" if response.reason else ""
        return one_line(f"{response.kind}{by} until {self.time(response.until)}{why}")

    def _ending(self, entry: Entry, ending: Ending) -> str:
        finding = entry.incident.finding
        lasted = describe_duration(ending.at - entry.incident.opened_at)
        when = self.time(ending.at)
        closed_by_hand = finding.is_reported and ending.event is Event.ACCEPTED
        if closed_by_hand or (
            ending.event is Event.FIXED and (entry.advice or finding.is_reported)
        ):
            how = "nothing needed repair" if closed_by_hand else "the data is repaired"
            statement = f"All clear as of {when}: {how}. It was suspect for {lasted}."
        elif ending.event is not Event.FIXED:
            how = _HOW_IT_ENDED[ending.event] if ending.event else "No longer open"
            named = (
                f"{finding.check}: "
                if ending.event in (Event.GONE, Event.RETIRED) and finding.check != FRESHNESS
                else ""
            )
            statement = f"{named}{how} after {lasted}."
            if ending.renamed_to:
                statement += f" Queries that use the old name fail. It is now {ending.renamed_to}."
        elif entry.flapped:
            statement = f"Stopped flapping. It last recovered {when}."
        elif finding.status is Status.STALE and ending.how:
            statement = f"Up to date as of {when}: it {ending.how}. The outage lasted {lasted}."
        elif finding.status is Status.STALE and finding.by_rows:
            statement = f"Has recent rows again as of {when}. The outage lasted {lasted}."
        elif finding.status is Status.STALE:
            silence = describe_duration(ending.at - (finding.last_write or ending.at))
            aside = f" ({silence} without a write)" if finding.last_write else ""
            statement = f"Written again {when}. The outage lasted {lasted}{aside}."
        else:
            fixed = _FIXED.get(finding.check, f"{finding.check} passes again")
            fixed = "The table is back" if finding.status is Status.GONE else fixed
            statement = f"{fixed} as of {when}. The problem lasted {lasted}."
        if ending.by:
            verb = "Closed" if finding.is_reported else "Accepted"
            why = f": {ending.reason}" if ending.reason else ""
            statement = f"{sentence(f'{verb} by {ending.by}{why}')} {statement}"
        return statement + (" It has gone wrong again since." if entry.again else "")

    def _links(self, finding: Finding) -> tuple[tuple[str, str], ...]:
        page = page_url(self.dashboard_url, finding.table) if self.dashboard_url else None
        links = (("Runbook", finding.runbook), ("Dashboard", page))
        return tuple((label, url) for label, url in links if url and len(url) <= _URL_LENGTH)


def _code(finding: Finding) -> str | None:
    code = finding.evidence or ""
    if finding.check == PIPELINE and not has_long_evidence(finding):
        # Its errors are listed there again.
        said = finding.detail or finding.reason
        code = "\n".join(line for line in code.splitlines() if line not in said)
    return cut(code, _CODE_BYTES) or None


def _remarks(entry: Entry) -> tuple[str, ...]:
    remarks = []
    if entry.news is News.FLAPPING or entry.flapped:
        remarks.append(
            "It keeps failing and recovering. You will hear again once it has stayed one way "
            f"for {describe_duration(STABLE_AFTER)}."
        )
    elif entry.news is News.ALONE:
        remarks.append("What broke upstream no longer explains it.")
    if entry.incident.unverified:
        remarks.append("The latest scan could not check it.")
    return tuple(remarks)


def _reference(entry: Entry) -> ButtonTarget:
    finding = entry.incident.finding
    return ButtonTarget(
        id=entry.incident.id,
        table=finding.table,
        check=finding.check,
        expectable=is_expectable(finding),
    )


def _console_link(table: str) -> str | None:
    url = console_url(table)
    if url and len(url) > _URL_LENGTH:  # Too long for Slack to take: link to what holds it.
        return _console_link(table.rpartition(".")[0])
    return url
