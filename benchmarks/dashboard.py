"""Measures the dashboard on a large state, from reading it to drawing it in Chromium.

    python -m benchmarks.dashboard [--tables 10000] [--days 365] [--deployed]

The state is made up: a scan every 15 minutes, and daily tables in chains of five that each go
stale about once a month, with an alert, a recovery and triage evidence each time.

The state is in SQLite. With --deployed it is in the BigQuery stand-in, and the time is that from
starting gunicorn until a page is drawn, through a proxy that signs as IAP does.

Python's times are CPU seconds. A page's time is the CPU that Chromium's main thread spends until
it is drawn, as the median of five. Wall-clock times stand beside them.
"""

import argparse
import multiprocessing
import os
import resource
import socket
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from random import Random
from statistics import median

from tablewatch.budget import Budget
from tablewatch.config import Config
from tablewatch.messages.findings import Status, Tier
from tablewatch.state import Change, open_store
from tablewatch_dashboard.page import write_report
from tablewatch_dashboard.server import create_app, listening
from tablewatch_dashboard.state.refresher import Refresher
from tablewatch_dashboard.state.snapshot import Snapshot
from tablewatch_detector import api as detector
from tablewatch_detector.checks.freshness.rhythm.history import learn
from tablewatch_detector.checks.volume import VolumeBaseline
from tablewatch_detector.checks.volume.samples import CAPACITY, Sample, pack
from tablewatch_detector.lineage import EDGES, Edge
from tablewatch_detector.triage import EVIDENCE, CapturedEvidence, Evidence
from tablewatch_detector.triage.evidence import Attempt, JobRef, WriteRun
from tablewatch_notifier import api as notifier
from tablewatch_notifier.api import ALERT_HISTORY, AlertRow, News
from tablewatch_sandbox import bigquery
from tablewatch_sandbox.serving import HOST, serve
from tablewatch_statuslog import api as statuslog
from tests.dashboard.states import State
from tests.support.programs.browser import DESK, launched
from tests.support.servers.iap import Iap

NOW = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)  # The service keeps real time.
FIRST_PAGE_SECONDS = 10
DAY, HOUR, SCAN = timedelta(days=1), timedelta(hours=1), timedelta(minutes=15)
_ROWS_A_COMMIT = 5000
_DRAWN = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def name_of(number):
    return f"acme.dataset_{number // 50:03}.table_{number:05}"


def build(path, tables, days):
    chance, state, start = Random(1), State(), NOW - days * DAY
    for number in range(days * 96 + 1):
        state.scan(start + number * SCAN, SCAN.seconds, ok=tables)
    history = learn(NOW - n * DAY - chance.uniform(1, 2) * HOUR for n in range(days))
    loads = [
        Sample(NOW.toordinal() - n, 86400, 1e6 - 1000 * n, chance.gauss(1000, 50))
        for n in reversed(range(CAPACITY))
    ]
    profile = {
        "history": history,
        "volume_baseline": VolumeBaseline(size=10**6, samples=pack(loads)),
    }
    for number in range(tables):
        name, status, ended = name_of(number), Status.OK, start
        labels = {"tier": chance.choice(list(Tier)), "owner": f"team-{number % 40}"}
        while (began := ended + chance.expovariate(1 / 30) * DAY) < NOW - SCAN:
            ended = began + SCAN + chance.expovariate(1 / 6) * HOUR
            status = Status.OK if ended < NOW else Status.STALE
            _incident(state, name, began, ended if ended < NOW else None, labels)
        state.table(name, start, status, last_write=NOW - HOUR, **labels, **profile)
        if number % 5:
            state.rows[EDGES].append(Edge(name_of(number - 1), name, "jobs", NOW))
    _save(state, path)
    print(f"{sum(map(len, state.rows.values())):,} rows, {len(state.rows[EVIDENCE]):,} incidents")


def _save(state, location):
    """The history goes in many commits, since one would not fit the stand-in's memory."""
    history = {
        (detector.SCHEMA, EVIDENCE),
        (statuslog.SCHEMA, statuslog.STATUS_LOG),
        (notifier.SCHEMA, ALERT_HISTORY),
    }
    later = {table: state.rows.pop(table, []) for _, table in history}
    store = open_store(state.save(location))
    for schema, table in history:
        rows = state.rows[table] = later[table]
        for start in range(0, len(rows), _ROWS_A_COMMIT):
            head, change = (
                store.head(schema, Budget()),
                Change(table, rows[start : start + _ROWS_A_COMMIT]),
            )
            store.commit(schema, head.version, head.memo, [change], Budget())


def _incident(state, name, began, ended, labels):
    noticed, triage = began + SCAN, "Did it fail? Yes: " + "a job and its error " * 8
    state.incident(name, began, noticed, ended, triage=triage, **labels)
    job = JobRef(project="acme", location="US", id="j" * 36, user="etl@example.com", created=began)
    attempts = (Attempt(job=job, state="DONE", reason="invalid", error="e" * 200),) * 2
    seen = Evidence(
        table=name, at=noticed, window_start=began, previous=WriteRun(job=job), attempts=attempts
    )
    about = {"table_name": name, "check_name": "freshness"}
    state.rows[EVIDENCE].append(
        CapturedEvidence(captured_at=noticed, result=triage, evidence=seen, **about)
    )
    for at, news in ((noticed, News.OPENED), (ended, News.ENDED)):
        if at:
            sent = {"destination": "slack:#alerts", "outcome": "sent", "news": news, **about}
            state.rows[ALERT_HISTORY].append(AlertRow(recorded_at=at, **sent))


def measure(what, work, cpu=time.process_time, times=1):
    taken = []
    for turn in range(times):
        before = cpu(), time.perf_counter()
        result = work(turn)
        taken.append((cpu() - before[0], time.perf_counter() - before[1]))
    used, waited = map(median, zip(*taken, strict=True))
    print(f"{what:<36}{used:8.2f} s CPU{waited:8.2f} s wall", flush=True)
    return result


def measure_pages(browser, url, tables):
    page = browser.new_page(viewport=DESK)
    page.set_default_timeout(300_000)
    page.goto(url)
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable")

    def cpu():
        metrics = tools.send("Performance.getMetrics")["metrics"]
        return next(each["value"] for each in metrics if each["name"] == "ThreadTime")

    def load(_):
        page.reload()
        page.wait_for_selector("#open")
        page.evaluate(_DRAWN)
        loads.append(cpu())  # Chromium counts from nought in each new document.

    def visit(route):
        def work(turn):
            before = page.query_selector(".body main > *")
            page.evaluate("route => { location.hash = route }", f"/{route}&turn={turn}")
            page.wait_for_function("element => !element.isConnected", arg=before)
            page.evaluate(_DRAWN)

        return work

    page.wait_for_selector("#open")
    loads = []
    measure("Load the page", load, lambda: sum(loads), 5)
    for what, route in {
        "Trends, 90 days": "trends?days=90",
        "Tables": "tables?days=30",
        "A search": "tables?q=table_0012",
        "Now, for one owner": "now?owner=team-7",
        "One table": f"table/{name_of(tables // 2)}?days=90",
    }.items():
        measure(what, visit(route), cpu, 5)


def cold_start(browser, iap, variables, route, shown):
    """The seconds until a page is drawn, and the CPU seconds of the stand-in and the proxy."""
    with socket.create_server((HOST, 0)) as listener, browser.new_page(viewport=DESK) as page:
        command = [sys.executable, "-m", "gunicorn", "--bind", f"fd://{listener.fileno()}"]
        command += ["-c", "python:tablewatch.service.gunicorn_conf"]
        command += ["tablewatch_dashboard.app:create_app()"]
        page.set_default_timeout(300_000)
        began, before = time.perf_counter(), time.process_time()
        with (
            iap.proxy(f"http://{HOST}:{listener.getsockname()[1]}", "viewer@example.com") as url,
            subprocess.Popen(command, env=variables, pass_fds=[listener.fileno()]) as service,
        ):
            try:
                page.goto(f"{url}/#/{route}")
                page.wait_for_selector(shown)
                page.evaluate(_DRAWN)
                waited = time.perf_counter() - began
                page.close()
            finally:
                service.terminate()
    return waited, time.process_time() - before


def measure_deployed(directory, tables, days):
    """Whether each kind of first page came in time."""
    iap, config, state = Iap(), Path(directory, "tablewatch.yaml"), "bigquery://acme/tablewatch"
    config.write_text(f"watch: [acme]\nstate: {state}\n")
    with serve(bigquery.create_app(bigquery.Warehouse())) as warehouse, iap.keys() as trust:
        os.environ.update(BIGQUERY_EMULATOR_HOST=warehouse, NO_GCE_CHECK="true")
        build_apart(state, tables, days)
        variables = os.environ | trust | {"TABLEWATCH_CONFIG": str(config)}
        variables.pop("TABLEWATCH_STATE", None)
        in_time = True
        with launched() as browser:
            for what, route, shown in (
                ("Now", "now", "#open"),
                ("One table", f"table/{name_of(tables // 2)}", "#checks"),
            ):
                runs = [cold_start(browser, iap, variables, route, shown) for _ in range(3)]
                waited, stand_in = map(median, zip(*runs, strict=True))
                print(
                    f"{what + ', from a cold start':<36}{waited:8.2f} s wall; "
                    f"the stand-in and the proxy took {stand_in:.2f} s CPU",
                    flush=True,
                )
                in_time &= waited <= FIRST_PAGE_SECONDS
    return in_time


def build_apart(location, tables, days):
    """In a process of its own, so that the memory is given back."""
    context = multiprocessing.get_context("spawn")
    builder = context.Process(target=build, args=(location, tables, days))
    builder.start()
    builder.join()
    if builder.exitcode:
        raise SystemExit("the state could not be built")


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("--tables", type=int, default=10_000)
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--deployed", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        if options.deployed:
            if not measure_deployed(directory, options.tables, options.days):
                raise SystemExit(f"a first page took over {FIRST_PAGE_SECONDS} s")
            return
        path = Path(directory, "state.db")
        build_apart(path, options.tables, options.days)
        config = Config.model_validate({"watch": ["acme"], "state": str(path)})

        def take(last, hurried=False):
            return Snapshot(open_store(config), config, NOW, last, hurried)

        brief = partial(take, hurried=True)
        measure("Read enough for the first page", lambda _: Refresher(brief, DAY, lambda: NOW))
        refresher = measure("Read the whole state", lambda _: Refresher(take, DAY, lambda: NOW))
        cached, report = refresher.cached, Path(directory, "report.html")
        size = measure("Then write a report", lambda _: write_report(cached.snapshot, report))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
        print(f"Overview {len(cached.overview) / 1e6:.1f} MB, report {size / 1e6:.1f} MB, ", end="")
        print(f"peak memory {peak:.0f} MB")
        with listening(create_app(refresher), 0) as url, launched() as browser:
            measure_pages(browser, url, options.tables)


if __name__ == "__main__":
    main()
