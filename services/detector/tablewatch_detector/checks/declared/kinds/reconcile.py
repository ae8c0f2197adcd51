"""`reconcile`: a table's row counts or sums agree with its source's on each day."""

from collections.abc import Sequence

from tablewatch.config.keys.checks import Reconcile
from tablewatch.text import counted, cut, one_line
from tablewatch_detector.checks.declared.queries.plans import CannotRun, DayListPlan, Row, first_few
from tablewatch_detector.checks.declared.queries.rows import CheckContext, RowSelection

_EXACT = ("INTEGER", "INT64", "NUMERIC", "BIGNUMERIC")
_SOURCE, _TARGET = "IFNULL(s.figure, 0)", "IFNULL(t.figure, 0)"


def plan(spec: Reconcile, context: CheckContext) -> DayListPlan:
    """List the days that differ. A day that one side lacks counts as 0 there."""
    target, source_sum = context.rows, spec.source_sum or spec.sum
    source = context.rows_of(
        spec.source, spec.source_where, spec.source_date_column or target.dated_by()[0]
    )
    if not spec.source_date_column and source.type_of(dated := target.dated_by()[0]) is None:
        raise CannotRun(f"{spec.source} has no column {dated}, so set `source_date_column`")
    amount, percent = spec.tolerance
    allowed = f"ABS({_SOURCE}) * {amount:f} / 100" if percent else f"{amount:f}"
    if not (_is_exact(target, spec.sum) and _is_exact(source, source_sum)):
        # The same floats, added in another order, give a slightly different sum.
        allowed += f" + ABS({_SOURCE}) * 1e-9"
    what = f"the sum of {cut(one_line(spec.sum), 200)}" if spec.sum else "the row count"

    def shown(day: Row) -> str:
        if source_sum:  # A sum can give a row's value away; a count cannot.
            return str(day["day"])
        return f"{day['day']} ({day['target']:,} against {day['source']:,})"

    def describe(days: Sequence[Row]) -> str:
        parts = [
            f"{side} on {first_few(found)}"
            for side in ("less", "more", "NaN")
            if (found := [shown(day) for day in days if day["side"] == side])
        ]
        return f"{counted(len(days), 'day')} unlike {spec.source}: {what} reads {'; '.join(parts)}"

    within = f" within {amount}{'%' * percent}" if amount else ""
    return DayListPlan(
        f"SELECT day, {_TARGET} AS target, {_SOURCE} AS source,\n"
        f"  CASE WHEN {_TARGET} < {_SOURCE} THEN 'less'\n"
        f"    WHEN {_TARGET} > {_SOURCE} THEN 'more' ELSE 'NaN' END AS side\n"
        f"FROM (\n{_by_day(target, spec.sum)}\n) AS t\n"
        f"FULL JOIN (\n{_by_day(source, source_sum)}\n) AS s USING (day)\n"
        f"WHERE NOT (ABS({_TARGET} - {_SOURCE}) <= {allowed})\nORDER BY day",
        f"{what} to match {spec.source}{within} on every day",
        describe,
    )


def _by_day(rows: RowSelection, summed: str | None) -> str:
    return rows.by_day(f"SUM({summed})" if summed else "COUNT(*)")


def _is_exact(rows: RowSelection, summed: str | None) -> bool:
    return summed is None or rows.type_of(summed.replace("`", "")) in _EXACT
