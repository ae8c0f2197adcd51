"""Adding a run's actions, tables and errors from Dataform's API, since its log names none."""

import re
from dataclasses import replace
from datetime import UTC
from typing import Any

from tablewatch.budget import Budget
from tablewatch.clients.dataform import Dataform, name_of
from tablewatch.errors import Unavailable
from tablewatch.messages.findings import DATAFORM_ASSERTION
from tablewatch_detector.lineage import Graph
from tablewatch_detector.pipelines.outcomes import (
    RunOutcome,
    RunResult,
    RunStep,
    TableTest,
    tidy_query,
)

_ENDED = {**{result.value: result for result in RunResult}, "SKIPPED": RunResult.CANCELLED}
# What Dataform says when an assertion's query ran and returned rows.
_ASSERTION_FAILED = re.compile(r"assertion failed(?:\D*(\d{1,12}) row)?", re.IGNORECASE)
# The assertions that Dataform generates, by a part of their names.
_PHRASES = {
    "_assertions_uniqueKey": ("the key is unique in {}", "the key is not unique in {}"),
    "_assertions_rowConditions": ("the row conditions hold in {}", "a row condition fails in {}"),
}


def enrich(outcome: RunOutcome, dataform: Dataform, budget: Budget) -> RunOutcome:
    """The outcome with its actions. What the API did not give is noted in `missing`."""
    if outcome.invocation is None or outcome.result is RunResult.CANCELLED or not outcome.certain:
        return outcome
    try:
        steps = dataform.invocation_actions(outcome.invocation, budget)
    except Unavailable as error:
        return replace(outcome, missing=f"Dataform did not say which actions failed: {error}")
    ran = [_action(step) for step in steps if _state(step) in _ENDED]
    compilation_steps, missing = outcome.actions, None
    try:
        invocation = dataform.invocation(outcome.invocation, budget)
        if source := invocation.resolved_compilation_result or invocation.compilation_result:
            if outcome.result is RunResult.SUCCEEDED:
                # A run can succeed on an old compilation while every new one fails.
                made: Any = dataform.compilation(source, budget).create_time
                compilation_steps = tuple(replace(action, at=made) for action in compilation_steps)
            ran = _with_assertions(ran, list(dataform.compiled_actions(source, budget)))
    except Unavailable as error:
        missing = f"Dataform did not say which actions are assertions: {error}"
    return replace(outcome, actions=(*compilation_steps, *ran), missing=missing)


def _with_assertions(ran: list[RunStep], compiled: list[Any]) -> list[RunStep]:
    """The steps, with each assertion as a check on the table that it is about."""
    assertions = {name_of(each.target): each.assertion for each in compiled if "assertion" in each}
    graph = Graph(
        (name_of(parent), name_of(each.target))
        for each in compiled
        for body in (each.relation, each.operations, each.assertion)
        for parent in body.dependency_targets
    )
    skipped = {step.name for step in ran if step.result is RunResult.CANCELLED} - assertions.keys()

    def as_check(step: RunStep) -> RunStep:
        assertion, short = assertions[step.name], step.name.rpartition(".")[2]
        if not (tables := _asserted_tables(assertion)):
            return replace(step, assertion=True, tables=())
        table = tables[0].rpartition(".")[2]
        phrases = next(
            ([text.format(table) for text in pair] for p, pair in _PHRASES.items() if p in short),
            [f"{table} passes the assertion {short}", f"{table} fails the assertion {short}"],
        )
        test = TableTest(f"{DATAFORM_ASSERTION}:{short}", phrases[0], phrases[1])
        if step.result is RunResult.FAILED:
            count = _ASSERTION_FAILED.search(step.error or "")
            below = {each.table for each in graph.downstream(step.name)}
            test = replace(
                test,
                rows=int(count[1]) if count and count[1] else None,
                query=tidy_query(assertion.select_query),
                skipped=tuple(sorted(below & skipped)),
            )
        return replace(step, assertion=True, tables=tables, test=test)

    return [as_check(step) if step.name in assertions else step for step in ran]


def _action(step: Any) -> RunStep:
    name, result = name_of(step.target), _ENDED[_state(step)]
    ended = step.invocation_timing.end_time
    return RunStep(
        name=name,
        result=result,
        tables=(name,),
        error=(step.failure_reason or None) if result is RunResult.FAILED else None,
        at=ended.ToDatetime(UTC) if ended.seconds else None,
    )


def _state(step: Any) -> str:
    return str(getattr(step.state, "name", ""))  # A state newer than the client is a bare number.


def _asserted_tables(assertion: Any) -> tuple[str, ...]:
    parent = assertion.parent_action
    return tuple(map(name_of, [parent] if parent.name else assertion.dependency_targets))
