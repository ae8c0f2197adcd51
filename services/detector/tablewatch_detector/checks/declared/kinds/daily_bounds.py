"""`daily_bounds`: a figure stays within bounds on each day. A day without rows counts as 0."""

from collections.abc import Sequence

from tablewatch.config.keys.checks import DailyBounds
from tablewatch.text import counted, cut, one_line
from tablewatch_detector.checks.declared.queries.plans import DayListPlan, Row, first_few
from tablewatch_detector.checks.declared.queries.rows import CheckContext


def plan(bounds: DailyBounds, context: CheckContext) -> DayListPlan:
    """List the days out of bounds."""
    metric = cut(one_line(bounds.metric), 200)
    ends = [(">=", "at least", bounds.min), ("<=", "at most", bounds.max)]
    given = [(sign, words, f"{bound:f}") for sign, words, bound in ends if bound is not None]
    # Negated, so that NaN, for which every comparison is false, is out of bounds.
    inside = " AND ".join(f"IFNULL(figure, 0) {sign} {bound}" for sign, _, bound in given)
    cases = " ".join(
        f"WHEN IFNULL(figure, 0) {sign} {bound:f} THEN '{side}'"
        for sign, side, bound in (("<", "low", bounds.min), (">", "high", bounds.max))
        if bound is not None
    )

    def describe(days: Sequence[Row]) -> str:
        sides = {"low": f"below {bounds.min}", "high": f"above {bounds.max}", "NaN": "not a number"}
        parts = [
            f"{words} on {first_few(found)}"
            for side, words in sides.items()
            if (found := [day["day"] for day in days if day["side"] == side])
        ]
        return f"{counted(len(days), 'day')} out of bounds: {metric} is {'; '.join(parts)}"

    return DayListPlan(
        "SELECT day, IFNULL(figure, 0) AS metric,\n"
        f"  CASE {cases} ELSE 'NaN' END AS side\n"
        f"{context.each_day(f'({bounds.metric})')}\nWHERE NOT ({inside})\nORDER BY day",
        f"{metric} {' and '.join(f'{words} {bound}' for _, words, bound in given)} on every day",
        describe,
    )
