"""A first config, from a look at what the projects hold."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tablewatch.budget import Budget
from tablewatch.clients.bigquery import connect
from tablewatch.config import Config, Rulebook
from tablewatch.errors import Unavailable
from tablewatch.text import counted, one_line
from tablewatch.times import utc_now
from tablewatch_detector.api import choose, is_developer_dataset, list_catalog

# Whole words only: `contest` and `devices` are real data.
_SCRATCH = re.compile(
    r"(^|_)(scratch|tmp|temp|sandbox|playground|dev|develop(ment)?|personal|adhoc|ci|tests?"
    r"|backups?|bak|old|archive|pr_?\d+)\d*(_|$)",
    re.IGNORECASE,
)
_PULL_REQUEST = re.compile(r"(?<=_pr_)\d+(_.*)?$", re.IGNORECASE)
_MAX_LISTED = 8


@dataclass(frozen=True, slots=True)
class DatasetSummary:
    """A dataset that would be watched."""

    project: str
    name: str
    location: str
    tables: int
    """Counted as a scan counts: a family of shards is one, and a tool's working table is none."""

    def __str__(self) -> str:
        return f"{self.project}.{self.name}"


@dataclass(frozen=True, slots=True)
class WarehouseSummary:
    """What the projects hold, largest dataset first."""

    projects: Sequence[str]
    datasets: Sequence[DatasetSummary]
    unreadable: Mapping[str, str]

    @property
    def scratch(self) -> list[DatasetSummary]:
        """The datasets whose names suggest that nobody relies on them."""
        return [d for d in self.datasets if _SCRATCH.search(d.name) or is_developer_dataset(d.name)]

    def describe(self, project: str) -> str:
        """`12 tables in 3 datasets (EU, US)`."""
        own = [dataset for dataset in self.datasets if dataset.project == project]
        if not own:
            return "no datasets that these credentials can read"
        tables = counted(sum(dataset.tables for dataset in own), "table")
        locations = ", ".join(sorted({dataset.location for dataset in own}))
        return f"{tables} in {counted(len(own), 'dataset')} ({locations})"


def survey(projects: Sequence[str], budget: Budget) -> WarehouseSummary:
    """List the projects, which is free; raises Unavailable if one cannot be listed at all."""
    rulebook = Rulebook(Config.model_validate({"watch": list(projects)}))
    catalog = list_catalog(connect(projects[0]), rulebook, (), budget)
    if closed := [project for project in projects if project in catalog.unreadable]:
        raise Unavailable("\n".join(f"cannot list {p}: {catalog.unreadable[p]}" for p in closed))
    counts = Counter[tuple[str, ...]](
        name[:2] for name in choose(catalog.tables, rulebook, utc_now())
    )
    datasets = [
        DatasetSummary(name[0], name[1], location, counts[name])
        for name, location in catalog.locations.items()
        if ".".join(name) not in catalog.unreadable
    ]
    return WarehouseSummary(
        projects, sorted(datasets, key=lambda d: (-d.tables, str(d))), catalog.unreadable
    )


def config_text(found: WarehouseSummary) -> str:
    """A config that watches the projects whole. Each line that starts `# key:` can be enabled."""
    project, scratch = found.projects[0], found.scratch
    main = next((str(d) for d in found.datasets if d not in scratch), f"{project}.sales")
    tables_at = Counter[str]()
    for dataset in found.datasets:
        tables_at[dataset.location] += dataset.tables
    location = max(tables_at, key=tables_at.__getitem__, default="US")
    year = utc_now().year
    lines = [
        "## Only `watch` is required. To use a suggestion, remove the single # from its lines.",
        "watch:",
        *(f"  - {json.dumps(p)}  # {one_line(found.describe(p))}" for p in found.projects),
        *_ignore(scratch),
        "",
        "## For schedules, calendar days and the times in alerts. The default is UTC.",
        "# timezone: Europe/Berlin",
        "",
        "## Days off, when no weekday load is due, and sales, when more rows are no fault.",
        f"# holidays: [{year}-12-25, {year + 1}-01-01]",
        f"# busy_days: [{year}-12-26]",
        "",
        "## Each table's rhythm is learned. Rules say what matters most, or set a limit by hand.",
        "# rules:",
        f"#   - match: {json.dumps(f'{main}.*')}",
        "#     tier: critical  # or warning, the default, or info",
        "#     owner: data-team",
        "#     freshness: 26h",
        "",
        "## Where alerts go. Slack needs SLACK_BOT_TOKEN; email needs SMTP_URL and EMAIL_FROM.",
        "# routes:",
        '#   - {tiers: [critical, warning, info], slack: "#data-alerts"}',
        "#   - {tiers: [critical], email: [oncall@example.com]}",
        "",
        "## The state is a SQLite file beside this one, unless it is given a dataset.",
        f"# state: bigquery://{project}/tablewatch",
        f"# state_location: {one_line(location)}",
    ]
    return "\n".join(lines) + "\n"


def _ignore(scratch: Sequence[DatasetSummary]) -> list[str]:
    if not scratch:
        return []
    # Only suggested: a wrong guess would leave real data unwatched without a word.
    tables = Counter[str]()
    for dataset in scratch:  # The next pull request will have another number.
        tables[f"{dataset.project}.{_PULL_REQUEST.sub('*', dataset.name)}"] += dataset.tables
    rest = len(tables) - _MAX_LISTED
    return [
        "",
        "## By their names, these look like scratch space."
        + (f" So do {rest:,} more; * is a wildcard." if rest > 0 else ""),
        "# ignore:",
        *(
            f"#   - {json.dumps(pattern)}  # {counted(count, 'table')}"
            for pattern, count in tables.most_common(_MAX_LISTED)
        ),
    ]
