"""That the state can be read and written, and what it says about scans and deliveries."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from sqlite3 import SQLITE_BUSY, SQLITE_LOCKED

from google.api_core import exceptions as api
from google.cloud import bigquery

from tablewatch.budget import Budget
from tablewatch.clients.bigquery import limits
from tablewatch.clients.cloud import CLOUD_ERRORS
from tablewatch.errors import Unavailable
from tablewatch.names import quote
from tablewatch.service.doctor import DoctorLine, failed, ok, unchecked, warning
from tablewatch.state import Store, open_store
from tablewatch.text import counted
from tablewatch.times import describe_duration
from tablewatch_console.setup.doctor.context import CALL_SECONDS, DoctorContext
from tablewatch_console.setup.doctor.lines import from_error
from tablewatch_detector.api import SCHEMA as DETECTOR
from tablewatch_notifier.api import SCHEMA as NOTIFIER
from tablewatch_notifier.api import read_health
from tablewatch_statuslog.api import SCHEMA as STATUSLOG

_EDITOR = "roles/bigquery.dataEditor"
_SECONDS = 60.0


def check(context: DoctorContext) -> Iterator[DoctorLine]:
    """The place of the state, its tables, the last complete scan, and pending deliveries."""
    dataset = context.config.state_dataset
    yield _dataset(context, *dataset) if dataset else _file(Path(context.config.state))
    store, budget = open_store(context.config), Budget(_SECONDS)
    try:
        heads = {s.head_table: store.head(s, budget) for s in (DETECTOR, STATUSLOG, NOTIFIER)}
    except Unavailable as error:
        yield _unreadable(context, error)
        return
    if made := [table for table, head in heads.items() if head]:
        yield ok("reading", f"{len(made)} of the {len(heads)} stages have made their tables")
    if made and dataset:
        yield _writing(context, dataset, made[0])
    yield from _health(context, store)


def location(context: DoctorContext, project: str, dataset: str) -> str | None:
    """Where the state dataset is; None if it does not exist."""
    reference = bigquery.DatasetReference(project, dataset)
    try:
        return str(context.bigquery.get_dataset(reference, **limits(Budget(CALL_SECONDS))).location)
    except api.NotFound:
        return None


def _file(path: Path) -> DoctorLine:
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or path.is_dir():
        return failed(str(path), "cannot be a file", "point `state` at a file in a folder")
    # SQLite writes a journal beside the file, so the folder must be open too.
    for place in (folder, path):
        if place.exists() and not os.access(place, os.W_OK):
            fix = shlex.join(["chmod", "u+w", str(place)])
            return failed(str(path), f"{place} cannot be written", fix)
    return ok(str(path), "can be written" if path.exists() else "the first run can create it")


def _dataset(context: DoctorContext, project: str, dataset: str) -> DoctorLine:
    name = f"{project}.{dataset}"
    try:
        if (at := location(context, project, dataset)) is None:
            detail = "does not exist; the first run creates it if it has bigquery.datasets.create"
            return warning(name, detail, "tablewatch migrate")
        context.dry_run(f"CREATE TABLE {quote(name, 'doctor_dry_run')} (id INT64)", at)
    except CLOUD_ERRORS as error:
        return from_error(name, error, context.grant_for(error, _EDITOR, project))
    return ok(name, f"is in {at}, and tables can be created in it")


def _writing(context: DoctorContext, dataset: tuple[str, str], table: str) -> DoctorLine:
    try:
        context.dry_run(f"UPDATE {quote(*dataset, table)} SET version = version WHERE FALSE")
    except CLOUD_ERRORS as error:
        return from_error("writing", error, context.grant_for(error, _EDITOR, dataset[0]))
    return ok("writing", "a dry run of an update was allowed")


def _unreadable(context: DoctorContext, error: Unavailable) -> DoctorLine:
    if dataset := context.config.state_dataset:
        cause = error.__cause__ or error
        return from_error("reading", cause, context.grant_for(cause, _EDITOR, dataset[0]))
    if getattr(error.__cause__, "sqlite_errorcode", None) in (SQLITE_BUSY, SQLITE_LOCKED):
        return unchecked("reading", str(error))
    return failed("reading", str(error), "restore it from a backup, or move it aside to start anew")


def _health(context: DoctorContext, store: Store) -> Iterator[DoctorLine]:
    health = read_health(store, context.now, Budget(_SECONDS))
    scan_now = "tablewatch tick" if context.deployed else "tablewatch run --once"
    if health.last_scan is None:
        yield warning("last scan", "no scan has crossed all three stages yet", scan_now)
    else:
        age = f"{describe_duration(context.now - health.last_scan.observed_at)} ago"
        overdue = failed("last scan", f"{age}, so the next is overdue", scan_now)
        yield overdue if health.overdue(context.now) else ok("last scan", age)
    for pending in health.pending:
        yield (failed if pending.permanent else warning)(
            f"deliveries to {pending.destination}",
            f"{counted(pending.waiting, 'alert')} pending: {pending.error}",
            "correct that, and confirm with: tablewatch doctor --send-test",
        )
    if not health.pending:
        yield ok("deliveries", "none is pending")
