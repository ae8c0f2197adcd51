"""`no_missing_dates`: each day of the window has a row."""

from tablewatch.config.keys.checks import Daily
from tablewatch.text import counted
from tablewatch_detector.checks.declared.queries.plans import DayListPlan, first_few
from tablewatch_detector.checks.declared.queries.rows import CheckContext


def plan(_: Daily, context: CheckContext) -> DayListPlan:
    """List the days without rows."""
    return DayListPlan(
        f"SELECT day\n{context.each_day('COUNT(*)')}\nWHERE figure IS NULL\nORDER BY day",
        "rows on every day",
        lambda days: (
            f"{counted(len(days), 'day')} without rows: {first_few(d['day'] for d in days)}"
        ),
    )
