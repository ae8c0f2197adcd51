"""The permissions that a scan needs, each tried by making the call that needs it."""

from collections.abc import Callable, Iterator, Sequence

from google.api_core import exceptions as api
from google.cloud import bigquery

from tablewatch.budget import Budget
from tablewatch.clients.bigquery import limits
from tablewatch.clients.cloud import explain, fix_command
from tablewatch.config import Rulebook
from tablewatch.config.keys.freshness import NewestRow
from tablewatch.names import TableName, quote, split_name
from tablewatch.service.doctor import (
    DoctorLine,
    DoctorResult,
    failed,
    ok,
    skipped,
    unchecked,
    warning,
)
from tablewatch.text import counted
from tablewatch_console.setup.dbt_sources import sources_by_rows
from tablewatch_console.setup.doctor.context import DoctorContext
from tablewatch_console.setup.doctor.cost import cost_line
from tablewatch_console.setup.doctor.lines import few, from_error, is_denial
from tablewatch_detector.api import FailedCall, QueryCosts, RateLimiter, attempt, choose, each

Region = tuple[str, str]

_METADATA = "roles/bigquery.metadataViewer"
_QUERY_SECONDS = 60.0


def check(context: DoctorContext) -> Iterator[DoctorLine]:
    """Listing and reading metadata, running queries, the regional views, and reading rows."""
    yield from _listings(context)
    samples = {table.name[:2]: table.name for table in context.catalog.tables}
    yield from _on_tables(context, "bigquery.tables.get", _METADATA, [*samples.values()], _get)
    jobs = _jobs(context)
    yield jobs
    if jobs.result is not DoctorResult.OK:
        yield unchecked("TABLE_STORAGE, job history and rows", "these need bigquery.jobs.create")
        return
    regions, bill = context.regions, QueryCosts(context.bigquery, context.config, context.now)
    yield from (_storage(context, region, bill) for region in regions)
    others = {(project, at) for project in context.config.job_projects for _, at in regions}
    yield from (_history(context, region, bill) for region in sorted({*regions, *others}))
    yield cost_line(bill, context.config)
    if queried := _queried(context):
        role = "roles/bigquery.dataViewer"
        yield from _on_tables(context, "bigquery.tables.getData", role, queried, _select)
    elif sources_by_rows(context.rulebook):
        yield skipped("bigquery.tables.getData", "only dbt sources' rows are read: see lineage")
    else:
        yield skipped("bigquery.tables.getData", "no check or rule reads a table's rows")


def _listings(context: DoctorContext) -> Iterator[DoctorLine]:
    catalog, config = context.catalog, context.config
    for place, reason in catalog.unreadable.items():
        failure = catalog.failures[place]
        if is_denial(failure.error):
            yield failed(f"listing {place}", reason, context.grant(_METADATA, split_name(place)[0]))
        elif fix := fix_command(failure.error):
            yield failed(f"listing {place}", reason, fix)
        elif failure.not_found:
            yield failed(f"listing {place}", reason, f"correct `watch` at {config.place('watch')}")
        else:
            yield unchecked(f"listing {place}", reason)
    for place, reason in catalog.absent.items():
        # A whole project looks empty to whoever may not see its datasets.
        fix = context.grant(_METADATA, place) if len(split_name(place)) == 1 else "correct `watch`"
        yield failed(f"listing {place}", reason, fix)
    failing = [split_name(place) for place in (*catalog.unreadable, *catalog.absent)]
    watched = choose(catalog.tables, Rulebook(config), context.now).values()
    for pattern in config.watch:
        names = [table.name for table in watched if pattern.touches(*table.physical)]
        if names:
            datasets = counted(len({name[:2] for name in names}), "dataset")
            yield ok(f"listing {pattern}", f"{counted(len(names), 'table')} in {datasets}")
        elif not any(pattern.touches(*parts) for parts in failing):
            yield failed(
                f"listing {pattern}",
                "no table is watched: there is none, `ignore` covers them, or the datasets are "
                "hidden for want of bigquery.datasets.get",
                context.grant(_METADATA, pattern.parts[0]),
            )


def _on_tables(
    context: DoctorContext,
    permission: str,
    role: str,
    tables: Sequence[TableName],
    call: Callable[[DoctorContext, TableName], None],
) -> Iterator[DoctorLine]:
    """For each project: one line if all its tables allow the call, else one for each cause."""
    pace, budget = RateLimiter(), Budget()

    def paced(table: TableName) -> None:
        pace.wait(budget)
        call(context, table)

    outcomes = each(paced, tables)
    for project in sorted({table.project for table in tables}):
        subject = f"{permission} in {project}"
        own = {str(table): outcome for table, outcome in outcomes if table.project == project}
        causes: dict[tuple[DoctorResult, str], list[tuple[str, DoctorLine]]] = {}
        for name, failure in own.items():
            if isinstance(failure, FailedCall):
                line = from_error(subject, failure.error, context.grant(role, project))
                if failure.not_found:
                    line = failed(subject, line.detail, "create the table, or correct the config")
                causes.setdefault((line.result, line.fix), []).append((name, line))
        for (result, fix), found in causes.items():
            detail = f"{few([name for name, _ in found])}: {found[0][1].detail}"
            yield DoctorLine(subject, result, detail, fix)
        if not causes:
            yield ok(subject, f"tried on {counted(len(own), 'table')}")


def _get(context: DoctorContext, table: TableName) -> None:
    reference = bigquery.DatasetReference(*table[:2]).table(table.table)
    context.bigquery.get_table(reference, **limits(Budget(_QUERY_SECONDS)))


def _select(context: DoctorContext, table: TableName) -> None:
    try:
        context.dry_run(f"SELECT 1 FROM {quote(*table)}")
    except api.BadRequest as error:
        # Asking for a partition filter comes after access was allowed.
        if "without a filter over column" not in str(error):
            raise


def _queried(context: DoctorContext) -> list[TableName]:
    """The tables whose rows a declared check, `values` or a `column` rule reads."""
    rulebook = context.rulebook
    names = {entry.table for entry in context.config.checks}
    names |= {other.source for entry in context.config.checks for other in entry.reconcile}
    names |= {
        table.name
        for table in context.catalog.tables
        for settings in [rulebook.policy(table.name, table.labels).settings]
        if isinstance(settings.freshness, NewestRow) or settings.values != "off"
        if rulebook.reaches(*table.name)
    }
    return sorted(name for name in names if "*" not in str(name))


def _jobs(context: DoctorContext) -> DoctorLine:
    project = context.config.billing_project
    subject = f"bigquery.jobs.create in {project}"
    if isinstance(failure := attempt(context.dry_run, "SELECT 1"), FailedCall):
        return from_error(subject, failure.error, context.grant("roles/bigquery.jobUser", project))
    return ok(subject, "queries can run")


def _storage(context: DoctorContext, region: Region, bill: QueryCosts) -> DoctorLine:
    project, location = region
    subject = f"TABLE_STORAGE of {project} in {location}"
    error = bill.read_storage(region)
    if error is None:
        return ok(subject, "is on")
    cost = "scans fall back on slower sources, which can take an edit for a write"
    if is_denial(error):
        return warning(subject, f"cannot be read, so {cost}", context.grant(_METADATA, project))
    if "enable_info_schema_storage" in str(error) or "been enabled" in str(error):
        option = quote(f"region-{location.lower()}", "enable_info_schema_storage")
        statement = f"ALTER PROJECT {quote(project)} SET OPTIONS ({option} = TRUE)"
        run = f"bq --project_id={project} --location={location} query --nouse_legacy_sql"
        detail = f"is off, so {cost}; once on, it fills in about a day"
        return warning(subject, detail, f"{run} '{statement}'")
    return unchecked(subject, explain(error))


def _history(context: DoctorContext, region: Region, bill: QueryCosts) -> DoctorLine:
    project, location = region
    subject = f"bigquery.jobs.listAll in {project}, {location}"
    error = bill.read_jobs(region)
    if error is None:
        return ok(subject, "job history can be read")
    if is_denial(error):
        detail = (
            "job history cannot be read, so rhythms are learned from scans alone, "
            "lineage lacks what jobs read and write, and triage cannot see what ran"
        )
        return warning(subject, detail, context.grant("roles/bigquery.resourceViewer", project))
    return unchecked(subject, explain(error))
