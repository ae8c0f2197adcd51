"""Who was told of a table's incidents, and what people did about them."""

from collections.abc import Iterator

from tablewatch.state.actions import Action
from tablewatch_dashboard.figures.holds import is_about
from tablewatch_dashboard.figures.subjects import subjects_of
from tablewatch_dashboard.shapes import PastAction, SentAlert
from tablewatch_dashboard.spans import seconds
from tablewatch_dashboard.state.snapshot import Snapshot
from tablewatch_notifier.api import AlertRow, News, Routing


def told(snapshot: Snapshot, name: str) -> list[SentAlert]:
    """The messages about its incidents, and those that did not arrive, newest first."""
    subjects = subjects_of(snapshot)
    ids = {incident.id for incident in subjects.incidents(name)}
    of_loader = snapshot.alerts.get(subjects.loaders.get(name, ""), ())
    rows = [*snapshot.alerts.get(name, ()), *(row for row in of_loader if row.incident_id in ids)]
    rows = [row for row in rows if row.news is not News.STRUCK]
    rows += dict.fromkeys(_failures(snapshot, name, rows))
    return [
        {
            "at": seconds(row.recorded_at),
            "to": row.destination,
            "outcome": row.outcome,
            "news": row.news,
            "error": row.error,
        }
        for row in sorted(rows, key=lambda row: row.recorded_at, reverse=True)
    ]


def _failures(snapshot: Snapshot, name: str, sent: list[AlertRow]) -> Iterator[AlertRow]:
    """The failed sends during its incidents, matched by time and destination: none names one."""
    if not snapshot.failed_alerts:
        return
    routing, failing = Routing.of(snapshot.config), {p.destination for p in snapshot.health.pending}
    failures = sorted(snapshot.failed_alerts, key=lambda row: row.recorded_at)
    for incident in subjects_of(snapshot).incidents(name):
        own = [row for row in sent if row.incident_id == incident.id]
        reached = {row.destination for row in own}
        routed = set(routing.audience(incident.live.finding)) if incident.live else set()
        first, last = incident.opened.noticed_at, snapshot.now
        if incident.ended:
            last = max([incident.ended.noticed_at, *(row.recorded_at for row in own)])
        for destination in sorted(reached | routed):
            its = [row for row in failures if row.destination == destination]
            during = [row for row in its if first <= row.recorded_at <= last]
            if not during and not incident.ended and destination in failing - reached:
                during = its[-1:]  # It was failing already when the incident opened.
            yield from during


def actions(snapshot: Snapshot, name: str) -> list[PastAction]:
    """The commands about it, newest first. That includes any silence that matched it."""
    loader = subjects_of(snapshot).loaders.get(name, "")
    rows = [*snapshot.actions.get(name, ()), *snapshot.actions.get(loader, ())]
    silences = {row.command_id for row in rows}
    rows += (
        row
        for row in snapshot.silence_actions
        if row.silence and (row.silence.id in silences or is_about(row.silence, name))
    )
    once = {row.command_id: row for row in rows}.values()  # It has a row for each incident.
    return [_action(snapshot, row) for row in sorted(once, key=lambda r: r.asked_at, reverse=True)]


def _action(snapshot: Snapshot, row: Action) -> PastAction:
    in_force = (each.id for each in snapshot.silences if snapshot.now < each.until)
    return {
        "at": seconds(row.asked_at),
        "by": row.asked_by,
        "kind": "snooze"
        if row.kind == "silence" and row.silence and row.silence.only
        else row.kind,
        "applied": row.applied,
        "over": row.kind == "silence" and row.applied and row.command_id not in in_force,
        "reason": row.reason,
        "outcome": row.outcome,
        "evidence": row.evidence,
    }
