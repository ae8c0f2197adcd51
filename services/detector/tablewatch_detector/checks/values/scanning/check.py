"""The values check as a scan runs it."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from google.cloud.bigquery import Client

from tablewatch.budget import Budget
from tablewatch.errors import OutOfTime
from tablewatch.messages.commands import Accept
from tablewatch.messages.findings import FRESHNESS, PIPELINE, Finding, Status
from tablewatch_detector.checks import schema, volume
from tablewatch_detector.checks.check import GONE, Acceptance, Check, CheckInput, absent, unknown
from tablewatch_detector.checks.declared.queries.plans import CannotRun
from tablewatch_detector.checks.declared.queries.reader import CheckQueries
from tablewatch_detector.checks.declared.queries.reading import THREADS
from tablewatch_detector.checks.declared.queries.spending import DailyByteBudget
from tablewatch_detector.checks.values.reading.profile import WHOLE_ROW
from tablewatch_detector.checks.values.scanning.reader import ValueReader
from tablewatch_detector.checks.values.scanning.schedule import is_due
from tablewatch_detector.checks.values.scanning.state import ValuesRow
from tablewatch_detector.checks.values.scanning.verdict import accepted
from tablewatch_detector.checks.values.settings import CHECK, ValueSettings
from tablewatch_detector.checks.watched import WatchedTable, deletion_accepted, is_scratch
from tablewatch_detector.state.detector import DetectorState
from tablewatch_detector.state.profile import Profile
from tablewatch_detector.unexpected import unexpected

_NEVER = datetime.min.replace(tzinfo=UTC)


def has_values(table: WatchedTable) -> bool:
    """Whether its values are checked. A view costs what its query does, so it must be named."""
    profile, policy = table.profile, table.policy
    if policy.settings.values == "off":
        return False
    in_use = profile.kind.is_written and not profile.dormant_since
    return policy.named or (in_use and not is_scratch(profile, policy))


def read_values(
    given: CheckInput, client: Client, byte_budget: DailyByteBudget, budget: Budget
) -> DetectorState:
    """The state after reading each table that is due."""
    state, config, now = given.state, given.rulebook.config, given.now
    tables = [table for table in given.tables if has_values(table)]
    if not (tables or state.values):
        return state
    given = replace(given, state=replace(state, values={**_renamed_rows(given), **state.values}))
    rows = {table.profile.table_name: _current_row(table, given) for table in tables}
    queries = CheckQueries(client, budget)

    def read(table: WatchedTable) -> ValuesRow:
        row, profile = rows[table.profile.table_name], table.profile
        settings = ValueSettings.of(table.policy.settings, config)
        changed_at = profile.changed_at if profile.kind.is_written else None
        caps = (settings.max_bytes, config.checks_max_bytes_per_day)
        if not is_due(row, changed_at, caps, now):
            return row
        reader = ValueReader(queries, byte_budget, settings)
        try:
            row = reader.update(row, reader.source(table.name, profile.shard), changed_at, now)
        except OutOfTime:
            # The next scan reads it first, so only a long wait is reported.
            if not row.tried_at or now - row.tried_at < timedelta(days=2):
                return row
            reason = "there was no time left for it"
            return replace(row, problem=reason, blind_since=row.blind_since or now)
        except CannotRun as error:
            reason = error.with_values if settings.show_values else str(error)
            row = replace(row, problem=reason, blind_since=row.blind_since or now)
        except Exception as error:
            reason = unexpected(error, table.name, from_rows=True)
            row = replace(row, problem=reason, blind_since=row.blind_since or now)
        return replace(row, tried_at=now, caps=caps)

    present = [table for table in tables if table.observation]
    present.sort(key=lambda table: rows[table.profile.table_name].tried_at or _NEVER)
    with ThreadPoolExecutor(THREADS) as pool:
        new = {row.table_name: row for row in pool.map(read, present)}
    return replace(state, values=rows | new)


def value_findings(given: CheckInput) -> Iterator[Finding]:
    """One finding for each table whose values are checked."""
    for table in filter(has_values, given.tables):
        row = _current_row(table, given)
        if table.profile.missing_since:
            if row.failing_since and not deletion_accepted(table.profile):
                yield absent(table, CHECK)
        elif row.problem:
            reason = f"could not run: {row.problem}"
            yield replace(unknown(table, CHECK, reason), since=row.blind_since)
        elif row.progress is None:
            yield unknown(table, CHECK, "has not run yet")
        elif table.profile.unread_after and not row.failing_since:
            yield unknown(table, CHECK, table.problem or "the table could not be read")
        else:
            yield table.finding(
                check=CHECK,
                status=Status.FAILING if row.failing_since else Status.OK,
                reason=row.reason,
                since=row.failing_since,
                source="query",
                evidence=row.evidence,
                accepted=row.accepted,
                headline=_headline(row) if row.failing_since else None,
                learned=bool(row.failing_since),
                expectable=bool(row.failing_since),
            )


def _headline(row: ValuesRow) -> str:
    columns = list(dict.fromkeys(column for column, _ in row.moved))
    if columns[0] == WHOLE_ROW:
        return "has duplicated rows"
    return f"has unusual values in {columns[0]}" + " and other columns" * (len(columns) > 1)


def _current_row(table: WatchedTable, given: CheckInput) -> ValuesRow:
    """The stored row, after any acceptance or change of settings."""
    name, at = table.profile.table_name, table.profile.values_accepted_at
    settings = ValueSettings.of(table.policy.settings, given.rulebook.config)
    digest = settings.digest
    row = given.state.values.get(name) or ValuesRow(table_name=name, settings=digest)
    if row.failing_since and at and row.failing_since <= at:
        row = accepted(row)
    if row.settings != digest:
        row = ValuesRow(table_name=name, settings=digest, failing_since=row.failing_since)
    # The profile before this scan, since the scan may have removed a plan that has run out.
    if plan := (table.before or table.profile).planned:
        last_day = plan.until.astimezone(settings.zone).date()
        covered = not plan.checks or CHECK in plan.checks
        row = replace(row, planned_through=last_day if covered else None)
    return row


def _renamed_rows(given: CheckInput) -> dict[str, ValuesRow]:
    """The stored rows of renamed tables, under their new names."""
    return {
        table.profile.renamed_to: replace(row, table_name=table.profile.renamed_to)
        for table in given.tables
        if table.profile.renamed_to and (row := given.state.values.get(table.profile.table_name))
    }


def _is_open(state: DetectorState, profile: Profile, command: Accept) -> bool:
    row = state.values.get(profile.table_name)
    since = row.failing_since if row else None
    return since is not None and (profile.values_accepted_at or _NEVER) < since <= command.at


VALUES_CHECK = Check(
    name=CHECK,
    read=read_values,
    findings=value_findings,
    caused_by=frozenset({FRESHNESS, GONE, PIPELINE, CHECK, volume.CHECK, schema.CHECK}),
    acceptance=Acceptance(
        lambda _: "its values",
        lambda profile, command: replace(profile, values_accepted_at=command.at),
        _is_open,
    ),
)
