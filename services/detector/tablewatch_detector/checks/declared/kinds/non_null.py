"""`non_null`: these columns are never NULL."""

from collections.abc import Sequence

from tablewatch_detector.checks.declared.queries.plans import Aggregate, CountPlan, first_few
from tablewatch_detector.checks.declared.queries.rows import CheckContext, column


def plan(paths: Sequence[str], context: CheckContext) -> CountPlan:
    """Count the NULLs in each column."""
    rows, nulls = context.rows, {path: f"{column(path)} IS NULL" for path in paths}
    return CountPlan(
        rows.clause(),
        [
            Aggregate(f"COUNTIF({null})", path, f"where {path} is NULL", null)
            for path, null in nulls.items()
        ],
        f"no NULL in {first_few(paths)}",
        lambda failing: f"SELECT *\n{rows.clause(' OR '.join(t.condition for t in failing))}",
    )
