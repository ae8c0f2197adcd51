"""Lineage from the definitions of views and materialized views."""

from collections.abc import Collection
from dataclasses import dataclass
from hashlib import blake2b

from google.cloud.bigquery import Client

from tablewatch.budget import Budget
from tablewatch.names import TableName
from tablewatch_detector.lineage.edges import VIEWS
from tablewatch_detector.lineage.nodes import Link, links_between
from tablewatch_detector.warehouse.calls import FailedCall, each, regional
from tablewatch_detector.warehouse.scan_warnings import ScanWarning
from tablewatch_detector.warehouse.together import ProjectQueries, ProjectQuery, Region

_DEFINITIONS = """\
SELECT table_schema, table_name, view_definition AS definition
FROM {views}
UNION ALL
SELECT table_schema, table_name, ddl
FROM {tables}
WHERE table_type = 'MATERIALIZED VIEW'"""


@dataclass(frozen=True, slots=True)
class ViewLineage:
    """What views read."""

    links: dict[str, frozenset[Link]]
    """By source, for each project and location that could be read."""
    unparsed: list[str]
    """The views whose definitions are not GoogleSQL that sqlglot knows."""
    warnings: list[str]
    errors: list[BaseException]
    """The error behind each warning."""


class ViewReader:
    """Reads view definitions, and parses only those that are new since its last reading."""

    def __init__(self) -> None:
        self._parsed: dict[Region, dict[tuple[TableName, bytes], frozenset[str] | None]] = {}

    def read(self, client: Client, regions: Collection[Region], budget: Budget) -> ViewLineage:
        """One job for each location."""

        def query_of(region: Region) -> ProjectQuery:
            views, tables = regional(*region, "VIEWS"), regional(*region, "TABLES")
            return ProjectQuery(_DEFINITIONS.format(views=views, tables=tables))

        answers = ProjectQueries(client, "lineage", {r: query_of(r) for r in regions}, budget)

        def read(region: Region) -> dict[TableName, frozenset[str] | None]:
            parsed, current = self._parsed.setdefault(region, {}), {}
            for row in answers.rows(region):
                view, definition = TableName(region[0], row[0], row[1]), row[2] or ""
                key = (view, blake2b(definition.encode(), digest_size=16).digest())
                if key not in parsed:
                    budget.timeout(1)  # Raises when time is up; the next reading goes on from here.
                    parsed[key] = _parsed(view, definition)
                current[key] = parsed[key]
            self._parsed[region] = current
            return {view: names for (view, _), names in current.items()}

        result = ViewLineage({}, [], [], [])
        for (project, location), found in each(read, sorted(regions)):
            if isinstance(found, FailedCall):
                subject = f"lineage lacks the views of {project} in {location}"
                reason = found.reason("bigquery.tables.list")
                result.warnings.append(ScanWarning.of(subject, reason))
                result.errors.append(found.error)
                continue
            result.unparsed.extend(sorted(str(v) for v, names in found.items() if names is None))
            result.links[f"{VIEWS}{project}/{location}"] = links_between(
                (name, str(view)) for view, names in found.items() for name in names or ()
            )
        return result


def _parsed(view: TableName, definition: str) -> frozenset[str] | None:
    # Imported here because sqlglot is slow to load, and there may be no view.
    from tablewatch_detector.lineage.formats.view_sql import tables_read

    return tables_read(view, definition)
