"""Runs a batch of checks as one query, and splits it if that fails."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from tablewatch.text import counted
from tablewatch_detector.checks.declared.check import Days, ResolvedCheck
from tablewatch_detector.checks.declared.kinds import KINDS
from tablewatch_detector.checks.declared.queries.plans import (
    Aggregate,
    BadQuery,
    CannotRun,
    CountPlan,
    DayListPlan,
    ErrorCalled,
    OverCap,
    Plan,
    Row,
    first_few,
)
from tablewatch_detector.checks.declared.queries.reader import CheckQueries
from tablewatch_detector.checks.declared.queries.rows import CheckContext

Run = Callable[[str, Mapping[str, object], int], tuple[list[Row], int]]
"""Takes a statement, its parameters and a byte cap; gives its rows and the bytes billed."""

THREADS = 8
_SHARED_READ_KINDS = ("unique_key", "non_null", "row_conditions")


@dataclass(slots=True, eq=False)
class CheckReading:
    """What has been read for one check."""

    check: ResolvedCheck
    plan: Plan | None = None
    counts: dict[Aggregate, int] = field(default_factory=dict)
    days: list[Row] = field(default_factory=list)
    errors: dict[Aggregate | None, CannotRun] = field(default_factory=dict)
    error_call: ErrorCalled | None = None
    bytes_billed: int = 0
    """A query that several checks share is divided equally among them."""

    @property
    def failing(self) -> int:
        """The failing days, or the failing rows of each aggregate added up."""
        return len(self.days) + sum(self.counts.values()) + bool(self.error_call)

    @property
    def fault(self) -> str:
        """What is wrong, with its count."""
        if self.error_call:
            # A computed message may hold values from rows; a literal one cannot.
            message = self.error_call.with_values
            if self.check.show_values or message in self.check.declared.spec.text:
                return f"{self.error_call}: {message}"
            return f"{self.error_call}; its message may quote a row, so run it or set show_values"
        if isinstance(self.plan, DayListPlan):
            return self.plan.describe(self.days)
        return first_few(f"{counted(n, 'row')} {t.fault}" for t, n in self.counts.items() if n)

    @property
    def evidence(self) -> str:
        """The query that shows what failed."""
        assert self.plan is not None
        if isinstance(self.plan, DayListPlan):
            return self.plan.sql
        return self.plan.evidence([aggregate for aggregate, count in self.counts.items() if count])

    @property
    def problem(self) -> str | None:
        """Why the check, or a part of it, could not run."""
        whole = not self.counts and len({str(error) for error in self.errors.values()}) == 1
        reasons = (
            ("" if whole or aggregate is None else f"{aggregate.subject}: ")
            + (error.with_values if self.check.show_values else str(error))
            for aggregate, error in self.errors.items()
        )
        return first_few(dict.fromkeys(reasons)) or None


def batches(checks: Iterable[ResolvedCheck]) -> list[list[ResolvedCheck]]:
    """The checks, grouped by the read that they can share."""
    groups: dict[object, list[ResolvedCheck]] = defaultdict(list)
    for check in checks:
        entry, declared = check.entry, check.declared
        same = (entry.table, entry.where, declared.window, declared.date_column, check.max_bytes)
        groups[same if declared.kind in _SHARED_READ_KINDS else check].append(check)
    return list(groups.values())


def read(
    batch: Sequence[ResolvedCheck], days: Days | None, reader: CheckQueries, run: Run
) -> list[CheckReading]:
    """Read one batch. Only OutOfTime is raised; other errors are in the readings."""
    readings = [CheckReading(check) for check in batch]
    parts: list[_Part] = []
    for reading in readings:
        check = reading.check
        try:
            plan = KINDS[check.declared.kind](
                check.declared.spec, CheckContext(check, days, reader.table)
            )
            reading.plan = plan
            if isinstance(plan, DayListPlan):
                reading.days, reading.bytes_billed = run(plan.sql, {}, check.max_bytes)
            else:
                parts += [_Part(reading, plan, aggregate) for aggregate in plan.aggregates]
        except CannotRun as error:
            reading.errors[None] = error
    _count(parts, reader, run)
    return readings


@dataclass(frozen=True, slots=True, eq=False)
class _Part:
    reading: CheckReading
    plan: CountPlan
    aggregate: Aggregate


def _statement(parts: Sequence[_Part]) -> tuple[str, Mapping[str, object], int]:
    aggregates = ",\n  ".join(
        f"{part.aggregate.sql} AS n{index}" for index, part in enumerate(parts)
    )
    first = parts[0]
    sql = f"{first.plan.prelude}\nSELECT\n  {aggregates}\n{first.plan.rows}".lstrip()
    return sql, first.plan.parameters, first.reading.check.max_bytes


def _count(parts: Sequence[_Part], reader: CheckQueries, run: Run) -> None:
    if not parts:
        return
    readings = list(dict.fromkeys(part.reading for part in parts))
    try:
        rows, billed = run(*_statement(parts))
    except ErrorCalled as error:
        readings[0].error_call = error  # Only `sql` marks its errors, and it shares no read.
        return
    except CannotRun as error:
        smaller: Sequence[Sequence[_Part]] = ()
        if isinstance(error, OverCap) and len(readings) > 1:
            smaller = [[part for part in parts if part.reading is each] for each in readings]
        elif isinstance(error, BadQuery) and len(parts) > 1:
            valid = [part for part in parts if _compiles(part, reader)]
            # If all compile, one fails on the data, so bisect to find it.
            half = len(parts) // 2
            smaller = [valid] if len(valid) < len(parts) else [parts[:half], parts[half:]]
        else:
            for part in parts:
                part.reading.errors[part.aggregate] = error
        for group in smaller:
            _count(group, reader, run)
        return
    for row in rows:  # One row, or none from a dry run.
        for index, part in enumerate(parts):
            part.reading.counts[part.aggregate] = row[f"n{index}"] or 0
    for reading in readings:
        reading.bytes_billed += billed // len(readings)


def _compiles(part: _Part, reader: CheckQueries) -> bool:
    """Whether a dry run, which is free, takes this part alone; if not, its error is noted."""
    try:
        reader.price(*_statement([part]))
    except CannotRun as error:
        part.reading.errors[part.aggregate] = error
        return False
    return True
