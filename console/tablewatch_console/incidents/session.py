"""The config, the state and the user, shared by the incident commands."""

from datetime import datetime

from tablewatch.errors import BadInput
from tablewatch.messages.commands import LiftQuarantine, Note, Report, Window
from tablewatch.messages.events import decode
from tablewatch.messages.responding import Responder
from tablewatch.messages.sending import Receipt
from tablewatch.state import Where
from tablewatch.text import cut
from tablewatch.times import describe_time
from tablewatch_console.commands.options import clock, config_source
from tablewatch_console.incidents.lookup import Lookup
from tablewatch_console.incidents.sending import Sender, identity
from tablewatch_console.incidents.windows import read_window
from tablewatch_statuslog.api import (
    ACTIONS,
    QUARANTINED_WINDOWS,
    SCHEMA,
    IncidentRecord,
    QuarantineRow,
)

_EVIDENCE_BYTES = 90_000


class Session(Responder):
    """The config, the state and the person, for one run of one command."""

    def __init__(self, location: str | None, by: str | None = None) -> None:
        self.sender = Sender(config_source(location), clock())
        super().__init__(self.sender.send, by or identity(), clock())
        self.config, self.store = self.sender.config, self.sender.store
        self.zone = self.config.timezone
        self.lookup = Lookup(self.store)

    def time(self, moment: datetime) -> str:
        """A moment in the config's zone."""
        return describe_time(moment, self.zone)

    def note(
        self,
        incident: IncidentRecord,
        text: str,
        reason: str | None = None,
        evidence: str | None = None,
    ) -> None:
        """Put a step in the incident's timeline."""
        evidence = evidence and cut(evidence, _EVIDENCE_BYTES)
        self.send(Note(**self.about(incident, reason), text=text, evidence=evidence))

    def lift(self, incident_id: str, table: str, reason: str | None) -> Receipt:
        """Lift the incident's quarantines."""
        return self.send(LiftQuarantine(**self.stamp(reason), incident_id=incident_id, table=table))

    def report_of(self, incident: IncidentRecord) -> Report | None:
        """The report that opened the incident; None if a check opened it."""
        where = (
            Where(ACTIONS.c.incident_id, "=", incident.id),
            Where(ACTIONS.c.kind, "=", Report.kind),
        )
        rows = self.lookup.rows(SCHEMA, ACTIONS, *where) if incident.is_reported else []
        return next((decode(r.evidence.encode(), [Report]) for r in rows if r.evidence), None)

    def quarantines(self, incident: IncidentRecord | None = None) -> list[QuarantineRow]:
        """The quarantines in force: the incident's, or all."""
        where = [Where(QUARANTINED_WINDOWS.c.incident_id, "=", incident.id)] if incident else []
        rows = self.lookup.rows(SCHEMA, QUARANTINED_WINDOWS, *where)
        return sorted((r for r in rows if not r.lifted_at), key=lambda row: row.window_start)

    def quarantined_windows(self, incident: IncidentRecord) -> list[Window]:
        """The windows of the incident's quarantines."""
        return [Window(row.window_start, row.window_end) for row in self.quarantines(incident)]

    def quarantined_tables(self, typed: str) -> dict[str, str]:
        """For a typed id or table, the table of each quarantined incident, by incident id.

        A quarantine lasts until it is lifted, even if its incident has left the log.
        """
        tables = {row.incident_id: row.table_name for row in self.quarantines()}
        by_id = [key for key in tables if len(typed) >= 4 and key.startswith(typed.lower())]
        if len(by_id) == 1:
            return {by_id[0]: tables[by_id[0]]}
        name, _ = self.lookup.find(typed)
        return {key: table for key, table in tables.items() if table == name}

    def incident_to_rerun(self, typed: str) -> IncidentRecord:
        """The one incident that has a quarantine, even if it has ended; else the open one."""
        tables = self.quarantined_tables(typed)
        incidents = [incident for incident in self.lookup.find(typed)[1] if incident.id in tables]
        return incidents[0] if len(incidents) == 1 else self.lookup.incident(typed)

    def outage(self, incident: IncidentRecord) -> Window | None:
        """The time without a write, if the incident is that of a stale table."""
        last_write = incident.live.finding.last_write if incident.live else None
        if last_write is None:
            return None
        return Window(last_write.astimezone(self.zone), self.now().astimezone(self.zone))

    def window(self, incident: IncidentRecord, start: str | None, end: str | None) -> Window | None:
        """The window that was typed, else the one that is quarantined, else the reported one."""
        if start is not None:
            return read_window(start, end, self.zone, self.now())
        if end is not None:
            raise BadInput("--to needs --from")
        spans = self.quarantined_windows(incident)
        if not spans and (report := self.report_of(incident)):
            spans = [report.window]
        if not spans:
            return None
        first, last = min(each.start for each in spans), max(each.end for each in spans)
        return Window(first.astimezone(self.zone), last.astimezone(self.zone))
