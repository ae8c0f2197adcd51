"""Everything that happened in an incident, in order: who, when and why."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo

from tablewatch.budget import Budget
from tablewatch.messages.commands import Accept, LiftSilence, Report, Silence
from tablewatch.messages.findings import Finding, Incident, Status
from tablewatch.names import Pattern, split_name
from tablewatch.state import Where
from tablewatch.state.actions import Action, actions_table
from tablewatch_console.incidents.session import Session
from tablewatch_detector.api import SCHEMA as DETECTOR_SCHEMA
from tablewatch_detector.api import Answer, ask, captured_for
from tablewatch_notifier import api as notifier
from tablewatch_notifier.api import Muting, Routing
from tablewatch_statuslog import api as statuslog
from tablewatch_statuslog.api import IncidentRecord

# Rows that were written before `Action.silence` existed have only these sentences.
_SILENCED = re.compile(r"silenced (.+) until \w+ (\d+ \w+ \d{4} \d\d:\d\d) \S+")
_LIFTED = "lifted the silence on "


@dataclass(frozen=True, slots=True)
class Step:
    """One line of a timeline. `by` is a person; without one, it was Tablewatch."""

    at: datetime
    event: str
    what: str
    by: str | None = None
    reason: str | None = None
    evidence: str | None = None


def timeline(session: Session, incident: IncidentRecord) -> list[Step]:
    """The log, the alerts, people's commands and the captured evidence, oldest first."""
    actions = _actions(session, incident)
    steps = [
        *_transitions(session, incident),
        *_triage(session, incident),
        *map(_step, actions),
        *_silences(session, incident, {action.command_id for action in actions}),
        *_quiet_windows(session, incident),
        *_alerts(session, incident),
    ]
    # A person's command comes before the transition that it made, which bears the same time.
    return sorted(steps, key=lambda step: (step.at, step.by is None))


def answers_in_words(answers: Sequence[Answer]) -> str:
    """The five questions, each with its answer and the facts behind it."""
    lines = []
    for each in answers:
        lines.append(f"{each.number}. {each.question} {each.reply.capitalize()}: {each.reason}")
        lines += (f"   {detail}" for detail in (*each.details, each.link) if detail)
    return "\n".join(lines)


def _transitions(session: Session, incident: IncidentRecord) -> Iterator[Step]:
    for row in filter(None, (incident.opened, incident.ended)):
        what = row.reason
        if row.cause and row is incident.opened:
            what += f" (it began upstream, at {row.cause})"
        if row.noticed_at - row.happened_at >= timedelta(minutes=1):
            what += f" (noticed {session.time(row.noticed_at)})"
        yield Step(row.happened_at, row.event.value, what, evidence=row.evidence)


def _as_opened(incident: IncidentRecord) -> Incident:
    row = incident.opened
    finding = Finding(
        table=row.table_name,
        check=row.check_name,
        status=Status(row.event),
        tier=row.tier,
        reason=row.reason,
    )
    return Incident(
        id=incident.id, finding=finding, opened_at=row.happened_at, noticed_at=row.noticed_at
    )


def _triage(session: Session, incident: IncidentRecord) -> Iterator[Step]:
    if session.store.head(DETECTOR_SCHEMA, Budget()) is None:
        return
    row = captured_for(session.store, _as_opened(incident), Budget())
    # What was captured after the end belongs to a later incident.
    if row and not (incident.ended and row.captured_at >= incident.ended.noticed_at):
        answers = answers_in_words(ask(row.evidence, session.zone))
        yield Step(row.captured_at, "triage", row.result, evidence=answers)


def _actions(session: Session, incident: IncidentRecord) -> list[Action]:
    own = Where(notifier.ACTIONS.c.incident_id, "=", incident.id)
    actions = [
        *session.lookup.rows(statuslog.SCHEMA, statuslog.ACTIONS, own),
        *session.lookup.rows(notifier.SCHEMA, notifier.ACTIONS, own),
    ]
    # The detector records an action by table, often without an incident's id.
    of_table = (
        Where(notifier.ACTIONS.c.table_name, "=", incident.table),
        Where(notifier.ACTIONS.c.asked_at, ">=", incident.opened.noticed_at),
    )
    for action in session.lookup.rows(DETECTOR_SCHEMA, actions_table("detector"), *of_table):
        in_time = not incident.ended or action.asked_at <= incident.ended.noticed_at
        fits = not (incident.is_reported and action.kind == Accept.kind)
        if action.incident_id == incident.id or (not action.incident_id and in_time and fits):
            actions.append(action)
    return actions


def _step(action: Action) -> Step:
    return Step(
        action.asked_at,
        action.kind.replace("_", " "),
        action.outcome if action.applied else f"refused: {action.outcome}",
        action.asked_by,
        action.reason or None,
        None if action.kind == Report.kind else action.evidence,  # The log has the report.
    )


def _silences(session: Session, incident: IncidentRecord, listed: set[str]) -> Iterator[Step]:
    """The silences on its table or cause that were not recorded against the incident itself."""
    kinds = Where(notifier.ACTIONS.c.kind, "IN", [Silence.kind, LiftSilence.kind])
    rows = session.lookup.rows(notifier.SCHEMA, notifier.ACTIONS, kinds)
    actions = {row.command_id: row for row in rows if row.applied}
    noticed, end = (
        incident.opened.noticed_at,
        incident.ended.noticed_at if incident.ended else session.now(),
    )
    names = [split_name(name) for name in (incident.table, incident.opened.cause) if name]
    for action in actions.values():
        silence = action.kind == Silence.kind and (
            action.silence or _from_old_row(action, session.zone)
        )
        if not silence or not any(Pattern.parse(silence.pattern).covers(*name) for name in names):
            continue
        until = silence.until
        lifts = [each for each in actions.values() if _lifts(each, silence)]
        lift = min(lifts, key=lambda each: each.asked_at, default=None)
        if action.asked_at <= end and noticed < (lift.asked_at if lift else until):
            if action.command_id not in listed:
                yield _step(action)
            if lift and lift.command_id not in listed and lift.asked_at <= end:
                yield _step(lift)


def _lifts(action: Action, silence: Silence) -> bool:
    if action.silence:
        return action.kind == LiftSilence.kind and action.silence.id == silence.id
    in_time = silence.at <= action.asked_at < silence.until
    return in_time and action.outcome == _LIFTED + silence.pattern


def _from_old_row(action: Action, zone: tzinfo) -> Silence | None:
    """The sentence gives only the minute, so the silence is taken to last to that minute's end."""
    if not (found := _SILENCED.fullmatch(action.outcome)):
        return None
    minute = datetime.strptime(found[2], "%d %b %Y %H:%M").replace(tzinfo=zone, fold=1)
    until = minute + timedelta(minutes=1)
    return Silence(
        id=action.command_id, at=action.asked_at, by=action.asked_by, pattern=found[1], until=until
    )


def _quiet_windows(session: Session, incident: IncidentRecord) -> Iterator[Step]:
    noticed = incident.opened.noticed_at
    for index, window in enumerate(session.config.quiet_windows):
        end = window.ends_at(noticed, session.zone)
        if end and Muting([(window.tables, window.tiers)]).mutes(_as_opened(incident).finding):
            place = session.config.place("quiet_windows", index)
            what = f"by today's config ({place}), alerts were held back until {session.time(end)}"
            yield Step(noticed, "quiet window", what, reason=window.reason)


def _alerts(session: Session, incident: IncidentRecord) -> Iterator[Step]:
    def history(*where: Where) -> list[notifier.AlertRow]:
        since = Where(
            notifier.ALERT_HISTORY.c.recorded_at,
            ">=",
            incident.opened.noticed_at - timedelta(hours=1),
        )
        return session.lookup.rows(notifier.SCHEMA, notifier.ALERT_HISTORY, since, *where)

    sent = history(Where(notifier.ALERT_HISTORY.c.incident_id, "=", incident.id))
    for row in sent:
        yield Step(row.recorded_at, "told", f"{row.destination}: {row.news} ({row.form})")
    # A failure is recorded for a destination, not for the incidents that were waiting.
    rows = session.lookup.rows(
        notifier.SCHEMA, notifier.TRACKED, Where(notifier.TRACKED.c.incident_id, "=", incident.id)
    )
    routed = Routing.of(session.config).audience(rows[0].incident.finding) if rows else {}
    ours = {*routed, *(row.destination for row in sent)}
    last = (
        max([incident.ended.noticed_at, *(r.recorded_at for r in sent)])
        if incident.ended
        else session.now()
    )
    for row in history(Where(notifier.ALERT_HISTORY.c.error, "IS NOT NULL")):
        if row.destination in ours and incident.opened.noticed_at <= row.recorded_at <= last:
            what = f"a message to {row.destination} did not arrive: {row.error}"
            yield Step(row.recorded_at, "not delivered", what)
