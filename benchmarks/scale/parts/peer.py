"""`tablewatch scan` beside the real `dbt source freshness`, on the same stand-in."""

import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from importlib.metadata import distributions
from pathlib import Path
from statistics import median

import yaml

from benchmarks.scale.estate import OPERATIONS, Estate, estate
from benchmarks.scale.report import Broken, Section, Target, progress
from benchmarks.scale.revision import Code
from benchmarks.scale.shape import PROJECT
from tablewatch.times import utc_now

TABLES, TIMES_FASTER, RUNS = 2_000, 20, 3
PACKAGES = ("dbt-core==1.12.0", "dbt-bigquery==1.12.1")
_MODES = ((True, 1), (True, 4), (False, 1), (False, 4))  # Whether batched, and how many threads.
_FLAGS = ("--quiet", "--no-populate-cache", "--no-version-check", "--log-level-file", "none")
_UV = Path(__file__).parents[3] / ".tools/bin/uv"

Verdicts = dict[str, bool]
"""Whether each table is stale."""


@dataclass(frozen=True)
class Timing:
    """The medians of a command's runs."""

    wall: float
    cpu: float
    stand_in_cpu: float
    requests: int


def run(tables: int, codes: Sequence[Code]) -> Section:
    """Time both on tables of which some are stale.

    dbt is installed into a throwaway environment, unless DBT_VENV names one to use as it is.
    """
    with tempfile.TemporaryDirectory(prefix="tablewatch-dbt-") as environment:
        named = os.environ.get("DBT_VENV")
        dbt = Path(named).resolve() / "bin/dbt" if named else _install(Path(environment))
        versions = _versions(dbt)
        with estate(tables, utc_now()) as watched:
            expected = {name: index % 20 == 0 for index, name in enumerate(watched.names)}
            long_ago = watched.start - timedelta(hours=72)
            watched.warehouse.jobs.clear()  # They would tell of later writes.
            for name in filter(expected.get, expected):
                watched.warehouse.put_table(name, modified=long_ago)
            scans = {code: _scan(watched, expected, code) for code in codes}
            theirs = {mode: _freshness(watched, expected, dbt, *mode) for mode in _MODES}
    ours = scans[codes[0]]
    timings = {f"`tablewatch scan`, {code.name}": timing for code, timing in scans.items()} | {
        f"dbt, {'batched' if batched else 'table by table'}, `--threads {threads}`": timing
        for (batched, threads), timing in theirs.items()
    }
    rows = [
        (n, f"{t.wall:.2f}", f"{t.cpu:.2f}", f"{t.stand_in_cpu:.2f}", f"{t.requests:,}")
        for n, t in timings.items()
    ]
    wall = min(timing.wall for timing in theirs.values()) / ours.wall
    cpu = min(timing.cpu for timing in theirs.values()) / ours.cpu
    method = (
        f"{tables:,} tables, one in twenty stale, with a limit of 48 hours and TABLE_STORAGE on. "
        "There is no job history, state or added latency, so `scan` judges freshness alone. "
        f"Each figure is the median of {RUNS} runs of the whole command, after one that lets dbt "
        f"cache its parsing, and every run must give the right verdict on every table. dbt is "
        f"{versions}, reading metadata only, with `{' '.join(_FLAGS)}`; batched is "
        "its `bigquery_use_batch_source_freshness` flag. Wall time includes the stand-in's work, "
        "which is slow on dbt's long query, so the target must hold for the commands' own CPU "
        "time too."
    )
    target = Target(
        f"`scan` {TIMES_FASTER} times faster than dbt's fastest mode, at {TABLES:,} tables",
        min(wall, cpu) >= TIMES_FASTER if tables == TABLES else None,
        f"{wall:.1f} times by wall time, {cpu:.1f} by CPU",
    )
    header = ("Command", "Wall s", "CPU s", "Stand-in CPU s", "Requests")
    return Section("Beside dbt", method, header, rows, [target])


def _install(environment: Path) -> Path:
    progress(f"Installing {' and '.join(PACKAGES)}")
    uv = shutil.which(_UV) or shutil.which("uv")
    if uv is None:
        raise Broken("uv is needed to install dbt: run `make setup`")
    # Only wheels, since some of dbt's source packages download more as they build.
    install = ["pip", "install", "--only-binary", ":all:", "--compile-bytecode", *PACKAGES]
    for arguments, python in (
        (["venv", str(environment)], sys.executable),
        (install, str(environment / "bin/python")),
    ):
        command = [uv, *arguments, "--python", python]
        done = subprocess.run(command, cwd=environment, capture_output=True, text=True)
        if done.returncode:
            raise Broken(f"dbt could not be installed: {done.stderr[-1000:]}")
    return environment / "bin/dbt"


def _versions(dbt: Path) -> str:
    found = distributions(path=[str(each) for each in dbt.parents[1].glob("lib/*/site-packages")])
    versions = {each.name.replace("_", "-"): each.version for each in found}
    return " and ".join(f"{name} {versions[name]}" for name in ("dbt-core", "dbt-bigquery"))


def _scan(watched: Estate, expected: Verdicts, code: Code) -> Timing:
    def verdicts(output: str) -> Verdicts:
        statuses = {
            f["table"]: f["status"] for f in json.loads(output) if f["check"] == "freshness"
        }
        return {name: s == "STALE" for name, s in statuses.items() if s in ("OK", "STALE")}

    config = watched.directory / "scan.yaml"
    config.write_text(
        f"watch: {PROJECT}\nquery_project: {OPERATIONS}\n"
        f"rules: [{{match: {PROJECT}, freshness: 48h}}]\n"
    )
    command = [sys.executable, "-m", "tablewatch_console", "scan", "--config", str(config)]
    return _time(watched, [*command, "--format", "json"], verdicts, expected, code.environment)


def _freshness(
    watched: Estate, expected: Verdicts, dbt: Path, batched: bool, threads: int
) -> Timing:
    results = watched.directory / "target/sources.json"

    def verdicts(_: str) -> Verdicts:
        found = json.loads(results.read_text())["results"]
        results.unlink()
        return {
            each["unique_id"].replace("source.bench", PROJECT): each["status"] == "error"
            for each in found
            if each["status"] in ("pass", "error")
        }

    _write_project(watched.directory, list(expected), batched)
    command = [str(dbt), "source", "freshness", "--threads", str(threads), *_FLAGS]
    return _time(watched, [*command, "--profiles-dir", "."], verdicts, expected)


def _write_project(directory: Path, names: Sequence[str], batched: bool) -> None:
    datasets = defaultdict(list)
    for name in names:
        _, dataset, table = name.split(".")
        datasets[dataset].append({"name": table})
    limit = {"freshness": {"error_after": {"count": 48, "period": "hour"}}}
    sources = [
        {"name": dataset, "database": PROJECT, "config": limit, "tables": tables}
        for dataset, tables in datasets.items()
    ]
    url = os.environ["BIGQUERY_EMULATOR_HOST"]
    output = {"type": "bigquery", "project": OPERATIONS, "dataset": "dbt", "location": "US"}
    output |= {"method": "oauth-secrets", "token": "none", "api_endpoint": url, "token_uri": url}
    flags = {"send_anonymous_usage_stats": False, "bigquery_use_batch_source_freshness": batched}
    documents: dict[str, object] = {
        "dbt_project.yml": {"name": "bench", "profile": "bench", "flags": flags},
        "profiles.yml": {"bench": {"target": "local", "outputs": {"local": output}}},
        "models/sources.yml": {"version": 2, "sources": sources},
    }
    (directory / "models").mkdir(exist_ok=True)
    for path, document in documents.items():
        (directory / path).write_text(yaml.safe_dump(document))


def _time(
    watched: Estate,
    command: list[str],
    verdicts: Callable[[str], Verdicts],
    expected: Verdicts,
    environment: dict[str, str] | None = None,
) -> Timing:
    def meters() -> tuple[float, float, float, int]:
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu = used.ru_utime + used.ru_stime
        return time.perf_counter(), cpu, time.process_time(), watched.warehouse.usage.requests

    runs = []
    for _ in range(1 + RUNS):
        before = meters()
        done = subprocess.run(
            command, cwd=watched.directory, env=environment, capture_output=True, text=True
        )
        runs.append([late - early for early, late in zip(before, meters(), strict=True)])
        progress(f"  {' '.join(command[1:5])} took {runs[-1][0]:.1f} s")
        try:
            right = verdicts(done.stdout) == expected
        except (OSError, ValueError):
            right = False
        if not right:
            said = (done.stdout + done.stderr)[-1500:]
            raise Broken(f"{' '.join(command)} did not give the right verdicts: {said}")
    wall, cpu, stand_in_cpu, requests = map(median, zip(*runs[1:], strict=True))
    return Timing(wall, cpu, stand_in_cpu, round(requests))
