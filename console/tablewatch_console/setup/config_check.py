"""What `config check` finds in a config and its lineage files, and with --online in BigQuery."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tablewatch.budget import Budget
from tablewatch.config import Config, Rulebook
from tablewatch.errors import BadInput
from tablewatch.messages.findings import ACCESS
from tablewatch.text import counted
from tablewatch.times import Clock
from tablewatch_console.output import say
from tablewatch_console.setup.config_warnings import config_warnings
from tablewatch_console.setup.dbt_sources import unwatched_sources
from tablewatch_detector.api import Files, LineageFileState, read_lineage_files, rulebook_with

if TYPE_CHECKING:
    from tablewatch_detector.api import Estimate


@dataclass(frozen=True, slots=True)
class ConfigReport:
    """The result of checking a usable config."""

    warnings: Sequence[str]
    incomplete: bool
    """Whether a file or table could not be read, or a check could not be priced."""
    estimates: Sequence["Estimate"] = ()


def lineage_files(config: Config, location: str, online: bool, clock: Clock) -> LineageFileState:
    """The lineage files. Those in a bucket are read only with --online or a gs:// config."""
    if not (online or "://" in location):
        local = {kind: tuple(f for f in files if "://" not in f) for kind, files in config.lineage}
        if local != dict(config.lineage):
            say("The lineage files in a bucket were left out: add --online.")
            config = config.model_copy(update={"rules": ()})  # Their tags may be in those files.
        config = config.model_copy(update={"lineage": config.lineage.model_copy(update=local)})
    return read_lineage_files(Files(), config, {}, clock())


def check_offline(config: Config, files: LineageFileState) -> ConfigReport:
    """Calls nothing. Raises BadInput if a lineage file cannot be used."""
    warnings = [*_warnings(config, files), *map(str, files.errors), *files.warnings]
    return ConfigReport(warnings, bool(files.errors))


def check_online(config: Config, files: LineageFileState, clock: Clock) -> ConfigReport:
    """Also scans, which names the files' problems itself, and prices the checks."""
    from tablewatch.clients.bigquery import connect
    from tablewatch_console.setup.check_costs import cost_warnings
    from tablewatch_detector.api import by_cause, estimate_costs, estimate_value_costs, scan

    warnings, now = _warnings(config, files), clock()
    result = scan(config, None, now, Budget())
    unread = [f"cannot read {f.table}: {f.reason}" for f in result.findings if f.check == ACCESS]
    client = connect(config.billing_project)
    estimates = estimate_costs(client, Rulebook(config), now, Budget())
    estimates += estimate_value_costs(client, result.tables, config, now, Budget())
    warnings += [*by_cause(result.warnings), *unread, *cost_warnings(estimates, config)]
    incomplete = bool(files.errors or unread) or any(each.problem for each in estimates)
    return ConfigReport(warnings, incomplete, estimates)


def contents(config: Config) -> str:
    """`1 pattern to watch, 2 rules, 3 checks, 1 route`."""
    declared = sum(1 for entry in config.checks for _ in entry.declared())
    checks = f"{counted(declared, 'check')}, " if declared else ""
    return (
        f"{counted(len(config.watch), 'pattern')} to watch, "
        f"{counted(len(config.rules), 'rule')}, {checks}{counted(len(config.routes), 'route')}"
    )


def _warnings(config: Config, files: LineageFileState) -> list[str]:
    if unusable := [error for error in files.errors if isinstance(error, BadInput)]:
        raise BadInput("\n".join(f"{config.place('lineage')}: {each}" for each in unusable))
    rulebook = rulebook_with(config, files.facts.values())
    return [*config_warnings(config), *unwatched_sources(rulebook)]
