"""Running a query job, a statement at a time."""

import re
import time
import uuid
from collections import Counter
from contextlib import suppress

from tablewatch_sandbox.bigquery import errors, query_cache
from tablewatch_sandbox.bigquery.data.catalog import Name
from tablewatch_sandbox.bigquery.data.engine import WriteConflict
from tablewatch_sandbox.bigquery.data.schema import checked, quoted, read_type, sql_type
from tablewatch_sandbox.bigquery.data.values import from_wire, parameter_field, parameter_value
from tablewatch_sandbox.bigquery.jobs import Job, Submitted
from tablewatch_sandbox.bigquery.loading import destination
from tablewatch_sandbox.bigquery.loading.load import load_data
from tablewatch_sandbox.bigquery.sql import ddl, dml
from tablewatch_sandbox.bigquery.sql.plan import Plan
from tablewatch_sandbox.bigquery.sql.session import JobSession
from tablewatch_sandbox.bigquery.sql.tokens import Reader, split_script
from tablewatch_sandbox.bigquery.state import State

_MAX_SQL = 1024 * 1024
_INT64 = {"type": "INTEGER"}
_LABEL = re.compile(r"[^\W\dA-Z_][^\WA-Z]{0,62}=[^\WA-Z]{0,63}")


def run_job(state: State, job: Job) -> None:
    """Run the job to its end; raise only if it is refused, and else leave any error on it."""
    with state.lock:
        admit(state, job)
        session = JobSession(state, job)
    try:
        _run_script(session)
    except errors.BigQueryError as error:
        job.error = error
    except WriteConflict:
        job.error = errors.invalid_query("Transaction is aborted due to concurrent update.")
    finally:
        with state.lock:
            session.close()
            job.location = job.location or "US"
            job.ended, job.state = state.clock(), "DONE"
            query_cache.apply(state, job)
            state.keep_result(job)
            state.usage.bytes_billed += job.bytes_billed
            # Parameters can be megabytes, and jobs are kept for good.
            job.configuration["query"].pop("queryParameters", None)
            state.lock.notify_all()


def admit(state: State, job: Job) -> None:
    """Register a job of any type as running, or refuse it."""
    state.require("jobs.create", Name(job.project))
    if not re.fullmatch(r"[\w-]{1,1024}", job.id, re.ASCII):
        raise errors.invalid(f'Invalid job ID "{job.id}".')
    if taken := state.jobs.get((job.project, job.id)):
        raise errors.duplicate(f"Job {job.project}:{taken.location}.{job.id}")
    for key, value in job.configuration.get("labels", {}).items():
        if not _LABEL.fullmatch(f"{key}={value}".replace("-", "_")):
            raise errors.invalid(f'Label "{key}" with value "{value}" has invalid characters.')
    if job.job_type == "QUERY":
        fields = map(parameter_field, job.query.get("queryParameters", []))
        types = {field["name"]: sql_type(field) for field in fields}
        state.statements.append(Submitted(job.query["query"], types))
    job.state = "RUNNING"
    if not job.dry_run:
        state.usage.jobs += 1
        state.jobs[job.project, job.id] = job


def _run_script(session: JobSession) -> None:
    state, job = session.state, session.job
    sql = job.query["query"]
    if len(sql) > _MAX_SQL:
        raise errors.invalid(
            "The query is too large. The maximum standard SQL query length is 1024.00K "
            "characters, including comments and white space characters."
        )
    statements = split_script(sql)
    if not statements:
        raise errors.invalid_query("Syntax error: Unexpected end of script")
    _bind_parameters(session)
    if len(statements) == 1:
        _run_statement(session, job, statements[0])
        return
    job.statement_type = "SCRIPT"
    with state.lock:
        session.set_variable("@@row_count", _INT64, "NULL")
        for statement in statements:
            with suppress(errors.BigQueryError):  # The statement reports it when its turn comes.
                dml.prepare(session, statement)
    for statement in statements:
        _run_child(session, statement)


def _bind_parameters(session: JobSession) -> None:
    for parameter in session.job.query.get("queryParameters", []):
        field = parameter_field(parameter)
        try:
            value = from_wire(parameter_value(parameter.get("parameterValue")), field)
        except ValueError as error:
            raise errors.invalid_query(
                f"Invalid query parameter {field['name']}: {error}"
            ) from None
        session.add_parameter(field, value)


def _run_child(session: JobSession, sql: str) -> None:
    state, job = session.state, session.job
    now = state.clock()
    child = Job(job.project, now, now, f"script_{job.id}_{job.children}", parent=job.id)
    child.configuration = {**job.configuration, "query": {"query": sql}}
    child.transaction_id = session.transaction_id
    job.children += 1
    try:
        _run_statement(session, child, sql)
    except errors.BigQueryError as error:
        child.error = error
        raise
    finally:
        child.location, child.ended = job.location, state.clock()
        job.bytes_billed += child.bytes_billed
        job.bytes_processed += child.bytes_processed
        # A script's result is that of its last query, DML or DDL statement.
        if child.destination:
            job.result, child.result = child.result, None
        if not job.dry_run:
            with state.lock:
                state.jobs[job.project, child.id] = child
    count = str(sum(child.changes)) if child.changes else "NULL"
    session.set_variable("@@row_count", _INT64, count)


def _run_statement(session: JobSession, job: Job, sql: str) -> None:
    time.sleep(session.state.faults.statement_latency)
    reader, plan = Reader(sql), Plan(session, job)
    with session.state.lock:
        session.state.usage.statements += 1
        try:
            if any(map(reader.sees, dml.VERBS)):
                dml.run(plan, reader)
            elif any(map(reader.sees, ddl.VERBS)):
                ddl.run(plan, reader)
            elif verb := reader.take("BEGIN", "COMMIT", "ROLLBACK"):
                _transaction(plan, reader, verb)
            elif reader.take("LOAD DATA"):
                load_data(plan, reader)
            elif reader.take("ASSERT"):
                _assert(plan, reader)
            elif verb := reader.take("DECLARE", "SET"):
                _assign(plan, reader, verb)
            elif reader.take("CALL BQ . REFRESH_MATERIALIZED_VIEW ("):
                view = session.table(plan.value(reader.until(")")), "tables.getData")
                view.refreshed = session.state.clock()
            else:
                _select(plan, sql)
        except errors.BigQueryError:
            job.bytes_billed, job.changes = 0, None
            raise


def _transaction(plan: Plan, reader: Reader, verb: str) -> None:
    session = plan.session
    reader.take("TRANSACTION")
    reader.finish()
    plan.job.statement_type = f"{verb}_TRANSACTION"
    if verb != "BEGIN" and not session.began:
        raise errors.invalid_query(f"{verb} TRANSACTION is not allowed outside a transaction.")
    {"BEGIN": session.begin, "COMMIT": session.commit, "ROLLBACK": session.rollback}[verb]()
    if verb == "BEGIN":
        plan.job.transaction_id = session.transaction_id = f"{uuid.uuid4()}_1"


def _assert(plan: Plan, reader: Reader) -> None:
    plan.job.statement_type = "ASSERT"
    condition = reader.until("AS")
    message = reader.until() if reader.take("AS") else None
    if not plan.job.dry_run and plan.value(condition) is not True:
        raise errors.invalid_query(plan.value(message) if message else "Assertion failed")


def _assign(plan: Plan, reader: Reader, verb: str) -> None:
    session = plan.session
    names, kind = [reader.word().lower()], None
    if verb == "SET":
        reader.expect("=")
        if not (kind := session.declared.get(names[0])):
            raise errors.invalid_query(f"Undeclared variable: {names[0]}")
    else:
        while reader.take(","):
            names.append(reader.word().lower())
        kind = None if reader.sees("DEFAULT") else read_type(reader)
        reader.take("DEFAULT")
    select = plan.select(f"SELECT {'NULL' if reader.done else reader.until()}")
    kind = kind or session.db.query(select, fetch=False).fields[0]
    for name in names:
        session.declared[name] = kind
        session.set_variable(name, kind, select)


def _select(plan: Plan, sql: str) -> None:
    job = plan.job
    job.statement_type = "SELECT"
    given = None if job.dry_run else job.query.get("destinationTable")
    select = given and plan.select(sql)
    job.result = plan.session.db.query(select) if select else plan.run(sql, fetch=not job.dry_run)
    seen: Counter[str] = Counter()
    for field in job.result.fields:
        column = field["name"]
        field["name"] += f"_{seen[column]}" if seen[column] else ""
        seen[column] += 1
    if given:
        job.destination = destination.referenced(given)
        columns = ", ".join(quoted(field["name"]) for field in job.result.fields)
        named = f"SELECT * FROM ({select}) AS result({columns})"
        fields = checked(job.result.fields)
        destination.write(plan.session, job.destination, fields, named, job.query)
    else:
        job.destination = Name(job.project, "_anonymous", f"anon_{job.id}")
