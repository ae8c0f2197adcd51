"""Keeps released import paths working after a module or a name has moved.

Importing any Tablewatch package installs the finder below. The project's own code uses only the
new paths.
"""

import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pkgutil import resolve_name
from types import ModuleType

MODULES = {
    "tablewatch.bigquery": "tablewatch.clients.bigquery",
    "tablewatch.bus": "tablewatch.clients.bus",
    "tablewatch.cloud": "tablewatch.clients.cloud",
    "tablewatch.commands": "tablewatch.messages.commands",
    "tablewatch.config.checks": "tablewatch.config.keys.checks",
    "tablewatch.config.freshness": "tablewatch.config.keys.freshness",
    "tablewatch.config.lineage": "tablewatch.config.keys.lineage",
    "tablewatch.config.quiet": "tablewatch.config.keys.quiet",
    "tablewatch.config.user_sql": "tablewatch.config.keys.user_sql",
    "tablewatch.config.values": "tablewatch.config.keys.values",
    "tablewatch.config.volume": "tablewatch.config.keys.volume",
    "tablewatch.dataform": "tablewatch.clients.dataform",
    "tablewatch.deployment": "tablewatch.service.deployment",
    "tablewatch.events": "tablewatch.messages.events",
    "tablewatch.files": "tablewatch.clients.files",
    "tablewatch.findings": "tablewatch.messages.findings",
    "tablewatch.garbage": "tablewatch.service.garbage",
    "tablewatch.gunicorn_conf": "tablewatch.service.gunicorn_conf",
    "tablewatch.logs": "tablewatch.service.logs",
    "tablewatch.packing": "tablewatch.messages.packing",
    "tablewatch.push": "tablewatch.service.push",
    "tablewatch.push_auth": "tablewatch.service.push_auth",
    "tablewatch.scopes": "tablewatch.messages.scopes",
    "tablewatch.topology": "tablewatch.messages.topology",
    "tablewatch_console.pipeline": "tablewatch_console.local.pipeline",
    "tablewatch_detector.assertions": "tablewatch_detector.checks.declared",
    "tablewatch_detector.changes": "tablewatch_detector.checks.registry",
    "tablewatch_detector.rhythm": "tablewatch_detector.checks.freshness.rhythm",
    "tablewatch_detector.schema": "tablewatch_detector.checks.schema",
    "tablewatch_detector.volume": "tablewatch_detector.checks.volume",
    "tablewatch_sandbox.bigquery.app": "tablewatch_sandbox.bigquery.rest.app",
    "tablewatch_sandbox.bigquery.catalog": "tablewatch_sandbox.bigquery.data.catalog",
    "tablewatch_sandbox.bigquery.ddl": "tablewatch_sandbox.bigquery.sql.ddl",
    "tablewatch_sandbox.bigquery.dialect": "tablewatch_sandbox.bigquery.sql.dialect",
    "tablewatch_sandbox.bigquery.dml": "tablewatch_sandbox.bigquery.sql.dml",
    "tablewatch_sandbox.bigquery.engine": "tablewatch_sandbox.bigquery.data.engine",
    "tablewatch_sandbox.bigquery.options": "tablewatch_sandbox.bigquery.sql.options",
    "tablewatch_sandbox.bigquery.paging": "tablewatch_sandbox.bigquery.rest.paging",
    "tablewatch_sandbox.bigquery.plan": "tablewatch_sandbox.bigquery.sql.plan",
    "tablewatch_sandbox.bigquery.rest_datasets": "tablewatch_sandbox.bigquery.rest.datasets",
    "tablewatch_sandbox.bigquery.rest_jobs": "tablewatch_sandbox.bigquery.rest.jobs",
    "tablewatch_sandbox.bigquery.rest_tables": "tablewatch_sandbox.bigquery.rest.tables",
    "tablewatch_sandbox.bigquery.schema": "tablewatch_sandbox.bigquery.data.schema",
    "tablewatch_sandbox.bigquery.script": "tablewatch_sandbox.bigquery.sql.script",
    "tablewatch_sandbox.bigquery.session": "tablewatch_sandbox.bigquery.sql.session",
    "tablewatch_sandbox.bigquery.storage": "tablewatch_sandbox.bigquery.data.storage",
    "tablewatch_sandbox.bigquery.tokens": "tablewatch_sandbox.bigquery.sql.tokens",
    "tablewatch_sandbox.bigquery.values": "tablewatch_sandbox.bigquery.data.values",
    "tablewatch_sandbox.bigquery.views": "tablewatch_sandbox.bigquery.metadata.views",
    "tablewatch_sandbox.demo": "tablewatch_console.demo",
    "tablewatch_sandbox.stack": "tablewatch_console.demo.stack",
}
"""Each old module path, and the new one."""

NAMES = {
    "tablewatch.config.keys.checks": {"Window": "DayWindow"},
    "tablewatch.config.keys.user_sql": {"Select": "UserSelect"},
    "tablewatch.messages.scopes": {"Marks": "Watermarks"},
    "tablewatch_detector.checks.declared": {
        "Known": "KnownTable",
        "Verdict": "CheckResult",
        "run_checks": "tablewatch_detector.released:run_checks",
    },
    "tablewatch_detector.checks.registry": {
        "absent": "tablewatch_detector.checks.check:absent",
        "check_schema": "tablewatch_detector.checks.schema.check:check_schema",
        "check_volume": "tablewatch_detector.checks.volume.check:check_volume",
        "has_volume": "tablewatch_detector.checks.volume.check:has_volume",
        "schema_problem": "tablewatch_detector.checks.schema.check:schema_problem",
        "tracked": "update_baselines",
    },
    "tablewatch_detector.lineage": {
        "Impact": "DownstreamImpact",
        "Read": "TableRead",
        "Reader": "TableReader",
        "Stake": "Importance",
        "read_jobs": "tablewatch_detector.released:read_jobs",
        "ViewReader": "tablewatch_detector.warehouse.lineage.views:ViewReader",
    },
    "tablewatch_detector.pipelines": {
        "Action": "RunStep",
        "NotOurs": "NotARun",
        "Outcome": "RunOutcome",
        "Result": "RunResult",
    },
    "tablewatch_detector.checks.schema": {
        "Baseline": "SchemaBaseline",
        "Reading": "SchemaReading",
        "read_schemas": "tablewatch_detector.warehouse.schemas:read_schemas",
    },
    "tablewatch_detector.triage": {
        "Captured": "CapturedEvidence",
        "Scene": "tablewatch_detector.released:Scene",
    },
    "tablewatch_detector.checks.volume": {
        "Baseline": "VolumeBaseline",
        "Terms": "VolumeSettings",
        "Write": "VolumeReading",
    },
    "tablewatch_notifier.channels": {"Channel": "DeliveryChannel"},
    "tablewatch_sandbox.slack": {"Faults": "SlackFaults", "Message": "SlackMessage"},
    "tablewatch_sandbox.slack.faults": {"Faults": "SlackFaults"},
    "tablewatch_sandbox.slack.messages": {"Message": "SlackMessage"},
}
"""For a module, each old name and the new one: `name` in the same module, or `module:name`."""


class _Finder:
    """Answers imports of the modules in the two tables, and leaves all others to Python."""

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if new := _new_path(fullname):
            return ModuleSpec(fullname, _AliasLoader(fullname, new))
        spec = PathFinder.find_spec(fullname, path) if fullname in NAMES else None
        if spec and spec.origin:
            spec.loader = _OldNamesLoader(fullname, spec.origin)
        return spec


class _AliasLoader(SourceFileLoader):
    """Makes the old path give the very same module as the new one, which is `self.path`."""

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[self.name] = import_module(self.path)


class _OldNamesLoader(SourceFileLoader):
    """Loads a module as usual, then lets it answer to its old names too."""

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        vars(module)["__getattr__"] = partial(_by_old_name, self.name)
        if "__all__" in vars(module):
            module.__all__ = [*module.__all__, *NAMES[self.name]]  # type: ignore[attr-defined]


def _new_path(module: str) -> str | None:
    if module in MODULES:
        return MODULES[module]
    package, _, name = module.rpartition(".")
    return f"{new}.{name}" if package and (new := _new_path(package)) else None


def _by_old_name(module: str, name: str) -> object:
    new = NAMES[module].get(name)
    if new is None:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    return resolve_name(new if ":" in new else f"{module}:{new}")


sys.meta_path.insert(0, _Finder())
