"""Reads the data from which a rule is suggested."""

from contextlib import suppress
from datetime import timedelta

from tablewatch.config.suggestion import Suggestion
from tablewatch.errors import BadInput, TablewatchError
from tablewatch.messages.commands import Report
from tablewatch_console.incidents.session import Session
from tablewatch_console.incidents.stored_lineage import StoredLineage
from tablewatch_console.incidents.suggestions import checks
from tablewatch_console.incidents.suggestions.metrics import TotalMetric, read_metric
from tablewatch_console.incidents.windows import days_of
from tablewatch_dashboard.rule_suggestions import rule_for_incident
from tablewatch_dashboard.state.snapshot import Snapshot
from tablewatch_detector.api import Days, is_table
from tablewatch_statuslog.api import IncidentRecord

_MAX_SOURCES = 3  # Each costs a query.


def suggested_rule(
    session: Session,
    incident: IncidentRecord,
    column: str | None = None,
    date_column: str | None = None,
    source: str | None = None,
    expected: str | None = None,
) -> str:
    """YAML to paste. The options override what the report and the lineage say."""
    if report := session.report_of(incident):
        found = _for_report(session, incident, report, column, date_column, source, expected)
    else:
        snapshot = Snapshot(session.store, session.config, session.now(), hurried=True)
        found = rule_for_incident(snapshot.with_table(incident.table), incident)
    return found.text(sorted(session.config.model_fields_set))


def _for_report(
    session: Session,
    incident: IncidentRecord,
    report: Report,
    column: str | None,
    date_column: str | None,
    source: str | None,
    expected: str | None,
) -> Suggestion:
    if "*" in incident.table:
        raise BadInput(
            f"{incident.table} is not one table, so only a `sql` check of your own fits it"
        )
    wrong, now = Days(*days_of(report.window, session.zone)), session.now().astimezone(session.zone)
    days = Days(wrong.first - checks.HISTORY, now.date() - timedelta(days=1))
    column = column or report.column
    own = read_metric(session.config, incident.table, column, date_column, days)
    if isinstance(own, TotalMetric):
        return checks.for_wrong_total(incident, expected or report.expected, own)
    lineage = StoredLineage(session)
    parents = [p for p in lineage.graph.parents(incident.table) if is_table(p) and "*" not in p]
    sources = []
    for table in [lineage.table(source)] if source else parents[:_MAX_SOURCES]:
        for dated_by in (own.date_column, None):
            with suppress(TablewatchError):  # Most inputs do not have the column.
                read = read_metric(session.config, table, column, dated_by, days)
                sources += [] if isinstance(read, TotalMetric) else [read]
                break
    found = checks.for_wrong_number(incident, wrong, expected or report.expected, own, sources, now)
    if source and not any("reconcile" in entry for entry in found.config.get("checks", ())):
        why = "did not agree on every day before" if sources else "could not be read the same way"
        return Suggestion([*found.remarks, f"No reconcile: {source} {why}."], found.config)
    return found
