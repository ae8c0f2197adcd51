"""dbt's run_results.json. Each result is about the relation that it was run on."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from tablewatch.errors import BadInput
from tablewatch.messages.findings import DBT_TEST
from tablewatch.text import counted
from tablewatch_detector.lineage.formats.dbt_settings import settings_of_test
from tablewatch_detector.lineage.formats.documents import (
    RUN_RESULTS,
    ExternalModel,
    dbt_document,
    validated,
)
from tablewatch_detector.lineage.formats.openlineage import Moment
from tablewatch_detector.pipelines.dbt.manifest import DbtProject, package_of
from tablewatch_detector.pipelines.dbt.wording import phrases
from tablewatch_detector.pipelines.outcomes import (
    RunOutcome,
    RunResult,
    RunStep,
    TableTest,
    dataset_of,
    subject_name,
    tidy_query,
)

log = logging.getLogger(__name__)

_NEWEST_SCHEMA = 6
_RESULTS = {
    **dict.fromkeys(("success", "pass", "reused"), RunResult.SUCCEEDED),
    **dict.fromkeys(("error", "fail", "runtime error", "partial success"), RunResult.FAILED),
    "warn": RunResult.SUCCEEDED,  # Of a model. For a test, it means that rows failed.
    "skipped": RunResult.CANCELLED,
}
# These write the same file, and call a model that they only compiled a success.
_RUN_NOTHING = ("compile", "generate", "show", "parse", "list")
_COMMENT = re.compile(r"--[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_RELATION = re.compile(r"(?i)\b(?:from|join)[\s(]+((?:`[^`\n]+`|[\w.-])+)")


class _Metadata(ExternalModel):
    generated_at: Moment
    invocation_id: str | None = None


class _Arguments(ExternalModel):
    which: str = ""
    empty: bool = False
    sample: Any = None


class _Result(ExternalModel):
    unique_id: str
    status: str
    message: str | None = None
    failures: int | None = None
    relation_name: str | None = None
    compiled_code: str | None = None

    @property
    def is_test(self) -> bool:
        return self.unique_id.startswith(("test.", "unit_test."))

    @property
    def relation(self) -> str:
        """What it builds. A test's `relation_name` is only where its failing rows are stored."""
        return "" if self.is_test else re.sub('[`"]', "", self.relation_name or "")


class _Results(ExternalModel):
    metadata: _Metadata
    results: tuple[Any, ...]
    args: _Arguments = _Arguments()


class DbtRun:
    """One run's results, read with the manifests that are at hand."""

    def __init__(self, content: bytes, where: str, projects: Sequence[DbtProject] = ()) -> None:
        """Raises BadInput if the content is not the results of a run that built or tested."""
        file = validated(_Results, dbt_document(content, where, RUN_RESULTS, _NEWEST_SCHEMA), where)
        if (which := file.args.which) in _RUN_NOTHING:
            raise BadInput(f"{where} is from dbt's `{which}`, which builds and tests nothing")
        self._file, self._results = file, _usable(file.results, where)
        self._built = {r.unique_id: r.relation for r in self._results if r.relation}

        def match_score(project: DbtProject) -> tuple[bool, int]:
            same = sum(project.tables.get(key) == table for key, table in self._built.items())
            return project.invocation_id == (file.metadata.invocation_id or ""), same

        related = (p for p in projects if any(r.unique_id in p.nodes for r in self._results))
        self.project = max(related, key=match_score, default=None)
        self._same_run = bool(self.project and match_score(self.project)[0])
        """Whether this very run wrote the manifest."""
        self._listed = self.project.tables if self.project else {}
        # From a table in the manifest to the one that the same node built in this run.
        self._moved = {self._listed[k]: t for k, t in self._built.items() if k in self._listed}
        self._same_target = self._same_run or all(old == new for old, new in self._moved.items())
        self._targets_models = {
            table
            for key, table in (self._listed if self._same_run else self._built).items()
            if not key.startswith("source.")
        }
        """What this run's target builds, as far as is known."""
        self._sources = {t for key, t in self._listed.items() if key.startswith("source.")}
        self._skipped = {
            r.unique_id: table
            for r in self._results
            if r.status == "skipped" and not r.is_test and (table := self._table(r))
        }

    def outcomes(self, home: str) -> list[RunOutcome]:
        """An outcome for each package that ran."""
        packages: dict[str, list[RunStep]] = defaultdict(list)
        for result in self._results:
            packages[package_of(result.unique_id)].append(self._step(result))
        at, datasets = self._file.metadata.generated_at, self._datasets(packages)
        listings = dict(self.project.listings(at)) if self.project else {}
        return [
            RunOutcome(
                subject=(subject := pipeline_name(home, package)),
                scope=subject,
                run_id=self._file.metadata.invocation_id or at.isoformat(),
                at=at,
                result=_overall({step.result for step in steps}),
                ad_hoc=True,
                actions=tuple(steps),
                datasets=datasets,
                listing=listings.get(package),
            )
            for package, steps in sorted(packages.items())
        ]

    def _step(self, result: _Result) -> RunStep:
        status, table = result.status.lower(), self._table(result)
        ended = _RESULTS[status]
        if result.is_test and (status == "warn" or (status == "reused" and result.failures)):
            ended = RunResult.FAILED
        elif ended is RunResult.SUCCEEDED and (self._file.args.empty or self._file.args.sample):
            ended = RunResult.CANCELLED  # A success on no rows, or a sample, proves nothing.
        is_data_test = result.unique_id.startswith("test.")
        return RunStep(
            name=result.unique_id,
            result=ended,
            tables=(table,) if table else (),
            assertion=result.is_test,
            error=result.message if ended is RunResult.FAILED else None,
            test=self._test(result, table, ended) if table and is_data_test else None,
        )

    def _table(self, result: _Result) -> str | None:
        if not result.is_test:
            listed = self._listed.get(result.unique_id) if self._same_target else None
            return result.relation or listed
        tested = self.project.tested(result.unique_id) if self.project else []
        # The SQL outranks the manifest, which may be another target's. Even the run's
        # own manifest names the wrong relation for a test that `--defer` ran on production.
        sql = _COMMENT.sub(" ", self._query(result) or "")
        names = (name.replace("`", "") for name in _RELATION.findall(sql))
        read: list[str] = [name for name in names if name.count(".") >= 2]
        wanted = {table.rpartition(".")[2] for table in tested}
        found = [t for t in read if t in tested] or [t for t in read if t.split(".")[-1] in wanted]
        if found or read:
            first = (found or read)[0]
            # A test that joins a deferred table to this target's says nothing of the other target.
            local = [table for table in read if table in self._targets_models]
            other_target = not self._same_target or first not in self._listed.values()
            deferred = other_target and first not in local and first not in self._sources
            return local[0] if local and deferred else first
        if tested and (self._same_target or tested[0] in self._moved):
            return self._moved.get(tested[0], tested[0])
        return None

    def _query(self, result: _Result) -> str | None:
        """Before dbt 1.7, the compiled SQL is only in the run's own manifest."""
        node = self.project.nodes.get(result.unique_id) if self.project and self._same_run else None
        return result.compiled_code or (node.compiled_code if node else None)

    def _test(self, result: _Result, table: str, ended: RunResult) -> TableTest:
        node = self.project.nodes.get(result.unique_id) if self.project else None
        name = (
            node.name
            if node and node.name
            else result.unique_id.split(".", 2)[-1].partition(".")[0]
        )
        test = TableTest(f"{DBT_TEST}:{name}", *phrases(name, node, table))
        if meta := node and (node.config.meta or node.meta):
            own = settings_of_test(meta, lambda _: None)  # A scan warns of what is wrong in it.
            tier = own.tier if "tier" in own.model_fields_set else None
            test = replace(test, tier=tier, owners=own.owners, runbook=own.runbook)
        if ended is not RunResult.FAILED:
            return test
        status = result.status.lower()
        blocked = (
            self.project.blocked_by(result.unique_id)
            if self.project
            else self._guess_skipped(result)
        )
        skipped = (self._skipped[key] for key in blocked if key in self._skipped)
        return replace(
            test,
            rows=result.failures or None,
            query=tidy_query(self._query(result)),
            skipped=() if status == "warn" else tuple(sorted(skipped)),
            warn_only=status == "warn",
            could_not_run="error" in status,
        )

    def _guess_skipped(self, result: _Result) -> set[str]:
        """Without a manifest, the cause of a skip is known only if nothing else failed."""
        failed = [r for r in self._results if _RESULTS[r.status.lower()] is RunResult.FAILED]
        return set(self._skipped) if failed == [result] else set()

    def _datasets(self, packages: Mapping[str, list[RunStep]]) -> tuple[str, ...]:
        ran_on = {table for steps in packages.values() for step in steps for table in step.tables}
        listed = {dataset_of(table) for table in self._listed.values()}
        if self.project and (self._same_run or {dataset_of(table) for table in ran_on} <= listed):
            return self.project.datasets
        built = Counter(dataset_of(t) for key, t in self._built.items() if key.startswith("model."))
        return tuple(name for name, _ in built.most_common())


def pipeline_name(home: str, package: str) -> str:
    """The pipeline name for a package's runs."""
    return subject_name(home, "dbt", package, "run")


def parse_run_results(
    content: bytes, where: str, home: str, tables: Mapping[str, str]
) -> list[RunOutcome]:
    """The outcomes without a manifest, with tests as steps of the pipeline; raises BadInput.

    `tables` gives, by unique ID, the table of a result that does not name one.
    """

    def with_table(step: RunStep) -> RunStep:
        listed = (tables[step.name],) if step.name in tables else ()
        return replace(step, tables=step.tables or listed, test=None)

    outcomes = DbtRun(content, where).outcomes(home)
    return [replace(each, actions=tuple(map(with_table, each.actions))) for each in outcomes]


def _usable(given: Sequence[Any], where: str) -> list[_Result]:
    """The results that can be read and have a known status. Raises BadInput if none can be read."""
    results, errors = [], []
    for index, each in enumerate(given):
        try:
            results.append(validated(_Result, each, where, "results", str(index)))
        except BadInput as error:
            errors.append(error)
    if errors and not results:
        raise errors[0]
    if errors:
        log.warning("%s; left out %s", errors[0], counted(len(errors), "such result"))
    if unknown := {r.status.lower() for r in results} - {*_RESULTS, "no-op"}:
        log.warning("%s: left out the results with the unknown status %r", where, min(unknown))
    return [each for each in results if each.status.lower() in _RESULTS]


def _overall(results: set[RunResult]) -> RunResult:
    return next(
        r for r in (RunResult.FAILED, RunResult.SUCCEEDED, RunResult.CANCELLED) if r in results
    )
