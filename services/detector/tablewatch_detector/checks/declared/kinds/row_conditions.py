"""`row_conditions`: none is false for any row. A condition that comes out NULL passes."""

from collections.abc import Sequence

from tablewatch.text import cut, one_line
from tablewatch_detector.checks.declared.queries.plans import Aggregate, CountPlan, first_few
from tablewatch_detector.checks.declared.queries.rows import CheckContext


def plan(conditions: Sequence[str], context: CheckContext) -> CountPlan:
    """Count the rows that break each condition."""
    rows, aggregates = context.rows, []
    for condition in conditions:
        broken, shown = f"NOT ({condition})", cut(one_line(condition), 200)
        aggregates.append(Aggregate(f"COUNTIF({broken})", shown, f"failing {shown}", broken))
    return CountPlan(
        rows.clause(),
        aggregates,
        f"no row failing {first_few(aggregate.subject for aggregate in aggregates)}",
        lambda failing: f"SELECT *\n{rows.clause(' OR '.join(t.condition for t in failing))}",
    )
