"""The HTML page: without data for the server, or with its data inside as a report."""

import hashlib
import json
import os
from base64 import b64encode
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from tablewatch.errors import BadInput
from tablewatch.messages.findings import Tier
from tablewatch.times import describe_time
from tablewatch_dashboard.figures.details import details
from tablewatch_dashboard.figures.overview import overview
from tablewatch_dashboard.figures.subjects import subjects_of
from tablewatch_dashboard.shapes import Overview
from tablewatch_dashboard.state.snapshot import Snapshot

# Joined in this order into one script, so each file sees the names of those before it.
_SCRIPTS = (
    *("parts/dom", "parts/words", "parts/parts"),
    *("frame/route", "frame/filters"),
    *("data/source", "data/figures", "data/csv"),
    *("charts/charts", "charts/timeline", "charts/lineage"),
    *("pages/now", "pages/trends", "pages/tables", "pages/actions", "pages/table"),
    "frame/app",
)
_STYLES = ("theme", "layout", "parts", "charts", "lineage", "actions")
DETAIL_BYTES = 3_000_000
"""How much of a report may go to the tables' own pages."""
_MOST_WITHOUT_SCRIPTS = 100


def to_json(value: object) -> str:
    """JSON that holds no markup, so that it can stand inside a script element."""
    text = json.dumps(value, separators=(",", ":"))
    return text.replace("<", "\\u003c").replace(">", "\\u003e").replace("&", "\\u0026")


def policy(served: bool) -> str:
    """The content security policy: our script and style by their hashes, and nothing else."""
    return (
        f"default-src 'none'; script-src {_hash(_script())}; style-src {_hash(_style())}; "
        "img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
        + ("; connect-src 'self'" if served else "")
    )


def served_page() -> str:
    """The page that fetches its data from the server."""
    return _render(served=True, data=None, summary=None)


def report(snapshot: Snapshot, detail_bytes: int = DETAIL_BYTES) -> bytes:
    """The page with its data. Tables' pages are in it while there is room, open incidents first."""
    opened = {incident.finding.table for incident in snapshot.open}
    pages = []
    for name in sorted(
        subjects_of(snapshot).names,
        key=lambda name: (name not in opened, -len(snapshot.incidents.get(name, ()))),
    ):
        page = to_json([name, details(snapshot, name)])
        if (detail_bytes := detail_bytes - len(page)) < 0:
            break
        pages.append(page)
    view = overview(snapshot)
    data = f'{{"overview":{to_json(view)},"details":[{",".join(pages)}]}}'
    return _render(served=False, data=data, summary=_summary(snapshot, view)).encode()


def write_report(snapshot: Snapshot, path: Path) -> int:
    """Write the report to a file, and return its size."""
    content = report(snapshot)
    _write(path, content)
    return len(content)


def _write(path: Path, content: bytes) -> None:
    """Replace the file at once, so that a web server never hands out half of it."""
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(content)  # A device or a pipe, which must not be replaced.
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{target.name}.{os.getpid()}")
        try:
            draft.write_bytes(content)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from error


def _summary(snapshot: Snapshot, view: Overview) -> dict[str, object]:
    """What a mail program's preview shows, since it runs no script."""
    zone, scan = snapshot.config.timezone, view["lastScan"]
    worst = sorted(view["open"], key=lambda each: (-Tier(each["tier"]).rank, each["since"]))
    return {
        "as_of": describe_time(snapshot.now, zone),
        "last_scan": scan and describe_time(datetime.fromtimestamp(scan["at"], UTC), zone),
        "overdue": view["overdue"],
        "count": len(worst),
        "open": worst[:_MOST_WITHOUT_SCRIPTS],
    }


def _render(served: bool, **values: object) -> str:
    environment = Environment(autoescape=True, undefined=StrictUndefined)
    template = environment.from_string(_asset("page.html"))
    return template.render(policy=policy(served), script=_script(), style=_style(), **values)


@cache
def _script() -> str:
    return "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)


@cache
def _style() -> str:
    return "\n".join(_asset(f"styles/{name}.css") for name in _STYLES)


def _asset(name: str) -> str:
    return (files("tablewatch_dashboard") / "assets" / name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
