"""`sql`: the user's own SELECT returns no rows, or does not call its ERROR()."""

from datetime import UTC, date

from tablewatch.config.keys.user_sql import WINDOW_PARAMETERS, UserSelect, with_errors_marked
from tablewatch_detector.checks.declared.queries.plans import ERROR_MARK, Aggregate, CountPlan
from tablewatch_detector.checks.declared.queries.rows import CheckContext, literal


def plan(select: UserSelect, context: CheckContext) -> CountPlan:
    """Count the query's rows in BigQuery, so that none of them is fetched."""
    values: dict[str, date] = {}
    if context.days:
        moments = (
            each.astimezone(UTC) for each in context.days.moments(context.check.config.timezone)
        )
        bounds = dict(zip(WINDOW_PARAMETERS, (*context.days, *moments), strict=True))
        values = {name: bounds[name] for _, name in select.parameters}
    prelude, body = (
        with_errors_marked(part, ERROR_MARK)
        for part in (select.text[: select.top_level], select.text[select.top_level :])
    )
    # An assertion's count is always 0. It uses every column, or BigQuery would not compute them.
    count = "COUNTIF(LENGTH(TO_JSON_STRING(_result)) = 0)" if select.is_assertion else "COUNT(*)"
    return CountPlan(
        f"FROM (\n{body}\n) AS _result",
        [Aggregate(count, "the query", "returned by the query")],
        "no error from the query" if select.is_assertion else "no rows from the query",
        lambda _: select.filled({name: literal(value) for name, value in values.items()}),
        values,
        prelude,
    )
